//! Loads whose results are read in another region.

use std::ops::Range;

use wavesched_ir::{Function, Inst, Layout};

/// What each region should know of the loads in flight at its ends. Times leave out stalls, so they
/// hardly depend on any order, and regions can be scheduled independently.
pub(crate) struct Crossings {
    insts: Vec<(u16, u16)>,
    regions: Vec<u32>,
}

#[derive(Clone, Copy)]
struct InFlight {
    load: Inst,
    done: u64,
    region_end: u64,
}

impl Crossings {
    pub(crate) fn new(function: &Function, layout: &Layout, spans: &[Range<usize>]) -> Self {
        let mut crossings = vec![(0, 0); function.inst_count()];
        let mut flights: Vec<InFlight> = Vec::new();
        // For each register, one more than the index of the last load into it.
        let mut last_load = vec![0_u32; function.reg_count()];
        let mut now = 0;
        for span in spans {
            let (start, earlier) = (now, flights.len());
            for &inst in &layout.insts[span.clone()] {
                let timing = function.timing(inst);
                for operand in function.operands(inst) {
                    let flight = last_load[operand.reg.index()] as usize;
                    if operand.is_read() && (1..=earlier).contains(&flight) {
                        let InFlight { load, done, region_end } = flights[flight - 1];
                        let (arrival, lead) = (
                            done.saturating_sub(start),
                            u64::from(function.timing(load).latency)
                                .saturating_sub(now - region_end),
                        );
                        crossings[inst.index()].0 = (arrival as u16).max(crossings[inst.index()].0);
                        crossings[load.index()].1 = (lead as u16).max(crossings[load.index()].1);
                    }
                }
                if !timing.joins.is_empty() {
                    flights.push(InFlight {
                        load: inst,
                        done: now + u64::from(timing.latency),
                        region_end: 0,
                    });
                    let defs = function.operands(inst).iter().filter(|operand| operand.is_def());
                    defs.for_each(|def| last_load[def.reg.index()] = flights.len() as u32);
                }
                now += u64::from(timing.issue);
            }
            flights[earlier..].iter_mut().for_each(|flight| flight.region_end = now);
        }
        let lead = |span: &Range<usize>| {
            layout.insts[span.clone()]
                .iter()
                .map(|inst| u32::from(crossings[inst.index()].1))
                .max()
                .unwrap_or(0)
        };
        Self { regions: spans.iter().map(lead).collect(), insts: crossings }
    }

    /// The longest that a later region may wait for a load of this one.
    pub(crate) fn lead_of_region(&self, region: usize) -> u32 {
        self.regions[region]
    }

    /// When the inputs of `inst` arrive after its region starts, and how long before the region's
    /// end it should issue.
    pub(crate) fn of(&self, inst: Inst) -> (u32, u32) {
        let (arrival, lead) = self.insts[inst.index()];
        (arrival.into(), lead.into())
    }
}
