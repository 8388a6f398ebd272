//! Name tables that the build script laid out.

use super::facts::{ABSENT, hash};

/// The path of one of the build script's outputs.
macro_rules! built {
    ($($part:literal),+) => { concat!(env!("OUT_DIR"), "/", $($part),+) };
}

macro_rules! names {
    ($table:literal) => {
        Names {
            text: include_str!(built!($table, ".text")),
            starts: include_bytes!(built!($table, ".starts")).as_chunks().0,
            slots: include_bytes!(built!($table, ".slots")).as_chunks().0,
        }
    };
}

pub(super) use {built, names};

pub(super) struct Names {
    pub(super) text: &'static str,
    pub(super) starts: &'static [[u8; 4]],
    /// A power of two of them, at most half in use.
    pub(super) slots: &'static [[u8; 2]],
}

impl Names {
    #[inline]
    fn range(&self, index: u16) -> std::ops::Range<usize> {
        let start = |index: usize| u32::from_le_bytes(self.starts[index]) as usize;
        start(index.into())..start(usize::from(index) + 1)
    }

    pub(super) fn name(&self, index: u16) -> &'static str {
        &self.text[self.range(index)]
    }

    #[inline]
    pub(super) fn find(&self, name: &[u8]) -> Option<u16> {
        (hash(name)..)
            .map(|slot| u16::from_le_bytes(self.slots[slot & (self.slots.len() - 1)]))
            .take_while(|&index| index != ABSENT)
            .find(|&index| &self.text.as_bytes()[self.range(index)] == name)
    }
}
