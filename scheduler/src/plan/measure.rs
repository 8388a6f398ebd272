//! The phase in which a real allocator judges the finalists.

use tracing::debug;
use wavesched_ir::{Function, Inst, Pin};

use super::attempt::attempt;
use super::history::History;
use super::ranking::{Candidate, Ranking};
use super::schedule::Schedule;
use super::tuning::Tuning;
use super::{Plan, pairing};
use crate::{Allocator, Effort, Error, Figures, Finalist};

/// A candidate, whose own figures are the forecast, with the function that it makes.
struct Entrant {
    candidate: Candidate,
    function: Function,
    pins: Vec<(Inst, Pin)>,
}

/// An entrant, and what the allocator made of it.
type Measured = (Entrant, Figures);

impl Entrant {
    fn new(plan: &Plan<'_>, candidate: Candidate) -> Self {
        let function =
            plan.searches[candidate.version].version.committed(&candidate.schedule).0.clone();
        Self { pins: plan.pins(&History::new(plan, &candidate), &function), candidate, function }
    }

    /// Whether an allocator would get the same from both.
    fn is_like(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.function, &other.function);
        self.candidate.schedule.preferred == other.candidate.schedule.preferred
            && ours.blocks().all(|block| ours.insts(block) == theirs.insts(block))
    }
}

/// The best candidate by what `allocator` finds. Where a forecast that would have won turns out
/// wrong, its wave count is tried again with a tighter cap.
pub(super) fn best_finalist(
    plan: &mut Plan<'_>,
    allocator: &mut dyn Allocator,
) -> Result<Candidate, Error> {
    let options = &plan.scheduler.options;
    let (count, retries) = match options.effort {
        Effort::Fast => (2, 1),
        Effort::Default => (5, 2),
        Effort::Max => (40, 3),
    };
    let (plans, mut tuning) = (options.strategy.plans_waves(), Tuning::first(options.effort));
    let input_competes = plans && !plan.follows_pipelines();
    let mut entrants = finalists(plan, &[], count);
    // Measured figures compare only with measured ones, so the input goes through as well.
    let (input, chosen) =
        (Entrant::new(plan, plan.candidate(plan.input, Schedule::default())), entrants.len());
    let place = entrants.iter().position(|entrant| entrant.is_like(&input));
    entrants.extend(place.is_none().then_some(input));
    let mut measured = measure(plan, allocator, entrants)?;
    let before = measured[place.unwrap_or(chosen)].1;
    if !input_competes {
        measured.truncate(chosen);
    }
    for _ in (0..retries).filter(|_| plans) {
        let Some(&Candidate { version, figures, .. }) = broken_promise(&plan.ranking, &measured)
        else {
            break;
        };
        tuning.margin = 2 * tuning.margin + 3;
        plan.ranking.take_leader();
        attempt(&mut plan.searches[version], &mut plan.ranking, version, figures.waves, tuning);
        let entrants = finalists(plan, &measured, count.div_ceil(6));
        measured.extend(measure(plan, allocator, entrants)?);
    }
    measured.sort_by(|a, b| plan.ranking.compare(&a.1, &b.1));
    let mut entrants = Vec::new();
    for (leader, _) in measured.iter().take(count.div_ceil(6)) {
        entrants.extend(
            pairing::paired(plan, &leader.candidate).map(|paired| Entrant::new(plan, paired)),
        );
    }
    measured.extend(measure(plan, allocator, entrants)?);
    let (winner, figures) = best(&plan.ranking, &measured);
    plan.ranking.before = before;
    Ok(Candidate { figures: *figures, ..winner.candidate.clone() })
}

fn best<'m>(ranking: &Ranking<'_>, measured: &'m [Measured]) -> &'m Measured {
    measured
        .iter()
        .min_by(|a, b| ranking.compare(&a.1, &b.1))
        .expect("the first phase enters a candidate")
}

/// The first finalist that took more registers than forecast, and would have won otherwise.
fn broken_promise<'m>(ranking: &Ranking<'_>, measured: &'m [Measured]) -> Option<&'m Candidate> {
    let (leader, found) = best(ranking, measured);
    let scale = found.cycles / leader.candidate.figures.cycles;
    let broken = measured.iter().find(|(entrant, figures)| {
        let forecast = entrant.candidate.figures;
        let promised = Figures { cycles: forecast.cycles * scale, ..forecast };
        (figures.waves < forecast.waves || figures.spilled_vgprs > forecast.spilled_vgprs)
            && ranking.compare(&promised, found).is_lt()
    });
    broken.map(|(entrant, _)| &entrant.candidate)
}

fn measure(
    plan: &Plan<'_>,
    allocator: &mut dyn Allocator,
    entrants: Vec<Entrant>,
) -> Result<Vec<Measured>, Error> {
    let finalists = entrants.iter().map(|Entrant { candidate, function, pins }| Finalist {
        pins,
        function,
        preferred: &candidate.schedule.preferred,
        forecast: candidate.figures,
        most_waves: plan.ranking.counted_waves,
    });
    let figures = allocator.measure(&finalists.collect::<Vec<_>>()).map_err(Error::Allocator)?;
    if figures.len() != entrants.len() {
        return Err(Error::Allocator("the allocator did not measure each finalist".to_owned()));
    }
    let pair = |(entrant, found): (Entrant, Figures)| {
        let forecast = entrant.candidate.figures;
        debug!(
            forecast.waves,
            found.waves, forecast.spilled_vgprs, found.spilled_vgprs, found.cycles, "finalist"
        );
        (entrant, Figures { measured: true, ..found })
    };
    Ok(entrants.into_iter().zip(figures).map(pair).collect())
}

/// The `count` most promising candidates that differ from each other and from those `measured`.
fn finalists(plan: &mut Plan<'_>, measured: &[Measured], count: usize) -> Vec<Entrant> {
    let mut all = plan.ranking.take_all();
    all.sort_by(|a, b| plan.ranking.compare(&a.figures, &b.figures));
    let mut chosen: Vec<Entrant> = Vec::new();
    for (index, mut candidate) in all.into_iter().enumerate() {
        if chosen.len() == count {
            break;
        }
        // Hints also move the registers that later passes see, so every other one runs without.
        if index % 2 == 1 {
            candidate.schedule.preferred.clear();
        }
        let entrant = Entrant::new(plan, candidate);
        if !measured.iter().map(|pair| &pair.0).chain(&chosen).any(|other| other.is_like(&entrant))
        {
            chosen.push(entrant);
        }
    }
    chosen
}
