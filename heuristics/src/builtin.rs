//! The heuristics that come with the library.

use std::cmp::Reverse;

use wavesched_ir::Node;

use crate::{Heuristic, Step};

/// Keeps the input order.
#[derive(Clone, Copy, Debug, Default)]
pub struct SourceOrder;

impl Heuristic for SourceOrder {
    type Key = usize;

    fn key(&self, step: &Step<'_>, node: Node) -> usize {
        step.source_rank(node)
    }
}

/// Takes whatever leaves the fewest registers live.
#[derive(Clone, Copy, Debug, Default)]
pub struct PressureFirst;

impl Heuristic for PressureFirst {
    type Key = (u32, u32, u32);

    fn key(&self, step: &Step<'_>, node: Node) -> Self::Key {
        let after = step.pressure_after(node);
        (
            after.sgprs().saturating_sub(step.budget().sgprs),
            after.vgprs() + after.agprs(),
            after.sgprs(),
        )
    }

    fn criterion(&self, winner: &Self::Key, rival: &Self::Key) -> &'static str {
        first_of(
            [(winner.0 != rival.0, "scalar excess"), (winner.1 != rival.1, "vector registers")],
            "scalar registers",
        )
    }
}

/// Avoids stalls, and then follows the critical path. It ignores registers.
#[derive(Clone, Copy, Debug, Default)]
pub struct LatencyFirst;

impl Heuristic for LatencyFirst {
    type Key = (u32, Reverse<u32>);

    fn key(&self, step: &Step<'_>, node: Node) -> Self::Key {
        (step.stall(node), Reverse(step.critical_path(node)))
    }

    fn criterion(&self, winner: &Self::Key, rival: &Self::Key) -> &'static str {
        first_of([(winner.0 != rival.0, "stall")], "critical path")
    }
}

/// Hides latency while the budget has room, and frees registers once it is nearly used.
#[derive(Clone, Copy, Debug)]
pub struct Combined {
    /// How far below the budget it starts to free registers.
    pub headroom: u32,
}

impl Default for Combined {
    fn default() -> Self {
        Self { headroom: 8 }
    }
}

impl Heuristic for Combined {
    type Key = (u32, <LatencyFirst as Heuristic>::Key);

    fn key(&self, step: &Step<'_>, node: Node) -> Self::Key {
        let (after, budget) = (step.pressure_after(node), step.budget());
        let over = |used: u32, limit: u32| used.saturating_add(self.headroom).saturating_sub(limit);
        let excess = over(after.vector_registers(step.machine()), budget.vgprs)
            .saturating_add(over(after.sgprs(), budget.sgprs));
        // Near the budget the input order is a better guide than latency.
        (excess, if excess > 0 { (0, Reverse(0)) } else { LatencyFirst.key(step, node) })
    }

    fn criterion(&self, winner: &Self::Key, rival: &Self::Key) -> &'static str {
        first_of([(winner.0 != rival.0, "excess")], LatencyFirst.criterion(&winner.1, &rival.1))
    }
}

fn first_of<const N: usize>(
    differences: [(bool, &'static str); N],
    otherwise: &'static str,
) -> &'static str {
    differences.iter().find(|difference| difference.0).map_or(otherwise, |difference| difference.1)
}
