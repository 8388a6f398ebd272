//! The command line, and one module for each thing that it does.

mod check;
mod compare;
mod completions;
mod dag;
pub mod explain;
mod extract;
mod form_clauses;
mod pass;
pub mod pressure;
mod regions;
pub mod report;
mod rewrite_partial_regs;
pub mod schedule;
pub mod subject;
mod words;

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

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
#[command(defer = true)]
enum Command {
    /// Say what limits the waves, and what is live at the peak
    Explain(explain::Args),
    /// Write an HTML page with pressure, live ranges and both orders
    Report(report::Args),
    /// Run strategies side by side on files or folders
    Compare(compare::Args),
    /// List the regions, and mark those that set occupancy
    Regions(regions::Args),
    /// Write one region as a small MIR file
    Extract(extract::Args),
    /// Write one region's dependences as a Graphviz graph
    Dag(dag::Args),
    /// Print the register pressure at each instruction, as LLVM counts it
    Pressure(pressure::Args),
    /// Say whether one file is a legal schedule of another
    Check(check::Args),
    /// Keep the inputs of each run of loads live to its end, as XNACK needs
    FormClauses(form_clauses::Args),
    /// Shrink registers that are only ever used in pieces
    RewritePartialRegs(rewrite_partial_regs::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

impl Cli {
    /// Reads a command line.
    pub fn from_words(mut words: Vec<OsString>) -> Result<Self, clap::Error> {
        let main = Self::command();
        words::settle_subcommand(&main, &mut words)?;
        Self::from_arg_matches_mut(&mut main.try_get_matches_from(words)?)
    }

    /// Does what the command line asks for.
    pub fn run(&self) -> Result {
        self.run.limit_threads();
        let log = logging::start(self.run.verbose, self.run.log.as_deref())?;
        let result = match &self.command {
            None => schedule::run(&self.schedule),
            Some(Command::Explain(args)) => explain::run(args),
            Some(Command::Report(args)) => report::run(args),
            Some(Command::Compare(args)) => compare::run(args),
            Some(Command::Regions(args)) => regions::run(args),
            Some(Command::Extract(args)) => extract::run(args),
            Some(Command::Dag(args)) => dag::run(args),
            Some(Command::Pressure(args)) => pressure::run(args),
            Some(Command::Check(args)) => check::run(args),
            Some(Command::FormClauses(args)) => form_clauses::run(args),
            Some(Command::RewritePartialRegs(args)) => rewrite_partial_regs::run(args),
            Some(Command::Completions(args)) => completions::run(args),
        };
        result.and(log.finish())
    }
}
