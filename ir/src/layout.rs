//! Flat views of a function, for analyses that walk all of it.

use std::ops::Range;

use crate::{Block, Function, Inst, InstFlags, Lanes, Reg, Region};

/// A function's instructions end to end, without debug instructions. Reordering a region here
/// tries a schedule without touching the function.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Layout {
    /// The instruction at each position.
    pub insts: Vec<Inst>,
    starts: Vec<u32>,
}

impl Layout {
    /// The present order of `function`.
    pub fn new(function: &Function) -> Self {
        let mut layout = Self { insts: Vec::with_capacity(function.inst_count()), starts: vec![0] };
        for block in function.blocks() {
            layout.insts.extend(
                function.insts(block).iter().filter(|&&inst| !function.is(inst, InstFlags::DEBUG)),
            );
            layout.starts.push(layout.insts.len() as u32);
        }
        layout
    }

    /// The positions of `block`.
    #[inline]
    pub fn span(&self, block: Block) -> Range<usize> {
        self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize
    }

    /// The block that holds `position`.
    pub fn block_at(&self, position: usize) -> Block {
        Block::new(self.starts.partition_point(|&start| start as usize <= position) - 1)
    }

    /// The positions of each of `regions`, which are all those of `function` in order.
    pub fn spans(&self, function: &Function, regions: &[Region]) -> Vec<Range<usize>> {
        let mut end = 0;
        let span = |region: &Region| {
            let mut start = end.max(self.span(region.block).start);
            while function.is(self.insts[start], InstFlags::IMMOVABLE) {
                start += 1;
            }
            end = start + region.code(function).count();
            start..end
        };
        regions.iter().map(span).collect()
    }
}

/// Numbers every dword of every register, for dense tables.
#[derive(Clone, Debug)]
pub struct Dwords {
    firsts: Vec<u32>,
    count: usize,
}

impl Dwords {
    /// The numbering for `function`.
    pub fn new(function: &Function) -> Self {
        let mut count = 0;
        let first = |index: usize| {
            let first = count;
            count += function.class(Reg::new(index)).dwords();
            first
        };
        let firsts = (0..function.reg_count()).map(first).collect();
        Self { firsts, count: count as usize }
    }

    /// The size of a table with an entry for each.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The entry of the first dword of `reg`.
    #[inline]
    pub fn first(&self, reg: Reg) -> usize {
        self.firsts[reg.index()] as usize
    }

    /// The entries that `lanes` of `reg` span.
    #[inline]
    pub fn of(&self, reg: Reg, lanes: Lanes) -> Range<usize> {
        let span = lanes.span();
        self.first(reg) + span.start as usize..self.first(reg) + span.end as usize
    }
}
