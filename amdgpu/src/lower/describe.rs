//! What an opcode and its immediate operands say of an instruction.

use wavesched_ir::{InstDesc, InstFlags, Queues, Timing};

use super::{Arg, hints, primitives};
use crate::isa::facts::{Engine, Role, Traits};
use crate::{Gpu, Opcode, PhysReg};

/// The bits of inline assembly's second operand that say: side effects, may load, may store.
const ASM_TOUCHES_MEMORY: i64 = 1 | 8 | 16;

impl Gpu {
    /// What `opcode` alone says of an instruction, for a front end that uses a
    /// [`FunctionBuilder`](wavesched_ir::FunctionBuilder) directly. A load or store may reach any
    /// memory, and nothing counts as pure. [`Lowering`](crate::Lowering) knows better.
    pub fn describe(&self, opcode: Opcode) -> InstDesc {
        let facts = opcode.facts();
        let mut desc = self.describe_opcode(opcode);
        self.apply_role(facts.role, &[], &mut desc);
        desc.flags -= InstFlags::PURE;
        if facts.writes & PhysReg::EXEC.implicit_bit() != 0 {
            desc.flags |= InstFlags::BOUNDARY | InstFlags::WIDENS_MASK;
        }
        if facts.traits.intersects(Traits::LOADS | Traits::STORES) {
            let stores = facts.traits.contains(Traits::STORES);
            desc.access = Some(wavesched_ir::Access { stores, ..Default::default() });
        }
        desc
    }

    #[inline]
    pub(super) fn describe_opcode(&self, opcode: Opcode) -> InstDesc {
        let facts = opcode.facts();
        let when = |holds: bool, flags| if holds { flags } else { InstFlags::empty() };
        let from = |traits, flags| when(facts.traits.contains(traits), flags);
        let clause = match facts.engine {
            Engine::Smem => InstFlags::SCALAR_CLAUSE,
            _ => InstFlags::VECTOR_CLAUSE,
        };
        let flags = from(Traits::BOUNDARY, InstFlags::BOUNDARY)
            | from(Traits::META, InstFlags::META)
            | from(Traits::SIDE_EFFECTS, InstFlags::BARRIER)
            | from(Traits::MAY_TRAP, InstFlags::MAY_TRAP)
            | from(Traits::PURE, InstFlags::PURE)
            | from(Traits::CROSS_LANE, InstFlags::CROSS_LANE)
            | from(Traits::CALL, InstFlags::CALL | InstFlags::BARRIER | InstFlags::MASKED)
            | from(Traits::TERMINATOR, InstFlags::TERMINATOR)
            | from(Traits::JOINS_WAVES, InstFlags::JOINS_WAVES)
            | from(Traits::CLAUSE, clause)
            | when(self.has_dual_issue(), from(Traits::DUAL, InstFlags::PAIRS))
            | when(facts.reads & PhysReg::EXEC.implicit_bit() != 0, InstFlags::MASKED);
        InstDesc {
            flags,
            kinds: hints::kinds(facts),
            timing: self.timing(facts),
            access: None,
            fence: None,
            hint: None,
            tag: opcode.tag(),
        }
    }

    /// Adds what depends on immediates. Where one is missing, it assumes the strictest.
    pub(super) fn apply_role(&self, role: Role, args: &[Arg], desc: &mut InstDesc) {
        let immediate = |index: usize| match args.get(index) {
            Some(&Arg::Immediate(value)) => Some(value),
            _ => None,
        };
        let first = immediate(0).unwrap_or(0);
        let wait = |drains| Timing { drains, ..Timing::FREE };
        let wait_for = |queue| wait(if first == 0 { queue } else { Queues::empty() });
        match role {
            Role::Unknown | Role::Unlowered => {
                desc.flags |= InstFlags::UNKNOWN | InstFlags::BARRIER | InstFlags::MASKED;
            }
            Role::Debug => desc.flags |= InstFlags::DEBUG,
            Role::Copy => desc.flags |= InstFlags::COPY,
            Role::Select => {
                desc.flags |= self.select_flags(Opcode::from_tag(desc.tag).facts().dwords, args);
            }
            Role::ThreadSelect => desc.flags |= primitives::thread_select_flags(args),
            Role::InlineAsm => {
                desc.flags |= InstFlags::MASKED;
                if immediate(1).is_none_or(|extra| extra & ASM_TOUCHES_MEMORY != 0) {
                    desc.flags |= InstFlags::BARRIER;
                }
                desc.timing = match args.first() {
                    Some(Arg::Assembly(0)) => Timing::FREE,
                    Some(&Arg::Assembly(statements)) => self.vector_timing(statements),
                    _ => desc.timing,
                };
            }
            Role::SchedBarrier if first == 0 => desc.flags |= InstFlags::BOUNDARY,
            Role::SchedBarrier => desc.hint = Some(hints::hold(first)),
            Role::SchedGroup => {
                let (size, pipeline) = (immediate(1).unwrap_or(0), immediate(2).unwrap_or(0));
                desc.hint = Some(hints::group(first, size, pipeline));
            }
            Role::Iglp => desc.hint = Some(hints::interleave(first)),
            Role::Fence => desc.timing = wait(self.fence_drains(immediate(1).unwrap_or(1))),
            Role::Barrier => desc.timing.drains = self.barrier_drains(),
            Role::Nop => desc.timing = self.scalar_timing(first.clamp(0, 127) as u16 + 1),
            Role::WaitCounts => desc.timing = wait(self.wait_drains(first)),
            Role::WaitMemory => desc.timing = wait_for(Queues::MEMORY),
            Role::WaitLocal => desc.timing = wait_for(Queues::LOCAL),
            Role::WaitScalar => desc.timing = wait_for(Queues::SCALAR),
            Role::Plain
            | Role::Rendezvous
            | Role::Narrows
            | Role::NarrowsFirstInput
            | Role::NarrowsEitherInput
            | Role::Restores => {}
        }
    }
}
