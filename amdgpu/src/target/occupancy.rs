//! The waves that work-group size, LDS and attributes allow.

use wavesched_ir::{Limiter, WaveLimits};

use super::{Convention, Family, Gpu, Kernel};

const MOST_THREADS: u32 = 1024;
/// The size at which most kernels that state no bound are launched.
const USUAL_THREADS: u32 = 256;
/// A function that waits on memory may drop to this many waves.
const MEMORY_BOUND_WAVES: u32 = 4;

/// A range of wave counts on one SIMD.
#[derive(Clone, Copy)]
pub(super) struct Waves {
    pub(super) least: u32,
    pub(super) most: u32,
}

/// The hardware among which the waves of a work-group are dealt out.
struct ComputeUnit {
    simds: u32,
    barriers: u32,
    lds: u32,
}

impl Gpu {
    fn compute_unit(&self) -> ComputeUnit {
        let lds = self.lds_per_group();
        match (self.is_rdna() && self.family != Family::Gfx125, self.cu_mode) {
            (false, _) => ComputeUnit { simds: 4, barriers: 16, lds },
            (true, false) => ComputeUnit { simds: 4, barriers: 32, lds: 2 * lds },
            (true, true) => ComputeUnit { simds: 2, barriers: 16, lds },
        }
    }

    /// The waves in the smallest and in the largest work-group.
    fn group_waves(&self, kernel: &Kernel) -> (u32, u32) {
        let default = match kernel.convention {
            Convention::PixelShader | Convention::GeometryShader => (1, self.wave_size()),
            _ => (1, MOST_THREADS),
        };
        let valid =
            |&(least, most): &(u32, u32)| 1 <= least && least <= most && most <= MOST_THREADS;
        let (least, most) = kernel.work_group_size.filter(valid).unwrap_or(default);
        (least.div_ceil(self.wave_size()), most.div_ceil(self.wave_size()))
    }

    /// The occupancies over all permitted work-group sizes, when each group takes `lds` bytes.
    fn group_occupancy(&self, (small, large): (u32, u32), lds: u32) -> Waves {
        let unit = self.compute_unit();
        let slots = self.max_waves() * unit.simds;
        let by_lds = unit.lds / lds.max(1);
        if by_lds == 0 {
            return Waves { least: 1, most: 1 };
        }
        // A group of one wave needs no barrier.
        let groups = |waves: u32| {
            by_lds.min(if waves == 1 { slots } else { (slots / waves).min(unit.barriers) })
        };
        let (many, few) = (groups(small), groups(large));
        let (mut low, mut high) = (large * few, small * many);
        if low >= high {
            (low, high) = (high, low);
        } else {
            // Sizes in between may fill the unit worse, or better, than either end.
            let spare = low.saturating_sub(few * slots.div_ceil(few + 1));
            low -= few * (spare / few.max(1)).min(large - small);
            high += many * ((slots - high) / many).min(large - small);
        }
        Waves {
            least: (low / unit.simds).clamp(1, self.max_waves()),
            most: high.div_ceil(unit.simds).clamp(1, self.max_waves()),
        }
    }

    /// What holds whatever registers `kernel` takes. Its attributes allow `floor` to `by_claim` waves.
    pub(super) fn wave_limits(&self, kernel: &Kernel, floor: u32, by_claim: u32) -> WaveLimits {
        let sizes = self.group_waves(kernel);
        let most = |sizes, lds| self.group_occupancy(sizes, lds).most;
        let by_llvm = most(sizes, kernel.lds_size);
        let recorded = if kernel.occupancy == 0 { by_llvm } else { kernel.occupancy };
        let relaxed = kernel.memory_bound || kernel.wave_limiter;
        // A kernel is launched at the bound that it states. The default bound says nothing.
        let is_bounded = sizes != (1, MOST_THREADS / self.wave_size());
        let mut limits = WaveLimits {
            floor,
            ceiling: self.max_waves(),
            assured: self.max_waves(),
            reported: by_claim.min(by_llvm),
            group: if is_bounded { sizes.1 } else { 1 },
            simds: self.compute_unit().simds,
            limiter: Limiter::Hardware,
            recorded,
            min_allowed: if relaxed { recorded.min(MEMORY_BOUND_WAVES) } else { recorded },
        };

        let lds = kernel.total_lds().checked_next_multiple_of(self.lds_block()).unwrap_or(u32::MAX);
        for (waves, limiter) in [
            (most(sizes, 0), Limiter::WorkGroupSize),
            (most(sizes, lds), Limiter::LocalMemory),
            (by_claim, Limiter::Attribute),
        ] {
            if limits.running(waves) < limits.ceiling {
                (limits.ceiling, limits.limiter) = (limits.running(waves), limiter);
            }
        }
        limits.assured = limits.ceiling.min(match is_bounded {
            _ if kernel.has_unknown_lds() => limits.group.div_ceil(limits.simds),
            true => limits.ceiling,
            false => most((1, USUAL_THREADS / self.wave_size()), lds),
        });
        limits
    }

    /// The range that the function asks for, or the default where its request cannot be met.
    pub(super) fn requested_waves(&self, kernel: &Kernel) -> Waves {
        let most = self.group_occupancy(self.group_waves(kernel), kernel.declared_lds).most;
        let least = self.group_waves(kernel).1.div_ceil(self.compute_unit().simds).min(most);
        let request = kernel.waves_per_eu.map(|(a, b)| (a, b.unwrap_or(self.max_waves())));
        match request {
            Some((a, b)) if (least..=most).contains(&a) && a <= b && b <= self.max_waves() => {
                Waves { least: a, most: b.min(most) }
            }
            _ => Waves { least, most },
        }
    }
}
