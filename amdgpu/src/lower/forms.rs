//! The freedom that transforms have with an instruction: to run it again, to load less, or to use
//! the other vector bank.

use wavesched_ir::{Form, InstFlags, Operand, OperandFlags, PhysOperand};

use super::{Arg, Instruction, memory};
use crate::isa::facts::{Engine, OpcodeFacts, Role, Traits};
use crate::target::Family;
use crate::{Gpu, Opcode, PhysReg};

/// Every GPU that counts a scalar load's offset in bytes can encode this one.
const LARGEST_OFFSET: i64 = (1 << 19) - 1;

impl Opcode {
    /// The position of a sliceable load's offset among its operands. A slice adds its own, in bytes.
    pub const SLICE_OFFSET: usize = 2;

    /// The opcode of an instruction like this one in `form`, if there is one.
    pub fn in_form(self, form: Form) -> Option<Self> {
        let name = self.name();
        match form {
            Form::Original => Some(self),
            Form::Slice { dwords, .. } => {
                let (_, ending) = name.strip_prefix("S_LOAD_DWORDX")?.split_once('_')?;
                match dwords {
                    1 => Self::named("S_LOAD_DWORD_IMM"),
                    _ => Self::named(format!("S_LOAD_DWORDX{dwords}_{ending}")),
                }
            }
            Form::Accumulating => Self::named(format!("{}_e64", name.strip_suffix("_vgprcd_e64")?)),
        }
    }
}

impl Gpu {
    /// Which of `REPEATABLE`, `SLICEABLE` and `REBANKABLE` hold for `inst`, effects aside.
    #[inline]
    pub(super) fn freedoms(&self, facts: &OpcodeFacts, inst: &Instruction<'_>) -> InstFlags {
        if facts.traits.contains(Traits::VECTOR_ADDEND) {
            return InstFlags::REBANKABLE;
        }
        let is_steady = if facts.traits.contains(Traits::LOADS) {
            inst.memory.iter().all(memory::is_immutable)
        } else {
            inst.memory.is_empty()
        };
        let is_plain = |arg: &Arg| match *arg {
            Arg::Virtual(_, _, flags) => !flags.contains(OperandFlags::IMPLICIT),
            // The register that is always zero takes a carry that nothing needs.
            Arg::Physical(reg, flags) if reg.count == 0 && flags.is_def() => true,
            Arg::Physical(reg, flags) if flags.contains(OperandFlags::IMPLICIT) => {
                is_flag(reg) || (!flags.is_def() && (reg.is_exec() || reg == PhysReg::MODE))
            }
            // A result that goes to `$sgpr_null`, or an input that is constant.
            Arg::Physical(reg, _) if reg.count == 0 => true,
            Arg::Physical(reg, flags) => {
                facts.role == Role::Copy && !flags.is_def() && is_flag(reg)
            }
            _ => true,
        };
        if !facts.traits.contains(Traits::REPEATABLE)
            || !is_steady
            || !inst.args.iter().all(is_plain)
        {
            return InstFlags::empty();
        }
        let slices = facts.traits.contains(Traits::SLICEABLE)
            && self.family >= Family::Gfx8
            && matches!(inst.args, [_, Arg::Virtual(..), Arg::Immediate(0..LARGEST_OFFSET), ..]);
        InstFlags::REPEATABLE | if slices { InstFlags::SLICEABLE } else { InstFlags::empty() }
    }

    /// Marks what the opcode says of single operands. Their tags are their positions in `args`.
    #[inline]
    pub(super) fn mark_operands(
        &self,
        facts: &OpcodeFacts,
        args: &[Arg],
        operands: &mut [Operand],
        phys: &mut [PhysOperand],
    ) {
        let mut mark = |positions: std::ops::RangeInclusive<u16>, flag| {
            let marked = operands.iter_mut().filter(|operand| positions.contains(&operand.tag));
            marked.for_each(|operand| operand.flags |= flag);
        };
        if facts.traits.contains(Traits::MASK_INPUT) {
            let carries = matches!(args.get(1), Some(Arg::Virtual(_, _, flags)) if flags.is_def());
            let position = if carries { 4 } else { 5 };
            mark(position..=position, OperandFlags::PER_THREAD);
            let masks = phys.iter_mut().filter(|read| read.first == PhysReg::VCC.first);
            masks
                .filter(|read| !read.flags.is_def())
                .for_each(|read| read.flags |= OperandFlags::PER_THREAD);
        } else if facts.traits.contains(Traits::VECTOR_ADDEND) {
            mark(0..=0, OperandFlags::ADDEND_BANK);
            mark(1..=2, OperandFlags::EITHER_BANK);
            mark(3..=3, OperandFlags::ADDEND_BANK);
        } else if facts.traits.contains(Traits::EITHER_BANK_DATA) {
            let is_memory = facts.engine != Engine::Valu;
            let data = facts.addressing.map_or(0, |addressing| addressing.data.into());
            if !is_memory || self.is_unified() {
                mark(data..=data, OperandFlags::EITHER_BANK);
            }
        }
    }
}

/// Whether `reg` is one of those through which neighbours pass a carry or a condition.
fn is_flag(reg: PhysReg) -> bool {
    reg == PhysReg::SCC || reg.first == PhysReg::VCC.first
}
