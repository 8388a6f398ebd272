//! The work on one region, kept from one attempt to the next.

use std::sync::Arc;

use tracing::{debug, debug_span};
use wavesched_heuristics::Budget;
use wavesched_ir::{DagBuilder, Inst, Node};

use super::stage::Stage;
use crate::order::{Demand, Hiding, Problem, Progress, hide, least_pressure, shrink};
use crate::{CustomStrategy, Effort, Error};

/// Free registers that are more than loads in flight can use at the estimated latency.
const PLENTY: i32 = 64;

/// An order of one region, and what is known of it whatever the limit.
#[derive(Clone)]
struct Order {
    nodes: Vec<Node>,
    source: Arc<str>,
    peak: Demand,
    stalls: u32,
}

impl Order {
    fn new(problem: &Problem, nodes: Vec<Node>, source: Arc<str>) -> Self {
        Self { peak: problem.peak(&nodes), stalls: problem.stalls(&nodes), nodes, source }
    }

    /// Lower is better: least over the limit, then least stalling.
    fn rank(&self, limit: Demand) -> (i32, u32) {
        (self.peak.excess(limit), self.stalls)
    }

    /// The better of the two. A tie keeps this one.
    fn or<'a>(&'a self, rival: &'a Self, limit: Demand) -> &'a Self {
        let (ours, theirs) = (self.rank(limit), rival.rank(limit));
        let (kept, reason) =
            (theirs < ours, if theirs.0 == ours.0 { "stalls" } else { "registers over the limit" });
        debug!(
            candidate = &*rival.source,
            vgprs = rival.peak.vectors() / 2,
            stalls = rival.stalls,
            kept,
            reason,
            "region candidate"
        );
        if kept { rival } else { self }
    }

    /// Its instructions, unless it is the input order.
    fn insts(&self, problem: &Problem) -> Option<(Vec<Inst>, Arc<str>)> {
        (!self.nodes.is_sorted()).then(|| {
            (self.nodes.iter().map(|&node| problem.dag.inst(node)).collect(), self.source.clone())
        })
    }
}

/// What one attempt wants of a region.
#[derive(Clone, Copy)]
pub(super) struct Brief {
    pub(super) limit: Demand,
    /// The stall cycles that are not worth removing, and the ways to remove the rest.
    pub(super) hiding: Option<(u32, &'static [Hiding])>,
    pub(super) effort: Effort,
    /// Whether the built-in passes run, or only invited strategies.
    pub(super) own: bool,
}

struct Work {
    problem: Problem,
    input: Order,
    /// The order of least demand so far, and how far the search for it has got.
    lean: Option<(Order, Progress)>,
    /// The orders of invited strategies.
    offered: Vec<Order>,
    least_stalls: Option<u32>,
}

pub(super) struct Slot {
    pub(super) region: usize,
    pub(super) input_peak: Demand,
    work: Option<Box<Work>>,
    pub(super) proved_least: Option<u32>,
}

impl Slot {
    pub(super) fn new(stage: &Stage<'_>, region: usize) -> Self {
        let input_peak = Demand::of_pressure(stage.machine(), stage.pressures[region].max);
        Self { region, input_peak, work: None, proved_least: None }
    }

    fn work(&mut self, stage: &Stage<'_>, builder: &mut DagBuilder) -> &mut Work {
        self.work.get_or_insert_with(|| {
            builder.keep_whole(stage.whole_tuples);
            let dag = builder.build(&stage.function, &stage.liveness, &stage.regions[self.region]);
            let problem =
                Problem::new(stage.machine(), dag, &stage.pressures[self.region], &stage.crossings);
            let input =
                Order::new(&problem, problem.dag.nodes().collect(), stage.names.input.clone());
            Box::new(Work { problem, input, lean: None, offered: Vec::new(), least_stalls: None })
        })
    }

    fn lean(&self) -> Option<&(Order, Progress)> {
        self.work.as_ref()?.lean.as_ref()
    }

    /// The least peak known.
    pub(super) fn peak(&self) -> Demand {
        self.lean().map_or(self.input_peak, |lean| lean.0.peak)
    }

    /// The order of that peak, unless it is the input's.
    pub(super) fn lean_order(&self) -> Option<(Vec<Inst>, Arc<str>)> {
        self.lean()?.0.insts(&self.work.as_ref()?.problem)
    }

    /// Takes the order of each of `strategies` as a candidate.
    pub(super) fn ask(
        &mut self,
        stage: &Stage<'_>,
        builder: &mut DagBuilder,
        strategies: &[Arc<dyn CustomStrategy>],
        budget: Budget,
    ) -> Result<(), Error> {
        let region = self.region;
        let _region = debug_span!("region", region).entered();
        let Work { problem, offered, .. } = self.work(stage, builder);
        let view = stage.view(region, &problem.dag, budget);
        for strategy in strategies {
            let _strategy = debug_span!("strategy", strategy = strategy.name()).entered();
            let nodes = strategy.order(&view);
            if !view.dag.allows(&nodes) {
                return Err(Error::IllegalOrder { strategy: strategy.name().to_owned(), region });
            }
            offered.push(Order::new(problem, nodes, strategy.name().into()));
        }
        Ok(())
    }

    /// Looks for an order that fits `limit`, unless one is known or none was found before.
    pub(super) fn shrink(
        &mut self,
        stage: &Stage<'_>,
        builder: &mut DagBuilder,
        limit: Demand,
        effort: Effort,
    ) {
        if self.peak().fits(limit) || self.lean().is_some_and(|lean| lean.1.is_done()) {
            return;
        }
        let _region = debug_span!("region", region = self.region).entered();
        let _strategy = debug_span!("strategy", strategy = "min-reg").entered();
        let work = self.work(stage, builder);
        let (start, progress) =
            work.lean.as_ref().map_or((&work.input, Progress::default()), |lean| (&lean.0, lean.1));
        let (nodes, peak, progress) = shrink(&work.problem, &start.nodes, progress, limit, effort);
        let order = Order {
            stalls: work.problem.stalls(&nodes),
            nodes,
            peak,
            source: stage.names.min_reg.clone(),
        };
        work.lean = Some((order, progress));
        if effort == Effort::Max && !peak.fits(limit) {
            self.search_exactly(stage, limit);
        }
    }

    /// Improves on the lean order of a small region, and tries to prove that nothing does better.
    fn search_exactly(&mut self, stage: &Stage<'_>, limit: Demand) {
        let Some(Work { problem, lean: Some((lean, _)), .. }) = self.work.as_deref_mut() else {
            return;
        };
        let view = stage.view(self.region, &problem.dag, Budget::for_waves(stage.machine(), 1));
        let Some(least) = least_pressure(&view, &lean.nodes) else { return };
        debug!(proved = least.proved, improved = least.order != lean.nodes, "exact search");
        let order = Order::new(problem, least.order, lean.source.clone());
        if limit.vectors() == 0 || order.rank(limit) < lean.rank(limit) {
            *lean = order;
        }
        self.proved_least = least.proved;
    }

    /// The best order for `brief`, unless that is the input's.
    pub(super) fn order(
        &mut self,
        stage: &Stage<'_>,
        builder: &mut DagBuilder,
        brief: Brief,
    ) -> Option<(Vec<Inst>, Arc<str>)> {
        let Brief { limit, hiding, effort, own } = brief;
        if own {
            self.shrink(stage, builder, limit, effort);
        }
        let _region = debug_span!("region", region = self.region).entered();
        // Where nothing but the least pressure is asked for, a proved order has no rival.
        if limit.vectors() == 0 && self.proved_least.is_some() {
            return self.lean_order();
        }
        let Work { problem, input, lean, offered, least_stalls } = self.work(stage, builder);
        let lean = lean.as_ref().map(|lean| &lean.0);
        let base =
            lean.into_iter().chain(&*offered).fold(&*input, |best, rival| best.or(rival, limit));
        let Some((tolerance, styles)) =
            hiding.filter(|&(tolerance, _)| own && base.stalls > tolerance)
        else {
            return base.insts(problem);
        };

        let _strategy = debug_span!("strategy", strategy = "ilp").entered();
        let enough =
            least_stalls.get_or_insert_with(|| problem.least_stalls()).saturating_add(tolerance);
        // A lean order leaves more room for loads than one that merely fits.
        let second_base = lean.filter(|lean| effort == Effort::Max && lean.nodes != base.nodes);
        let mut best: Option<Order> = None;
        for (from, &style) in [base]
            .into_iter()
            .chain(second_base)
            .flat_map(|from| styles.iter().map(move |style| (from, style)))
        {
            let leader = best.as_ref().unwrap_or(base);
            // A further style mostly removes only a small part of what the first has left.
            let patience = if best.is_some() && effort != Effort::Max {
                tolerance.saturating_mul(15)
            } else {
                0
            };
            if leader.stalls <= enough.saturating_add(patience) {
                break;
            }
            // Registers that nothing else wants might as well cover a slower answer.
            let has_plenty = from.peak.vectors_over(limit.lowered(PLENTY)) <= 0;
            let style = Hiding { caution: style.caution * if has_plenty { 2 } else { 1 }, ..style };
            let rival = Order::new(
                problem,
                hide(problem, &from.nodes, limit, style),
                stage.names.ilp.clone(),
            );
            if std::ptr::eq(leader.or(&rival, limit), &rival) {
                best = Some(rival);
            }
        }
        best.as_ref().unwrap_or(base).insts(problem)
    }
}
