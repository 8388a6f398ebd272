//! What scheduling gained, as a table or as JSON.

use std::io::{self, Write};

use serde_json::{Value, json};
use wavesched::mir::MirFunction;
use wavesched::scheduler::{Figures, Obstacle, Outcome, Reason};

use crate::failure::Result;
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
    before: Figures,
    after: Figures,
    reason: Reason,
    rematerialized: usize,
    obstacle: Option<Obstacle>,
    regions: usize,
    /// Regions, each with the fewest vector registers that any order of it needs.
    proved: Vec<(usize, u32)>,
    unknown_opcodes: Vec<String>,
}

impl FunctionSummary {
    pub fn new((function, outcome): (&MirFunction<'_>, &Outcome)) -> Self {
        let regions = outcome.regions.iter().enumerate();
        Self {
            name: function.name().to_owned(),
            gpu: function.gpu().name(),
            before: outcome.before,
            after: outcome.after,
            reason: outcome.reason,
            rematerialized: outcome.rematerialized,
            obstacle: outcome.obstacle,
            regions: outcome.regions.len(),
            proved: regions.filter_map(|(at, region)| Some((at, region.proved_least?))).collect(),
            unknown_opcodes: function.unknown_opcodes().iter().map(|&name| name.into()).collect(),
        }
    }

    fn print(&self, file: &str, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{} ({}, {})", printable(&self.name), self.gpu, printable(file))?;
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
        for (label, figures) in [("  before", &self.before), ("  after", &self.after)] {
            table.row([
                label.to_owned(),
                figures.waves.to_string(),
                figures.limiter.to_string(),
                figures.vgprs.to_string(),
                figures.agprs.to_string(),
                figures.sgprs.to_string(),
                figures.spilled_vgprs.to_string(),
                figures.spilled_sgprs.to_string(),
                whole(figures.cycles).to_string(),
            ]);
        }
        write!(out, "{table}  Result: {}", self.reason)?;
        match self.rematerialized {
            0 => writeln!(out, ".")?,
            1 => writeln!(out, ", with 1 value sunk or recomputed.")?,
            values => writeln!(out, ", with {values} values sunk or recomputed.")?,
        }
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
        if !self.unknown_opcodes.is_empty() {
            let names = self.unknown_opcodes.join(", ");
            writeln!(out, "  Unknown opcodes, left in place: {}", printable(&names))?;
        }
        writeln!(out)
    }

    fn to_json(&self) -> Value {
        let proved = self.proved.iter().map(|(at, least)| json!({"region": at, "vgprs": least}));
        json!({
            "name": self.name,
            "gpu": self.gpu,
            "before": figures_json(&self.before),
            "after": figures_json(&self.after),
            "reason": self.reason.to_string(),
            "rematerialized": self.rematerialized,
            "obstacle": self.obstacle.map(|obstacle| obstacle.to_string()),
            "regions": self.regions,
            "proved_least": proved.collect::<Value>(),
            "unknown_opcodes": self.unknown_opcodes,
        })
    }
}

fn whole(cycles: f64) -> u64 {
    cycles.round() as u64
}

fn figures_json(figures: &Figures) -> Value {
    json!({
        "waves": figures.waves,
        "limiter": figures.limiter.to_string(),
        "vgprs": figures.vgprs,
        "agprs": figures.agprs,
        "sgprs": figures.sgprs,
        "spilled_vgprs": figures.spilled_vgprs,
        "spilled_sgprs": figures.spilled_sgprs,
        "cycles": whole(figures.cycles),
    })
}

/// Prints a table for each function that was scheduled.
pub fn table(files: &[FileSummary], out: &mut dyn Write) -> io::Result<()> {
    for file in files {
        file.functions.iter().flatten().try_for_each(|function| function.print(&file.name, out))?;
    }
    if files.iter().any(|file| file.functions.is_ok()) {
        writeln!(
            out,
            "Figures are forecasts of register allocation. Cycles are modelled, not timed."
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
