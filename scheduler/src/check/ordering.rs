//! Checks the order of barriers, memory accesses and what hints hold.

use wavesched_ir::{Function, Hint, Inst, InstFlags, Kinds};

use super::FaultKind;

type ByOldPosition = std::collections::BTreeSet<(u32, Inst)>;

/// `new` is a permutation of `old`, in which an instruction's index is its `position`.
pub(super) fn check(
    function: &Function,
    old: &[Inst],
    new: &[Inst],
    position: impl Fn(Inst) -> u32,
) -> Result<(), FaultKind> {
    let is_ordered = |&inst: &Inst| {
        function.access(inst).is_some()
            || function.is(inst, InstFlags::MAY_TRAP | InstFlags::BARRIER)
    };
    let ordered: Vec<Inst> = new.iter().copied().filter(is_ordered).collect();
    if let Some((first, second)) =
        crossing(&ordered, &position, |inst| function.is(inst, InstFlags::BARRIER), |_| true)
    {
        return Err(FaultKind::Barrier { first, second });
    }
    let held = |inst| {
        if let Some(Hint::Hold(kinds)) = function.hint(inst) { kinds } else { Kinds::empty() }
    };
    let hinted = if function.has_hints() { old } else { &[] };
    for kind in hinted.iter().map(|&inst| held(inst)).collect::<Kinds>() {
        if let Some((first, second)) = crossing(
            new,
            &position,
            |inst| held(inst).contains(kind),
            |inst| function.kinds(inst).contains(kind),
        ) {
            return Err(FaultKind::Hint { first, second });
        }
    }
    let sequenced = |inst| function.is(inst, InstFlags::SEQUENCED);
    if let Some((first, second)) = crossing(new, &position, sequenced, sequenced) {
        return Err(FaultKind::Hint { first, second });
    }
    memory(function, &ordered, &position)
}

/// A wall and something that it stops, in their old order, which have changed places.
fn crossing(
    new: &[Inst],
    position: &impl Fn(Inst) -> u32,
    is_wall: impl Fn(Inst) -> bool,
    is_stopped: impl Fn(Inst) -> bool,
) -> Option<(Inst, Inst)> {
    // Of the walls and of the stopped so far, the one that used to come last.
    let mut latest: [Option<(u32, Inst)>; 2] = [None; 2];
    for &inst in new {
        let roles = [is_wall(inst), is_stopped(inst)];
        for role in (0..2).filter(|&role| roles[role]) {
            if let Some((_, passed)) = latest[1 - role].filter(|other| other.0 > position(inst)) {
                return Some((inst, passed));
            }
            latest[role] = latest[role].max(Some((position(inst), inst)));
        }
    }
    None
}

/// Compares each pair of accesses that changed places, where one stores and their domains overlap.
fn memory(
    function: &Function,
    new: &[Inst],
    position: &impl Fn(Inst) -> u32,
) -> Result<(), FaultKind> {
    let domains = &function.machine().domains;
    // For each domain and each of load and store, those met so far.
    let mut met: Vec<((u8, bool), ByOldPosition)> = Vec::new();
    let stored: u64 = new
        .iter()
        .filter_map(|&inst| function.access(inst))
        .filter(|access| access.stores)
        .fold(0, |set, access| set | 1 << access.domain);
    if stored == 0 {
        return Ok(());
    }
    for &first in new {
        let Some(access) = function.access(first) else { continue };
        for ((domain, stores), others) in &met {
            if (*stores || access.stores)
                && domains.overlaps[*domain as usize] >> access.domain & 1 != 0
            {
                let mut passed = others.iter().rev().take_while(|other| other.0 > position(first));
                let conflicts = |other: &&(u32, Inst)| {
                    function.access(other.1).is_some_and(|later| domains.conflict(access, later))
                };
                if let Some(&(_, second)) = passed.find(conflicts) {
                    return Err(FaultKind::Memory { first, second });
                }
            }
        }
        // Only a store can be at odds with a load.
        if !access.stores && domains.overlaps[access.domain as usize] & stored == 0 {
            continue;
        }
        let key = (access.domain, access.stores);
        let at = met.iter().position(|entry| entry.0 == key).unwrap_or_else(|| {
            met.push((key, Default::default()));
            met.len() - 1
        });
        met[at].1.insert((position(first), first));
    }
    Ok(())
}
