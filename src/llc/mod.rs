//! Runs LLVM's `llc` before and after scheduling, and reads what its register allocator did.
//!
//! These are the single steps, and nothing verifies them. [`Finish`](crate::finish::Finish) does.
//!
//! ```no_run
//! use wavesched::{llc::Llc, mir::TargetOptions, scheduler::Scheduler};
//!
//! let llc = Llc::find()?;
//! let mir = llc.to_mir(&std::fs::read("kernel.ll")?)?;
//! let scheduled = wavesched::schedule_mir(&mir, &TargetOptions::default(), &Scheduler::default())?;
//! for function in llc.finish(&scheduled)?.functions() {
//!     println!("{}: {} VGPRs", function.name(), function.usage().vgprs);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod error;
mod job;
mod process;
mod strategy;
mod target;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use wavesched_mir::{Module, TargetOptions};

use crate::ScheduledModule;
use crate::finish::Compiler;
pub use crate::finish::{Assembly, AssemblyFunction, Usage};
pub use error::Error;
use job::Input;
pub use job::Job;
use process::Printed;
pub use process::end_with_parent;
pub use strategy::LlvmStrategy;
pub use target::is_bitcode;

/// The flags with which LLVM takes up scheduled MIR. `-start-after` would also skip whole quad
/// mode, which LLVM counts as part of its scheduler, and give wrong code without a word.
pub const RESUME: [&str; 2] = [START, KEEP_ORDER];
const START: &str = "-start-before=machine-scheduler";
const KEEP_ORDER: &str = "-enable-misched=false";

/// An `llc` program, and the target for inputs that do not name theirs.
#[derive(Clone, Debug)]
pub struct Llc {
    program: PathBuf,
    target: TargetOptions,
}

impl Llc {
    /// The first of `llc-22` and `llc` that is on the `PATH`.
    pub fn find() -> Result<Self, Error> {
        ["llc-22", "llc"]
            .into_iter()
            .find_map(process::on_path)
            .map(Self::at)
            .ok_or(Error::NotFound)
    }

    /// The program at this path. A bare name is looked up on the `PATH`.
    pub fn at(program: impl Into<PathBuf>) -> Self {
        Self { program: program.into(), target: TargetOptions::default() }
    }

    /// Passes these options to each run.
    #[must_use]
    pub fn with_target(self, target: TargetOptions) -> Self {
        Self { target, ..self }
    }

    /// The program that it runs.
    pub fn program(&self) -> &Path {
        &self.program
    }

    /// The compiler of this LLVM IR, as text or bitcode.
    pub fn for_ir<'a>(&'a self, ir: &'a [u8]) -> Result<Job<'a>, Error> {
        let target = if target::is_bitcode(ir) {
            // Stopped before its first pass, llc prints the module as text.
            let text = self.run(ir, &[], &["-stop-before=pre-isel-intrinsic-lowering"])?;
            target::flags(&text.output, &self.target)?
        } else {
            target::flags(ir, &self.target)?
        };
        Ok(Job::new(self, Input::Ir(ir), target))
    }

    /// The compiler of MIR that is not yet scheduled. Its plain compile resumes from there too.
    pub fn for_mir(&self, module: &Module<'_>) -> Result<Job<'_>, Error> {
        self.for_written(ScheduledModule::unchanged(module).to_text().into())
    }

    fn for_written<'a>(&'a self, mir: Cow<'a, str>) -> Result<Job<'a>, Error> {
        let target = target::flags(mir.as_bytes(), &self.target)?;
        Ok(Job::new(self, Input::Mir(mir), target))
    }

    /// Compiles LLVM IR, as text or bitcode, to the MIR that the scheduler receives.
    pub fn to_mir(&self, ir: &[u8]) -> Result<String, Error> {
        self.for_ir(ir)?.to_mir()
    }

    /// Compiles MIR that wavesched has written to assembly, keeping its order.
    pub fn finish(&self, mir: &str) -> Result<Assembly, Error> {
        self.for_written(mir.into())?.resume(mir)
    }

    /// Compiles MIR that wavesched has written to an object file, keeping its order.
    pub fn finish_object(&self, mir: &str) -> Result<Vec<u8>, Error> {
        self.for_written(mir.into())?.resumed_object(mir)
    }

    /// Compiles LLVM IR, as text or bitcode, with one of LLVM's own schedulers.
    pub fn compile_ir(&self, ir: &[u8], strategy: LlvmStrategy) -> Result<Assembly, Error> {
        self.for_ir(ir)?.compile_with(strategy)
    }

    /// Compiles MIR that is not yet scheduled with one of LLVM's own schedulers.
    pub fn compile_mir(
        &self,
        module: &Module<'_>,
        strategy: LlvmStrategy,
    ) -> Result<Assembly, Error> {
        self.for_mir(module)?.compile_with(strategy)
    }

    fn run(&self, input: &[u8], target: &[String], flags: &[&str]) -> Result<Printed, Error> {
        let target = target.iter().map(String::as_str);
        process::run(
            &self.program,
            ["-O3"].into_iter().chain(target).chain(flags.iter().copied()),
            input,
        )
    }

    fn assemble(&self, assembly: &Assembly, target: &[String]) -> Result<Printed, Error> {
        let flags = target.iter().map(|flag| flag.replacen("-mtriple=", "-triple=", 1));
        let mut flags: Vec<String> = flags.chain(["-filetype=obj".to_owned()]).collect();
        flags.extend(target::assembler_features(assembly.text()));
        self.run_tool("llvm-mc", flags.iter().map(String::as_str), assembly.text().as_bytes())
    }

    /// Links an object file into a code object that a runtime can load, with the `ld.lld` that was
    /// installed with this llc.
    pub fn link(&self, object: &[u8]) -> Result<Vec<u8>, Error> {
        Ok(self.run_tool("ld.lld", ["-shared", "--no-undefined", "/dev/stdin"], object)?.output)
    }

    fn run_tool<'a>(
        &self,
        name: &str,
        flags: impl IntoIterator<Item = &'a str>,
        input: &[u8],
    ) -> Result<Printed, Error> {
        process::run(&process::beside(&self.program, name), flags, input).map_err(|error| {
            match error {
                Error::Start { program, error } => Error::Tool { program, error },
                other => other,
            }
        })
    }
}
