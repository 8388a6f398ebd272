//! wavesched's commands, for the programs that install them.
//!
//! Each takes a whole command line, with the program's name first, and returns the exit code. It
//! acts as the process's `main`: call it once, before any other thread starts.

mod args;
mod commands;
mod failure;
mod input;
#[cfg(target_os = "linux")]
mod launcher;
mod logging;
mod names;
mod output;
mod progress;
pub mod query;
mod table;

use std::ffi::OsString;

use commands::Cli;
pub use failure::Failure;

/// Runs `schedule-region`.
pub fn schedule_region(words: impl IntoIterator<Item = OsString>) -> u8 {
    match Cli::from_words(Vec::from_iter(words)).unwrap_or_else(|error| error.exit()).run() {
        Ok(()) => 0,
        Err(failure) => failure.report(),
    }
}

/// Runs `wavesched-cc`. The first word must start this command again, since it stands in for the
/// linker.
pub fn wavesched_cc(words: impl IntoIterator<Item = OsString>) -> u8 {
    let words = Vec::from_iter(words);
    #[cfg(target_os = "linux")]
    let done = launcher::run(words);
    #[cfg(not(target_os = "linux"))]
    let done = Err(Failure::new(format!("{} runs only on Linux", words[0].display())));
    done.unwrap_or_else(|failure| failure.report())
}
