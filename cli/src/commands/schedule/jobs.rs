//! What to make of each input, and where it goes.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::Args;
use crate::failure::{Failure, Result};
use crate::input::{is_ir, is_standard_stream};

/// What the command can write.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Mir,
    Asm,
    Obj,
}

impl Format {
    fn extension(self) -> &'static OsStr {
        OsStr::new(match self {
            Self::Mir => "mir",
            Self::Asm => "s",
            Self::Obj => "o",
        })
    }

    fn named_by(path: &Path) -> Option<Self> {
        let mut all = Self::value_variants().iter().copied();
        all.find(|format| path.extension() == Some(format.extension()))
    }
}

/// The work on one input.
pub struct Job<'a> {
    pub input: &'a Path,
    pub format: Format,
    /// Where the result goes, if it is to be written.
    pub output: Option<PathBuf>,
}

/// A job for each input. Makes the output folder.
pub fn plan(args: &Args) -> Result<Vec<Job<'_>>> {
    if args.output.is_some() && args.inputs.len() > 1 {
        return Err(Failure::usage(format!("-o names one file for {} inputs", args.inputs.len()))
            .help("write them into a folder with `--out-dir FOLDER`"));
    }
    if let Some(output) = args.output.as_deref().filter(|output| is_ir(output)) {
        return Err(Failure::usage("the result is machine code, and cannot be written as LLVM IR")
            .in_file(output.display())
            .help("end the name with .mir, .s or .o"));
    }
    let asked = args.emit.or_else(|| Format::named_by(args.output.as_ref()?));
    let jobs = args.inputs.iter().map(|input| {
        let format = asked.unwrap_or(if is_ir(input) { Format::Asm } else { Format::Mir });
        Job { input, format, output: args.output.clone() }
    });
    let mut jobs: Vec<_> = jobs.collect();
    if let Some(folder) = &args.out_dir {
        place_in(folder, &mut jobs)?;
    }
    Ok(jobs)
}

fn place_in(folder: &Path, jobs: &mut [Job<'_>]) -> Result {
    let mut taken = BTreeMap::new();
    for Job { input, format, output } in jobs {
        if is_standard_stream(input) {
            return Err(Failure::usage("standard input has no name to take in the output folder")
                .help("name its output with `-o FILE`"));
        }
        // MIR keeps its whole name, by which Triton looks for it.
        let mut name = PathBuf::from(input.file_name().unwrap_or_default());
        if is_ir(input) || *format != Format::Mir {
            name.set_extension(format.extension());
        }
        let path = output.insert(folder.join(&name));
        if let Some(other) = taken.insert(name, *input) {
            let [other, input, path] = [other, input, path].map(Path::display);
            return Err(Failure::usage(format!(
                "{other} and {input} would both be written to {path}"
            ))
            .help("rename one, or give each its own output folder"));
        }
    }
    std::fs::create_dir_all(folder)
        .map_err(|error| Failure::io("make the folder", folder.display(), &error))
}
