//! The list scheduler over a [`Heuristic`].

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tracing::{Level, enabled, trace};
use wavesched_heuristics::{Direction, Heuristic, Step};
use wavesched_ir::Node;

use crate::{CustomStrategy, RegionView};

/// The most nodes ranked for one pick. Ranking all would be quadratic in a wide region.
const WINDOW: usize = 64;

/// Fills a region from one end, always with the ready instruction that a heuristic ranks lowest.
#[derive(Clone, Copy, Debug)]
pub struct ListScheduler<H> {
    /// The ranking.
    pub heuristic: H,
    /// The end to start from.
    pub direction: Direction,
}

impl<H: Heuristic> CustomStrategy for ListScheduler<H> {
    fn name(&self) -> &str {
        self.heuristic.name()
    }

    fn order(&self, region: &RegionView<'_>) -> Vec<Node> {
        let mut step = region.step(self.direction);
        let roots = region.dag.nodes().filter(|&node| step.is_released(node));
        let mut waiting: BinaryHeap<_> =
            roots.map(|node| Reverse((step.source_rank(node), node))).collect();
        let (mut window, mut order) = (Vec::new(), Vec::with_capacity(region.dag.len()));
        loop {
            // The window holds what was released last, and always the next node in input order.
            let surplus = window.len().saturating_sub(WINDOW);
            waiting.extend(
                window.drain(..surplus).map(|node| Reverse((step.source_rank(node), node))),
            );
            for _ in 0..(WINDOW - window.len()).max(1) {
                window.extend(waiting.pop().map(|Reverse((_, node))| node));
            }
            let rank =
                |&at: &usize| (self.heuristic.key(&step, window[at]), step.source_rank(window[at]));
            let Some(best) = (0..window.len()).min_by_key(rank) else { break };
            let node = window.remove(best);
            if enabled!(Level::TRACE) {
                self.log_pick(&step, node, &window);
            }
            step.place(node, |released| window.push(released));
            order.push(node);
        }
        if self.direction == Direction::BottomUp {
            order.reverse();
        }
        order
    }
}

impl<H: Heuristic> ListScheduler<H> {
    fn log_pick(&self, step: &Step<'_>, node: Node, rivals: &[Node]) {
        const SHOWN: usize = 3;
        let key = self.heuristic.key(step, node);
        let mut rivals: Vec<_> = rivals
            .iter()
            .map(|&rival| (self.heuristic.key(step, rival), step.dag().inst(rival)))
            .collect();
        rivals.sort();
        let criterion = match rivals.first() {
            None => "only choice",
            Some((rival, _)) if *rival == key => "input order",
            Some((rival, _)) => self.heuristic.criterion(&key, rival),
        };
        let rivals: Vec<_> =
            rivals.iter().take(SHOWN).map(|(key, inst)| (inst.index(), key)).collect();
        trace!(inst = step.dag().inst(node).index(), ?key, criterion, ?rivals, "pick");
    }
}
