//! `report`: one HTML page that shows a schedule beside its input.

mod data;

use std::io::{self, Write};
use std::path::PathBuf;

use serde_json::{Value, json};
use wavesched::ScheduledModule;
use wavesched::scheduler::Scheduler;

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
        let scheduler = subject.scheduler(&args.scheduling);
        let module = subject.schedule(&scheduler)?;
        args.subject.write(&args.output, |out| write_page(subject, &module, &scheduler, out))
    })
}

/// Writes the whole page, a function at a time: as JSON values, they take many times their text.
pub fn write_page(
    subject: &Subject<'_>,
    module: &ScheduledModule<'_>,
    scheduler: &Scheduler,
    out: &mut dyn Write,
) -> io::Result<()> {
    let among = subject.selection.regions();
    // All text from the input goes through here. Without a `<`, nothing can end its element.
    let text = |value: Value| value.to_string().replace('<', "\\u003c");
    write!(out, include_str!("page.html"), style = include_str!("page.css"))?;
    let file = text(json!(subject.name));
    write!(out, r#"<script id="data" type="application/json">{{"file":{file},"functions":["#)?;
    for (index, (parsed, outcome)) in module.outcomes().enumerate() {
        let function = text(data::function(parsed, outcome, scheduler, among.as_deref()));
        write!(out, "{}{function}", if index == 0 { "" } else { "," })?;
    }
    writeln!(out, "]}}</script>\n<script>{}</script>\n</html>", include_str!("page.js"))
}
