//! Works out the kills behind one clause.

use std::ops::RangeInclusive;

use smallvec::{SmallVec, smallvec};
use wavesched_ir::{Block, Function, Inst, InstFlags, Lanes, Liveness, Operand, OperandFlags, Reg};

use super::ClauseTarget;

/// The operands of a kill. All name one register.
pub(super) type Kill = SmallVec<[Operand; 2]>;

pub(super) struct Kills<'a> {
    function: &'a Function,
    liveness: &'a Liveness,
    /// For each register that is its own origin: whether code reads or writes a part of it.
    has_parts: Vec<bool>,
}

impl<'a> Kills<'a> {
    pub fn new(function: &'a Function, liveness: &'a Liveness) -> Self {
        let mut has_parts = vec![false; function.reg_count()];
        let insts = function.blocks().flat_map(|block| function.insts(block));
        for operand in insts.flat_map(|&inst| function.operands(inst)) {
            if operand.flags.contains(OperandFlags::PARTIAL)
                && (operand.is_def() || operand.is_read())
            {
                has_parts[function.reg_origin(operand.reg).index()] = true;
            }
        }
        Self { function, liveness, has_parts }
    }

    /// The kills for `members`, which lie at `span` in `block` among instructions that emit no code.
    pub fn of(
        &self,
        block: Block,
        span: RangeInclusive<usize>,
        members: &[Inst],
        target: &impl ClauseTarget,
    ) -> Vec<Kill> {
        let function = self.function;
        let is_code = |inst: &&Inst| !function.is(**inst, InstFlags::DEBUG);
        let ends_block = !function.insts(block)[span.end() + 1..].iter().any(|inst| is_code(&inst));
        let mentions: Vec<_> = (function.insts(block)[span].iter().filter(is_code))
            .flat_map(|&inst| self.liveness.operands(function, inst))
            .collect();
        let kill = |reg: Reg| {
            let mut arounds = mentions.iter().filter(|(operand, _)| operand.reg == reg);
            let (before, after) = (arounds.clone().next()?.1.before, arounds.next_back()?.1.after);
            let after = if ends_block { self.live_into_next(block, reg) } else { after };
            let reads = (members.iter().flat_map(|&member| function.operands(member)))
                .filter(|operand| operand.reg == reg && !operand.is_def());
            let flags = reads.map(|read| read.flags).collect::<OperandFlags>()
                & (OperandFlags::IMPLICIT | OperandFlags::UNDEF);
            let class = function.class(reg);
            if !self.has_parts[function.reg_origin(reg).index()] {
                let whole = Operand { lanes: class.lanes, reg, flags, tag: 0 };
                return after.is_empty().then(|| smallvec![whole]);
            }
            let dying = Some(before & !after).filter(|lanes| lanes.any())?;
            let part =
                |(tag, lanes)| Operand { lanes, reg, flags: flags | OperandFlags::PARTIAL, tag };
            Some((0..).zip(target.cover(class, dying)).map(part).collect())
        };
        target.kill_order(function, members).into_iter().filter_map(kill).collect()
    }

    /// What follows a block's last instruction is, to LLVM, the start of the next block in layout.
    fn live_into_next(&self, block: Block, reg: Reg) -> Lanes {
        let next = Some(Block::new(block.index() + 1))
            .filter(|next| next.index() < self.function.blocks().len());
        next.map_or(Lanes::NONE, |next| self.liveness.live_in(next).get(reg))
    }
}
