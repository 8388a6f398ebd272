//! Spreads other work evenly between a region's matrix instructions, which keep their order.
//!
//! Work starts early enough for its result to be there in time, but never much earlier, since
//! results in flight take registers.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use wavesched_ir::{Dag, Function, Kinds, Node};

use super::{Sequence, first_consumers};

/// The most matrix instructions by which a latency is covered.
const LONGEST_LEAD: usize = 6;
/// How many matrix instructions before its deadline work may start, to even out the gaps.
const SLACK: usize = 4;

pub(super) fn sequence<'a>(function: &Function, dag: &'a Dag, kinds: Kinds) -> Sequence<'a> {
    let has = |node: Node, kinds: Kinds| function.kinds(dag.inst(node)).intersects(kinds);
    let is_matrix = |node: Node| has(node, Kinds::MATRIX);
    let is_filler = |node: Node| has(node, kinds) && !is_matrix(node);
    let mut sequence = Sequence::new(dag, |node| has(node, kinds | Kinds::MATRIX));
    let matrix: Vec<Node> = dag.nodes().filter(|&node| is_matrix(node)).collect();
    let mut left = dag.nodes().filter(|&node| is_filler(node)).count();
    if matrix.is_empty() || left == 0 {
        return sequence;
    }
    // Gap `i` lies just before matrix instruction `i`.
    let gap_at = |node: Node| matrix.partition_point(|&earlier| earlier < node);
    let consumers = first_consumers(dag, is_matrix);
    let deadline = |node: Node| match consumers[node.index()] {
        Some(consumer) => {
            let pace = dag.timing(consumer).busy.max(1);
            let lead = usize::from(dag.timing(node).latency.div_ceil(pace));
            gap_at(consumer).saturating_sub(lead.min(LONGEST_LEAD))
        }
        None => gap_at(node) + 1,
    };
    let mut clear = BinaryHeap::new();
    for (gap, &next) in matrix.iter().enumerate() {
        let share = if gap == 0 { 0 } else { left.div_ceil(matrix.len() - gap) };
        for taken in 0.. {
            let fillers = sequence.take_cleared().into_iter().filter(|&node| is_filler(node));
            clear.extend(fillers.map(|node| Reverse((deadline(node), node))));
            let horizon = if taken < share { gap + SLACK } else { gap };
            let Some(&Reverse((_, node))) = clear.peek().filter(|first| first.0.0 <= horizon)
            else {
                break;
            };
            clear.pop();
            sequence.pin(node);
            left -= 1;
        }
        sequence.pin(next);
    }
    sequence
}
