//! Holds the functions that came by way of MIR against those that never left the compiler.

use rustc_hash::FxHashMap;
use wavesched_mir::{Loss, MirFunction, Module};

use super::{Assembly, Mismatch};

/// For each function of `module`, the first sign that something was lost on its way to `ours`.
pub(super) fn functions(
    module: &Module<'_>,
    ours: &Assembly,
    reference: Option<&Assembly>,
) -> Vec<Option<Mismatch>> {
    // A reference makes up for the count of user SGPRs, or else shows that it is wrong.
    let losses = module.losses().into_iter();
    let losses = losses.filter(|&(_, loss)| loss != Loss::UserSgprs || reference.is_none());
    let losses: FxHashMap<_, _> = losses.map(|(function, loss)| (function.name(), loss)).collect();
    let verify = |source: &MirFunction<'_>| {
        let name = source.name();
        let mismatch = |found: &str, expected| Mismatch::new(Some(name), found, expected);
        let Some(code) = ours.function(name) else { return Some(mismatch("no code", "some")) };
        if let Some(loss) = losses.get(name) {
            Some(mismatch(&format!("lost {loss}"), "not"))
        } else if !code.keeps_together(&source.local_block()) {
            Some(mismatch("stack objects that have moved apart", "them in one block"))
        } else {
            code.mismatch(reference?.function(name)?)
        }
    };
    module.functions().iter().map(verify).collect()
}
