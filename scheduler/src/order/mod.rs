//! Ways to order one region, on the list scheduler of `wavesched-heuristics`.

mod exact;
mod shrink;
mod strategies;

use std::cmp::Ordering;

pub(crate) use exact::{MOST_NODES, least_pressure};
pub(crate) use shrink::{Progress, shrink};
pub use strategies::ListScheduler;
use wavesched_ir::Machine;
use wavesched_pressure::Demand;

/// The registers that an order should stay within, and the wave count that they are for.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Limit {
    pub(crate) registers: Demand,
    pub(crate) waves: u32,
}

impl Limit {
    /// This limit with other registers.
    pub(crate) fn with(self, change: impl FnOnce(Demand) -> Demand) -> Self {
        Self { registers: change(self.registers), ..self }
    }

    /// Which of two peaks is better, and by which rule. All that fit are equal.
    pub(crate) fn compare(
        self,
        machine: &Machine,
        a: Demand,
        b: Demand,
    ) -> (Ordering, &'static str) {
        a.compare(b, self.registers, machine, self.waves)
    }
}
