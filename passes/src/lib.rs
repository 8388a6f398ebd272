//! Passes that lower or shape register pressure for wavesched.

mod clauses;
mod partial;
mod remat;
mod webs;

pub use clauses::{ClauseTarget, Clauses, form_clauses};
pub use partial::rewrite_partial_regs;
pub use remat::{RematPlan, Rematerializer};
pub use webs::settle_liveness;
