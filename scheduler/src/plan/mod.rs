//! One plan for a whole function, because its worst region sets the waves of all.
//!
//! A transform makes a new [`Version`] of the function. A [`Search`] finds schedules of one version,
//! and the [`Ranking`] keeps the best of all. Each phase adds to these, and undoes nothing.

mod attempt;
mod history;
mod invited;
mod iterative;
mod measure;
mod moves;
mod outcome;
mod pairing;
mod pins;
mod ranking;
mod schedule;
mod search;
mod transforms;
mod tuning;
mod version;
mod waves;

use std::borrow::Cow;

use cranelift_entity::PrimaryMap;
use wavesched_ir::{ControlFlow, Function, Inst, Pin};

use crate::{Allocator, Error, Outcome, Scheduler};
use history::History;
use ranking::{Candidate, Ranking};
use schedule::Schedule;
use search::Search;
use tuning::Tuning;
use version::{Analysed, Freedom, Lineage, Shape, Version, VersionId};

pub(crate) fn run(
    scheduler: &Scheduler,
    function: &Function,
    allocator: Option<&mut dyn Allocator>,
) -> Result<Outcome, Error> {
    let flow = ControlFlow::new(function);
    let shape = Shape { tour: crate::cost::tour(&flow), flow };
    let mut plan = Plan::new(scheduler, function, &shape, allocator.is_some())?;

    let base = transforms::follow_pipelines(&mut plan);
    if scheduler.options.strategy.plans_waves() {
        plan.enter(base, Schedule::default());
        for tuning in Tuning::all(scheduler.options.effort, allocator.is_some()) {
            waves::seek(&mut plan, base, tuning);
        }
        waves::reconsider(&mut plan, base);
        transforms::improve_leader(&mut plan);
    } else {
        waves::order_by_name(&mut plan, base)?;
    }
    if allocator.is_none() {
        pairing::pair_leader(&mut plan);
    }
    invited::try_callers_strategies(&mut plan)?;
    let winner = match allocator {
        Some(allocator) => measure::best_finalist(&mut plan, allocator)?,
        None => plan.leader().clone(),
    };
    outcome::checked(&plan, winner)
}

/// What the phases share.
struct Plan<'a> {
    scheduler: &'a Scheduler,
    shape: &'a Shape,
    searches: PrimaryMap<VersionId, Search<'a>>,
    ranking: Ranking<'a>,
    /// The function as it came.
    input: VersionId,
    /// The most waves worth aiming at.
    most_waves: u32,
}

impl<'a> Plan<'a> {
    fn new(
        scheduler: &'a Scheduler,
        function: &'a Function,
        shape: &'a Shape,
        keeps_all: bool,
    ) -> Result<Self, Error> {
        let (options, limits) = (&scheduler.options, &function.machine().waves);
        if let Some(chosen) = &options.regions {
            let count = function.regions().len();
            if let Some(&region) = chosen.iter().find(|&&region| region >= count) {
                return Err(Error::NoSuchRegion { region, count });
            }
        }
        let most_waves = options.waves.unwrap_or(u32::MAX).clamp(1, limits.ceiling);
        let freedom = Freedom { motion: options.allows_transforms(), whole_tuples: 0 };
        let version = Version::new(Analysed::new(Cow::Borrowed(function)), None, shape, freedom);
        let forecast = version.forecast(&version.lay_out(&Schedule::default()), most_waves, None);
        let mut search = Search::new(version, options);
        search.holes = forecast.allocation.holes;

        let before = forecast.figures;
        let counted = options.waves.unwrap_or(limits.assured.max(before.waves)).min(most_waves);
        let ranking = Ranking::new(scheduler, before, counted.max(1), keeps_all);
        let mut searches = PrimaryMap::new();
        let input = searches.push(search);
        Ok(Self { scheduler, shape, searches, ranking, input, most_waves })
    }

    fn add_version(&mut self, function: Function, lineage: Lineage, freedom: Freedom) -> VersionId {
        let version =
            Version::new(Analysed::new(Cow::Owned(function)), Some(lineage), self.shape, freedom);
        self.searches.push(Search::new(version, &self.scheduler.options))
    }

    /// A version that is `parent` in the order of `schedule`.
    fn commit(&mut self, parent: VersionId, schedule: Schedule, freedom: Freedom) -> VersionId {
        let (function, edits) = self.searches[parent].version.committed(&schedule);
        let (function, edits) = (function.clone(), edits.to_vec());
        self.add_version(function, Lineage { parent, schedule, edits, transform: None }, freedom)
    }

    /// `schedule` of `version` with its forecast.
    fn candidate(&self, version: VersionId, schedule: Schedule) -> Candidate {
        let own = &self.searches[version].version;
        if version == self.input && schedule.is_input() {
            return Candidate {
                version,
                schedule,
                figures: self.ranking.before,
                timeline: own.timeline,
            };
        }
        let laid = own.lay_out(&schedule);
        let (figures, timeline) =
            (own.forecast(&laid, self.ranking.counted_waves, None).figures, laid.timeline);
        Candidate { version, schedule, figures, timeline }
    }

    fn enter(&mut self, version: VersionId, schedule: Schedule) {
        self.ranking.enter(self.candidate(version, schedule));
    }

    fn leader(&self) -> &Candidate {
        self.ranking.leader().expect("the first phase enters a candidate")
    }

    fn follows_pipelines(&self) -> bool {
        self.searches.values().any(|search| search.version.follows_pipelines())
    }

    /// How `version` came from the input, step by step.
    fn lineage(&self, version: VersionId) -> impl Iterator<Item = &Lineage> {
        let of = |version: VersionId| self.searches[version].version.lineage.as_ref();
        let backward = std::iter::successors(of(version), move |lineage| of(lineage.parent));
        backward.collect::<Vec<_>>().into_iter().rev()
    }

    /// The pins for `function`, which `history` has led to.
    fn pins(&self, history: &History<'_>, function: &Function) -> Vec<(Inst, Pin)> {
        if !self.scheduler.options.allows_transforms() {
            return Vec::new();
        }
        let mut traces = self.searches[self.input].version.traces.all.values();
        let has_guards = traces.any(|trace| trace.joints.len() > 1);
        pins::pins(function, &self.shape.flow, has_guards, |inst| history.hides_latency(inst))
    }
}
