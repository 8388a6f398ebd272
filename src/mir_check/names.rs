//! Guesses at which register of the old function each register of the new one is.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
use wavesched_ir::{Block, Inst, Reg};

use super::side::{Side, mix};

/// For each new register, the old one. No two have the same.
pub(super) type Names = Vec<Option<Reg>>;

/// The guesses, the likeliest first.
pub(super) const NAMINGS: [fn(&Side<'_>, &Side<'_>) -> Names; 3] =
    [as_written, as_llc_numbers_them, by_structure];

fn as_written(old: &Side<'_>, new: &Side<'_>) -> Names {
    let named: FxHashMap<_, _> = old.regs().map(|reg| (old.parsed.reg_name(reg), reg)).collect();
    new.regs().map(|reg| named.get(new.parsed.reg_name(reg)).copied()).collect()
}

fn as_llc_numbers_them(old: &Side<'_>, new: &Side<'_>) -> Names {
    let name = |reg| format!("%{}", old.parsed.reg_number(reg));
    let named: FxHashMap<_, _> = old.regs().map(|reg| (name(reg), reg)).collect();
    new.regs().map(|reg| named.get(new.parsed.reg_name(reg)).copied()).collect()
}

/// Tells registers apart by the instructions that name them, in any order, then by those
/// instructions' other registers, and so on. What stays alike is paired from the top down.
fn by_structure(old: &Side<'_>, new: &Side<'_>) -> Names {
    const MOST_ROUNDS: usize = 32;
    let [mut old_colours, mut new_colours] = [old, new].map(|side| vec![0; side.writers.len()]);
    let mut distinct = 0;
    for _ in 0..MOST_ROUNDS {
        (old_colours, new_colours) = (refine(old, &old_colours), refine(new, &new_colours));
        let now = old_colours.iter().collect::<FxHashSet<_>>().len();
        if std::mem::replace(&mut distinct, now) == now {
            break;
        }
    }
    let mut waiting: FxHashMap<u64, VecDeque<Inst>> = FxHashMap::default();
    for &(block, inst) in &old.code {
        waiting.entry(colour(old, &old_colours, block, inst)).or_default().push_back(inst);
    }
    let (mut names, mut taken) = (vec![None; new_colours.len()], vec![false; old_colours.len()]);
    for &(block, inst) in &new.code {
        let Some(alike) = waiting.get_mut(&colour(new, &new_colours, block, inst)) else {
            continue;
        };
        let regs = |other: Inst| {
            let pairs = old.function.operands(other).iter().zip(new.function.operands(inst));
            pairs.map(|(was, is)| (was.reg, is.reg.index()))
        };
        let agrees = |&other: &Inst| {
            regs(other).all(|(was, is)| names[is].map_or(!taken[was.index()], |name| name == was))
        };
        let found = alike.iter().position(agrees).and_then(|at| alike.remove(at));
        for (was, is) in found.into_iter().flat_map(regs) {
            if names[is].is_none() && !std::mem::replace(&mut taken[was.index()], true) {
                names[is] = Some(was);
            }
        }
    }
    names
}

fn colour(side: &Side<'_>, colours: &[u64], block: Block, inst: Inst) -> u64 {
    mix((block, side.signature(inst, |operand| colours[operand.reg.index()])))
}

fn refine(side: &Side<'_>, colours: &[u64]) -> Vec<u64> {
    let mut next = colours.to_vec();
    for &(block, inst) in &side.code {
        let colour = colour(side, colours, block, inst);
        for (position, operand) in side.function.operands(inst).iter().enumerate() {
            let sum = &mut next[operand.reg.index()];
            *sum = sum.wrapping_add(mix((colour, position)));
        }
    }
    next
}
