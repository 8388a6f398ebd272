//! The registers that a wave count allows.

use wavesched_ir::Machine;

/// The registers that a region should stay within.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Budget {
    /// Scalar registers.
    pub sgprs: u32,
    /// Registers of the vector file.
    pub vgprs: u32,
}

impl Budget {
    /// The most registers with which `machine` runs `waves` waves without spilling.
    pub fn for_waves(machine: &Machine, waves: u32) -> Self {
        let (scalar, vector) = (&machine.scalar, &machine.vector);
        let vectors = vector.allocatable + if machine.unified { machine.accumulators } else { 0 };
        Self {
            sgprs: scalar.step_at(waves).saturating_sub(scalar.overhead).min(scalar.allocatable),
            vgprs: vector.step_at(waves).saturating_sub(vector.overhead).min(vectors),
        }
    }
}
