//! `extract`: one region as a MIR file of its own.

use std::path::PathBuf;

use wavesched::analysis;

use super::subject::SubjectArgs;
use crate::failure::Result;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  schedule-region extract k.mir --region 3 -o loop.mir         A small file for a bug report
  schedule-region extract k.mir --region 3 | schedule-region -   Schedule that region alone")]
pub struct Args {
    /// Write the MIR here, or to standard output for -
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    #[command(flatten)]
    subject: SubjectArgs,
}

pub fn run(args: &Args) -> Result {
    args.subject.read(|subject| {
        let (function, region) = subject.one_region()?;
        let text = analysis::extract(function, region, &args.subject.target.options());
        let text = text.expect("the selection has been checked");
        args.subject.write(&args.output, |out| out.write_all(text.as_bytes()))
    })
}
