//! The schedulers that compete.

use std::str::FromStr;

use wavesched::llc::LlvmStrategy;
use wavesched::scheduler::{Effort, Objective, Options, Strategy};

/// One way to schedule, under the name that the user gave it.
#[derive(Clone)]
pub struct Contender {
    pub name: String,
    pub method: Method,
}

#[derive(Clone)]
pub enum Method {
    /// With `with_llc`, llc judges the finalists, as it does for the main command's `--with-llc`.
    Ours {
        options: Options,
        with_llc: bool,
    },
    Llvm(LlvmStrategy),
}

impl Contender {
    pub fn llvm(strategy: LlvmStrategy) -> Self {
        Self { name: format!("llvm:{strategy}"), method: Method::Llvm(strategy) }
    }
}

impl FromStr for Contender {
    type Err = String;

    /// Reads settings joined by `+`, such as `auto+max+occupancy`.
    fn from_str(name: &str) -> Result<Self, String> {
        let (mut options, mut with_llc) = (Options::default(), false);
        for word in name.split('+').map(str::trim) {
            if let Ok(strategy) = word.parse() {
                options.strategy = strategy;
            } else if let Ok(effort) = word.parse() {
                options.effort = effort;
            } else if let Ok(objective) = word.parse() {
                options.objective = objective;
            } else if let Some(Ok(waves @ 1..)) = word.strip_prefix("waves=").map(str::parse) {
                options.waves = Some(waves);
            } else if word == "no-remat" {
                options.rematerialize = false;
            } else if word == "with-llc" {
                with_llc = true;
            } else {
                let known = Strategy::ALL.iter().map(|each| each.name());
                let known = known.chain(Effort::ALL.iter().map(|each| each.name()));
                let known: Vec<_> =
                    known.chain(Objective::ALL.iter().map(|each| each.name())).collect();
                return Err(format!(
                    "`{word}` is not one of {}, waves=N, no-remat, with-llc",
                    known.join(", ")
                ));
            }
        }
        Ok(Self { name: name.trim().to_owned(), method: Method::Ours { options, with_llc } })
    }
}
