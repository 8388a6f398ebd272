//! Why a claim fails, and how that reads in the terms of the input.

use wavesched_ir::Inst;

use super::Prover;
use crate::check::{Fault, FaultKind};
use wavesched_ir::ssa::{Source, Version};

pub(super) enum Objection {
    /// These are not the same value.
    Differs {
        new: Version,
        old: Version,
    },
    /// They would be, but for where this instruction of the result stands.
    Misplaced(Inst),
    /// They would be for some threads.
    Threads(&'static str),
    Fault(FaultKind),
}

impl Prover<'_> {
    /// The fault of `objection` to one of the cells that an instruction of the result reads.
    #[cold]
    pub(super) fn fault(&self, (inst, cell): (Inst, usize), objection: Objection) -> Fault {
        let (placement, origin) = (self.placement, self.placement.origin(inst));
        let function = placement.before.function;
        let input =
            placement.before.has(origin).then(|| self.cells.inputs(function, origin).nth(cell));
        let reg = match input.flatten().map(|input| input.source) {
            Some(Source::Operand(index)) => Some(function.operands(origin)[index].reg),
            _ => None,
        };
        let kind = match (objection, reg) {
            (Objection::Misplaced(moved), _) if placement.before.has(moved) => {
                FaultKind::LeftRegion(moved)
            }
            (Objection::Misplaced(moved), _) => FaultKind::Extra(placement.origin(moved)),
            (Objection::Fault(kind), _) => kind,
            (Objection::Threads(why), Some(reg)) => FaultKind::Recomputed { reg, why },
            (Objection::Threads(_), None) => FaultKind::Extra(origin),
            _ if !placement.before.has(origin) => FaultKind::Extra(origin),
            (Objection::Differs { new, old }, _) => {
                let (reader, expected) = (Some(origin), old.writer());
                let was_dropped = expected.is_some_and(|writer| !placement.after.has(writer));
                let found = match new {
                    Version::Cut(_) if reg.is_some() => expected,
                    Version::Cut(inst) => Some(placement.origin(inst)),
                    _ => new.writer().map(|inst| placement.origin(inst)),
                };
                match reg {
                    Some(reg) if was_dropped && new == Version::Undefined => {
                        FaultKind::Recomputed { reg, why: "it was dropped, but is still read" }
                    }
                    Some(reg) => FaultKind::OtherValue { reader, reg, expected, found },
                    None => FaultKind::OtherPhysical { reader, expected, found },
                }
            }
        };
        placement.fault(inst, kind)
    }
}
