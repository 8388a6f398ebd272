//! The `wavesched-cc` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    wavesched_cli::wavesched_cc(std::env::args_os()).into()
}
