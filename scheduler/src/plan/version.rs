//! One version of a function, with all that is known of it whatever the order.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use cranelift_entity::{SecondaryMap, entity_impl};
use wavesched_ir::{ControlFlow, Dwords, Edit, Editor, Function, Layout, Liveness, Machine};
use wavesched_pressure::LiveRanges;

use super::schedule::Schedule;
use crate::Figures;
use crate::allocation::{Allocation, Goal};
use crate::commit::Committer;
use crate::cost::{Crossings, Spills, Timeline, Visit, with_steady_outer_loops};
use crate::traces::{TraceId, Traces};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct VersionId(u32);
entity_impl!(VersionId, "version");

/// The shape of the control flow, which no edit changes.
pub(super) struct Shape {
    pub(super) flow: ControlFlow,
    pub(super) tour: Vec<Visit>,
}

/// A function with the analyses that a forecast needs.
pub(super) struct Analysed<'a> {
    pub(super) function: Cow<'a, Function>,
    pub(super) liveness: Liveness,
    pub(super) layout: Layout,
}

impl<'a> Analysed<'a> {
    pub(super) fn new(function: Cow<'a, Function>) -> Self {
        Self { liveness: Liveness::new(&function), layout: Layout::new(&function), function }
    }
}

/// How a version came from an earlier one.
pub(super) struct Lineage {
    pub(super) parent: VersionId,
    /// The order that the parent was put in first.
    pub(super) schedule: Schedule,
    /// The edits from the parent's function, those of that order included.
    pub(super) edits: Vec<Edit>,
    /// The transform that followed, and the number of values that it concerned.
    pub(super) transform: Option<(Arc<str>, usize)>,
}

/// What may move where.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Freedom {
    /// Whether instructions may cross guards, and loads fences.
    pub(super) motion: bool,
    /// Vector registers of up to this many dwords count whole while any lane is live.
    pub(super) whole_tuples: u32,
}

pub(super) struct Version<'a> {
    pub(super) code: Analysed<'a>,
    pub(super) lineage: Option<Lineage>,
    pub(super) shape: &'a Shape,
    pub(super) freedom: Freedom,
    pub(super) traces: Traces,
    pub(super) crossings: Crossings,
    /// The timeline of its own order, and each trace's stalls in it, not weighted.
    pub(super) timeline: Timeline,
    pub(super) stalls: SecondaryMap<TraceId, u32>,
    /// The wait before each position of its own order.
    waits: Vec<u32>,
    dwords: Dwords,
    tour: Cow<'a, [Visit]>,
}

/// A schedule laid out end to end.
pub(super) struct Laid<'s> {
    pub(super) schedule: &'s Schedule,
    pub(super) layout: Layout,
    /// Each region's positions there.
    spans: Vec<Range<usize>>,
    /// Without spill traffic.
    pub(super) timeline: Timeline,
}

/// What a schedule would cost.
pub(super) struct Forecast {
    pub(super) figures: Figures,
    pub(super) allocation: Allocation,
    ranges: LiveRanges,
}

impl<'a> Version<'a> {
    pub(super) fn new(
        code: Analysed<'a>,
        lineage: Option<Lineage>,
        shape: &'a Shape,
        freedom: Freedom,
    ) -> Self {
        let (Analysed { function, liveness, layout }, Shape { flow, tour }) = (&code, shape);
        let tour = with_steady_outer_loops(tour, function, flow, liveness);
        let traces = Traces::new(function, liveness, flow, layout, freedom.motion);
        let (crossings, dwords) =
            (Crossings::new(function, flow, &tour, layout, &traces), Dwords::new(function));
        let (timeline, waits) = Timeline::new(function, flow, &tour, &dwords, layout);
        let mut stalls = SecondaryMap::<TraceId, u32>::new();
        for (span, &(trace, _)) in traces.spans.iter().zip(&traces.owners) {
            // The boundary below a region may wait for its results.
            let own = waits[span.start..]
                .iter()
                .take(span.len() + 1)
                .fold(0_u32, |sum, &wait| sum.saturating_add(wait));
            traces
                .outward(trace)
                .for_each(|(around, _)| stalls[around] = stalls[around].saturating_add(own));
        }
        Self {
            code,
            lineage,
            shape,
            freedom,
            traces,
            crossings,
            timeline,
            stalls,
            waits,
            dwords,
            tour,
        }
    }

    pub(super) fn function(&self) -> &Function {
        &self.code.function
    }

    pub(super) fn machine(&self) -> &Machine {
        self.function().machine()
    }

    /// Whether it was made by following an author's pipelines.
    pub(super) fn follows_pipelines(&self) -> bool {
        let mut edits = self.lineage.iter().flat_map(|lineage| &lineage.edits);
        edits.any(|edit| matches!(edit, Edit::Sequence(_)))
    }

    /// How often `trace` runs.
    pub(super) fn weight(&self, trace: TraceId) -> f64 {
        self.shape.flow.weight(self.traces.regions[self.traces.all[trace].regions[0]].block)
    }

    pub(super) fn lay_out<'s>(&self, schedule: &'s Schedule) -> Laid<'s> {
        let Traces { regions, spans, owners, .. } = &self.traces;
        let run = |region: usize| Some(schedule.order(owners[region].0)?.run(owners[region].1));
        let (layout, spans) = self.code.layout.with_runs(regions, spans, run);
        let mut timeline = self.timeline;
        if !schedule.is_input() {
            let (own, stalls) =
                Timeline::new(self.function(), &self.shape.flow, &self.tour, &self.dwords, &layout);
            schedule.derived.stalls.get_or_init(|| stalls);
            timeline = own;
        }
        Laid { schedule, layout, spans, timeline }
    }

    /// The function in the order of `schedule`, and the edits that make it.
    pub(super) fn committed<'s>(&'s self, schedule: &'s Schedule) -> (&'s Function, &'s [Edit]) {
        if schedule.is_input() {
            return (self.function(), &[]);
        }
        let (function, edits) = schedule.derived.committed.get_or_init(|| self.commit(schedule));
        (function, edits)
    }

    /// The liveness of that function.
    pub(super) fn liveness_in<'s>(&'s self, schedule: &'s Schedule) -> &'s Liveness {
        if schedule.is_input() {
            return &self.code.liveness;
        }
        schedule.derived.liveness.get_or_init(|| Liveness::new(self.committed(schedule).0))
    }

    /// The wait before each position of that function.
    pub(super) fn stalls_in<'s>(&'s self, schedule: &'s Schedule) -> &'s [u32] {
        if !schedule.is_input() && schedule.derived.stalls.get().is_none() {
            self.lay_out(schedule);
        }
        schedule.derived.stalls.get().unwrap_or(&self.waits)
    }

    fn commit(&self, schedule: &Schedule) -> (Function, Vec<Edit>) {
        let Analysed { function, liveness, .. } = &self.code;
        let mut editor = Editor::new(function);
        let mut committer = Committer::new(function, liveness, &mut editor);
        for (trace, order) in schedule.orders() {
            let regions =
                self.traces.all[trace].regions.iter().map(|&region| &self.traces.regions[region]);
            let guards = self.traces.guard_nodes(trace, function, liveness);
            committer.reorder(&regions.collect::<Vec<_>>(), guards, &order.insts);
        }
        committer.finish();
        editor.finish()
    }

    /// The figures if at most `most_waves` run. With a `goal`, it looks for hints that bring the
    /// allocator within it.
    pub(super) fn forecast(
        &self,
        laid: &Laid<'_>,
        most_waves: u32,
        goal: Option<Goal<'_>>,
    ) -> Forecast {
        // Only a move between blocks changes what is live at their ends.
        let (function, liveness) = match laid.schedule.crosses_guards() {
            true => (self.committed(laid.schedule).0, self.liveness_in(laid.schedule)),
            false => (self.function(), &self.code.liveness),
        };
        let layout = &laid.layout;
        let mut ranges = LiveRanges::new(function, liveness, &self.dwords, layout);
        let allocation = Allocation::new(function, layout, &mut ranges, goal);
        let spills = Spills::new(function, &self.shape.flow, layout, &ranges, &allocation);
        let figures =
            Figures::new(self.machine(), &allocation, &spills, &laid.timeline, most_waves);
        Forecast { figures, allocation, ranges }
    }

    /// For each trace, how far its registers were placed beyond the first `limit`.
    pub(super) fn overshoot(
        &self,
        laid: &Laid<'_>,
        forecast: &Forecast,
        limit: u32,
    ) -> SecondaryMap<TraceId, u32> {
        let mut by_region = vec![0; laid.spans.len()];
        for (gaps, over) in forecast.allocation.beyond(&forecast.ranges, limit) {
            let first = laid.spans.partition_point(|span| span.end < gaps.start);
            let count = laid.spans[first..].partition_point(|span| span.start < gaps.end);
            by_region[first..first + count].iter_mut().for_each(|most| *most = over.max(*most));
        }
        let mut overshoot = SecondaryMap::<TraceId, u32>::new();
        for (over, &(trace, _)) in by_region.into_iter().zip(&self.traces.owners) {
            self.traces
                .outward(trace)
                .for_each(|(around, _)| overshoot[around] = overshoot[around].max(over));
        }
        overshoot
    }
}
