//! Where callers plug in their own strategies and objectives.

use wavesched_heuristics::{Budget, Direction, Problem, Step};
use wavesched_ir::{Dag, Function, Inst, Liveness, Node, Pin, Reg, Region};
use wavesched_pressure::{Pressure, RegionPressure};

use crate::Figures;

/// One region, as a strategy sees it.
#[derive(Clone, Copy, Debug)]
pub struct RegionView<'a> {
    /// The function that it is part of.
    pub function: &'a Function,
    /// The function's liveness.
    pub liveness: &'a Liveness,
    /// Where it lies.
    pub region: &'a Region,
    /// Its pressure in the input order.
    pub pressure: &'a RegionPressure,
    /// Its dependences.
    pub dag: &'a Dag,
    /// The same graph, with what searches need to weigh its orders.
    pub problem: &'a Problem,
    /// The registers to stay within.
    pub budget: Budget,
}

impl<'a> RegionView<'a> {
    /// A list scheduler's state before its first pick.
    pub fn step(&self, direction: Direction) -> Step<'a> {
        Step::new(self.function, self.problem, direction, self.budget).timed(100)
    }

    /// The peak pressure of the legal order `order`.
    pub fn pressure_of(&self, order: &[Node]) -> Pressure {
        self.problem.peak(order).pressure()
    }
}

/// A whole way of ordering a region. Its orders compete with those of the built-in strategy.
pub trait CustomStrategy: Send + Sync {
    /// The name in results and logs.
    fn name(&self) -> &str;

    /// Every node of the region once, each after those that it depends on.
    fn order(&self, region: &RegionView<'_>) -> Vec<Node>;
}

/// Judges schedules of a whole function, in place of the built-in objective.
pub trait CustomObjective: Send + Sync {
    /// The lowest score wins. Ties keep the earlier candidate, and the input order is the first.
    fn score(&self, figures: &Figures) -> f64;
}

impl<F: Fn(&Figures) -> f64 + Send + Sync> CustomObjective for F {
    fn score(&self, figures: &Figures) -> f64 {
        self(figures)
    }
}

/// A schedule that is still in the running.
#[derive(Clone, Copy, Debug)]
pub struct Finalist<'a> {
    /// The function in that order.
    pub function: &'a Function,
    /// The allocation hints that go with it, as in [`Outcome::preferred`](crate::Outcome).
    pub preferred: &'a [(Reg, u16)],
    /// What later passes should keep to, as in [`Outcome::pins`](crate::Outcome).
    pub pins: &'a [(Inst, Pin)],
    /// What the scheduler expects of it.
    pub forecast: Figures,
    /// The most waves that count as running when its cycles are modelled.
    pub most_waves: u32,
}

/// A real register allocator, to judge finalists in place of the forecast.
pub trait Allocator {
    /// The figures of each finalist once allocated, or why that failed.
    fn measure(&mut self, finalists: &[Finalist<'_>]) -> Result<Vec<Figures>, String>;
}
