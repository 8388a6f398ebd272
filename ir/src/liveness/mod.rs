//! Which lanes are live where.
//!
//! A lane is live at a point when some write of it reaches the point, and some read of it can be
//! reached from there without another write. As in LLVM, the value of a register's only write
//! is live on every path to its reads, even on one that misses the write.

mod bits;
mod blocks;
mod walk;

pub use bits::LiveSet;
pub(crate) use blocks::is_too_dense;

use crate::{Block, Function, Inst, Lanes, Operand};
use bits::{Packing, Words};
use walk::Walk;

/// The live lanes of an operand's register, on both sides of its instruction.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Around {
    /// Just before the instruction.
    pub before: Lanes,
    /// Just after it.
    pub after: Lanes,
}

impl Around {
    /// The live lanes that `operand` reads. No legal order changes them.
    #[inline]
    pub fn read_by(self, operand: &Operand) -> Lanes {
        if operand.is_read() { operand.lanes & self.before } else { Lanes::NONE }
    }
}

/// Lane-exact liveness of a function's virtual registers.
#[derive(Clone, Debug)]
pub struct Liveness {
    packing: Packing,
    live_in: Vec<Words>,
    live_out: Vec<Words>,
    around: Vec<Around>,
}

impl Liveness {
    /// Analyses `function`.
    pub fn new(function: &Function) -> Self {
        let (packing, live_in, live_out) = blocks::solve(function);
        let mut around = vec![Around::default(); function.operand_count()];
        let mut walk = Walk::new(function, &mut around);
        for block in function.blocks() {
            let [live_in, live_out] = [&live_in, &live_out]
                .map(|sets| LiveSet { packing: &packing, words: &sets[block.index()] });
            walk.block(block, live_in, live_out);
        }
        Self { packing, live_in, live_out, around }
    }

    /// The lanes live at the start of `block`.
    #[inline]
    pub fn live_in(&self, block: Block) -> LiveSet<'_> {
        LiveSet { packing: &self.packing, words: &self.live_in[block.index()] }
    }

    /// The lanes live at the end of `block`.
    #[inline]
    pub fn live_out(&self, block: Block) -> LiveSet<'_> {
        LiveSet { packing: &self.packing, words: &self.live_out[block.index()] }
    }

    /// Each operand of `inst` with what is live around it. Debug operands have nothing.
    #[inline]
    pub fn operands<'a>(
        &'a self,
        function: &'a Function,
        inst: Inst,
    ) -> impl DoubleEndedIterator<Item = (&'a Operand, Around)> + Clone {
        function.operands(inst).iter().zip(self.arounds(function, inst).iter().copied())
    }

    /// What is live around each operand of `inst`.
    #[inline]
    pub fn arounds(&self, function: &Function, inst: Inst) -> &[Around] {
        &self.around[function.operand_range(inst)]
    }
}
