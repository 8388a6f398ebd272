//! The ready list that a [`Heuristic`] ranks.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tracing::{Level, enabled, trace};
use wavesched_ir::Node;

use crate::{Heuristic, ReadyList, Step};

/// The most nodes ranked for one pick. Ranking all would be quadratic in a wide region.
const WINDOW: usize = 64;

/// Always picks the ready instruction that a heuristic ranks lowest.
#[derive(Debug)]
pub struct Ranked<'h, H> {
    heuristic: &'h H,
    /// What was released last, and always the next node in input order.
    window: Vec<Node>,
    waiting: BinaryHeap<Reverse<(usize, Node)>>,
}

impl<'h, H: Heuristic> Ranked<'h, H> {
    /// The list for `step`, before its first pick.
    pub fn new(heuristic: &'h H, step: &Step<'_>) -> Self {
        let roots = step.dag().nodes().filter(|&node| step.is_released(node));
        let waiting = roots.map(|node| Reverse((step.source_rank(node), node))).collect();
        Self { heuristic, window: Vec::new(), waiting }
    }

    #[cold]
    fn log_pick(&self, step: &Step<'_>, node: Node) {
        const SHOWN: usize = 3;
        let key = self.heuristic.key(step, node);
        let entry = |&rival: &Node| (self.heuristic.key(step, rival), step.dag().inst(rival));
        let mut rivals: Vec<_> = self.window.iter().map(entry).collect();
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

impl<H: Heuristic> ReadyList for Ranked<'_, H> {
    fn pick(&mut self, step: &mut Step<'_>) -> Node {
        let Self { heuristic, window, waiting } = self;
        let surplus = window.len().saturating_sub(WINDOW);
        waiting.extend(window.drain(..surplus).map(|node| Reverse((step.source_rank(node), node))));
        for _ in 0..(WINDOW - window.len()).max(1) {
            window.extend(waiting.pop().map(|Reverse((_, node))| node));
        }
        let rank = |&at: &usize| (heuristic.key(step, window[at]), step.source_rank(window[at]));
        let best = (0..window.len()).min_by_key(rank).expect("a graph without cycles has a root");
        let node = window.remove(best);
        if enabled!(Level::TRACE) {
            self.log_pick(step, node);
        }
        node
    }

    fn placed(&mut self, _: &Step<'_>, _: Node, released: &[Node]) {
        self.window.extend(released);
    }
}
