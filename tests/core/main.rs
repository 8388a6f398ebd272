//! Holds the target-independent core against an interpreter and against liveness from scratch.

mod checker;
mod degenerate;
mod exact;
mod generator;
mod hints;
mod interpreter;
mod liveness;
mod naive;
mod plan;
mod schedules;

use proptest::test_runner::{Config, RngSeed};
use wavesched::scheduler::{Effort, Objective, Options, Strategy};

/// The same cases on every run. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` ask for others.
fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Every strategy at every effort, for every objective.
fn all_options() -> impl Iterator<Item = Options> {
    Strategy::ALL.iter().flat_map(|&strategy| {
        Effort::ALL.iter().flat_map(move |&effort| {
            let options =
                move |&objective| Options { strategy, effort, objective, ..Options::default() };
            Objective::ALL.iter().map(options)
        })
    })
}
