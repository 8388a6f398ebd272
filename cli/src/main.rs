//! The `schedule-region` command.

mod args;
mod commands;
mod failure;
mod input;
mod logging;
mod output;
mod progress;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod startup;
mod table;

use std::process::ExitCode;

use commands::Cli;

fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    startup::prepare_heap();
    match Cli::from_env().unwrap_or_else(|error| error.exit()).run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}
