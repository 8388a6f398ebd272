//! Turns the winning arrangement into a checked outcome.

use std::sync::Arc;

use wavesched_heuristics::Budget;
use wavesched_ir::{Function, Limiter};

use super::Leader;
use super::search::Search;
use super::stage::{Arrangement, Stage};
use crate::check::check_with;
use crate::commit::Committer;
use crate::{Error, Figures, Obstacle, Outcome, Reason, RegionOutcome, Scheduler};

/// The stage's function in the order of `arrangement`.
pub(super) fn commit(stage: &Stage<'_>, arrangement: &Arrangement) -> Function {
    let mut committer = Committer::new(stage.function, &stage.liveness);
    for (index, region) in
        stage.regions.iter().enumerate().filter(|&(index, _)| arrangement.sources[index].is_some())
    {
        committer.reorder(region, &arrangement.layout.insts[stage.spans[index].clone()]);
    }
    committer.finish()
}

pub(super) fn finish(
    scheduler: &Scheduler,
    input: &Stage<'_>,
    before: Figures,
    search: &Search<'_>,
    leader: Leader,
    rematerialized: usize,
) -> Result<Outcome, Error> {
    let (stage, after) = (search.stage, leader.figures);
    let function = commit(stage, &leader.arrangement);
    check_with(input.function, &input.liveness, &function)?;

    let kept: Arc<str> = "input".into();
    let mut regions: Vec<RegionOutcome> = (leader.arrangement.sources.iter())
        .map(|source| RegionOutcome {
            source: source.as_ref().unwrap_or(&kept).clone(),
            proved_least: None,
        })
        .collect();
    search.slots.iter().for_each(|slot| regions[slot.region].proved_least = slot.proved_least);
    let reason = if rematerialized == 0 && leader.arrangement.sources.iter().all(Option::is_none) {
        Reason::InputKept
    } else if after.waves > before.waves {
        Reason::MoreWaves
    } else if after.spilled_vgprs < before.spilled_vgprs {
        Reason::FewerSpills
    } else if after.cycles < before.cycles {
        Reason::FewerCycles
    } else {
        Reason::Preferred
    };
    let obstacle = scheduler
        .options
        .waves
        .filter(|&asked| asked > after.waves)
        .map(|asked| obstacle(search, after, asked));
    Ok(Outcome { function, before, after, reason, regions, rematerialized, preferred: leader.arrangement.preferred, obstacle })
}

fn obstacle(search: &Search<'_>, after: Figures, asked: u32) -> Obstacle {
    let machine = search.stage.machine();
    let budget = Budget::for_waves(machine, asked);
    let worst = |demand: fn(crate::order::Demand) -> i32| {
        search.slots.iter().max_by_key(|slot| demand(slot.peak())).map_or(0, |slot| slot.region)
    };
    let (limiter, registers) = match after.limiter {
        _ if asked > machine.waves.ceiling => (machine.waves.limiter, None),
        Limiter::ScalarRegisters => {
            (after.limiter, Some((after.sgprs, budget.sgprs, worst(|peak| peak.scalars()))))
        }
        _ => (
            after.limiter,
            Some((
                machine.vector_registers(after.vgprs, after.agprs),
                budget.vgprs,
                worst(|peak| peak.vectors()),
            )),
        ),
    };
    Obstacle { asked, reached: after.waves, limiter, registers }
}
