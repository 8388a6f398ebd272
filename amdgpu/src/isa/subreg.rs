//! Sub-register indices.

use wavesched_ir::Lanes;

use super::names::{Names, built, names};

static NAMES: Names = names!("subregs");
static LANES: &[u64] = include!(built!("subregs.rs"));

/// A part of a register, such as `sub2_sub3` or `lo16`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct SubReg(pub(crate) u16);

impl SubReg {
    /// The whole register. Its name is empty.
    pub const WHOLE: Self = Self(0);

    /// The part that MIR calls `name`.
    #[inline]
    pub fn named(name: impl AsRef<[u8]>) -> Option<Self> {
        NAMES.find(name.as_ref()).filter(|&index| index != 0).map(Self)
    }

    /// The part that has exactly these lanes, if LLVM has a name for it.
    pub fn with_lanes(lanes: Lanes) -> Option<Self> {
        LANES.iter().position(|&known| known == lanes.0).map(|index| Self(index as u16))
    }

    /// Every part but the whole, in LLVM's order.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (1..LANES.len() as u16).map(Self)
    }

    /// Its name in MIR.
    pub fn name(self) -> &'static str {
        NAMES.name(self.0)
    }

    /// Its lanes.
    #[inline]
    pub fn lanes(self) -> Lanes {
        Lanes(LANES[usize::from(self.0)])
    }
}
