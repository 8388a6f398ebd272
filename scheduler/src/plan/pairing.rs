//! Spends a schedule's spare registers on letting instructions issue in pairs.

use tracing::debug;
use wavesched_ir::{InstFlags, Unit};

use super::Planner;
use super::score::Candidate;
use super::search::Search;
use super::tuning::Tuning;
use crate::Effort;
use crate::allocation::{Goal, Pairs};

/// The share of the vector unit's time that pairs must save to be worth hints.
const WORTH_HINTS: f64 = 0.01;
/// The share that must still be open to them for another order to be tried.
const WORTH_AN_ORDER: f64 = 0.05;
/// The registers that this order leaves for choosing banks.
const SPARE: u32 = 12;

/// A candidate's best placement for pairs.
struct Banked {
    candidate: Candidate,
    /// Whether that is another than the candidate came with.
    is_new: bool,
    saving: f64,
}

impl Planner<'_> {
    /// `plain` with the banks, and perhaps the order, that make more pairs, if these cost no wave.
    pub(super) fn paired(&mut self, plain: &Candidate) -> Option<Candidate> {
        let (options, search) = (&self.scheduler.options, &mut self.versions[plain.version]);
        let plans = options.strategy.plans_waves();
        let spills = plain.figures.spilled_vgprs > 0;
        if !plans || options.effort == Effort::Fast || options.regions.is_some() || spills {
            return None;
        }
        let (busy, possible) =
            (search.timeline.busy[Unit::Vector as usize], search.most_saved_by_pairs());
        let most: f64 = possible.iter().sum();
        let worthwhile = WORTH_HINTS * busy;
        if most <= worthwhile {
            return None;
        }
        let waves = plain.figures.waves.min(self.most);
        let mut best = search.banked(plain.clone(), waves, worthwhile);

        // Many waves hide the stalls of a chain, but it takes two chains side by side to make pairs.
        let mut mixed = plain.clone();
        let hiding = (waves, Tuning { negligible: 0.0, ..Tuning::first(options.effort) });
        let margin = |region: usize| (possible[region] > worthwhile).then_some(SPARE);
        if most - best.saving >= WORTH_AN_ORDER * busy
            && search.arrange(&mut mixed.arrangement, search.limit(waves), Some(hiding), margin)
        {
            let rival = search.banked(mixed, waves, worthwhile);
            let figures = rival.candidate.figures;
            let gain =
                (rival.saving - best.saving) / busy - (figures.cycles / plain.figures.cycles - 1.0);
            if figures.waves >= waves && figures.spilled_vgprs == 0 && gain >= WORTH_HINTS {
                best = Banked { is_new: true, ..rival };
            }
        }
        debug!(saving = best.saving, most, kept = best.is_new, "pairs");
        best.is_new.then_some(best.candidate)
    }
}

impl Search<'_> {
    /// For each region, the weighted cycles saved if all that may pair did.
    fn most_saved_by_pairs(&self) -> Vec<f64> {
        let (stage, function) = (&self.stage, &self.stage.function);
        let saved = |region: usize| {
            let insts = stage.layout.insts[stage.spans[region].clone()].iter();
            let halves = insts.filter(|&&inst| function.is(inst, InstFlags::PAIRS));
            let issue: f64 = halves.map(|&inst| f64::from(function.timing(inst).issue)).sum();
            stage.weight(region) * issue / 2.0
        };
        (0..stage.spans.len()).map(saved).collect()
    }

    fn banked(&self, mut candidate: Candidate, waves: u32, worthwhile: f64) -> Banked {
        let (stage, layout) = (&self.stage, &candidate.arrangement.layout);
        let pairs = Pairs::new(&stage.function, stage.flow, layout, worthwhile);
        let goal = Goal { registers: self.budget(waves).vgprs, packings: 0, pairs: Some(&pairs) };
        let forecast = stage.forecast(layout, stage.timeline(layout).0, Some(goal));
        let (is_new, saving) = (forecast.allocation.is_paired, forecast.allocation.saving(&pairs));
        (candidate.figures, candidate.arrangement.preferred) =
            (forecast.figures, forecast.allocation.preferred);
        Banked { candidate, is_new, saving }
    }
}
