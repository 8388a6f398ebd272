//! `form-clauses`: keeps the inputs of each run of loads live to its end.

use super::pass::{self, PassArgs};
use crate::failure::Result;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  schedule-region form-clauses k.mir -o out.mir                 As llc -run-pass=si-form-memory-clauses
  schedule-region form-clauses k.mir -o - --mcpu gfx906 --mattr +xnack")]
pub struct Args {
    #[command(flatten)]
    pass: PassArgs,
}

pub fn run(args: &Args) -> Result {
    pass::run(&args.pass, wavesched::form_clauses, "clauses formed")
}
