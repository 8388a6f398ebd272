//! The runs of instructions that may be reordered.

use std::ops::Range;

use crate::{Block, Function, Inst, InstFlags};

/// A longest run of instructions between boundaries, holding at least one that is not for debugging.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Region {
    /// Its block.
    pub block: Block,
    /// Its positions in the block.
    pub range: Range<usize>,
}

impl Region {
    /// Its instructions in their present order, debug instructions included.
    #[inline]
    pub fn insts<'a>(&self, function: &'a Function) -> &'a [Inst] {
        &function.insts(self.block)[self.range.clone()]
    }

    /// Its instructions in their present order, without debug instructions.
    pub fn code<'a>(
        &self,
        function: &'a Function,
    ) -> impl DoubleEndedIterator<Item = Inst> + Clone + use<'a> {
        self.insts(function).iter().copied().filter(|&inst| !function.is(inst, InstFlags::DEBUG))
    }
}

impl InstFlags {
    /// The flags with each of which an instruction may read and write any physical register.
    pub const OPAQUE: Self = Self::CALL.union(Self::UNKNOWN);

    /// The flags that each make an instruction a boundary.
    pub const IMMOVABLE: Self = Self::BOUNDARY
        .union(Self::NARROWS_MASK)
        .union(Self::WIDENS_MASK)
        .union(Self::CALL)
        .union(Self::TERMINATOR)
        .union(Self::UNKNOWN);
}

impl Function {
    /// The regions in layout order. Reports number them by their index here.
    pub fn regions(&self) -> Vec<Region> {
        let mut regions = Vec::new();
        for block in self.blocks() {
            let mut start = 0;
            for run in self.insts(block).split(|&inst| self.is(inst, InstFlags::IMMOVABLE)) {
                if run.iter().any(|&inst| !self.is(inst, InstFlags::DEBUG)) {
                    regions.push(Region { block, range: start..start + run.len() });
                }
                start += run.len() + 1;
            }
        }
        regions
    }
}
