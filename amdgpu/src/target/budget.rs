//! The register files of a GPU, and one function's share of them.

use wavesched_ir::{Machine, RegisterFile};

use super::occupancy::Waves;
use super::{Convention, Family, Gpu, Kernel};
use crate::{PhysReg, lower};

/// More scalar registers than any function has, for wave counts that they do not limit.
const UNLIMITED: u32 = 1024;
const DEFAULT_CLAUSE: u32 = 15;

fn round_down(value: u32, step: u32) -> u32 {
    value / step * step
}

impl Gpu {
    /// The machine as `kernel` sees it.
    pub fn machine(&self, kernel: &Kernel) -> Machine {
        let asked = self.requested_waves(kernel);
        let (scalars, vectors) = (Scalars(self), Vectors::new(self, kernel));
        let (scalar, (vector, accumulators)) =
            (scalars.file(kernel, asked), vectors.file(self, kernel, asked));

        // A cap on waves is enforced by claiming registers, so it rounds up to the next step.
        let by_claim = scalar.waves(scalars.least(asked.most));
        let by_claim = by_claim.min(vector.waves(vectors.least(asked.most)));
        Machine {
            name: self.name().to_owned(),
            scalar,
            vector,
            unified: self.is_unified(),
            bank_limit: self.bank_limit(),
            accumulators,
            first_accumulator_unit: Some(PhysReg::FIRST_AGPR),
            wave_size: self.wave_size(),
            waves: self.wave_limits(kernel, asked.least, by_claim),
            domains: lower::domains(),
            max_clause: if self.xnack {
                kernel.max_memory_clause.unwrap_or(DEFAULT_CLAUSE)
            } else {
                0
            },
            interlocked: self.is_rdna(),
            spill: self.spill_timing(),
            primitives: Some(self.primitives()),
        }
    }

    fn bank_limit(&self) -> u32 {
        if self.family == Family::Gfx125 { 1024 } else { 256 }
    }
}

/// The registers among the first `count` from unit `first` on that `kernel` does not reserve.
fn unreserved(kernel: &Kernel, first: u16, count: u32) -> u32 {
    let free = |unit: &u16| !kernel.reserved.iter().any(|reg| reg.units().contains(unit));
    (first..first + count as u16).filter(free).count() as u32
}

struct Vectors {
    total: u32,
    granule: u32,
    addressable: u32,
    max_waves: u32,
}

impl Vectors {
    fn new(gpu: &Gpu, kernel: &Kernel) -> Self {
        let wave32s = gpu.wave_size() / 32;
        let (total, granule) = match gpu.family {
            _ if gpu.is_unified() => (512, 8),
            _ if gpu.has_large_vector_file() => (1536 / wave32s, 24 / wave32s),
            Family::Gfx101 => (1024 / wave32s, 8 / wave32s),
            _ if gpu.is_rdna() => (1024 / wave32s, 16 / wave32s),
            _ => (256, 4),
        };
        let (granule, addressable) = match kernel.dynamic_vgpr_block {
            _ if gpu.is_unified() => (granule, total),
            Some(block @ (16 | 32)) => (block, 8 * block),
            _ => (granule, gpu.bank_limit()),
        };
        Self { total, granule, addressable, max_waves: gpu.max_waves() }
    }

    fn step(&self, waves: u32) -> u32 {
        round_down(self.total / waves, self.granule)
    }

    fn most(&self, waves: u32) -> u32 {
        self.step(waves).min(self.addressable)
    }

    /// The fewest registers that keep a function from running more than `waves` waves.
    fn least(&self, waves: u32) -> u32 {
        let waves = waves.max(self.total / self.addressable.next_multiple_of(self.granule));
        if waves >= self.max_waves || self.step(waves) == self.step(self.max_waves) {
            return 0;
        }
        (1 + (self.step(waves) - self.granule).min(self.step(waves + 1))).min(self.addressable)
    }

    /// The file, and the accumulators that may be allocated.
    fn file(&self, gpu: &Gpu, kernel: &Kernel, asked: Waves) -> (RegisterFile, u32) {
        let default = self.most(asked.least);
        let budget = match kernel.num_vgpr {
            Some(count) if count != 0 && count != default => {
                let banks = if gpu.is_unified() { 2 } else { 1 };
                count.saturating_mul(banks).max(self.least(asked.most)).min(default)
            }
            _ => default,
        };
        let bank = gpu.bank_limit();
        let (vectors, accumulators) = match kernel.agpr_alloc {
            _ if gpu.family == Family::Gfx908 => (budget, budget),
            _ if !gpu.is_unified() => (budget, 0),
            None => (budget - budget / 2, budget / 2),
            Some((least, most)) => {
                let set_aside = least.min(bank).next_multiple_of(4).min(budget);
                let vectors = (budget - set_aside).min(bank);
                (vectors, (budget - vectors).min(most.unwrap_or(bank).max(set_aside)))
            }
        };
        let file = RegisterFile {
            steps: (1..=self.max_waves).map(|waves| self.step(waves)).collect(),
            allowed: (1..=self.max_waves).map(|waves| self.most(waves)).collect(),
            addressable: self.addressable,
            budget,
            allocatable: unreserved(kernel, PhysReg::FIRST_VGPR, vectors),
            overhead: 0,
            first_unit: Some(PhysReg::FIRST_VGPR),
        };
        (file, unreserved(kernel, PhysReg::FIRST_AGPR, accumulators))
    }
}

struct Scalars<'a>(&'a Gpu);

impl Scalars<'_> {
    fn is_early(&self) -> bool {
        self.0.family <= Family::Gfx7
    }

    fn addressable(&self) -> u32 {
        match self.0 {
            gpu if gpu.has_fixed_sgprs() => 96,
            gpu if gpu.is_rdna() => 106,
            _ if self.is_early() => 104,
            _ => 102,
        }
    }

    fn step(&self, waves: u32) -> u32 {
        match (self.is_early(), waves) {
            _ if self.0.is_rdna() => UNLIMITED,
            (true, 6..) => 128 - 8 * waves,
            (false, 10) => 80,
            (false, 9) => 88,
            (false, 8) => 100,
            _ => UNLIMITED,
        }
    }

    /// One wave's share of the pool that waves have in common before gfx10.
    fn share(&self, waves: u32) -> u32 {
        let (pool, granule) = if self.is_early() { (512, 8) } else { (800, 16) };
        round_down(pool / waves - if self.0.trap_handler { 16 } else { 0 }, granule)
    }

    /// The most registers at `waves` waves, special ones included.
    fn most(&self, waves: u32) -> u32 {
        if self.0.is_rdna() {
            108
        } else {
            self.share(waves).min(if self.is_early() { 104 } else { 112 })
        }
    }

    fn least(&self, waves: u32) -> u32 {
        if self.0.is_rdna() || waves >= self.0.max_waves() {
            0
        } else {
            (self.share(waves + 1) + 1).min(self.addressable())
        }
    }

    /// The registers that VCC, the XNACK mask and the flat scratch address take.
    fn special(&self, kernel: &Kernel) -> u32 {
        let gpu = self.0;
        let initialised = gpu.flat_scratch_abi
            && kernel.convention == Convention::Kernel
            && !kernel.no_flat_scratch_init;
        let flat_scratch = initialised
            || gpu.family >= Family::Gfx942
            || (gpu.flat_scratch_forced && kernel.convention != Convention::Callable);
        match gpu.family {
            _ if gpu.is_rdna() => 2,
            Family::Gfx6 => 2,
            Family::Gfx7 if flat_scratch => 4,
            _ if flat_scratch => 6,
            _ if gpu.xnack => 4,
            _ => 2,
        }
    }

    fn file(&self, kernel: &Kernel, asked: Waves) -> RegisterFile {
        let (special, most) = (self.special(kernel), self.most(asked.least));
        let request = (kernel.num_sgpr.filter(|&count| count > special))
            .map(|count| count.max(kernel.preloaded_sgprs))
            .filter(|count| (self.least(asked.most)..=most).contains(count));
        let total = if self.0.has_fixed_sgprs() { 96 } else { request.unwrap_or(most) };
        let budget = (total - special).min(most).min(self.addressable());
        let waves = 1..=self.0.max_waves();
        RegisterFile {
            steps: waves.clone().map(|waves| self.step(waves)).collect(),
            allowed: waves.map(|waves| self.most(waves)).collect(),
            addressable: self.addressable(),
            budget,
            allocatable: unreserved(kernel, PhysReg::FIRST_SGPR, budget),
            overhead: special,
            first_unit: Some(PhysReg::FIRST_SGPR),
        }
    }
}
