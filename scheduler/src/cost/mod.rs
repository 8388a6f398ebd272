//! What a schedule of a whole function will cost: registers once allocated, spills, and cycles.

mod crossings;
mod evictions;
mod spills;
mod timeline;
mod tour;

pub(crate) use crossings::Crossings;
pub(crate) use spills::Spills;
pub(crate) use timeline::{NO_OP_SHARE, Timeline};
pub(crate) use tour::{Visit, tour, with_steady_outer_loops};
use wavesched_ir::{Limiter, Machine};

use crate::allocation::Allocation;

/// The forecast for one schedule of a function.
#[derive(Clone, Copy, PartialEq, Debug)]
#[non_exhaustive]
pub struct Figures {
    /// Waves on each SIMD.
    pub waves: u32,
    /// What keeps them from being more.
    pub limiter: Limiter,
    /// Allocated registers of the first vector bank.
    pub vgprs: u32,
    /// Allocated accumulators.
    pub agprs: u32,
    /// Allocated scalar registers, without those that the hardware adds.
    pub sgprs: u32,
    /// Vector registers that are stored to memory, once for each store in the code.
    pub spilled_vgprs: u32,
    /// Those of them that are stored or reloaded inside a loop. Always a forecast.
    pub spilled_vgprs_in_loops: u32,
    /// Vector registers that fit only by waiting in the other bank, whose count includes them.
    pub parked_vgprs: u32,
    /// Scalar registers that are stored in lanes of vector registers, counted likewise.
    pub spilled_sgprs: u32,
    /// Those of them that are stored or reloaded inside a loop. Always a forecast.
    pub spilled_sgprs_in_loops: u32,
    /// Modelled cycles of a SIMD for each wave that it finishes, with no more waves running than
    /// were asked for.
    pub cycles: f64,
    /// Whether a real allocator gave these figures. The cycles are modelled all the same.
    pub measured: bool,
}

impl Figures {
    /// These registers, if they ran `waves` waves in `cycles` and all fitted.
    pub(crate) fn without_spills(self, waves: u32, cycles: f64) -> Self {
        Self {
            waves,
            cycles,
            spilled_vgprs: 0,
            spilled_vgprs_in_loops: 0,
            parked_vgprs: 0,
            spilled_sgprs: 0,
            spilled_sgprs_in_loops: 0,
            ..self
        }
    }

    pub(crate) fn new(
        machine: &Machine,
        allocation: &Allocation,
        spills: &Spills,
        timeline: &Timeline,
        most_waves: u32,
    ) -> Self {
        let (waves, limiter) = machine.occupancy(
            allocation.sgprs,
            machine.vector_registers(allocation.vgprs, allocation.agprs),
        );
        Self {
            waves,
            limiter,
            vgprs: allocation.vgprs,
            agprs: allocation.agprs,
            sgprs: allocation.sgprs,
            spilled_vgprs: spills.vectors,
            spilled_vgprs_in_loops: spills.vectors_in_loops,
            parked_vgprs: spills.parked,
            spilled_sgprs: spills.scalars,
            spilled_sgprs_in_loops: spills.scalars_in_loops,
            cycles: spills.added_to(machine, timeline).cycles(waves.min(most_waves)),
            measured: false,
        }
    }
}
