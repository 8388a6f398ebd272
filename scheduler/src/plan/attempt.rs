//! Arranges one version of a function for one wave count.

use super::score::{Candidate, Race};
use super::search::Search;
use super::stage::Arrangement;
use super::tuning::Tuning;
use crate::allocation::Goal;
use crate::cost::Timeline;
use crate::order::Demand;

/// Other packings seldom win back more registers than this.
const STEERABLE: u32 = 8;
/// A near miss that costs this factor in cycles is rare, and worth this many packings.
const HIGH_STAKES: f64 = 1.05;
const MOST_PACKINGS: u32 = 24;

/// How an attempt went.
pub(super) struct Attempted {
    /// Whether the count was reached with every value in its own bank.
    pub(super) met: bool,
    /// The least that any arrangement stalled.
    pub(super) stalled: f64,
}

struct Attempt<'r, 's, 'a> {
    search: &'r mut Search<'s>,
    race: &'r mut Race<'a>,
    version: usize,
    waves: u32,
    limit: Demand,
    tuning: Tuning,
    result: Attempted,
}

impl Search<'_> {
    /// Enters arrangements for `waves` waves in `race`, as those of `version`.
    pub(super) fn attempt(
        &mut self,
        waves: u32,
        tuning: Tuning,
        version: usize,
        race: &mut Race<'_>,
    ) -> Attempted {
        let (limit, result) = (
            self.limit(waves).lending_to(self.peak()),
            Attempted { met: false, stalled: f64::INFINITY },
        );
        let mut attempt = Attempt { search: self, race, version, waves, limit, tuning, result };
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
}

impl Attempt<'_, '_, '_> {
    /// Arranges, allocates on trial, and does the regions that overshoot again with fewer registers.
    /// Returns the nearest miss.
    fn tighten(&mut self) -> Option<Arrangement> {
        let (waves, tuning) = (self.waves, self.tuning);
        let mut arrangement = self.search.stage.input();
        let mut margins = vec![tuning.margin; arrangement.sources.len()];
        let mut overshoot = vec![1; margins.len()];
        let (mut nearest, mut least_over) = (None, STEERABLE + 1);
        for round in 0..tuning.rounds {
            let margin = |region: usize| (overshoot[region] > 0).then_some(margins[region]);
            let changed =
                self.search.arrange(&mut arrangement, self.limit, Some((waves, tuning)), margin);
            if round > 0 && !changed {
                break;
            }
            let timeline = if changed { self.timeline(&arrangement) } else { self.search.timeline };
            self.result.stalled = self.result.stalled.min(timeline.stalled);
            if self.race.leading().is_some_and(|leading| {
                leading.waves >= waves && !self.race.has_room(leading, &timeline, waves)
            }) {
                self.result.met = round == 0 && self.search.has_slack(waves);
                break;
            }
            overshoot = self.enter(&arrangement, timeline, Some(0));
            let worst = overshoot.iter().copied().max().unwrap_or(0);
            if (1..least_over).contains(&worst) {
                (nearest, least_over) = (Some(arrangement.clone()), worst);
            }
            // Where no order fits, the last round goes to `loosen`.
            if self.result.met || (!self.search.has_slack(waves) && round + 2 >= tuning.rounds) {
                break;
            }
            for (margin, over) in margins.iter_mut().zip(&overshoot).filter(|pair| *pair.1 > 0) {
                *margin += over + 3 * round;
            }
        }
        nearest
    }

    /// Values that pass through are spilled for the worst region anyway, and the others may use the
    /// room that this leaves. Free accumulators are room too, and cheap to reach.
    fn loosen(&mut self) {
        let (search, limit) = (&*self.search, self.limit);
        let machine = search.stage.machine();
        let can_park =
            !machine.unified || search.budget(self.waves).vgprs > machine.vector.allocatable;
        let parking = if can_park { machine.accumulators as i32 / 2 } else { 0 };
        let raised = limit.max(search.peak()).max(search.input_peak().min(limit.lowered(-parking)));
        let mut arrangement = search.stage.input();
        self.search.arrange(
            &mut arrangement,
            limit.with_vectors(raised),
            Some((self.waves, self.tuning)),
            |_| Some(0),
        );
        let timeline = self.timeline(&arrangement);
        if timeline.stalled < self.result.stalled * 0.95 {
            self.enter(&arrangement, timeline, None);
        }
    }

    /// Looks for hints that make a near miss fit.
    fn repack(&mut self, arrangement: &Arrangement) {
        let timeline = self.timeline(arrangement);
        let Some(leading) = self
            .race
            .leading()
            .filter(|&leading| self.race.has_room(leading, &timeline, self.waves))
        else {
            return;
        };
        let much_at_stake = leading.cycles > HIGH_STAKES * timeline.cycles(self.waves);
        self.enter(
            arrangement,
            timeline,
            Some(if much_at_stake { MOST_PACKINGS } else { self.tuning.packings }),
        );
    }

    fn timeline(&self, arrangement: &Arrangement) -> Timeline {
        self.search.stage.timeline(&arrangement.layout).0
    }

    /// Forecasts `arrangement` and enters it: with hints, if there are `packings` to try. Returns by
    /// how much each region overshoots, unless none does.
    fn enter(
        &mut self,
        arrangement: &Arrangement,
        timeline: Timeline,
        packings: Option<u32>,
    ) -> Vec<u32> {
        let (stage, registers) = (&self.search.stage, self.search.budget(self.waves).vgprs);
        let mut forecast = stage.forecast(
            &arrangement.layout,
            timeline,
            packings.map(|packings| Goal { registers, packings, pairs: None }),
        );
        let preferred = std::mem::take(&mut forecast.allocation.preferred);
        let (arrangement, figures) =
            (Arrangement { preferred, ..arrangement.clone() }, forecast.figures);
        self.race.consider(Candidate { version: self.version, arrangement, figures });
        self.result.met = figures.waves >= self.waves && forecast.allocation.overflow == 0;
        if self.result.met {
            return Vec::new();
        }
        let overshoot =
            stage.overshoot(&forecast, registers.min(stage.machine().vector.allocatable));
        self.search.holes = forecast.allocation.holes;
        overshoot
    }
}
