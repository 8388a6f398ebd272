//! Checks values that were sunk, recomputed or dropped.

use std::iter::successors;
use std::mem::replace;

use rustc_hash::FxHashSet;
use wavesched_ir::{
    Block, ControlFlow, Function, Inst, InstFlags, Lanes, Operand, OperandFlags, Reg,
};

use super::{Fault, FaultKind};

type Place = (Block, usize);

/// Where a function's instructions are, and which of them write each register.
struct Index<'a> {
    function: &'a Function,
    places: Vec<Option<(Block, u32)>>,
    /// For each register, where its list starts in `links`.
    first_writers: Vec<u32>,
    /// A writer, and where the next one of its register is.
    links: Vec<(Inst, u32)>,
    /// For each block, the instructions that change the execution mask, with their positions.
    mask_changes: Vec<Vec<(usize, Inst)>>,
}

impl<'a> Index<'a> {
    fn new(function: &'a Function) -> Self {
        let mut places = vec![None; function.inst_count()];
        let mut first_writers = vec![u32::MAX; function.reg_count()];
        let mut links = Vec::with_capacity(function.inst_count());
        let mut mask_changes = vec![Vec::new(); function.blocks().len()];
        for block in function.blocks().rev() {
            for (position, &inst) in function.insts(block).iter().enumerate().rev() {
                places[inst.index()] = Some((block, position as u32));
                if function.is(inst, InstFlags::NARROWS_MASK | InstFlags::WIDENS_MASK) {
                    mask_changes[block.index()].push((position, inst));
                }
                for def in function.operands(inst).iter().filter(|operand| operand.is_def()) {
                    let next = replace(&mut first_writers[def.reg.index()], links.len() as u32);
                    links.push((inst, next));
                }
            }
        }
        mask_changes.iter_mut().for_each(|changes| changes.reverse());
        Self { function, places, first_writers, links, mask_changes }
    }

    fn place(&self, inst: Inst) -> Option<Place> {
        self.places[inst.index()].map(|(block, position)| (block, position as usize))
    }

    /// The instructions that write `reg`, in layout order.
    fn writers(&self, reg: Reg) -> impl Iterator<Item = Inst> {
        let link = |at: u32| self.links.get(at as usize);
        successors(link(self.first_writers[reg.index()]), move |last| link(last.1))
            .map(|link| link.0)
    }

    /// Whether each lane of `reg` is written at most once, in one block, and none is cut off.
    fn is_constant(&self, reg: Reg) -> bool {
        let mut defs = self
            .writers(reg)
            .flat_map(|inst| self.function.operands(inst))
            .filter(|def| def.is_def() && def.reg == reg);
        let once = defs.try_fold(Lanes::NONE, |held, def| {
            (!held.overlaps(def.overwrites())).then_some(held | def.lanes)
        });
        let mut blocks = self.writers(reg).map(|inst| self.place(inst).map(|place| place.0));
        once.is_some() && blocks.next().is_none_or(|first| blocks.all(|block| block == first))
    }

    /// Whether every path to `reader` passes the writes of what `read` names.
    fn reaches(&self, flow: &ControlFlow, read: &Operand, reader: Place) -> bool {
        let writes_it = |&inst: &Inst| {
            self.function
                .operands(inst)
                .iter()
                .any(|def| def.is_def() && def.reg == read.reg && def.lanes.overlaps(read.lanes))
        };
        let above = |(block, position): Place| {
            if block == reader.0 { position < reader.1 } else { flow.dominates(block, reader.0) }
        };
        self.writers(read.reg).filter(writes_it).all(|inst| self.place(inst).is_some_and(above))
    }

    /// What changes the mask in `block`, from position `start` to before `end`.
    fn mask_changes(&self, block: Block, start: usize, end: usize) -> &[(usize, Inst)] {
        let changes = &self.mask_changes[block.index()];
        let before = |position| changes.partition_point(|change| change.0 < position);
        changes.get(before(start)..before(end)).unwrap_or_default()
    }

    /// Whether no thread comes on along the dominator path from `from` down to `to`, but for those
    /// that went off on the way.
    fn only_narrows(&self, flow: &ControlFlow, from: Place, to: Place) -> bool {
        let path =
            successors(Some(to.0), |&block| flow.dominator(block).filter(|_| block != from.0));
        let upward = path.flat_map(|block| {
            let start = if block == from.0 { from.1 } else { 0 };
            let end = if block == to.0 { to.1 } else { usize::MAX };
            self.mask_changes(block, start, end).iter().rev()
        });
        let unmatched = upward.fold(0_u32, |widenings, &(_, inst)| {
            if self.function.is(inst, InstFlags::WIDENS_MASK) {
                widenings + 1
            } else {
                widenings.saturating_sub(1)
            }
        });
        unmatched == 0
    }
}

/// Says of each instruction of `before` whether `after` has rightly dropped it, or else is empty.
pub(super) fn check(before: &Function, after: &Function) -> Result<Vec<bool>, Fault> {
    let size = |function: &Function| {
        function.blocks().map(|block| function.insts(block).len()).sum::<usize>()
    };
    if (before.inst_count(), before.reg_count(), size(before))
        == (after.inst_count(), after.reg_count(), size(after))
    {
        return Ok(Vec::new());
    }
    let checker = Checker {
        old: Index::new(before),
        new: Index::new(after),
        flow: ControlFlow::new(before),
        written_units: written_units(before),
    };
    let is_dropped = |inst| checker.new.place(inst).is_none() && before.is(inst, InstFlags::PURE);
    let insts = (0..before.inst_count()).map(Inst::new);
    let dropped: Vec<bool> = insts.clone().map(is_dropped).collect();
    let mut gone = vec![false; after.reg_count()];
    insts
        .filter(|inst| dropped[inst.index()])
        .flat_map(|inst| before.operands(inst))
        .filter(|def| def.is_def())
        .for_each(|def| gone[def.reg.index()] = true);
    for block in after.blocks() {
        for (position, &inst) in after.insts(block).iter().enumerate() {
            let fault = |reg: Reg, why| Fault {
                block,
                kind: FaultKind::Recomputed { reg: after.reg_origin(reg), why },
            };
            let copied = inst.index() >= before.inst_count();
            if copied && (after.origin(inst) == inst || !checker.is_copy(inst)) {
                return Err(Fault { block, kind: FaultKind::Extra(after.origin(inst)) });
            }
            if let Some(reg) = parted_name(after, inst) {
                return Err(fault(reg, "its reader also names it as `undef`, by another register"));
            }
            for read in after.operands(inst).iter().filter(|operand| operand.is_read()) {
                if gone[read.reg.index()] {
                    return Err(fault(read.reg, "it was dropped, but is still read"));
                }
                if copied || read.reg.index() >= before.reg_count() {
                    checker
                        .read(inst, read, (block, position))
                        .map_err(|why| fault(read.reg, why))?;
                }
            }
        }
    }
    Ok(dropped)
}

/// A register that `inst` reads, and whose original or other copy it names without reading. Such a
/// name says where the value lies, as in an indexed read.
fn parted_name(function: &Function, inst: Inst) -> Option<Reg> {
    let operands = function.operands(inst);
    let is_name = |operand: &&Operand| {
        operand.flags & (OperandFlags::DEF | OperandFlags::UNDEF) == OperandFlags::UNDEF
    };
    let is_parted = |name: &&Operand| {
        let origin = function.reg_origin(name.reg);
        let mut reads = operands.iter().filter(|operand| operand.is_read());
        reads.any(|read| read.reg != name.reg && function.reg_origin(read.reg) == origin)
    };
    operands.iter().filter(is_name).find(is_parted).map(|name| name.reg)
}

/// The physical units that anything may write. `None` stands for all.
fn written_units(function: &Function) -> Option<FxHashSet<usize>> {
    let insts = (0..function.inst_count()).map(Inst::new);
    let defs = insts
        .clone()
        .flat_map(|inst| function.phys_operands(inst))
        .filter(|operand| operand.flags.is_def());
    insts
        .clone()
        .all(|inst| !function.is(inst, InstFlags::CALL | InstFlags::UNKNOWN))
        .then(|| defs.flat_map(|def| def.units()).collect())
}

struct Checker<'a> {
    old: Index<'a>,
    new: Index<'a>,
    flow: ControlFlow,
    written_units: Option<FxHashSet<usize>>,
}

impl Checker<'_> {
    /// Whether `inst` is a pure instruction of the input that writes a new register in its place.
    fn is_copy(&self, inst: Inst) -> bool {
        let (before, after) = (self.old.function, self.new.function);
        let (old, new) = (before.operands(after.origin(inst)), after.operands(inst));
        let alike = |(old, new): (&Operand, &Operand)| {
            (old.reg, old.lanes, old.is_read())
                == (after.reg_origin(new.reg), new.lanes, new.is_read())
                && (!new.is_def() || new.reg != old.reg)
        };
        let steady = |phys: &wavesched_ir::PhysOperand| {
            !phys.flags.is_def()
                && self
                    .written_units
                    .as_ref()
                    .is_some_and(|written| phys.units().all(|unit| !written.contains(&unit)))
        };
        before.is(after.origin(inst), InstFlags::PURE)
            && old.iter().zip(new).all(alike)
            && after.phys_operands(inst).iter().all(steady)
    }

    /// Checks a read by a copy, or of one. The register of the input that it stands for has one
    /// value only, so it is enough that this value reaches the read.
    fn read(&self, inst: Inst, read: &Operand, place: Place) -> Result<(), &'static str> {
        let (before, after) = (self.old.function, self.new.function);
        let origin = Operand { reg: after.reg_origin(read.reg), ..*read };
        if !self.old.is_constant(origin.reg) || !self.new.is_constant(read.reg) {
            return Err("it or an input is written more than once");
        }
        let old_place =
            self.old.place(after.origin(inst)).ok_or("its reader is not in the input")?;
        if !self.flow.is_reducible()
            || !self.old.reaches(&self.flow, &origin, old_place)
            || !self.new.reaches(&self.flow, read, place)
        {
            return Err("it or an input is not written on every path to its reader");
        }
        if read.reg == origin.reg {
            return Ok(());
        }
        let copies = || self.new.writers(read.reg);
        if self.old.writers(origin.reg).count() != copies().count()
            || read.flags.contains(OperandFlags::TIED)
        {
            return Err("only part of it is copied, or its reader overwrites it");
        }
        for copy in copies() {
            let (Some(source), Some(target)) =
                (self.old.place(after.origin(copy)), self.new.place(copy))
            else {
                continue;
            };
            if !self.flow.shares_loops(source.0, target.0) {
                return Err("it would leave a loop, whose threads may end at different times");
            }
            if before.is(after.origin(copy), InstFlags::MASKED) {
                self.masks(inst, source, target, place)?;
            }
        }
        Ok(())
    }

    fn masks(
        &self,
        reader: Inst,
        source: Place,
        copy: Place,
        place: Place,
    ) -> Result<(), &'static str> {
        let after = self.new.function;
        if copy.0 != place.0 || !self.new.mask_changes(copy.0, copy.1, place.1).is_empty() {
            return Err("the execution mask changes between the copy and its reader");
        }
        if after.is(reader, InstFlags::CROSS_LANE) {
            return Err("its reader reads other threads' registers");
        }
        // Boundaries do not move, so those above the copy in its block can be counted in the input.
        let above = self.new.mask_changes(copy.0, 0, copy.1).last();
        let above = above.and_then(|change| self.old.places.get(change.1.index()).copied()?);
        let end = (copy.0, above.map_or(0, |place| place.1 as usize + 1));
        if !self.old.only_narrows(&self.flow, source, end) {
            return Err("it would run for threads that were switched off");
        }
        Ok(())
    }
}
