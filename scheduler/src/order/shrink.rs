//! Looks for the order of a region with the least register demand.

use tracing::debug;
use wavesched_ir::Node;

use super::sweep::Pick::{Cheapest, Deepest, Next, Related};
use super::sweep::Sweep::{self, Down, Up};
use super::sweep::Sweeps;
use super::{Demand, Height, Problem};
use crate::Effort;

/// Each recipe starts from the input order. Unless that fits, a sweep back keeps what it got.
/// The cheapest and most often successful come first.
const RECIPES: [Sweep; 7] = [
    Up(Next),
    Up(Deepest),
    Down(Related),
    Up(Cheapest),
    Down(Cheapest),
    Up(Related),
    Down(Deepest),
];

/// The nodes that `Effort::Max` sweeps over in one region after the recipes, and the most sweeps.
const REPAIR_STEPS: usize = 600_000;
const REPAIRS: usize = 600;

struct Best<'a> {
    problem: &'a Problem,
    limit: Demand,
    order: Vec<Node>,
    height: Height,
}

impl Best<'_> {
    fn offer(&mut self, sweep: Sweep, order: Vec<Node>, on_tie: bool) {
        let height = self.problem.height(&order, self.limit);
        let [new, old] =
            [height, self.height].map(|height| (height.peak.excess(self.limit), height.area));
        let kept = new < old || (on_tie && new == old);
        debug!(
            ?sweep,
            vgprs = height.peak.vectors() / 2,
            sgprs = height.peak.scalars() / 2,
            kept,
            reason = "registers over the limit",
            "sweep"
        );
        if kept {
            (self.order, self.height) = (order, height);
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
    problem: &Problem,
    start: &[Node],
    progress: Progress,
    limit: Demand,
    effort: Effort,
) -> (Vec<Node>, Demand, Progress) {
    let mut best =
        Best { problem, limit, order: start.to_vec(), height: problem.height(start, limit) };
    let (enough, start_peak) = (limit.max(problem.floor()), best.height.peak);
    if start_peak.fits(enough) {
        return (
            best.order,
            start_peak,
            if start_peak.fits(limit) { progress } else { Progress::DONE },
        );
    }
    let sweeps = Sweeps::new(problem, start_peak.scalars() > limit.scalars());
    let input: Vec<Node> = problem.dag.nodes().collect();
    let whole = 0..input.len() as u32;
    let recipes = match effort {
        Effort::Fast => 2,
        Effort::Default => 5,
        Effort::Max => RECIPES.len(),
    };
    for (index, &sweep) in RECIPES[..recipes].iter().enumerate().skip(progress.0) {
        let mut order = sweeps.run(&input, sweep, whole.clone());
        if !problem.peak(&order).fits(limit) {
            order = sweeps.run(&order, sweep.back(), whole.clone());
        }
        best.offer(sweep, order, false);
        if best.height.peak.fits(limit) {
            return (best.order, best.height.peak, Progress(index + 1));
        }
        if best.height.peak.fits(enough) {
            break;
        }
    }
    if effort == Effort::Max {
        repair(&mut best, &sweeps, enough);
    }
    let fits = best.height.peak.fits(limit);
    (best.order, best.height.peak, if fits { Progress(recipes) } else { Progress::DONE })
}

/// Reorders windows around the peak by each recipe in turn, so that each part of the region gets the
/// recipe that suits it. The windows follow a fixed low-discrepancy sequence.
fn repair(best: &mut Best<'_>, sweeps: &Sweeps<'_>, enough: Demand) {
    let count = best.order.len() as u32;
    for round in 0..REPAIRS.min(REPAIR_STEPS / best.order.len()) {
        if best.height.peak.fits(enough) {
            return;
        }
        let spread = |step: f64| (round as f64 * step).fract();
        let length = (4.0 * libm::pow(f64::from(count) / 2.0, spread(0.618_033_988_7))) as u32;
        let first =
            best.height.at.saturating_sub((f64::from(length) * spread(0.414_213_562_3)) as u32);
        let sweep = RECIPES[1 + round % (RECIPES.len() - 1)];
        let order = sweeps.run(&best.order, sweep, first..count.min(first + length));
        best.offer(sweep, sweeps.run(&order, sweep.back(), 0..count), true);
    }
}
