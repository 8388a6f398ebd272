//! What is live around each operand, given what is live at the ends of its block.

use super::{Around, LiveSet};
use crate::{Block, Function, Lanes, OperandFlags, Reg};

/// A register at the instruction that named it last on the way up.
#[derive(Clone, Copy, Default)]
struct Needed {
    step: u32,
    after: Lanes,
    overwritten: Lanes,
    read: Lanes,
}

impl Needed {
    #[inline]
    fn around(&self) -> Around {
        Around { before: self.after & !self.overwritten | self.read, after: self.after }
    }
}

pub(super) struct Walk<'a> {
    function: &'a Function,
    around: &'a mut [Around],
    needed: Vec<Needed>,
    /// The instructions passed on the way up, in all blocks.
    step: u32,
    /// The registers that the present block names.
    named: Vec<Reg>,
    /// For each of those, the lanes that hold a value on the way down.
    written: Vec<Lanes>,
}

impl<'a> Walk<'a> {
    pub(super) fn new(function: &'a Function, around: &'a mut [Around]) -> Self {
        let needed = vec![Needed::default(); function.reg_count()];
        Self { function, around, needed, step: 0, named: Vec::new(), written: Vec::new() }
    }

    /// Fills in the operands of `block`. Mostly all that is needed was written, and one pass does.
    pub(super) fn block(&mut self, block: Block, live_in: LiveSet<'_>, live_out: LiveSet<'_>) {
        let cuts_needed_lanes = self.note_needed(block, live_out);
        let lacks_lanes = |&reg: &Reg| {
            let needed = self.needed[reg.index()].around().before;
            needed.any() && !live_in.get(reg).contains(needed)
        };
        if cuts_needed_lanes || self.named.iter().any(lacks_lanes) {
            self.keep_written(block, live_in);
        }
    }

    /// Returns whether a write cuts off lanes that are read later.
    fn note_needed(&mut self, block: Block, live_out: LiveSet<'_>) -> bool {
        let (function, start, mut cut) = (self.function, self.step, Lanes::NONE);
        self.named.clear();
        for &inst in function.insts(block).iter().rev() {
            self.step += 1;
            let (operands, step) = (function.operands(inst), self.step);
            for operand in operands {
                let needed = &mut self.needed[operand.reg.index()];
                if needed.step <= start {
                    self.named.push(operand.reg);
                    *needed =
                        Needed { step, after: live_out.get(operand.reg), ..Needed::default() };
                } else if needed.step != step {
                    *needed = Needed { step, after: needed.around().before, ..Needed::default() };
                }
                if operand.is_read() {
                    needed.read |= operand.lanes;
                } else {
                    needed.overwritten |= operand.overwrites();
                    cut |= needed.after & operand.overwrites() & !operand.lanes;
                }
            }
            for (operand, around) in
                operands.iter().zip(&mut self.around[function.operand_range(inst)])
            {
                if !operand.flags.contains(OperandFlags::DEBUG) {
                    *around = self.needed[operand.reg.index()].around();
                }
            }
        }
        cut.any()
    }

    fn keep_written(&mut self, block: Block, live_in: LiveSet<'_>) {
        let (function, written) = (self.function, &mut self.written);
        written.resize(function.reg_count(), Lanes::NONE);
        self.named.iter().for_each(|&reg| written[reg.index()] = live_in.get(reg));
        for &inst in function.insts(block) {
            let (operands, around) =
                (function.operands(inst), &mut self.around[function.operand_range(inst)]);
            for (operand, around) in operands.iter().zip(&mut *around) {
                around.before &= written[operand.reg.index()];
            }
            let defs = operands.iter().filter(|operand| operand.is_def());
            defs.clone().for_each(|def| written[def.reg.index()] &= !def.overwrites());
            defs.for_each(|def| written[def.reg.index()] |= def.lanes);
            for (operand, around) in operands.iter().zip(around) {
                around.after &= written[operand.reg.index()];
            }
        }
    }
}
