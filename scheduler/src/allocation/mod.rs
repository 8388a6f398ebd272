//! A trial allocation.
//!
//! Live registers are not allocated registers: tuples need whole, aligned runs. LLVM's allocator
//! gives each value the lowest registers that are free, widest class first, so doing the same
//! foresees how many it will take. Near a limit, hints hold it to that, or steer it to a tighter packing.

mod clauses;
mod file;
mod pairs;
mod placement;
mod queue;
mod steer;

use std::ops::Range;

use wavesched_ir::{Function, InstFlags, Layout, Reg};
use wavesched_pressure::LiveRanges;

pub(crate) use pairs::Pairs;
use placement::Placement;
use queue::Queue;

/// Left to itself, the allocator seldom takes more than this many registers beyond the forecast.
/// Nearer to a limit than that, hints hold it to the trial allocation.
const NEAR: u32 = 6;

/// A number of vector registers to fit in, and how many other packings to try for it.
#[derive(Clone, Copy)]
pub(crate) struct Goal<'a> {
    pub(crate) registers: u32,
    pub(crate) packings: u32,
    /// The pairs to choose banks for, if the registers suffice.
    pub(crate) pairs: Option<&'a Pairs<'a>>,
}

/// Where the vector registers land.
pub(crate) struct Allocation {
    pub(crate) sgprs: u32,
    pub(crate) vgprs: u32,
    pub(crate) agprs: u32,
    /// The most scalars live at once.
    pub(crate) live_scalars: u32,
    /// For each gap, the live dwords of the tightest vector bank less the room in it.
    pub(crate) excess: Vec<i32>,
    /// How far the placement runs past the registers that may be allocated.
    pub(crate) overflow: u32,
    /// The registers that it takes beyond the most that are live.
    pub(crate) holes: u32,
    /// How much of the overflow can be parked in registers that the other bank never uses.
    pub(crate) parked: u32,
    /// The hints that lead the allocator to this placement, if it needs any.
    pub(crate) preferred: Vec<(Reg, u16)>,
    /// Whether its banks were chosen for the goal's pairs.
    pub(crate) is_paired: bool,
    placement: Placement,
    accumulators_start: u32,
}

impl Allocation {
    /// With a `goal`, the allocation comes with hints where it is near the goal.
    pub(crate) fn new(
        function: &Function,
        layout: &Layout,
        ranges: &mut LiveRanges,
        goal: Option<Goal<'_>>,
    ) -> Self {
        let machine = function.machine();
        let mut live = Live::new(function, layout, ranges);
        clauses::hold_inputs(function, layout, &live.fuller_bank, ranges);
        let spill_holders =
            live.scalars.saturating_sub(machine.scalar.allocatable).div_ceil(machine.wave_size);
        live.excess.iter_mut().for_each(|excess| *excess += spill_holders as i32);
        let room = machine.vector.allocatable.saturating_sub(spill_holders);
        let queue = Queue::new(
            function,
            layout,
            ranges,
            room,
            live.fuller_bank.iter().copied().max().unwrap_or(0),
        );
        let mut placement = queue.place(&queue.order);
        let (mut preferred, mut is_paired) = (Vec::new(), false);
        // The trial knows nothing of what calls clobber, so there its places are no advice.
        let calls = || layout.insts.iter().any(|&inst| function.is(inst, InstFlags::CALL));
        if let Some(Goal { registers, packings, pairs }) = goal.filter(|_| !calls()) {
            let beside = if machine.unified { placement.used[1] } else { 0 };
            let limit = registers.saturating_sub(spill_holders + beside).min(room);
            if (queue.live..placement.used[0]).contains(&limit) {
                placement =
                    steer::tighten(&queue, &placement, limit, packings).unwrap_or(placement);
            }
            // Pairs are not worth the risk of a wave, so they leave some registers spare.
            let safe = limit.saturating_sub(NEAR / 2).max(placement.used[0]).min(limit);
            let paired = pairs.and_then(|pairs| steer::pair_up(&queue, &placement, pairs, safe));
            is_paired = paired.is_some();
            placement = paired.unwrap_or(placement);
            if (is_paired || (limit.saturating_sub(NEAR)..=limit).contains(&placement.used[0]))
                && placement.used[1] <= machine.accumulators
            {
                preferred = steer::hints(&queue, &placement);
            }
        }
        let [vectors, accumulators] = placement.used;
        let parked =
            vectors.saturating_sub(room).min(machine.accumulators.saturating_sub(accumulators));
        let lent =
            accumulators.saturating_sub(machine.accumulators).min(room.saturating_sub(vectors));
        Self {
            sgprs: live.scalars.next_multiple_of(2).min(machine.scalar.allocatable),
            vgprs: vectors.min(room) + lent + spill_holders,
            agprs: accumulators.min(machine.accumulators) + parked,
            live_scalars: live.scalars,
            excess: live.excess,
            overflow: vectors.saturating_sub(room)
                + accumulators.saturating_sub(machine.accumulators),
            holes: machine.vector_registers(vectors, accumulators).saturating_sub(live.vectors),
            parked: parked + lent,
            preferred,
            is_paired,
            placement,
            accumulators_start: if machine.unified {
                vectors.min(room).next_multiple_of(4)
            } else {
                0
            },
        }
    }

    /// The weighted cycles that `pairs` save under this placement.
    pub(crate) fn saving(&self, pairs: &Pairs<'_>) -> f64 {
        pairs.saving(&self.placement)
    }

    /// The gaps of each dword that was placed beyond the first `limit` registers, and by how much.
    pub(crate) fn beyond<'a>(
        &'a self,
        ranges: &'a LiveRanges,
        limit: u32,
    ) -> impl Iterator<Item = (Range<usize>, u32)> {
        ranges.all().iter().filter_map(move |segment| {
            let (bank, first) = self.placement.of(segment.reg)?;
            let top = bank as u32 * self.accumulators_start
                + first
                + u32::from(segment.first + segment.count);
            (top > limit).then(|| (segment.gaps(), top - limit))
        })
    }
}

/// What is live along a layout, before any gaps.
struct Live {
    /// The most scalars at once.
    scalars: u32,
    /// The most registers of the vector file at once.
    vectors: u32,
    /// At each gap, the dwords of the fuller vector bank.
    fuller_bank: Vec<u32>,
    excess: Vec<i32>,
}

impl Live {
    fn new(function: &Function, layout: &Layout, ranges: &LiveRanges) -> Self {
        let machine = function.machine();
        let (first, second) = (machine.vector.allocatable as i32, machine.accumulators as i32);
        let (mut most_scalars, mut most_vectors) = (0, 0);
        let counts =
            ranges.profile(function, layout).map(|[scalars, vectors, accumulators, either]| {
                let (fuller, both) =
                    ((vectors + either).max(accumulators), vectors + either + accumulators);
                most_scalars = most_scalars.max(scalars);
                most_vectors = most_vectors.max(if machine.unified { both } else { fuller });
                let excess = (vectors - first).max(both - first - second);
                (fuller as u32, if second > 0 { excess.max(accumulators - second) } else { excess })
            });
        let (fuller_bank, excess) = counts.unzip();
        Self { scalars: most_scalars as u32, vectors: most_vectors as u32, fuller_bank, excess }
    }
}
