//! Writes the instructions that an edit adds without copying them: primitives and `KILL`.

use std::io;

use wavesched_amdgpu::{Opcode, explicit_operands};
use wavesched_ir::{Function, Inst, Operand, OperandFlags, Primitive};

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
    let registers = operands.iter().map(|operand| register(edited, operand, names));
    let mut words = registers.collect::<io::Result<Vec<_>>>()?;
    if let Some(primitive) = edited.primitive(inst) {
        for (position, immediate) in explicit_operands(primitive).iter().enumerate() {
            if let Some(immediate) = immediate {
                words.insert(position, immediate.to_string());
            }
        }
        words.extend(match primitive {
            Primitive::Copy => None,
            Primitive::Select | Primitive::ConditionMask => Some("implicit $scc".into()),
            Primitive::ThreadSelect => Some("implicit $exec".into()),
        });
        line.extend([&words.remove(0), " = "]);
    } else if opcode != "KILL"
        || !edited.phys_operands(inst).is_empty()
        || operands.iter().any(Operand::is_def)
    {
        return Err(invalid("a new instruction is no copy, primitive or `KILL`"));
    }
    line.extend([opcode, " ", &words.join(", ")]);
    Ok(())
}

fn register(edited: &Function, operand: &Operand, names: &mut Names<'_>) -> io::Result<String> {
    let flags = FLAGS.iter().filter(|(flag, _)| operand.flags.contains(*flag));
    let mut word: String = flags.map(|(_, word)| *word).collect();
    names.append_name(operand.reg, &mut word);
    word.extend(subreg_suffix(operand)?);
    if names.needs_class(operand) {
        names.append_class(edited, operand.reg, &mut word)?;
    }
    Ok(word)
}
