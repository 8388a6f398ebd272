//! `report`: one HTML page that shows a schedule beside its input.

mod data;

use std::io::{self, Write};
use std::path::PathBuf;

use serde_json::{Value, json};
use wavesched::ScheduledModule;

use super::subject::{Subject, SubjectArgs};
use crate::args::SchedulingArgs;
use crate::failure::Result;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  schedule-region report k.mir -o report.html                       A page to open in any browser
  schedule-region report k.mir --region 3 --effort max -o loop.html   Only one region")]
pub struct Args {
    /// Write the page here, or to standard output for -
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    subject: SubjectArgs,
    #[command(flatten)]
    scheduling: SchedulingArgs,
}

pub fn run(args: &Args) -> Result {
    args.subject.read(|subject| {
        let module = subject.schedule(&args.scheduling)?;
        args.subject.write(&args.output, |out| write_page(subject, &module, out))
    })
}

/// Writes the whole page.
pub fn write_page(
    subject: &Subject<'_>,
    module: &ScheduledModule<'_>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let among = subject.selection.regions();
    let functions = module
        .outcomes()
        .map(|(parsed, outcome)| data::function(parsed, outcome, among.as_deref()));
    let data = json!({"file": subject.name, "functions": functions.collect::<Value>()});
    // All text from the input is in here. Without a `<`, nothing can end its element.
    let data = data.to_string().replace('<', "\\u003c");
    let (style, script) = (include_str!("page.css"), include_str!("page.js"));
    write!(out, include_str!("page.html"), style = style, data = data, script = script)
}
