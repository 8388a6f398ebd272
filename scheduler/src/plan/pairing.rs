//! The phase that spends a schedule's spare registers on letting instructions issue in pairs.

use cranelift_entity::SecondaryMap;
use tracing::debug;
use wavesched_ir::{InstFlags, Unit};

use super::Plan;
use super::ranking::Candidate;
use super::schedule::Schedule;
use super::search::Search;
use super::tuning::Tuning;
use super::version::{Version, VersionId};
use crate::Effort;
use crate::allocation::{Goal, Pairs};
use crate::traces::TraceId;

/// The share of the vector unit's time that pairs must save to be worth hints.
const WORTH_HINTS: f64 = 0.01;
/// The share that must still be open to them for another order to be tried.
const WORTH_AN_ORDER: f64 = 0.05;
/// The registers that this order leaves for choosing banks.
const SPARE: u32 = 12;

/// A schedule's best placement for pairs.
struct Placed {
    candidate: Candidate,
    /// Whether that is another than the allocator's own.
    is_steered: bool,
    saving: f64,
    /// The candidate's cycles with the pairs issuing together.
    cycles: f64,
}

/// Replaces the leader by its form with more pairs, whose gain the score does not show.
pub(super) fn pair_leader(plan: &mut Plan<'_>) {
    if let Some(paired) = paired(plan, &plan.leader().clone()) {
        plan.ranking.take_leader();
        plan.ranking.enter(paired);
    }
}

/// `plain` with the banks, and perhaps the order, that make more pairs, if these cost no wave.
pub(super) fn paired(plan: &mut Plan<'_>, plain: &Candidate) -> Option<Candidate> {
    let (options, counted) = (&plan.scheduler.options, plan.ranking.counted_waves);
    let is_wanted = options.strategy.plans_waves()
        && options.effort > Effort::Fast
        && options.regions.is_none();
    if !is_wanted || plain.figures.spilled_vgprs > 0 {
        return None;
    }
    let search = &mut plan.searches[plain.version];
    let (busy, possible) =
        (plain.timeline.busy[Unit::Vector as usize], most_saved(&search.version));
    let (most, worthwhile) = (possible.values().sum::<f64>(), WORTH_HINTS * busy);
    if most <= worthwhile {
        return None;
    }
    let waves = plain.figures.waves.min(plan.most_waves);
    let place = |search: &Search<'_>, schedule| {
        place(search, plain.version, schedule, (waves, counted), worthwhile)
    };
    let mut best = place(search, plain.schedule.clone());

    // Many waves hide the stalls of a chain, but it takes two chains side by side to make pairs.
    let mut mixed = plain.schedule.clone();
    let tuning = Tuning { negligible: 0.0, ..Tuning::first(options.effort) };
    let margin = |trace: TraceId| (possible[trace] > worthwhile).then_some(SPARE);
    if most - best.saving >= WORTH_AN_ORDER * busy
        && search.order(&mut mixed, search.limit(waves), Some(tuning), margin)
    {
        let rival = place(search, mixed);
        let figures = rival.candidate.figures;
        if figures.waves >= waves
            && figures.spilled_vgprs == 0
            && rival.cycles <= best.cycles * (1.0 - WORTH_HINTS)
        {
            best = Placed { is_steered: true, ..rival };
        }
    }
    debug!(saving = best.saving, most, kept = best.is_steered, "pairs");
    best.is_steered.then_some(best.candidate)
}

/// For each trace, the weighted cycles saved if all that may pair did.
fn most_saved(version: &Version<'_>) -> SecondaryMap<TraceId, f64> {
    let (function, traces, mut saved) = (version.function(), &version.traces, SecondaryMap::new());
    for (span, &(trace, _)) in traces.spans.iter().zip(&traces.owners) {
        let halves = version.code.layout.insts[span.clone()]
            .iter()
            .filter(|&&inst| function.is(inst, InstFlags::PAIRS));
        let issue: f64 = halves.map(|&inst| f64::from(function.timing(inst).issue)).sum();
        saved[trace] += version.weight(trace) * issue / 2.0;
    }
    saved
}

fn place(
    search: &Search<'_>,
    id: VersionId,
    mut schedule: Schedule,
    (waves, counted): (u32, u32),
    worthwhile: f64,
) -> Placed {
    let version = &search.version;
    let laid = version.lay_out(&schedule);
    let pairs = Pairs::new(version.function(), &version.shape.flow, &laid.layout, worthwhile);
    let goal = Goal { registers: search.budget(waves).vgprs, packings: 0, pairs: Some(&pairs) };
    let forecast = version.forecast(&laid, counted, Some(goal));
    let (figures, timeline, saving) =
        (forecast.figures, laid.timeline, forecast.allocation.saving(&pairs));
    let cycles = timeline.with_vector_work(-saving).cycles(figures.waves.min(counted));
    let is_steered = forecast.allocation.is_paired;
    schedule.preferred = forecast.allocation.preferred;
    Placed {
        candidate: Candidate { version: id, schedule, figures, timeline },
        is_steered,
        saving,
        cycles,
    }
}
