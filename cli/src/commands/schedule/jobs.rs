//! What to make of each input, and where it goes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::Args;
use crate::failure::{Failure, Result};
use crate::input::{has_ending, is_ir, is_standard_stream};

/// Endings that promise what the command cannot write.
const UNWRITABLE: [(&[&str], &str); 5] = [
    (&["ll", "bc"], "LLVM IR"),
    (&["hipfb", "fatbin"], "an offload bundle"),
    (&["spv", "ptx", "cubin"], "another GPU's code"),
    (&["a", "lib"], "a library"),
    (&["gz", "xz", "zst", "bz2", "zip"], "a compressed file"),
];

/// What the command can write.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Mir,
    Asm,
    Obj,
    /// A linked code object, which a runtime can load
    Hsaco,
}

impl Format {
    /// The endings that name it, the usual one first.
    fn endings(self) -> &'static [&'static str] {
        match self {
            Self::Mir => &["mir"],
            Self::Asm => &["s", "asm", "amdgcn", "isa"],
            Self::Obj => &["o", "obj"],
            Self::Hsaco => &["hsaco", "co", "so", "elf"],
        }
    }

    /// What an input gives unless more is said.
    pub fn usual(is_ir: bool) -> Self {
        if is_ir { Self::Asm } else { Self::Mir }
    }

    fn named_by(path: &Path) -> Option<Self> {
        let mut all = Self::value_variants().iter().copied();
        all.find(|format| has_ending(path, format.endings()))
    }
}

/// The work on one input.
pub struct Job<'a> {
    pub input: &'a Path,
    /// What to make, unless the content of the input decides.
    pub format: Option<Format>,
    /// Where the result goes, if it is to be written.
    pub output: Option<PathBuf>,
}

/// A job for each input. Makes the output folder.
pub fn plan(args: &Args) -> Result<Vec<Job<'_>>> {
    if args.output.is_some() && args.inputs.len() > 1 {
        return Err(Failure::usage(format!("-o names one file for {} inputs", args.inputs.len()))
            .help("write them into a folder with `--out-dir FOLDER`"));
    }
    let named =
        |(endings, _): &&(&[&str], &str)| args.output.iter().any(|path| has_ending(path, endings));
    if let (Some((_, kind)), Some(output)) = (UNWRITABLE.iter().find(named), &args.output) {
        return Err(Failure::usage(format!(
            "the result is machine code, and cannot be written as {kind}"
        ))
        .in_file(output.display())
        .help("end the name with .mir, .s, .o or .hsaco"));
    }
    let format = args.emit.or_else(|| Format::named_by(args.output.as_ref()?));
    let jobs = args.inputs.iter().map(|input| Job { input, format, output: args.output.clone() });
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
        let format = *format.get_or_insert(Format::usual(is_ir(input)));
        if is_ir(input) || format != Format::Mir {
            name.set_extension(format.endings()[0]);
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
