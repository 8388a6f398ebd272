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

    /// This layout with each of `spans`, which are in order, replaced by the instructions given for
    /// it, if any. Returns the new spans too.
    pub fn with_runs<'a>(
        &self,
        regions: &[Region],
        spans: &[Range<usize>],
        run: impl Fn(usize) -> Option<&'a [Inst]>,
    ) -> (Self, Vec<Range<usize>>) {
        let (mut insts, mut starts) = (Vec::with_capacity(self.insts.len()), vec![0]);
        let (mut new_spans, mut done) = (Vec::with_capacity(spans.len()), 0);
        for (block, &end) in self.starts[1..].iter().enumerate() {
            let first = new_spans.len();
            let own = regions[first..].iter().take_while(|region| region.block.index() == block);
            for (index, span) in (first..).zip(&spans[first..first + own.count()]) {
                insts.extend(&self.insts[done..span.start]);
                let start = insts.len();
                insts.extend(run(index).unwrap_or(&self.insts[span.clone()]));
                new_spans.push(start..insts.len());
                done = span.end;
            }
            insts.extend(&self.insts[done..end as usize]);
            done = end as usize;
            starts.push(insts.len() as u32);
        }
        (Self { insts, starts }, new_spans)
    }

    /// The positions of each of `regions`, which are in order and may be empty.
    pub fn spans(&self, function: &Function, regions: &[Region]) -> Vec<Range<usize>> {
        let code = |insts: &[Inst]| {
            insts.iter().filter(|&&inst| !function.is(inst, InstFlags::DEBUG)).count()
        };
        // Where the last region ended, in its block and in the layout.
        let mut last: Option<(Block, usize, usize)> = None;
        let span = |region: &Region| {
            let (block, insts) = (region.block, function.insts(region.block));
            let top = (block, 0, self.span(block).start);
            let (_, index, position) = last.filter(|last| last.0 == block).unwrap_or(top);
            let start = position + code(&insts[index..region.range.start]);
            let end = start + code(region.insts(function));
            last = Some((block, region.range.end, end));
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
