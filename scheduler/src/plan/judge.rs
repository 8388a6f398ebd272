//! Scores the candidates for a whole function.

use crate::{Figures, Objective, Scheduler, Strategy};

/// Lower is better: first the waves that are missing, then the rest.
#[derive(Clone, Copy, PartialEq, PartialOrd, Debug)]
pub(super) struct Score(u32, f64);

impl Scheduler {
    /// The waves below which more of them come before all else.
    pub(super) fn waves_wanted(&self) -> u32 {
        let by_waves = self.options.objective == Objective::Occupancy
            || self.options.strategy == Strategy::MaxOccupancy;
        self.options.waves.unwrap_or(if by_waves { u32::MAX } else { 0 })
    }

    pub(super) fn score(&self, figures: &Figures) -> Score {
        if let Some(objective) = &self.objective {
            return Score(0, objective.score(figures));
        }
        // Real latencies vary more than modelled ones, and waves absorb that. So twice the waves
        // count as this much faster, and a wave is given up only for a clear gain.
        let wave_worth = super::knob("WAVE", 0.05);
        // Spills also cost scratch memory and its bandwidth, which the cycles of one SIMD leave out.
        let spill_worth = super::knob("SPILL", 0.03);
        let waves = f64::from(figures.waves.min(self.options.waves.unwrap_or(u32::MAX)).max(1));
        let spills = (f64::from(figures.spilled_vgprs) / 8.0).ln_1p();
        Score(
            self.waves_wanted().saturating_sub(figures.waves),
            figures.cycles.ln() - wave_worth * waves.ln() + spill_worth * spills,
        )
    }
}
