//! Turns the winning candidate into a checked outcome.

use std::sync::Arc;

use wavesched_ir::{Function, InstFlags, Limiter};

use super::Planner;
use super::score::Candidate;
use super::search::Search;
use super::stage::{Arrangement, Stage};
use crate::check::check;
use crate::commit::Committer;
use crate::order::Demand;
use crate::{Error, Figures, Obstacle, Outcome, Reason, RegionOutcome};

/// The stage's function in the order of `arrangement`.
pub(super) fn commit(stage: &Stage<'_>, arrangement: &Arrangement) -> Function {
    if arrangement.sources.iter().all(Option::is_none) {
        return stage.function.clone().into_owned();
    }
    let mut committer = Committer::new(&stage.function, &stage.liveness);
    for (index, region) in
        stage.regions.iter().enumerate().filter(|&(index, _)| arrangement.sources[index].is_some())
    {
        committer.reorder(region, &arrangement.layout.insts[stage.spans[index].clone()]);
    }
    committer.finish()
}

impl Planner<'_> {
    pub(super) fn finish(&self, winner: Candidate) -> Result<Outcome, Error> {
        let Candidate { version, arrangement, figures: after } = winner;
        let (input, search, before) =
            (&self.versions[0].stage, &self.versions[version], self.before);
        let function = commit(&search.stage, &arrangement);
        let is_input = self.base == 0
            && search.rematerialized == 0
            && arrangement.sources.iter().all(Option::is_none);
        if !is_input {
            check(&input.function, &function)?;
        }

        let outcome = |source: &Option<Arc<str>>| RegionOutcome {
            source: source.as_ref().unwrap_or(&input.names.input).clone(),
            proved_least: None,
        };
        let mut regions: Vec<RegionOutcome> = arrangement.sources.iter().map(outcome).collect();
        for slot in &search.slots {
            let (region, stage) = (&mut regions[slot.region], &search.stage);
            let mut code = stage.regions[slot.region].code(&stage.function);
            // A proof among the orders that keep a pipeline says nothing of the others.
            if self.base != 0 && code.any(|inst| stage.function.is(inst, InstFlags::SEQUENCED)) {
                region.source = "hints".into();
            } else {
                region.proved_least = slot.proved_least;
            }
        }
        let reason = if after.waves > before.waves {
            Reason::MoreWaves
        } else if after.spilled_vgprs < before.spilled_vgprs {
            Reason::FewerSpills
        } else if is_input {
            Reason::InputKept
        } else if self.base != 0 {
            Reason::Hints
        } else if after.cycles < before.cycles {
            Reason::FewerCycles
        } else {
            Reason::Preferred
        };
        let obstacle = self
            .scheduler
            .options
            .waves
            .filter(|&asked| asked > after.waves)
            .map(|asked| obstacle(search, after, asked));
        let (rematerialized, preferred) = (search.rematerialized, arrangement.preferred);
        Ok(Outcome {
            function,
            before,
            after,
            reason,
            regions,
            rematerialized,
            preferred,
            obstacle,
        })
    }
}

fn obstacle(search: &Search<'_>, after: Figures, asked: u32) -> Obstacle {
    let (machine, budget) = (search.stage.machine(), search.budget(asked));
    let worst = |demand: fn(Demand) -> i32| {
        search.slots.iter().max_by_key(|slot| demand(slot.peak())).map_or(0, |slot| slot.region)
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
