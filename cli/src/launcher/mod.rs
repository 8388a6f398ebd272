//! `wavesched-cc`: a compiler launcher.
//!
//! [`driver`] asks clang which jobs a command stands for. If the compiler generates the GPU's code,
//! [`compile`] runs those jobs itself. If the linker does, clang runs them, and finds [`link`] in the
//! linker's place. Both give the module to the [`plugin`], or else to the [`backend`].

mod backend;
mod compile;
mod driver;
mod job;
mod link;
mod plugin;
mod record;
mod scratch;
mod settings;
mod summary;

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use clap::Parser;

use crate::failure::{Failure, Result};
use crate::output;
use crate::table::printable;
use job::Job;
use record::{Record, Records};
use settings::Settings;

/// Runs a HIP or OpenCL compiler, with wavesched as its instruction scheduler.
#[derive(Parser)]
#[command(
    name = "wavesched-cc",
    version,
    arg_required_else_help = true,
    after_help = "\
Examples:
  cmake -DCMAKE_HIP_COMPILER_LAUNCHER=wavesched-cc ..
  wavesched-cc clang++ -x hip --offload-arch=gfx942 -O3 -c kernel.hip
  wavesched-cc --summary build

Settings come from wavesched.toml, in the working folder or above it, and from the environment:
  WAVESCHED_EFFORT=max             fast, default or max
  WAVESCHED_WAVES='gemm=2;fft*=4'  Aim at this many waves; any setting above the line takes kernel names
  WAVESCHED_LAUNCH_LDS=32768       The bytes of LDS that the launch asks for
  WAVESCHED_OFF=1                  Keep LLVM's code
  ---
  WAVESCHED_STRICT=1               Fail where the plain compiler would have to run
  WAVESCHED_PLUGIN=PATH            The LLVM plug-in, or off"
)]
struct Cli {
    /// Sum up what was built in these folders [default: the working folder]
    #[arg(long, value_name = "FOLDER", num_args = 0.., default_missing_value = ".", conflicts_with = "command")]
    summary: Option<Vec<PathBuf>>,
    /// With --summary, list every kernel
    #[arg(long, requires = "summary")]
    all: bool,
    /// With --summary, print JSON
    #[arg(long, requires = "summary")]
    json: bool,
    /// clang or hipcc, and its arguments
    #[arg(value_name = "COMPILER", trailing_var_arg = true, required_unless_present = "summary")]
    command: Vec<OsString>,
}

/// A command that has run.
struct Built {
    code: u8,
    records: Records,
}

/// Does what `words` ask for, and returns the exit code.
pub fn run(words: Vec<OsString>) -> Result<u8> {
    if let Some(stand_in) = link::StandIn::from_words(&words) {
        return stand_in.run(&Settings::read()?);
    }
    let cli = Cli::parse_from(&words);
    if let Some(folders) = &cli.summary {
        return summary::print(folders, cli.all, cli.json).map(|()| 0);
    }
    let (command, settings) = (Job::new(cli.command), Settings::read()?);
    if settings.is_all_off() {
        return command.run();
    }
    let built = build(&words[0], &command, &settings)?;
    if built.code == 0 {
        conclude(&built.records, &settings)?;
    }
    Ok(built.code)
}

fn build(launcher: &OsString, command: &Job, settings: &Settings) -> Result<Built> {
    if let Some(obstacle) = driver::obstacle(command) {
        return plain(command, driver::may_be_for_gpu(command).then_some(obstacle));
    }
    let scratch = match scratch::folder() {
        Ok(scratch) => scratch,
        Err(error) => {
            return plain(command, Some(format!("there is no temporary folder: {error}")));
        }
    };
    let plan = match driver::Plan::new(command, scratch.path()) {
        Ok(plan) => plan,
        Err(cause) => return plain(command, driver::may_be_for_gpu(command).then_some(cause)),
    };
    if plan.jobs.iter().any(compile::generates_code) {
        return compile::replay(&plan, settings).or_else(|cause| {
            let records = plan.records_for(compile::generates_code, &Record::of_problem(cause));
            Ok(Built { code: command.run()?, records })
        });
    }
    if plan.jobs.iter().any(link::may_generate_code) {
        return link::with_stand_in(launcher, command, &plan);
    }
    let waiting = Record { waits_for_link: true, ..Record::default() };
    Ok(Built {
        code: command.run()?,
        records: plan.records_for(compile::leaves_code_to_link, &waiting),
    })
}

/// Runs `command` as it is. The `cause` is told only if that succeeds: the compiler's own errors
/// explain a failure better.
fn plain(command: &Job, cause: Option<String>) -> Result<Built> {
    let records = cause.map(|cause| (command.output(), Record::of_problem(cause)));
    Ok(Built { code: command.run()?, records: records.into_iter().collect() })
}

/// Tells of problems in one line, and keeps the records for the summary.
fn conclude(records: &Records, settings: &Settings) -> Result {
    let mut problems: Vec<_> = records.iter().flat_map(|(_, record)| &record.problems).collect();
    problems.dedup();
    if let Some(first) = problems.first() {
        let more = match problems.len() - 1 {
            0 => String::new(),
            count => format!(" (and {count} more: see `wavesched-cc --summary`)"),
        };
        if settings.strict {
            // Otherwise the next build would take them for up to date.
            let products = records.iter().filter_map(|(product, _)| product.as_ref());
            products.filter(|path| record::is_own_file(path)).try_for_each(fs::remove_file)?;
            return Err(Failure::new(format!("wavesched-cc cannot help, since {first}"))
                .help("without the setting `strict`, LLVM's own code is kept"));
        }
        let line = format!("wavesched-cc: kept LLVM's code, since {first}{more}");
        output::eprint(|out| writeln!(out, "{}", printable(&line)))?;
    }
    if settings.record
        && let Err(failure) = record::write_all(records)
    {
        output::warn(failure)?;
    }
    Ok(())
}
