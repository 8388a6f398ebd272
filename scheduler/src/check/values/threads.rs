//! The threads for which a value has to be right, and whether a clone or copy serves them.

use wavesched_ir::{Block, Inst, InstFlags};

use super::objection::Objection;
use super::{Claim, Prover};
use crate::check::masks::{Mask, Masks};
use crate::check::operands::is_scalar;
use crate::check::placement::{Place, Placement, Side};
use wavesched_ir::ssa::Version;

const MASK_CHANGES: &str = "the execution mask changes between the copy and its reader";
const COPIED_FOR_FEWER: Objection =
    Objection::Threads("a copy of it would leave out threads that are read");

/// The threads for which a claim has to hold.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Need {
    /// Those for which this instruction of the result runs. Each may see only its own bit of a scalar.
    Reader { inst: Inst, own_bit: bool },
    /// Those whose path leads through this block, on the way to a phi.
    Passing(Block),
    /// All, even those that are off. Copies on the way have kept only the threads of this mask.
    All(Option<Mask>),
}

impl<'a> Prover<'a> {
    pub(super) fn masks(&self) -> &Masks<'a> {
        self.masks.get_or_init(|| Masks::new(self.placement, &self.old))
    }

    pub(super) fn mask(&self, place: Place) -> Mask {
        self.masks().in_region(place.region)
    }

    /// The threads that `need` stands for, in the result and in the input.
    fn threads(&self, need: Need) -> Option<(Mask, Mask)> {
        let Placement { before, after, .. } = self.placement;
        match need {
            Need::Reader { inst, .. } => {
                let was = before.place(self.placement.origin(inst));
                Some((self.mask(after.place(inst)), self.mask(was)))
            }
            Need::Passing(block) => Some([self.masks().passing(block); 2].into()),
            Need::All(_) => None,
        }
    }

    /// What is needed of the source of `copy`, given what is needed of its result.
    pub(super) fn past_copy(
        &self,
        side: &Side<'_>,
        copy: Inst,
        need: Need,
    ) -> Result<Need, Objection> {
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

    /// Checks that `inst` of the result, which is `origin` or a clone, serves the threads in need.
    pub(super) fn serves(&self, claim: Claim, inst: Inst, origin: Inst) -> Result<(), Objection> {
        let placement = self.placement;
        let (from, to) = (placement.before.place(origin), placement.after.place(inst));
        if let Need::All(Some(kept)) = claim.need
            && !self.masks().is_within(self.mask(from), kept)
        {
            return Err(COPIED_FOR_FEWER);
        }
        if placement.is_anchored(inst) || !placement.before.function.is(origin, InstFlags::MASKED) {
            return Ok(());
        }
        self.check_threads(claim, from, to).map_err(Objection::Threads)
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
        } else if self.is_shared(claim.new)
            && !matches!(claim.need, Need::Reader { own_bit: true, .. })
        {
            Err("it has a bit for each thread, and would run under another mask")
        } else {
            Ok(())
        }
    }

    /// Whether all threads see the whole of `value`.
    fn is_shared(&self, value: Version) -> bool {
        let function = self.placement.after.function;
        match value {
            Version::Write { inst, operand, .. } => {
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
}
