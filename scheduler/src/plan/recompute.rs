//! Makes a version of the function in which cheap values are recomputed, where that promises to end
//! spills or to gain a wave.

use std::borrow::Cow;

use tracing::debug;
use wavesched_ir::{Function, Unit};
use wavesched_passes::Rematerializer;
use wavesched_pressure::{Pressure, PressureTarget};

use super::tuning::Tuning;
use super::{Planner, finish};
use crate::{Effort, Error, Strategy};

impl Planner<'_> {
    /// Starts from version `from`, and aims at `least` waves or more.
    pub(super) fn recompute(
        &mut self,
        from: usize,
        least: u32,
        tuning: Tuning,
    ) -> Result<(), Error> {
        let options = &self.scheduler.options;
        let allowed = options.strategy == Strategy::Auto
            && options.rematerialize
            && options.regions.is_none();
        let least = least.max(self.versions[from].fewest_waves().min(self.most));
        if !allowed || least > self.most {
            return Ok(());
        }
        let mut slack = tuning.slack + self.versions[from].holes;
        for _ in 0..tuning.rounds.min(2) {
            let Some((edited, values, waves)) = self.recomputed(from, least, slack) else { break };
            let version = self.add_version(Cow::Owned(edited), tuning, waves)?;
            self.versions[version].rematerialized = values;
            let reached = self.versions[version].reach(waves);
            let met = self.descend(
                version,
                reached,
                Tuning { levels: tuning.levels.div_ceil(3), ..tuning },
            );
            // Only gaps stood in the way, so a few more values may clear it.
            let search = &self.versions[version];
            if met >= Some(waves) || !search.has_slack(waves) {
                break;
            }
            slack = slack.max(search.holes) + 2 * tuning.slack;
        }
        Ok(())
    }

    /// The edited function, the number of values recomputed in it, and the wave count to aim at.
    fn recomputed(
        &mut self,
        from: usize,
        least: u32,
        slack: u32,
    ) -> Option<(Function, usize, u32)> {
        let search = &mut self.versions[from];
        let timeline = search.timeline.with_stalls(search.timeline.stalled / 2.0);
        if !self.race.has_room(self.before, &timeline, self.most) {
            return None;
        }

        let spills = least <= search.fewest_waves();
        let lean = search.lean(search.limit(least));
        let stage = &search.stage;
        let remat = Rematerializer::new(&stage.function, &stage.liveness, stage.flow, &lean.layout);
        let mut best = None;
        for waves in (least..=self.most)
            .filter(|&waves| waves == self.most || search.budget(waves) != search.budget(waves + 1))
        {
            let budget = search.budget(waves);
            // Accumulators can take a little of what the first bank cannot, but each use then costs a move.
            let vectors = budget
                .vgprs
                .min(stage.machine().vector.allocatable + stage.machine().vector.budget / 8);
            let target = PressureTarget::from_limits(
                stage.machine(),
                Pressure::default(),
                budget.sgprs,
                vectors.saturating_sub(slack),
            );
            let must = spills && waves == least;
            let plan = remat.plan(target, if must { u32::MAX } else { slack });
            debug!(
                waves,
                values = plan.values(),
                excess = plan.excess,
                cycles = plan.cycles,
                "rematerialisation plan"
            );
            let reaches = plan.excess <= slack as i32;
            let mut timeline = timeline;
            timeline.issuing += plan.cycles;
            timeline.busy[Unit::Vector as usize] += plan.cycles;
            let score = self.race.prospect(self.before, &timeline, waves);
            let pays = (reaches || must) && self.race.has_room(self.before, &timeline, waves);
            if plan.values() > 0 && pays && best.as_ref().is_none_or(|(_, _, best)| score < *best) {
                best = Some((plan, waves, score));
            }
            if !reaches || self.scheduler.options.effort == Effort::Fast {
                break;
            }
        }
        let (plan, waves, _) = best?;
        let edited = finish::commit(stage, &lean);
        let mut editor = wavesched_ir::Editor::new(&edited);
        remat.apply(&plan, &mut editor);
        Some((editor.finish().0, plan.values(), waves))
    }
}
