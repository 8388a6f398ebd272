//! The phase in which the caller's strategies compete.

use super::Plan;
use super::version::Freedom;
use crate::Error;

/// Offers each region of the leader to the caller's strategies. The built-in phases never see
/// their orders, so the result can only improve.
pub(super) fn try_callers_strategies(plan: &mut Plan<'_>) -> Result<(), Error> {
    let scheduler = plan.scheduler;
    if scheduler.strategies.is_empty() {
        return Ok(());
    }
    let leader = plan.leader().clone();
    let waves = scheduler.options.waves.map_or(leader.figures.waves, |_| plan.most_waves);
    let version =
        plan.commit(leader.version, leader.schedule, Freedom { motion: false, whole_tuples: 0 });
    let schedule = plan.searches[version].order_by(&scheduler.strategies, waves)?;
    if !schedule.is_input() {
        plan.enter(version, schedule);
    }
    Ok(())
}
