//! The changes to the source that would help, in the source's own words.

use wavesched::analysis::{Change, Remedy, remedies};
use wavesched::mir::MirFunction;
use wavesched::scheduler::{Figures, Outcome, Scheduler};

use super::verdict::counted;

/// The changes that would improve on `outcome`.
pub fn of(parsed: &MirFunction<'_>, outcome: &Outcome, scheduler: &Scheduler) -> Vec<Remedy> {
    remedies(parsed.function(), (parsed.gpu(), parsed.kernel()), scheduler, &outcome.after)
}

/// What to do to the source.
pub fn action(change: Change) -> String {
    match change {
        Change::GroupSize(threads) => format!(
            "Launch at most {threads} threads in a group, and declare __launch_bounds__({threads}) \
             or OpenCL's reqd_work_group_size."
        ),
        Change::FewestWaves(waves) => format!(
            "Ask for only {} in amdgpu_waves_per_eu, or in the second argument of __launch_bounds__.",
            counted(waves, "wave")
        ),
        Change::NoMostWaves => "Remove the maximum from amdgpu_waves_per_eu.".to_owned(),
        Change::NoVgprLimit => "Remove amdgpu_num_vgpr.".to_owned(),
        Change::Lds(bytes) => format!("Use at most {bytes} bytes of __shared__ or local memory."),
    }
}

/// What `new` gains over `old`.
pub fn gain(new: &Figures, old: &Figures) -> String {
    let spills = match (new.spilled_vgprs, old.spilled_vgprs) {
        (_, 0) => String::new(),
        (0, old) => format!("no spills in place of {old}, "),
        (new, old) => format!("{} in place of {old}, ", counted(new, "spill")),
    };
    let (waves, speed) = (counted(new.waves, "wave"), old.cycles / new.cycles);
    format!("That gives {spills}{waves} and {speed:.2} times the modelled speed.")
}
