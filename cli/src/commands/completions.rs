//! `completions`: a script that completes this command in a shell.

use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;
use crate::failure::Result;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  source <(schedule-region completions bash)
  schedule-region completions zsh > ~/.zfunc/_schedule-region";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell that will read the script
    shell: Shell,
}

pub fn run(args: &Args) -> Result {
    // The generator panics if it cannot write, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "schedule-region", &mut script);
    output::print(|out| out.write_all(&script))
}
