//! What scheduling gained, as a table or as JSON.

use std::io::{self, Write};

use serde_json::{Value, json};
use wavesched::llc::Usage;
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
    /// What llc made of it, if llc ran.
    pub compiled: Option<Compiled>,
}

/// What LLVM's allocator gave a function after LLVM's schedule and after ours.
pub struct Compiled {
    pub llvm: Usage,
    pub ours: Usage,
}

impl Compiled {
    /// The waves and spills in which ours is worse, each with both figures.
    fn losses(&self) -> Vec<String> {
        let Self { llvm, ours } = self;
        let waves = ours.waves.zip(llvm.waves).filter(|(ours, llvm)| ours < llvm);
        let more = |ours, llvm| (ours > llvm).then_some((ours, llvm));
        let all = [
            ("waves", waves),
            ("spilled VGPRs", more(ours.spilled_vgprs, llvm.spilled_vgprs)),
            ("spilled SGPRs", more(ours.spilled_sgprs, llvm.spilled_sgprs)),
        ];
        let words = |(name, pair): (&str, Option<(u32, u32)>)| {
            pair.map(|(ours, llvm)| format!("{name} ({ours} against {llvm})"))
        };
        all.into_iter().filter_map(words).collect()
    }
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
            compiled: None,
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
        table.row(forecast_row("  before", &self.before));
        table.row(forecast_row("  after", &self.after));
        if let Some(compiled) = &self.compiled {
            table.row(compiled_row("  llc, its own order", &compiled.llvm));
            table.row(compiled_row("  llc, our order", &compiled.ours));
        }
        write!(out, "{table}")?;
        self.print_result(out)?;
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

    /// Real figures that are worse than LLVM's come before the reason, which knows only the input.
    fn print_result(&self, out: &mut dyn Write) -> io::Result<()> {
        let reason = match self.rematerialized {
            0 => self.reason.to_string(),
            1 => format!("{}, with 1 value sunk or recomputed", self.reason),
            values => format!("{}, with {values} values sunk or recomputed", self.reason),
        };
        let losses = self.compiled.as_ref().map(Compiled::losses).unwrap_or_default();
        if losses.is_empty() {
            return writeln!(out, "  Result: {reason}.");
        }
        writeln!(out, "  Result: worse than LLVM's own order in {}.", losses.join(" and "))?;
        if self.after.measured {
            writeln!(out, "  Against the input order: {reason}.")?;
        } else {
            writeln!(out, "  Forecast against the input order: {reason}.")?;
            writeln!(out, "  Try `--with-llc`, which chooses by llc's real figures.")?;
        }
        // With the waves that we meant it to have, the loss is a trade and no wrong forecast.
        let is_trade = |Compiled { llvm, ours }: &Compiled| {
            ours.waves == Some(self.after.waves) && ours.waves < llvm.waves
        };
        if self.compiled.as_ref().is_some_and(is_trade) {
            writeln!(
                out,
                "  Waves may have been traded for speed; see `--objective` and `--waves`."
            )?;
        }
        Ok(())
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
            "compiled": self.compiled.as_ref().map(|compiled| json!({
                "llvm": usage_json(&compiled.llvm),
                "wavesched": usage_json(&compiled.ours),
                "worse": !compiled.losses().is_empty(),
            })),
        })
    }
}

fn forecast_row(label: &str, figures: &Figures) -> impl Iterator<Item = String> {
    let &Figures { vgprs, agprs, sgprs, spilled_vgprs, spilled_sgprs, .. } = figures;
    let registers = [vgprs, agprs, sgprs, spilled_vgprs, spilled_sgprs].map(|n| n.to_string());
    let start = [label.to_owned(), figures.waves.to_string(), figures.limiter.to_string()];
    start.into_iter().chain(registers).chain([whole(figures.cycles).to_string()])
}

fn compiled_row(label: &str, usage: &Usage) -> impl Iterator<Item = String> {
    let &Usage { waves, vgprs, agprs, sgprs, spilled_vgprs, spilled_sgprs, .. } = usage;
    let registers = [vgprs, agprs, sgprs, spilled_vgprs, spilled_sgprs].map(|n| n.to_string());
    let waves = waves.map_or("-".to_owned(), |waves| waves.to_string());
    [label.to_owned(), waves, String::new()].into_iter().chain(registers)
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
        "spilled_sgprs": figures.spilled_sgprs,
        "cycles": whole(figures.cycles),
        "measured": figures.measured,
    })
}

fn usage_json(usage: &Usage) -> Value {
    json!({
        "waves": usage.waves,
        "vgprs": usage.vgprs,
        "agprs": usage.agprs,
        "sgprs": usage.sgprs,
        "spilled_vgprs": usage.spilled_vgprs,
        "spilled_sgprs": usage.spilled_sgprs,
    })
}

/// Prints a table for each function that was scheduled.
pub fn table(files: &[FileSummary], out: &mut dyn Write) -> io::Result<()> {
    for file in files {
        file.functions.iter().flatten().try_for_each(|function| function.print(&file.name, out))?;
    }
    let functions = || files.iter().flat_map(|file| file.functions.iter().flatten());
    if functions().any(|function| function.after.measured) {
        writeln!(out, "Before and after are from llc, and cycles are modelled, not timed.")?;
    } else if functions().next().is_some() {
        writeln!(out, "Before and after are forecasts, and cycles are modelled, not timed.")?;
    }
    if functions().any(|function| function.compiled.is_some()) {
        writeln!(out, "The llc rows are real. Their SGPRs include those that the hardware adds.")?;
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
