//! Passes that lower or shape register pressure for wavesched.

mod accumulate;
mod clauses;
mod coalesce;
mod partial;
mod prefetch;
mod remat;
mod split;
mod transform;
mod webs;

/// The transforms that come with the library, in the order in which they are tried.
pub const TRANSFORMS: &[&dyn Transform] = &[
    &Coalesce(Basis::LeastPressure),
    &Recompute,
    &Accumulate,
    &Split,
    &Coalesce(Basis::Leader),
    &Prefetch,
];

pub use accumulate::Accumulate;
pub use clauses::{ClauseTarget, Clauses, form_clauses};
pub use coalesce::Coalesce;
pub use partial::rewrite_partial_regs;
pub use prefetch::Prefetch;
pub use remat::Recompute;
pub use split::Split;
pub use transform::{Basis, Change, FunctionView, Proposal, Target, Transform};
pub use webs::settle_liveness;
