//! Dependences that the kernel's author asked for.

use super::DependenceKind;
use super::edges::Edges;
use crate::{Function, Hint, Inst, InstFlags, Kinds, Node};

#[derive(Default)]
struct Held {
    barrier: Option<Node>,
    since: Vec<Node>,
}

pub(super) struct Holds {
    /// The kinds that some hint of the region holds, each with its state.
    kinds: Vec<(Kinds, Held)>,
    sequenced: Option<Node>,
}

impl Holds {
    pub(super) fn new(function: &Function, insts: &[Inst]) -> Self {
        let held: Kinds = insts.iter().map(|&inst| held_by(function, inst)).collect();
        Self { kinds: held.iter().map(|kind| (kind, Held::default())).collect(), sequenced: None }
    }

    #[inline]
    pub(super) fn visit(&mut self, function: &Function, inst: Inst, edges: &mut Edges<'_>) {
        let node = edges.node();
        if function.is(inst, InstFlags::SEQUENCED) {
            self.sequenced
                .replace(node)
                .into_iter()
                .for_each(|earlier| edges.add(earlier, DependenceKind::Hint));
        }
        for (kind, held) in &mut self.kinds {
            if held_by(function, inst).contains(*kind) {
                let earlier = held.since.drain(..).chain(held.barrier.replace(node));
                earlier.for_each(|earlier| edges.add(earlier, DependenceKind::Hint));
            } else if function.kinds(inst).contains(*kind) {
                held.barrier
                    .into_iter()
                    .for_each(|barrier| edges.add(barrier, DependenceKind::Hint));
                held.since.push(node);
            }
        }
    }
}

fn held_by(function: &Function, inst: Inst) -> Kinds {
    match function.hint(inst) {
        Some(Hint::Hold(kinds)) => kinds,
        _ => Kinds::empty(),
    }
}
