//! Changes to a kernel's source that lift a limit, and what scheduling would then give.

use wavesched_amdgpu::{Convention, Gpu, Kernel};
use wavesched_ir::{Function, Limiter};
use wavesched_scheduler::{Figures, Scheduler};

use super::Limits;

/// The bounds that are tried on a work-group's threads, largest first.
const GROUP_SIZES: [u32; 4] = [512, 256, 128, 64];
/// A change that saves no spill must model at least this many times as fast to be worth naming.
const LEAST_SPEEDUP: f64 = 1.02;

/// A change to what a kernel declares.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Change {
    /// Work-groups have at most this many threads.
    GroupSize(u32),
    /// It asks for at least this many waves, which is fewer than now.
    FewestWaves(u32),
    /// It sets no maximum on its waves.
    NoMostWaves,
    /// It sets no limit on its VGPRs.
    NoVgprLimit,
    /// It takes this many bytes of LDS in all.
    Lds(u32),
}

/// A change that helps.
#[derive(Clone, Copy, PartialEq, Debug)]
#[non_exhaustive]
pub struct Remedy {
    /// The change.
    pub change: Change,
    /// The forecast for the same instructions, scheduled under the new limits.
    pub figures: Figures,
}

/// The changes that would improve on `scheduled`, which `scheduler` made of `function`. Of each
/// kind, it is the smallest that saves the most spills.
pub fn remedies(
    function: &Function,
    (gpu, kernel): (&Gpu, &Kernel),
    scheduler: &Scheduler,
    scheduled: &Figures,
) -> Vec<Remedy> {
    let best_of = |changes: Vec<Change>| {
        let (mut best, mut machine) = (None::<Remedy>, function.machine().clone());
        for change in changes {
            let changed = gpu.machine(&change.applied_to(gpu, kernel));
            if changed.vector.budget <= machine.vector.budget
                && changed.waves.ceiling <= machine.waves.ceiling
            {
                continue;
            }
            machine = changed;
            let mut function = function.clone();
            function.set_machine(machine.clone());
            let figures = scheduler.run(&function).ok()?.after;
            if helps(&figures, best.as_ref().map_or(scheduled, |best| &best.figures)) {
                best = Some(Remedy { change, figures });
                if figures.spilled_vgprs == 0 {
                    break;
                }
            }
        }
        best
    };
    candidates(gpu, kernel, scheduled).into_iter().filter_map(best_of).collect()
}

fn helps(new: &Figures, old: &Figures) -> bool {
    let is_faster = new.cycles * LEAST_SPEEDUP <= old.cycles;
    new.spilled_vgprs < old.spilled_vgprs || (new.spilled_vgprs == old.spilled_vgprs && is_faster)
}

/// Lists of changes of one kind, each from the smallest change to the largest.
fn candidates(gpu: &Gpu, kernel: &Kernel, scheduled: &Figures) -> Vec<Vec<Change>> {
    // The limits of any other function follow from its callers or its pipeline.
    if kernel.convention != Convention::Kernel {
        return Vec::new();
    }
    let limits = Limits::new(gpu, kernel);
    let smaller = |&threads: &u32| kernel.work_group_size.is_none_or(|(_, most)| threads < most);
    let sizes = GROUP_SIZES.into_iter().filter(smaller).map(Change::GroupSize).collect();
    if scheduled.spilled_vgprs > 0 {
        let fewest = kernel.waves_per_eu.map_or(1, |(fewest, _)| fewest);
        let waves =
            (1..fewest.min(limits.hardware_waves())).rev().map(Change::FewestWaves).collect();
        return vec![sizes, waves, vec![Change::NoVgprLimit]];
    }
    vec![match scheduled.limiter {
        Limiter::WorkGroupSize => sizes,
        Limiter::Attribute => vec![Change::NoMostWaves],
        Limiter::LocalMemory => {
            let most = limits.most_for(Limiter::LocalMemory, limits.next_waves(scheduled.waves));
            Vec::from_iter(most.map(Change::Lds))
        }
        _ => Vec::new(),
    }]
}

impl Change {
    fn applied_to(self, gpu: &Gpu, kernel: &Kernel) -> Kernel {
        // Earlier passes recorded the occupancy of the old limits.
        let mut new = Kernel { occupancy: 0, ..kernel.clone() };
        let (fewest, most) = kernel.waves_per_eu.unwrap_or((1, None));
        match self {
            Self::GroupSize(threads) => {
                new.work_group_size = Some((1, threads));
                // LLVM writes down the waves that the old size implies as if they were asked for.
                let unasked = Kernel { waves_per_eu: None, ..kernel.clone() };
                if fewest <= gpu.machine(&unasked).waves.floor {
                    new.waves_per_eu = None;
                }
            }
            Self::FewestWaves(waves) => new.waves_per_eu = Some((waves, most)),
            Self::NoMostWaves => new.waves_per_eu = Some((fewest, None)),
            Self::NoVgprLimit => new.num_vgpr = None,
            Self::Lds(bytes) => {
                (new.lds_size, new.declared_lds) = (bytes, bytes);
                new.launch_lds = new.launch_lds.map(|_| 0);
            }
        }
        new
    }
}
