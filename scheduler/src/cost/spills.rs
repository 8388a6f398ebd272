//! What does not fit, and what moving it out of the way costs.

use wavesched_ir::{Bank, ControlFlow, Function, Layout, Machine, Unit};
use wavesched_pressure::LiveRanges;

use super::Timeline;
use super::evictions::{Code, Evictions};
use crate::allocation::Allocation;

/// Reloads come just before their readers, and about this many share one wait.
const RELOADS_PER_WAIT: f64 = 1.5;
/// The allocator evicts by weight and not by the next reader, and needs whole runs for tuples, so
/// it moves this many times what a perfect choice would.
const CLUMSINESS: f64 = 1.25;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spills {
    pub(crate) vectors: u32,
    pub(crate) vectors_in_loops: u32,
    pub(crate) parked: u32,
    pub(crate) scalars: u32,
    pub(crate) scalars_in_loops: u32,
    /// The dwords that go to memory or come back, weighted by how often that happens.
    accesses: f64,
    /// Likewise, the waits for them.
    waits: f64,
    /// Likewise, the dwords that go to or come from accumulators, or the lanes of a vector register.
    moves: f64,
}

impl Spills {
    pub(crate) fn new(
        function: &Function,
        flow: &ControlFlow,
        layout: &Layout,
        ranges: &LiveRanges,
        allocation: &Allocation,
    ) -> Self {
        let code = Code { function, flow, layout, ranges };
        let scalars = scalar_evictions(&code, allocation);
        let mut spills = Self {
            scalars: scalars.spilled,
            scalars_in_loops: scalars.in_loops,
            moves: CLUMSINESS * (scalars.stores + scalars.reloads),
            ..Self::default()
        };
        let peak = allocation.excess.iter().copied().max().unwrap_or(0);
        let over = allocation.overflow.max(peak.max(0) as u32);
        if over == 0 {
            return spills;
        }
        // The gaps between tuples count against every point alike. An allocator that has to spill in
        // any case splits ranges, and so closes some of them.
        let holes = over as i32 - peak;
        let holes = if peak > 0 { holes - holes / 3 } else { holes };
        let excess: Vec<i32> = allocation.excess.iter().map(|excess| excess + holes).collect();
        let evicted = code.evictions(false, &excess);
        spills.parked = allocation.parked.min(over);
        let in_memory = f64::from(over - spills.parked) / f64::from(over);
        let share = |count: u32| (f64::from(count) * in_memory).ceil() as u32;
        (spills.vectors, spills.vectors_in_loops) =
            (share(evicted.spilled), share(evicted.in_loops));
        let moved = CLUMSINESS * (evicted.stores + evicted.reloads);
        spills.accesses = moved * in_memory;
        spills.moves += moved - spills.accesses;
        spills.waits = CLUMSINESS * evicted.waits * in_memory / RELOADS_PER_WAIT;
        spills
    }

    /// `timeline` with the stores and reloads in it.
    pub(crate) fn added_to(&self, machine: &Machine, timeline: &Timeline) -> Timeline {
        let (spill, mut total) = (machine.spill, *timeline);
        total.issuing += (self.accesses + self.moves) * f64::from(spill.issue);
        total.stalled += self.waits * f64::from(spill.latency);
        total.busy[spill.unit as usize] += self.accesses * f64::from(spill.busy);
        total.busy[Unit::Vector as usize] += self.moves * f64::from(spill.issue);
        total
    }
}

fn scalar_evictions(code: &Code<'_>, allocation: &Allocation) -> Evictions {
    let room = code.function.machine().scalar.allocatable;
    if allocation.live_scalars <= room {
        return Evictions::default();
    }
    // A tuple comes back whole, so there has to be a run for it beside all that is live.
    let classes = code.ranges.all().iter().map(|part| code.function.class(part.reg));
    let widths = classes.filter(|class| class.bank == Bank::Scalar).map(|class| class.dwords());
    let room = room as i32 - widths.max().unwrap_or(0) as i32 / 4;
    let live = code.ranges.profile(code.function, code.layout);
    code.evictions(true, &live.map(|live| live[Bank::Scalar as usize] - room).collect::<Vec<_>>())
}
