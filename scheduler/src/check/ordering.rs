//! Checks the order of barriers, memory accesses and what hints hold.

use smallvec::SmallVec;
use wavesched_ir::{Access, Fence, Function, Hint, Inst, InstFlags, Kinds};

use super::placement::Placement;
use super::{Fault, FaultKind};

type ByOldPosition = std::collections::BTreeSet<(u32, Inst)>;

pub(super) fn check(placement: &Placement<'_>) -> Result<(), Fault> {
    let function = placement.before.function;
    let position = |inst: Inst| placement.before.place(inst).position;
    let has_hints = function.has_hints();
    let is_bound = |&inst: &Inst| {
        placement.is_anchored(inst)
            && (has_hints || is_ordered(function, inst) || function.is(inst, InstFlags::SEQUENCED))
    };
    let new: Vec<Inst> = placement.after.code.iter().copied().filter(is_bound).collect();
    shuffles(&new, position).try_for_each(|shuffle| {
        let verdict = barriers(function, shuffle, &position)
            .and_then(|()| hints(function, shuffle, &position))
            .and_then(|()| memory(function, shuffle, &position));
        verdict.map_err(|kind| placement.fault(shuffle[0], kind))
    })
}

fn is_ordered(function: &Function, inst: Inst) -> bool {
    function.access(inst).is_some() || function.is(inst, InstFlags::MAY_TRAP | InstFlags::BARRIER)
}

/// The shortest runs of `new` within which instructions have changed places, and beyond which none has.
fn shuffles(new: &[Inst], position: impl Fn(Inst) -> u32) -> impl Iterator<Item = &[Inst]> {
    let mut earliest_after = vec![u32::MAX; new.len()];
    for at in (1..new.len()).rev() {
        earliest_after[at - 1] = earliest_after[at].min(position(new[at]));
    }
    let (mut earliest_after, mut latest) = (earliest_after.into_iter(), 0);
    let runs = new.split_inclusive(move |&inst| {
        latest = latest.max(position(inst));
        earliest_after.next().is_none_or(|earliest| latest < earliest)
    });
    runs.filter(|run| run.len() > 1)
}

fn barriers(
    function: &Function,
    new: &[Inst],
    position: &impl Fn(Inst) -> u32,
) -> Result<(), FaultKind> {
    let barriers = new.iter().filter(|&&inst| function.is(inst, InstFlags::BARRIER));
    let mut kinds: SmallVec<[Option<Fence>; 4]> = SmallVec::new();
    for kind in barriers.map(|&inst| function.fence(inst)) {
        if !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }
    for kind in kinds {
        let stops = |inst: Inst, lets: fn(Fence, &Access) -> bool| {
            function.is(inst, InstFlags::MAY_TRAP | InstFlags::BARRIER)
                || function.access(inst).is_some_and(|it| kind.is_none_or(|fence| !lets(fence, it)))
        };
        let role = |inst| Role {
            is_wall: function.is(inst, InstFlags::BARRIER) && function.fence(inst) == kind,
            stays_above: stops(inst, Fence::lets_sink),
            stays_below: stops(inst, Fence::lets_rise),
        };
        if let Some((first, second)) = crossing(new, position, role) {
            return Err(FaultKind::Barrier { first, second });
        }
    }
    Ok(())
}

fn hints(
    function: &Function,
    new: &[Inst],
    position: &impl Fn(Inst) -> u32,
) -> Result<(), FaultKind> {
    let held = |inst| {
        if let Some(Hint::Hold(kinds)) = function.hint(inst) { kinds } else { Kinds::empty() }
    };
    let role = |is_wall, stays| Role { is_wall, stays_above: stays, stays_below: stays };
    let by_hold = new.iter().map(|&inst| held(inst)).collect::<Kinds>().iter().find_map(|kind| {
        let role = |inst| role(held(inst).contains(kind), function.kinds(inst).contains(kind));
        crossing(new, position, role)
    });
    let sequenced = |inst| function.is(inst, InstFlags::SEQUENCED);
    by_hold
        .or_else(|| crossing(new, position, |inst| role(sequenced(inst), sequenced(inst))))
        .map_or(Ok(()), |(first, second)| Err(FaultKind::Hint { first, second }))
}

/// How an instruction stands to one kind of wall.
struct Role {
    is_wall: bool,
    stays_above: bool,
    stays_below: bool,
}

/// A wall and something that it stops, in their old order, which have changed places.
fn crossing(
    new: &[Inst],
    position: &impl Fn(Inst) -> u32,
    role: impl Fn(Inst) -> Role,
) -> Option<(Inst, Inst)> {
    // Of each sort so far, the one that used to come last.
    let (mut wall, mut below) = (None, None);
    for &inst in new {
        let (role, own) = (role(inst), Some((position(inst), inst)));
        let passed = [wall.filter(|_| role.stays_above), below.filter(|_| role.is_wall)];
        if let Some(Some((_, second))) = passed.into_iter().find(|&other| other > own) {
            return Some((inst, second));
        }
        wall = wall.max(own.filter(|_| role.is_wall));
        below = below.max(own.filter(|_| role.stays_below));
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
        let Some(access) = function.access(first).filter(|access| !access.is_immutable()) else {
            continue;
        };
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
