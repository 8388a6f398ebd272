//! One version of a function, with all that is known of it whatever the order.

use std::ops::Range;
use std::sync::Arc;

use wavesched_ir::{ControlFlow, Dwords, Function, Layout, Liveness, Machine, Reg, Region};
use wavesched_pressure::{LiveRanges, RegionPressure, region_pressures};

use crate::Figures;
use crate::allocation::{Allocation, Goal};
use crate::cost::{ Crossings, Spills, Timeline};

pub(super) struct Stage<'a> {
    pub(super) function: &'a Function,
    pub(super) flow: &'a ControlFlow,
    pub(super) liveness: Liveness,
    pub(super) layout: Layout,
    pub(super) regions: Vec<Region>,
    /// Each region's positions in the layout.
    pub(super) spans: Vec<Range<usize>>,
    pub(super) pressures: Vec<RegionPressure>,
    pub(super) crossings: Crossings,
    dwords: Dwords,
}

/// An order for every region.
#[derive(Clone)]
pub(super) struct Arrangement {
    pub(super) layout: Layout,
    /// What made each region's order, unless it is the input's.
    pub(super) sources: Vec<Option<Arc<str>>>,
    /// The allocation hints that go with it.
    pub(super) preferred: Vec<(Reg, u16)>,
}

/// What an arrangement would cost.
pub(super) struct Forecast {
    pub(super) figures: Figures,
    /// Without spill traffic.
    pub(super) timeline: Timeline,
    /// Each region's stalls, not weighted.
    pub(super) stalls: Vec<u32>,
    pub(super) allocation: Allocation,
    ranges: LiveRanges,
}

impl<'a> Stage<'a> {
    pub(super) fn new(function: &'a Function, flow: &'a ControlFlow) -> Self {
        let (liveness, layout, regions) =
            (Liveness::new(function), Layout::new(function), function.regions());
        let spans = layout.spans(function, &regions);
        let pressures = region_pressures(function, &liveness, &regions);
        let crossings = Crossings::new(function, &layout, &spans);
        Self {
            function,
            flow,
            liveness,
            layout,
            regions,
            spans,
            pressures,
            crossings,
            dwords: Dwords::new(function),
        }
    }

    pub(super) fn machine(&self) -> &'a Machine {
        self.function.machine()
    }

    pub(super) fn input(&self) -> Arrangement {
        Arrangement { layout: self.layout.clone(), sources: vec![None; self.regions.len()], preferred: Vec::new() }
    }

    pub(super) fn weight(&self, region: usize) -> f64 {
        self.flow.weight(self.regions[region].block)
    }

    /// Whether a later region waits for a load of this one.
    pub(super) fn leads_out(&self, region: usize) -> bool {
        self.layout.insts[self.spans[region].clone()]
            .iter()
            .any(|&inst| self.crossings.of(inst).1 > 0)
    }

    /// The timeline of `layout`, and each region's stalls.
    pub(super) fn timeline(&self, layout: &Layout) -> (Timeline, Vec<u32>) {
        let (mut stalls, mut region) = (vec![0_u32; self.spans.len()], 0);
        let timeline =
            Timeline::new(self.function, self.flow, &self.dwords, layout, |position, cycles| {
                region +=
                    self.spans[region..].iter().take_while(|span| span.end <= position).count();
                if let Some(stalls) = stalls.get_mut(region) {
                    *stalls = stalls.saturating_add(cycles);
                }
            });
        (timeline, stalls)
    }

    pub(super) fn forecast(&self, layout: &Layout, goal: Option<Goal>) -> Forecast {
        let (timeline, stalls) = self.timeline(layout);
        let ranges = LiveRanges::new(self.function, &self.liveness, &self.dwords, layout);
        let allocation = Allocation::new(self.function, layout, &ranges, goal);
        let excess = allocation.excess.iter().max();
        tracing::debug!(excess, overflow = allocation.overflow, stalled = timeline.stalled, "trial allocation");
        let spills = Spills::new(self.function, &self.liveness, self.flow, layout, &allocation);
        Forecast {
            figures: Figures::new(self.machine(), &allocation, &spills, &timeline),
            timeline,
            stalls,
            allocation,
            ranges,
        }
    }

    /// For each region, how far its registers were placed beyond the first `limit`.
    pub(super) fn overshoot(&self, forecast: &Forecast, limit: u32) -> Vec<u32> {
        let mut overshoot = vec![0; self.spans.len()];
        for (gaps, over) in forecast.allocation.beyond(&forecast.ranges, limit) {
            let first = self.spans.partition_point(|span| span.end < gaps.start);
            let count = self.spans[first..].partition_point(|span| span.start < gaps.end);
            overshoot[first..first + count].iter_mut().for_each(|most| *most = over.max(*most));
        }
        overshoot
    }
}
