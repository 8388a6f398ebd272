//! Labels under which a recomputed value is like its original.

use rustc_hash::FxHashSet;
use wavesched_ir::Reg;

use super::names::Names;
use super::side::{Side, mix};

/// How many instructions deep two values are compared. Beyond that, order decides between them.
const DEPTH: usize = 4;

/// A label for each old and each new register. A new one without a name has the label of the old ones
/// that are computed like it. All other labels stand for one old register.
pub(super) fn labels(old: &Side<'_>, new: &Side<'_>, names: &Names) -> (Vec<u64>, Vec<u64>) {
    let for_new = |of_old: &[u64], nameless: &dyn Fn(Reg) -> u64| -> Vec<u64> {
        let label =
            |reg: Reg| names[reg.index()].map_or_else(|| nameless(reg), |was| of_old[was.index()]);
        new.regs().map(label).collect()
    };
    let is_pure: Vec<bool> = old.regs().map(|reg| old.pure_region(reg).is_some()).collect();
    let for_old = |pure: &dyn Fn(Reg) -> u64| -> Vec<u64> {
        old.regs().map(|reg| if is_pure[reg.index()] { pure(reg) } else { mix(reg) }).collect()
    };
    let mut of_old = for_old(&|_| 0);
    let mut of_new = for_new(&of_old, &|_| 0);
    for _ in 0..if names.contains(&None) { DEPTH } else { 0 } {
        of_old = for_old(&|reg| computed(old, &of_old, reg));
        of_new = for_new(&of_old, &|reg| computed(new, &of_new, reg));
    }
    let nameless = new.regs().filter(|reg| names[reg.index()].is_none());
    let copied: FxHashSet<u64> = nameless.map(|reg| of_new[reg.index()]).collect();
    let of_old = for_old(&|reg| {
        Some(of_old[reg.index()]).filter(|label| copied.contains(label)).unwrap_or(mix(reg))
    });
    let of_new = for_new(&of_old, &|reg| of_new[reg.index()]);
    (of_old, of_new)
}

fn computed(side: &Side<'_>, labels: &[u64], reg: Reg) -> u64 {
    let write = |&inst| side.signature(inst, |operand| labels[operand.reg.index()]);
    side.writers[reg.index()].iter().map(write).fold(0, u64::wrapping_add)
}
