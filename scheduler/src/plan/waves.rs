//! The phases that choose a wave count and order the function for it.

use std::sync::Arc;

use wavesched_heuristics::{Combined, Direction};
use wavesched_pressure::Demand;

use super::attempt::attempt;
use super::schedule::Schedule;
use super::tuning::Tuning;
use super::version::{Freedom, VersionId};
use super::{Plan, transforms};
use crate::{CustomStrategy, Effort, Error, ListScheduler, Objective, Strategy};

/// Registers lost to gaps, from which counting tuples whole is worth a search.
const MANY_HOLES: u32 = 8;

/// The slowdown by half of a schedule's stalls, from which a second search is worth its time.
const MANY_STALLS: f64 = 1.15;

/// Tries the most waves that reordering reaches, more by transforms, and fewer for less stalling.
pub(super) fn seek(plan: &mut Plan<'_>, base: VersionId, tuning: Tuning) {
    let (own, effort) = (plan.searches[base].version.freedom, plan.scheduler.options.effort);
    let freedom =
        Freedom { motion: own.motion && tuning.motion, whole_tuples: tuning.whole_tuples };
    let version =
        if freedom == own { base } else { plan.commit(base, Schedule::default(), freedom) };
    let reached = plan.searches[version].reach(plan.most_waves);
    if plan.searches[version].has_slack(reached) {
        let met = descend(plan, version, reached, tuning);
        let least = met.map_or(0, |met| met + 1);
        let spills_scalars = plan.leader().figures.spilled_sgprs > 0;
        if spills_scalars || effort > Effort::Fast {
            transforms::lower_pressure(plan, version, least, tuning);
        }
    } else {
        // Where registers are short whatever the order, transforms go first, and mostly leave
        // nothing for the plain version to win.
        transforms::lower_pressure(plan, version, reached, tuning);
        if effort > Effort::Fast || plan.leader().version <= version {
            descend(plan, version, reached, tuning);
        }
    }
}

/// Tries again with more caution where the freedom of the first search has done harm: with tuples
/// counted whole if their gaps cost a wave or a spill, and without motion if the result still
/// spills or stalls much.
pub(super) fn reconsider(plan: &mut Plan<'_>, base: VersionId) {
    let (leader, tuning) = (plan.leader(), Tuning::first(plan.scheduler.options.effort));
    let (crosses_guards, waves, spills) =
        (leader.schedule.crosses_guards(), leader.figures.waves, leader.figures.spilled_vgprs > 0);
    let timeline = leader.timeline;
    let stalls = timeline.cycles(waves)
        > MANY_STALLS * timeline.with_stalls(timeline.stalled / 2.0).cycles(waves);
    let search = &plan.searches[base];
    let has_gaps = search.holes >= MANY_HOLES
        && (spills || (waves < plan.most_waves && search.has_slack(waves + 1)));
    if plan.scheduler.options.effort == Effort::Default {
        if has_gaps {
            seek(plan, base, Tuning { whole_tuples: 8, ..tuning });
        }
        if crosses_guards && (spills || stalls) {
            seek(plan, base, Tuning { motion: false, ..tuning });
        }
    }
}

/// Tries wave counts from `from` down, while fewer could still win. Returns the most that were met
/// without spills.
pub(super) fn descend(
    plan: &mut Plan<'_>,
    version: VersionId,
    from: u32,
    tuning: Tuning,
) -> Option<u32> {
    let before = plan.ranking.before;
    let input_fits = !plan.follows_pipelines() && before.spilled_vgprs + before.parked_vgprs == 0;
    let search = &mut plan.searches[version];
    let mut met = input_fits.then_some(before.waves);
    let (mut waves, mut stalled) = (from, 0.0);
    for _ in 0..tuning.levels {
        if !plan.ranking.could_win(&search.version.timeline.with_stalls(stalled), waves) {
            break;
        }
        let result = attempt(search, &mut plan.ranking, version, waves, tuning);
        met = met.max(result.met.then_some(waves));
        // More registers seldom remove more than half of the stalls that are left.
        stalled = result.stalled * if result.met { 0.5 } else { 0.25 };
        let Some(roomier) = search.roomier(waves) else { break };
        waves = roomier;
    }
    met
}

/// Enters the one schedule of a strategy that plans no wave count.
pub(super) fn order_by_name(plan: &mut Plan<'_>, base: VersionId) -> Result<(), Error> {
    let options = &plan.scheduler.options;
    let aim = options.waves.map_or(plan.ranking.before.waves, |_| plan.most_waves);
    let keeps_waves = options.waves.is_some() || options.objective == Objective::Occupancy;
    let (search, mut schedule) = (&mut plan.searches[base], Schedule::default());
    match options.strategy {
        Strategy::MinReg => {
            let limit = search.limit(1).with(|registers| registers.with_vectors(Demand::ZERO));
            search.order(&mut schedule, limit, None, |_| Some(0));
        }
        Strategy::Ilp => {
            let limit = search.limit(if keeps_waves { aim } else { 1 });
            search.order(&mut schedule, limit, Some(Tuning::first(options.effort)), |_| Some(0));
        }
        Strategy::List => {
            let list = |direction| {
                Arc::new(ListScheduler { heuristic: Combined::default(), direction })
                    as Arc<dyn CustomStrategy>
            };
            schedule =
                search.order_by(&[Direction::BottomUp, Direction::TopDown].map(list), aim)?;
        }
        Strategy::Source | Strategy::Auto | Strategy::MaxOccupancy => {}
    }
    plan.enter(base, schedule);
    if keeps_waves && plan.leader().figures.waves < aim.min(plan.ranking.before.waves) {
        plan.enter(base, Schedule::default());
    }
    Ok(())
}
