//! Checks physical values that no operand asks for. A call, an unknown instruction or whatever
//! follows a block may read more than it says.

use wavesched_ir::{Block, Function, Inst, InstFlags};

use super::placement::{Placement, Standing, is_repeatable};
use super::{Fault, FaultKind};

/// Of the writes that stayed in their regions, each such reader must find the same one last. Other
/// writes, and repeatable ones, only serve reads that say so, which the check of values sees to.
pub(super) fn check(placement: &Placement<'_>) -> Result<(), Fault> {
    let (before, after) = (placement.before.function, placement.after.function);
    let (mut old, mut new) = (Vec::new(), Vec::new());
    for block in before.blocks().filter(|&block| before.insts(block) != after.insts(block)) {
        let runs = |function| runs(function, block);
        for (old_run, new_run) in runs(before).zip(runs(after)) {
            last_writes(placement, old_run, &mut old);
            last_writes(placement, new_run, &mut new);
            let differs = |(old, new): &(&(usize, Inst), &(usize, Inst))| {
                old != new && before.leaves_value(old.1, old.0)
            };
            if let Some((old, new)) = old.iter().zip(&new).find(differs) {
                let reader =
                    old_run.last().copied().filter(|&last| before.is(last, InstFlags::OPAQUE));
                let (expected, found) = (Some(old.1), Some(new.1));
                let kind = FaultKind::OtherPhysical { reader, expected, found };
                return Err(Fault { block, kind });
            }
        }
    }
    Ok(())
}

fn runs(function: &Function, block: Block) -> impl Iterator<Item = &[Inst]> {
    function.insts(block).split_inclusive(|&inst| function.is(inst, InstFlags::OPAQUE))
}

/// Fills `lasts` with each unit that `run` writes and its last writer, by unit.
fn last_writes(placement: &Placement<'_>, run: &[Inst], lasts: &mut Vec<(usize, Inst)>) {
    let function = placement.after.function;
    lasts.clear();
    for &inst in run.iter().rev() {
        for def in function.phys_operands(inst).iter().filter(|phys| phys.flags.is_def()) {
            if placement.standing(inst) != Standing::Stayed
                || function.is(inst, InstFlags::OPAQUE)
                || is_repeatable(function, inst)
            {
                break;
            }
            for unit in def.units() {
                if let Err(at) = lasts.binary_search_by_key(&unit, |last| last.0) {
                    lasts.insert(at, (unit, inst));
                }
            }
        }
    }
}
