//! One version of a function, with all that is known of it whatever the order.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use wavesched_heuristics::Budget;
use wavesched_ir::{
    ControlFlow, Dag, Dwords, Function, Inst, Layout, Liveness, Machine, Reg, Region,
};
use wavesched_pressure::{LiveRanges, RegionPressure, region_pressures};

use crate::allocation::{Allocation, Goal};
use crate::cost::{Crossings, Spills, Timeline};
use crate::{Figures, RegionView};

pub(super) struct Stage<'a> {
    pub(super) function: Cow<'a, Function>,
    pub(super) flow: &'a ControlFlow,
    pub(super) liveness: Liveness,
    pub(super) layout: Layout,
    pub(super) regions: Vec<Region>,
    /// Each region's positions in the layout.
    pub(super) spans: Vec<Range<usize>>,
    pub(super) pressures: Vec<RegionPressure>,
    pub(super) crossings: Crossings,
    pub(super) names: Names,
    /// Vector registers of up to this many dwords count whole while any lane is live.
    pub(super) whole_tuples: u32,
    /// The most waves that count as running.
    most_waves: u32,
    dwords: Dwords,
}

/// The built-in sources of orders.
pub(super) struct Names {
    pub(super) input: Arc<str>,
    pub(super) min_reg: Arc<str>,
    pub(super) ilp: Arc<str>,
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

impl Arrangement {
    /// Whether an allocator would get the same from both.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.layout == other.layout && self.preferred == other.preferred
    }

    /// Gives `region` this order, or else the input's. Returns whether it had another.
    pub(super) fn set(
        &mut self,
        stage: &Stage<'_>,
        region: usize,
        order: Option<(Vec<Inst>, Arc<str>)>,
    ) -> bool {
        let span = stage.spans[region].clone();
        let (old, new) = (
            &mut self.layout.insts[span.clone()],
            order.as_ref().map_or(&stage.layout.insts[span], |order| &order.0),
        );
        let changed = old != new;
        old.copy_from_slice(new);
        self.sources[region] = order.map(|order| order.1);
        changed
    }
}

/// What an arrangement would cost.
pub(super) struct Forecast {
    pub(super) figures: Figures,
    pub(super) allocation: Allocation,
    ranges: LiveRanges,
}

impl<'a> Stage<'a> {
    pub(super) fn new(
        function: Cow<'a, Function>,
        flow: &'a ControlFlow,
        whole_tuples: u32,
        most_waves: u32,
    ) -> Self {
        let (liveness, layout, regions) =
            (Liveness::new(&function), Layout::new(&function), function.regions());
        let spans = layout.spans(&function, &regions);
        let pressures = region_pressures(&function, &liveness, &regions);
        let (crossings, dwords) =
            (Crossings::new(&function, &layout, &spans), Dwords::new(&function));
        let names = Names { input: "input".into(), min_reg: "min-reg".into(), ilp: "ilp".into() };
        Self {
            function,
            flow,
            liveness,
            layout,
            regions,
            spans,
            pressures,
            crossings,
            names,
            whole_tuples,
            most_waves,
            dwords,
        }
    }

    pub(super) fn machine(&self) -> &Machine {
        self.function.machine()
    }

    /// `region`, whose graph is `dag`, as a strategy sees it.
    pub(super) fn view<'s>(
        &'s self,
        region: usize,
        dag: &'s Dag,
        budget: Budget,
    ) -> RegionView<'s> {
        let (region, pressure) = (&self.regions[region], &self.pressures[region]);
        let (function, liveness) = (&*self.function, &self.liveness);
        RegionView { function, liveness, region, pressure, dag, budget }
    }

    pub(super) fn input(&self) -> Arrangement {
        Arrangement {
            layout: self.layout.clone(),
            sources: vec![None; self.regions.len()],
            preferred: Vec::new(),
        }
    }

    pub(super) fn weight(&self, region: usize) -> f64 {
        self.flow.weight(self.regions[region].block)
    }

    /// The timeline of `layout` without spill traffic, and each region's stalls, not weighted.
    pub(super) fn timeline(&self, layout: &Layout) -> (Timeline, Vec<u32>) {
        let (mut stalls, mut region) = (vec![0_u32; self.spans.len()], 0);
        let timeline =
            Timeline::new(&self.function, self.flow, &self.dwords, layout, |position, cycles| {
                region +=
                    self.spans[region..].iter().take_while(|span| span.end <= position).count();
                if let Some(stalls) = stalls.get_mut(region) {
                    *stalls = stalls.saturating_add(cycles);
                }
            });
        (timeline, stalls)
    }

    /// With a `goal`, it looks for hints that bring the allocator within it.
    pub(super) fn forecast(
        &self,
        layout: &Layout,
        timeline: Timeline,
        goal: Option<Goal<'_>>,
    ) -> Forecast {
        let mut ranges = LiveRanges::new(&self.function, &self.liveness, &self.dwords, layout);
        let allocation = Allocation::new(&self.function, layout, &mut ranges, goal);
        let spills = Spills::new(&self.function, &self.liveness, self.flow, layout, &allocation);
        Forecast {
            figures: Figures::new(self.machine(), &allocation, &spills, &timeline, self.most_waves),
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
