//! `pressure`: the register pressure at each instruction.

use std::io::{self, Write};
use std::path::PathBuf;

use serde_json::{Value, json};
use wavesched::PressureReport;
use wavesched::ir::{Lanes, Reg};
use wavesched::mir::MirFunction;
use wavesched::pressure::{BlockReport, Direction, InstPressure, Mismatch, Pressure};

use super::subject::Subject;
use crate::args::{SelectionArgs, TargetArgs};
use crate::failure::Result;
use crate::input::Input;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  schedule-region pressure k.mir              As llc -run-pass=amdgpu-print-rp
  schedule-region pressure k.mir --downward   Count dying inputs beside the results
  schedule-region pressure k.mir --region 3   Only the block that holds region 3")]
pub struct Args {
    /// A MIR file, or - for standard input
    #[arg(value_name = "FILE")]
    input: PathBuf,
    /// Use the downward tracker, for which no result shares a register with a dying input
    #[arg(long)]
    downward: bool,
    /// Print JSON in place of the text
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: &Args) -> Result {
    let input = Input::read(&args.input)?;
    let module = input.parse(&args.target)?;
    let subject = Subject::new(input.name(), &module, &args.selection)
        .map_err(|failure| failure.in_file(input.name()))?;
    let direction = if args.downward { Direction::Downward } else { Direction::Upward };
    output::print(|out| match args.json {
        true => write_json(&subject, direction, out),
        false => reports(&subject, direction).try_for_each(|(_, report)| report.write(out)),
    })
}

fn reports<'a>(
    subject: &'a Subject<'a>,
    direction: Direction,
) -> impl Iterator<Item = (&'a MirFunction<'a>, PressureReport<'a>)> {
    subject.functions.iter().map(move |&function| {
        let mut report = PressureReport::new(function, direction);
        if let Some(chosen) = subject.selection.regions() {
            let regions = function.function().regions();
            report = report.only(chosen.into_iter().map(|region| regions[region].block));
        }
        (function, report)
    })
}

/// Writes block by block, since the live sets of a long function add up to a lot.
pub fn write_json(
    subject: &Subject<'_>,
    direction: Direction,
    out: &mut dyn Write,
) -> io::Result<()> {
    write_list(reports(subject, direction), out, |(function, report), out| {
        write!(out, r#"{{"function":{},"blocks":"#, json!(function.name()))?;
        write_list(report.blocks(), out, |block, out| {
            Ok(serde_json::to_writer(out, &block_json(function, &block))?)
        })?;
        write!(out, "}}")
    })?;
    writeln!(out)
}

fn write_list<T>(
    items: impl Iterator<Item = T>,
    out: &mut dyn Write,
    write: impl Fn(T, &mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    write!(out, "[")?;
    for (index, item) in items.enumerate() {
        writeln!(out, "{}", if index == 0 { "" } else { "," })?;
        write(item, out)?;
    }
    write!(out, "]")
}

fn block_json(function: &MirFunction<'_>, report: &BlockReport) -> Value {
    let figures = |pressure: Pressure| json!({"sgprs": pressure.sgprs(), "vgprs": pressure.vgprs(), "agprs": pressure.agprs()});
    let set = |set: &[(Reg, Lanes)]| -> Value {
        set.iter().map(|&(reg, lanes)| (function.reg_name(reg), lanes.to_string())).collect()
    };
    let row = |row: &InstPressure| {
        json!({
            "line": function.inst_line(row.inst),
            "text": function.inst_text(row.inst),
            "before": figures(row.before),
            "at": figures(row.at),
        })
    };
    let mismatch = |found: &Mismatch| {
        json!({
            "register": function.reg_name(found.reg),
            "tracked": found.tracked.to_string(),
            "live": found.live.to_string(),
        })
    };
    Value::from_iter([
        ("label", function.block_label(report.block).into()),
        ("live_in", set(&report.live_in)),
        ("instructions", report.insts.iter().map(row).collect()),
        ("end", figures(report.end)),
        ("live_out", set(&report.live_out)),
        ("live_through", set(&report.live_through)),
        ("through", figures(report.through)),
        ("mismatches", report.mismatches.iter().map(mismatch).collect()),
    ])
}
