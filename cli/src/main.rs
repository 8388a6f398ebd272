//! The `schedule-region` command.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod startup;

use std::process::ExitCode;

fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    startup::prepare_heap();
    wavesched_cli::schedule_region(std::env::args_os()).into()
}
