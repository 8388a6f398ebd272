//! The order in which LLVM meets the writes of a register. The first one's web keeps the register,
//! and with it any `undef` read.

use wavesched_ir::Lanes;

/// The indices of `writes`, which like `reads` are in layout order, as LLVM numbers their values.
/// It goes through groups of lanes that are always named together, the newest group first, and
/// takes the writes of each from the last to the first.
pub(super) fn writes(writes: &[Lanes], reads: &[Lanes]) -> impl Iterator<Item = usize> {
    let mut groups: Vec<Lanes> = Vec::new();
    for &named in writes.iter().rev().chain(reads) {
        let mut unseen = named;
        for index in (0..groups.len()).rev() {
            let (inside, outside) = (groups[index] & named, groups[index] & !named);
            if inside.any() && outside.any() {
                groups[index] = outside;
                groups.push(inside);
            }
            unseen &= !inside;
        }
        groups.extend(unseen.any().then_some(unseen));
    }
    groups.into_iter().rev().flat_map(move |group| {
        (0..writes.len()).rev().filter(move |&index| writes[index].overlaps(group))
    })
}
