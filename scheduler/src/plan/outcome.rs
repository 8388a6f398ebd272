//! The last phase: the winner's edits, checked and described.

use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use tracing::debug;
use wavesched_ir::{Edit, Function, Inst, InstFlags, Limiter, Region};
use wavesched_passes::{Recompute, Transform};
use wavesched_pressure::Demand;

use super::Plan;
use super::history::History;
use super::ranking::Candidate;
use super::search::Search;
use crate::check::check;
use crate::{Error, Figures, Obstacle, Outcome, Reason, RegionOutcome};

pub(super) fn checked(plan: &Plan<'_>, winner: Candidate) -> Result<Outcome, Error> {
    let (input, search) = (&plan.searches[plan.input].version, &plan.searches[winner.version]);
    let (before, after) = (plan.ranking.before, winner.figures);
    let (function, last_edits) = search.version.committed(&winner.schedule);
    let earlier = plan.lineage(winner.version).flat_map(|step| &step.edits);
    let edits: Vec<Edit> = earlier.chain(last_edits).cloned().collect();
    if !edits.is_empty() {
        check(input.function(), function)?;
    }

    let history = History::new(plan, &winner);
    let reason = if after.waves > before.waves {
        Reason::MoreWaves
    } else if after.spilled_vgprs < before.spilled_vgprs {
        Reason::FewerSpills
    } else if edits.is_empty() {
        Reason::InputKept
    } else if plan.follows_pipelines() {
        Reason::Hints
    } else if after.cycles < before.cycles {
        Reason::FewerCycles
    } else {
        Reason::Preferred
    };
    for (transform, values) in &history.transforms {
        debug!(transform = &**transform, values, "transform applied");
    }
    let asked = plan.scheduler.options.waves.filter(|&asked| asked > after.waves);
    let recomputed = history.transforms.iter().find(|(name, _)| **name == *Recompute.name());
    Ok(Outcome {
        regions: regions(&history, search, function),
        pins: plan.pins(&history, function),
        rematerialized: recomputed.map_or(0, |&(_, values)| values),
        transforms: history.transforms,
        obstacle: asked.map(|asked| obstacle(search, after, asked)),
        preferred: winner.schedule.preferred.clone(),
        function: function.clone(),
        edits,
        before,
        after,
        reason,
        score: plan.ranking.score(&after),
    })
}

fn regions(history: &History<'_>, search: &Search<'_>, function: &Function) -> Vec<RegionOutcome> {
    let (traces, input): (_, Arc<str>) = (&search.version.traces, "input".into());
    let mut proofs = SecondaryMap::<Inst, Option<u32>>::new();
    for own in search.traces().iter().filter(|own| own.proved_least.is_some()) {
        let insts = traces.insts(own.trace, &search.version.code.layout);
        insts.into_iter().for_each(|inst| proofs[inst] = own.proved_least);
    }
    let outcome = |region: &Region| {
        let mut code = region.code(function);
        let first = code.clone().next().expect("a region has an instruction");
        // A proof among the orders that keep a pipeline says nothing of the others.
        if function.has_hints() && code.any(|inst| function.is(inst, InstFlags::SEQUENCED)) {
            return RegionOutcome { source: "hints".into(), proved_least: None };
        }
        RegionOutcome {
            source: history.sources[first].unwrap_or(&input).clone(),
            proved_least: proofs[first],
        }
    };
    function.regions().iter().map(outcome).collect()
}

fn obstacle(search: &Search<'_>, after: Figures, asked: u32) -> Obstacle {
    let (machine, budget) = (search.version.machine(), search.budget(asked));
    let worst = |demand: fn(Demand) -> i32| {
        let worst = search.traces().iter().max_by_key(|own| demand(own.peak()));
        worst.map_or(0, |own| search.version.traces.all[own.trace].number)
    };
    let vectors = machine.vector_registers(after.vgprs, after.agprs);
    let (limiter, registers) = match after.limiter {
        _ if asked > machine.waves.ceiling => (machine.waves.limiter, None),
        Limiter::ScalarRegisters => {
            (after.limiter, Some((after.sgprs, budget.sgprs, worst(Demand::scalars))))
        }
        _ => (after.limiter, Some((vectors, budget.vgprs, worst(Demand::vectors)))),
    };
    Obstacle { asked, reached: after.waves, limiter, registers }
}
