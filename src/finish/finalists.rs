//! Puts a function's finalists through LLVM's real allocator.

use rayon::prelude::*;
use wavesched_mir::{Edit, MirFunction, Module};
use wavesched_scheduler::{Allocator, Figures, Finalist};

use super::{Assembly, Measured};

/// Compiles MIR in the order that it has, or says why not.
pub(crate) type Resume<'a> = dyn Fn(&str) -> Result<Assembly, String> + Sync + 'a;

/// Compiles `module` with each finalist in the place of `function`.
pub(crate) struct RealAllocator<'a> {
    pub resume: &'a Resume<'a>,
    pub module: &'a Module<'a>,
    pub function: &'a MirFunction<'a>,
}

impl<'a> RealAllocator<'a> {
    fn compile(&self, finalist: &Finalist<'_>) -> Result<Figures, String> {
        let edit = |input: &'a MirFunction<'a>| match std::ptr::eq(input, self.function) {
            true => Edit {
                preferred: Some(finalist.preferred),
                barrier_waits: true,
                pins: finalist.pins,
                ..Edit::new(finalist.function)
            },
            false => Edit::new(input.function()),
        };
        let mut mir = Vec::new();
        self.module
            .write(&self.module.functions().iter().map(edit).collect::<Vec<_>>(), &mut mir)
            .map_err(|error| error.to_string())?;
        let assembly = (self.resume)(&String::from_utf8_lossy(&mir))?;
        let code =
            assembly.function(self.function.name()).ok_or("the assembly lacks the function")?;

        let Measured { usage, waves, cycles } =
            Measured::new(self.function, code, Some(finalist.most_waves));
        let (machine, mut figures) = (finalist.function.machine(), finalist.forecast);
        figures.sgprs = usage.sgprs.saturating_sub(machine.scalar.overhead);
        (figures.vgprs, figures.agprs, figures.parked_vgprs) = (usage.vgprs, usage.agprs, 0);
        (figures.spilled_vgprs, figures.spilled_sgprs) = (usage.spilled_vgprs, usage.spilled_sgprs);
        figures.spilled_vgprs_in_loops = figures.spilled_vgprs_in_loops.min(usage.spilled_vgprs);
        figures.spilled_sgprs_in_loops = figures.spilled_sgprs_in_loops.min(usage.spilled_sgprs);
        let vectors = machine.vector_registers(usage.vgprs, usage.agprs);
        figures.limiter = machine.occupancy(figures.sgprs, vectors).1;
        (figures.waves, figures.cycles) = (waves, cycles);
        Ok(figures)
    }
}

impl Allocator for RealAllocator<'_> {
    fn measure(&mut self, finalists: &[Finalist<'_>]) -> Result<Vec<Figures>, String> {
        let results: Vec<_> = finalists.par_iter().map(|finalist| self.compile(finalist)).collect();
        if results.iter().all(Result::is_err) {
            return results.into_iter().collect();
        }
        // An order that cannot be allocated ranks below every one that can.
        let unallocatable = |finalist: &Finalist<'_>| {
            let mut figures = finalist.forecast;
            (figures.waves, figures.spilled_vgprs, figures.cycles) =
                (1, u16::MAX.into(), u32::MAX.into());
            figures
        };
        let pairs = results.into_iter().zip(finalists);
        Ok(pairs
            .map(|(result, finalist)| result.unwrap_or_else(|_| unallocatable(finalist)))
            .collect())
    }
}
