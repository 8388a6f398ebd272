//! Scores the candidates for a whole function, and keeps the best.

use libm::log;
use tracing::debug;

use super::stage::Arrangement;
use super::tuning::Tuning;
use crate::cost::Timeline;
use crate::{Figures, Objective, Scheduler, Strategy};

/// Real latencies vary more than modelled ones, and waves absorb that. So twice the waves count as
/// 6% faster, and a wave is given up only for a clear gain.
const WAVE_WORTH: f64 = 0.08;
/// Spills also cost scratch memory and its bandwidth, which the cycles of one SIMD leave out.
/// The first eight count as 4% slower.
const SPILL_WORTH: f64 = 0.06;

/// Lower is better: first the waves that are missing, then the rest.
#[derive(Clone, Copy, PartialEq, PartialOrd, Debug)]
pub(super) struct Score(u32, f64);

impl Score {
    pub(super) fn total_cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.0.cmp(&other.0).then(self.1.total_cmp(&other.1))
    }
}

impl Scheduler {
    pub(super) fn score(&self, figures: &Figures) -> Score {
        if let Some(objective) = &self.objective {
            return Score(0, objective.score(figures));
        }
        let options = &self.options;
        let by_waves =
            options.objective == Objective::Occupancy || options.strategy == Strategy::MaxOccupancy;
        let wanted = options.waves.unwrap_or(if by_waves { u32::MAX } else { 0 });
        let waves = f64::from(figures.waves.min(options.waves.unwrap_or(u32::MAX)).max(1));
        let spills = f64::from(figures.spilled_vgprs) + f64::from(figures.parked_vgprs) / 2.0;
        Score(
            wanted.saturating_sub(figures.waves),
            log(figures.cycles) - WAVE_WORTH * log(waves) + SPILL_WORTH * log(1.0 + spills / 8.0),
        )
    }
}

/// An arrangement of one version of the function.
#[derive(Clone)]
pub(super) struct Candidate {
    pub(super) version: usize,
    pub(super) arrangement: Arrangement,
    pub(super) figures: Figures,
}

pub(super) struct Race<'a> {
    scheduler: &'a Scheduler,
    best: Option<(Score, Candidate)>,
    /// Every candidate not yet taken, where a real allocator is to judge them.
    field: Option<Vec<Candidate>>,
}

impl<'a> Race<'a> {
    pub(super) fn new(scheduler: &'a Scheduler, keeps_all: bool) -> Self {
        Self { scheduler, best: None, field: keeps_all.then(Vec::new) }
    }

    pub(super) fn consider(&mut self, candidate: Candidate) {
        let score = self.scheduler.score(&candidate.figures);
        let kept = self.best.as_ref().is_none_or(|best| score < best.0);
        let Figures { waves, vgprs, agprs, spilled_vgprs, cycles, .. } = candidate.figures;
        let reason =
            if kept { "best by the objective so far" } else { "no better by the objective" };
        debug!(
            version = candidate.version,
            waves, vgprs, agprs, spilled_vgprs, cycles, kept, reason, "function candidate"
        );
        self.field.iter_mut().for_each(|field| field.push(candidate.clone()));
        if kept {
            self.best = Some((score, candidate));
        }
    }

    /// The score of `timeline` at `waves` waves, if nothing were spilled.
    pub(super) fn prospect(&self, like: Figures, timeline: &Timeline, waves: u32) -> Score {
        // A real allocator may rank candidates otherwise, so it also gets those a little behind.
        let least_gain = Tuning::first(self.scheduler.options.effort).least_gain;
        let handicap = if self.field.is_some() { 0.9 } else { 1.0 + least_gain };
        self.scheduler.score(&Figures {
            waves,
            spilled_vgprs: 0,
            parked_vgprs: 0,
            cycles: timeline.cycles(waves) * handicap,
            ..like
        })
    }

    /// Whether `timeline` at `waves` waves could win.
    pub(super) fn has_room(&self, like: Figures, timeline: &Timeline, waves: u32) -> bool {
        // A caller's objective may rest on figures that only a whole forecast gives.
        self.scheduler.objective.is_some()
            || self.best.as_ref().is_none_or(|best| self.prospect(like, timeline, waves) < best.0)
    }

    /// Forgets the leader, whose forecast has been overtaken by a measurement.
    pub(super) fn restart(&mut self) {
        self.best = None;
    }

    pub(super) fn keeps_all(&self) -> bool {
        self.field.is_some()
    }

    pub(super) fn leading(&self) -> Option<Figures> {
        self.best.as_ref().map(|best| best.1.figures)
    }

    /// Whether the leader is of a version that was made after `version`.
    pub(super) fn is_led_after(&self, version: usize) -> bool {
        self.best.as_ref().is_some_and(|best| best.1.version > version)
    }

    pub(super) fn take_field(&mut self) -> Vec<Candidate> {
        self.field.as_mut().map(std::mem::take).unwrap_or_default()
    }

    pub(super) fn take_best(&mut self) -> Candidate {
        self.best.take().expect("every plan enters a candidate").1
    }
}
