//! Says whether one function is a legal schedule of another. It uses no dependence graph.
//!
//! - Each block holds the same instructions, and each stays between the same boundaries.
//! - Each lane that is read, or live out of its block, comes from the same write.
//! - Barriers, conflicting memory accesses and what an author's hint holds keep their order.
//! - A value that was dropped is pure and unread. One that was copied is computed from the same
//!   inputs, for at least the threads that read it.

mod copies;
mod ordering;
mod values;

use wavesched_ir::{Block, Function, Inst, InstFlags, Liveness, Reg};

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
            let place = reader.map_or_else(|| "what follows".to_owned(), &inst);
            let [expected, found] = [expected, found]
                .map(|writer| writer.map_or_else(|| "earlier code".to_owned(), &inst));
            if expected == found {
                return format!("an `undef` flag cuts {place} off from {what}");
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

/// Checks that `after`, an edited clone of `before`, computes the same.
pub fn check(before: &Function, after: &Function) -> Result<(), Fault> {
    check_with(before, &Liveness::new(before), after)
}

/// [`check`], given the liveness of `before`.
pub(crate) fn check_with(
    before: &Function,
    liveness: &Liveness,
    after: &Function,
) -> Result<(), Fault> {
    if before.blocks().len() != after.blocks().len()
        || before.inst_count() > after.inst_count()
        || before.reg_count() > after.reg_count()
    {
        return Err(Fault { block: Block::new(0), kind: FaultKind::Shape });
    }
    let dropped = copies::check(before, after)?;
    let mut flow = values::Flow::new(before, liveness, after);
    let mut places = vec![Place::default(); before.inst_count()];
    let (mut old, mut new) = (Vec::new(), Vec::new());
    for block in before.blocks() {
        let fault = |kind| Fault { block, kind };
        let is_code = |inst: &&Inst| {
            inst.index() < before.inst_count() && !before.is(**inst, InstFlags::DEBUG)
        };
        old.clear();
        old.extend(
            before
                .insts(block)
                .iter()
                .filter(is_code)
                .filter(|inst| dropped.get(inst.index()) != Some(&true)),
        );
        new.clear();
        new.extend(after.insts(block).iter().filter(is_code));
        same_regions(before, block, &old, &new, &mut places).map_err(fault)?;
        if old != new {
            ordering::check(before, &old, &new, |inst| places[inst.index()].position)
                .map_err(fault)?;
        }
        flow.check(block, &old, &new).map_err(fault)?;
    }
    Ok(())
}

/// Where an instruction was in the input.
#[derive(Clone, Copy, Default)]
struct Place {
    /// One more than the index of its block, until it is met in the schedule.
    block: u32,
    position: u32,
    boundaries_above: u32,
}

fn same_regions(
    function: &Function,
    block: Block,
    old: &[Inst],
    new: &[Inst],
    places: &mut [Place],
) -> Result<(), FaultKind> {
    let stamp = block.index() as u32 + 1;
    let mut boundaries_above = 0;
    for (position, &inst) in old.iter().enumerate() {
        places[inst.index()] = Place { block: stamp, position: position as u32, boundaries_above };
        boundaries_above += u32::from(function.is(inst, InstFlags::IMMOVABLE));
    }
    if let Some(&extra) =
        new.iter().find(|inst| std::mem::take(&mut places[inst.index()].block) != stamp)
    {
        return Err(FaultKind::Extra(extra));
    }
    if let Some(&lost) = old.iter().find(|inst| places[inst.index()].block == stamp) {
        return Err(FaultKind::Lost(lost));
    }
    boundaries_above = 0;
    for &inst in new {
        if places[inst.index()].boundaries_above != boundaries_above {
            return Err(FaultKind::LeftRegion(inst));
        }
        boundaries_above += u32::from(function.is(inst, InstFlags::IMMOVABLE));
    }
    Ok(())
}
