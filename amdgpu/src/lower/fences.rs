//! What fences and barriers order, and which loads they can tell nothing new.
//!
//! `docs/gpus.md` argues these rules from LLVM's memory model.

use wavesched_ir::{
    Allocations, Block, Fence, Function, Inst, InstDesc, InstFlags, Queues, Writers,
};

use super::Arg;
use super::memory::{Memories, domains_reaching, memories_of};
use crate::isa::facts::{Engine, OpcodeFacts, Role, Traits};

/// Follows the instructions of a function in layout order.
#[derive(Debug, Default)]
pub(super) struct Fences {
    /// The fences and barriers since the last access of the block.
    run: Run,
    /// For each instruction that may write global memory or read it atomically, where.
    effects: Vec<(Inst, Allocations)>,
    /// The instructions through which other threads may learn of those.
    signals: Vec<Inst>,
}

#[derive(Debug, Default)]
struct Run {
    /// What its fences order.
    ordered: Option<Memories>,
    has_barrier: bool,
    /// How many of the last effects are its fences.
    effects: usize,
}

impl Fences {
    pub fn start_block(&mut self) {
        self.run = Run::default();
    }

    /// Takes note of an instruction that accesses memory or is a barrier, and will be part of `inst`.
    pub fn visit(&mut self, inst: Inst, facts: &OpcodeFacts, args: &[Arg], desc: &mut InstDesc) {
        let ordered = match facts.role {
            Role::Fence => {
                let ordered = named_memories(args).unwrap_or(Memories::all());
                if !ordered.contains(Memories::GLOBAL) {
                    desc.timing.drains -= Queues::MEMORY;
                }
                if !ordered.contains(Memories::LOCAL) {
                    desc.timing.drains -= Queues::LOCAL;
                }
                self.run.ordered = Some(ordered | self.run.ordered.unwrap_or(ordered));
                // Without a barrier, it can only be there to acquire what another work-group wrote.
                if ordered.contains(Memories::GLOBAL) && !self.run.has_barrier {
                    self.effects.push((inst, Allocations::ANY));
                    self.run.effects += 1;
                }
                Some(ordered)
            }
            // A barrier orders no memory itself, but authors who write no fence count on it.
            Role::Barrier | Role::Rendezvous => {
                self.run.has_barrier = true;
                self.effects.truncate(self.effects.len() - std::mem::take(&mut self.run.effects));
                Some(self.run.ordered.map_or(Memories::all(), |ordered| ordered | Memories::LOCAL))
            }
            _ => {
                self.run = Run::default();
                None
            }
        };
        desc.fence = ordered.map(|ordered| Fence { domains: domains_reaching(ordered) });

        let accesses = facts.traits.intersects(Traits::LOADS | Traits::STORES);
        if let Some(access) = desc.access {
            if access.stores && domains_reaching(Memories::GLOBAL) >> access.domain & 1 != 0 {
                self.effects.push((inst, access.allocations));
            } else if is_coherent(facts, args) {
                self.effects.push((inst, Allocations::ANY));
            }
        } else if desc.flags.contains(InstFlags::BARRIER) {
            let is_opaque = matches!(facts.role, Role::InlineAsm | Role::Unknown | Role::Unlowered)
                || desc.flags.contains(InstFlags::CALL);
            let reached = match (is_opaque, accesses) {
                (true, _) => Memories::all(),
                (false, true) => memories_of(facts),
                (false, false) => Memories::empty(),
            };
            if reached.contains(Memories::GLOBAL) {
                self.effects.push((inst, Allocations::ANY));
            }
            let only_ends_block = !is_opaque && desc.flags.contains(InstFlags::TERMINATOR);
            if reached != Memories::GLOBAL && !only_ends_block {
                self.signals.push(inst);
            }
        }
    }

    /// Marks the loads of a kernel from global memory that no thread writes before any signal.
    pub fn mark_unshared_loads(&self, function: &mut Function) {
        if self.signals.is_empty() {
            return;
        }
        let shared = self.signalled_effects(function);
        let (global, local) =
            (domains_reaching(Memories::GLOBAL), domains_reaching(Memories::LOCAL));
        for access in function.accesses_mut() {
            if access.writers == Writers::Any
                && (global & !local) >> access.domain & 1 != 0
                && !access.stores
                && !access.allocations.meet(shared)
            {
                access.writers = Writers::ThisThread;
            }
        }
    }

    /// Where the effects are that some path leads from to a signal.
    fn signalled_effects(&self, function: &Function) -> Allocations {
        let last_signal = |block: Block| {
            let insts = function.insts(block);
            let before_end = self.signals.partition_point(|signal| Some(signal) <= insts.last());
            self.signals[..before_end].last().filter(|&signal| Some(signal) >= insts.first())
        };
        let mut leads_to_signal = vec![false; function.blocks().len()];
        let mut work: Vec<Block> =
            function.blocks().filter(|&block| last_signal(block).is_some()).collect();
        while let Some(block) = work.pop() {
            for &before in function.predecessors(block) {
                if !std::mem::replace(&mut leads_to_signal[before.index()], true) {
                    work.push(before);
                }
            }
        }
        let (mut effects, mut shared) = (self.effects.iter().peekable(), 0);
        for block in function.blocks() {
            let (end, signal) = (function.insts(block).last(), last_signal(block));
            while let Some((inst, allocations)) = effects.next_if(|next| Some(&next.0) <= end) {
                if leads_to_signal[block.index()] || Some(inst) <= signal {
                    shared |= allocations.0;
                }
            }
        }
        Allocations(shared)
    }
}

/// Whether a buffer load goes past the nearest cache. That is how one polls a flag, and nothing else
/// tells an atomic buffer load from a plain one.
fn is_coherent(facts: &OpcodeFacts, args: &[Arg]) -> bool {
    const BEYOND_THE_CACHE: i64 = 1 | 1 << 3 | 1 << 4;
    let policy =
        facts.addressing.and_then(|addressing| args.get(usize::from(addressing.offset) + 1));
    facts.engine == Engine::Buffer
        && matches!(policy, Some(Arg::Immediate(bits)) if bits & BEYOND_THE_CACHE != 0)
}

/// The memories to which a fence's annotations confine it, if it has any.
fn named_memories(args: &[Arg]) -> Option<Memories> {
    let named = args.iter().filter_map(|arg| match arg {
        Arg::FencedSpace(3) => Some(Memories::LOCAL),
        Arg::FencedSpace(1) => Some(Memories::GLOBAL),
        Arg::FencedSpace(_) => Some(Memories::all()),
        _ => None,
    });
    named.reduce(Memories::union)
}
