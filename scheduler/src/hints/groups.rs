//! Fills a region's groups one after another, each from the instructions above its barrier.
//!
//! Running all groups in program order also runs those of each pipeline in that order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use wavesched_ir::{Dag, Function, Hint, Kinds, Node};

use super::{Sequence, first_consumers, is_load};

/// Lower goes first: whether it would bring other members along, and when it is due.
type Key = (bool, usize, Node);

pub(super) fn sequence<'a>(function: &Function, dag: &'a Dag) -> Sequence<'a> {
    let kinds_of = |node: Node| function.kinds(dag.inst(node));
    let group = |node: Node| match function.hint(dag.inst(node)) {
        Some(Hint::Group { kinds, size, .. }) => Some((kinds, size)),
        _ => None,
    };
    let named: Kinds = dag.nodes().filter_map(group).map(|(kinds, _)| kinds).collect();
    let is_wanted = |node: Node| kinds_of(node).intersects(named);
    let consumers = first_consumers(dag, |node| is_wanted(node) && !is_load(dag, node));
    // Loads go in the order in which they are needed, and all else in input order.
    let due = |node: Node| match consumers[node.index()] {
        _ if !is_load(dag, node) => node.index(),
        Some(consumer) => consumer.index(),
        None => dag.len(),
    };
    let mut sequence = Sequence::new(dag, is_wanted);
    let mut pools: Vec<(Kinds, BinaryHeap<Reverse<Key>>)> =
        named.iter().map(|kind| (kind, BinaryHeap::new())).collect();
    let offer = |pools: &mut [(Kinds, BinaryHeap<Reverse<Key>>)], node: Node, is_clear: bool| {
        let pools = pools.iter_mut().filter(|pool| kinds_of(node).contains(pool.0));
        pools.for_each(|pool| pool.1.push(Reverse((!is_clear, due(node), node))));
    };
    for node in dag.nodes() {
        let Some((kinds, size)) = group(node) else {
            offer(&mut pools, node, sequence.is_clear(node));
            continue;
        };
        for _ in 0..size {
            let above = sequence.take_cleared().into_iter().filter(|&cleared| cleared < node);
            above.for_each(|cleared| offer(&mut pools, cleared, true));
            let heads =
                pools.iter_mut().filter(|pool| kinds.contains(pool.0)).filter_map(|(_, pool)| {
                    while sequence.is_placed(pool.peek()?.0.2) {
                        pool.pop();
                    }
                    pool.peek().map(|head| head.0)
                });
            let Some((.., member)) = heads.min() else { break };
            sequence.pin(member);
        }
        sequence.pin(node);
    }
    sequence
}
