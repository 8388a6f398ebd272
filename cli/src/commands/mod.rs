//! The command line, and one module for each thing that it does.

mod check;
mod completions;
mod form_clauses;
mod pass;
mod pressure;
mod rewrite_partial_regs;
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
#[command(defer = true)]
enum Command {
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
    /// Does what the command line asks for.
    pub fn run(&self) -> Result {
        self.run.limit_threads();
        let log = logging::start(self.run.verbose, self.run.log.as_deref())?;
        let result = match &self.command {
            None => schedule::run(&self.schedule),
            Some(Command::Pressure(args)) => pressure::run(args),
            Some(Command::Check(args)) => check::run(args),
            Some(Command::FormClauses(args)) => form_clauses::run(args),
            Some(Command::RewritePartialRegs(args)) => rewrite_partial_regs::run(args),
            Some(Command::Completions(args)) => completions::run(args),
        };
        result.and(log.finish())
    }
}
