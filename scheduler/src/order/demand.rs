//! Register demand in a form that searches can add and compare quickly.

use std::ops::{Add, AddAssign, Neg, Sub, SubAssign};

use wavesched_heuristics::Budget;
use wavesched_ir::{Bank, Machine};
use wavesched_pressure::Pressure;

/// Half-dwords, counted against four limits: scalars, the first vector bank, accumulators, and both
/// vector banks together.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[repr(align(16))]
pub(crate) struct Demand([i32; 4]);

impl Demand {
    pub(crate) const ZERO: Self = Self([0; 4]);
    /// Lower than any sum of real demands, yet safe to add to.
    pub(crate) const NEVER: Self = Self([i32::MIN / 4; 4]);

    #[inline]
    pub(crate) fn of(machine: &Machine, bank: Bank, halves: u32) -> Self {
        let halves = halves as i32;
        Self(match bank {
            Bank::Scalar => [halves, 0, 0, 0],
            Bank::Accumulator => [0, 0, halves, halves],
            Bank::Either if machine.unified => [0, 0, 0, halves],
            Bank::Vector | Bank::Either => [0, halves, 0, halves],
        })
    }

    pub(crate) fn of_pressure(machine: &Machine, pressure: Pressure) -> Self {
        let banks = [Bank::Scalar, Bank::Vector, Bank::Accumulator, Bank::Either];
        banks
            .into_iter()
            .fold(Self::ZERO, |sum, bank| sum + Self::of(machine, bank, 2 * pressure.dwords(bank)))
    }

    /// The most that fits in `budget`.
    pub(crate) fn limit(machine: &Machine, budget: Budget) -> Self {
        let total = if machine.unified { budget.vgprs } else { 2 * budget.vgprs };
        let accumulators =
            if machine.accumulators == 0 { budget.vgprs } else { machine.accumulators };
        let limits = [
            budget.sgprs,
            budget.vgprs.min(machine.vector.allocatable),
            budget.vgprs.min(accumulators),
            total,
        ];
        Self(limits.map(|dwords| 2 * dwords as i32))
    }

    /// This limit with fewer vector registers.
    pub(crate) fn lowered(self, vectors: i32) -> Self {
        self - Self([0, vectors, vectors, vectors].map(|dwords| 2 * dwords))
    }

    #[inline]
    fn zip(self, other: Self, each: impl Fn(i32, i32) -> i32) -> Self {
        Self(std::array::from_fn(|at| each(self.0[at], other.0[at])))
    }

    #[inline]
    pub(crate) fn max(self, other: Self) -> Self {
        self.zip(other, i32::max)
    }

    #[inline]
    pub(crate) fn min(self, other: Self) -> Self {
        self.zip(other, i32::min)
    }

    /// Nothing if `cancelled`, without a branch that the processor would have to guess.
    #[inline]
    pub(crate) fn unless(self, cancelled: bool) -> Self {
        Self(self.0.map(|halves| halves & (i32::from(cancelled) - 1)))
    }

    /// This limit with room kept in the first bank for the accumulators of `peak` that do not fit.
    pub(crate) fn lending_to(mut self, peak: Self) -> Self {
        self.0[1] -= (peak.0[2] - self.0[2]).max(0);
        self
    }

    /// These scalars with the vectors of `other`.
    pub(crate) fn with_vectors(self, other: Self) -> Self {
        Self([self.0[0], other.0[1], other.0[2], other.0[3]])
    }

    /// How far this is over `limit`, as one number. Zero if it fits.
    pub(crate) fn excess(self, limit: Self) -> i32 {
        // A spilled scalar costs a move to a vector lane, where a spilled vector goes to memory.
        const SCALARS_PER_VECTOR: i32 = 8;
        self.vectors_over(limit)
            .max(0)
            .saturating_mul(SCALARS_PER_VECTOR)
            .saturating_add((self.scalars() - limit.scalars()).max(0))
    }

    #[inline]
    pub(crate) fn fits(self, limit: Self) -> bool {
        let room = limit - self;
        room.0[0] | room.0[1] | room.0[2] | room.0[3] >= 0
    }

    #[inline]
    pub(crate) fn scalars(self) -> i32 {
        self.0[0]
    }

    #[inline]
    pub(crate) fn vectors(self) -> i32 {
        self.0[3]
    }

    /// The half-dwords over the tightest vector limit. Negative where there is room.
    #[inline]
    pub(crate) fn vectors_over(self, limit: Self) -> i32 {
        let over = self - limit;
        over.0[1].max(over.0[2]).max(over.0[3])
    }
}

impl Add for Demand {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        self.zip(other, i32::wrapping_add)
    }
}

impl Sub for Demand {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        self.zip(other, i32::wrapping_sub)
    }
}

impl Neg for Demand {
    type Output = Self;
    #[inline]
    fn neg(self) -> Self {
        Self::ZERO - self
    }
}

impl AddAssign for Demand {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Demand {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}
