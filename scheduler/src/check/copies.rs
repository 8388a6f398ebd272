//! Checks values that were sunk, recomputed or dropped.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use wavesched_ir::{
    Block, ControlFlow, Function, Inst, InstFlags, Lanes, Operand, OperandFlags, Reg,
};

use super::{Fault, FaultKind};

type Place = (Block, usize);

/// Where a function's instructions are, and which of them write each register.
struct Index<'a> {
    function: &'a Function,
    places: Vec<Option<Place>>,
    writers: Vec<SmallVec<[Inst; 2]>>,
}

impl<'a> Index<'a> {
    fn new(function: &'a Function) -> Self {
        let mut index = Self {
            function,
            places: vec![None; function.inst_count()],
            writers: vec![SmallVec::new(); function.reg_count()],
        };
        for block in function.blocks() {
            for (position, &inst) in function.insts(block).iter().enumerate() {
                index.places[inst.index()] = Some((block, position));
                let defs = function.operands(inst).iter().filter(|operand| operand.is_def());
                defs.for_each(|def| index.writers[def.reg.index()].push(inst));
            }
        }
        index
    }

    /// Whether each lane of `reg` is written at most once, in one block, and none is cut off.
    fn is_constant(&self, reg: Reg) -> bool {
        let writers = &self.writers[reg.index()];
        let mut defs = writers
            .iter()
            .flat_map(|&inst| self.function.operands(inst))
            .filter(|def| def.is_def() && def.reg == reg);
        let once = defs.try_fold(Lanes::NONE, |held, def| {
            (!held.overlaps(def.overwrites())).then_some(held | def.lanes)
        });
        let block = |inst: &Inst| self.places[inst.index()].map(|place| place.0);
        once.is_some() && writers.iter().all(|writer| block(writer) == block(&writers[0]))
    }

    /// Whether every path to `reader` passes the writes of what `read` names.
    fn reaches(&self, flow: &ControlFlow, read: &Operand, reader: Place) -> bool {
        let writes_it = |inst: &&Inst| {
            self.function
                .operands(**inst)
                .iter()
                .any(|def| def.is_def() && def.reg == read.reg && def.lanes.overlaps(read.lanes))
        };
        let above = |(block, position): Place| {
            if block == reader.0 { position < reader.1 } else { flow.dominates(block, reader.0) }
        };
        self.writers[read.reg.index()]
            .iter()
            .filter(writes_it)
            .all(|inst| self.places[inst.index()].is_some_and(above))
    }

    /// The instructions on the dominator path from `from` down to `to`, last first.
    fn between(&self, flow: &'a ControlFlow, from: Place, to: Place) -> impl Iterator<Item = Inst> {
        let path = std::iter::successors(Some(to.0), move |&block| {
            flow.dominator(block).filter(|_| block != from.0)
        });
        path.flat_map(move |block| {
            let insts = self.function.insts(block);
            let (start, end) = (
                if block == from.0 { from.1 } else { 0 },
                if block == to.0 { to.1 } else { insts.len() },
            );
            insts.get(start..end).unwrap_or_default().iter().rev().copied()
        })
    }
}

/// Returns the instructions of `before` that `after` has rightly dropped.
pub(super) fn check(before: &Function, after: &Function) -> Result<FxHashSet<Inst>, Fault> {
    let size = |function: &Function| {
        function.blocks().map(|block| function.insts(block).len()).sum::<usize>()
    };
    if (before.inst_count(), before.reg_count(), size(before))
        == (after.inst_count(), after.reg_count(), size(after))
    {
        return Ok(FxHashSet::default());
    }
    let checker = Checker {
        old: Index::new(before),
        new: Index::new(after),
        flow: ControlFlow::new(before),
        written_units: written_units(before),
    };
    let is_dropped = |inst: &Inst| {
        checker.new.places[inst.index()].is_none() && before.is(*inst, InstFlags::PURE)
    };
    let dropped: FxHashSet<Inst> =
        (0..before.inst_count()).map(Inst::new).filter(is_dropped).collect();
    let mut gone = vec![false; after.reg_count()];
    dropped
        .iter()
        .flat_map(|&inst| before.operands(inst))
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
            self.old.places[after.origin(inst).index()].ok_or("its reader is not in the input")?;
        if !self.flow.is_reducible()
            || !self.old.reaches(&self.flow, &origin, old_place)
            || !self.new.reaches(&self.flow, read, place)
        {
            return Err("it or an input is not written on every path to its reader");
        }
        if read.reg == origin.reg {
            return Ok(());
        }
        let (originals, copies) =
            (&self.old.writers[origin.reg.index()], &self.new.writers[read.reg.index()]);
        if originals.len() != copies.len() || read.flags.contains(OperandFlags::TIED) {
            return Err("only part of it is copied, or its reader overwrites it");
        }
        for &copy in copies {
            let (Some(source), Some(target)) =
                (self.old.places[after.origin(copy).index()], self.new.places[copy.index()])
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
        const MASK: InstFlags = InstFlags::NARROWS_MASK.union(InstFlags::WIDENS_MASK);
        let after = self.new.function;
        if copy.0 != place.0
            || self.new.between(&self.flow, copy, place).any(|inst| after.is(inst, MASK))
        {
            return Err("the execution mask changes between the copy and its reader");
        }
        if after.is(reader, InstFlags::CROSS_LANE) {
            return Err("its reader reads other threads' registers");
        }
        let changes = |index: &Index<'_>, from: Place, to: Place| -> Vec<InstFlags> {
            index
                .between(&self.flow, from, to)
                .map(|inst| index.function.flags(inst) & MASK)
                .filter(|flags| !flags.is_empty())
                .collect()
        };
        // Boundaries do not move, so those above the copy in its block can be counted in the input.
        let above = after.insts(copy.0)[..copy.1].iter().rfind(|&&inst| after.is(inst, MASK));
        let end =
            above.and_then(|inst| self.old.places[inst.index()]).map_or(0, |place| place.1 + 1);
        let depth = changes(&self.old, source, (copy.0, end)).iter().rev().try_fold(
            0_u32,
            |depth, flags| {
                if flags.contains(InstFlags::WIDENS_MASK) {
                    depth.checked_sub(1)
                } else {
                    Some(depth + 1)
                }
            },
        );
        depth.map(|_| ()).ok_or("it would run for threads that were switched off")
    }
}
