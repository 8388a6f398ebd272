//! Looks for the order of a region with the least register demand.

use tracing::debug;
use wavesched_heuristics::Direction::{BottomUp, TopDown};
use wavesched_heuristics::Pick::{Cheapest, Deepest, Next, Related};
use wavesched_heuristics::{Budget, Problem, Sweep, Sweeper};
use wavesched_ir::{Function, Machine, Node};
use wavesched_pressure::Demand;

use super::Limit;
use crate::Effort;

/// Each recipe starts from the input order. Unless that fits, a sweep back keeps what it got.
/// The cheapest and most often successful come first.
const RECIPES: [Sweep; 7] = [
    Sweep { direction: BottomUp, pick: Next },
    Sweep { direction: BottomUp, pick: Deepest },
    Sweep { direction: TopDown, pick: Related },
    Sweep { direction: BottomUp, pick: Cheapest },
    Sweep { direction: TopDown, pick: Cheapest },
    Sweep { direction: BottomUp, pick: Related },
    Sweep { direction: TopDown, pick: Deepest },
];

/// The nodes that `Effort::Max` sweeps over in one region after the recipes, and the most sweeps.
const REPAIR_STEPS: usize = 600_000;
const REPAIRS: usize = 600;

/// An order, and how high its demand rises against a limit.
struct Measured {
    order: Vec<Node>,
    peak: Demand,
    /// The sum over all nodes of the vector demand above the limit.
    area: i64,
    /// The position of the vector peak.
    at: u32,
}

struct Best<'a> {
    machine: &'a Machine,
    problem: &'a Problem,
    limit: Limit,
    known: Measured,
}

fn measure(problem: &Problem, mut order: Vec<Node>, limit: Limit) -> Measured {
    problem.shorten_fixed_ranges(&mut order);
    let (mut peak, mut area) = (problem.floor(), 0);
    let (mut position, mut worst, mut at) = (order.len() as u32, 0, 0);
    problem.walk_up(&order, |_, _, demand| {
        let over = demand.vectors_over(limit.registers).max(0);
        position -= 1;
        peak = peak.max(demand);
        area += i64::from(over);
        if over > worst {
            (worst, at) = (over, position);
        }
    });
    Measured { order, peak, area, at }
}

impl Best<'_> {
    fn offer(&mut self, sweep: Sweep, rival: Measured, on_tie: bool) {
        let (verdict, reason) = match self.limit.compare(self.machine, rival.peak, self.known.peak)
        {
            (verdict, _) if verdict.is_eq() => {
                (rival.area.cmp(&self.known.area), "time over the target")
            }
            decided => decided,
        };
        let kept = verdict.is_lt() || (on_tie && verdict.is_eq());
        let (vgprs, sgprs) = (rival.peak.vectors() / 2, rival.peak.scalars() / 2);
        debug!(?sweep.direction, ?sweep.pick, vgprs, sgprs, kept, reason, "sweep");
        if kept {
            self.known = rival;
        }
    }

    /// Reorders windows around the peak by each recipe in turn, so that each part of the region gets
    /// the recipe that suits it. The windows follow a fixed low-discrepancy sequence.
    fn repair(&mut self, sweeper: &Sweeper<'_>, enough: Demand) {
        let count = self.known.order.len() as u32;
        for round in 0..REPAIRS.min(REPAIR_STEPS / count as usize).min(2 * count as usize) {
            if self.known.peak.fits(enough) {
                return;
            }
            let spread = |step: f64| (round as f64 * step).fract();
            let length = (4.0 * libm::pow(f64::from(count) / 2.0, spread(0.618_033_988_7))) as u32;
            let first =
                self.known.at.saturating_sub((f64::from(length) * spread(0.414_213_562_3)) as u32);
            let sweep = RECIPES[1 + round % (RECIPES.len() - 1)];
            let order = sweeper.run(&self.known.order, sweep, first..count.min(first + length));
            let order = sweeper.run(&order, sweep.back(), 0..count);
            self.offer(sweep, measure(self.problem, order, self.limit), true);
        }
    }
}

/// How many recipes a region has been through.
#[derive(Clone, Copy, Default)]
pub(crate) struct Progress(usize);

impl Progress {
    const DONE: Self = Self(usize::MAX);

    /// Whether a lower limit would find nothing more.
    pub(crate) fn is_done(self) -> bool {
        self.0 == Self::DONE.0
    }
}

/// The order that rises least above `limit`, no worse than `start`, and its peak. The search goes on
/// from `progress`, and stops once an order fits.
pub(crate) fn shrink(
    function: &Function,
    problem: &Problem,
    start: &[Node],
    progress: Progress,
    limit: Limit,
    effort: Effort,
) -> (Vec<Node>, Demand, Progress) {
    let (machine, registers) = (function.machine(), limit.registers);
    let mut best = Best { machine, problem, limit, known: measure(problem, start.to_vec(), limit) };
    let (enough, start_peak) = (registers.max(problem.floor()), best.known.peak);
    if start_peak.fits(enough) {
        let progress = if start_peak.fits(registers) { progress } else { Progress::DONE };
        return (best.known.order, start_peak, progress);
    }
    let budget = Budget::for_waves(machine, limit.waves);
    let sweeper =
        Sweeper::new(function, problem, budget, start_peak.scalars() > registers.scalars());
    let input: Vec<Node> = problem.dag().nodes().collect();
    let whole = 0..input.len() as u32;
    let recipes = match effort {
        Effort::Fast => 2,
        Effort::Default => 5,
        Effort::Max => RECIPES.len(),
    };
    for (index, &sweep) in RECIPES[..recipes].iter().enumerate().skip(progress.0) {
        let mut rival = measure(problem, sweeper.run(&input, sweep, whole.clone()), limit);
        if !rival.peak.fits(registers) {
            rival = measure(problem, sweeper.run(&rival.order, sweep.back(), whole.clone()), limit);
        }
        best.offer(sweep, rival, false);
        if best.known.peak.fits(registers) {
            return (best.known.order, best.known.peak, Progress(index + 1));
        }
        if best.known.peak.fits(enough) {
            break;
        }
    }
    if effort == Effort::Max {
        best.repair(&sweeper, enough);
    }
    let Measured { order, peak, .. } = best.known;
    (order, peak, if peak.fits(registers) { Progress(recipes) } else { Progress::DONE })
}
