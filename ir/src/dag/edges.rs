//! Collects the edges into each node in turn, at most one from any other.

use petgraph::graph::NodeIndex;

use super::{DependenceKind, Graph};
use crate::{Node, Timing};

pub(super) struct Edges<'a> {
    graph: Graph,
    timings: &'a [Timing],
    /// For each node, the last node that it got an edge to.
    linked: Vec<Node>,
    node: Node,
}

impl<'a> Edges<'a> {
    pub(super) fn new(timings: &'a [Timing]) -> Self {
        let graph = Graph::with_capacity(timings.len(), timings.len() * 3);
        Self { graph, timings, linked: vec![Node::new(0); timings.len()], node: Node::new(0) }
    }

    #[inline]
    pub(super) fn open(&mut self, node: Node) {
        self.graph.add_node(());
        self.node = node;
    }

    /// The node that edges now lead to.
    #[inline]
    pub(super) fn node(&self) -> Node {
        self.node
    }

    #[inline]
    pub(super) fn add(&mut self, from: Node, kind: DependenceKind) {
        if from == self.node
            || std::mem::replace(&mut self.linked[from.index()], self.node) == self.node
        {
            return;
        }
        let timing = self.timings[from.index()];
        // A write also waits for a result still on its way to the same register.
        let waits = matches!(kind, DependenceKind::Data | DependenceKind::Output)
            || timing.joins.intersects(self.timings[self.node.index()].drains);
        let latency = if waits { timing.latency } else { timing.issue };
        self.graph.add_edge(
            NodeIndex::new(from.index()),
            NodeIndex::new(self.node.index()),
            (kind, latency),
        );
    }

    pub(super) fn finish(self) -> Graph {
        self.graph
    }
}
