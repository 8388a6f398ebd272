//! Writes the instructions that an edit adds without copying them: primitives and `KILL`.

use std::io;

use wavesched_amdgpu::Opcode;
use wavesched_ir::{Function, Inst, OperandFlags, Primitive};

use crate::write::names::Names;
use crate::write::{invalid, subreg_suffix};

const FLAGS: [(OperandFlags, &str); 3] = [
    (OperandFlags::IMPLICIT, "implicit "),
    (OperandFlags::DEAD, "dead "),
    (OperandFlags::UNDEF, "undef "),
];

/// Appends the text of `inst` to `line`.
pub(super) fn append(
    edited: &Function,
    inst: Inst,
    names: &mut Names<'_>,
    line: &mut String,
) -> io::Result<()> {
    let (opcode, operands) = (Opcode::from_tag(edited.tag(inst)).name(), edited.operands(inst));
    let is_kill = opcode == "KILL"
        && edited.phys_operands(inst).is_empty()
        && operands.iter().all(|operand| !operand.is_def());
    // What follows each operand, besides the opcode after a result.
    let after: &[&str] = match edited.primitive(inst) {
        Some(Primitive::Copy) => &[" ", ""],
        Some(Primitive::Select) => &[" ", ", ", ", implicit $scc"],
        Some(Primitive::ConditionMask) => &[" -1, 0, implicit $scc"],
        Some(Primitive::ThreadSelect) => &[" 0, ", ", 0, ", ", ", ", implicit $exec"],
        None if is_kill => &[],
        None => return Err(invalid("a new instruction is no copy, primitive or `KILL`")),
    };
    if is_kill {
        line.push_str(opcode);
    }
    for (index, operand) in operands.iter().enumerate() {
        if is_kill {
            line.push_str(if index == 0 { " " } else { ", " });
        }
        line.extend(FLAGS.iter().filter(|word| operand.flags.contains(word.0)).map(|word| word.1));
        names.append_name(operand.reg, line);
        line.extend(subreg_suffix(operand)?);
        if names.needs_class(operand) {
            names.append_class(edited, operand.reg, line)?;
        }
        if operand.is_def() {
            line.extend([" = ", opcode]);
        }
        line.extend(after.get(index).copied());
    }
    Ok(())
}
