//! All that stands between a module and final code that is right, and no worse than LLVM's.
//!
//! MIR text does not hold all that the compiler knew. So [`Finish`] also has the [`Compiler`] make
//! its own code, holds ours against that, and keeps the better of the two for each function.
//!
//! ```no_run
//! use wavesched::{Scheduler, finish::Finish, llc::Llc};
//!
//! let (llc, ir) = (Llc::find()?, std::fs::read("kernel.ll")?);
//! let finished = Finish::new(Scheduler::default()).run(&llc.for_ir(&ir)?)?;
//! for function in &finished.functions {
//!     println!("{}: {}", function.name, function.kept);
//! }
//! std::fs::write("kernel.s", finished.assembly.text())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod barriers;
mod choice;
mod compiler;
pub(crate) mod finalists;
mod merge;
mod reference;
mod report;
mod verify;

use std::sync::OnceLock;

use wavesched_mir::{Cause, MirFunction, Module, TargetOptions};
use wavesched_scheduler::Scheduler;

pub use crate::assembly::{Assembly, AssemblyFunction, Mismatch, Usage};
pub use compiler::Compiler;
pub use report::{Finished, FunctionReport, Kept, Measured, Origin, Why};

use crate::ScheduledModule;
use finalists::Resume;
use merge::Merge;
use reference::Reference;

/// Code, and the run that gives it.
type Code = (Assembly, Origin);
type SchedulerFor<'a> = dyn Fn(&MirFunction<'_>) -> Option<Scheduler> + Sync + 'a;
type LaunchLdsFor<'a> = dyn Fn(&str) -> Option<u32> + Sync + 'a;

/// How to schedule a module and finish its compile.
///
/// It usually takes three runs of the compiler: the plain one, and beside it on rayon's pool, one
/// up to the scheduler and one from there on.
pub struct Finish<'a> {
    scheduler_for: Box<SchedulerFor<'a>>,
    launch_lds_for: Box<LaunchLdsFor<'a>>,
    target: TargetOptions,
    comparison: Comparison,
    compiles_finalists: bool,
}

/// What becomes of the comparison between our code and LLVM's own.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Comparison {
    /// Under the `auto` strategy, a function keeps LLVM's code where ours is worse.
    #[default]
    Decides,
    /// Both are measured, and ours is kept.
    Reported,
    /// LLVM's scheduler runs only if our route gives no right code. A function that is not to be
    /// scheduled stays in its input order.
    Skipped,
}

/// Our schedule on its way to assembly.
struct Ours<'m> {
    module: &'m Module<'m>,
    scheduled: ScheduledModule<'m>,
    mir: String,
    assembly: Assembly,
}

impl<'a> Finish<'a> {
    /// Schedules every function with `scheduler`.
    pub fn new(scheduler: Scheduler) -> Self {
        Self::by_function(move |_| Some(scheduler.clone()))
    }

    /// Schedules each function as `scheduler_for` says. One that gets `None` keeps LLVM's code.
    pub fn by_function(
        scheduler_for: impl Fn(&MirFunction<'_>) -> Option<Scheduler> + Sync + 'a,
    ) -> Self {
        Self {
            scheduler_for: Box::new(scheduler_for),
            launch_lds_for: Box::new(|_| None),
            target: TargetOptions::default(),
            comparison: Comparison::default(),
            compiles_finalists: false,
        }
    }

    /// Sets the target, for MIR that does not name it.
    #[must_use]
    pub fn with_target(self, target: TargetOptions) -> Self {
        Self { target, ..self }
    }

    /// Gives the bytes of LDS that each kernel gets at launch, by its symbol.
    #[must_use]
    pub fn with_launch_lds(self, bytes: impl Fn(&str) -> Option<u32> + Sync + 'a) -> Self {
        Self { launch_lds_for: Box::new(bytes), ..self }
    }

    /// Sets what LLVM's own code is used for. Ours is verified in any case.
    #[must_use]
    pub fn with_comparison(self, comparison: Comparison) -> Self {
        Self { comparison, ..self }
    }

    /// With `true`, each function's finalists are compiled, and judged by their assembly.
    #[must_use]
    pub fn compiling_finalists(self, compiles_finalists: bool) -> Self {
        Self { compiles_finalists, ..self }
    }

    /// Compiles the module. It fails only if the plain compile does, and then with that error.
    pub fn run<C: Compiler>(&self, compiler: &C) -> Result<Finished, C::Error> {
        let mir = OnceLock::new();
        let module = OnceLock::new();
        let by_way_of_mir = || {
            let text = compiler.to_mir().map_err(|error| Why::Failed(error.to_string()))?;
            let parsed = self.parse(mir.get_or_init(|| text))?;
            self.schedule_and_resume(compiler, module.get_or_init(|| parsed)).map_err(Why::Failed)
        };
        let (ours, reference) =
            rayon::join(by_way_of_mir, || Reference::new(compiler, self.comparison));
        match ours {
            Ok(ours) => Merge { finish: self, compiler, ours }.against(reference),
            Err(why) => {
                let functions = module.get().map_or(&[][..], Module::functions);
                Ok(Finished::plain(functions, reference.into_plain(compiler)?, why))
            }
        }
    }

    fn parse<'t>(&self, mir: &'t str) -> Result<Module<'t>, Why> {
        Module::parse_with_launch_lds(mir, &self.target, &*self.launch_lds_for).map_err(|error| {
            match error.cause {
                Cause::EmptyModule => Why::NotSelected,
                _ => Why::Failed(format!("the MIR cannot be read: {error}")),
            }
        })
    }

    fn schedule_and_resume<'m>(
        &self,
        compiler: &impl Compiler,
        module: &'m Module<'m>,
    ) -> Result<Ours<'m>, String> {
        let resume = |mir: &str| compiler.resume(mir).map_err(|error| error.to_string());
        let judge = self.compiles_finalists.then_some::<&Resume<'_>>(&resume);
        let scheduled = ScheduledModule::by_function(module, &self.scheduler_for, judge)
            .map_err(|error| error.to_string())?;
        let mir = scheduled.to_text();
        Ok(Ours { assembly: resume(&mir)?, module, scheduled, mir })
    }
}
