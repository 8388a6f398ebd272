//! Where each register is written or read.

use wavesched_ir::{Function, Inst, Operand, Reg};

use super::linear::Position;

/// One operand of one instruction.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(super) struct Mention {
    pub(super) at: Position,
    /// Its index in [`Function::operands`].
    pub(super) index: u32,
}

#[derive(Debug)]
pub(super) struct Mentions {
    starts: Vec<u32>,
    mentions: Vec<Mention>,
}

impl Mentions {
    pub(super) fn new(
        function: &Function,
        insts: &[Inst],
        wanted: impl Fn(&Operand) -> bool,
    ) -> Self {
        let mut starts = vec![0; function.reg_count() + 1];
        for operand in insts.iter().flat_map(|&inst| function.operands(inst)) {
            starts[operand.reg.index()] += u32::from(wanted(operand));
        }
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut mentions = vec![Mention::default(); starts[function.reg_count()] as usize];
        for (at, &inst) in insts.iter().enumerate().rev() {
            let operands = function.operands(inst).iter().enumerate().rev();
            for (index, operand) in operands.filter(|(_, operand)| wanted(operand)) {
                let start = &mut starts[operand.reg.index()];
                *start -= 1;
                mentions[*start as usize] = Mention { at: at as Position, index: index as u32 };
            }
        }
        Self { starts, mentions }
    }

    /// Those of `reg`, in order.
    #[inline]
    pub(super) fn of(&self, reg: Reg) -> &[Mention] {
        &self.mentions[self.starts[reg.index()] as usize..self.starts[reg.index() + 1] as usize]
    }
}
