//! The `schedule-region` command.

mod args;
mod commands;
mod failure;
mod input;
mod logging;
mod output;
mod progress;
mod table;

use std::process::ExitCode;

use clap::Parser;

use commands::Cli;

fn main() -> ExitCode {
    match Cli::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}
