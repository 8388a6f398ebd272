//! The `schedule-region` command.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    wavesched_cli::schedule_region(std::env::args_os()).into()
}
