//! What scheduling gained, as a table or as JSON.

use std::io::{self, Write};

use serde_json::{Value, json};
use wavesched::finish::{FunctionReport, Kept, Measured, Usage};
use wavesched::mir::MirFunction;
use wavesched::scheduler::{Figures, Obstacle, Outcome, Reason};

use crate::failure::Result;
use crate::names;
use crate::table::Align::{Left, Right};
use crate::table::{Table, printable};

/// What became of one input.
pub struct FileSummary {
    pub name: String,
    pub functions: Result<Vec<FunctionSummary>>,
}

/// What became of one function. It outlives the text of its file.
pub struct FunctionSummary {
    name: String,
    gpu: &'static str,
    unknown_opcodes: Vec<String>,
    /// `None` if our route failed.
    schedule: Option<Schedule>,
    /// `None` unless llc finished the compile.
    compiled: Option<Compiled>,
}

/// An outcome without its code.
struct Schedule {
    before: Figures,
    after: Figures,
    reason: Reason,
    rematerialized: usize,
    obstacle: Option<Obstacle>,
    regions: usize,
    /// Regions, each with the fewest vector registers that any order of it needs.
    proved: Vec<(usize, u32)>,
}

/// The final code after LLVM's schedule and after ours, and which was written.
struct Compiled {
    llvm: Option<Measured>,
    ours: Option<Measured>,
    kept: Kept,
}

impl Compiled {
    /// The waves and spills in which ours is worse, each with both figures.
    fn losses(&self) -> Vec<String> {
        let Some((llvm, ours)) = self.llvm.zip(self.ours) else { return Vec::new() };
        let more = |ours, llvm| (ours > llvm).then_some((ours, llvm));
        let all = [
            ("waves", (ours.waves < llvm.waves).then_some((ours.waves, llvm.waves))),
            ("spilled VGPRs", more(ours.usage.spilled_vgprs, llvm.usage.spilled_vgprs)),
            ("spilled SGPRs", more(ours.usage.spilled_sgprs, llvm.usage.spilled_sgprs)),
        ];
        let words = |(name, pair): (&str, Option<(u32, u32)>)| {
            pair.map(|(ours, llvm)| format!("{name} ({ours} against {llvm})"))
        };
        all.into_iter().filter_map(words).collect()
    }

    /// The result, where the real figures say more than the forecast does.
    fn verdict(&self) -> Option<String> {
        let losses = self.losses().join(" and ");
        match self.kept {
            Kept::Llvm(_) => Some(self.kept.to_string()),
            Kept::Ours => (!losses.is_empty())
                .then(|| format!("kept our code, though it is worse than LLVM's own in {losses}")),
        }
    }

    fn to_json(&self) -> Value {
        json!({
            "llvm": self.llvm.as_ref().map(measured_json),
            "wavesched": self.ours.as_ref().map(measured_json),
            "worse": !self.losses().is_empty(),
            "kept": if self.kept == Kept::Ours { "wavesched" } else { "llvm" },
            "why": self.kept.why().map(ToString::to_string),
        })
    }
}

impl Schedule {
    fn new(outcome: &Outcome) -> Self {
        let regions = outcome.regions.iter().enumerate();
        Self {
            before: outcome.before,
            after: outcome.after,
            reason: outcome.reason,
            rematerialized: outcome.rematerialized,
            obstacle: outcome.obstacle,
            regions: outcome.regions.len(),
            proved: regions.filter_map(|(at, region)| Some((at, region.proved_least?))).collect(),
        }
    }

    /// Prints why it won against the input order, under this label, and what else is known of it.
    fn print(&self, label: &str, out: &mut dyn Write) -> io::Result<()> {
        let reason = self.reason;
        match self.rematerialized {
            0 => writeln!(out, "  {label}: {reason}."),
            1 => writeln!(out, "  {label}: {reason}, with 1 value sunk or recomputed."),
            values => {
                writeln!(out, "  {label}: {reason}, with {values} values sunk or recomputed.")
            }
        }?;
        if let Some(obstacle) = self.obstacle {
            writeln!(out, "  {obstacle}.")?;
        }
        if !self.proved.is_empty() {
            const LISTED: usize = 8;
            let proved = self.proved.iter().take(LISTED);
            let listed: Vec<_> =
                proved.map(|(at, least)| format!("{least} in region {at}")).collect();
            let more = if self.proved.len() > LISTED { ", ..." } else { "" };
            let (count, all, listed) = (self.proved.len(), self.regions, listed.join(", "));
            writeln!(
                out,
                "  Least VGPR pressure proved in {count} of {all} regions: {listed}{more}"
            )?;
        }
        Ok(())
    }
}

impl FunctionSummary {
    pub fn scheduled((function, outcome): (&MirFunction<'_>, &Outcome)) -> Self {
        Self {
            name: function.name().to_owned(),
            gpu: function.gpu().name(),
            unknown_opcodes: function.unknown_opcodes().iter().map(|&name| name.into()).collect(),
            schedule: Some(Schedule::new(outcome)),
            compiled: None,
        }
    }

    pub fn finished(report: FunctionReport) -> Self {
        let FunctionReport { name, gpu, kept, llvm, ours, outcome, unknown_opcodes, .. } = report;
        let (schedule, compiled) =
            (outcome.as_ref().map(Schedule::new), Some(Compiled { llvm, ours, kept }));
        Self { name, gpu, unknown_opcodes, schedule, compiled }
    }

    fn print(&self, file: &str, out: &mut dyn Write) -> io::Result<()> {
        let place =
            if self.gpu.is_empty() { file.to_owned() } else { format!("{}, {file}", self.gpu) };
        writeln!(out, "{} ({})", printable(&names::readable(&self.name)), printable(&place))?;
        let mut table = Table::new([
            ("", Left),
            ("waves", Right),
            ("limited by", Left),
            ("VGPRs", Right),
            ("AGPRs", Right),
            ("SGPRs", Right),
            ("spilled VGPRs", Right),
            ("spilled SGPRs", Right),
            ("cycles", Right),
        ]);
        if let Some(schedule) = &self.schedule {
            table.row(forecast_row("  before", &schedule.before));
            table.row(forecast_row("  after", &schedule.after));
        }
        let rows = self.compiled.iter().flat_map(|compiled| {
            [("  llc, its own order", compiled.llvm), ("  llc, our order", compiled.ours)]
        });
        for row in rows.filter_map(|(label, code)| Some(compiled_row(label, code?))) {
            table.row(row);
        }
        write!(out, "{table}")?;
        let verdict = self.compiled.as_ref().and_then(Compiled::verdict);
        if let Some(verdict) = &verdict {
            writeln!(out, "  Result: {}.", printable(verdict))?;
        }
        if let Some(schedule) = &self.schedule {
            schedule
                .print(if verdict.is_some() { "Against the input order" } else { "Result" }, out)?;
        }
        if !self.unknown_opcodes.is_empty() {
            let names = self.unknown_opcodes.join(", ");
            writeln!(out, "  Unknown opcodes, left in place: {}", printable(&names))?;
        }
        writeln!(out)
    }

    fn to_json(&self) -> Value {
        let schedule = self.schedule.as_ref();
        let proved = schedule.iter().flat_map(|schedule| &schedule.proved);
        let proved = proved.map(|(at, least)| json!({"region": at, "vgprs": least}));
        json!({
            "name": self.name,
            "gpu": self.gpu,
            "before": schedule.map(|schedule| figures_json(&schedule.before)),
            "after": schedule.map(|schedule| figures_json(&schedule.after)),
            "reason": schedule.map(|schedule| schedule.reason.to_string()),
            "rematerialized": schedule.map(|schedule| schedule.rematerialized),
            "obstacle": schedule.and_then(|schedule| Some(schedule.obstacle?.to_string())),
            "regions": schedule.map(|schedule| schedule.regions),
            "proved_least": proved.collect::<Value>(),
            "unknown_opcodes": self.unknown_opcodes,
            "compiled": self.compiled.as_ref().map(Compiled::to_json),
        })
    }
}

fn forecast_row(label: &str, figures: &Figures) -> impl Iterator<Item = String> {
    let registers = [figures.vgprs, figures.agprs, figures.sgprs].map(|n| n.to_string());
    let spills = [
        (figures.spilled_vgprs, figures.spilled_vgprs_in_loops),
        (figures.spilled_sgprs, figures.spilled_sgprs_in_loops),
    ];
    let spills = spills.map(|(all, in_loops)| match in_loops {
        0 => all.to_string(),
        _ => format!("{all} ({in_loops} in loops)"),
    });
    let start = [label.to_owned(), figures.waves.to_string(), figures.limiter.to_string()];
    start.into_iter().chain(registers).chain(spills).chain([whole(figures.cycles).to_string()])
}

fn compiled_row(label: &str, code: Measured) -> impl Iterator<Item = String> {
    let Usage { vgprs, agprs, sgprs, spilled_vgprs, spilled_sgprs, .. } = code.usage;
    let registers = [vgprs, agprs, sgprs, spilled_vgprs, spilled_sgprs].map(|n| n.to_string());
    let start = [label.to_owned(), code.waves.to_string(), String::new()];
    start
        .into_iter()
        .chain(registers)
        .chain((code.cycles > 0.0).then(|| whole(code.cycles).to_string()))
}

fn whole(cycles: f64) -> u64 {
    cycles.round() as u64
}

/// A forecast as JSON.
pub fn figures_json(figures: &Figures) -> Value {
    json!({
        "waves": figures.waves,
        "limiter": figures.limiter.to_string(),
        "vgprs": figures.vgprs,
        "agprs": figures.agprs,
        "sgprs": figures.sgprs,
        "spilled_vgprs": figures.spilled_vgprs,
        "spilled_vgprs_in_loops": figures.spilled_vgprs_in_loops,
        "spilled_sgprs": figures.spilled_sgprs,
        "spilled_sgprs_in_loops": figures.spilled_sgprs_in_loops,
        "cycles": whole(figures.cycles),
        "measured": figures.measured,
    })
}

/// The figures of final code as JSON.
pub fn measured_json(&Measured { usage, waves, cycles, .. }: &Measured) -> Value {
    json!({
        "waves": waves,
        "vgprs": usage.vgprs,
        "agprs": usage.agprs,
        "sgprs": usage.sgprs,
        "spilled_vgprs": usage.spilled_vgprs,
        "spilled_sgprs": usage.spilled_sgprs,
        "cycles": whole(cycles),
    })
}

/// Prints a table for each function that was scheduled.
pub fn table(files: &[FileSummary], out: &mut dyn Write) -> io::Result<()> {
    for file in files {
        file.functions.iter().flatten().try_for_each(|function| function.print(&file.name, out))?;
    }
    let functions = || files.iter().flat_map(|file| file.functions.iter().flatten());
    let schedules = || functions().flat_map(|function| &function.schedule);
    if schedules().any(|schedule| schedule.after.measured) {
        writeln!(out, "Before and after are from llc, and cycles are modelled, not timed.")?;
    } else if schedules().next().is_some() {
        writeln!(out, "Before and after are forecasts, and cycles are modelled, not timed.")?;
    }
    if functions().any(|function| function.compiled.is_some()) {
        writeln!(
            out,
            "The llc rows are of the final code. Their SGPRs include those that the hardware adds."
        )?;
    }
    Ok(())
}

/// Prints one JSON object that covers every file, also those that failed.
pub fn json(files: &[FileSummary], out: &mut dyn Write) -> io::Result<()> {
    let files = files.iter().map(|file| match &file.functions {
        Ok(functions) => {
            let functions: Value = functions.iter().map(FunctionSummary::to_json).collect();
            json!({"file": file.name, "functions": functions})
        }
        Err(failure) => json!({"file": file.name, "error": failure.to_string()}),
    });
    writeln!(out, "{:#}", json!({"files": files.collect::<Value>()}))
}
