//! Which lanes are live where.
//!
//! A lane is live at a point when some write of it reaches the point, and some read of it can be
//! reached from there without another write. As in LLVM, the value of a register's only write
//! is live on every path to its reads, even on one that misses the write.

mod bits;
mod blocks;

pub use bits::LiveSet;
pub(crate) use blocks::is_too_dense;

use crate::{Block, Function, Inst, Lanes, Operand, OperandFlags};
use bits::{Packing, Words};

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
        let around = vec![Around::default(); function.operand_count()];
        let mut liveness = Self { packing, live_in, live_out, around };
        liveness.refresh(function, function.blocks());
        liveness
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
        function
            .operands(inst)
            .iter()
            .zip(self.around[function.operand_range(inst)].iter().copied())
    }

    /// Catches up with a legal reordering of `blocks`, which leaves their ends as they were.
    pub fn refresh(&mut self, function: &Function, blocks: impl IntoIterator<Item = Block>) {
        let mut walk = Walk { lanes: vec![(0, Lanes::NONE); function.reg_count()], pass: 0 };
        for block in blocks {
            let packing = &self.packing;
            let live_in = LiveSet { packing, words: &self.live_in[block.index()] };
            let live_out = LiveSet { packing, words: &self.live_out[block.index()] };
            walk.note_written(function, block, live_in, &mut self.around);
            walk.keep_needed(function, block, live_out, &mut self.around);
        }
    }
}

/// The lanes of each register during one pass over a block. Older entries are stale.
struct Walk {
    lanes: Vec<(u32, Lanes)>,
    pass: u32,
}

impl Walk {
    #[inline]
    fn lanes(&mut self, operand: &Operand, start: LiveSet<'_>) -> &mut Lanes {
        let entry = &mut self.lanes[operand.reg.index()];
        if entry.0 != self.pass {
            *entry = (self.pass, start.get(operand.reg));
        }
        &mut entry.1
    }

    fn note_written(
        &mut self,
        function: &Function,
        block: Block,
        live_in: LiveSet<'_>,
        around: &mut [Around],
    ) {
        self.pass += 1;
        for &inst in function.insts(block) {
            let (operands, around) =
                (function.operands(inst), &mut around[function.operand_range(inst)]);
            for (operand, around) in operands.iter().zip(&mut *around) {
                around.before = *self.lanes(operand, live_in);
            }
            for operand in operands.iter().filter(|operand| operand.is_def()) {
                self.lanes[operand.reg.index()].1 &= !operand.overwrites();
            }
            for operand in operands.iter().filter(|operand| operand.is_def()) {
                self.lanes[operand.reg.index()].1 |= operand.lanes;
            }
            for (operand, around) in operands.iter().zip(around) {
                around.after = self.lanes[operand.reg.index()].1;
            }
        }
    }

    fn keep_needed(
        &mut self,
        function: &Function,
        block: Block,
        live_out: LiveSet<'_>,
        around: &mut [Around],
    ) {
        self.pass += 1;
        for &inst in function.insts(block).iter().rev() {
            let (operands, around) =
                (function.operands(inst), &mut around[function.operand_range(inst)]);
            for (operand, around) in operands.iter().zip(&mut *around) {
                around.after &= *self.lanes(operand, live_out);
            }
            for operand in operands.iter().filter(|operand| operand.is_def()) {
                self.lanes[operand.reg.index()].1 &= !operand.overwrites();
            }
            for operand in operands.iter().filter(|operand| operand.is_read()) {
                self.lanes[operand.reg.index()].1 |= operand.lanes;
            }
            for (operand, around) in operands.iter().zip(around) {
                around.before &= self.lanes[operand.reg.index()].1;
                if operand.flags.contains(OperandFlags::DEBUG) {
                    *around = Around::default();
                }
            }
        }
    }
}
