//! The main command: schedules files, writes them, and says what was gained.

mod file;
mod jobs;
mod summary;

use std::io::Write;
use std::path::{Path, PathBuf};

use tracing::info_span;
use wavesched::scheduler::Scheduler;

use crate::args::{LlcArgs, SchedulingArgs, SelectionArgs, TargetArgs};
use crate::failure::{Failure, Result};
use crate::{input, output, progress};
use jobs::Format;
use summary::FileSummary;
pub use summary::{figures_json, measured_json};

pub const EXAMPLES: &str = "\
Examples:
  schedule-region k.mir                      Show what scheduling would gain
  schedule-region k.mir -o out.mir           Schedule MIR from llc -stop-before=machine-scheduler
  schedule-region k.mir -o k.mir --waves 4   Aim at four waves, and replace the input
  schedule-region k.ll -o k.s                Compile LLVM IR to assembly in one step, with llc
  schedule-region dump/* --out-dir swapped   Schedule many files in parallel";

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// MIR, LLVM IR as text or bitcode, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    inputs: Vec<PathBuf>,
    /// Write the result here, or to standard output for -; without it, only the table is printed
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write each result into this folder, under the name of its input
    #[arg(long, value_name = "FOLDER", conflicts_with = "output")]
    out_dir: Option<PathBuf>,
    /// What to write [default: by the ending of -o; else mir for MIR, and asm for LLVM IR]
    #[arg(long, value_name = "FORMAT")]
    emit: Option<Format>,
    /// Put our finalists through llc's real allocator, and keep the best by what comes out
    #[arg(long)]
    with_llc: bool,
    /// Keep our code without running LLVM's scheduler to compare; it is still verified
    #[arg(long)]
    no_compare: bool,
    /// Print JSON in place of the table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scheduling: SchedulingArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    llc: LlcArgs,
}

pub fn run(args: &Args) -> Result {
    let jobs = jobs::plan(args)?;
    let scheduler = Scheduler::new(args.scheduling.options(&args.selection));
    let files = progress::map(&jobs, "files", |job| {
        let name = input::name_of(job.input);
        // A thread that waits within one file may take up another, which is no part of it.
        let _span = info_span!(parent: None, "file", file = name).entered();
        let functions = file::schedule(args, &scheduler, job);
        FileSummary { functions: functions.map_err(|failure| failure.in_file(&name)), name }
    });

    let report = |out: &mut dyn Write| {
        if args.json { summary::json(&files, out) } else { summary::table(&files, out) }
    };
    let is_stdout = |path: &Path| input::is_standard_stream(path) || path == "/dev/stdout";
    let output_is_stdout = args.output.as_deref().is_some_and(is_stdout);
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
