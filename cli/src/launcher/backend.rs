//! Takes a module through the one finish, with the tools of the user's own toolchain.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use wavesched::finish::{Assembly, Compiler, Finish, Finished};
use wavesched::llc::RESUME;

use super::job::{Job, Printed};
use super::settings::Settings;

/// How the user's command has LLVM generate code.
pub struct Codegen {
    pub triple: String,
    pub cpu: String,
    /// Such as `-xnack`.
    pub features: Vec<String>,
    /// From 0 to 3.
    pub level: u8,
    /// Further options, as `llc` spells them.
    pub llc_flags: Vec<String>,
    /// Further options, as `clang -cc1as` spells them.
    pub assembler_flags: Vec<String>,
}

/// A toolchain's programs, set up to generate code as the user's command would.
pub struct Backend<'a> {
    llc: Job,
    assembler: Job,
    scratch: &'a Path,
}

/// A module whose plain assembly has been made, or can be.
pub struct Module<'a> {
    pub backend: &'a Backend<'a>,
    pub plain: &'a (dyn Fn() -> Result<Assembly, String> + Sync),
    /// Compiles it with one LLVM option, and prints the result.
    pub with_option: &'a (dyn Fn(&str) -> Job + Sync),
}

impl Codegen {
    /// Fails if there is nothing for a scheduler to do.
    pub fn check(&self) -> Result<(), String> {
        match self.level {
            0 => Err("nothing is scheduled at -O0".to_owned()),
            _ => Ok(()),
        }
    }
}

impl<'a> Backend<'a> {
    /// The backend that belongs to `clang`.
    pub fn new(
        clang: &Path,
        codegen: &Codegen,
        settings: &Settings,
        scratch: &'a Path,
    ) -> Result<Self, String> {
        let Codegen { triple, cpu, features, level, llc_flags, assembler_flags } = codegen;
        let llc = settings.llc.clone().map_or_else(|| llc_beside(clang), Ok)?;
        let target = [
            format!("-mtriple={triple}"),
            format!("-mcpu={cpu}"),
            format!("-mattr={}", features.join(",")),
        ];
        let llc = Job::new([llc]).with(target).with([format!("-O{level}")]).with(llc_flags);
        let assembler = Job::new([clang])
            .with(["-cc1as", "-triple", triple, "-filetype", "obj", "-mrelocation-model", "pic"])
            .with(["-target-cpu", cpu])
            .with(features.iter().flat_map(|feature| ["-target-feature", feature]))
            .with(assembler_flags);
        Ok(Self { llc: llc.with(["-relocation-model=pic", "-o", "-"]), assembler, scratch })
    }

    pub fn llc(&self) -> &Job {
        &self.llc
    }

    /// Makes the object file `path`.
    pub fn assemble(&self, assembly: &Assembly, path: &Path) -> Result<Printed, String> {
        self.run_on(&self.assembler.writing(path), assembly.text())
    }

    fn run_on(&self, job: &Job, text: &str) -> Result<Printed, String> {
        let file = tempfile::NamedTempFile::new_in(self.scratch)
            .and_then(|mut file| file.write_all(text.as_bytes()).map(|()| file));
        let file = file.map_err(|error| format!("a temporary file cannot be written: {error}"))?;
        // The file's name changes from run to run, and says nothing.
        let unnamed =
            |cause: String| cause.replace(&format!("{}:", file.path().display()), "line ");
        job.with([file.path()]).capture().map_err(unnamed)
    }
}

fn llc_beside(clang: &Path) -> Result<PathBuf, String> {
    let clang = fs::canonicalize(clang).unwrap_or_else(|_| clang.to_owned());
    let llc = clang.with_file_name("llc");
    match llc.is_file() {
        true => Ok(llc),
        false => Err(format!("there is no {}: install it, or set WAVESCHED_LLC", llc.display())),
    }
}

/// The assembly that a run printed.
pub fn assembly(printed: &Printed) -> Result<Assembly, String> {
    Ok(Assembly::new(text(printed.out.clone())?, &String::from_utf8_lossy(&printed.err)))
}

fn text(bytes: Vec<u8>) -> Result<String, String> {
    String::from_utf8(bytes).map_err(|_| "the compiler's output is not UTF-8".to_owned())
}

impl Module<'_> {
    /// Schedules it, and keeps the better code of each function.
    pub fn finish(&self, settings: &Settings) -> Result<Finished, String> {
        Finish::by_function(|function| settings.of(function.name()).scheduler())
            .with_launch_lds(|symbol| settings.of(symbol).launch_lds)
            .run(self)
    }

    fn stopped(&self, option: &str) -> Result<String, String> {
        text((self.with_option)(option).capture()?.out)
    }
}

impl Compiler for Module<'_> {
    type Error = String;

    fn compile(&self) -> Result<Assembly, String> {
        (self.plain)()
    }

    fn to_mir(&self) -> Result<String, String> {
        self.stopped("-stop-before=machine-scheduler")
    }

    fn resume(&self, mir: &str) -> Result<Assembly, String> {
        let llc = self.backend.llc.with(RESUME).with(["-x=mir", Assembly::REMARKS]);
        assembly(&self.backend.run_on(&llc, mir)?)
    }

    fn to_scheduled_mir(&self) -> Option<String> {
        self.stopped("-stop-before=amdgpu-pre-ra-optimizations").ok()
    }
}
