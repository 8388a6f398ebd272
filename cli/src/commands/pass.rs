//! What the commands that run one pass over a file have in common.

use std::path::PathBuf;

use wavesched::Rewritten;
use wavesched::mir::MirFunction;

use crate::args::TargetArgs;
use crate::failure::Result;
use crate::input::Input;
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
    #[command(flatten)]
    target: TargetArgs,
}

/// Runs `pass` on each function, writes the file, and says how many of `counted` each has.
pub fn run(args: &PassArgs, pass: fn(&MirFunction<'_>) -> Rewritten, counted: &str) -> Result {
    let input = Input::read(&args.input)?;
    let module = input.parse(&args.target)?;
    let results: Vec<_> = module.functions().iter().map(pass).collect();
    output::write(&args.output, |mut out| Rewritten::write(&module, &results, &mut out))?;
    output::eprint(|out| {
        module.functions().iter().zip(&results).try_for_each(|(function, result)| {
            writeln!(out, "{}: {counted}: {}", printable(function.name()), result.count)
        })
    })
}
