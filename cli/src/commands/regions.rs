//! `regions`: the parts of each function that can be reordered.

use std::io::{self, Write};

use serde_json::{Value, json};
use wavesched::analysis::{RegionSummary, Survey};
use wavesched::mir::MirFunction;

use super::subject::SubjectArgs;
use crate::failure::Result;
use crate::output;
use crate::table::Align::{Left, Right};
use crate::table::Table;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  schedule-region regions k.mir                          Find the region that sets occupancy
  schedule-region regions k.mir --function gemm --json   The same for a script")]
pub struct Args {
    /// Print JSON in place of the table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    subject: SubjectArgs,
}

/// A region with its number and the line of its first instruction.
struct Row {
    index: usize,
    line: usize,
    summary: RegionSummary,
}

pub fn run(args: &Args) -> Result {
    args.subject.read(|subject| {
        let among = subject.selection.regions();
        let mut listings =
            subject.functions.iter().map(|&function| (function, rows(function, among.as_deref())));
        output::print(|out| {
            if args.json {
                return subject.write_json(listings.map(|(function, rows)| to_json(function, &rows)), out);
            }
            listings.try_for_each(|(function, rows)| {
                writeln!(out, "{}", subject.title(function))?;
                print(function, &rows, out)
            })?;
            writeln!(out, "These are live registers in the file's order. The allocator may need more: see `explain`.")
        })
    })
}

fn rows(function: &MirFunction<'_>, among: Option<&[usize]>) -> Vec<Row> {
    let survey = Survey::new(function.function());
    let all = survey.regions().iter().enumerate();
    let chosen = all.filter(|(index, _)| among.is_none_or(|among| among.contains(index)));
    let row = |(index, summary): (usize, &RegionSummary)| {
        let line = function.inst_line(survey.layout().insts[summary.span.start]);
        Row { index, line, summary: summary.clone() }
    };
    chosen.map(row).collect()
}

fn print(function: &MirFunction<'_>, rows: &[Row], out: &mut dyn Write) -> io::Result<()> {
    let numbers = ["line", "instructions", "loop depth", "VGPRs", "AGPRs", "SGPRs", "waves"];
    let start = [("  region", Right), ("block", Left)].into_iter();
    let mut table = Table::new(start.chain(numbers.map(|name| (name, Right))).chain([("", Left)]));
    for Row { index, line, summary } in rows {
        let &RegionSummary { loop_depth, vgprs, agprs, sgprs, waves, limiter, .. } = summary;
        let mark = match (summary.sets_occupancy, summary.spills) {
            (true, false) => format!("sets occupancy ({limiter})"),
            (true, true) => format!("sets occupancy ({limiter}), spills"),
            (false, true) => "spills".to_owned(),
            (false, false) => String::new(),
        };
        let block = function.block_label(summary.region.block).to_owned();
        let place = [index.to_string(), block, line.to_string(), summary.span.len().to_string()];
        let figures = [loop_depth, vgprs, agprs, sgprs, waves].map(|n| n.to_string());
        table.row(place.into_iter().chain(figures).chain([mark]));
    }
    write!(out, "{table}")?;
    let limits = function.function().machine().waves;
    if rows.iter().all(|row| row.summary.waves == limits.ceiling) {
        let (waves, limiter) = (limits.ceiling, limits.limiter);
        writeln!(
            out,
            "  None of these sets occupancy: the {limiter} limit of {waves} comes first."
        )?;
    }
    writeln!(out)
}

fn to_json(function: &MirFunction<'_>, rows: &[Row]) -> Value {
    let region = |Row { index, line, summary }: &Row| {
        json!({
            "region": index,
            "block": function.block_label(summary.region.block),
            "line": line,
            "instructions": summary.span.len(),
            "loop_depth": summary.loop_depth,
            "vgprs": summary.vgprs,
            "agprs": summary.agprs,
            "sgprs": summary.sgprs,
            "waves": summary.waves,
            "limiter": summary.limiter.to_string(),
            "sets_occupancy": summary.sets_occupancy,
            "spills": summary.spills,
        })
    };
    let regions: Value = rows.iter().map(region).collect();
    json!({"name": function.name(), "gpu": function.gpu().name(), "regions": regions})
}
