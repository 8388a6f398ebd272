//! Scheduling MIR text, from the functions that were read to the file that llc resumes from.

use std::io;

use rayon::prelude::*;
use tracing::{Level, Span, enabled, info, info_span, trace};
use wavesched_ir::{Inst, Reg};
use wavesched_mir::{Edit, Loss, MirFunction, Module, TargetOptions};
use wavesched_scheduler::{Outcome, Reason, Scheduler};

use crate::finish::finalists::{RealAllocator, Resume};
use crate::llc::Llc;

/// The instructions that other threads must be able to take over to pay for waking them.
const PARALLEL_INSTRUCTIONS: usize = 1_000;

/// Why MIR text was not scheduled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MirError {
    /// The text cannot be read.
    #[error(transparent)]
    Read(#[from] wavesched_mir::Error),
    /// Code made from any MIR that we could write would be wrong.
    #[error("in function `{function}`: MIR text cannot hold {loss}, so the code would be wrong")]
    Lossy {
        /// Its name.
        function: String,
        /// What is lost.
        loss: Loss,
    },
    /// One function cannot be scheduled.
    #[error("in function `{function}`: {error}")]
    Schedule {
        /// Its name.
        function: String,
        /// The cause.
        error: wavesched_scheduler::Error,
    },
}

impl MirError {
    /// Fails if `module` cannot be written so that llc makes right code of it. Such a module needs
    /// [`Finish`](crate::finish::Finish) with its LLVM IR, or the plug-in.
    pub fn refuse_losses(module: &Module<'_>) -> Result<(), Self> {
        let first = module.losses().into_iter().next();
        first.map_or(Ok(()), |(function, loss)| {
            Err(Self::Lossy { function: function.name().into(), loss })
        })
    }
}

/// Schedules every function of a MIR file, and returns the new file.
///
/// Use [`ScheduledModule`] to choose functions or to see what was gained.
///
/// ```
/// use wavesched::{mir::TargetOptions, scheduler::Scheduler};
///
/// let text = std::fs::read_to_string("kernels/gemm-gfx942.mir")?;
/// let scheduled = wavesched::schedule_mir(&text, &TargetOptions::default(), &Scheduler::default())?;
/// assert_ne!(scheduled, text);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn schedule_mir(
    text: &str,
    target: &TargetOptions,
    scheduler: &Scheduler,
) -> Result<String, MirError> {
    let module = Module::parse(text, target)?;
    MirError::refuse_losses(&module)?;
    Ok(ScheduledModule::new(&module, scheduler, |_| true)?.to_text())
}

/// A MIR file with a checked schedule for some or all of its functions.
#[derive(Debug)]
pub struct ScheduledModule<'m> {
    module: &'m Module<'m>,
    /// One for each function of the module. `None` where it was not selected.
    outcomes: Vec<Option<Outcome>>,
}

impl<'m> ScheduledModule<'m> {
    /// Schedules the functions that `selected` accepts, in parallel where that pays.
    pub fn new(
        module: &'m Module<'m>,
        scheduler: &Scheduler,
        selected: impl Fn(&MirFunction<'_>) -> bool + Sync,
    ) -> Result<Self, MirError> {
        Self::with_llc(module, scheduler, selected, None)
    }

    /// Like [`new`](Self::new). Given an `llc`, its allocator judges each function's finalists, and
    /// the figures of the outcomes are those of the assembly. Each finalist compiles the whole file.
    pub fn with_llc(
        module: &'m Module<'m>,
        scheduler: &Scheduler,
        selected: impl Fn(&MirFunction<'_>) -> bool + Sync,
        llc: Option<&Llc>,
    ) -> Result<Self, MirError> {
        let resume = llc.map(|llc| |mir: &str| llc.finish(mir).map_err(|error| error.to_string()));
        let scheduler_for =
            |function: &MirFunction<'_>| selected(function).then(|| scheduler.clone());
        Self::by_function(module, &scheduler_for, resume.as_ref().map(|resume| resume as _))
    }

    /// Schedules each function that has a scheduler. With `resume`, finalists are compiled.
    pub(crate) fn by_function(
        module: &'m Module<'m>,
        scheduler_for: &(impl Fn(&MirFunction<'_>) -> Option<Scheduler> + Sync),
        resume: Option<&Resume<'_>>,
    ) -> Result<Self, MirError> {
        let functions = module.functions();
        let caller = Span::current();
        let run = |function: &'m MirFunction<'m>| {
            let allocator = resume.map(|resume| RealAllocator { resume, module, function });
            scheduler_for(function)
                .map(|scheduler| schedule(function, &scheduler, allocator, &caller))
                .transpose()
        };
        let chosen = functions.iter().filter(|function| scheduler_for(function).is_some());
        let sizes = chosen.map(|function| function.function().inst_count());
        let shared = sizes.clone().sum::<usize>() - sizes.max().unwrap_or(0);
        let outcomes: Result<_, _> = if shared < PARALLEL_INSTRUCTIONS {
            functions.iter().map(run).collect()
        } else {
            // Collected twice, so that the error is the first in the file on any number of threads.
            functions.par_iter().map(run).collect::<Vec<_>>().into_iter().collect()
        };
        Ok(Self { module, outcomes: outcomes? })
    }

    /// The file in the order that it has.
    pub(crate) fn unchanged(module: &'m Module<'m>) -> Self {
        Self { module, outcomes: vec![None; module.functions().len()] }
    }

    /// The outcome for the function at `index` in the file, if it was scheduled.
    pub(crate) fn outcome(&self, index: usize) -> Option<&Outcome> {
        self.outcomes[index].as_ref()
    }

    /// The functions that were scheduled, each with its outcome, in the file's order.
    pub fn outcomes(&self) -> impl Iterator<Item = (&'m MirFunction<'m>, &Outcome)> {
        let pairs = self.module.functions().iter().zip(&self.outcomes);
        pairs.filter_map(|(function, outcome)| Some((function, outcome.as_ref()?)))
    }

    /// Writes the new file. `out` needs no buffer.
    pub fn write(&self, out: &mut impl io::Write) -> io::Result<()> {
        let pairs = self.module.functions().iter().zip(&self.outcomes);
        let edits = pairs.map(|(input, outcome)| match outcome {
            Some(outcome) => Edit {
                preferred: hints(outcome),
                barrier_waits: true,
                pins: &outcome.pins,
                ..Edit::new(&outcome.function)
            },
            None => Edit::new(input.function()),
        });
        self.module.write(&edits.collect::<Vec<_>>(), out)
    }

    /// The new file.
    pub fn to_text(&self) -> String {
        let mut bytes = Vec::new();
        self.write(&mut bytes).expect("each edit is a checked clone of its function");
        String::from_utf8(bytes).expect("the writer cuts text between characters")
    }
}

/// The hints that replace the input's. Those stay if they were made for the order that was kept.
fn hints(outcome: &Outcome) -> Option<&[(Reg, u16)]> {
    let stay = outcome.reason == Reason::InputKept && outcome.preferred.is_empty();
    (!stay).then_some(&outcome.preferred)
}

fn schedule(
    function: &MirFunction<'_>,
    scheduler: &Scheduler,
    allocator: Option<RealAllocator<'_>>,
    caller: &Span,
) -> Result<Outcome, MirError> {
    let _span = info_span!(parent: caller, "function", function = function.name()).entered();
    // The scheduler knows no text, and names instructions by index. This is the key to its events.
    if enabled!(Level::TRACE) {
        for inst in (0..function.function().inst_count()).map(Inst::new) {
            let (line, text) = (function.inst_line(inst), function.inst_text(inst));
            trace!(inst = inst.index(), line, text, "instruction");
        }
    }
    let outcome = match allocator {
        Some(mut allocator) => scheduler.run_with(function.function(), &mut allocator),
        None => scheduler.run(function.function()),
    };
    let outcome = outcome
        .map_err(|error| MirError::Schedule { function: function.name().to_owned(), error })?;
    let after = &outcome.after;
    info!(after.waves, after.vgprs, after.cycles, reason = %outcome.reason, "scheduled");
    Ok(outcome)
}
