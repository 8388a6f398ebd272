//! Claims that reach from one trip of a loop into the next.
//!
//! A prefetched load's register is a phi at the loop's header. It stands for the load of the input
//! if, on each way into the header, a clone has just loaded what the load is about to.

use rustc_hash::FxHashSet;
use wavesched_ir::{Block, Fence, Function, Hint, Inst, InstFlags};

use super::objection::Objection;
use super::threads::Need;
use super::{Claim, Prover};
use crate::check::FaultKind;
use crate::check::placement::{Placement, Side, Standing};
use wavesched_ir::ssa::Version;

/// What a claim may assume of the way that control goes, and of which trip its old value is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Turn {
    Any,
    /// Control goes from `from` to `header`. If `is_ahead`, the old value is of the trip that then begins.
    Into {
        from: Block,
        header: Block,
        is_ahead: bool,
    },
    /// Control does not go from `latch` back to `header`.
    Out {
        latch: Block,
        header: Block,
    },
}

impl Turn {
    #[inline]
    pub(super) fn is_ahead(self) -> bool {
        matches!(self, Self::Into { is_ahead: true, .. })
    }
}

impl Prover<'_> {
    /// Whether `phi` of the result takes from its loop a clone of the write there that gives `old`.
    pub(super) fn is_prefetch(&self, phi: u32, old: Version) -> bool {
        let Placement { before, after, flow, .. } = self.placement;
        let header = self.new.phi_block(phi);
        let is_early = |&from: &Block| {
            let back = self.new.input(phi, Some(from));
            flow.dominates(header, from)
                && self.origin(back) == Some(old)
                && back.writer().is_some_and(|clone| {
                    !self.placement.is_anchored(clone) && self.is_in_loop(after, clone, header)
                })
        };
        let sources = before.function.predecessors(header);
        sources.len() == 2
            && flow.dominator(header).is_some()
            && old.writer().is_some_and(|inst| self.is_in_loop(before, inst, header))
            && sources.iter().any(is_early)
    }

    fn is_in_loop(&self, side: &Side<'_>, inst: Inst, header: Block) -> bool {
        self.placement.flow.is_in_loop(side.place(inst).block, header)
    }

    /// The turn of claims about what a phi at `header` gets from `from`.
    pub(super) fn turn(&self, from: Block, header: Block, is_ahead: bool) -> Turn {
        let is_known = is_ahead || self.is_counted_latch(from, header);
        if is_known { Turn::Into { from, header, is_ahead } } else { Turn::Any }
    }

    /// The other way that control may go, where `turn` assumes one.
    pub(super) fn otherwise(&self, turn: Turn) -> Option<Turn> {
        match turn {
            Turn::Into { from, header, .. } if self.is_counted_latch(from, header) => {
                Some(Turn::Out { latch: from, header })
            }
            _ => None,
        }
    }

    /// Whether the condition flag decides if `latch` goes back to `header`.
    fn is_counted_latch(&self, latch: Block, header: Block) -> bool {
        self.placement.flow.dominates(header, latch)
            && self.placement.before.function.branch(latch).is_some()
    }

    /// Restates `claim` with what its turn says of phis and selects.
    #[inline]
    pub(super) fn take_turn(&mut self, mut claim: Claim) -> Result<Claim, Objection> {
        let (from, header, goes_back) = match claim.turn {
            Turn::Any => return Ok(claim),
            Turn::Into { from, header, .. } => (from, header, true),
            Turn::Out { latch, header } => (latch, header, false),
        };
        let Placement { before, flow, .. } = self.placement;
        if claim.turn.is_ahead() {
            let same_trip = match claim.old {
                Version::Phi(phi) if self.old.phi_block(phi) == header => {
                    Some(self.old.input(phi, Some(from)))
                }
                Version::Phi(phi) if flow.shares_loops(header, self.old.phi_block(phi)) => None,
                old if old.writer().is_some_and(|it| self.is_in_loop(before, it, header)) => None,
                invariant => Some(invariant),
            };
            if let Some(old) = same_trip {
                claim = Claim { old, turn: self.turn(from, header, false), ..claim };
            }
        }
        let branch = before.function.branch(from).filter(|_| self.is_counted_latch(from, header));
        while let Some(branch) = branch
            && let Some(chosen) =
                self.choose(claim, from, (branch.if_set == header) == goes_back)?
        {
            claim = chosen;
        }
        Ok(claim)
    }

    /// If an added select gives the new value of `claim`, claims that it goes by the flag that
    /// `latch` branches on, and restates `claim` for the side that it then takes.
    fn choose(
        &mut self,
        claim: Claim,
        latch: Block,
        is_set: bool,
    ) -> Result<Option<Claim>, Objection> {
        let is_added = |&inst: &Inst| self.placement.standing(inst) == Standing::Added;
        let (Some(inst), Some((tested, tester, new))) = (
            claim.new.writer().filter(is_added),
            self.new.selected(&self.cells, claim.new, is_set),
        ) else {
            return Ok(None);
        };
        let old =
            self.old.branch_condition(&self.cells, latch).ok_or(Objection::Misplaced(inst))?;
        let need = self.past_copy(&self.placement.after, inst, claim.need)?;
        self.claims.push(Claim {
            new: tested,
            old,
            need: Need::All(None),
            turn: Turn::Any,
            is_strict: true,
            read: (tester, 0),
        });
        Ok(Some(Claim { new, need, ..claim }))
    }

    /// Checks that `clone` runs just once before each run of its origin, for the same threads, and
    /// passes nothing on the way that could change what it loads.
    pub(super) fn check_prefetch(&mut self, clone: Inst, turn: Turn) -> Result<(), Objection> {
        let (placement, origin) = (self.placement, self.placement.origin(clone));
        let Placement { before, after, flow, .. } = placement;
        let misplaced = Err(Objection::Misplaced(clone));
        let Turn::Into { from, header, .. } = turn else { return misplaced };
        let body = self.bodies.entry(header).or_insert_with(|| Body::new(placement, header));
        let Some(Body { latch, obstacles }) = body else { return misplaced };
        let (was, is) = (before.place(origin), after.place(clone));
        let is_on_each_trip =
            |block| flow.loop_header(block) == Some(header) && flow.dominates(block, *latch);
        let ending = before.function.insts(from).iter();
        let terminators = ending.filter(|&&inst| before.function.is(inst, InstFlags::TERMINATOR));
        let end = placement.regions(from)[1];
        let leads_there = match from == *latch {
            true => is_on_each_trip(is.block),
            false => {
                before.function.successors(from) == [header]
                    && placement.share_trace(is.region, end - terminators.count() as u32)
            }
        };
        if !leads_there || !is_on_each_trip(was.block) || placement.is_anchored(clone) {
            return misplaced;
        }
        let rest = after.code[is.position as usize..].iter();
        let rest = rest.take_while(|&&inst| from != *latch && after.place(inst).region <= end);
        let mut passed = rest.filter(|&&inst| placement.is_anchored(inst)).chain(&*obstacles);
        if let Some(kind) = passed.find_map(|&passed| stops(before.function, passed, origin)) {
            return Err(Objection::Fault(kind));
        }
        let is_uniform = !self.masks().diverges(header) && self.mask(was) == self.mask(is);
        if is_uniform { Ok(()) } else { misplaced }
    }
}

/// A loop that only its one latch leaves, by the condition flag.
pub(super) struct Body {
    latch: Block,
    /// Its instructions that may stop a load.
    obstacles: Vec<Inst>,
}

impl Body {
    fn new(placement: &Placement<'_>, header: Block) -> Option<Self> {
        let (function, flow) = (placement.before.function, placement.flow);
        let &latch =
            function.predecessors(header).iter().find(|&&it| flow.dominates(header, it))?;
        function.branch(latch)?;
        let (mut seen, mut work) = (FxHashSet::from_iter([header]), vec![header]);
        let mut obstacles = Vec::new();
        while let Some(block) = work.pop() {
            obstacles.extend(function.insts(block).iter().filter(|&&inst| {
                function.is(inst, InstFlags::BARRIER)
                    || function.is(inst, InstFlags::OPAQUE)
                    || function.hint(inst).is_some()
                    || function.access(inst).is_some_and(|access| access.stores)
            }));
            for &to in function.successors(block) {
                if flow.shares_loops(header, to) {
                    work.extend(seen.insert(to).then_some(to));
                } else if block != latch {
                    return None;
                }
            }
        }
        let mut targets = function.successors(latch).iter();
        targets.any(|&to| !flow.shares_loops(header, to)).then_some(Self { latch, obstacles })
    }
}

/// Why the load `second` may not rise above `first`, which may be of another trip.
fn stops(function: &Function, first: Inst, second: Inst) -> Option<FaultKind> {
    if let Some(Hint::Hold(kinds)) = function.hint(first)
        && kinds.intersects(function.kinds(second))
    {
        return Some(FaultKind::Hint { first, second });
    }
    let load = function.access(second);
    if function.is(first, InstFlags::BARRIER) || function.is(first, InstFlags::OPAQUE) {
        let lets_rise = |fence: Fence| load.is_none_or(|load| fence.lets_rise(load));
        let passes = function.fence(first).is_some_and(lets_rise);
        return (!passes).then_some(FaultKind::Barrier { first, second });
    }
    let (store, load) = function.access(first).zip(load.filter(|load| !load.is_immutable()))?;
    let conflicts = function.machine().domains.conflict_across_trips(store, load);
    conflicts.then_some(FaultKind::Memory { first, second })
}
