//! Looks for a tighter packing that hints can lead the allocator to.
//!
//! The allocator places hinted registers first, where they ask to be. Each of the others then finds
//! the same lowest free place as it did here, provided that they kept their order among themselves.

use tracing::debug;
use wavesched_ir::Reg;

use super::pairs::Pairs;
use super::placement::Placement;
use super::queue::Queue;

/// A packing that takes fewer registers than `plain`, within `limit` if one of `tries` manages it.
/// Each time, the registers that ended up beyond the limit move towards the front of the queue.
pub(super) fn tighten(
    queue: &Queue<'_>,
    plain: &Placement,
    limit: u32,
    tries: u32,
) -> Option<Placement> {
    let function = queue.function;
    let mut keys: Vec<u64> =
        (0..queue.order.len() as u64).map(|at| u64::from(tries) << 32 | at).collect();
    let mut best: Option<Placement> = None;
    let mut last: Option<Placement> = None;
    for round in 0..tries {
        let blame = last.as_ref().or(best.as_ref()).unwrap_or(plain);
        for (key, &reg) in keys.iter_mut().zip(&queue.order) {
            if blame.of(reg).is_some_and(|(bank, first)| {
                bank == 0 && first + function.class(reg).dwords() > limit
            }) {
                *key -= 1 << 32;
            }
        }
        // Registers that take no hint pull along all such that the allocator places before them.
        let mut earliest = u64::MAX;
        let mut order: Vec<(u64, usize)> = (0..keys.len())
            .rev()
            .map(|at| {
                let free = queue.takes_hint(queue.order[at]);
                earliest = if free { earliest } else { earliest.min(keys[at]) };
                (if free { keys[at] } else { earliest }, at)
            })
            .collect();
        order.sort_unstable();
        let placement =
            queue.place(&order.iter().map(|&(_, at)| queue.order[at]).collect::<Vec<_>>());
        debug!(
            round,
            plain = plain.used[0],
            used = placement.used[0],
            limit,
            live = queue.live,
            "packing"
        );
        let done = placement.used[0] <= limit;
        if placement.used[0] < best.as_ref().unwrap_or(plain).used[0]
            && placement.used[1] <= plain.used[1]
        {
            (best, last) = (Some(placement), None);
        } else {
            last = Some(placement);
        }
        if done {
            break;
        }
    }
    best.filter(|best| best.used[0] <= limit)
}

/// A packing within `limit` whose banks suit `pairs` better than those of `plain`. What finds no room
/// in its bank goes anywhere, so further tries keep more registers back for that.
pub(super) fn pair_up(
    queue: &Queue<'_>,
    plain: &Placement,
    pairs: &Pairs<'_>,
    limit: u32,
) -> Option<Placement> {
    let reaches = [0, 8, 24].into_iter().filter_map(|spare| limit.checked_sub(spare));
    let mut packings = reaches.map(|reach| queue.place_for(&queue.order, Some((pairs, reach))));
    packings
        .find(|packing| packing.used[0] <= limit)
        .filter(|packing| pairs.gain_by(packing, plain))
}

/// Each register that takes a hint, with the physical unit where `placement` has it.
pub(super) fn hints(queue: &Queue<'_>, placement: &Placement) -> Vec<(Reg, u16)> {
    let machine = queue.function.machine();
    let hint = |&reg: &Reg| {
        let (bank, first) = placement.of(reg).filter(|_| queue.takes_hint(reg))?;
        Some((
            reg,
            [machine.vector.first_unit, machine.first_accumulator_unit][bank]?
                .checked_add(first as u16)?,
        ))
    };
    queue.order.iter().filter_map(hint).collect()
}
