//! `check`: is one file a legal schedule of another?

use std::path::PathBuf;

use wavesched::Changes;

use crate::args::TargetArgs;
use crate::failure::{Failure, Result};
use crate::input::{Input, is_standard_stream};
use crate::output;
use crate::table::printable;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  schedule-region check k.mir by-hand.mir        Name the dependence that an edit broke
  my-tool k.mir | schedule-region check k.mir -   Check another tool's order")]
pub struct Args {
    /// The MIR file as it was, or - for standard input
    before: PathBuf,
    /// The MIR file in its new order, or - for standard input
    after: PathBuf,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: &Args) -> Result {
    if is_standard_stream(&args.before) && is_standard_stream(&args.after) {
        return Err(Failure::usage("only one of the two files can be standard input"));
    }
    let (before, after) = (Input::read(&args.before)?, Input::read(&args.after)?);
    let (old, new) = (before.parse(&args.target)?, after.parse(&args.target)?);
    let changes = wavesched::check_mir(&old, &new).map_err(|illegal| {
        Failure::new(format!("not a legal schedule of {}\n{illegal}", before.name()))
            .in_file(after.name())
    })?;
    output::print(|out| {
        old.functions().iter().zip(changes).try_for_each(|(function, changes)| {
            let (name, Changes { moved, recomputed }) = (printable(function.name()), changes);
            writeln!(
                out,
                "{name}: legal; instructions moved: {moved}, values recomputed: {recomputed}"
            )
        })
    })
}
