//! Writes a `KILL`, the one instruction that an edit may add without copying it.

use std::io;

use wavesched_amdgpu::Opcode;
use wavesched_ir::{Function, Inst, OperandFlags};

use crate::MirFunction;
use crate::function::InstText;
use crate::write::names::Names;
use crate::write::{invalid, subreg_suffix};

/// Appends `inst` on a line of its own, indented like the instruction `above` it.
pub(super) fn append(
    parsed: &MirFunction<'_>,
    edited: &Function,
    inst: Inst,
    above: Option<&InstText>,
    names: &Names<'_>,
    line: &mut String,
) -> io::Result<()> {
    let (text, operands) = (parsed.source.text, edited.operands(inst));
    let is_kill = Opcode::from_tag(edited.tag(inst)).name() == "KILL"
        && edited.phys_operands(inst).is_empty()
        && operands.iter().all(|operand| !operand.is_def());
    let Some(above) = above.or(parsed.insts.first()).filter(|_| is_kill) else {
        return Err(invalid("an instruction is neither a `KILL` nor a copy of one that was read"));
    };
    line.extend([above.lead(text).of(text), "KILL"]);
    for (index, operand) in operands.iter().enumerate() {
        line.push_str(if index == 0 { " " } else { ", " });
        let words = [(OperandFlags::IMPLICIT, "implicit "), (OperandFlags::UNDEF, "undef ")];
        line.extend(words.iter().filter(|word| operand.flags.contains(word.0)).map(|word| word.1));
        names.append_name(operand.reg, line);
        line.extend(subreg_suffix(operand)?);
    }
    Ok(())
}
