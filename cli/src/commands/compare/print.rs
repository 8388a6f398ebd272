//! A comparison as tables, CSV or JSON.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::contender::Contender;
use super::measure::{Entry, Score};
use super::tally::{Pair, TIE, Tally};
use crate::failure::Failure;
use crate::names;
use crate::table::Align::{Left, Right};
use crate::table::{Table, brief, printable};

/// The names of [`numbers`] in CSV and JSON, and in tables.
const KEYS: [&str; 7] =
    ["waves", "vgprs", "agprs", "sgprs", "spilled_vgprs", "spilled_sgprs", "cycles"];
const HEADINGS: [&str; 7] =
    ["waves", "VGPRs", "AGPRs", "SGPRs", "spilled VGPRs", "spilled SGPRs", "cycles"];

fn numbers(score: &Score) -> [u64; 7] {
    let &Score { waves, vgprs, agprs, sgprs, spilled_vgprs, spilled_sgprs, cycles } = score;
    let [a, b, c, d, e, f] =
        [waves, vgprs, agprs, sgprs, spilled_vgprs, spilled_sgprs].map(u64::from);
    [a, b, c, d, e, f, cycles.round() as u64]
}

fn speed(entry: &Entry, contender: usize) -> Option<f64> {
    Pair::new(entry, contender).map(|pair| pair.speed())
}

fn ratio(value: Option<f64>) -> String {
    value.map(|value| format!("{value:.3}")).unwrap_or_default()
}

/// All results. The first contender is the baseline.
pub struct Comparison<'a> {
    pub contenders: &'a [Contender],
    pub entries: &'a [Entry],
    /// Whether registers, waves and spills come from llc.
    pub allocated: bool,
}

impl Comparison<'_> {
    fn names(&self) -> impl Iterator<Item = (usize, &str)> {
        self.contenders.iter().map(|contender| contender.name.as_str()).enumerate()
    }

    /// A table for each function.
    pub fn functions(&self, out: &mut dyn Write) -> io::Result<()> {
        self.entries.iter().try_for_each(|entry| {
            let columns = HEADINGS.into_iter().chain(["speed"]).map(|heading| (heading, Right));
            let mut table = Table::new([("", Left)].into_iter().chain(columns));
            for (index, name) in self.names() {
                let mut row = vec![format!("  {name}")];
                match &entry.scores[index] {
                    Ok(score) => row.extend(numbers(score).map(|number| number.to_string())),
                    Err(_) => row.push("failed".to_owned()),
                }
                table.row(row.into_iter().chain([ratio(speed(entry, index))]));
            }
            let title =
                format!("{} ({}, {})", names::readable(&entry.function), entry.gpu, entry.file);
            writeln!(out, "{}\n{table}", printable(&title))
        })
    }

    /// The means, wins and losses, and the worst regressions.
    pub fn summary(&self, out: &mut dyn Write) -> io::Result<()> {
        let headings =
            ["functions", "speed", "faster", "slower", "waves", "more", "fewer", "spilled VGPRs"];
        let mut totals =
            Table::new([("", Left)].into_iter().chain(headings.map(|each| (each, Right))));
        let figures = ["speed", "waves", "spilled VGPRs"].map(|each| (each, Right));
        let mut worst = Table::new(
            [("", Left)].into_iter().chain(figures).chain([("function", Left), ("file", Left)]),
        );
        let mut any_worse = false;
        let change = |from: u32, to: u32| {
            if from == to { to.to_string() } else { format!("{from} -> {to}") }
        };
        for (index, name) in self.names().skip(1) {
            let (tally, name) = (Tally::new(self.entries, index), format!("  {name}"));
            totals.row([
                name.clone(),
                tally.functions.to_string(),
                ratio(tally.speed),
                tally.faster.to_string(),
                tally.slower.to_string(),
                ratio(tally.waves),
                tally.more_waves.to_string(),
                tally.fewer_waves.to_string(),
                change(tally.baseline_spilled_vgprs, tally.spilled_vgprs),
            ]);
            for pair @ Pair { entry, baseline, score } in &tally.regressions {
                any_worse = true;
                worst.row([
                    name.clone(),
                    ratio(Some(pair.speed())),
                    change(baseline.waves, score.waves),
                    change(baseline.spilled_vgprs, score.spilled_vgprs),
                    brief(&names::short(&entry.function)),
                    entry.file.clone(),
                ]);
            }
        }
        let (baseline, tie) = (&self.contenders[0].name, TIE * 100.0);
        writeln!(
            out,
            "Against {baseline}: geometric means, and wins and losses (within {tie}% is a tie)\n{totals}"
        )?;
        if any_worse {
            writeln!(out, "Worst regressions\n{worst}")?;
        }
        let origin = if self.allocated {
            "come from llc's allocator"
        } else {
            "are forecasts; --with-llc gives real ones"
        };
        writeln!(out, "Waves, registers and spills {origin}.")?;
        writeln!(
            out,
            "Cycles and speed are not timed: they come from the model that wavesched itself optimises."
        )
    }

    /// A row for each function and contender.
    pub fn csv(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "file,function,gpu,contender,{},speed,error", KEYS.join(","))?;
        for entry in self.entries {
            for (index, name) in self.names() {
                let names = [&entry.file, &entry.function, entry.gpu, name].map(csv_text).join(",");
                let (figures, error) = match &entry.scores[index] {
                    Ok(score) => (numbers(score).map(|number| number.to_string()), String::new()),
                    Err(cause) => (Default::default(), csv_text(cause)),
                };
                writeln!(
                    out,
                    "{names},{},{},{error}",
                    figures.join(","),
                    ratio(speed(entry, index))
                )?;
            }
        }
        Ok(())
    }

    /// One object with everything, also the files that failed.
    pub fn json(&self, failures: &[(String, Failure)], out: &mut dyn Write) -> io::Result<()> {
        let result = |entry: &Entry, (index, name): (usize, &str)| {
            let mut result = json!({"contender": name});
            match &entry.scores[index] {
                Ok(score) => {
                    KEYS.into_iter()
                        .zip(numbers(score))
                        .for_each(|(key, number)| result[key] = number.into());
                    result["speed"] = speed(entry, index).into();
                }
                Err(cause) => result["error"] = cause.as_str().into(),
            }
            result
        };
        let functions = self.entries.iter().map(|entry| {
            let results: Value = self.names().map(|contender| result(entry, contender)).collect();
            json!({"file": entry.file, "name": entry.function, "gpu": entry.gpu, "results": results})
        });
        let summary = self.names().skip(1).map(|(index, name)| {
            let tally = Tally::new(self.entries, index);
            let regressions = tally.regressions.iter().map(|pair| {
                json!({"file": pair.entry.file, "name": pair.entry.function, "speed": pair.speed()})
            });
            json!({
                "contender": name,
                "functions": tally.functions,
                "speed": tally.speed,
                "faster": tally.faster,
                "slower": tally.slower,
                "waves": tally.waves,
                "more_waves": tally.more_waves,
                "fewer_waves": tally.fewer_waves,
                "spilled_vgprs": tally.spilled_vgprs,
                "baseline_spilled_vgprs": tally.baseline_spilled_vgprs,
                "worst_regressions": regressions.collect::<Value>(),
            })
        });
        let failed = failures
            .iter()
            .map(|(file, failure)| json!({"file": file, "error": failure.to_string()}));
        let all = json!({
            "baseline": self.contenders[0].name,
            "allocated": self.allocated,
            "functions": functions.collect::<Value>(),
            "summary": summary.collect::<Value>(),
            "failed": failed.collect::<Value>(),
        });
        writeln!(out, "{all:#}")
    }
}

/// `text` as a cell. A spreadsheet would run one that starts like a formula, even in quotes.
fn csv_text(text: &str) -> String {
    let text = printable(text);
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}
