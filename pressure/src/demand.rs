//! Register pressure in a form that searches can add and compare quickly.

use std::cmp::Ordering;
use std::ops::{Add, AddAssign, Neg, Sub, SubAssign};

use wavesched_ir::{Bank, Machine};

use crate::{Budget, Pressure};

/// The pressure that every search counts: half-dwords, counted against four limits: scalars, the first vector bank, accumulators, and both
/// vector banks together.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[repr(align(16))]
pub struct Demand([i32; 4]);

impl Demand {
    /// No register.
    pub const ZERO: Self = Self([0; 4]);
    /// Lower than any sum of real demands, yet safe to add to.
    pub const NEVER: Self = Self([i32::MIN / 4; 4]);

    /// This many half-dwords of `bank`.
    #[inline]
    pub fn of(machine: &Machine, bank: Bank, halves: u32) -> Self {
        let halves = halves as i32;
        Self(match bank {
            Bank::Scalar => [halves, 0, 0, 0],
            Bank::Accumulator => [0, 0, halves, halves],
            Bank::Either if machine.unified => [0, 0, 0, halves],
            Bank::Vector | Bank::Either => [0, halves, 0, halves],
        })
    }

    /// The dwords of `pressure`.
    pub fn of_pressure(machine: &Machine, pressure: Pressure) -> Self {
        let banks = [Bank::Scalar, Bank::Vector, Bank::Accumulator, Bank::Either];
        banks
            .into_iter()
            .fold(Self::ZERO, |sum, bank| sum + Self::of(machine, bank, 2 * pressure.dwords(bank)))
    }

    /// The most that fits in `budget`.
    pub fn limit(machine: &Machine, budget: Budget) -> Self {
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
    pub fn lowered(self, vectors: i32) -> Self {
        self - Self([0, vectors, vectors, vectors].map(|dwords| 2 * dwords))
    }

    #[inline]
    fn zip(self, other: Self, each: impl Fn(i32, i32) -> i32) -> Self {
        Self(std::array::from_fn(|at| each(self.0[at], other.0[at])))
    }

    /// The greater of each count.
    #[inline]
    pub fn max(self, other: Self) -> Self {
        self.zip(other, i32::max)
    }

    /// The lesser of each count.
    #[inline]
    pub fn min(self, other: Self) -> Self {
        self.zip(other, i32::min)
    }

    /// Nothing if `cancelled`, without a branch that the processor would have to guess.
    #[inline]
    pub fn unless(self, cancelled: bool) -> Self {
        Self(self.0.map(|halves| halves & (i32::from(cancelled) - 1)))
    }

    /// This limit with room kept in the first bank for the accumulators of `peak` that do not fit.
    pub fn lending_to(mut self, peak: Self) -> Self {
        self.0[1] -= (peak.0[2] - self.0[2]).max(0);
        self
    }

    /// These scalars with the vectors of `other`.
    pub fn with_vectors(self, other: Self) -> Self {
        Self([self.0[0], other.0[1], other.0[2], other.0[3]])
    }

    /// This many registers as a [`Pressure`], which then has no tuple weights.
    pub fn pressure(self) -> Pressure {
        let [scalars, vectors, accumulators, both] = self.0;
        let banks = [
            (Bank::Scalar, scalars),
            (Bank::Vector, vectors),
            (Bank::Accumulator, accumulators),
            (Bank::Either, both - vectors - accumulators),
        ];
        let of = |(bank, halves): (Bank, i32)| {
            Pressure::of_dwords(bank, (halves.max(0) as u32).div_ceil(2))
        };
        banks.into_iter().map(of).fold(Pressure::default(), Add::add)
    }

    /// Which of two peaks is nearer to `limit`, the limit for `waves` waves, and by which rule.
    /// Those that fit are equal. Where vector registers do not, [`Pressure::less`] decides.
    pub fn compare(
        self,
        other: Self,
        limit: Self,
        machine: &Machine,
        waves: u32,
    ) -> (Ordering, &'static str) {
        let over = |peak: Self| (peak.vectors_over(limit).max(0), (peak - limit).scalars().max(0));
        match (over(self), over(other)) {
            ((0, ours), (0, theirs)) => (ours.cmp(&theirs), "scalar registers over the target"),
            _ => match self.pressure().decide(&other.pressure(), machine, waves) {
                (Ordering::Equal, _) => (over(self).cmp(&over(other)), "registers over the target"),
                decided => decided,
            },
        }
    }

    /// Whether no count is over that of `limit`.
    #[inline]
    pub fn fits(self, limit: Self) -> bool {
        let room = limit - self;
        room.0[0] | room.0[1] | room.0[2] | room.0[3] >= 0
    }

    /// The scalar half-dwords.
    #[inline]
    pub fn scalars(self) -> i32 {
        self.0[0]
    }

    /// The half-dwords of both vector banks.
    #[inline]
    pub fn vectors(self) -> i32 {
        self.0[3]
    }

    /// The half-dwords over the tightest vector limit. Negative where there is room.
    #[inline]
    pub fn vectors_over(self, limit: Self) -> i32 {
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
