//! The iterative scheduler: the candidates for one trace, kept from one attempt to the next.

use std::sync::Arc;

use tracing::{debug, debug_span};
use wavesched_heuristics::{Budget, HideLatency, Problem};
use wavesched_ir::{DagBuilder, Machine, Node};
use wavesched_pressure::Demand;

use super::schedule::Order;
use super::version::{Analysed, Version};
use crate::order::{Limit, Progress, least_pressure, shrink};
use crate::traces::TraceId;
use crate::{CustomStrategy, Effort, Error, RegionView};

/// The name of the orders that hide latency.
pub(super) const LATENCY_SOURCE: &str = "ilp";
/// Free registers that are more than loads in flight can use at the estimated latency.
const PLENTY: i32 = 64;
/// A further style of hiding mostly removes only a small part of what the first has left. So it is
/// tried only where that is this many times the stalls that count at all.
const PATIENCE: u32 = 15;

/// An order of one trace, and what is known of it whatever the limit.
#[derive(Clone)]
struct Candidate {
    nodes: Vec<Node>,
    source: Arc<str>,
    peak: Demand,
    stalls: u32,
}

impl Candidate {
    fn new(problem: &Problem, mut nodes: Vec<Node>, source: &str) -> Self {
        if !nodes.is_sorted() {
            problem.shorten_fixed_ranges(&mut nodes);
        }
        Self {
            peak: problem.peak(&nodes),
            stalls: problem.stalls(&nodes),
            nodes,
            source: source.into(),
        }
    }

    /// Whether it is better than `leader`: by `less` where either passes `limit`, and else by stalls.
    fn beats(&self, leader: &Self, machine: &Machine, limit: Limit) -> bool {
        let (verdict, reason) = match limit.compare(machine, self.peak, leader.peak) {
            (verdict, _) if verdict.is_eq() => (self.stalls.cmp(&leader.stalls), "stalls"),
            decided => decided,
        };
        let (vgprs, sgprs, kept) =
            (self.peak.vectors() / 2, self.peak.scalars() / 2, verdict.is_lt());
        debug!(
            candidate = &*self.source,
            vgprs,
            sgprs,
            stalls = self.stalls,
            kept,
            reason,
            "region candidate"
        );
        kept
    }
}

/// How to hide a trace's latency.
#[derive(Clone, Copy)]
pub(super) struct Hiding {
    /// The stall cycles that are not worth removing.
    pub(super) tolerance: u32,
    pub(super) styles: &'static [HideLatency],
}

struct Candidates {
    problem: Problem,
    input: Candidate,
    /// The order of least demand so far, and how far the search for it has got.
    least: Option<(Candidate, Progress)>,
    least_stalls: Option<u32>,
}

pub(super) struct Iterative {
    pub(super) trace: TraceId,
    pub(super) input_peak: Demand,
    /// Made when first needed, as most traces need no work.
    candidates: Option<Box<Candidates>>,
    pub(super) proved_least: Option<u32>,
}

impl Iterative {
    pub(super) fn new(version: &Version<'_>, trace: TraceId) -> Self {
        let (function, own) = (version.function(), &version.traces.all[trace]);
        let mut iterative =
            Self { trace, input_peak: own.peak, candidates: None, proved_least: None };
        // Fixed registers count only in the graph.
        let code =
            own.regions.iter().flat_map(|&region| version.traces.regions[region].insts(function));
        let mut defs =
            code.flat_map(|&inst| function.phys_operands(inst)).filter(|phys| phys.flags.is_def());
        if defs.any(|def| function.machine().locate(def.first).is_some()) {
            iterative.candidates(version, &mut DagBuilder::default());
        }
        iterative
    }

    /// The least peak known.
    pub(super) fn peak(&self) -> Demand {
        self.least().map_or(self.input_peak, |least| least.0.peak)
    }

    /// The order of that peak, unless it is the trace's own.
    pub(super) fn least_order(&self, version: &Version<'_>) -> Option<Order> {
        self.candidates.as_ref()?.order(version, self.trace, &self.least()?.0)
    }

    fn least(&self) -> Option<&(Candidate, Progress)> {
        self.candidates.as_ref()?.least.as_ref()
    }

    fn candidates(&mut self, version: &Version<'_>, builder: &mut DagBuilder) -> &mut Candidates {
        let Self { trace, input_peak, candidates, .. } = self;
        candidates.get_or_insert_with(|| {
            let problem = problem(version, *trace, builder);
            let input = Candidate::new(&problem, problem.dag().nodes().collect(), "input");
            *input_peak = input.peak;
            Box::new(Candidates { problem, input, least: None, least_stalls: None })
        })
    }

    /// Looks for an order that fits `limit`, unless one is known or none was found before.
    pub(super) fn shrink(
        &mut self,
        version: &Version<'_>,
        builder: &mut DagBuilder,
        limit: Limit,
        effort: Effort,
    ) {
        if self.peak().fits(limit.registers) || self.least().is_some_and(|least| least.1.is_done())
        {
            return;
        }
        let trace = self.trace;
        let _region = debug_span!("region", region = version.traces.all[trace].number).entered();
        let _strategy = debug_span!("strategy", strategy = "min-reg").entered();
        let Candidates { problem, input, least, .. } = self.candidates(version, builder);
        let (start, progress) =
            least.as_ref().map_or((&*input, Progress::default()), |least| (&least.0, least.1));
        let (nodes, peak, progress) =
            shrink(version.function(), problem, &start.nodes, progress, limit, effort);
        let found =
            Candidate { stalls: problem.stalls(&nodes), nodes, peak, source: "min-reg".into() };
        let (found, _) = least.insert((found, progress));
        let is_region = version.traces.all[trace].joints.is_empty();
        if effort < Effort::Max || peak.fits(limit.registers) || !is_region {
            return;
        }
        // A small region is searched exhaustively, which may prove that nothing does better.
        let view = view(version, trace, problem, Budget::for_waves(version.machine(), 1));
        let Some(exact) = least_pressure(&view, &found.nodes) else { return };
        debug!(proved = exact.proved, improved = exact.order != found.nodes, "exact search");
        let rival = Candidate::new(problem, exact.order, "min-reg");
        if limit.registers.vectors() == 0 || rival.beats(found, version.machine(), limit) {
            *found = rival;
        }
        self.proved_least = exact.proved;
    }

    /// The best order for `limit` by the built-in steps, unless that is the trace's own.
    pub(super) fn order(
        &mut self,
        version: &Version<'_>,
        builder: &mut DagBuilder,
        limit: Limit,
        hiding: Option<Hiding>,
        effort: Effort,
    ) -> Option<Order> {
        let (trace, machine) = (self.trace, version.machine());
        self.candidates(version, builder);
        self.shrink(version, builder, limit, effort);
        // Where nothing but the least pressure is asked for, a proved order has no rival.
        if limit.registers.vectors() == 0 && self.proved_least.is_some() {
            return self.least_order(version);
        }
        let _region = debug_span!("region", region = version.traces.all[trace].number).entered();
        let candidates = self.candidates(version, builder);
        let Candidates { problem, input, least, least_stalls } = candidates;
        let least = least.as_ref().map(|least| &least.0);
        let base = least.filter(|least| least.beats(input, machine, limit)).unwrap_or(input);
        let mut best = base.clone();
        if let Some(Hiding { tolerance, styles }) =
            hiding.filter(|hiding| base.stalls > hiding.tolerance)
        {
            let _strategy = debug_span!("strategy", strategy = LATENCY_SOURCE).entered();
            let mut enough = least_stalls
                .get_or_insert_with(|| problem.least_stalls())
                .saturating_add(tolerance);
            let patience =
                if effort == Effort::Max { 0 } else { tolerance.saturating_mul(PATIENCE) };
            // An order of least pressure leaves more room for loads than one that merely fits.
            let second_base =
                least.filter(|least| effort == Effort::Max && least.nodes != base.nodes);
            let bases = [base].into_iter().chain(second_base);
            let mut patience = Some(patience);
            for (from, mut style) in
                bases.flat_map(|from| styles.iter().map(move |&style| (from, style)))
            {
                if best.stalls <= enough {
                    break;
                }
                // Registers that nothing else wants might as well cover a slower answer.
                if from.peak.vectors_over(limit.registers.lowered(PLENTY)) <= 0 {
                    style.latency_percent *= 2;
                }
                let nodes = style.run(version.function(), problem, &from.nodes, limit.registers);
                let rival = Candidate::new(problem, nodes, LATENCY_SOURCE);
                if rival.beats(&best, machine, limit) {
                    best = rival;
                    enough = enough.saturating_add(patience.take().unwrap_or(0));
                }
            }
        }
        candidates.order(version, trace, &best)
    }

    /// The best of the trace's own order and those of `strategies`, unless that is its own.
    pub(super) fn order_by(
        &mut self,
        version: &Version<'_>,
        builder: &mut DagBuilder,
        strategies: &[Arc<dyn CustomStrategy>],
        limit: Limit,
    ) -> Result<Option<Order>, Error> {
        let (trace, machine) = (self.trace, version.machine());
        let region = version.traces.all[trace].number;
        let _region = debug_span!("region", region).entered();
        let candidates = &*self.candidates(version, builder);
        let view =
            view(version, trace, &candidates.problem, Budget::for_waves(machine, limit.waves));
        let mut best = candidates.input.clone();
        for strategy in strategies {
            let _strategy = debug_span!("strategy", strategy = strategy.name()).entered();
            let nodes = strategy.order(&view);
            if !view.dag.allows(&nodes) {
                return Err(Error::IllegalOrder { strategy: strategy.name().to_owned(), region });
            }
            let rival = Candidate::new(&candidates.problem, nodes, strategy.name());
            if rival.beats(&best, machine, limit) {
                best = rival;
            }
        }
        Ok(candidates.order(version, trace, &best))
    }
}

impl Candidates {
    fn order(&self, version: &Version<'_>, trace: TraceId, candidate: &Candidate) -> Option<Order> {
        debug_assert!(self.problem.dag().allows(&candidate.nodes));
        Order::new(&version.traces.all[trace], &self.problem, &candidate.nodes, &candidate.source)
    }
}

fn problem(version: &Version<'_>, id: TraceId, builder: &mut DagBuilder) -> Problem {
    let (Analysed { function, liveness, layout }, traces) = (&version.code, &version.traces);
    let trace = &traces.all[id];
    builder.keep_whole(version.freedom.whole_tuples);
    builder.let_loads_cross_fences(version.freedom.motion);
    let guards = traces.guard_nodes(id, function, liveness);
    let dag = builder.build_trace(function, liveness, traces.insts(id, layout), guards);
    let below = traces.pressures[trace.regions[trace.joints.len()]].below;
    let (mut problem, mut joints) =
        (Problem::new(function, dag, below), trace.joints.iter().peekable());
    for node in problem.dag().nodes() {
        let inst = problem.dag().inst(node);
        problem.set_crossing(node, version.crossings.of[inst]);
        if let Some(joint) = joints.next_if(|joint| joint.inst == inst) {
            problem.set_passing(node, joint.peak - joint.above);
        }
    }
    problem
}

/// `trace`, which is one region, as a strategy sees it.
fn view<'s>(
    version: &'s Version<'_>,
    trace: TraceId,
    problem: &'s Problem,
    budget: Budget,
) -> RegionView<'s> {
    let (traces, Analysed { function, liveness, .. }) = (&version.traces, &version.code);
    let region = traces.all[trace].regions[0];
    debug_assert!(traces.all[trace].joints.is_empty());
    let (region, pressure) = (&traces.regions[region], &traces.pressures[region]);
    RegionView { function, liveness, region, pressure, dag: problem.dag(), problem, budget }
}
