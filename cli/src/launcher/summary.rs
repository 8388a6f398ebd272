//! `--summary`: what a whole build gained.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use walkdir::WalkDir;

use super::record::{Figures, Function, Record, SUFFIX};
use crate::commands::explain::verdict::counted;
use crate::failure::{Failure, Result};
use crate::table::Align::{Left, Right};
use crate::table::{Table, brief, printable};
use crate::{names, output};

/// The rows of each table, without `--all`.
const ROWS_SHOWN: usize = 15;

/// The records of a build, by output.
struct Build {
    records: BTreeMap<PathBuf, Record>,
    /// The outputs that have changed since their record was written.
    outdated: u32,
}

/// A function and the output that holds it.
type Row<'a> = (&'a Path, &'a Function);

pub fn print(folders: &[PathBuf], all: bool, as_json: bool) -> Result {
    let build = Build::read(folders)?;
    if build.records.is_empty() {
        let help = match build.outdated {
            0 => "name the build folder; only files that were compiled through wavesched-cc count",
            _ => "the outputs have changed since wavesched-cc built them: build them again",
        };
        return Err(Failure::new("no GPU code here was built by wavesched-cc").help(help));
    }
    output::print(|out| match as_json {
        true => writeln!(out, "{:#}", build.to_json()),
        false => build.print(if all { usize::MAX } else { ROWS_SHOWN }, out),
    })
}

impl Build {
    fn read(folders: &[PathBuf]) -> Result<Self> {
        let mut build = Self { records: BTreeMap::new(), outdated: 0 };
        let changed = |path: &Path| fs::metadata(path).and_then(|found| found.modified());
        for entry in folders.iter().flat_map(WalkDir::new) {
            let unreadable = |error: walkdir::Error| {
                let path = error.path().map(Path::to_owned).unwrap_or_default();
                Failure::io(
                    "read",
                    path.display(),
                    &error.into_io_error().expect("no link is followed"),
                )
            };
            let path = entry.map_err(unreadable)?.into_path();
            let Some(output) = path.to_str().and_then(|path| path.strip_suffix(SUFFIX)) else {
                continue;
            };
            let output = Path::new(output.strip_prefix("./").unwrap_or(output));
            match changed(output) {
                Ok(built) if built <= changed(&path)? => {
                    _ = build.records.insert(output.to_owned(), Record::read(&path)?)
                }
                Ok(_) => build.outdated += 1,
                Err(_) => {}
            }
        }
        Ok(build)
    }

    fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.records.iter().flat_map(|(output, record)| {
            record.functions.iter().map(move |function| (&**output, function))
        })
    }

    fn to_json(&self) -> Value {
        let output = |(path, record): (&PathBuf, &Record)| {
            let mut value = json!(record);
            value["output"] = json!(path.display().to_string());
            for (value, function) in
                value["functions"].as_array_mut().into_iter().flatten().zip(&record.functions)
            {
                value["demangled"] = json!(names::readable(&function.name));
            }
            value
        };
        json!({"outputs": self.records.iter().map(output).collect::<Value>()})
    }

    fn print(&self, most: usize, out: &mut dyn Write) -> io::Result<()> {
        let mut groups = BTreeMap::<Group, Vec<Row<'_>>>::new();
        self.rows().for_each(|row| groups.entry(Group::of(row.1)).or_default().push(row));
        for (group, rows) in &mut groups {
            writeln!(out, "{}: {}", group.title(), rows.len())?;
            if most == usize::MAX || *group < Group::Same {
                rows.sort_by(|a, b| {
                    speedup(b.1).partial_cmp(&speedup(a.1)).expect("no cycle count is zero")
                });
                write!(out, "{}", table(rows, most, *group == Group::KeptLlvm))?;
            }
            writeln!(out)?;
        }
        self.print_totals(out)?;
        self.notes().iter().try_for_each(|note| writeln!(out, "{}", printable(note)))
    }

    fn print_totals(&self, out: &mut dyn Write) -> io::Result<()> {
        let (functions, outputs) = (self.rows().count() as u32, self.records.len() as u32);
        writeln!(
            out,
            "{} in {}, counted once for each GPU.",
            counted(functions, "function"),
            counted(outputs, "file")
        )?;
        let speedups: Vec<f64> = self.rows().filter_map(|row| speedup(row.1)).collect();
        if speedups.is_empty() {
            return Ok(());
        }
        let mean = libm::exp(
            speedups.iter().map(|&each| libm::log(each)).sum::<f64>() / speedups.len() as f64,
        );
        let pairs = || self.rows().filter_map(|(_, function)| function.llvm.zip(function.built));
        let total = |count: fn(Figures) -> u32| {
            let (llvm, built) = pairs()
                .fold((0, 0), |sum, (llvm, built)| (sum.0 + count(llvm), sum.1 + count(built)));
            change(llvm, built)
        };
        let (vgprs, sgprs) = (total(|each| each.spilled_vgprs), total(|each| each.spilled_sgprs));
        writeln!(
            out,
            "Against LLVM: spilled VGPRs {vgprs}, spilled SGPRs {sgprs}, speed {mean:.2}."
        )?;
        writeln!(
            out,
            "Waves and spills are those of the final code. Speed is modelled, not timed; the mean is geometric."
        )
    }

    fn notes(&self) -> Vec<String> {
        let mut causes = BTreeMap::<&str, Vec<&PathBuf>>::new();
        for (output, record) in &self.records {
            record.problems.iter().for_each(|cause| causes.entry(cause).or_default().push(output));
        }
        let problem = |(cause, outputs): (&str, Vec<&PathBuf>)| match outputs.len() - 1 {
            0 => format!("{} kept LLVM's code, since {cause}", outputs[0].display()),
            more => {
                format!("{} and {more} more kept LLVM's code, since {cause}", outputs[0].display())
            }
        };
        let records = || self.records.values();
        let is_linked = records().any(|record| record.is_link);
        let waiting = records().filter(|record| record.waits_for_link && !is_linked).count();
        let unknown_lds = self.rows().filter(|row| row.1.has_unknown_lds).count();
        let counts = [
            (
                waiting as u32,
                "Files that are not scheduled until their link runs through wavesched-cc too",
            ),
            (
                unknown_lds as u32,
                "Kernels that may run fewer waves, since no `launch-lds` gives their dynamic LDS",
            ),
            (
                self.outdated,
                "Files that are left out, since they have changed after wavesched-cc built them",
            ),
        ];
        let counts = counts.into_iter().filter(|&(count, _)| count > 0);
        causes
            .into_iter()
            .map(problem)
            .chain(counts.map(|(count, text)| format!("{text}: {count}")))
            .collect()
    }
}

/// What became of a function, in the summary's order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    FewerSpills,
    MoreWaves,
    FewerWaves,
    KeptLlvm,
    Same,
    Uncompared,
}

impl Group {
    fn of(function: &Function) -> Self {
        let spills = |code: Figures| (code.spilled_vgprs, code.spilled_sgprs);
        match function.llvm.zip(function.built) {
            _ if function.kept_llvm.is_some() => Self::KeptLlvm,
            None => Self::Uncompared,
            Some((llvm, built)) if spills(built) < spills(llvm) => Self::FewerSpills,
            Some((llvm, built)) if built.waves > llvm.waves => Self::MoreWaves,
            Some((llvm, built)) if built.waves < llvm.waves => Self::FewerWaves,
            Some(_) => Self::Same,
        }
    }

    fn title(self) -> &'static str {
        match self {
            Self::FewerSpills => "Fewer spills",
            Self::MoreWaves => "More waves",
            Self::FewerWaves => "Waves given up for speed",
            Self::KeptLlvm => "Kept LLVM's code",
            Self::Same => "Scheduled, with no gain in waves or spills",
            Self::Uncompared => {
                "Scheduled and not compared (with WAVESCHED_PLUGIN=off, LLVM's code is made too)"
            }
        }
    }
}

fn speedup(function: &Function) -> Option<f64> {
    let (llvm, built) = function.llvm.zip(function.built)?;
    (llvm.cycles > 0 && built.cycles > 0).then(|| llvm.cycles as f64 / built.cycles as f64)
}

fn change(old: u32, new: u32) -> String {
    if old == new { new.to_string() } else { format!("{old} -> {new}") }
}

fn table(rows: &[Row<'_>], most: usize, with_reasons: bool) -> String {
    let figures = ["waves", "spilled VGPRs", "SGPRs"].map(|name| (name, Right));
    let verdict = if with_reasons { ("since", Left) } else { ("speed", Right) };
    let mut table = Table::new([("  GPU", Left)].into_iter().chain(figures).chain([
        verdict,
        ("file", Left),
        ("function", Left),
    ]));
    for (output, function) in rows.iter().take(most) {
        let pair = function.llvm.zip(function.built);
        let counts: [fn(Figures) -> u32; 3] =
            [|code| code.waves, |code| code.spilled_vgprs, |code| code.spilled_sgprs];
        let counts = counts.map(|count| {
            pair.map(|(llvm, built)| change(count(llvm), count(built))).unwrap_or_default()
        });
        let verdict = function
            .kept_llvm
            .as_deref()
            .map(brief)
            .or_else(|| Some(format!("{:.2}", speedup(function)?)));
        let file = output.file_name().unwrap_or_default().display().to_string();
        let rest = [verdict.unwrap_or_default(), file, names::short(&function.name).into_owned()];
        table.row([format!("  {}", function.gpu)].into_iter().chain(counts).chain(rest));
    }
    match rows.len().saturating_sub(most) {
        0 => table.to_string(),
        more => format!("{table}  and {more} more, which --all lists\n"),
    }
}
