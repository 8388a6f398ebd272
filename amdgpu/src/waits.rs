//! Finds the fenced barriers at which LLVM may leave an LDS access in flight.
//!
//! A fence waits for LDS. LLVM deletes that wait if nothing is in flight when it first visits the
//! block, which is before it has followed any loop back to its header. Which accesses have finished
//! by then depends on the order, so a schedule has to state the wait.

use wavesched_ir::{Block, ControlFlow, Function, Inst, InstFlags, Pin, Queues};

use crate::isa::facts::{Engine, Role};
use crate::target::Family;
use crate::{Gpu, Opcode};

bitflags::bitflags! {
    /// What may have become of the LDS accesses that no wait is sure to have covered.
    #[derive(Clone, Copy, PartialEq, Eq, Default)]
    struct InFlight: u8 {
        const ISSUED = 1;
        /// It has gone round a loop.
        const CARRIED = 1 << 1;
        /// It has then met a fence, which may have lost its wait.
        const FENCED = 1 << 2;
    }
}

impl Gpu {
    /// The operand of `S_WAITCNT` for LLVM 23's spelling, such as `.Vmcnt_2_Lgkmcnt_0`. It keeps only
    /// which counts are zero.
    pub fn named_wait(&self, counts: &str) -> i64 {
        let names_zero =
            |name| counts.split_once(name).is_some_and(|(_, rest)| rest.starts_with('0'));
        let memory = if self.family >= Family::Gfx11 { 0xFC00 } else { 0xC00F };
        let local = if names_zero("Lgkmcnt_") { self.local_wait().1 } else { 0xFFFF };
        if names_zero("Vmcnt_") { local & !memory } else { local }
    }

    /// The opcode and the operand of an instruction that waits for LDS, and for as little else as it can.
    pub fn local_wait(&self) -> (&'static str, i64) {
        match self.family {
            Family::Gfx6 | Family::Gfx7 | Family::Gfx8 => ("S_WAITCNT", 0x007F),
            Family::Gfx11 => ("S_WAITCNT", 0xFC07),
            Family::Gfx12 | Family::Gfx125 => ("S_WAIT_DSCNT", 0),
            _ => ("S_WAITCNT", 0xC07F),
        }
    }

    /// The opcode and the operand of the instruction that holds LLVM to `pin`.
    pub fn pin(&self, pin: Pin) -> (&'static str, i64) {
        match (pin, self.family) {
            (Pin::Order, _) => ("SCHED_BARRIER", 0),
            (Pin::Loads, Family::Gfx101 | Family::Gfx103) => ("S_WAITCNT", 0x3F70),
            (Pin::Loads, Family::Gfx11) => ("S_WAITCNT", 0x03F7),
            (Pin::Loads, Family::Gfx12 | Family::Gfx125) => ("S_WAIT_LOADCNT", 0),
            (Pin::Loads, _) => ("S_WAITCNT", 0x0F70),
        }
    }
}

/// The barriers of a [lowered](crate::Lowering) function that need a [`Gpu::local_wait`] right
/// before them, in ascending order. A barrier with no fence before it needs none.
pub fn barriers_needing_waits(function: &Function) -> Vec<Inst> {
    let is_fence = |&inst: &Inst| function.fence(inst).is_some();
    if !function.blocks().any(|block| function.insts(block).iter().any(is_fence)) {
        return Vec::new();
    }
    let flow = ControlFlow::new(function);
    let mut rank = vec![0; function.blocks().len()];
    flow.reverse_postorder().iter().enumerate().for_each(|(at, block)| rank[block.index()] = at);
    let mut on_entry = vec![InFlight::empty(); rank.len()];
    let mut barriers = Vec::new();
    let mut work: Vec<Block> = flow.reverse_postorder().iter().rev().copied().collect();
    while let Some(block) = work.pop() {
        let step = |state, &inst: &Inst| after(function, inst, state, &mut barriers);
        let on_exit = function.insts(block).iter().fold(on_entry[block.index()], step);
        for &next in function.successors(block) {
            let mut arriving = on_exit;
            if rank[next.index()] <= rank[block.index()] && on_exit.contains(InFlight::ISSUED) {
                arriving |= InFlight::CARRIED;
            }
            if !on_entry[next.index()].contains(arriving) {
                on_entry[next.index()] |= arriving;
                work.push(next);
            }
        }
    }
    barriers.sort_unstable();
    barriers.dedup();
    barriers
}

fn after(function: &Function, inst: Inst, state: InFlight, barriers: &mut Vec<Inst>) -> InFlight {
    if function.access(inst).is_none() && !function.is(inst, InstFlags::BARRIER) {
        return state;
    }
    let opcode = Opcode::from_tag(function.tag(inst));
    let waits = function.timing(inst).drains.contains(Queues::LOCAL);
    match (opcode.facts().role, opcode.facts().engine) {
        (Role::Fence, _) if waits && state.intersects(InFlight::CARRIED | InFlight::FENCED) => {
            InFlight::FENCED
        }
        _ if waits => InFlight::empty(),
        (_, Engine::Ds | Engine::Flat) => (state - InFlight::FENCED) | InFlight::ISSUED,
        _ if function.is(inst, InstFlags::BUNDLE) => state | InFlight::ISSUED,
        _ if state.contains(InFlight::FENCED) && signals_work_group(opcode) => {
            barriers.push(inst);
            state - InFlight::FENCED
        }
        _ => state,
    }
}

fn signals_work_group(opcode: Opcode) -> bool {
    opcode.facts().role == Role::Barrier || opcode.name().starts_with("S_BARRIER_SIGNAL")
}
