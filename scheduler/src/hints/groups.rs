//! Fills a region's groups one after another, each from the instructions above its barrier.
//!
//! A group that finds too few there looks further down, as passes before the scheduler often move
//! arithmetic below the barriers. Running all groups in program order also runs those of each
//! pipeline in that order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use wavesched_ir::{Dag, Function, Hint, Kinds, Node};

use super::{Sequence, first_consumers, is_load};

/// Lower goes first: whether it would bring other members along, and when it is due.
type Key = (bool, usize, Node);

pub(super) fn sequence<'a>(function: &Function, dag: &'a Dag) -> Sequence<'a> {
    let group = |node: Node| match function.hint(dag.inst(node)) {
        Some(Hint::Group { kinds, size, pipeline }) => Some((node, kinds, size, pipeline)),
        _ => None,
    };
    let groups: Vec<_> = dag.nodes().filter_map(group).collect();
    let mut pool = Pool::new(function, dag, groups.iter().map(|group| group.1).collect());
    let mut later = &groups[..];
    for run in groups.chunk_by(|a, b| a.3 == b.3) {
        // What lies below another pipeline's barrier is left to others.
        later = &later[run.len()..];
        let end = later.first().map_or(dag.len(), |next| next.0.index());
        for &(barrier, kinds, size, _) in run {
            pool.open_to(barrier.index());
            for _ in 0..size {
                let Some(member) = pool.best(kinds, end) else { break };
                pool.sequence.pin(member);
            }
            pool.sequence.pin(barrier);
        }
    }
    pool.sequence
}

/// The nodes from which groups may take their members.
struct Pool<'a> {
    sequence: Sequence<'a>,
    kinds: Vec<Kinds>,
    dues: Vec<usize>,
    by_kind: Vec<(Kinds, BinaryHeap<Reverse<Key>>)>,
    /// The nodes before this one have been offered.
    opened: usize,
}

impl<'a> Pool<'a> {
    fn new(function: &Function, dag: &'a Dag, named: Kinds) -> Self {
        let kinds: Vec<Kinds> = dag.nodes().map(|node| function.kinds(dag.inst(node))).collect();
        let is_wanted = |node: Node| kinds[node.index()].intersects(named);
        let consumers = first_consumers(dag, |node| is_wanted(node) && !is_load(dag, node));
        // Loads go in the order in which they are needed, and all else in input order.
        let due = |node: Node| match consumers[node.index()] {
            _ if !is_load(dag, node) => node.index(),
            Some(consumer) => consumer.index(),
            None => dag.len(),
        };
        Self {
            sequence: Sequence::new(dag, is_wanted),
            dues: dag.nodes().map(due).collect(),
            by_kind: named.iter().map(|kind| (kind, BinaryHeap::new())).collect(),
            kinds,
            opened: 0,
        }
    }

    fn offer(&mut self, node: Node) {
        let key = (!self.sequence.is_clear(node), self.dues[node.index()], node);
        for (_, heap) in
            self.by_kind.iter_mut().filter(|of| self.kinds[node.index()].contains(of.0))
        {
            heap.push(Reverse(key));
        }
    }

    fn open_to(&mut self, end: usize) {
        (self.opened..end).for_each(|index| self.offer(Node::new(index)));
        self.opened = self.opened.max(end);
    }

    /// The next member for a group of `kinds`, which may look as far down as `end`.
    fn best(&mut self, kinds: Kinds, end: usize) -> Option<Node> {
        for node in self.sequence.take_cleared() {
            if node.index() < self.opened {
                self.offer(node);
            }
        }
        loop {
            let heaps = self.by_kind.iter_mut().filter(|of| kinds.contains(of.0));
            let heads = heaps.filter_map(|(_, heap)| {
                while self.sequence.is_placed(heap.peek()?.0.2) {
                    heap.pop();
                }
                heap.peek().map(|head| head.0)
            });
            let best = heads.min().map(|key| key.2);
            if best.is_some() || self.opened >= end {
                return best;
            }
            self.open_to(self.opened + 1);
        }
    }
}
