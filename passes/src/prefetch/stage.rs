//! The part of a trip that runs one trip early, and what is left of the loop without it.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use wavesched_ir::{Bank, Lanes, Reg, Unit};

use super::fetch::Fetch;
use super::trip::{Position, Trip};

/// Instructions with all that they depend on within a trip.
#[derive(Debug, Default)]
pub(super) struct Slice {
    /// In the order of the trip.
    pub positions: Vec<Position>,
    /// What they read of the trip before.
    pub carried: BTreeMap<Reg, Lanes>,
}

impl Slice {
    fn new(trip: &Trip<'_>, mut work: Vec<Position>) -> Self {
        let (mut slice, mut seen) = (Self::default(), vec![false; trip.body.members.len()]);
        while let Some(position) = work.pop() {
            if !std::mem::replace(&mut seen[position], true) {
                slice.positions.push(position);
                work.extend(&trip.inputs[position].writers);
                for &(reg, lanes) in &trip.inputs[position].carried {
                    *slice.carried.entry(reg).or_default() |= lanes;
                }
            }
        }
        slice.positions.sort_unstable();
        slice
    }
}

#[derive(Debug)]
pub(super) struct Stage {
    /// The fetches with their addresses.
    pub loads: Slice,
    /// What works out the next values of all that `loads` carries, and whether there is a next trip.
    pub step: Slice,
    /// The writes of the fetches, each with the trace at whose end it can run.
    pub fills: FxHashMap<Position, usize>,
    /// Registers that only addresses need. They run a trip ahead, so no second one has to.
    pub taken_over: FxHashSet<Reg>,
    /// The instructions that the loop no longer needs in their old places.
    pub erased: Vec<Position>,
}

impl Stage {
    pub fn new(trip: &Trip<'_>, fetches: &[Fetch]) -> Self {
        let fills =
            fetches.iter().flat_map(|fetch| fetch.writes.iter().map(|&at| (at, fetch.trace)));
        let loads = Slice::new(trip, fills.clone().map(|fill| fill.0).collect());
        let advances =
            loads.carried.iter().flat_map(|(&reg, &lanes)| trip.next_value(reg, lanes).writers);
        let step = Slice::new(trip, advances.chain([trip.test]).collect());
        let mut stage = Self {
            loads,
            step,
            fills: fills.collect(),
            taken_over: FxHashSet::default(),
            erased: Vec::new(),
        };
        stage.find_unneeded(trip);
        stage
    }

    /// The cycles of issue that it adds to a trip, as far as they fall to the vector unit.
    pub fn added_issue(&self, trip: &Trip<'_>) -> u32 {
        let function = trip.function;
        let issue = |positions: &[Position]| {
            let timings = positions.iter().map(|&position| function.timing(trip.inst(position)));
            let vector = timings.filter(|timing| timing.unit == Unit::Vector);
            vector.map(|timing| u32::from(timing.issue)).sum::<u32>()
        };
        let select = function.machine().primitives.as_ref().map(|it| it.thread_select.timing.issue);
        let carried = self.loads.carried.iter();
        let vectors = carried.filter(|(reg, _)| function.class(**reg).bank != Bank::Scalar);
        let selects: u32 = vectors.map(|(_, lanes)| lanes.covered()).sum();
        issue(&self.loads.positions) + issue(&self.step.positions) - issue(&self.erased)
            + selects * u32::from(select.unwrap_or(0))
    }

    /// A register keeps all of its writes or none, so that their `undef` flags stay right.
    fn find_unneeded(&mut self, trip: &Trip<'_>) {
        let (function, mut is_spare) = (trip.function, vec![false; trip.body.members.len()]);
        let cloned = self.loads.positions.iter().chain(&self.step.positions);
        cloned.clone().for_each(|&position| is_spare[position] = true);
        let operands = cloned.flat_map(|&position| function.operands(trip.inst(position)));
        let named: FxHashSet<Reg> = operands.map(|operand| operand.reg).collect();
        let [entering, leaving] =
            [trip.shape.header, trip.shape.exit].map(|block| trip.liveness.live_in(block));
        let (free, held): (FxHashSet<Reg>, FxHashSet<Reg>) = named.iter().partition(|&&reg| {
            !leaving.get(reg).overlaps(trip.varying(reg))
                && self.can_run_ahead(trip, reg, entering.get(reg))
        });

        let writers = |reg| trip.mentions(reg).into_iter().flat_map(|all| &all.writes);
        let mut work: Vec<Position> = (0..is_spare.len()).filter(|&at| !is_spare[at]).collect();
        work.extend(held.iter().flat_map(|&reg| writers(reg)).map(|write| write.0));
        let (mut free, mut is_kept) = (free, vec![false; is_spare.len()]);
        while let Some(position) = work.pop() {
            if self.fills.contains_key(&position) || std::mem::replace(&mut is_kept[position], true)
            {
                continue;
            }
            let inst = trip.inst(position);
            for operand in function.operands(inst) {
                if operand.lanes.overlaps(trip.varying(operand.reg)) && free.remove(&operand.reg) {
                    work.extend(writers(operand.reg).map(|write| write.0));
                }
            }
            if function.phys_operands(inst).iter().any(|read| !read.flags.is_def()) {
                work.extend(&trip.inputs[position].writers);
            }
        }
        self.erased = (0..is_kept.len()).filter(|&position| !is_kept[position]).collect();
        free.retain(|&reg| entering.get(reg).any());
        self.taken_over = free;
    }

    /// Whether the stage would keep the lanes of `reg` that are live around the loop up to date.
    fn can_run_ahead(&self, trip: &Trip<'_>, reg: Reg, live: Lanes) -> bool {
        let advanced = self.loads.carried.get(&reg).copied().unwrap_or_default();
        let mut writes = trip.mentions(reg).into_iter().flat_map(|mentions| &mentions.writes);
        advanced.contains(live & trip.varying(reg))
            && !writes.any(|(position, def)| {
                def.overwrites().overlaps(live)
                    && self.loads.positions.binary_search(position).is_ok()
            })
    }
}
