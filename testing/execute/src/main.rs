//! The command that runs the generated kernels, and replays one.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use wavesched_execute::case::Case;
use wavesched_execute::route::{Build, Effort, Route, Tools};
use wavesched_execute::survey::{self, COUNTED, Findings};
use wavesched_execute::{generate, transforms};

/// So many failures of each build are shown and saved.
const SHOWN: usize = 3;
/// The seeds of so many are listed.
const LISTED: usize = 20;

/// Compiles generated kernels on each route, runs the assembly and checks its results
#[derive(Parser)]
#[command(args_override_self = true)]
struct Options {
    /// How many kernels to try
    #[arg(long, default_value_t = 5000)]
    count: u64,
    /// The seed of the first
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// The ways to compile them
    #[arg(long, value_delimiter = ',', default_value = "plugin,command,mir")]
    routes: Vec<Route>,
    /// The efforts of each route
    #[arg(long, value_delimiter = ',', default_value = "fast,default,max")]
    efforts: Vec<Effort>,
    /// How many of the failing kernels to shrink
    #[arg(long, default_value_t = 1)]
    shrink: usize,
    /// The folder for failing kernels
    #[arg(long, global = true, default_value = "target/failures")]
    failures: PathBuf,
    #[command(flatten)]
    tools: Tools,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Runs a saved kernel again, and keeps its LLVM IR, MIR and assembly
    Replay { file: PathBuf },
    /// Makes a saved kernel smaller, in place
    Shrink { file: PathBuf },
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let has_passed = match &options.action {
        None => run(&options)?,
        Some(Action::Replay { file }) => replay(file, &options)?,
        Some(Action::Shrink { file }) => {
            Case::read(file)?.shrunk(&options.tools)?.write(file)?;
            replay(file, &options)?
        }
    };
    Ok(if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn run(options: &Options) -> Result<bool> {
    let at_each_effort = |&route: &Route| {
        let build =
            move |&effort| if route == Route::Plain { Build::PLAIN } else { Build(route, effort) };
        options.efforts.iter().map(build)
    };
    let builds: BTreeSet<_> = options.routes.iter().flat_map(at_each_effort).collect();
    let builds = Vec::from_iter(builds);
    let findings =
        survey::run(&options.tools, options.first..options.first + options.count, &builds)?;

    println!("{} kernels, {} different programs run\n", options.count, findings.programs);
    print_builds(&findings, &builds);
    let is_covered =
        !builds.contains(&COUNTED) || print_transforms(&findings, options.count as usize);
    save_failures(&findings, &builds, options)?;
    Ok(is_covered && findings.failures.is_empty())
}

fn print_builds(findings: &Findings, builds: &[Build]) {
    println!(
        "{:16} {:>8} {:>8} {:>10}  first seeds that failed",
        "build", "failed", "warnings", "compiling"
    );
    for build in builds {
        let failures = findings.failures.keys().filter(|(_, of)| of == build);
        let seeds: Vec<_> = failures.map(|(seed, _)| seed.to_string()).collect();
        let (failed, first) = (seeds.len(), seeds[..seeds.len().min(LISTED)].join(" "));
        let warnings = findings.warnings.get(build).map_or(0, Vec::len);
        let seconds = findings.compile_time.get(build).copied().unwrap_or_default().as_secs_f64();
        println!("{build:16} {failed:8} {warnings:8} {seconds:8.1} s  {first}");
    }
    for (build, warnings) in &findings.warnings {
        warnings.iter().take(SHOWN).for_each(|warning| println!("{build}: {warning}"));
    }
}

/// Says whether each transform fired often enough.
fn print_transforms(findings: &Findings, kernels: usize) -> bool {
    println!("\n{:16} {:>8}", "transform", "kernels");
    for (transform, changed) in &findings.changed {
        let share = 100 * changed.len() / kernels;
        println!("{transform:16} {:8} {share:7}%", changed.len());
    }
    let too_rare = transforms::too_rare(&findings.changed, kernels);
    too_rare.iter().for_each(|transform| println!("FAILED: {transform} changes too few kernels"));
    too_rare.is_empty()
}

fn save_failures(findings: &Findings, builds: &[Build], options: &Options) -> Result<()> {
    let first_of = |&build: &Build| {
        findings.failures.iter().filter(move |((_, of), _)| *of == build).take(SHOWN)
    };
    for (index, (&(seed, build), error)) in builds.iter().flat_map(first_of).enumerate() {
        println!("\nFAILED: kernel {seed} on {build}: {error}");
        let mut case = Case { build, kernel: generate::kernel(seed) };
        if index < options.shrink {
            case = case.shrunk(&options.tools)?;
        }
        fs::create_dir_all(&options.failures)?;
        let file = options.failures.join(format!("k{seed}-{build}.ron"));
        case.write(&file)?;
        println!("    testing/run replay {}", file.display());
    }
    Ok(())
}

fn replay(file: &Path, options: &Options) -> Result<bool> {
    let case = Case::read(file)?;
    let folder = options.failures.join(file.file_stem().context("the file has no name")?);
    fs::create_dir_all(&folder)?;
    let passes = |case: &Case| {
        let result = case.replay(&options.tools, &folder);
        match &result {
            Ok(()) => println!("{}: right", case.build),
            Err(error) => println!("{}: FAILED: {error:#}", case.build),
        }
        result.is_ok()
    };
    let has_passed = passes(&case);
    // If that fails too, the fault is LLVM's or the emulator's.
    if !has_passed && case.build != Build::PLAIN {
        passes(&Case { build: Build::PLAIN, ..case });
    }
    println!("The files are in {}", folder.display());
    Ok(has_passed)
}
