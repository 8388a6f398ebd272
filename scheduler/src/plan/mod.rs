//! One plan for a whole function: the wave count, what to recompute, and each region's order.

mod finish;
mod judge;
mod search;
mod slot;
mod stage;

use std::sync::Arc;

use tracing::debug;
use wavesched_heuristics::{Combined, Direction};
use wavesched_ir::{ControlFlow, Function};
use wavesched_passes::Rematerializer;
use wavesched_pressure::{Pressure, PressureTarget};

use crate::order::Demand;
use crate::{CustomStrategy, Error, Figures, ListScheduler, Outcome, Scheduler, Strategy};
use judge::Score;
use search::Search;
use stage::{Arrangement, Stage};

pub(crate) fn knob(name: &str, default: f64) -> f64 {
    static KNOBS: std::sync::OnceLock<Vec<(String, f64)>> = std::sync::OnceLock::new();
    let knobs = KNOBS.get_or_init(|| {
        std::env::var("K")
            .unwrap_or_default()
            .split(',')
            .filter_map(|k| k.split_once('='))
            .map(|(k, v)| (k.to_owned(), v.parse().unwrap()))
            .collect()
    });
    knobs.iter().find(|k| k.0 == name).map_or(default, |k| k.1)
}

/// The best arrangement of one stage so far.
struct Leader {
    arrangement: Arrangement,
    figures: Figures,
}

/// Weighs candidates against the best so far, of this stage or an earlier one.
struct Race<'a> {
    scheduler: &'a Scheduler,
    to_beat: Option<Score>,
    leader: Option<Leader>,
}

impl Race<'_> {
    fn consider(&mut self, arrangement: &Arrangement, figures: Figures) {
        let score = self.scheduler.score(&figures);
        let kept = self.to_beat.is_none_or(|best| score < best);
        let Figures { waves, vgprs, agprs, spilled_vgprs, cycles, .. } = figures;
        debug!(
            waves,
            vgprs,
            agprs,
            spilled_vgprs,
            cycles,
            kept,
            reason = "objective",
            "function candidate"
        );
        if kept {
            (self.to_beat, self.leader) =
                (Some(score), Some(Leader { arrangement: arrangement.clone(), figures }));
        }
    }

    /// Whether a schedule at `waves` waves could win if it stalled for `stalled` cycles.
    fn has_room(&self, search: &Search<'_>, like: Figures, waves: u32, stalled: f64) -> bool {
        let cycles =
            search.timeline.with_stalls(stalled).cycles(waves) * (1.0 + knob("ROOM", 0.003));
        self.to_beat.is_none_or(|best| {
            self.scheduler.score(&Figures { waves, spilled_vgprs: 0, cycles, ..like }) < best
        })
    }
}

pub(crate) fn run(scheduler: &Scheduler, function: &Function) -> Result<Outcome, Error> {
    let options = &scheduler.options;
    let flow = ControlFlow::new(function);
    let stage = Stage::new(function, &flow);
    let count = stage.regions.len();
    if let Some(&region) = options.regions.iter().flatten().find(|&&region| region >= count) {
        return Err(Error::NoSuchRegion { region, count });
    }
    let input = stage.forecast(&stage.layout, None);
    let before = input.figures;
    let mut search = Search::new(
        &stage,
        options.regions.as_deref(),
        options.effort,
        (input.timeline, input.stalls),
    );
    let mut race = Race { scheduler, to_beat: None, leader: None };
    let most = options.waves.unwrap_or(u32::MAX).clamp(1, function.machine().waves.ceiling);

    let mut strategies = scheduler.strategies.clone();
    if options.strategy == Strategy::List {
        let list = |direction| {
            Arc::new(ListScheduler { heuristic: Combined::default(), direction })
                as Arc<dyn CustomStrategy>
        };
        strategies.extend([Direction::BottomUp, Direction::TopDown].map(list));
    }
    let own = !matches!(options.strategy, Strategy::Source | Strategy::List);
    let aim = options.waves.map_or(before.waves, |_| most);
    search.invite(&strategies, aim, own)?;

    let mut recomputed = None;
    if matches!(options.strategy, Strategy::Auto | Strategy::MaxOccupancy) {
        race.consider(&stage.input(), before);
        let reached = search.reach(most);
        let met = descend(&mut search, &mut race, before, reached);
        if options.strategy == Strategy::Auto && options.rematerialize && options.regions.is_none()
        {
            recomputed = rematerialize(&mut search, &race, before, met, most);
        }
    } else {
        let (limit, waves) = match options.strategy {
            Strategy::MinReg => (Demand::ZERO.lowered(-search.limit(1).scalars() / 2, 0), None),
            Strategy::Ilp => (search.limit(1), Some(1)),
            _ => (search.limit(aim), None),
        };
        let mut arrangement = stage.input();
        if own || !strategies.is_empty() {
            search.arrange(&mut arrangement, limit, waves, |_| Some(0));
        }
        let figures = if arrangement.layout == stage.layout {
            before
        } else {
            stage.forecast(&arrangement.layout, None).figures
        };
        race.consider(&arrangement, figures);
    }

    if let Some((edited, values, waves)) = &recomputed {
        let second = Stage::new(edited, &flow);
        let mut search =
            Search::new(&second, None, options.effort, second.timeline(&second.layout));
        let mut rerun = Race { scheduler, to_beat: race.to_beat, leader: None };
        search.invite(&strategies, *waves, true)?;
        let reached = search.reach(*waves);
        search.attempt(reached, |arrangement, forecast| {
            rerun.consider(arrangement, forecast.figures)
        });
        if let Some(leader) = rerun.leader {
            return finish::finish(scheduler, &stage, before, &search, leader, *values);
        }
    }
    let leader =
        race.leader.unwrap_or_else(|| Leader { arrangement: stage.input(), figures: before });
    finish::finish(scheduler, &stage, before, &search, leader, 0)
}

/// Tries wave counts from `reached` down, while fewer could still win. Returns the most that were
/// met without spills.
fn descend(
    search: &mut Search<'_>,
    race: &mut Race<'_>,
    before: Figures,
    reached: u32,
) -> Option<u32> {
    let mut met = (before.spilled_vgprs == 0).then_some(before.waves);
    let (mut waves, mut tries) = (reached, 0);
    while tries < knob("LEVELS", 3.0) as u32 && race.has_room(search, before, waves, 0.0) {
        let mut stalled = f64::INFINITY;
        if search.attempt(waves, |arrangement, forecast| {
            stalled = stalled.min(forecast.timeline.stalled);
            race.consider(arrangement, forecast.figures);
        }) {
            met = met.max(Some(waves));
        }
        tries += 1;
        // More registers seldom remove more than half of the stalls that are left.
        let roomier = (1..waves).rev().find(|&fewer| search.budget(fewer) != search.budget(waves));
        match roomier {
            Some(fewer) if race.has_room(search, before, fewer, stalled * knob("LEFT", 0.5)) => {
                waves = fewer
            }
            _ => break,
        }
    }
    met
}

/// The function with cheap values recomputed, if that promises to end spills or gain a wave. With
/// it come the number of values and the wave count to aim at.
fn rematerialize(
    search: &mut Search<'_>,
    race: &Race<'_>,
    before: Figures,
    met: Option<u32>,
    most: u32,
) -> Option<(Function, usize, u32)> {
    let stage = search.stage;
    let machine = stage.machine();
    let first = met.map_or_else(|| search.waves_for(-Demand::NEVER, most), |met| met + 1);
    if first > most || knob("REMAT", 1.0) == 0.0 {
        return None;
    }
    let slack = knob("RSLACK", 4.0) as u32;
    let mut lean = stage.input();
    let limit = search.limit(first).lowered(0, slack as i32);
    search.arrange(&mut lean, limit, None, |_| Some(0));
    let remat = Rematerializer::new(stage.function, &stage.liveness, stage.flow, &lean.layout);
    let mut best = None;
    for waves in first..=most {
        let budget = search.budget(waves);
        if waves < most && budget == search.budget(waves + 1) {
            continue;
        }
        let plan = remat.plan(PressureTarget::from_limits(
            machine,
            Pressure::default(),
            budget.sgprs,
            budget.vgprs.saturating_sub(slack),
        ));
        debug!(
            waves,
            values = plan.values(),
            excess = plan.excess,
            cycles = plan.cycles,
            "rematerialisation plan"
        );
        let reaches = plan.excess <= slack as i32;
        let mut timeline = search.timeline.with_stalls(search.timeline.stalled * 0.5);
        timeline.issuing += plan.cycles;
        timeline.busy[wavesched_ir::Unit::Vector as usize] += plan.cycles;
        let score = race.scheduler.score(&Figures {
            waves,
            spilled_vgprs: 0,
            cycles: timeline.cycles(waves),
            ..before
        });
        let spilling = met.is_none() && best.is_none();
        if plan.values() > 0
            && (spilling || reaches && race.to_beat.is_none_or(|best| score < best))
            && best.as_ref().is_none_or(|(_, _, best)| score < *best)
        {
            best = Some((plan, waves, score));
        }
        if !reaches {
            break;
        }
    }
    let (plan, waves, _) = best?;
    let mut edited = finish::commit(stage, &lean);
    remat.apply(&plan, &mut edited).then(|| (edited, plan.values(), waves))
}
