//! The command line, and one module for each thing that it does.

mod completions;
mod schedule;

use clap::{Parser, Subcommand};

use crate::args::RunArgs;
use crate::failure::Result;
use crate::logging;

/// Schedules AMD GPU kernels for more waves, fewer spills and fewer stalls.
#[derive(Parser)]
#[command(
    name = "schedule-region",
    version,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true,
    after_help = schedule::EXAMPLES
)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    schedule: schedule::Args,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Print a completion script for a shell
    Completions(completions::Args),
}

impl Cli {
    /// Does what the command line asks for.
    pub fn run(&self) -> Result {
        self.run.limit_threads();
        let log = logging::start(self.run.verbose, self.run.log.as_deref())?;
        let result = match &self.command {
            None => schedule::run(&self.schedule),
            Some(Command::Completions(args)) => completions::run(args),
        };
        result.and(log.finish())
    }
}
