//! A legal order that grows by asking for one node after another.

use wavesched_ir::{Dag, Node};

pub(super) struct Sequence<'a> {
    dag: &'a Dag,
    /// The nodes that the pipeline may want.
    wanted: Vec<bool>,
    placed: Vec<bool>,
    /// For each node, its predecessors that are or wait for a wanted node not yet placed.
    blockers: Vec<u32>,
    /// Wanted nodes whose last blocker has gone, until they are taken.
    cleared: Vec<Node>,
    order: Vec<Node>,
    pinned: Vec<Node>,
}

impl<'a> Sequence<'a> {
    pub(super) fn new(dag: &'a Dag, wanted: impl Fn(Node) -> bool) -> Self {
        let wanted: Vec<bool> = dag.nodes().map(wanted).collect();
        let mut blockers = vec![0; dag.len()];
        for (from, to) in dag.edges() {
            blockers[to.node.index()] +=
                u32::from(wanted[from.index()] || blockers[from.index()] > 0);
        }
        let cleared = dag
            .nodes()
            .filter(|node| wanted[node.index()] && blockers[node.index()] == 0)
            .collect();
        let placed = vec![false; dag.len()];
        Self { dag, wanted, placed, blockers, cleared, order: Vec::new(), pinned: Vec::new() }
    }

    pub(super) fn is_placed(&self, node: Node) -> bool {
        self.placed[node.index()]
    }

    /// Whether `node` can come next without bringing a wanted node along.
    pub(super) fn is_clear(&self, node: Node) -> bool {
        self.blockers[node.index()] == 0
    }

    /// The wanted nodes that have become clear since the last call.
    pub(super) fn take_cleared(&mut self) -> Vec<Node> {
        std::mem::take(&mut self.cleared)
    }

    /// Places `node` as the pipeline's next member, after all that it depends on.
    pub(super) fn pin(&mut self, node: Node) {
        if std::mem::replace(&mut self.placed[node.index()], true) {
            return;
        }
        let start = self.order.len();
        self.order.push(node);
        let mut next = start;
        while let Some(&later) = self.order.get(next) {
            let earlier = self.dag.predecessors(later).map(|earlier| earlier.node);
            self.order.extend(
                earlier.filter(|node| !std::mem::replace(&mut self.placed[node.index()], true)),
            );
            next += 1;
        }
        self.order[start..].sort_unstable();
        let mut gone: Vec<Node> =
            self.order[start..].iter().copied().filter(|node| self.wanted[node.index()]).collect();
        while let Some(blocker) = gone.pop() {
            for later in self.dag.successors(blocker).map(|later| later.node) {
                self.blockers[later.index()] -= 1;
                if self.is_clear(later) {
                    if self.wanted[later.index()] { &mut self.cleared } else { &mut gone }
                        .push(later);
                }
            }
        }
        self.pinned.push(node);
    }

    /// The whole order, and the members in it.
    pub(super) fn finish(mut self) -> (Vec<Node>, Vec<Node>) {
        self.order.extend(self.dag.nodes().filter(|node| !self.placed[node.index()]));
        (self.order, self.pinned)
    }
}
