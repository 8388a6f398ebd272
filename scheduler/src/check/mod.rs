//! Says whether one function is a legal schedule of another. It uses no dependence graph, and does
//! not know which transforms ran.
//!
//! - Boundaries stay put. Each instruction with an effect appears once, where it runs just as often
//!   and for the same threads: in its region, or beyond a guard.
//! - Barriers, conflicting memory accesses and what an author's hint holds keep their order.
//! - Each read gets the value that it got before, for every thread that looks at it.

mod fault;
mod masks;
mod operands;
mod ordering;
mod physical;
mod placement;
mod values;

pub use fault::{Fault, FaultKind};
use wavesched_ir::{Block, ControlFlow, Function};

use placement::Placement;

/// Checks that `after`, an edited clone of `before`, computes the same.
pub fn check(before: &Function, after: &Function) -> Result<(), Fault> {
    if before.blocks().len() != after.blocks().len()
        || before.inst_count() > after.inst_count()
        || before.reg_count() > after.reg_count()
        || before.blocks().any(|block| before.successors(block) != after.successors(block))
    {
        return Err(Fault { block: Block::new(0), kind: FaultKind::Shape });
    }
    let flow = ControlFlow::new(before);
    let placement = Placement::new(before, after, &flow)?;
    operands::check(&placement)?;
    ordering::check(&placement)?;
    values::check(&placement)?;
    physical::check(&placement)
}
