//! The schedulers, cost estimate and checker of wavesched.
//!
//! A schedule is a value until the end: [`Scheduler::run`] weighs candidates for a whole function,
//! checks the best, and returns it as a list of edits.

mod allocation;
mod check;
mod commit;
mod cost;
mod extend;
mod hints;
mod options;
mod order;
mod outcome;
mod parallel;
mod plan;
mod scheduler;
mod traces;

pub use check::{Fault, FaultKind, check};
pub use cost::Figures;
pub use extend::{Allocator, CustomObjective, CustomStrategy, Finalist, RegionView};
pub use options::{Effort, Objective, Options, Strategy};
pub use order::ListScheduler;
pub use outcome::{Obstacle, Outcome, Reason, RegionOutcome, Score};
pub use scheduler::{Error, Scheduler};
