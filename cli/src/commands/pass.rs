//! What the commands that run one pass over a file have in common.

use std::path::PathBuf;

use wavesched::Rewritten;
use wavesched::mir::MirFunction;

use crate::args::{SelectionArgs, TargetArgs};
use crate::failure::{Failure, Result};
use crate::input::Input;
use crate::names;
use crate::output;
use crate::table::printable;

#[derive(clap::Args)]
pub struct PassArgs {
    /// A MIR file, or - for standard input
    #[arg(value_name = "FILE")]
    input: PathBuf,
    /// Write the result here, or to standard output for -
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Only this function; may be repeated
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,
    #[command(flatten)]
    target: TargetArgs,
}

/// Runs `pass` on each selected function, writes the file, and says how many of `counted` each has.
pub fn run(args: &PassArgs, pass: fn(&MirFunction<'_>) -> Rewritten, counted: &str) -> Result {
    let input = Input::read(&args.input)?;
    let module = input.parse(&args.target)?;
    let selection = SelectionArgs { function: args.function.clone(), region: Vec::new() };
    selection.functions(&module).map_err(|failure| failure.in_file(input.name()))?;
    Failure::refuse_losses(&module).map_err(|failure| failure.in_file(input.name()))?;
    let result = |parsed: &MirFunction<'_>| match selection.has_function(parsed) {
        true => pass(parsed),
        false => Rewritten { function: parsed.function().clone(), count: 0, occupancy: None },
    };
    let results: Vec<_> = module.functions().iter().map(result).collect();
    output::write(&args.output, |mut out| Rewritten::write(&module, &results, &mut out))?;
    output::eprint(|out| {
        let pairs = module.functions().iter().zip(&results);
        pairs.filter(|(function, _)| selection.has_function(function)).try_for_each(
            |(function, result)| {
                let name = names::readable(function.name());
                writeln!(out, "{}: {counted}: {}", printable(&name), result.count)
            },
        )
    })
}
