//! Which transforms changed which kernels. One that hardly ever fires is hardly tested.

use std::collections::{BTreeMap, BTreeSet};

/// The transforms that must fire, by the names in their `transform applied` events.
pub const REQUIRED: &[&str] = &[
    "recompute",
    "overlap-guards",
    "cross-fences",
    "move-pure-work",
    "split",
    "coalesce",
    "accumulate",
    "prefetch",
];

/// The part of so many kernels that each must change. A small sample says less about shares.
fn least_share(kernels: usize) -> f64 {
    match kernels {
        ..100 => 0.0,
        100..1000 => 0.05,
        1000.. => 0.1,
    }
}

/// For each transform, the functions that it changed.
pub type Changed = BTreeMap<String, BTreeSet<String>>;

/// Reads what `schedule-region -v` printed. A callee counts as its kernel.
pub fn read_log(log: &str) -> Changed {
    let mut changed = Changed::new();
    for line in log.lines().filter(|line| line.contains("transform applied:")) {
        let field = |start: &str| line.split_once(start)?.1.split(['"', '.']).next();
        if let (Some(transform), Some(kernel)) = (field("transform=\""), field("function=\"")) {
            changed.entry(transform.into()).or_default().insert(kernel.into());
        }
    }
    changed
}

/// The required transforms that changed too few of so many kernels.
pub fn too_rare(changed: &Changed, kernels: usize) -> Vec<&'static str> {
    let share = |name: &str| changed.get(name).map_or(0, BTreeSet::len) as f64 / kernels as f64;
    let is_rare = |name: &&str| share(name) < least_share(kernels);
    REQUIRED.iter().copied().filter(is_rare).collect()
}
