//! What the checker objects to.

use wavesched_ir::{Block, Inst, Reg};

/// The first way in which a schedule is wrong.
#[derive(Clone, Copy, PartialEq, Eq, Debug, thiserror::Error)]
#[error("{block}: {}", self.describe(|inst| inst.to_string(), |reg| reg.to_string()))]
pub struct Fault {
    /// The block in which it is.
    pub block: Block,
    /// What is wrong.
    pub kind: FaultKind,
}

/// What is wrong with a schedule. Instructions and registers are those of the input.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[allow(missing_docs, reason = "`Fault::describe` says what each variant and field means")]
#[non_exhaustive]
pub enum FaultKind {
    Shape,
    Lost(Inst),
    Extra(Inst),
    Changed(Inst),
    LeftRegion(Inst),
    OtherValue { reader: Option<Inst>, reg: Reg, expected: Option<Inst>, found: Option<Inst> },
    OtherPhysical { reader: Option<Inst>, expected: Option<Inst>, found: Option<Inst> },
    Memory { first: Inst, second: Inst },
    Barrier { first: Inst, second: Inst },
    Hint { first: Inst, second: Inst },
    Recomputed { reg: Reg, why: &'static str },
}

impl Fault {
    /// The fault in words, with the caller's names for instructions and registers.
    pub fn describe(&self, inst: impl Fn(Inst) -> String, reg: impl Fn(Reg) -> String) -> String {
        let flow = |what: String,
                    reader: Option<Inst>,
                    expected: Option<Inst>,
                    found: Option<Inst>| {
            let is_cut = expected.is_some() && expected == found;
            let place = reader.map_or_else(|| "what follows".to_owned(), &inst);
            let [expected, found] = [expected, found]
                .map(|writer| writer.map_or_else(|| "earlier code".to_owned(), &inst));
            if is_cut {
                return format!("an `undef` flag cuts {place} off from {what}");
            }
            if expected == found {
                return format!("register dependence broken: {place} gets another value of {what}");
            }
            format!(
                "register dependence broken: {place} needs {what} from {expected}, but gets it from {found}"
            )
        };
        let broken = |kind: &str, first: Inst, second: Inst| {
            format!("{kind} dependence broken: {} must precede {}", inst(first), inst(second))
        };
        match self.kind {
            FaultKind::Shape => "the blocks or registers differ".to_owned(),
            FaultKind::Lost(lost) => format!("{} is missing", inst(lost)),
            FaultKind::Extra(extra) => format!("{} does not belong here", inst(extra)),
            FaultKind::Changed(changed) => format!("the operands of {} changed", inst(changed)),
            FaultKind::LeftRegion(moved) => format!("{} left its region", inst(moved)),
            FaultKind::OtherValue { reader, reg: name, expected, found } => {
                flow(reg(name), reader, expected, found)
            }
            FaultKind::OtherPhysical { reader, expected, found } => {
                flow("a physical register".to_owned(), reader, expected, found)
            }
            FaultKind::Memory { first, second } => broken("memory", first, second),
            FaultKind::Barrier { first, second } => broken("barrier", first, second),
            FaultKind::Hint { first, second } => broken("scheduling-barrier", first, second),
            FaultKind::Recomputed { reg: name, why } => {
                format!("{} may not be recomputed: {why}", reg(name))
            }
        }
    }
}
