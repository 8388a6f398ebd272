//! Where the dwords of copied registers are written and live, and which of them hold the same.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wavesched_ir::{Bank, InstFlags, Layout, OperandFlags, Reg};
use wavesched_pressure::LiveRanges;

use super::{Move, is_placeholder, vector_copy};
use crate::FunctionView;

/// A register and one of its dwords.
pub(super) type Dword = (Reg, u32);

/// What a dword holds, as far as one block shows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    /// What this dword held at the top of the block.
    Entering(Dword),
    /// What the instruction at this position gave this dword.
    Result(u32, Dword),
}

#[derive(Clone, Copy)]
struct Write {
    position: u32,
    content: Content,
    is_early: bool,
}

/// What the instructions that name a register ask of it.
#[derive(Clone, Copy, Default)]
pub(super) struct Needs {
    /// Something other than a copy names it, so its class binds.
    pub(super) bank: Option<Bank>,
    /// Something names it that cannot be given a part of another register.
    pub(super) is_fixed: bool,
}

pub(super) struct DwordFacts<'a> {
    layout: &'a Layout,
    ranges: LiveRanges,
    /// In order.
    writes: FxHashMap<Dword, Vec<Write>>,
    pub(super) needs: SecondaryMap<Reg, Needs>,
}

impl<'a> DwordFacts<'a> {
    /// For the registers of `moves`, unless the function has code whose threads are not known.
    pub(super) fn new(view: &FunctionView<'a>, moves: &[Move]) -> Option<Self> {
        let (function, layout) = (view.function, view.layout);
        let mut is_copied: SecondaryMap<Reg, bool> = SecondaryMap::new();
        moves
            .iter()
            .flat_map(|copy| [copy.to.reg, copy.from.reg])
            .for_each(|r| is_copied[r] = true);
        let ranges = view.live_ranges();
        let mut facts =
            Self { layout, ranges, writes: FxHashMap::default(), needs: SecondaryMap::new() };
        for (position, &inst) in (0..).zip(&layout.insts) {
            if function.is(inst, InstFlags::WHOLE_WAVE | InstFlags::UNKNOWN) {
                return None;
            }
            let copied = vector_copy(function, inst);
            for operand in function.operands(inst).iter().filter(|each| is_copied[each.reg]) {
                let (needs, bank) =
                    (&mut facts.needs[operand.reg], function.class(operand.reg).bank);
                needs.bank = needs.bank.or(copied.is_none().then_some(bank));
                needs.is_fixed |= function.is(inst, InstFlags::BUNDLE | InstFlags::IMMOVABLE)
                    || operand.flags.contains(OperandFlags::IMPLICIT);
                if !operand.is_def() || is_placeholder(function, inst) {
                    continue;
                }
                let written = operand.lanes.span();
                let content = |dword: u32| match copied {
                    Some([_, from]) => {
                        let source = from.lanes.span().start + dword - written.start;
                        facts.content((from.reg, source), position)
                    }
                    None => Content::Result(position, (operand.reg, dword)),
                };
                let contents: Vec<Content> = written.clone().map(content).collect();
                let is_early = operand.flags.contains(OperandFlags::EARLY_CLOBBER);
                for (dword, content) in written.zip(contents) {
                    let writes = facts.writes.entry((operand.reg, dword)).or_default();
                    writes.push(Write { position, content, is_early });
                }
            }
        }
        Some(facts)
    }

    fn writes(&self, dword: Dword) -> &[Write] {
        self.writes.get(&dword).map_or(&[], Vec::as_slice)
    }

    /// What `dword` holds just before `position`.
    fn content(&self, dword: Dword, position: u32) -> Content {
        let writes = self.writes(dword);
        let above = &writes[..writes.partition_point(|write| write.position < position)];
        let block = |position: u32| self.layout.block_at(position as usize);
        let last = above.last().filter(|write| block(write.position) == block(position));
        last.map_or(Content::Entering(dword), |write| write.content)
    }

    pub(super) fn is_live(&self, (reg, dword): Dword, gap: u32) -> bool {
        let mut parts = self.ranges.of(reg).iter().take_while(|part| part.start <= gap);
        parts.any(|part| {
            gap < part.end && (part.first..part.first + part.count).contains(&(dword as u8))
        })
    }

    /// Whether a write of `dword` would destroy what `other` holds, if they were one.
    pub(super) fn clobbers(&self, dword: Dword, other: Dword) -> bool {
        self.writes(dword).iter().any(|&Write { position, content, is_early }| {
            (is_early && self.is_live(other, position))
                || (self.is_live(other, position + 1) && self.content(other, position) != content)
        })
    }

    /// The steps that [`clobbers`](Self::clobbers) takes at most.
    pub(super) fn steps(&self, dword: Dword, other: Dword) -> usize {
        1 + self.writes(dword).len() * (1 + self.ranges.of(other.0).len() / 8)
    }
}
