//! Which bits of an IR integer are sure to be set, and which may be.

use super::Definition;

/// The most operations that LLVM follows in search of known bits.
const DEPTH: u32 = 6;
/// A work-group has at most 1,024 threads.
const THREAD_ID_BITS: u64 = 1023;

/// An operation on the bits of two integers.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Bitwise {
    /// `and`.
    And,
    /// `or`.
    Or,
    /// `xor`.
    Xor,
    /// `lshr`.
    ShiftRight,
}

/// Bits past the integer's own width mean nothing, so only small values are trusted with those
/// operations that could bring them down.
#[derive(Clone, Copy)]
pub(super) struct KnownBits {
    sure: u64,
    possible: u64,
}

impl KnownBits {
    const UNKNOWN: Self = Self { sure: 0, possible: u64::MAX };

    pub fn of(value: u32, define: &mut dyn FnMut(u32) -> Definition) -> Self {
        Self::within(DEPTH, value, define)
    }

    /// The least and the greatest value, if it is no negative number at 32 bits.
    pub fn range(self) -> Option<(u32, u32)> {
        (self.possible < 1 << 31).then_some((self.sure as u32, self.possible as u32))
    }

    fn within(depth: u32, value: u32, define: &mut dyn FnMut(u32) -> Definition) -> Self {
        let definition = define(value);
        let mut inner = |value| Self::within(depth - 1, value, define);
        match definition {
            Definition::Constant(number) => Self { sure: number as u64, possible: number as u64 },
            _ if depth == 0 => Self::UNKNOWN,
            Definition::ThreadId => Self { sure: 0, possible: THREAD_ID_BITS },
            Definition::Bitwise(operation, a, b) => inner(a).combine(operation, inner(b)),
            Definition::Extend { value, .. } => inner(value).if_small(),
            Definition::Linear { value, scale, addend, .. } if scale.count_ones() == 1 => {
                let (known, shift, addend) = (inner(value), scale.trailing_zeros(), addend as u64);
                match known.possible << shift {
                    possible if possible & addend != 0 => Self::UNKNOWN,
                    possible => {
                        Self { sure: known.sure << shift | addend, possible: possible | addend }
                    }
                }
            }
            _ => Self::UNKNOWN,
        }
    }

    fn if_small(self) -> Self {
        self.range().map_or(Self::UNKNOWN, |_| self)
    }

    fn combine(self, operation: Bitwise, other: Self) -> Self {
        let (a, b) = (self, other);
        let (sure, possible) = match operation {
            Bitwise::And => (a.sure & b.sure, a.possible & b.possible),
            Bitwise::Or => (a.sure | b.sure, a.possible | b.possible),
            Bitwise::Xor => (
                (a.sure & !b.possible) | (b.sure & !a.possible),
                (a.possible | b.possible) & !(a.sure & b.sure),
            ),
            Bitwise::ShiftRight if a.range().is_some() && b.sure == b.possible && b.sure < 32 => {
                (a.sure >> b.sure, a.possible >> b.sure)
            }
            Bitwise::ShiftRight => return Self::UNKNOWN,
        };
        Self { sure, possible }
    }
}
