//! Proves that each read gets the value that it got before.
//!
//! A claim says that a value of the result equals one of the input, wherever both are at hand. It
//! is reduced to claims about what they are made from. Claims about phis are assumed while their
//! inputs are proved, which is induction over the trips of a loop.

mod objection;
mod prefetch;
mod threads;

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};
use wavesched_ir::{Block, Form, Function, Inst, InstFlags, OperandFlags};

use super::Fault;
use super::masks::Masks;
use super::placement::{Placement, Side, Standing, is_repeatable};
use objection::Objection;
use prefetch::{Body, Turn};
use threads::Need;
use wavesched_ir::ssa::{Cells, Source, Ssa, Version};

#[derive(Clone, Copy)]
struct Claim {
    new: Version,
    old: Version,
    need: Need,
    turn: Turn,
    /// Whether even the lack of a value has to be matched. Otherwise any value does for none.
    is_strict: bool,
    /// The instruction of the result, and the cell among its reads, that a fault is reported for.
    read: (Inst, usize),
}

struct Prover<'a> {
    placement: &'a Placement<'a>,
    cells: Cells,
    old: Ssa<'a>,
    new: Ssa<'a>,
    masks: OnceCell<Masks<'a>>,
    claims: Vec<Claim>,
    assumed: FxHashSet<(Version, Version, Option<Need>, bool)>,
    /// The instructions whose inputs have been claimed for their results' sake, with the turn.
    opened: FxHashSet<(Inst, Turn)>,
    is_opened: Vec<bool>,
    /// By header, the loops that prefetch.
    bodies: FxHashMap<Block, Option<Body>>,
}

pub(super) fn check(placement: &Placement<'_>) -> Result<(), Fault> {
    let (before, after) = (&placement.before, &placement.after);
    let cells = Cells::new(&[before.function, after.function]);
    let [old, new] = [before, after].map(|side| Ssa::new(side.function, placement.flow, &cells));
    let mut prover = Prover {
        placement,
        cells,
        old,
        new,
        masks: OnceCell::new(),
        claims: Vec::new(),
        assumed: FxHashSet::default(),
        bodies: FxHashMap::default(),
        opened: FxHashSet::default(),
        is_opened: vec![false; after.function.inst_count()],
    };
    for &inst in after.code.iter().filter(|&&inst| placement.is_anchored(inst)) {
        prover.claim_inputs(inst, Turn::Any);
        prover.prove()?;
    }
    for &inst in after.code.iter().rev().filter(|&&it| placement.standing(it) != Standing::Stayed) {
        let verdict = prover.check_live_ins(inst).and_then(|()| prover.open_if_unread(inst));
        verdict.map_err(|objection| prover.fault((inst, 0), objection))?;
        prover.prove()?;
    }
    Ok(())
}

/// Whether `inst` reads memory, even such as never changes.
fn loads(function: &Function, inst: Inst) -> bool {
    function.access(inst).is_some() || !function.timing(inst).joins.is_empty()
}

impl Prover<'_> {
    /// Claims that `inst` of the result reads what its origin does.
    #[inline]
    fn claim_inputs(&mut self, inst: Inst, turn: Turn) {
        let (placement, function) = (self.placement, self.placement.after.function);
        let (new, old) = (self.new.reads(inst), self.old.reads(placement.origin(inst)));
        let is_evident = |(&new, &old): (&Version, &Version)| match new {
            _ if new != old || turn.is_ahead() => false,
            Version::Write { inst, .. } => placement.is_anchored(inst),
            Version::Unit { inst, .. } => {
                placement.standing(inst) == Standing::Stayed
                    && !function.is(inst, InstFlags::OPAQUE)
            }
            _ => !matches!(new, Version::Phi(_)),
        };
        if new.iter().zip(old).all(is_evident) {
            return;
        }
        let (sees_all, start) = (function.is(inst, InstFlags::CROSS_LANE), self.claims.len());
        let reads = new.iter().zip(old).zip(self.cells.inputs(function, inst)).enumerate();
        for (cell, ((&new, &old), input)) in reads.filter(|(_, (pair, _))| !is_evident(*pair)) {
            let own_bit = input.flags.contains(OperandFlags::PER_THREAD);
            let need = if sees_all { Need::All(None) } else { Need::Reader { inst, own_bit } };
            self.claims.push(Claim { new, old, need, turn, is_strict: false, read: (inst, cell) });
        }
        self.claims[start..].reverse();
    }

    /// Claims all that it takes for `inst` of the result to give what its origin does.
    fn open(&mut self, inst: Inst, turn: Turn) -> Result<(), Objection> {
        if !self.opened.insert((inst, turn)) {
            return Ok(());
        }
        self.is_opened[inst.index()] = true;
        let (function, origin) = (self.placement.before.function, self.placement.origin(inst));
        if turn.is_ahead() && loads(function, origin) {
            self.check_prefetch(inst, turn)?;
        } else if !is_repeatable(function, origin) || !self.is_safe(inst, origin) {
            return Err(Objection::Misplaced(inst));
        }
        self.claim_inputs(inst, turn);
        // A load runs whichever way the loop goes, so its address has to be right for both.
        if let Some(otherwise) = self.otherwise(turn).filter(|_| loads(function, origin)) {
            self.claim_inputs(inst, otherwise);
        }
        Ok(())
    }

    /// What nothing reads may still load from a wrong address.
    fn open_if_unread(&mut self, inst: Inst) -> Result<(), Objection> {
        let placement = self.placement;
        let is_load = loads(placement.after.function, inst);
        if placement.standing(inst) != Standing::Displaced
            || self.is_opened[inst.index()]
            || !is_load
        {
            return Ok(());
        }
        self.open(inst, Turn::Any)
    }

    /// Whether `inst` cannot fault where it is. A load that might, must follow where `origin` ran.
    fn is_safe(&self, inst: Inst, origin: Inst) -> bool {
        let Placement { before, after, flow, .. } = self.placement;
        let (function, from, to) = (before.function, before.place(origin), after.place(inst));
        let follows = flow.dominates(from.block, to.block) && from.region <= to.region;
        !loads(function, origin)
            || function.is(origin, InstFlags::PURE)
            || ((follows || self.placement.share_trace(from.region, to.region))
                && (!function.is(origin, InstFlags::MASKED)
                    || self.masks().is_within(self.mask(to), self.mask(from))))
    }

    #[inline]
    fn prove(&mut self) -> Result<(), Fault> {
        while let Some(claim) = self.claims.pop() {
            self.reduce(claim).map_err(|objection| self.fault(claim.read, objection))?;
        }
        Ok(())
    }

    fn reduce(&mut self, claim: Claim) -> Result<(), Objection> {
        let claim = self.take_turn(claim)?;
        let (Claim { new, old, need, .. }, placement) = (claim, self.placement);
        let (before, after) = (&placement.before, &placement.after);
        if !old.is_defined() && (!claim.is_strict || !new.is_defined()) {
            return Ok(());
        }
        if !claim.is_strict
            && old.writer().is_some_and(|inst| before.function.leaves_undefined(inst))
        {
            return Ok(());
        }
        let is_anchored = new.writer().is_none_or(|inst| placement.is_anchored(inst));
        let new_source = self.new.copied(new).zip(new.writer());
        if (is_anchored || new_source.is_none()) && self.origin(new) == Some(old) {
            return self.same_write(claim);
        }
        let claim = match (new_source, self.old.copied(old).zip(old.writer())) {
            (Some((new, copy)), old_source) if !is_anchored || old_source.is_none() => {
                Claim { new, need: self.past_copy(after, copy, need)?, ..claim }
            }
            (_, Some((old, copy))) => {
                Claim { old, need: self.past_copy(before, copy, need)?, ..claim }
            }
            _ if claim.turn.is_ahead() => return Err(Objection::Differs { new, old }),
            _ => return self.split_phi(claim),
        };
        self.claims.push(claim);
        Ok(())
    }

    /// What `value` of the result is in the input, if its writer gets the right inputs.
    fn origin(&self, value: Version) -> Option<Version> {
        let origin = |inst| self.placement.origin(inst);
        match value {
            Version::Write { inst, operand, part } => {
                let skipped = match self.placement.after.function.form(inst) {
                    Form::Slice { first, .. } => self.cells.count(first.into()) as u8,
                    _ => 0,
                };
                Some(Version::Write { inst: origin(inst), operand, part: skipped + part })
            }
            Version::Unit { inst, unit } => Some(Version::Unit { inst: origin(inst), unit }),
            Version::Entry(_) => Some(value),
            Version::Undefined | Version::Cut(_) | Version::Phi(_) => None,
        }
    }

    /// Both values come from the same result of the same instruction, or of a clone of it.
    fn same_write(&mut self, claim: Claim) -> Result<(), Objection> {
        let (Some(inst), Some(origin)) = (claim.new.writer(), claim.old.writer()) else {
            return Ok(());
        };
        let (placement, reader) = (self.placement, claim.read.0);
        let Placement { before, after, .. } = placement;
        if matches!(claim.new, Version::Unit { .. }) && placement.standing(inst) != Standing::Stayed
        {
            let shared = |side: &Side<'_>, reader: Inst, writer: Inst| {
                !side.has(reader) || side.place(reader).block == side.place(writer).block
            };
            if matches!(claim.need, Need::Passing(_))
                || !shared(after, reader, inst)
                || !shared(before, placement.origin(reader), origin)
            {
                return Err(Objection::Misplaced(inst));
            }
        }
        let preserved = self.new.preserved(&self.cells, claim.new);
        if let Some((new, old)) = preserved.zip(self.old.preserved(&self.cells, claim.old))
            && self.assumed.insert((claim.new, claim.old, None, claim.is_strict))
        {
            self.claims.push(Claim { new, old, ..claim });
        }
        self.serves(claim, inst, origin)?;
        if placement.is_anchored(inst) && !claim.turn.is_ahead() {
            return Ok(());
        }
        let start = self.claims.len();
        self.open(inst, claim.turn)?;
        // A copy to or from a physical register shows its reader no more than that asks for.
        if matches!(claim.need, Need::Reader { own_bit: true, .. })
            && after.function.is(inst, InstFlags::COPY)
            && !after.function.is(inst, InstFlags::MASKED)
        {
            self.opened.remove(&(inst, claim.turn));
            self.claims[start..].iter_mut().for_each(|input| input.need = claim.need);
        }
        Ok(())
    }

    /// Reduces a claim about a phi to one for each way into its block. Of two, it takes the later.
    fn split_phi(&mut self, claim: Claim) -> Result<(), Objection> {
        let (Claim { new, old, need, .. }, placement) = (claim, self.placement);
        let Placement { before, after, flow, .. } = placement;
        let home = |side: &Side<'_>, ssa: &Ssa<'_>, value: Version| match value {
            Version::Phi(phi) => Some(ssa.phi_block(phi)),
            _ => value.writer().map(|inst| side.place(inst).block),
        };
        let homes = [(new, home(after, &self.new, new)), (old, home(before, &self.old, old))];
        let phi_blocks = homes.iter().filter(|it| matches!(it.0, Version::Phi(_)));
        let block = phi_blocks.filter_map(|it| it.1).max_by_key(|&it| placement.regions(it));
        let block = block.ok_or(Objection::Differs { new, old })?;
        let splits = homes.map(|(value, home)| match value {
            Version::Phi(phi) if home == Some(block) => Some(phi),
            _ => None,
        });
        // What is written after the phi may be of a later trip than the phi's inputs.
        let is_late = |home: Block| home == block || !flow.dominates(home, block);
        let mut whole = homes.iter().zip(splits).filter(|(_, split)| split.is_none());
        let is_ahead = splits[0].is_some_and(|phi| self.is_prefetch(phi, old));
        let is_strict =
            claim.is_strict || (!is_ahead && whole.any(|(it, _)| it.1.is_some_and(is_late)));
        // A clone below the phi is not on the way to it, and still has to serve its own reader.
        let is_below = new.writer().is_some_and(|inst| !placement.is_anchored(inst))
            && homes[0].1.is_some_and(|home| flow.dominates(block, home));
        let kept = (is_below || matches!(need, Need::All(_))).then_some(need);
        if !self.assumed.insert((new, old, kept, is_strict)) {
            return Ok(());
        }
        let from_outside = flow.dominator(block).is_none().then_some(None);
        let sources =
            before.function.predecessors(block).iter().filter(|&&it| flow.is_reachable(it));
        for edge in sources.copied().map(Some).chain(from_outside) {
            let from = edge.unwrap_or(block);
            self.claims.push(Claim {
                new: splits[0].map_or(new, |phi| self.new.input(phi, edge)),
                old: splits[1].map_or(old, |phi| self.old.input(phi, edge)),
                need: kept.unwrap_or(Need::Passing(from)),
                is_strict,
                turn: edge.map_or(Turn::Any, |from| self.turn(from, block, is_ahead)),
                read: claim.read,
            });
        }
        Ok(())
    }

    /// A block lists the physical registers that are live into it, and edits leave that list alone.
    /// So an instruction that leaves its block takes the writers of its physical inputs along. Only
    /// what holds everywhere is on no list: a pure instruction's inputs, or the initial mode.
    fn check_live_ins(&self, inst: Inst) -> Result<(), Objection> {
        let (placement, origin) = (self.placement, self.placement.origin(inst));
        let (before, after) = (&placement.before, &placement.after);
        let block = after.place(inst).block;
        let is_free = (before.has(origin) && before.place(origin).block == block)
            || after.function.is(inst, InstFlags::PURE);
        let mut inputs = self.cells.inputs(after.function, inst).zip(self.new.reads(inst));
        let is_at_hand = is_free
            || inputs.all(|(input, value)| match (input.source, value) {
                (Source::Operand(_), _) => true,
                (_, Version::Entry(_)) => input.flags.contains(OperandFlags::IMPLICIT),
                _ => value.writer().is_some_and(|writer| after.place(writer).block == block),
            });
        if is_at_hand { Ok(()) } else { Err(Objection::Misplaced(inst)) }
    }
}
