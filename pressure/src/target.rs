//! A pressure to be brought within limits.

use wavesched_ir::{Bank, Lanes, Machine, RegClass};

use crate::Pressure;

/// Limits on registers, with a running pressure from which registers can be saved.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct PressureTarget {
    pressure: Pressure,
    scalars: u32,
    per_bank: u32,
    /// Only on a unified file.
    total: Option<u32>,
    combined_savings: bool,
}

impl PressureTarget {
    /// At most `sgprs` scalar and `vgprs` vector registers.
    pub fn from_limits(machine: &Machine, pressure: Pressure, sgprs: u32, vgprs: u32) -> Self {
        Self {
            pressure,
            scalars: sgprs.min(machine.scalar.addressable),
            per_bank: vgprs.min(machine.bank_limit),
            total: machine.unified.then(|| vgprs.min(machine.vector.addressable)),
            combined_savings: false,
        }
    }

    /// Within the function's budgets.
    pub fn no_spills(machine: &Machine, pressure: Pressure) -> Self {
        Self::from_limits(machine, pressure, machine.scalar.budget, machine.vector.budget)
    }

    /// Within what `waves` waves allow.
    pub fn for_waves(machine: &Machine, pressure: Pressure, waves: u32) -> Self {
        Self::from_limits(
            machine,
            pressure,
            machine.scalar.allowed_at(waves),
            machine.vector.allowed_at(waves),
        )
    }

    /// Assumes that one vector bank can spill into the other.
    #[must_use]
    pub fn with_combined_savings(self) -> Self {
        Self { combined_savings: true, ..self }
    }

    /// The same limits for another pressure.
    #[must_use]
    pub fn with_pressure(self, pressure: Pressure) -> Self {
        Self { pressure, ..self }
    }

    /// The running pressure.
    pub fn pressure(&self) -> Pressure {
        self.pressure
    }

    /// How many scalar registers are over the limit. Negative where there is room.
    #[inline]
    pub fn scalar_excess(&self) -> i32 {
        self.pressure.sgprs() as i32 - self.scalars as i32
    }

    /// How many vector registers are over the tightest limit. Negative where there is room.
    #[inline]
    pub fn vector_excess(&self) -> i32 {
        let fuller = self.pressure.fuller_bank() as i32 - self.per_bank as i32;
        let banks = if self.combined_savings { fuller.min(self.combined_excess()) } else { fuller };
        banks.max(self.total_excess())
    }

    /// Whether the running pressure is within every limit.
    pub fn is_satisfied(&self) -> bool {
        self.scalar_excess() <= 0 && self.vector_excess() <= 0
    }

    /// Whether saving a register of `bank` brings the pressure closer to the limits.
    pub fn is_beneficial(&self, bank: Bank) -> bool {
        let own = match bank {
            Bank::Scalar => return self.scalar_excess() > 0,
            Bank::Accumulator => self.pressure.agprs(),
            Bank::Vector | Bank::Either => self.pressure.vgprs(),
        };
        own > self.per_bank
            || self.total_excess() > 0
            || (self.combined_savings && self.combined_excess() > 0)
    }

    /// Takes the live `lanes` of a register of `class` out of the running pressure.
    pub fn save(&mut self, class: RegClass, lanes: Lanes) {
        self.pressure.shift(class, lanes, Lanes::NONE);
    }

    fn combined_excess(&self) -> i32 {
        (self.pressure.vgprs() + self.pressure.agprs()) as i32 - 2 * self.per_bank as i32
    }

    fn total_excess(&self) -> i32 {
        let unified = Machine::unified_registers(self.pressure.vgprs(), self.pressure.agprs());
        self.total.map_or(i32::MIN, |total| unified as i32 - total as i32)
    }
}
