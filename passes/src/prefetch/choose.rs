//! What prefetching in one loop takes and gives.

use rustc_hash::FxHashMap;
use wavesched_ir::{Inst, Lanes, Queues, Reg};
use wavesched_pressure::Pressure;

use super::fetch::{Fetch, fetches};
use super::stage::Stage;
use super::trip::Trip;
use crate::{FunctionView, Target};

/// The vector registers that a loop is left for the values that come and go within a block.
const WORKING_REGISTERS: u32 = 16;

/// A loop that can prefetch.
pub(super) struct Offer<'a> {
    pub trip: Trip<'a>,
    /// In the order in which a trip needs them.
    pub fetches: Vec<Fetch>,
    /// The weighted cycles that the loop waits for each fetch and those before it.
    waits: Vec<f64>,
    /// The vector registers that the loop takes without its fetches.
    floor: u32,
    /// How often the loop is taken to run.
    weight: f64,
}

/// What one loop does for one target. Cycles are weighted.
#[derive(Clone, Copy, Default, Debug)]
pub(super) struct Choice {
    /// How many of the first fetches it takes.
    pub fetches: usize,
    /// The stalls that may go.
    pub hidden: f64,
    /// The added cycles of issue.
    pub issue: f64,
}

impl<'a> Offer<'a> {
    pub fn new(view: &FunctionView<'a>, trip: Trip<'a>) -> Option<Self> {
        let fetches = Some(fetches(&trip)).filter(|fetches| !fetches.is_empty())?;
        let (function, weight) = (trip.function, view.flow.weight(trip.shape.header));
        let ranks: FxHashMap<Reg, usize> = fetches.iter().map(|it| it.reg).zip(0..).collect();

        // A fence waits for the loads before it, whichever those are.
        let awaited = |inst: Inst| {
            let reads = function.operands(inst).iter().filter(|operand| operand.is_read());
            let last = reads.filter_map(|read| ranks.get(&read.reg).copied()).max();
            last.or(function.timing(inst).drains.contains(Queues::MEMORY).then_some(0))
        };
        let mut waits = vec![0.0; fetches.len()];
        let header = Some(trip.shape.header);
        let own = trip.shape.blocks.iter().filter(|&&block| view.flow.loop_header(block) == header);
        for position in own.flat_map(|&block| view.layout.span(block)) {
            if view.stalls[position] > 0
                && let Some(rank) = awaited(view.layout.insts[position])
            {
                waits[rank] += weight * f64::from(view.stalls[position]);
            }
        }
        (1..waits.len()).for_each(|rank| waits[rank] += waits[rank - 1]);

        let live_through = trip.shape.blocks.iter().map(|&block| {
            let mut pressure = Pressure::default();
            let live = trip.liveness.live_in(block).iter().filter(|it| !ranks.contains_key(&it.0));
            live.for_each(|(reg, lanes)| pressure.shift(function.class(reg), Lanes::NONE, lanes));
            let machine = function.machine();
            if machine.unified { pressure.vector_registers(machine) } else { pressure.vgprs() }
        });
        let floor = live_through.max()? + WORKING_REGISTERS;
        Some(Self { trip, fetches, waits, floor, weight })
    }

    /// As many fetches as `target` has registers for.
    pub fn within(&self, target: &Target) -> Choice {
        let mut taken = self.floor;
        let fitting = self.fetches.iter().take_while(|fetch| {
            taken += fetch.lanes.covered();
            taken <= target.budget.vgprs
        });
        let fetches = fitting.count();
        let Some(&hidden) = self.waits[..fetches].last().filter(|&&hidden| hidden > 0.0) else {
            return Choice::default();
        };
        let stage = Stage::new(&self.trip, &self.fetches[..fetches]);
        Choice { fetches, hidden, issue: self.weight * f64::from(stage.added_issue(&self.trip)) }
    }
}
