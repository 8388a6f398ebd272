//! Follows the pipelines that a kernel's author asked for.
//!
//! The members of a pipeline are put in its order and flagged [`InstFlags::SEQUENCED`]. Every later
//! step keeps that order, and is free to move all other instructions around them.

mod groups;
mod interleave;
mod sequence;

use wavesched_ir::{Dag, Function, Hint, Inst, InstFlags, Liveness, Node, Region};

use crate::commit::Committer;
use sequence::Sequence;

/// A copy of `function` in which `regions` follow their hints, unless none has a pipeline.
pub(crate) fn follow<'a>(
    function: &Function,
    liveness: &Liveness,
    regions: impl Iterator<Item = &'a Region>,
) -> Option<Function> {
    if !function.has_hints() {
        return None;
    }
    let mut committer = None;
    let mut members: Vec<Inst> = Vec::new();
    for region in regions {
        let wishes = region.code(function).filter_map(|inst| function.hint(inst));
        // Groups say more than an interleaving does, and of several interleavings the last counts.
        let wishes = wishes.filter(|hint| !matches!(hint, Hint::Hold(_)));
        let Some(wish) = wishes.max_by_key(|hint| matches!(hint, Hint::Group { .. })) else {
            continue;
        };
        let dag = Dag::new(function, liveness, region);
        let sequence = match wish {
            Hint::Interleave(kinds) => interleave::sequence(function, &dag, kinds),
            _ => groups::sequence(function, &dag),
        };
        let (order, pinned) = sequence.finish();
        let insts = |nodes: Vec<Node>| nodes.into_iter().map(|node| dag.inst(node));
        if pinned.len() > 1 {
            members.extend(insts(pinned));
            let committer = committer.get_or_insert_with(|| Committer::new(function, liveness));
            committer.reorder(region, &insts(order).collect::<Vec<_>>());
        }
    }
    let mut hinted = committer?.finish();
    members.into_iter().for_each(|inst| hinted.add_flags(inst, InstFlags::SEQUENCED));
    Some(hinted)
}

/// Whether `node` brings a value from memory.
fn is_load(dag: &Dag, node: Node) -> bool {
    !dag.timing(node).joins.is_empty() && !dag.writes(node).is_empty()
}

/// For each node, the first one in input order that is a `consumer` and has to wait for it.
fn first_consumers(dag: &Dag, consumer: impl Fn(Node) -> bool) -> Vec<Option<Node>> {
    let mut first: Vec<Option<Node>> = vec![None; dag.len()];
    for (from, to) in dag.edges().rev() {
        let through = if consumer(to.node) { Some(to.node) } else { first[to.node.index()] };
        first[from.index()] = first[from.index()].into_iter().chain(through).min();
    }
    first
}
