//! Sets of half-dwords within a register.

use std::fmt;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not};

/// The parts of a register. Dword `i` owns bit `2i` (low half) and bit `2i + 1` (high half).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
pub struct Lanes(pub u64);

const LOW_HALVES: u64 = 0x5555_5555_5555_5555;

impl Lanes {
    /// No lane.
    pub const NONE: Self = Self(0);
    /// Every lane of any register.
    pub const ALL: Self = Self(u64::MAX);

    /// `count` dwords from dword `first` on. Dwords past the 32nd are left out.
    #[inline]
    pub const fn dwords(first: u32, count: u32) -> Self {
        let run = !u64::MAX.unbounded_shl(count.saturating_mul(2));
        Self(run.unbounded_shl(first.saturating_mul(2)))
    }

    /// Whether the set has no lane.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether the set has a lane.
    #[inline]
    pub const fn any(self) -> bool {
        self.0 != 0
    }

    /// Whether the sets share a lane.
    #[inline]
    pub const fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether every lane of `other` is in this set.
    #[inline]
    pub const fn contains(self, other: Self) -> bool {
        other.0 & !self.0 == 0
    }

    /// The number of dwords of which at least one half is in the set.
    #[inline]
    pub const fn covered(self) -> u32 {
        if self.0 < 4 {
            return (self.0 != 0) as u32;
        }
        ((self.0 | self.0 >> 1) & LOW_HALVES).count_ones()
    }

    /// Both halves of each dword of which one is in the set.
    #[inline]
    #[must_use]
    pub const fn whole_dwords(self) -> Self {
        Self(((self.0 | self.0 >> 1) & LOW_HALVES) * 3)
    }

    /// The dwords from the lowest to the highest of which a half is in the set.
    #[inline]
    pub const fn span(self) -> std::ops::Range<u32> {
        if self.0 == 0 {
            0..0
        } else {
            self.0.trailing_zeros() / 2..(65 - self.0.leading_zeros()) / 2
        }
    }

    /// The index of each lane, lowest first.
    #[inline]
    pub fn bits(self) -> impl Iterator<Item = u32> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let bit = (rest != 0).then(|| rest.trailing_zeros())?;
            rest &= rest - 1;
            Some(bit)
        })
    }
}

impl BitOr for Lanes {
    type Output = Self;
    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Lanes {
    type Output = Self;
    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Not for Lanes {
    type Output = Self;
    #[inline]
    fn not(self) -> Self {
        Self(!self.0)
    }
}

impl BitOrAssign for Lanes {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAndAssign for Lanes {
    #[inline]
    fn bitand_assign(&mut self, other: Self) {
        self.0 &= other.0;
    }
}

impl fmt::Display for Lanes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016X}", self.0)
    }
}

impl fmt::Debug for Lanes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}
