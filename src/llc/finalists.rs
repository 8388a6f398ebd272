//! Puts a function's finalists through LLVM's real allocator.

use rayon::prelude::*;
use wavesched_mir::{Edit, MirFunction, Module};
use wavesched_scheduler::{Allocator, Figures, Finalist};

use super::{Llc, cycles};

/// Compiles `module` with each finalist in the place of `function`.
pub(crate) struct LlcAllocator<'a> {
    pub(crate) llc: &'a Llc,
    pub(crate) module: &'a Module<'a>,
    pub(crate) function: &'a MirFunction<'a>,
}

impl<'a> LlcAllocator<'a> {
    fn compile(&self, finalist: &Finalist<'_>) -> Result<Figures, String> {
        let edit = |input: &'a MirFunction<'a>| match std::ptr::eq(input, self.function) {
            true => Edit { preferred: Some(finalist.preferred), ..Edit::new(finalist.function) },
            false => Edit::new(input.function()),
        };
        let mut mir = Vec::new();
        self.module
            .write(&self.module.functions().iter().map(edit).collect::<Vec<_>>(), &mut mir)
            .map_err(|error| error.to_string())?;
        let assembly =
            self.llc.finish(&String::from_utf8_lossy(&mir)).map_err(|error| error.to_string())?;
        let compiled =
            assembly.function(self.function.name()).ok_or("llc's assembly lacks the function")?;

        let (usage, machine, mut figures) =
            (compiled.usage(), finalist.function.machine(), finalist.forecast);
        figures.sgprs = usage.sgprs.saturating_sub(machine.scalar.overhead);
        (figures.vgprs, figures.agprs, figures.parked_vgprs) = (usage.vgprs, usage.agprs, 0);
        (figures.spilled_vgprs, figures.spilled_sgprs) = (usage.spilled_vgprs, usage.spilled_sgprs);
        (figures.waves, figures.limiter) =
            machine.occupancy(figures.sgprs, machine.vector_registers(usage.vgprs, usage.agprs));
        figures.waves = usage.waves.unwrap_or(figures.waves);
        figures.cycles = cycles::timeline(self.function.gpu(), finalist.function, compiled.text())
            .cycles(figures.waves.min(finalist.most_waves));
        Ok(figures)
    }
}

impl Allocator for LlcAllocator<'_> {
    fn measure(&mut self, finalists: &[Finalist<'_>]) -> Result<Vec<Figures>, String> {
        // Collected twice, so that the error is the same on any number of threads.
        finalists
            .par_iter()
            .map(|finalist| self.compile(finalist))
            .collect::<Vec<_>>()
            .into_iter()
            .collect()
    }
}
