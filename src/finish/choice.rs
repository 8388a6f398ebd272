//! Whether our code is worse than LLVM's.

use std::cmp::Ordering::{Equal, Greater, Less};

use wavesched_scheduler::{Objective, Options};

use super::{Measured, Why};

/// The modelled speed that fewer spills or more waves may cost. The model is no finer than this.
const TOLERANCE: f64 = 1.02;
/// The modelled gain that pays for a wave. Waves also hide latencies that the model knows nothing of.
const WORTH_A_WAVE: f64 = 1.10;

/// Why `llvm` is the better code under these options, if it is.
pub(super) fn shortfall(ours: &Measured, llvm: &Measured, options: &Options) -> Option<Why> {
    let spills = |code: &Measured| {
        let usage = code.usage;
        (usage.spilled_vgprs, usage.spilled_vgprs + usage.spilled_sgprs)
    };
    let (our_spills, llvm_spills) = (spills(ours), spills(llvm));
    if our_spills.0 > llvm_spills.0 || our_spills.1 > llvm_spills.1 {
        return Some(Why::MoreSpills);
    }
    let counted = |code: &Measured| code.waves.min(options.waves.unwrap_or(u32::MAX));
    let waves_come_first = options.objective == Objective::Occupancy || options.waves.is_some();
    let is_slower_than = |factor: f64| ours.cycles > llvm.cycles * factor;
    match counted(ours).cmp(&counted(llvm)) {
        Less => (waves_come_first || is_slower_than(1.0 / WORTH_A_WAVE)).then_some(Why::FewerWaves),
        Greater if waves_come_first => None,
        Equal if our_spills == llvm_spills => is_slower_than(1.0).then_some(Why::Slower),
        Greater | Equal => is_slower_than(TOLERANCE).then_some(Why::Slower),
    }
}

/// Whether `code` is no worse than `llvm`, as far as the model can tell.
pub(super) fn is_level(code: &Measured, llvm: &Measured) -> bool {
    let lenient = Measured { cycles: llvm.cycles * TOLERANCE, ..*llvm };
    shortfall(code, &lenient, &Options::default()).is_none()
}
