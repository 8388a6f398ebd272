//! The function's instructions in an order that follows its control flow.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use wavesched_ir::{Block, ControlFlow, Function, Inst, Layout};

/// The index of an instruction in a [`LinearOrder`], and of the gap just before it.
pub(super) type Position = u32;

/// Each block comes after those that lead to it, back edges aside, and each loop is in one piece.
/// So a value lives at most from its write to its last reader, or to the end of that reader's loop.
#[derive(Debug)]
pub(super) struct LinearOrder<'a> {
    pub(super) flow: &'a ControlFlow,
    pub(super) insts: Vec<Inst>,
    pub(super) blocks: Vec<Block>,
    block_at: Vec<Block>,
    spans: SecondaryMap<Block, Range<Position>>,
    /// By header.
    loops: SecondaryMap<Block, Range<Position>>,
}

impl<'a> LinearOrder<'a> {
    pub(super) fn new(function: &Function, flow: &'a ControlFlow, layout: &Layout) -> Self {
        let mut order = Self {
            flow,
            insts: Vec::with_capacity(layout.insts.len()),
            blocks: block_order(function, flow),
            block_at: Vec::with_capacity(layout.insts.len()),
            spans: SecondaryMap::new(),
            loops: SecondaryMap::new(),
        };
        for &block in &order.blocks {
            let start = order.insts.len() as Position;
            order.insts.extend(&layout.insts[layout.span(block)]);
            order.block_at.resize(order.insts.len(), block);
            order.spans[block] = start..order.insts.len() as Position;
            order.loops[block] = order.spans[block].clone();
        }
        for &block in order.blocks.iter().rev() {
            if let Some(header) = enclosing_loop(flow, block) {
                order.loops[header].end = order.loops[header].end.max(order.loops[block].end);
            }
        }
        order
    }

    #[inline]
    pub(super) fn inst(&self, at: Position) -> Inst {
        self.insts[at as usize]
    }

    #[inline]
    pub(super) fn block(&self, at: Position) -> Block {
        self.block_at[at as usize]
    }

    #[inline]
    pub(super) fn span(&self, block: Block) -> Range<Position> {
        self.spans[block].clone()
    }

    pub(super) fn weight(&self, at: Position) -> f64 {
        self.flow.weight(self.block(at))
    }

    /// Whether every path to `later` passes `earlier` first.
    #[inline]
    pub(super) fn dominates(&self, earlier: Position, later: Position) -> bool {
        earlier < later && self.flow.dominates(self.block(earlier), self.block(later))
    }

    pub(super) fn in_same_loop(&self, a: Position, b: Position) -> bool {
        self.flow.loop_header(self.block(a)) == self.flow.loop_header(self.block(b))
    }

    /// Whether every loop around `at` is around `other` too.
    pub(super) fn shares_loops(&self, at: Position, other: Position) -> bool {
        self.flow.loop_header(self.block(at)).is_none_or(|own| self.loops[own].contains(&other))
    }

    /// The loops around `at` that `outside` is not in, the innermost first.
    pub(super) fn loops_without(
        &self,
        at: Position,
        outside: Position,
    ) -> impl Iterator<Item = (Block, Range<Position>)> {
        let innermost = self.flow.loop_header(self.block(at));
        std::iter::successors(innermost, |&header| self.flow.outer_loop(header))
            .map(|header| (header, self.loops[header].clone()))
            .take_while(move |(_, span)| !span.contains(&outside))
    }

    /// The gap after the last at which `read` needs what was written at `write`.
    pub(super) fn reach(&self, write: Position, read: Position) -> Position {
        self.loops_without(read, write).last().map_or(read, |(_, span)| span.end) + 1
    }
}

/// The header of the innermost loop that holds `block` and that `block` does not head.
fn enclosing_loop(flow: &ControlFlow, block: Block) -> Option<Block> {
    let header = flow.loop_header(block)?;
    if header == block { flow.outer_loop(header) } else { Some(header) }
}

fn block_order(function: &Function, flow: &ControlFlow) -> Vec<Block> {
    let mut members: SecondaryMap<Block, Vec<Block>> = SecondaryMap::new();
    let mut waiting = Vec::new();
    for &block in flow.reverse_postorder().iter().rev() {
        enclosing_loop(flow, block).map_or(&mut waiting, |header| &mut members[header]).push(block);
    }
    let mut order = Vec::with_capacity(function.blocks().len());
    while let Some(block) = waiting.pop() {
        order.push(block);
        waiting.append(&mut members[block]);
    }
    order.extend(function.blocks().filter(|&block| !flow.dominates(block, block)));
    order
}
