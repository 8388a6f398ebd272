//! The last phase: the winner's edits, checked and described.

use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use tracing::debug;
use wavesched_ir::{Edit, Function, Inst, InstFlags, Limiter, Region};
use wavesched_passes::{Recompute, Transform};
use wavesched_pressure::Demand;

use super::Plan;
use super::ranking::Candidate;
use super::schedule::Schedule;
use super::search::Search;
use super::version::Version;
use crate::check::check;
use crate::{Error, Figures, Obstacle, Outcome, Reason, RegionOutcome};

pub(super) fn checked(plan: &Plan<'_>, winner: Candidate) -> Result<Outcome, Error> {
    let Candidate { version, schedule, figures: after, .. } = winner;
    let (input, search, before) =
        (&plan.searches[plan.input].version, &plan.searches[version], plan.ranking.before);
    let mut lineage: Vec<_> = plan.lineage(version).collect();
    lineage.reverse();
    let (function, last_edits) = search.version.commit(&schedule).finish();
    let edits: Vec<Edit> =
        lineage.iter().flat_map(|step| step.edits.iter().cloned()).chain(last_edits).collect();
    if !edits.is_empty() {
        check(input.function(), &function)?;
    }

    let mut history = History::default();
    for step in &lineage {
        history.add_schedule(&plan.searches[step.parent].version, &step.schedule);
        step.transform.iter().for_each(|(name, values)| history.add(name, *values));
    }
    history.add_schedule(&search.version, &schedule);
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
        regions: history.regions(search, &function),
        rematerialized: recomputed.map_or(0, |&(_, values)| values),
        transforms: history.transforms,
        obstacle: asked.map(|asked| obstacle(search, after, asked)),
        preferred: schedule.preferred,
        function,
        edits,
        before,
        after,
        reason,
    })
}

/// What the steps from the input to the winner did.
#[derive(Default)]
struct History<'p> {
    transforms: Vec<(Arc<str>, usize)>,
    /// What last chose the place of each instruction.
    sources: SecondaryMap<Inst, Option<&'p Arc<str>>>,
}

impl<'p> History<'p> {
    fn add(&mut self, transform: &str, values: usize) {
        match self.transforms.iter_mut().find(|(name, _)| **name == *transform) {
            Some((_, sum)) => *sum += values,
            None => self.transforms.push((transform.into(), values)),
        }
    }

    fn add_schedule(&mut self, version: &Version<'_>, schedule: &'p Schedule) {
        for (trace, order) in schedule.orders() {
            order.insts.iter().for_each(|&inst| self.sources[inst] = Some(&order.source));
            if version.freedom.motion {
                let moves = super::moves::count(version, trace, order);
                moves
                    .into_iter()
                    .filter(|&(_, count)| count > 0)
                    .for_each(|(name, count)| self.add(name, count));
            }
        }
    }

    fn regions(&self, search: &Search<'_>, function: &Function) -> Vec<RegionOutcome> {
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
                source: self.sources[first].unwrap_or(&input).clone(),
                proved_least: proofs[first],
            }
        };
        function.regions().iter().map(outcome).collect()
    }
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
