//! The passes that LLVM runs beside its scheduler, for MIR.

mod clause_target;

use std::io;

use wavesched_amdgpu::Class;
use wavesched_ir::Function;
use wavesched_mir::{Edit, MirFunction, Module};

use clause_target::LlvmClauses;

/// A function after a pass.
#[derive(Clone, Debug)]
pub struct Rewritten {
    /// An edited clone of the function that was read.
    pub function: Function,
    /// The clauses formed, or the registers shrunk.
    pub count: usize,
    /// The function's occupancy, if the pass has lowered it.
    pub occupancy: Option<u32>,
}

impl Rewritten {
    /// Writes `module` with one result for each of its functions, in order.
    pub fn write(module: &Module<'_>, all: &[Self], out: &mut impl io::Write) -> io::Result<()> {
        let edits =
            all.iter().map(|one| Edit { occupancy: one.occupancy, ..Edit::new(&one.function) });
        module.write(&edits.collect::<Vec<_>>(), out)
    }
}

/// Does what LLVM's `si-form-memory-clauses` does: on a GPU with XNACK, `KILL`s keep the inputs of
/// each run of loads live to its end. On any GPU, [liveness is settled](crate::passes::settle_liveness).
///
/// ```
/// use wavesched::{Rewritten, mir::{Module, TargetOptions}};
///
/// let text = std::fs::read_to_string("kernels/gemm-gfx942.mir")?;
/// let module = Module::parse(&text, &TargetOptions::default())?;
/// let results: Vec<_> = module.functions().iter().map(wavesched::form_clauses).collect();
/// assert!(results[0].count > 0);
/// Rewritten::write(&module, &results, &mut std::io::sink())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn form_clauses(parsed: &MirFunction<'_>) -> Rewritten {
    let mut function = parsed.function().clone();
    wavesched_passes::settle_liveness(&mut function, |reg| parsed.reg_number(reg));
    let clauses = wavesched_passes::form_clauses(&mut function, &LlvmClauses(parsed));
    let occupancy = clauses.occupancy.filter(|&waves| waves < function.machine().waves.recorded);
    Rewritten { function, count: clauses.count, occupancy }
}

/// Does what LLVM's `rewrite-partial-reg-uses` does: a register that code only ever names in pieces
/// becomes the smallest that holds them.
pub fn rewrite_partial_regs(parsed: &MirFunction<'_>) -> Rewritten {
    let mut function = parsed.function().clone();
    let count = wavesched_passes::rewrite_partial_regs(&mut function, |class, pieces| {
        let (class, shift) = Class::of(class)?.narrowed(pieces)?;
        Some((class.reg_class(), shift))
    });
    Rewritten { function, count, occupancy: None }
}
