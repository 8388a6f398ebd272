//! Each way of picking as a whole strategy, so that callers can run it alone or beside their own.

use wavesched_heuristics::{Direction, Heuristic, HideLatency, Ranked, Sweep, Sweeper};
use wavesched_ir::Node;
use wavesched_pressure::Demand;

use crate::{CustomStrategy, RegionView};

/// Fills a region from one end, always with the ready instruction that a heuristic ranks lowest.
#[derive(Clone, Copy, Debug)]
pub struct ListScheduler<H> {
    /// The ranking.
    pub heuristic: H,
    /// The end to start from.
    pub direction: Direction,
}

impl<H: Heuristic> CustomStrategy for ListScheduler<H> {
    fn name(&self) -> &str {
        self.heuristic.name()
    }

    fn order(&self, region: &RegionView<'_>) -> Vec<Node> {
        let step = region.step(self.direction);
        let mut ready = Ranked::new(&self.heuristic, &step);
        step.fill(&mut ready)
    }
}

impl CustomStrategy for Sweep {
    fn name(&self) -> &str {
        "Sweep"
    }

    fn order(&self, region: &RegionView<'_>) -> Vec<Node> {
        let input: Vec<Node> = region.dag.nodes().collect();
        let scalars_tight = region.pressure.max.sgprs() > region.budget.sgprs;
        let sweeper = Sweeper::new(region.function, region.problem, region.budget, scalars_tight);
        sweeper.run(&input, *self, 0..input.len() as u32)
    }
}

impl CustomStrategy for HideLatency {
    fn name(&self) -> &str {
        "HideLatency"
    }

    fn order(&self, region: &RegionView<'_>) -> Vec<Node> {
        let input: Vec<Node> = region.dag.nodes().collect();
        let limit = Demand::limit(region.function.machine(), region.budget);
        self.run(region.function, region.problem, &input, limit)
    }
}
