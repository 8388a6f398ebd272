//! The loops that can prefetch, and the order of their instructions.

use rustc_hash::{FxHashMap, FxHashSet};
use wavesched_ir::{Block, ControlFlow, Function, Guards, Inst, InstFlags};

/// What no load is taken past: unknown code, changes of the mask, and all that an author holds in place.
const HOLDS: InstFlags = InstFlags::CALL
    .union(InstFlags::UNKNOWN)
    .union(InstFlags::NARROWS_MASK)
    .union(InstFlags::WIDENS_MASK)
    .union(InstFlags::SEQUENCED)
    .union(InstFlags::WHOLE_WAVE);

/// An instruction of a loop.
#[derive(Clone, Copy, Debug)]
pub(super) struct Member {
    pub inst: Inst,
    /// Whether it stays as it is, because it branches, or does not run once a trip for all threads.
    pub is_fixed: bool,
    /// The first trace that ends after it.
    pub trace: usize,
}

/// A loop that all threads of a wave leave together, at its latch.
#[derive(Debug)]
pub(super) struct Shape {
    /// It leads to the header and nowhere else.
    pub preheader: Block,
    pub header: Block,
    pub latch: Block,
    pub exit: Block,
    /// Whether the loop goes on if the condition flag is set.
    pub repeats_if_set: bool,
    pub blocks: Vec<Block>,
}

/// The instructions of a loop, and its traces: runs of blocks that are scheduled as one, and that each
/// trip passes once. Inner loops lie between them.
#[derive(Debug, Default)]
pub(super) struct Body {
    /// Each after all that may run before it in a trip, unless both are fixed.
    pub members: Vec<Member>,
    /// The blocks of all traces, from the header to the latch.
    pub spine: Vec<Block>,
    /// The last block of each trace.
    pub trace_ends: Vec<Block>,
}

impl Shape {
    /// The loop that starts at `header`, if it has this shape.
    pub fn new(function: &Function, flow: &ControlFlow, header: Block) -> Option<Self> {
        let &[a, b] = function.predecessors(header) else { return None };
        let (preheader, latch) = if flow.dominates(header, b) { (a, b) } else { (b, a) };
        let branch = function.branch(latch)?;
        let repeats_if_set = branch.if_set == header;
        let exit = if repeats_if_set { branch.if_clear } else { branch.if_set };
        let only_jumps = |&inst: &Inst| {
            function.operands(inst).is_empty() && function.phys_operands(inst).is_empty()
        };
        if function.successors(preheader) != [header]
            || !function.insts(preheader)[body_end(function, preheader)..].iter().all(only_jumps)
            || flow.loop_header(latch) != Some(header)
            || flow.shares_loops(header, exit)
        {
            return None;
        }
        let (mut blocks, mut seen) = (vec![header], FxHashSet::from_iter([header, exit]));
        let mut next = 0;
        while let Some(&block) = blocks.get(next) {
            for &to in function.successors(block) {
                if block != latch && !flow.shares_loops(header, to) {
                    return None;
                }
                blocks.extend(seen.insert(to).then_some(to));
            }
            next += 1;
        }
        Some(Self { preheader, header, latch, exit, repeats_if_set, blocks })
    }

    /// `None` if one of its instructions holds everything in place.
    pub fn body(&self, function: &Function, flow: &ControlFlow, guards: &Guards) -> Option<Body> {
        let own_guards = self.blocks.iter().filter_map(|&block| guards.after(block));
        let guarded: FxHashSet<Inst> =
            own_guards.clone().flat_map(|guard| guard.members(function)).collect();
        let inner: FxHashSet<Block> = own_guards.flat_map(|guard| guard.inner.clone()).collect();
        let upward = |from| std::iter::successors(Some(from), |&block| flow.dominator(block));
        let spine = upward(self.latch).take_while(|&block| block != self.preheader);
        let is_spine =
            |block: &Block| flow.loop_header(*block) == Some(self.header) && !inner.contains(block);
        let mut body = Body { spine: spine.filter(is_spine).collect(), ..Body::default() };
        body.spine.reverse();

        // Each block of the spine, with those that lie between it and the next.
        let mut groups: Vec<Vec<Block>> = vec![Vec::new(); body.spine.len()];
        let mut group_of: FxHashMap<Block, usize> = body.spine.iter().copied().zip(0..).collect();
        for &block in &self.blocks {
            // The blocks were found breadth first, so a dominator is known by now.
            let group = group_of.get(&block).or_else(|| group_of.get(&flow.dominator(block)?));
            let group = *group?;
            group_of.insert(block, group);
            groups[group].push(block);
        }
        for group in groups {
            let ends_trace = guards.after(group[0]).is_none();
            for (&inst, block) in group
                .iter()
                .flat_map(|&block| function.insts(block).iter().map(move |inst| (inst, block)))
            {
                let is_guarded = guarded.contains(&inst);
                if !is_guarded && holds_in_place(function, inst) {
                    return None;
                }
                let is_between = block != group[0] || function.is(inst, InstFlags::TERMINATOR);
                let trace = body.trace_ends.len() + usize::from(is_between && ends_trace);
                if !function.is(inst, InstFlags::DEBUG) {
                    body.members.push(Member { inst, is_fixed: is_guarded || is_between, trace });
                }
            }
            body.trace_ends.extend(ends_trace.then_some(group[0]));
        }
        Some(body)
    }
}

fn holds_in_place(function: &Function, inst: Inst) -> bool {
    function.is(inst, HOLDS)
        || function.hint(inst).is_some()
        || (function.is(inst, InstFlags::IMMOVABLE) && !function.is(inst, InstFlags::TERMINATOR))
}

/// The position of the first terminator of `block`, or its length.
pub(super) fn body_end(function: &Function, block: Block) -> usize {
    let insts = function.insts(block);
    insts.iter().position(|&inst| function.is(inst, InstFlags::TERMINATOR)).unwrap_or(insts.len())
}
