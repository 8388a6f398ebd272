//! The entry point.

use std::sync::Arc;

use wavesched_heuristics::{Direction, Heuristic};
use wavesched_ir::Function;
use wavesched_passes::Transform;

use crate::{
    Allocator, CustomObjective, CustomStrategy, Fault, ListScheduler, Options, Outcome, plan,
};

/// Why a function was not scheduled.
#[derive(Clone, PartialEq, Eq, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A caller's strategy returned something that is not a legal order.
    #[error(
        "strategy `{strategy}` gave an order of region {region} that lacks a node or breaks a dependence"
    )]
    IllegalOrder {
        /// The strategy's name.
        strategy: String,
        /// The region's index in layout order.
        region: usize,
    },
    /// [`Options::regions`] names a region that the function does not have.
    #[error("there is no region {region}: the function has {count}")]
    NoSuchRegion {
        /// The index asked for.
        region: usize,
        /// The number of regions.
        count: usize,
    },
    /// The caller's [`Allocator`] failed.
    #[error("{0}")]
    Allocator(String),
    /// The checker refused the result. That is a bug in wavesched.
    #[error("the checker refused the schedule, which is a bug in wavesched: {0}")]
    Check(#[from] Fault),
}

/// Schedules functions. It holds only settings, so many threads may share one.
///
/// Large functions use the rayon pool that the call is made in. Results never depend on it.
#[derive(Clone, Default)]
pub struct Scheduler {
    pub(crate) options: Options,
    pub(crate) strategies: Vec<Arc<dyn CustomStrategy>>,
    pub(crate) transforms: Vec<Arc<dyn Transform>>,
    pub(crate) objective: Option<Arc<dyn CustomObjective>>,
}

impl Scheduler {
    /// A scheduler with these settings.
    pub fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    /// Its settings.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Also tries a list schedule under `heuristic` for each region.
    #[must_use]
    pub fn with_heuristic(self, heuristic: impl Heuristic + 'static, direction: Direction) -> Self {
        self.with_strategy(ListScheduler { heuristic, direction })
    }

    /// Also tries the order of `strategy` for each region. With [`Strategy::Source`](crate::Strategy),
    /// only the input order competes with it.
    #[must_use]
    pub fn with_strategy(mut self, strategy: impl CustomStrategy + 'static) -> Self {
        self.strategies.push(Arc::new(strategy));
        self
    }

    /// Also tries `transform`, after the built-in ones, under the strategies that plan a wave count.
    #[must_use]
    pub fn with_transform(mut self, transform: impl Transform + 'static) -> Self {
        self.transforms.push(Arc::new(transform));
        self
    }

    /// Chooses among the candidates for the whole function by `objective`.
    #[must_use]
    pub fn with_objective(mut self, objective: impl CustomObjective + 'static) -> Self {
        self.objective = Some(Arc::new(objective));
        self
    }

    /// The best schedule of `function` that was found, once the checker has passed it.
    pub fn run(&self, function: &Function) -> Result<Outcome, Error> {
        plan::run(self, function, None)
    }

    /// Like [`run`](Self::run), but `allocator` judges the finalists, and a wave count that it
    /// misses is tried again with fewer registers. [`Outcome::after`] has its figures.
    pub fn run_with(
        &self,
        function: &Function,
        allocator: &mut dyn Allocator,
    ) -> Result<Outcome, Error> {
        plan::run(self, function, Some(allocator))
    }
}

impl std::fmt::Debug for Scheduler {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let strategies: Vec<&str> =
            self.strategies.iter().map(|strategy| strategy.name()).collect();
        f.debug_struct("Scheduler")
            .field("options", &self.options)
            .field("strategies", &strategies)
            .finish_non_exhaustive()
    }
}
