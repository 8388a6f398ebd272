//! A machine described as data, as one function sees it.

use crate::{Bank, Domains, Primitives, Timing};

/// One file of registers, and how its use limits the resident waves.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct RegisterFile {
    /// Entry `w - 1` is the most registers with which the hardware runs `w` waves. Never rising.
    pub steps: Vec<u32>,
    /// Entry `w - 1` is the most registers that a function may ask for at `w` waves.
    pub allowed: Vec<u32>,
    /// The most registers that an instruction can name.
    pub addressable: u32,
    /// The most registers that this function may use before it spills.
    pub budget: u32,
    /// Those of the budget that the allocator may hand out. For vectors, the first bank alone.
    pub allocatable: u32,
    /// Registers that the hardware takes on top of the allocated ones.
    pub overhead: u32,
    /// The physical unit of the file's first register, where the front end names any.
    pub first_unit: Option<u16>,
}

impl RegisterFile {
    /// `total` registers shared by up to `max_waves` waves, each of which may name `addressable`.
    pub fn shared(total: u32, addressable: u32, max_waves: u32) -> Self {
        let steps: Vec<u32> = (1..=max_waves.max(1)).map(|waves| total / waves).collect();
        let addressable = addressable.min(total);
        Self {
            allowed: steps.iter().map(|&step| step.min(addressable)).collect(),
            steps,
            addressable,
            budget: addressable,
            allocatable: addressable,
            overhead: 0,
            first_unit: None,
        }
    }

    /// The waves that fit when each takes `registers`. At least one.
    #[inline]
    pub fn waves(&self, registers: u32) -> u32 {
        self.steps.partition_point(|&step| step >= registers).max(1) as u32
    }

    /// The most registers with which the hardware runs `waves` waves.
    pub fn step_at(&self, waves: u32) -> u32 {
        at_waves(&self.steps, waves)
    }

    /// The most registers that a function may ask for at `waves` waves.
    pub fn allowed_at(&self, waves: u32) -> u32 {
        at_waves(&self.allowed, waves)
    }
}

fn at_waves(table: &[u32], waves: u32) -> u32 {
    table.get(waves.saturating_sub(1) as usize).or(table.last()).copied().unwrap_or(0)
}

/// What keeps a function from running more waves.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Limiter {
    /// The hardware runs no more.
    Hardware,
    /// Vector registers.
    VectorRegisters,
    /// Scalar registers.
    ScalarRegisters,
    /// The local memory that each work-group takes.
    LocalMemory,
    /// The size of the work-group.
    WorkGroupSize,
    /// The function asks for no more.
    Attribute,
}

impl std::fmt::Display for Limiter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Hardware => "hardware",
            Self::VectorRegisters => "VGPRs",
            Self::ScalarRegisters => "SGPRs",
            Self::LocalMemory => "LDS",
            Self::WorkGroupSize => "work-group size",
            Self::Attribute => "attribute",
        })
    }
}

/// The wave counts that hold whatever registers the function takes.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct WaveLimits {
    /// The fewest waves that the function accepts. The allocator spills to keep them.
    pub floor: u32,
    /// The most waves that it can run.
    pub ceiling: u32,
    /// The most waves that are known to fit. It is below the ceiling where the launch decides, by
    /// local memory or a work-group of unknown size. Further waves are worth no loss of speed.
    pub assured: u32,
    /// The ceiling as the compiler reports it, which may count waves that cannot run.
    pub reported: u32,
    /// The waves in a work-group, which run all at once or not at all.
    pub group: u32,
    /// The SIMDs among which a work-group's waves are dealt out.
    pub simds: u32,
    /// What sets the ceiling.
    pub limiter: Limiter,
    /// The occupancy that earlier passes recorded for the function.
    pub recorded: u32,
    /// The fewest waves to which passes after scheduling may lower it.
    pub min_allowed: u32,
}

impl WaveLimits {
    /// The waves that run on a SIMD with room for `waves`, given that only whole work-groups do.
    /// A count is worth seeking only if this leaves it as it is.
    #[inline]
    pub fn running(&self, waves: u32) -> u32 {
        match waves.saturating_mul(self.simds) / self.group {
            0 => waves,
            groups => (groups * self.group).div_ceil(self.simds),
        }
    }
}

/// Everything about the target that scheduling one function depends on.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Machine {
    /// A name for reports.
    pub name: String,
    /// The scalar registers.
    pub scalar: RegisterFile,
    /// The vector registers.
    pub vector: RegisterFile,
    /// Whether accumulators come out of the vector file. Otherwise they have a like file of their own.
    pub unified: bool,
    /// The most registers in either vector bank.
    pub bank_limit: u32,
    /// The accumulators that the allocator may hand out.
    pub accumulators: u32,
    /// The physical unit of the first accumulator, where the front end names any.
    pub first_accumulator_unit: Option<u16>,
    /// Threads in a wave, and so the spilled scalars that one vector register holds.
    pub wave_size: u32,
    /// Wave counts that do not depend on registers.
    pub waves: WaveLimits,
    /// Which kinds of memory may overlap.
    pub domains: Domains,
    /// The most loads in a clause whose inputs must outlive it. Zero where loads are never replayed.
    pub max_clause: u32,
    /// Whether arithmetic waits for its inputs by itself. Otherwise no-ops have to fill the time.
    pub interlocked: bool,
    /// The cost of spilling or reloading one vector register.
    pub spill: Timing,
    /// The instructions that edits may add. Without them, transforms only move and clone.
    pub primitives: Option<Primitives>,
}

impl Machine {
    /// A machine with these two register files, one kind of memory and no accumulators.
    pub fn new(name: &str, scalar: RegisterFile, vector: RegisterFile, spill: Timing) -> Self {
        let ceiling = scalar.steps.len().min(vector.steps.len()).max(1) as u32;
        Self {
            name: name.to_owned(),
            bank_limit: vector.addressable,
            scalar,
            vector,
            unified: false,
            accumulators: 0,
            first_accumulator_unit: None,
            wave_size: 1,
            waves: WaveLimits {
                floor: 1,
                ceiling,
                assured: ceiling,
                reported: ceiling,
                group: 1,
                simds: 1,
                limiter: Limiter::Hardware,
                recorded: ceiling,
                min_allowed: ceiling,
            },
            domains: Domains::default(),
            max_clause: 0,
            interlocked: true,
            spill,
            primitives: None,
        }
    }

    /// The bank that physical `unit` is in, and its number there.
    pub fn locate(&self, unit: u16) -> Option<(Bank, u16)> {
        let banks = [
            (Bank::Scalar, self.scalar.first_unit),
            (Bank::Vector, self.vector.first_unit),
            (Bank::Accumulator, self.first_accumulator_unit),
        ];
        let below =
            banks.into_iter().filter_map(|(bank, first)| Some((bank, unit.checked_sub(first?)?)));
        below.min_by_key(|&(_, number)| number)
    }

    /// The registers of the vector file that the two banks take together.
    #[inline]
    pub fn vector_registers(&self, vectors: u32, accumulators: u32) -> u32 {
        if self.unified {
            Self::unified_registers(vectors, accumulators)
        } else {
            vectors.max(accumulators)
        }
    }

    /// What the two banks take of a unified file, where accumulators start at a multiple of four.
    #[inline]
    pub fn unified_registers(vectors: u32, accumulators: u32) -> u32 {
        if accumulators > 0 { vectors.next_multiple_of(4) + accumulators } else { vectors }
    }

    /// The waves that run with this many allocated registers, and what keeps them from being more.
    pub fn occupancy(&self, scalars: u32, vector_registers: u32) -> (u32, Limiter) {
        let by_scalars = self.waves.running(self.scalar.waves(scalars + self.scalar.overhead));
        let by_vectors =
            self.waves.running(self.vector.waves(vector_registers + self.vector.overhead));
        if self.waves.ceiling <= by_scalars.min(by_vectors) {
            (self.waves.ceiling, self.waves.limiter)
        } else if by_vectors <= by_scalars {
            (by_vectors, Limiter::VectorRegisters)
        } else {
            (by_scalars, Limiter::ScalarRegisters)
        }
    }
}
