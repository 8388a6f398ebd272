//! Puts back the waits for LDS that LLVM drops at fenced barriers in loops.

use rustc_hash::FxHashSet;
use wavesched_amdgpu::barriers_needing_waits;
use wavesched_mir::MirFunction;

use super::{Code, Origin};

/// `code` with no LDS access in flight at a fenced barrier.
///
/// Assembly does not say which barrier had a fence. So this goes by the signs of a dropped wait,
/// in all but those `functions` that are known to have none that LLVM could drop.
pub(super) fn mend(functions: &[MirFunction<'_>], (assembly, origin): Code) -> Code {
    let safe = functions.iter().filter(|each| barriers_needing_waits(each.function()).is_empty());
    let safe: FxHashSet<&str> = safe.map(MirFunction::name).collect();
    let suspects = assembly.functions().filter(|code| !safe.contains(code.name()));
    let racing: Vec<usize> =
        suspects.flat_map(|code| code.barriers_racing_over_back_edges()).collect();
    match assembly.with_waits_before(&racing) {
        Some(mended) => (mended, Origin::Edited),
        None => (assembly, origin),
    }
}
