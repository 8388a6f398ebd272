//! `check`: is one file a legal schedule of another?

use std::path::PathBuf;

use wavesched::Changes;
use wavesched::mir::MirFunction;

use crate::args::{SelectionArgs, TargetArgs};
use crate::failure::{Failure, Result};
use crate::input::{Input, is_standard_stream};
use crate::names;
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
    /// Only this function; may be repeated
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: &Args) -> Result {
    if is_standard_stream(&args.before) && is_standard_stream(&args.after) {
        return Err(Failure::usage("only one of the two files can be standard input"));
    }
    let (before, after) = (Input::read(&args.before)?, Input::read(&args.after)?);
    let (old, new) = (before.parse(&args.target)?, after.parse(&args.target)?);
    let selection = SelectionArgs { function: args.function.clone(), region: Vec::new() };
    let functions = selection.functions(&old).map_err(|failure| failure.in_file(before.name()))?;
    let others = selection.functions(&new).map_err(|failure| failure.in_file(after.name()))?;
    let check = |function: &&MirFunction<'_>| {
        let other = others.iter().find(|other| other.name() == function.name());
        Changes::between(function, other.expect("both files have each selected name"))
    };
    let changes = match args.function.is_empty() {
        true => wavesched::check_mir(&old, &new),
        false => functions.iter().map(check).collect(),
    };
    let changes = changes.map_err(|illegal| {
        Failure::new(format!("not a legal schedule of {}\n{illegal}", before.name()))
            .in_file(after.name())
    })?;
    output::print(|out| {
        functions.iter().zip(changes).try_for_each(|(function, changes)| {
            let name = names::readable(function.name());
            writeln!(out, "{}: legal; {}", printable(&name), counts(changes))
        })
    })
}

fn counts(changes: Changes) -> String {
    let Changes { moved, between_blocks, recomputed, copies, narrowed, prefetched } = changes;
    let rarer = [
        ("moved between blocks", between_blocks),
        ("copies added", copies),
        ("loads narrowed", narrowed),
        ("loads prefetched", prefetched),
    ];
    let start = format!("instructions moved: {moved}, values recomputed: {recomputed}");
    let rarer = rarer.into_iter().filter(|&(_, count)| count > 0);
    rarer.fold(start, |text, (what, count)| format!("{text}, {what}: {count}"))
}
