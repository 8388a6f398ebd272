//! Spends a schedule's spare registers on letting instructions issue in pairs.

use tracing::debug;
use wavesched_ir::{InstFlags, Unit};

use super::Planner;
use super::score::Candidate;
use crate::allocation::{Goal, Pairs};
use crate::{Effort, Strategy};

/// The share of the vector unit's time that pairs must save to be worth hints.
const LEAST_SAVING: f64 = 0.01;

impl Planner<'_> {
    /// `candidate` with hints that choose banks for pairs, where that pays and costs no wave.
    pub(super) fn paired(&self, candidate: &Candidate) -> Option<Candidate> {
        let (options, search) = (&self.scheduler.options, &self.versions[candidate.version]);
        let (stage, layout, plain) =
            (&search.stage, &candidate.arrangement.layout, candidate.figures);
        let plans = matches!(options.strategy, Strategy::Auto | Strategy::MaxOccupancy);
        let may_pair =
            || layout.insts.iter().any(|&inst| stage.function.is(inst, InstFlags::PAIRS));
        if !plans
            || options.effort == Effort::Fast
            || options.regions.is_some()
            || plain.spilled_vgprs > 0
            || !may_pair()
        {
            return None;
        }
        let worthwhile = LEAST_SAVING * search.timeline.busy[Unit::Vector as usize];
        let pairs = Pairs::new(&stage.function, self.flow, layout, worthwhile)?;
        let registers = search.budget(plain.waves.min(self.most)).vgprs;
        let goal = Goal { registers, packings: 0, pairs: Some(&pairs) };
        let forecast = stage.forecast(layout, stage.timeline(layout).0, Some(goal));
        let kept = forecast.allocation.is_paired;
        debug!(vgprs = forecast.figures.vgprs, kept, "banks for pairs");
        let mut paired = Candidate { figures: forecast.figures, ..candidate.clone() };
        paired.arrangement.preferred = forecast.allocation.preferred;
        kept.then_some(paired)
    }
}
