//! The answers of the commands that look into a file, as data. Any thread may ask.

use std::io::{self, Write};
use std::path::PathBuf;

use serde_json::{Value, json};
use wavesched::MirError;
use wavesched::mir::TargetOptions;
use wavesched::pressure::Direction;
use wavesched::scheduler::Scheduler;

use crate::args::{LlcArgs, SelectionArgs, TargetArgs};
use crate::commands::explain::{self, PeakChoice};
pub use crate::commands::schedule::{figures_json, measured_json};
use crate::commands::subject::Subject;
use crate::commands::{pressure, report};
use crate::failure::Result;
use crate::input::Input;

/// Where the code is.
#[derive(Clone, Debug)]
pub enum Source {
    /// MIR, which messages call `<text>`.
    Text(String),
    /// A file of MIR or LLVM IR.
    File(PathBuf),
}

/// How to read code, and the part of it to work on.
pub struct Query {
    target: TargetArgs,
    selection: SelectionArgs,
    llc: LlcArgs,
}

impl Query {
    /// No `functions` or `regions` means all. A scheduler's own options must name the same regions.
    pub fn new(
        target: TargetOptions,
        functions: Vec<String>,
        regions: Vec<usize>,
        llc: Option<PathBuf>,
    ) -> Self {
        let TargetOptions { mtriple, mcpu, mattr, launch_lds } = target;
        Self {
            target: TargetArgs { mtriple, mcpu, mattr: Vec::from_iter(mattr), launch_lds },
            selection: SelectionArgs { function: functions, region: regions },
            llc: LlcArgs { llc },
        }
    }

    /// The scheduled MIR, and what became of each function.
    pub fn schedule(&self, source: &Source, scheduler: &Scheduler) -> Result<(String, Value)> {
        self.read(source, |subject| {
            MirError::refuse_losses(subject.module)?;
            let module = subject.schedule(scheduler)?;
            let functions = module.outcomes().map(|(function, outcome)| {
                json!({
                    "name": function.name(),
                    "gpu": function.gpu().name(),
                    "before": figures_json(&outcome.before),
                    "after": figures_json(&outcome.after),
                    "reason": outcome.reason.to_string(),
                })
            });
            Ok((text(|mut out| module.write(&mut out))?, functions.collect()))
        })
    }

    /// What `explain --json` prints.
    pub fn explain(
        &self,
        source: &Source,
        scheduler: &Scheduler,
        scheduled: bool,
        sgprs: bool,
    ) -> Result<Value> {
        self.read(source, |subject| {
            let module = subject.schedule(scheduler)?;
            Ok(explain::to_json(subject, &module, scheduler, PeakChoice { scheduled, sgprs }))
        })
    }

    /// What `pressure --json` prints.
    pub fn pressure(&self, source: &Source, direction: Direction) -> Result<String> {
        self.read(source, |subject| text(|out| pressure::write_json(subject, direction, out)))
    }

    /// The page that `report` writes.
    pub fn report(&self, source: &Source, scheduler: &Scheduler) -> Result<String> {
        self.read(source, |subject| {
            let module = subject.schedule(scheduler)?;
            text(|out| report::write_page(subject, &module, scheduler, out))
        })
    }

    fn read<T>(&self, source: &Source, work: impl FnOnce(&Subject<'_>) -> Result<T>) -> Result<T> {
        let input = source.read(&self.llc, &self.target)?;
        let module = input.parse(&self.target)?;
        let done = Subject::new(input.name(), &module, &self.selection).and_then(|it| work(&it));
        done.map_err(|failure| failure.in_file(input.name()))
    }
}

impl Source {
    fn read(&self, llc: &LlcArgs, target: &TargetArgs) -> Result<Input> {
        match self {
            Self::Text(text) => Input::from_bytes("<text>".into(), text.clone().into_bytes()),
            Self::File(path) => Input::read_any(path, llc, target),
        }
    }
}

fn text(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<String> {
    let mut bytes = Vec::new();
    write(&mut bytes)?;
    Ok(String::from_utf8(bytes)?)
}
