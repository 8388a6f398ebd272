//! One plan for a whole function: the wave count, what to recompute, and each region's order.

mod attempt;
mod finish;
mod pairing;
mod recompute;
mod score;
mod search;
mod slot;
mod stage;
mod tuning;
mod verify;

use std::borrow::Cow;
use std::sync::Arc;

use wavesched_heuristics::{Combined, Direction};
use wavesched_ir::{ControlFlow, Function};

use crate::order::Demand;
use crate::{
    Allocator, CustomStrategy, Effort, Error, Figures, ListScheduler, Objective, Outcome,
    Scheduler, Strategy,
};
use score::{Candidate, Race};
use search::Search;
use stage::Stage;
use tuning::Tuning;

struct Planner<'a> {
    scheduler: &'a Scheduler,
    flow: &'a ControlFlow,
    /// The input, then the functions that passes made of it.
    versions: Vec<Search<'a>>,
    /// The version that plans start from.
    base: usize,
    race: Race<'a>,
    before: Figures,
    /// The most waves worth aiming at.
    most: u32,
}

pub(crate) fn run(
    scheduler: &Scheduler,
    function: &Function,
    allocator: Option<&mut dyn Allocator>,
) -> Result<Outcome, Error> {
    let options = &scheduler.options;
    let flow = ControlFlow::new(function);
    let most = options.waves.unwrap_or(u32::MAX).clamp(1, function.machine().waves.ceiling);
    let mut input = Search::new(Stage::new(Cow::Borrowed(function), &flow, 0, most), options);
    let count = input.stage.regions.len();
    if let Some(&region) = options.regions.iter().flatten().find(|&&region| region >= count) {
        return Err(Error::NoSuchRegion { region, count });
    }
    let forecast = input.stage.forecast(&input.stage.layout, input.timeline, None);
    let before = forecast.figures;
    input.holes = forecast.allocation.holes;
    let race = Race::new(scheduler, allocator.is_some());
    let mut planner =
        Planner { scheduler, flow: &flow, versions: vec![input], base: 0, race, before, most };
    planner.follow_hints();
    planner.plan()?;
    let winner = match allocator {
        Some(allocator) => planner.verify(allocator)?,
        None => {
            let best = planner.race.take_best();
            planner.paired(&best).unwrap_or(best)
        }
    };
    planner.finish(winner)
}

impl<'a> Planner<'a> {
    /// Makes the version that follows the author's pipelines the one that plans start from.
    fn follow_hints(&mut self) {
        let (options, input) = (&self.scheduler.options, &self.versions[0]);
        let stage = &input.stage;
        let free = input.slots.iter().map(|slot| &stage.regions[slot.region]);
        if options.strategy != Strategy::Source
            && let Some(hinted) = crate::hints::follow(&stage.function, &stage.liveness, free)
        {
            self.base = self.versions.len();
            self.versions.push(Search::new(
                Stage::new(Cow::Owned(hinted), self.flow, 0, self.most),
                options,
            ));
        }
    }

    fn plan(&mut self) -> Result<(), Error> {
        let options = &self.scheduler.options;
        let aim = options.waves.map_or(self.before.waves, |_| self.most);
        let mut strategies = self.scheduler.strategies.clone();
        if options.strategy == Strategy::List {
            let list = |direction| {
                Arc::new(ListScheduler { heuristic: Combined::default(), direction })
                    as Arc<dyn CustomStrategy>
            };
            strategies.extend([Direction::BottomUp, Direction::TopDown].map(list));
        }
        let search = &mut self.versions[self.base];
        search.invite(&strategies, aim)?;
        let keeps_waves = options.waves.is_some() || options.objective == Objective::Occupancy;
        let (limit, hiding_at) = match options.strategy {
            Strategy::Auto | Strategy::MaxOccupancy => return self.explore(),
            Strategy::MinReg => (search.limit(1).with_vectors(Demand::ZERO), None),
            Strategy::Ilp if keeps_waves => (search.limit(aim), Some(aim)),
            Strategy::Ilp => (search.limit(1), Some(1)),
            Strategy::Source | Strategy::List => (search.limit(aim), None),
        };
        let mut arrangement = search.stage.input();
        if options.strategy != Strategy::Source || !strategies.is_empty() {
            let hiding = hiding_at.map(|waves| (waves, Tuning::first(options.effort)));
            search.arrange(&mut arrangement, limit, hiding, |_| Some(0));
        }
        self.enter(self.base, arrangement);
        let kept = aim.min(self.before.waves);
        if keeps_waves && self.race.leading().is_some_and(|leading| leading.waves < kept) {
            self.enter(self.base, self.versions[self.base].stage.input());
        }
        Ok(())
    }

    /// Enters `arrangement` of `version` in the race.
    fn enter(&mut self, version: usize, arrangement: stage::Arrangement) {
        let stage = &self.versions[version].stage;
        let figures = if version == 0 && arrangement.layout == stage.layout {
            self.before
        } else {
            stage.forecast(&arrangement.layout, stage.timeline(&arrangement.layout).0, None).figures
        };
        self.race.consider(Candidate { version, arrangement, figures });
    }

    /// Tries the most waves that reordering reaches, more by recomputing, and fewer for less stalling.
    fn explore(&mut self) -> Result<(), Error> {
        self.enter(self.base, self.versions[self.base].stage.input());
        let effort = self.scheduler.options.effort;
        let variations = Tuning::variations()
            .filter(|_| effort == Effort::Max)
            .take(if self.race.keeps_all() { usize::MAX } else { 0 });
        for tuning in Tuning::of(effort).iter().copied().chain(variations) {
            let mut version = self.base;
            if tuning.whole_tuples > 0 {
                let function = self.versions[self.base].stage.function.clone();
                version = self.add_version(function, tuning, self.most)?;
            }
            let reached = self.versions[version].reach(self.most);
            // Where registers are short whatever the order, recomputing goes first, and mostly
            // leaves nothing for the plain version to win.
            if self.versions[version].has_slack(reached) {
                let met = self.descend(version, reached, tuning);
                if effort > Effort::Fast {
                    self.recompute(version, met.map_or(0, |met| met + 1), tuning)?;
                }
            } else {
                self.recompute(version, reached, tuning)?;
                if effort > Effort::Fast || !self.race.is_led_after(version) {
                    self.descend(version, reached, tuning);
                }
            }
        }
        Ok(())
    }

    fn add_version(
        &mut self,
        function: Cow<'a, Function>,
        tuning: Tuning,
        waves: u32,
    ) -> Result<usize, Error> {
        let mut search = Search::new(
            Stage::new(function, self.flow, tuning.whole_tuples, self.most),
            &self.scheduler.options,
        );
        search.invite(&self.scheduler.strategies, waves)?;
        self.versions.push(search);
        Ok(self.versions.len() - 1)
    }

    /// Tries wave counts from `from` down, while fewer could still win. Returns the most that were
    /// met without spills.
    fn descend(&mut self, version: usize, from: u32, tuning: Tuning) -> Option<u32> {
        let fits = self.base == 0 && self.before.spilled_vgprs + self.before.parked_vgprs == 0;
        let mut met = fits.then_some(self.before.waves);
        let (mut waves, mut stalled) = (from, 0.0);
        for _ in 0..tuning.levels {
            let search = &mut self.versions[version];
            if !self.race.has_room(self.before, &search.timeline.with_stalls(stalled), waves) {
                break;
            }
            let result = search.attempt(waves, tuning, version, &mut self.race);
            met = met.max(result.met.then_some(waves));
            // More registers seldom remove more than half of the stalls that are left.
            stalled = result.stalled * if result.met { 0.5 } else { 0.25 };
            let Some(roomier) =
                (1..waves).rev().find(|&fewer| search.budget(fewer) != search.budget(waves))
            else {
                break;
            };
            waves = roomier;
        }
        met
    }
}
