//! `rewrite-partial-regs`: shrinks registers that are only ever used in pieces.

use super::pass::{self, PassArgs};
use crate::failure::Result;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  schedule-region rewrite-partial-regs k.mir -o out.mir   As llc -run-pass=rewrite-partial-reg-uses")]
pub struct Args {
    #[command(flatten)]
    pass: PassArgs,
}

pub fn run(args: &Args) -> Result {
    pass::run(&args.pass, wavesched::rewrite_partial_regs, "registers shrunk")
}
