//! Names the instruction behind a live value. Where several writes reach a point, it picks the one
//! that a reader of the code would: the nearest above, and within the point's loop if there is one.

use std::cmp::Reverse;

use wavesched_ir::{Inst, InstFlags, Lanes, Reg};

use super::Survey;

/// Copies may go round in a circle, so only this many are followed.
const COPIES: usize = 4;

pub(super) struct Definers<'a> {
    survey: &'a Survey<'a>,
    /// For each register, the position and lanes of each write.
    writes: Vec<Vec<(usize, Lanes)>>,
}

impl<'a> Definers<'a> {
    pub fn new(survey: &'a Survey<'a>) -> Self {
        let mut writes = vec![Vec::new(); survey.function.reg_count()];
        for (position, &inst) in survey.layout.insts.iter().enumerate() {
            for def in survey.function.operands(inst).iter().filter(|operand| operand.is_def()) {
                writes[def.reg.index()].push((position, def.lanes));
            }
        }
        Self { survey, writes }
    }

    /// What defines each part of `lanes`, as seen from just below `position`.
    pub fn of(&self, reg: Reg, mut lanes: Lanes, position: usize) -> Vec<(Inst, Lanes)> {
        let mut parts = Vec::new();
        while let Some((at, written)) = self.nearest(reg, lanes, position + 1, position) {
            parts.push((self.behind_copies(at), lanes & written));
            lanes &= !written;
        }
        parts
    }

    /// The write that is nearest to `position`, where those from `end` on lie below it.
    fn nearest(
        &self,
        reg: Reg,
        lanes: Lanes,
        end: usize,
        position: usize,
    ) -> Option<(usize, Lanes)> {
        let Survey { layout, flow, .. } = self.survey;
        let block = layout.block_at(position);
        let writes = self.writes[reg.index()].iter().filter(|write| write.1.overlaps(lanes));
        let distance = |&&(at, _): &&(usize, Lanes)| {
            (!flow.shares_loops(block, layout.block_at(at)), at >= end, Reverse(at))
        };
        writes.min_by_key(distance).copied()
    }

    fn behind_copies(&self, position: usize) -> Inst {
        let Survey { function, layout, .. } = self.survey;
        let source = |&at: &usize| {
            let copy = Some(layout.insts[at]).filter(|&inst| function.is(inst, InstFlags::COPY))?;
            let input = function.operands(copy).iter().find(|operand| operand.is_read())?;
            Some(self.nearest(input.reg, input.lanes, at, at)?.0)
        };
        let chain = std::iter::successors(Some(position), source).take(COPIES + 1);
        layout.insts[chain.last().unwrap_or(position)]
    }
}
