//! Writes a module back, with only those bytes changed that an edit calls for.

mod added;
mod fields;
mod instruction;
mod names;
mod output;
mod preferred;
pub(crate) mod repair;

use std::io::{self, Write};

use wavesched_amdgpu::{SubReg, barriers_needing_waits};
use wavesched_ir::{Function, Inst, Operand, OperandFlags, Pin, Reg};

use crate::{MirFunction, Module};
use fields::Fields;
use instruction::InstWriter;
use output::Output;

/// What to write for one function.
#[derive(Clone, Copy, Debug)]
pub struct Edit<'a> {
    /// The function that was read, or a clone of it. In a clone, instructions may have been moved,
    /// dropped or copied, primitives and `KILL`s added, operands renamed or given other lanes, and `UNDEF`, `DEAD`
    /// and `KILLED` flags changed.
    pub function: &'a Function,
    /// A new value for the `occupancy` field, if the function has one.
    pub occupancy: Option<u32>,
    /// Hints to LLVM's allocator: registers, each with the first physical unit that it should get.
    /// They go into the `registers:` list. One is left out if there is no list or no such physical
    /// register, or if its register has a name and not a number. They replace all of the list's
    /// hints to vector registers, which were made for another order. `None` leaves those alone.
    pub preferred: Option<&'a [(Reg, u16)]>,
    /// Whether to state the [waits for LDS that LLVM may lose](wavesched_amdgpu::barriers_needing_waits).
    pub barrier_waits: bool,
    /// What to put above some instructions, by rising id.
    pub pins: &'a [(Inst, Pin)],
}

impl<'a> Edit<'a> {
    /// Writes `function`, and leaves the fields above the body as they are.
    pub fn new(function: &'a Function) -> Self {
        Self { function, occupancy: None, preferred: None, barrier_waits: false, pins: &[] }
    }
}

pub(crate) fn module(module: &Module<'_>, edits: &[Edit<'_>], out: impl Write) -> io::Result<()> {
    let pairs = module.functions.iter().zip(edits);
    if edits.len() != module.functions.len() || !pairs.clone().all(fits) {
        return Err(invalid("each function needs one edit, made from a clone of it"));
    }
    let mut out = Output::new(module.text, repair::Repairs::of(module).replacements, out);
    for (parsed, edit) in pairs {
        function(parsed, edit, &mut out)?;
    }
    out.finish(module.end)
}

fn fits((parsed, edit): (&MirFunction<'_>, &Edit<'_>)) -> bool {
    let (before, after) = (&parsed.function, edit.function);
    after.blocks().len() == before.blocks().len()
        && after.inst_count() >= before.inst_count()
        && after.reg_count() >= before.reg_count()
}

fn function(
    parsed: &MirFunction<'_>,
    edit: &Edit<'_>,
    out: &mut Output<'_, impl Write>,
) -> io::Result<()> {
    let mut writer = InstWriter::new(parsed, edit.function);
    let mut fields = Fields::default();
    if let Some((span, waves)) = parsed.occupancy.zip(edit.occupancy) {
        fields.replace_with(span, &waves.to_string());
    }
    if let Some(hints) = edit.preferred {
        preferred::replacements(parsed, edit.function, hints, &writer.names, &mut fields)?;
    }

    let waiting =
        if edit.barrier_waits { barriers_needing_waits(edit.function) } else { Vec::new() };

    // Fields may stand on either side of the body.
    let body = parsed.blocks.first().map_or(0, |block| block.label.start());
    fields.write_before(body, out)?;
    for (block, text) in edit.function.blocks().zip(&parsed.blocks) {
        out.cut(text.insts)?;
        for &inst in edit.function.insts(block) {
            let pin = edit
                .pins
                .binary_search_by_key(&inst, |pin| pin.0)
                .map(|at| parsed.gpu.pin(edit.pins[at].1));
            let wait = waiting.binary_search(&inst).map(|_| parsed.gpu.local_wait());
            for (opcode, operand) in pin.into_iter().chain(wait) {
                // Any instruction of the input will do for the indentation of an added one.
                let like = parsed
                    .insts
                    .get(edit.function.origin(inst).index())
                    .unwrap_or(&parsed.insts[0]);
                let lead = like.lead(parsed.source.text).of(parsed.source.text);
                out.put(&format!("{lead}{opcode} {operand}"))?;
            }
            writer.write(inst, out)?;
        }
    }
    fields.write_before(usize::MAX, out)
}

/// What follows a register's name to say which part `operand` names.
fn subreg_suffix(operand: &Operand) -> io::Result<[&'static str; 2]> {
    if !operand.flags.contains(OperandFlags::PARTIAL) {
        return Ok([""; 2]);
    }
    let sub = SubReg::with_lanes(operand.lanes);
    Ok([".", sub.ok_or_else(|| invalid("an operand's lanes are no sub-register"))?.name()])
}

fn invalid(message: &'static str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}
