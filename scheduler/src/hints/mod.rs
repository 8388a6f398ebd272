//! Follows the pipelines that a kernel's author asked for.
//!
//! The members of a pipeline are put in its order by [`Edit::Sequence`]. Every later
//! step keeps that order, and is free to move all other instructions around them.

mod groups;
mod interleave;
mod sequence;

use wavesched_ir::{Dag, Edit, Editor, Hint, Inst, Node};
use wavesched_passes::{FunctionView, Proposal, Transform};

use crate::commit::Committer;
use sequence::Sequence;

/// Makes regions follow their hints.
pub(crate) struct Pipelines<'a> {
    /// The only regions to change.
    pub(crate) regions: Option<&'a [usize]>,
}

impl Transform for Pipelines<'_> {
    fn name(&self) -> &str {
        "pipelines"
    }

    fn propose(&self, view: &FunctionView<'_>, editor: &mut Editor<'_>) -> Option<Proposal> {
        let (function, liveness) = (view.function, (view.liveness)());
        let mut committer = Committer::new(function, liveness, editor);
        let mut members: Vec<Inst> = Vec::new();
        for (index, region) in function.regions().iter().enumerate() {
            let hints = region.code(function).filter_map(|inst| function.hint(inst));
            // Groups say more than an interleaving does, and of several interleavings the last counts.
            let hints = hints.filter(|hint| !matches!(hint, Hint::Hold(_)));
            let hint = hints.max_by_key(|hint| matches!(hint, Hint::Group { .. }));
            let Some(hint) = hint.filter(|_| self.regions.is_none_or(|only| only.contains(&index)))
            else {
                continue;
            };
            let dag = Dag::new(function, liveness, region);
            let sequence = match hint {
                Hint::Interleave(kinds) => interleave::sequence(function, &dag, kinds),
                _ => groups::sequence(function, &dag),
            };
            let (order, pinned) = sequence.finish();
            let insts = |nodes: Vec<Node>| nodes.into_iter().map(|node| dag.inst(node));
            if pinned.len() > 1 {
                members.extend(insts(pinned));
                committer.reorder(&[region], &[], &insts(order).collect::<Vec<_>>());
            }
        }
        committer.finish();
        members.iter().for_each(|&inst| editor.push(Edit::Sequence(inst)));
        Some(Proposal { waves: view.targets[0].waves, values: members.len() })
    }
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
