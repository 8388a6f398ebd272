//! Runs LLVM's `llc` before and after scheduling, and reads what its register allocator did.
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

mod assembly;
mod cycles;
mod error;
mod finalists;
mod process;
mod strategy;
mod target;

use std::path::{Path, PathBuf};

use wavesched_mir::{Edit, Module, TargetOptions};

pub use assembly::{Assembly, AssemblyFunction, Usage};
pub use error::Error;
pub(crate) use finalists::LlcAllocator;
use process::Printed;
pub use strategy::LlvmStrategy;

/// How llc takes up MIR. Other ways give wrong code without a word.
const RESUME: [&str; 3] = [
    "-x=mir",
    // `-start-after` would also skip whole quad mode, which llc counts as part of its scheduler.
    "-start-before=machine-scheduler",
    // Callers in MIR trust the calling convention. With interprocedural allocation, an internal
    // callee would not save the registers that it promises to.
    "-enable-ipra=false",
];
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

    /// Compiles LLVM IR, as text or bitcode, to the MIR that the scheduler receives.
    pub fn to_mir(&self, ir: &[u8]) -> Result<String, Error> {
        Ok(self.run(ir, &["-stop-before=machine-scheduler"])?.into_text().0)
    }

    /// Compiles MIR that wavesched has written to assembly, keeping its order.
    pub fn finish(&self, mir: &str) -> Result<Assembly, Error> {
        self.assembly(mir.as_bytes(), &[&RESUME[..], &[KEEP_ORDER]].concat())
    }

    /// Compiles MIR that wavesched has written to an object file, keeping its order.
    pub fn finish_object(&self, mir: &str) -> Result<Vec<u8>, Error> {
        let flags = [&RESUME[..], &[KEEP_ORDER, "-filetype=obj"]].concat();
        Ok(self.run(mir.as_bytes(), &flags)?.output)
    }

    /// Compiles LLVM IR, as text or bitcode, with one of LLVM's own schedulers.
    pub fn compile_ir(&self, ir: &[u8], strategy: LlvmStrategy) -> Result<Assembly, Error> {
        self.assembly(ir, strategy.flag().as_slice())
    }

    /// Compiles MIR that is not yet scheduled with one of LLVM's own schedulers.
    pub fn compile_mir(
        &self,
        module: &Module<'_>,
        strategy: LlvmStrategy,
    ) -> Result<Assembly, Error> {
        // llc prints things that it cannot read, and our writer mends them.
        let edits: Vec<_> = module.functions().iter().map(|f| Edit::new(f.function())).collect();
        let mut mir = Vec::new();
        module.write(&edits, &mut mir).expect("the edits are the module's own functions");
        self.assembly(&mir, &[&RESUME[..], strategy.flag().as_slice()].concat())
    }

    fn assembly(&self, input: &[u8], flags: &[&str]) -> Result<Assembly, Error> {
        let flags = [flags, &["-pass-remarks-analysis=kernel-resource-usage"]].concat();
        let (text, messages) = self.run(input, &flags)?.into_text();
        Ok(Assembly::new(text, &messages))
    }

    fn run(&self, input: &[u8], flags: &[&str]) -> Result<Printed, Error> {
        let target = if target::is_bitcode(input) {
            // Stopped before its first pass, llc prints the module as text.
            let text = ["-stop-before=pre-isel-intrinsic-lowering"];
            target::flags(&process::run(&self.program, text, input)?.output, &self.target)?
        } else {
            target::flags(input, &self.target)?
        };
        let target = target.iter().map(String::as_str);
        process::run(&self.program, target.chain(flags.iter().copied()), input)
    }
}
