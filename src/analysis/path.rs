//! The longest chain of latencies in a region.

use std::cmp::Reverse;

use wavesched_ir::{Dag, Node};

/// The nodes of a longest chain from the top down, and its cycles until the last result is ready.
pub fn critical_path(dag: &Dag) -> (Vec<Node>, u32) {
    let heights = dag.heights();
    let first = dag.nodes().min_by_key(|node| Reverse(heights[node.index()]));
    let next = |node: &Node| {
        let tight = dag.successors(*node).filter(|edge| {
            heights[edge.node.index()] + u32::from(edge.latency) == heights[node.index()]
        });
        tight.map(|edge| edge.node).min()
    };
    (std::iter::successors(first, next).collect(), first.map_or(0, |node| heights[node.index()]))
}
