//! What instructions cost, in cycles of the shader clock.

use wavesched_ir::{Queues, Timing, Unit};

use crate::Gpu;
use crate::isa::facts::{Engine, OpcodeFacts, Traits};
use crate::target::Family;

/// Between a hit in the second-level cache and a trip to DRAM.
const MEMORY_LATENCY: u16 = 450;
/// An LDS access without bank conflicts.
const LOCAL_LATENCY: u16 = 64;
/// A hit in the scalar cache, with some allowance for misses.
const SCALAR_MEMORY_LATENCY: u16 = 72;
/// Issue slots for which one dword a thread holds the texture path. On GCN it moves 64 bytes a
/// cycle for four SIMDs; RDNA's is wider, but the caches behind it are not.
const MEMORY_SLOTS: u16 = 4;
/// Likewise for LDS, which moves 128 bytes a cycle for four GCN or two RDNA SIMDs.
const LOCAL_SLOTS: u16 = 2;
/// Cycles from the end of issue until RDNA can use a vector result. GCN's slow issue hides them.
const RDNA_PIPELINE: u16 = 4;
/// Transcendentals and 32-bit integer multiplies run on a quarter of the lanes.
const QUARTER_RATE: u16 = 4;
/// An MFMA pass takes as long as any other instruction on a 16-lane SIMD.
const CYCLES_PER_PASS: u16 = 4;

/// LLVM's numbers for the two synchronisation scopes that every module has.
const SINGLE_THREAD_SCOPE: i64 = 0;
const SYSTEM_SCOPE: i64 = 1;

impl Gpu {
    /// The cycles that one vector instruction takes to issue: a wave over 16 lanes, or RDNA's 32.
    #[inline]
    fn slot(&self) -> u16 {
        if self.is_rdna() { self.wave_size() as u16 / 32 } else { 4 }
    }

    #[inline]
    pub(super) fn vector_timing(&self, slots: u16) -> Timing {
        let issue = self.slot().saturating_mul(slots);
        let pipeline = if self.is_rdna() { RDNA_PIPELINE } else { 0 };
        Timing::alu(Unit::Vector, issue, issue.saturating_add(pipeline))
    }

    #[inline]
    pub(super) fn scalar_timing(&self, slots: u16) -> Timing {
        if self.is_rdna() {
            Timing::alu(Unit::Scalar, slots, slots + 1)
        } else {
            Timing::alu(Unit::Scalar, 4 * slots, 4 * slots)
        }
    }

    fn memory_timing(&self, dwords: u16) -> Timing {
        let busy = MEMORY_SLOTS * self.slot() * dwords;
        Timing { busy, ..Timing::memory(self.slot(), MEMORY_LATENCY) }
    }

    pub(crate) fn spill_timing(&self) -> Timing {
        self.memory_timing(1)
    }

    fn matrix_timing(&self, facts: &OpcodeFacts) -> Timing {
        let column = match self.family {
            Family::Gfx90a | Family::Gfx12 => 1,
            Family::Gfx942 | Family::Gfx125 => 2,
            Family::Gfx950 => 3,
            _ => 0,
        };
        let unit = if facts.engine == Engine::Mfma { CYCLES_PER_PASS } else { 1 };
        let busy = (u16::from(facts.matrix[column]) * unit).max(self.slot());
        if facts.engine == Engine::Wmma
            || (self.shares_lanes() && facts.traits.contains(Traits::FLOAT_MATRIX))
        {
            return Timing { blocks: Some(Unit::Vector), ..Timing::alu(Unit::Matrix, busy, busy) };
        }
        Timing { busy, ..Timing::alu(Unit::Matrix, self.slot(), busy) }
    }

    /// The cost of an opcode whose operands make no difference.
    #[inline]
    pub(super) fn timing(&self, facts: &OpcodeFacts) -> Timing {
        let is = |traits| facts.traits.contains(traits);
        let dwords = u16::from(facts.dwords);
        let count = if is(Traits::PER_DWORD) { dwords } else { 1 };
        match facts.engine {
            Engine::None if is(Traits::META) => Timing::FREE,
            Engine::Salu => self.scalar_timing(count),
            Engine::Valu | Engine::Transcendental => {
                let slow = facts.engine == Engine::Transcendental || is(Traits::QUARTER_RATE);
                let rate = if slow { QUARTER_RATE } else { 1 };
                let double = if is(Traits::DOUBLE) { self.double_rate } else { 1 };
                let mut timing = self.vector_timing(count * rate * double);
                // These results cannot be forwarded to the very next instruction, which costs a no-op.
                if self.has_forwarding_hazards()
                    && (facts.engine == Engine::Transcendental || is(Traits::PACKED))
                {
                    timing.latency += self.slot();
                }
                if self.shares_lanes() && is(Traits::PACKED_FLOAT) {
                    timing.blocks = Some(Unit::Matrix);
                }
                timing
            }
            Engine::None | Engine::Export => self.vector_timing(1),
            Engine::Mfma | Engine::Wmma => self.matrix_timing(facts),
            Engine::Ds => Timing {
                busy: LOCAL_SLOTS * self.slot() * dwords,
                joins: Queues::LOCAL,
                ..Timing::alu(Unit::Local, self.slot(), LOCAL_LATENCY)
            },
            Engine::Smem => Timing {
                latency: SCALAR_MEMORY_LATENCY,
                joins: self.scalar_queue(),
                unordered: true,
                ..self.scalar_timing(1)
            },
            Engine::Buffer | Engine::Flat | Engine::Global | Engine::Scratch | Engine::Image => {
                let mut timing = self.memory_timing(dwords);
                // From gfx10 on, stores have a counter of their own that no load waits for.
                timing.joins.set(Queues::MEMORY, is(Traits::LOADS) || !self.is_rdna());
                timing.joins.set(Queues::LOCAL, facts.engine == Engine::Flat);
                timing.unordered = facts.engine == Engine::Flat;
                timing
            }
        }
    }

    /// Whether 32- and 64-bit float matrix work and packed float work run on the same lanes.
    fn shares_lanes(&self) -> bool {
        matches!(self.family, Family::Gfx942 | Family::Gfx950)
    }

    fn has_forwarding_hazards(&self) -> bool {
        matches!(self.family, Family::Gfx942 | Family::Gfx950)
    }

    /// The cycles that a vector instruction's scalar result takes beyond its vector results.
    pub(super) fn scalar_result_delay(&self) -> u16 {
        if self.has_forwarding_hazards() { 2 * self.slot() } else { 0 }
    }

    fn scalar_queue(&self) -> Queues {
        if self.family >= Family::Gfx12 { Queues::SCALAR } else { Queues::LOCAL }
    }

    /// What a fence waits for. Each module numbers its other scopes as it meets them, so they all
    /// count as the commonest, the work-group.
    pub(super) fn fence_drains(&self, scope: i64) -> Queues {
        match scope {
            SINGLE_THREAD_SCOPE => Queues::empty(),
            // Before gfx10 a work-group's vector memory accesses stay in order by themselves.
            _ if scope != SYSTEM_SCOPE && !self.is_rdna() => Queues::LOCAL,
            _ => Queues::LOCAL | Queues::MEMORY,
        }
    }

    /// Older GPUs must have nothing in flight at `S_BARRIER`.
    pub(super) fn barrier_drains(&self) -> Queues {
        if self.family < Family::Gfx90a { Queues::LOCAL | Queues::MEMORY } else { Queues::empty() }
    }

    /// The queues whose field in the operand of `S_WAITCNT` is zero.
    pub(super) fn wait_drains(&self, counts: i64) -> Queues {
        let (memory, local) = match self.family {
            Family::Gfx6 | Family::Gfx7 | Family::Gfx8 => (0x000F, 0x0F00),
            Family::Gfx101 | Family::Gfx103 => (0xC00F, 0x3F00),
            _ if self.is_rdna() => (0xFC00, 0x03F0),
            _ => (0xC00F, 0x0F00),
        };
        let mut drains = Queues::empty();
        drains.set(Queues::MEMORY, counts & memory == 0);
        drains.set(Queues::LOCAL | self.scalar_queue(), counts & local == 0);
        drains
    }
}
