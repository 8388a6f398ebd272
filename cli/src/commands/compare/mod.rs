//! `compare`: several ways to schedule, side by side on many files.

mod contender;
mod measure;
mod print;
mod tally;

use std::path::{Path, PathBuf};
use std::{fs, io};

use tracing::info_span;
use wavesched::llc::LlvmStrategy;

use crate::args::{LlcArgs, SelectionArgs, TargetArgs};
use crate::failure::{Failure, Result};
use crate::table::printable;
use crate::{input, output, progress};
use contender::{Contender, Method};
use measure::Entry;
use print::Comparison;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  schedule-region compare kernels                            Each strategy against the input order
  schedule-region compare kernels -s auto,fast,max+occupancy   Efforts and objectives against auto
  schedule-region compare kernels -s auto --with-llc         Against LLVM, with real registers
  schedule-region compare a.mir b.ll --csv > results.csv")]
pub struct Args {
    /// MIR or LLVM IR files, or folders to search for .mir, .ll and .bc
    #[arg(value_name = "PATH", required = true)]
    inputs: Vec<PathBuf>,
    /// The contenders, the baseline first. Each joins with + any of a strategy, an effort, an
    /// objective, waves=N, no-remat, and with-llc to let llc judge the finalists
    #[arg(short, long, visible_alias = "strategy", value_name = "LIST", value_delimiter = ',')]
    #[arg(default_value = "source,list,min-reg,max-occupancy,ilp,auto")]
    strategies: Vec<Contender>,
    /// Add LLVM's six strategies, its default as the baseline, and use llc's real allocator
    #[arg(long)]
    with_llc: bool,
    /// Leave out the table of each function
    #[arg(long, group = "format")]
    summary: bool,
    /// Print CSV, with a row for each function and contender
    #[arg(long, group = "format")]
    csv: bool,
    /// Print JSON
    #[arg(long, group = "format")]
    json: bool,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    llc: LlcArgs,
}

pub fn run(args: &Args) -> Result {
    let llc = args.with_llc.then(|| args.llc.llc(&args.target)).transpose()?;
    let llvm = llc.iter().flat_map(|_| LlvmStrategy::ALL.map(Contender::llvm));
    let contenders: Vec<_> = llvm.chain(args.strategies.iter().cloned()).collect();
    if contenders.len() < 2 {
        return Err(Failure::usage("one contender has nothing to be compared with")
            .help("name a baseline before it, as in `-s source,auto`, or add `--with-llc`"));
    }
    let (paths, mut failures) = gather(&args.inputs);
    let total = paths.len() + failures.len();
    let results = progress::map(&paths, "files", |path| {
        let name = input::name_of(path);
        let _span = info_span!("file", file = name).entered();
        measure::file(path, args, &contenders, llc.as_ref()).map_err(|failure| (name, failure))
    });
    let mut entries = Vec::new();
    for result in results {
        match result {
            Ok(found) => entries.extend(found),
            Err((name, failure)) => failures.push((name.clone(), failure.in_file(name))),
        }
    }

    let comparison =
        Comparison { contenders: &contenders, entries: &entries, allocated: args.with_llc };
    output::print(|out| match args {
        Args { json: true, .. } => comparison.json(&failures, out),
        Args { csv: true, .. } => comparison.csv(out),
        _ if entries.is_empty() => Ok(()),
        Args { summary: true, .. } => comparison.summary(out),
        _ => comparison.functions(out).and_then(|()| comparison.summary(out)),
    })?;
    let failed = failures.len() + report_gaps(&entries, &contenders)?;
    for (_, failure) in &failures {
        failure.report();
    }
    let is_missing = |name: &&String| entries.iter().all(|entry| entry.function != **name);
    match (failed, args.selection.function.iter().find(is_missing)) {
        (0, None) => Ok(()),
        (0, Some(name)) => Err(Failure::new(format!("no file has a function `{name}`"))),
        _ => Err(Failure::new(format!("{failed} of {total} files were not fully compared"))),
    }
}

/// Says which contenders failed where. Returns the files on which one of ours did: LLVM's rarer
/// strategies are known to crash, and that is no fault of the input.
fn report_gaps(entries: &[Entry], contenders: &[Contender]) -> Result<usize> {
    let mut failed = 0;
    for file in entries.chunk_by(|a, b| a.file == b.file) {
        let mut is_ours = false;
        for (contender, score) in contenders.iter().zip(&file[0].scores) {
            let Err(cause) = score else { continue };
            is_ours |= matches!(contender.method, Method::Ours { .. });
            let cause = cause.lines().next().unwrap_or_default();
            let line = format!("warning: {}: {}: {cause}", file[0].file, contender.name);
            output::eprint(|out| writeln!(out, "{}", printable(&line)))?;
        }
        failed += usize::from(is_ours);
    }
    Ok(failed)
}

/// The files among `inputs` and those in their folders, and the folders that gave none.
fn gather(inputs: &[PathBuf]) -> (Vec<PathBuf>, Vec<(String, Failure)>) {
    let (mut paths, mut failures) = (Vec::new(), Vec::new());
    for path in inputs {
        let (name, before) = (input::name_of(path), paths.len());
        if !path.is_dir() {
            paths.push(path.clone());
        } else if let Err(error) = search(path, &mut paths) {
            failures.push((name.clone(), Failure::io("search", name, &error)));
        } else if paths.len() == before {
            let failure = Failure::new("this folder has no .mir, .ll or .bc file").in_file(&name);
            let help = format!("name other files, as in `{}`", path.join("*").display());
            failures.push((name, failure.help(help)));
        }
    }
    (paths, failures)
}

fn search(folder: &Path, paths: &mut Vec<PathBuf>) -> io::Result<()> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            search(&path, paths)?;
        } else if input::is_ir(&path) || input::has_ending(&path, &["mir"]) {
            paths.push(path);
        }
    }
    Ok(())
}
