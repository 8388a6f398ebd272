//! Other forms of one instruction, which an edit may choose.

/// How an instruction differs from its origin, besides its operands.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub enum Form {
    /// It is as the front end gave it.
    #[default]
    Original,
    /// A [sliceable](crate::InstFlags::SLICEABLE) load that loads only some of its dwords.
    Slice {
        /// The first of them.
        first: u8,
        /// How many: 1, 2, 4 or 8.
        dwords: u8,
    },
    /// A [rebankable](crate::InstFlags::REBANKABLE) multiply with its result and addend in accumulators.
    Accumulating,
}
