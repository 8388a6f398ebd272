//! Arranges one version of a function for one wave count.

use super::score::{Candidate, Race};
use super::search::Search;
use super::stage::{Arrangement, Forecast};
use super::tuning::Tuning;
use crate::allocation::Goal;

/// Other packings seldom win back more registers than this.
const STEERABLE: u32 = 8;
/// A near miss that costs this factor in cycles is rare, and worth this many packings.
const HIGH_STAKES: f64 = 1.05;
const MOST_PACKINGS: u32 = 24;

pub(super) struct Attempt {
    /// Whether the count was reached with every value in its own bank.
    pub(super) met: bool,
    /// The least that any arrangement stalled.
    pub(super) stalled: f64,
}

impl Search<'_> {
    /// Where the trial allocation overshoots, it tries again with fewer registers in those regions,
    /// and last with hints to the allocator.
    pub(super) fn attempt(
        &mut self,
        waves: u32,
        tuning: Tuning,
        version: usize,
        race: &mut Race<'_>,
    ) -> Attempt {
        let (budget, limit) = (self.budget(waves), self.limit(waves).lending_to(self.peak()));
        let goal = Goal { registers: budget.vgprs, packings: 0 };
        let is_met = |forecast: &Forecast| {
            forecast.figures.waves >= waves && forecast.allocation.overflow == 0
        };
        let enter = |race: &mut Race<'_>, arrangement: &Arrangement, forecast: &Forecast| {
            let arrangement = Arrangement {
                preferred: forecast.allocation.preferred.clone(),
                ..arrangement.clone()
            };
            race.consider(Candidate { version, arrangement, figures: forecast.figures });
        };
        let mut attempt = Attempt { met: false, stalled: f64::INFINITY };
        let mut arrangement = self.stage.input();
        let mut margins = vec![tuning.margin; self.stage.regions.len()];
        let mut overshoot = vec![1; margins.len()];
        let mut nearest: Option<(u32, Arrangement)> = None;
        for round in 0..tuning.rounds {
            let changed = self.arrange(&mut arrangement, limit, Some((waves, tuning)), |region| {
                (overshoot[region] > 0).then_some(margins[region])
            });
            if round > 0 && !changed {
                break;
            }
            let timeline =
                if changed { self.stage.timeline(&arrangement.layout).0 } else { self.timeline };
            attempt.stalled = attempt.stalled.min(timeline.stalled);
            if race.leading().is_some_and(|leading| {
                !race.has_room(leading, &timeline, waves) && leading.waves >= waves
            }) {
                attempt.met = round == 0 && self.has_slack(waves, 0);
                break;
            }
            let forecast = self.stage.forecast(&arrangement.layout, timeline, Some(goal));
            enter(race, &arrangement, &forecast);
            if is_met(&forecast) {
                attempt.met = true;
                return attempt;
            }
            self.holes = forecast.allocation.holes;
            overshoot = self
                .stage
                .overshoot(&forecast, budget.vgprs.min(self.stage.machine().vector.allocatable));
            let worst = overshoot.iter().copied().max().unwrap_or(0);
            if (1..nearest.as_ref().map_or(STEERABLE + 1, |nearest| nearest.0)).contains(&worst) {
                nearest = Some((worst, arrangement.clone()));
            }
            if !self.has_slack(waves, 0) && round + 2 >= tuning.rounds {
                break;
            }
            margins
                .iter_mut()
                .zip(&overshoot)
                .filter(|pair| *pair.1 > 0)
                .for_each(|(margin, over)| *margin += over + 3 * round);
        }
        if !self.has_slack(waves, 0) {
            // Values that pass through are spilled for the worst region anyway, and the others may
            // use the room that this leaves. Free accumulators are room too, and cheap to reach.
            let mut arrangement = self.stage.input();
            let machine = self.stage.machine();
            let parking = if budget.vgprs > machine.vector.allocatable || !machine.unified {
                machine.accumulators
            } else {
                0
            };
            let raised = limit
                .max(self.peak())
                .max(self.input_peak().min(limit.lowered(0, -(parking as i32) / 2)));
            self.arrange(
                &mut arrangement,
                limit.with_vectors(raised),
                Some((waves, tuning)),
                |_| Some(0),
            );
            let timeline = self.stage.timeline(&arrangement.layout).0;
            if timeline.stalled < attempt.stalled * 0.95 {
                enter(
                    race,
                    &arrangement,
                    &self.stage.forecast(&arrangement.layout, timeline, None),
                );
            }
        } else if let Some((_, arrangement)) = nearest.filter(|_| tuning.packings > 0) {
            let timeline = self.stage.timeline(&arrangement.layout).0;
            let much_at_stake = race
                .leading()
                .is_some_and(|leading| leading.cycles > HIGH_STAKES * timeline.cycles(waves));
            let goal = Goal {
                packings: tuning.packings.max(if much_at_stake { MOST_PACKINGS } else { 0 }),
                ..goal
            };
            if race.leading().is_none_or(|leading| race.has_room(leading, &timeline, waves)) {
                let forecast = self.stage.forecast(&arrangement.layout, timeline, Some(goal));
                enter(race, &arrangement, &forecast);
                attempt.met = is_met(&forecast);
            }
        }
        attempt
    }
}
