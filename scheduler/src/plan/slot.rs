//! The work on one region, kept from one attempt to the next.

use std::sync::Arc;

use tracing::{debug, debug_span};
use wavesched_heuristics::Budget;
use wavesched_ir::{DagBuilder, Node};

use super::stage::Stage;
use crate::order::{Demand, Height, Hiding, Problem, hide, shrink};
use crate::{CustomStrategy, Effort, Error, RegionView};

/// An order of one region.
#[derive(Clone)]
pub(super) struct Order {
    pub(super) nodes: Vec<Node>,
    pub(super) source: Arc<str>,
    pub(super) height: Height,
    pub(super) stalls: u32,
}

/// What one attempt wants of a region.
#[derive(Clone, Copy)]
pub(super) struct Brief {
    pub(super) limit: Demand,
    /// The stall cycles that are not worth removing. `None` if none are.
    pub(super) tolerance: Option<u32>,
    pub(super) effort: Effort,
}

pub(super) struct Slot {
    pub(super) region: usize,
    pub(super) input_peak: Demand,
    pub(super) problem: Option<Problem>,
    /// The order of least demand so far, and whether the search for it has run to its end.
    lean: Option<(Vec<Node>, Demand, bool)>,
    /// The orders of the caller's strategies.
    offered: Vec<(Vec<Node>, Arc<str>)>,
    pub(super) proved_least: Option<u32>,
}

impl Slot {
    pub(super) fn new(stage: &Stage<'_>, region: usize) -> Self {
        let input_peak = Demand::of_pressure(stage.machine(), stage.pressures[region].max);
        Self {
            region,
            input_peak,
            problem: None,
            lean: None,
            offered: Vec::new(),
            proved_least: None,
        }
    }

    fn prepare(&mut self, stage: &Stage<'_>, builder: &mut DagBuilder) -> &Problem {
        self.problem.get_or_insert_with(|| {
            let dag = builder.build(stage.function, &stage.liveness, &stage.regions[self.region]);
            Problem::new(stage.machine(), dag, &stage.pressures[self.region], &stage.crossings)
        })
    }

    /// The least peak known.
    pub(super) fn peak(&self) -> Demand {
        self.lean.as_ref().map_or(self.input_peak, |lean| lean.1)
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
        let dag = &self.prepare(stage, builder).dag;
        let view = RegionView {
            function: stage.function,
            liveness: &stage.liveness,
            region: &stage.regions[region],
            pressure: &stage.pressures[region],
            dag,
            budget,
        };
        let ask = |strategy: &Arc<dyn CustomStrategy>| {
            let _strategy = debug_span!("strategy", strategy = strategy.name()).entered();
            let order = strategy.order(&view);
            let illegal = || Error::IllegalOrder { strategy: strategy.name().to_owned(), region };
            if dag.allows(&order) { Ok((order, strategy.name().into())) } else { Err(illegal()) }
        };
        self.offered = strategies.iter().map(ask).collect::<Result<_, _>>()?;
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
        if self.peak().fits(limit) || self.lean.as_ref().is_some_and(|lean| lean.2) {
            return;
        }
        let _region = debug_span!("region", region = self.region).entered();
        let _strategy = debug_span!("strategy", strategy = "min-reg").entered();
        let (order, height) = shrink(self.prepare(stage, builder), limit, limit, effort);
        self.lean = Some((order, height.peak, !height.peak.fits(limit)));
    }

    /// The best order for `brief`, unless that is the input's. Without `own`, only the caller's compete.
    pub(super) fn order(
        &mut self,
        stage: &Stage<'_>,
        builder: &mut DagBuilder,
        brief: Brief,
        own: bool,
    ) -> Option<Order> {
        let Brief { limit, tolerance, effort } = brief;
        if own {
            self.shrink(stage, builder, limit, effort);
        }
        self.prepare(stage, builder);
        let _region = debug_span!("region", region = self.region).entered();
        let mut contest = Contest::new(self.problem.as_ref()?, limit);
        if let Some((lean, ..)) =
            self.lean.as_ref().filter(|_| effort == Effort::Max || !self.input_peak.fits(limit))
        {
            contest.enter(lean.clone(), &"min-reg".into());
        }
        self.offered.iter().for_each(|(order, name)| contest.enter(order.clone(), name));
        if let Some(tolerance) = tolerance.filter(|_| own) {
            contest.hide_latency(tolerance, effort);
        }
        Some(contest.best).filter(|best| !best.nodes.is_sorted())
    }
}

/// Keeps the best of a region's orders: the one least over the limit, then the one that stalls least.
struct Contest<'a> {
    problem: &'a Problem,
    limit: Demand,
    best: Order,
}

impl<'a> Contest<'a> {
    fn new(problem: &'a Problem, limit: Demand) -> Self {
        let nodes: Vec<Node> = problem.dag.nodes().collect();
        let (height, stalls) = (problem.height(&nodes, limit), problem.stalls(&nodes));
        Self { problem, limit, best: Order { nodes, source: "input".into(), height, stalls } }
    }

    fn enter(&mut self, nodes: Vec<Node>, source: &Arc<str>) {
        let (height, stalls) =
            (self.problem.height(&nodes, self.limit), self.problem.stalls(&nodes));
        let (excess, best_excess) =
            (height.excess(self.limit), self.best.height.excess(self.limit));
        let kept = (excess.0, stalls, excess.1) < (best_excess.0, self.best.stalls, best_excess.1);
        let reason = if excess.0 == best_excess.0 { "stalls" } else { "registers over the limit" };
        debug!(
            candidate = &**source,
            vgprs = height.peak.vectors() / 2,
            stalls,
            kept,
            reason,
            "region candidate"
        );
        if kept {
            self.best = Order { nodes, source: source.clone(), height, stalls };
        }
    }

    fn hide_latency(&mut self, tolerance: u32, effort: Effort) {
        let _strategy = debug_span!("strategy", strategy = "ilp").entered();
        let enough = self.problem.least_stalls().saturating_add(tolerance);
        let (base, source) = (self.best.nodes.clone(), "ilp".into());
        let caution = super::knob("CAUTION", 4.0) as u32;
        let styles = [(false, true), (true, true), (false, false), (true, false)];
        let count = match effort {
            Effort::Fast => 1,
            Effort::Default => super::knob("STYLES", 2.0) as usize,
            Effort::Max => styles.len(),
        };
        for &(by_arrival, matrix_first) in &styles[..count] {
            if self.best.stalls > enough {
                self.enter(
                    hide(
                        self.problem,
                        &base,
                        self.limit,
                        Hiding { by_arrival, matrix_first, caution },
                    ),
                    &source,
                );
            }
        }
    }
}
