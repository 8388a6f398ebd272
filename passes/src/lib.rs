//! Passes that lower or shape register pressure for wavesched.

mod clauses;
mod partial;
mod remat;
mod transform;
mod webs;

/// The transforms that come with the library, in the order in which they are tried.
pub const TRANSFORMS: &[&dyn Transform] = &[&Recompute];

pub use clauses::{ClauseTarget, Clauses, form_clauses};
pub use partial::rewrite_partial_regs;
pub use remat::{Recompute, RematPlan, Rematerializer};
pub use transform::{Basis, Change, FunctionView, Proposal, Target, Transform};
pub use webs::settle_liveness;
