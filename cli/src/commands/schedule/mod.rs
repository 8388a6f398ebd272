//! The main command: schedules files, writes them, and says what was gained.

mod destinations;
mod summary;

use std::io::Write;
use std::path::{Path, PathBuf};

use tracing::info_span;
use wavesched::ScheduledModule;
use wavesched::scheduler::Scheduler;

use crate::args::{SchedulingArgs, SelectionArgs, TargetArgs};
use crate::failure::{Failure, Result};
use crate::input::{self, Input};
use crate::{output, progress};
use summary::{FileSummary, FunctionSummary};

pub const EXAMPLES: &str = "\
Examples:
  schedule-region k.mir                      Show what scheduling would gain
  schedule-region k.mir -o out.mir           Schedule MIR from llc -stop-before=machine-scheduler
  schedule-region k.mir -o k.mir --waves 4   Aim at four waves, and replace the input
  schedule-region dump/* --out-dir swapped   Schedule many files in parallel";

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// MIR files, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    inputs: Vec<PathBuf>,
    /// Write the result here, or to standard output for -; without it, only the table is printed
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write each result into this folder, under the name of its input
    #[arg(long, value_name = "FOLDER", conflicts_with = "output")]
    out_dir: Option<PathBuf>,
    /// Print JSON in place of the table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scheduling: SchedulingArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: &Args) -> Result {
    let jobs = destinations::plan(args)?;
    let scheduler = Scheduler::new(args.scheduling.options(&args.selection));
    let files = progress::map(&jobs, "files", |(path, destination)| {
        let name = input::name_of(path);
        let _span = info_span!("file", file = name).entered();
        let functions = schedule(args, &scheduler, path, destination.as_deref());
        FileSummary { functions: functions.map_err(|failure| failure.in_file(&name)), name }
    });

    let report = |out: &mut dyn Write| {
        if args.json { summary::json(&files, out) } else { summary::table(&files, out) }
    };
    let output_is_stdout = args.output.as_deref().is_some_and(input::is_standard_stream);
    let printed = if output_is_stdout { output::eprint(report) } else { output::print(report) };

    let mut failures: Vec<_> = files.into_iter().filter_map(|file| file.functions.err()).collect();
    match (failures.len(), jobs.len()) {
        (0, _) => printed,
        (_, 1) => Err(failures.remove(0)),
        (failed, all) => {
            for failure in failures {
                failure.report();
            }
            Err(Failure::new(format!("{failed} of {all} files were not scheduled")))
        }
    }
}

fn schedule(
    args: &Args,
    scheduler: &Scheduler,
    path: &Path,
    destination: Option<&Path>,
) -> Result<Vec<FunctionSummary>> {
    let input = Input::read(path)?;
    let module = input.parse(&args.target)?;
    args.selection.functions(&module).map_err(|failure| failure.in_file(input.name()))?;
    let scheduled =
        ScheduledModule::new(&module, scheduler, |function| args.selection.has_function(function))?;
    if let Some(destination) = destination {
        output::write(destination, |mut out| scheduled.write(&mut out))?;
    }
    Ok(scheduled.outcomes().map(FunctionSummary::new).collect())
}
