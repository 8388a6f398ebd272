//! Puts back the waits for LDS that LLVM drops at fenced barriers in loops.

use rustc_hash::FxHashMap;
use wavesched_mir::MirFunction;

use super::{Assembly, Origin};

/// Which of a function's barriers its author has put a fence before.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fenced {
    All,
    Some,
    None,
}

/// `assembly` with no LDS access in flight at a fenced barrier, and where it now comes from.
pub(super) fn mend(
    functions: &[MirFunction<'_>],
    assembly: Assembly,
    origin: Origin,
) -> (Assembly, Origin) {
    let sources: FxHashMap<_, _> = functions.iter().map(|each| (each.name(), each)).collect();
    let racing = assembly.functions().flat_map(|code| {
        // Assembly does not say which barrier had a fence, so where only some did, go by the signs.
        match sources.get(code.name()).map_or(Fenced::Some, |source| fenced(source)) {
            Fenced::All => code.racing_barriers(),
            Fenced::Some => code.barriers_racing_over_back_edges(),
            Fenced::None => Vec::new(),
        }
    });
    match assembly.with_waits_before(&racing.collect::<Vec<_>>()) {
        Some(mended) => (mended, Origin::Edited),
        None => (assembly, origin),
    }
}

fn fenced(source: &MirFunction<'_>) -> Fenced {
    let (function, mut counts) = (source.function(), [0, 0]);
    for block in function.blocks() {
        let mut is_fenced = false;
        for &inst in function.insts(block) {
            let text = source.inst_text(inst);
            if text.starts_with("ATOMIC_FENCE") {
                // An ordering of 4 only acquires.
                is_fenced |= !text.starts_with("ATOMIC_FENCE 4");
            } else if text == "S_BARRIER"
                || text.starts_with("S_BARRIER ")
                || text.starts_with("S_BARRIER_SIGNAL")
            {
                counts[usize::from(std::mem::take(&mut is_fenced))] += 1;
            } else if text.contains("DS_") {
                is_fenced = false;
            }
        }
    }
    match counts {
        [_, 0] => Fenced::None,
        [0, _] => Fenced::All,
        _ => Fenced::Some,
    }
}
