//! An instruction scheduler for AMD GPUs, driven by register pressure.
//!
//! | You have | Start with | You get |
//! |---|---|---|
//! | Straight-line code of a JIT | [`RegionBuilder`] | A [`Schedule`]: an order, its pressure and its waves |
//! | A function with branches | [`ir::FunctionBuilder`], or [`amdgpu::Lowering`] for LLVM's opcodes | An [`Outcome`] from [`Scheduler::run`] |
//! | LLVM's MIR text | [`schedule_mir`] | MIR text |
//! | A compiler with a module | [`finish::Finish`] | Verified assembly that is no worse than LLVM's |
//!
//! The [`tutorials`] show how to plug in a heuristic, a strategy, an objective or a machine of your
//! own. Every result has passed an independent checker.

pub mod analysis;
mod assembly;
pub mod finish;
pub mod llc;
mod mir_check;
mod mir_passes;
mod mir_text;
mod pressure_report;
mod printable;
mod region;
mod settings;
pub mod tutorials;

pub use mir_check::{Changes, Cited, Illegal, check_mir};
pub use mir_passes::{Rewritten, form_clauses, rewrite_partial_regs};
pub use mir_text::{MirError, ScheduledModule, schedule_mir};
pub use pressure_report::PressureReport;
pub use printable::printable;
pub use rayon;
pub use region::{RegionBuilder, RegionError, Schedule};
pub use scheduler::{Effort, Figures, Objective, Options, Outcome, Reason, Scheduler, Strategy};
pub use settings::{OptionError, set_option};
pub use wavesched_amdgpu as amdgpu;
pub use wavesched_heuristics as heuristics;
pub use wavesched_ir as ir;
pub use wavesched_mir as mir;
pub use wavesched_passes as passes;
pub use wavesched_pressure as pressure;
pub use wavesched_scheduler as scheduler;
