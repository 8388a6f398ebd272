//! Loads whose results are read in another trace, or on the next trip through a loop.

use cranelift_entity::SecondaryMap;
use wavesched_heuristics::Crossing;
use wavesched_ir::{ControlFlow, Function, Inst, Layout, Reg};

use super::Visit;
use crate::traces::{TraceId, Traces};

/// What each trace should know of the loads in flight at its ends. Times leave out stalls, so they
/// hardly depend on any order, and traces can be ordered independently.
#[derive(Default)]
pub(crate) struct Crossings {
    /// A guard has its own under the instruction that stands for it.
    pub(crate) of: SecondaryMap<Inst, Crossing>,
    /// The longest that later code may wait for a load of each trace.
    pub(crate) leads: SecondaryMap<TraceId, u16>,
}

/// A point of the tour.
#[derive(Clone, Copy, Default)]
struct Moment {
    cycle: u64,
    /// The loads that have issued before.
    loads: usize,
}

#[derive(Clone, Copy)]
struct Load {
    inst: Inst,
    trace: TraceId,
    issued: Moment,
    latency: u64,
    /// How often its block runs.
    weight: f64,
}

struct Walk<'a> {
    traces: &'a Traces,
    crossings: Crossings,
    now: Moment,
    /// When each trace was last entered, and last left.
    starts: SecondaryMap<TraceId, Moment>,
    ends: SecondaryMap<TraceId, Moment>,
}

impl Crossings {
    pub(crate) fn new(
        function: &Function,
        flow: &ControlFlow,
        tour: &[Visit],
        layout: &Layout,
        traces: &Traces,
    ) -> Self {
        let (crossings, now) = (Self::default(), Moment::default());
        let mut walk =
            Walk { traces, crossings, now, starts: SecondaryMap::new(), ends: SecondaryMap::new() };
        let mut loads: Vec<Load> = Vec::new();
        // For each register, the number of loads up to the last one into it.
        let mut last_load = SecondaryMap::<Reg, u32>::with_capacity(function.reg_count());
        for region in tour.iter().flat_map(|visit| traces.regions_of(visit.block)) {
            let ((trace, index), weight) =
                (traces.owners[region], flow.weight(traces.regions[region].block));
            if index == 0 {
                walk.starts[trace] = walk.now;
            }
            let earlier = loads.len() as u32;
            for &inst in &layout.insts[traces.spans[region].clone()] {
                let (timing, operands) = (function.timing(inst), function.operands(inst));
                for read in operands.iter().filter(|operand| operand.is_read()) {
                    if (1..=earlier).contains(&last_load[read.reg]) {
                        walk.read(&loads[last_load[read.reg] as usize - 1], inst, trace, weight);
                    }
                }
                if !timing.joins.is_empty() {
                    let latency = u64::from(timing.latency) + u64::from(timing.busy);
                    loads.push(Load { inst, trace, issued: walk.now, latency, weight });
                    walk.now.loads += 1;
                    let defs = operands.iter().filter(|operand| operand.is_def());
                    defs.for_each(|def| last_load[def.reg] = loads.len() as u32);
                }
                walk.now.cycle += u64::from(timing.issue);
            }
            if index + 1 == traces.all[trace].regions.len() {
                walk.ends[trace] = walk.now;
            }
        }
        walk.crossings
    }
}

impl Walk<'_> {
    fn read(&mut self, load: &Load, reader: Inst, trace: TraceId, weight: f64) {
        let Self { traces, crossings, now, starts, ends } = self;
        let cycles = |cycles: u64| cycles.try_into().unwrap_or(u16::MAX);
        for (left, joint) in traces.outward(load.trace) {
            let lead = cycles(load.latency.saturating_sub(now.cycle - ends[left].cycle));
            if ends[left].loads <= load.issued.loads || lead == 0 {
                break;
            }
            let crossing = &mut crossings.of[joint.map_or(load.inst, |joint| joint.inst)];
            crossing.lead = crossing.lead.max(lead);
            crossings.leads[left] = crossings.leads[left].max(lead);
        }
        // What is loaded before a loop holds up only its first trip. What a trace loads for its own
        // next trip is better started earlier than read later.
        for (entered, joint) in traces.outward(trace).take_while(|_| load.weight >= weight) {
            let arrival =
                cycles((load.issued.cycle + load.latency).saturating_sub(starts[entered].cycle));
            if arrival == 0 || traces.outward(load.trace).any(|(own, _)| own == entered) {
                break;
            }
            let crossing = &mut crossings.of[joint.map_or(reader, |joint| joint.inst)];
            crossing.arrival = crossing.arrival.max(arrival);
        }
    }
}
