//! Schedules one version of a function for one wave count.

use cranelift_entity::SecondaryMap;

use super::ranking::{Candidate, Ranking};
use super::schedule::Schedule;
use super::search::Search;
use super::tuning::Tuning;
use super::version::{Laid, VersionId};
use crate::allocation::Goal;
use crate::order::Limit;
use crate::traces::TraceId;

/// Other packings seldom win back more registers than this.
const STEERABLE: u32 = 8;
/// A near miss that costs this factor in cycles is rare, and worth this many packings.
const HIGH_STAKES: f64 = 1.05;
const MOST_PACKINGS: u32 = 24;
/// The share of the stalls that may be left for more spills to be worth a forecast.
const WORTH_SPILLS: f64 = 0.95;

/// How an attempt went.
pub(super) struct Attempted {
    /// Whether the count was reached with every value in its own bank.
    pub(super) met: bool,
    /// The least that any schedule stalled.
    pub(super) stalled: f64,
}

struct Attempt<'r, 's, 'a> {
    search: &'r mut Search<'s>,
    ranking: &'r mut Ranking<'a>,
    version: VersionId,
    limit: Limit,
    tuning: Tuning,
    result: Attempted,
}

/// Enters schedules for `waves` waves in `ranking`. `search` is that of `version`.
pub(super) fn attempt(
    search: &mut Search<'_>,
    ranking: &mut Ranking<'_>,
    version: VersionId,
    waves: u32,
    tuning: Tuning,
) -> Attempted {
    let limit = search.limit(waves).with(|registers| registers.lending_to(search.peak()));
    let result = Attempted { met: false, stalled: f64::INFINITY };
    let mut attempt = Attempt { search, ranking, version, limit, tuning, result };
    let nearest = attempt.tighten();
    if !attempt.result.met {
        if !attempt.search.has_slack(waves) {
            attempt.loosen();
        } else if let Some(nearest) = nearest.filter(|_| tuning.packings > 0) {
            attempt.repack(&nearest);
        }
    }
    attempt.result
}

impl Attempt<'_, '_, '_> {
    /// Orders, allocates on trial, and does the traces that overshoot again with fewer registers.
    /// Returns the nearest miss.
    fn tighten(&mut self) -> Option<Schedule> {
        let (waves, tuning) = (self.limit.waves, self.tuning);
        let mut schedule = Schedule::default();
        let mut margins = SecondaryMap::<TraceId, u32>::with_default(tuning.margin);
        let mut overshoot = SecondaryMap::<TraceId, u32>::with_default(1);
        let (mut nearest, mut least_over) = (None, STEERABLE + 1);
        for round in 0..tuning.rounds {
            let margin = |trace: TraceId| (overshoot[trace] > 0).then_some(margins[trace]);
            if !self.search.order(&mut schedule, self.limit, Some(tuning), margin) && round > 0 {
                break;
            }
            let laid = self.search.version.lay_out(&schedule);
            self.result.stalled = self.result.stalled.min(laid.timeline.stalled);
            let has_the_waves =
                self.ranking.leader().is_some_and(|leader| leader.figures.waves >= waves);
            if has_the_waves && !self.ranking.could_win(&laid.timeline, waves) {
                self.result.met = round == 0 && self.search.has_slack(waves);
                break;
            }
            overshoot = self.enter(&laid, Some(0));
            let worst = overshoot.values().copied().max().unwrap_or(0);
            if (1..least_over).contains(&worst) {
                (nearest, least_over) = (Some(schedule.clone()), worst);
            }
            // Where no order fits, the last round goes to `loosen`.
            if self.result.met || (!self.search.has_slack(waves) && round + 2 >= tuning.rounds) {
                break;
            }
            for (trace, over) in overshoot.iter().filter(|(_, over)| **over > 0) {
                margins[trace] += over + 3 * round;
            }
        }
        nearest
    }

    /// Values that pass through are spilled for the worst trace anyway, and the others may use the
    /// room that this leaves. Free accumulators are room too, and cheap to reach.
    fn loosen(&mut self) {
        let (search, limit) = (&*self.search, self.limit.registers);
        let machine = search.version.machine();
        let can_park =
            !machine.unified || search.budget(self.limit.waves).vgprs > machine.vector.allocatable;
        let parking = if can_park { machine.accumulators as i32 / 2 } else { 0 };
        let raised = limit.max(search.peak()).max(search.input_peak().min(limit.lowered(-parking)));
        let (mut schedule, limit) =
            (Schedule::default(), self.limit.with(|limit| limit.with_vectors(raised)));
        self.search.order(&mut schedule, limit, Some(self.tuning), |_| Some(0));
        let laid = self.search.version.lay_out(&schedule);
        if laid.timeline.stalled < self.result.stalled * WORTH_SPILLS {
            self.enter(&laid, None);
        }
    }

    /// Looks for hints that make a near miss fit.
    fn repack(&mut self, schedule: &Schedule) {
        let (laid, waves) = (self.search.version.lay_out(schedule), self.limit.waves);
        let Some(leader) =
            self.ranking.leader().filter(|_| self.ranking.could_win(&laid.timeline, waves))
        else {
            return;
        };
        let much_at_stake = leader.figures.cycles > HIGH_STAKES * laid.timeline.cycles(waves);
        self.enter(&laid, Some(if much_at_stake { MOST_PACKINGS } else { self.tuning.packings }));
    }

    /// Forecasts a schedule and enters it: with hints, if there are `packings` to try. Returns by
    /// how much each trace overshoots.
    fn enter(&mut self, laid: &Laid<'_>, packings: Option<u32>) -> SecondaryMap<TraceId, u32> {
        let (version, registers) =
            (&self.search.version, self.search.budget(self.limit.waves).vgprs);
        let goal = packings.map(|packings| Goal { registers, packings, pairs: None });
        let mut forecast = version.forecast(laid, self.ranking.counted_waves, goal);
        let (mut schedule, figures) = (laid.schedule.clone(), forecast.figures);
        schedule.preferred = std::mem::take(&mut forecast.allocation.preferred);
        self.ranking.enter(Candidate {
            version: self.version,
            schedule,
            figures,
            timeline: laid.timeline,
        });
        self.result.met = figures.waves >= self.limit.waves && forecast.allocation.overflow == 0;
        if self.result.met {
            return SecondaryMap::new();
        }
        let overshoot =
            version.overshoot(laid, &forecast, registers.min(version.machine().vector.allocatable));
        self.search.holes = forecast.allocation.holes;
        overshoot
    }
}
