//! Scores the candidates for a whole function, and keeps the best.

use std::cmp::Ordering;

use libm::log;
use tracing::debug;

use super::schedule::Schedule;
use super::tuning::{SCRATCH_WORTH, SPILL_WORTH, Tuning, WAVE_WORTH};
use super::version::VersionId;
use crate::cost::Timeline;
use crate::{Figures, Objective, Scheduler, Score, Strategy};

/// A real allocator may rank candidates otherwise, so it also gets those that are this far behind.
const MEASURED_HANDICAP: f64 = 0.9;

/// A schedule of one version of the function.
#[derive(Clone)]
pub(super) struct Candidate {
    pub(super) version: VersionId,
    pub(super) schedule: Schedule,
    pub(super) figures: Figures,
    /// Without spill traffic.
    pub(super) timeline: Timeline,
}

pub(super) struct Ranking<'a> {
    scheduler: &'a Scheduler,
    /// The figures of the input.
    pub(super) before: Figures,
    /// The most waves that count as running. More may be asked for and never launched.
    pub(super) counted_waves: u32,
    /// The number of candidates so far, as a measure of the work done.
    entered: u32,
    best: Option<(Score, Candidate)>,
    /// Every candidate not yet taken, where a real allocator is to judge them.
    all: Option<Vec<Candidate>>,
}

impl<'a> Ranking<'a> {
    pub(super) fn new(
        scheduler: &'a Scheduler,
        before: Figures,
        counted_waves: u32,
        keeps_all: bool,
    ) -> Self {
        Self {
            scheduler,
            before,
            counted_waves,
            entered: 0,
            best: None,
            all: keeps_all.then(Vec::new),
        }
    }

    pub(super) fn score(&self, figures: &Figures) -> Score {
        if let Some(objective) = &self.scheduler.objective {
            return Score { missing_waves: 0, cost: objective.score(figures) };
        }
        let options = &self.scheduler.options;
        let by_waves =
            options.objective == Objective::Occupancy || options.strategy == Strategy::MaxOccupancy;
        let wanted = options.waves.unwrap_or(if by_waves { u32::MAX } else { 0 });
        let waves = f64::from(figures.waves.min(self.counted_waves).max(1));
        let spills = f64::from(figures.spilled_vgprs)
            + f64::from(figures.parked_vgprs + figures.spilled_sgprs) / 2.0;
        Score {
            missing_waves: wanted.saturating_sub(figures.waves),
            cost: log(figures.cycles) - WAVE_WORTH * log(waves)
                + SPILL_WORTH * log(1.0 + spills / 8.0)
                + SCRATCH_WORTH * f64::from(figures.spilled_vgprs.min(1)),
        }
    }

    /// The better comes first.
    pub(super) fn compare(&self, a: &Figures, b: &Figures) -> Ordering {
        let (a, b) = (self.score(a), self.score(b));
        a.missing_waves.cmp(&b.missing_waves).then(a.cost.total_cmp(&b.cost))
    }

    pub(super) fn enter(&mut self, candidate: Candidate) {
        let score = self.score(&candidate.figures);
        self.entered += 1;
        let kept = self.best.as_ref().is_none_or(|best| score < best.0);
        let Figures { waves, vgprs, agprs, spilled_vgprs, spilled_sgprs, cycles, .. } =
            candidate.figures;
        let reason =
            if kept { "best by the objective so far" } else { "no better by the objective" };
        let version = candidate.version.as_u32();
        debug!(
            version,
            waves,
            vgprs,
            agprs,
            spilled_vgprs,
            spilled_sgprs,
            cycles,
            kept,
            reason,
            "function candidate"
        );
        self.all.iter_mut().for_each(|all| all.push(candidate.clone()));
        if kept {
            self.best = Some((score, candidate));
        }
    }

    /// What `timeline` at `waves` waves would gain on the leader if nothing were spilled, less the
    /// least gain that is worth the work. It is positive if that could win.
    pub(super) fn gain(&self, timeline: &Timeline, waves: u32) -> f64 {
        let Some((leader, best)) = &self.best else { return f64::INFINITY };
        let tuning = Tuning::first(self.scheduler.options.effort);
        let growth = if best.figures.spilled_vgprs > 0 { 0.0 } else { tuning.impatience };
        let least_gain = tuning.least_gain + growth * f64::from(self.entered - 1);
        let handicap = if self.keeps_all() { MEASURED_HANDICAP } else { 1.0 + least_gain };
        let cycles = timeline.cycles(waves.min(self.counted_waves)) * handicap;
        let score = self.score(&self.before.without_spills(waves, cycles));
        let gain = match leader.missing_waves.cmp(&score.missing_waves) {
            Ordering::Less => f64::NEG_INFINITY,
            Ordering::Equal => leader.cost - score.cost,
            Ordering::Greater => f64::from(leader.missing_waves - score.missing_waves) * 1e3,
        };
        // A caller's objective may rest on figures that only a whole forecast gives.
        if self.scheduler.objective.is_some() { gain.max(f64::MIN_POSITIVE) } else { gain }
    }

    pub(super) fn could_win(&self, timeline: &Timeline, waves: u32) -> bool {
        self.gain(timeline, waves) > 0.0
    }

    pub(super) fn keeps_all(&self) -> bool {
        self.all.is_some()
    }

    pub(super) fn leader(&self) -> Option<&Candidate> {
        self.best.as_ref().map(|best| &best.1)
    }

    /// Takes the leader out, so that the next candidate leads.
    pub(super) fn take_leader(&mut self) -> Option<Candidate> {
        self.best.take().map(|best| best.1)
    }

    pub(super) fn take_all(&mut self) -> Vec<Candidate> {
        self.all.as_mut().map(std::mem::take).unwrap_or_default()
    }
}
