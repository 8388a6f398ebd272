//! Proves that each read gets the value that it got before.
//!
//! A claim says that a value of the result equals one of the input, wherever both are at hand. It
//! is reduced to claims about what they are made from. Claims about phis are assumed while their
//! inputs are proved, which is induction over the trips of a loop.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;
use wavesched_ir::{Block, Inst, InstFlags, OperandFlags, Primitive, Reg};

use super::masks::{Mask, Masks};
use super::operands::{extent, is_scalar};
use super::phis::Frontiers;
use super::placement::{Place, Placement, Side, Standing};
use super::ssa::{Cells, Ssa, Value};
use super::{Fault, FaultKind};

/// The threads for which a claim has to hold.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Need {
    /// Those for which this instruction of the result runs.
    Reader(Inst),
    /// Those whose path leads through this block, on the way to a phi.
    Passing(Block),
    /// All, even those that are off. Copies on the way have kept only the threads of this mask.
    All(Option<Mask>),
}

#[derive(Clone, Copy)]
struct Claim {
    new: Value,
    old: Value,
    need: Need,
    /// Whether even the lack of a value has to be matched. Otherwise any value does for none.
    is_strict: bool,
    /// The instruction of the result, and the cell among its reads, that a fault is reported for.
    read: (Inst, usize),
}

enum Objection {
    /// These are not the same value.
    Differs { new: Value, old: Value },
    /// They would be, but for where this instruction of the result stands.
    Misplaced(Inst),
    /// They would be for some threads.
    Threads(&'static str),
}

struct Prover<'a> {
    placement: &'a Placement<'a>,
    cells: Cells,
    old: Ssa,
    new: Ssa,
    masks: OnceCell<Masks<'a>>,
    claims: Vec<Claim>,
    assumed: FxHashSet<(Value, Value, Option<Need>, bool)>,
    /// The displaced instructions whose inputs have been claimed.
    is_opened: Vec<bool>,
}

pub(super) fn check(placement: &Placement<'_>) -> Result<(), Fault> {
    let (before, after) = (&placement.before, &placement.after);
    let (frontiers, cells) =
        (Frontiers::new(before.function, placement.flow), Cells::new(placement));
    let [old, new] = [before, after].map(|side| Ssa::new(placement, side, &frontiers, &cells));
    let mut prover = Prover {
        placement,
        cells,
        old,
        new,
        masks: OnceCell::new(),
        claims: Vec::new(),
        assumed: FxHashSet::default(),
        is_opened: vec![false; after.function.inst_count()],
    };
    for &inst in after.code.iter().filter(|&&inst| placement.is_anchored(inst)) {
        prover.claim_inputs(inst);
        prover.prove()?;
    }
    // What nothing reads may still load from a wrong address.
    for &inst in after.code.iter().filter(|&&it| placement.standing(it) == Standing::Displaced) {
        if prover.copied(after, &prover.new, Value::Write { inst, operand: 0, part: 0 }).is_none() {
            prover.open(inst);
            prover.prove()?;
        }
    }
    let mut moved = after.code.iter().filter(|&&inst| placement.standing(inst) != Standing::Stayed);
    moved.try_for_each(|&inst| prover.check_live_ins(inst))
}

impl<'a> Prover<'a> {
    fn masks(&self) -> &Masks<'a> {
        self.masks.get_or_init(|| Masks::new(self.placement, &self.old))
    }

    fn mask(&self, place: Place) -> Mask {
        self.masks().in_region(place.region)
    }

    /// Claims that `inst` of the result reads what its origin does.
    #[inline]
    fn claim_inputs(&mut self, inst: Inst) {
        let placement = self.placement;
        let reads = self.new.reads(inst).iter().zip(self.old.reads(placement.origin(inst)));
        for (cell, (&new, &old)) in reads.enumerate().rev() {
            let is_plain = match new {
                Value::Write { inst, .. } => placement.is_anchored(inst),
                Value::Unit { inst, .. } => placement.standing(inst) == Standing::Stayed,
                _ => !matches!(new, Value::Phi(_)),
            };
            if !is_plain || new != old {
                let sees_all = placement.after.function.is(inst, InstFlags::CROSS_LANE);
                let need = if sees_all { Need::All(None) } else { Need::Reader(inst) };
                self.claims.push(Claim { new, old, need, is_strict: false, read: (inst, cell) });
            }
        }
    }

    fn open(&mut self, inst: Inst) {
        if !std::mem::replace(&mut self.is_opened[inst.index()], true) {
            self.claim_inputs(inst);
        }
    }

    #[inline]
    fn prove(&mut self) -> Result<(), Fault> {
        while let Some(claim) = self.claims.pop() {
            self.reduce(claim).map_err(|objection| self.fault(claim.read, objection))?;
        }
        Ok(())
    }

    fn reduce(&mut self, claim: Claim) -> Result<(), Objection> {
        let (Claim { new, old, need, .. }, placement) = (claim, self.placement);
        let (before, after) = (&placement.before, &placement.after);
        if !old.is_defined() && (!claim.is_strict || !new.is_defined()) {
            return Ok(());
        }
        let is_anchored = new.writer().is_none_or(|inst| placement.is_anchored(inst));
        let new_source = self.copied(after, &self.new, new);
        if (is_anchored || new_source.is_none()) && self.origin(new) == Some(old) {
            return self.same_write(claim);
        }
        let claim = match (new_source, self.copied(before, &self.old, old)) {
            (Some((new, copy)), old_source) if !is_anchored || old_source.is_none() => {
                Claim { new, need: self.past_copy(after, copy, need)?, ..claim }
            }
            (_, Some((old, copy))) => {
                Claim { old, need: self.past_copy(before, copy, need)?, ..claim }
            }
            _ => return self.split_phi(claim),
        };
        self.claims.push(claim);
        Ok(())
    }

    /// What `value` of the result is in the input, if its writer gets the right inputs.
    fn origin(&self, value: Value) -> Option<Value> {
        let origin = |inst| self.placement.origin(inst);
        match value {
            Value::Write { inst, operand, part } => {
                Some(Value::Write { inst: origin(inst), operand, part })
            }
            Value::Unit { inst, unit } => Some(Value::Unit { inst: origin(inst), unit }),
            Value::Entry(_) => Some(value),
            Value::Undefined | Value::Cut(_) | Value::Phi(_) => None,
        }
    }

    /// What `value` is a copy of, and the copy. One from a scalar to a vector does not count, since
    /// each thread keeps what the scalar was when that thread last came by.
    fn copied(&self, side: &Side<'_>, ssa: &Ssa, value: Value) -> Option<(Value, Inst)> {
        let (Value::Write { inst, part, .. }, function) = (value, side.function) else {
            return None;
        };
        let [result, source] = function.operands(inst) else { return None };
        let is_copy = function.primitive(inst) == Some(Primitive::Copy)
            && result.is_def()
            && source.is_read()
            && extent(result) == extent(source)
            && is_scalar(function, result) == is_scalar(function, source);
        is_copy.then(|| (ssa.reads(inst)[usize::from(part)], inst))
    }

    /// The threads that `need` stands for, in the result and in the input.
    fn threads(&self, need: Need) -> Option<(Mask, Mask)> {
        let Placement { before, after, .. } = self.placement;
        match need {
            Need::Reader(inst) => {
                let was = before.place(self.placement.origin(inst));
                Some((self.mask(after.place(inst)), self.mask(was)))
            }
            Need::Passing(block) => Some([self.masks().passing(block); 2].into()),
            Need::All(_) => None,
        }
    }

    /// What is needed of the source of `copy`, given what is needed of its result.
    fn past_copy(&self, side: &Side<'_>, copy: Inst, need: Need) -> Result<Need, Objection> {
        if is_scalar(side.function, &side.function.operands(copy)[0]) {
            return Ok(need);
        }
        if !self.placement.flow.is_reducible() {
            return Err(Objection::Threads("the control flow is irreducible"));
        }
        let (masks, mask) = (self.masks(), self.mask(side.place(copy)));
        let is_covered = |(now, was)| match std::ptr::eq(side, &self.placement.after) {
            true => masks.is_within(now, mask),
            false => masks.nests_within(was, mask),
        };
        match need {
            _ if self.threads(need).is_some_and(is_covered) => Ok(need),
            Need::All(Some(kept)) if masks.is_within(kept, mask) => Ok(need),
            Need::All(Some(kept)) if !masks.is_within(mask, kept) => Err(COPIED_FOR_FEWER),
            _ => Ok(Need::All(Some(mask))),
        }
    }

    /// Both values come from the same result of the same instruction, or of a clone of it.
    fn same_write(&mut self, claim: Claim) -> Result<(), Objection> {
        let (Some(inst), Some(origin)) = (claim.new.writer(), claim.old.writer()) else {
            return Ok(());
        };
        let (placement, Claim { need, new, .. }) = (self.placement, claim);
        let (from, to) = (placement.before.place(origin), placement.after.place(inst));
        if matches!(new, Value::Unit { .. }) && placement.standing(inst) != Standing::Stayed {
            let reader = claim.read.0;
            let is_local = !matches!(need, Need::Passing(_))
                && placement.after.place(reader).block == to.block
                && placement.before.place(placement.origin(reader)).block == from.block;
            if !is_local {
                return Err(Objection::Misplaced(inst));
            }
        }
        if let Need::All(Some(kept)) = need
            && !self.masks().is_within(self.mask(from), kept)
        {
            return Err(COPIED_FOR_FEWER);
        }
        if placement.is_anchored(inst) {
            return Ok(());
        }
        if placement.before.function.is(origin, InstFlags::MASKED) {
            self.check_threads(claim, from, to).map_err(Objection::Threads)?;
        }
        self.open(inst);
        Ok(())
    }

    /// Checks that masked work gives the same at `to` as at `from`, for the threads in need of it.
    fn check_threads(&self, claim: Claim, from: Place, to: Place) -> Result<(), &'static str> {
        if self.leaves_loop(from.block, to.block) || self.leaves_loop(to.block, from.block) {
            return Err("it would leave a loop, whose threads may end at different times");
        }
        let (masks, was, is) = (self.masks(), self.mask(from), self.mask(to));
        if was == is {
            return Ok(());
        }
        let Some((needs, needed)) = self.threads(claim.need) else {
            return Err(match claim.need {
                Need::All(None) => "its reader reads other threads' registers",
                _ => MASK_CHANGES,
            });
        };
        if !masks.is_within(needs, is) {
            Err(MASK_CHANGES)
        } else if !masks.nests_within(needed, was) {
            Err("it would run for threads that were switched off")
        } else if self.is_shared(claim.new) {
            Err("it has a bit for each thread, and would run under another mask")
        } else {
            Ok(())
        }
    }

    /// Whether all threads see the whole of `value`.
    fn is_shared(&self, value: Value) -> bool {
        let function = self.placement.after.function;
        match value {
            Value::Write { inst, operand, .. } => {
                is_scalar(function, &function.operands(inst)[usize::from(operand)])
            }
            _ => true,
        }
    }

    /// Whether `later` lies beyond a loop around `block` that threads may end at different times.
    fn leaves_loop(&self, block: Block, later: Block) -> bool {
        let flow = self.placement.flow;
        std::iter::successors(flow.loop_header(block), |&header| flow.outer_loop(header))
            .take_while(|&header| !flow.shares_loops(header, later))
            .any(|header| flow.dominates(header, later) && self.masks().diverges(header))
    }

    /// Reduces a claim about a phi to one for each way into its block. Of two, it takes the later.
    fn split_phi(&mut self, claim: Claim) -> Result<(), Objection> {
        let (Claim { new, old, need, .. }, placement) = (claim, self.placement);
        let Placement { before, after, flow, .. } = placement;
        let home = |side: &Side<'_>, ssa: &Ssa, value: Value| match value {
            Value::Phi(phi) => Some(ssa.phi_block(phi)),
            _ => value.writer().map(|inst| side.place(inst).block),
        };
        let homes = [(new, home(after, &self.new, new)), (old, home(before, &self.old, old))];
        let phi_blocks = homes.iter().filter(|it| matches!(it.0, Value::Phi(_)));
        let block = phi_blocks.filter_map(|it| it.1).max_by_key(|&it| placement.regions(it));
        let block = block.ok_or(Objection::Differs { new, old })?;
        let splits = homes.map(|(value, home)| match value {
            Value::Phi(phi) if home == Some(block) => Some(phi),
            _ => None,
        });
        // What is written after the phi may be of a later trip than the phi's inputs.
        let is_late = |home: Block| home == block || !flow.dominates(home, block);
        let mut whole = homes.iter().zip(splits).filter(|(_, split)| split.is_none());
        let is_strict = claim.is_strict || whole.any(|(it, _)| it.1.is_some_and(is_late));
        let all = matches!(need, Need::All(_)).then_some(need);
        if !self.assumed.insert((new, old, all, is_strict)) {
            return Ok(());
        }
        let from_outside = flow.dominator(block).is_none().then_some(&block);
        let sources = before.function.predecessors(block).iter().chain(from_outside).enumerate();
        for (edge, &from) in sources.filter(|(_, from)| flow.dominates(**from, **from)) {
            self.claims.push(Claim {
                new: splits[0].map_or(new, |phi| self.new.input(phi, edge)),
                old: splits[1].map_or(old, |phi| self.old.input(phi, edge)),
                need: all.unwrap_or(Need::Passing(from)),
                is_strict,
                read: claim.read,
            });
        }
        Ok(())
    }

    /// A block lists the physical registers that are live into it, and edits leave that list alone.
    /// So an instruction that leaves its block takes the writers of its physical inputs along. Only
    /// what holds everywhere is on no list: a pure instruction's inputs, or the initial mode.
    fn check_live_ins(&self, inst: Inst) -> Result<(), Fault> {
        let (placement, origin) = (self.placement, self.placement.origin(inst));
        let (before, after) = (&placement.before, &placement.after);
        let block = after.place(inst).block;
        let reads = after.function.phys_operands(inst).iter().filter(|it| it.flags.is_read());
        if (before.has(origin) && before.place(origin).block == block)
            || after.function.is(inst, InstFlags::PURE)
        {
            return Ok(());
        }
        let units = reads.rev().flat_map(|read| read.units().map(|_| read.flags));
        for (flags, &value) in units.zip(self.new.reads(inst).iter().rev()) {
            let is_at_hand = match value {
                Value::Entry(_) => flags.contains(OperandFlags::IMPLICIT),
                _ => value.writer().is_some_and(|writer| after.place(writer).block == block),
            };
            if !is_at_hand {
                return Err(self.fault((inst, 0), Objection::Misplaced(inst)));
            }
        }
        Ok(())
    }

    /// The virtual register of the input whose part is number `cell` among the reads of `origin`.
    fn read_reg(&self, origin: Inst, cell: usize) -> Option<Reg> {
        let reads =
            self.placement.before.function.operands(origin).iter().filter(|it| it.is_read());
        reads.flat_map(|read| self.cells.of(read.lanes).map(|_| read.reg)).nth(cell)
    }

    #[cold]
    fn fault(&self, (inst, cell): (Inst, usize), objection: Objection) -> Fault {
        let (placement, origin) = (self.placement, self.placement.origin(inst));
        let reg = placement.before.has(origin).then(|| self.read_reg(origin, cell)).flatten();
        let kind = match (objection, reg) {
            (Objection::Misplaced(moved), _) if placement.before.has(moved) => {
                FaultKind::LeftRegion(moved)
            }
            (Objection::Misplaced(moved), _) => FaultKind::Extra(placement.origin(moved)),
            (Objection::Threads(why), Some(reg)) => FaultKind::Recomputed { reg, why },
            (Objection::Threads(_), None) => FaultKind::Extra(origin),
            (Objection::Differs { new, old }, _) => {
                let (reader, expected) = (Some(origin), old.writer());
                let was_dropped = expected.is_some_and(|writer| !placement.after.has(writer));
                let found = match new {
                    Value::Cut(_) if reg.is_some() => expected,
                    Value::Cut(inst) => Some(placement.origin(inst)),
                    _ => new.writer().map(|inst| placement.origin(inst)),
                };
                match reg {
                    Some(reg) if was_dropped && new == Value::Undefined => {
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

const MASK_CHANGES: &str = "the execution mask changes between the copy and its reader";
const COPIED_FOR_FEWER: Objection =
    Objection::Threads("a copy of it would leave out threads that are read");
