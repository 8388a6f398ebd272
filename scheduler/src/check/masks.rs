//! Works out which threads are on where, as a tree in which each mask lies within its parent.

use rustc_hash::FxHashMap;
use wavesched_ir::{Block, Inst, InstFlags, Reg};

use super::placement::Placement;
use wavesched_ir::ssa::Ssa;

/// After this many tries, the loops whose masks are still open count as unknown.
const MOST_ROUNDS: usize = 4;

/// A set of threads. Places with equal masks run for the same threads.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub(super) struct Mask(u32);

#[derive(Clone, Copy, Default)]
struct Node {
    parent: Mask,
    /// An ancestor, chosen so that any other is a logarithmic number of steps away.
    jump: Mask,
    depth: u32,
    /// The highest ancestor that it is known to lie within. Above that the tree only goes by how
    /// narrowing and widening nest.
    surely_within: Mask,
    /// The mask from before the last narrowing that is still in force.
    outer: Option<Mask>,
}

/// What becomes of a loop's threads from trip to trip.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trips {
    Uniform,
    Shrinking,
    Unknown,
}

#[derive(Clone, Copy, Default)]
struct BlockMasks {
    /// What comes from outside, if it heads a loop.
    approaching: Mask,
    entering: Mask,
    leaving: Mask,
    /// It holds every thread whose own path leads through the block.
    passing: Mask,
    /// What its last narrowing gives.
    narrowed: Option<Mask>,
    /// The position at which it first saves the mask.
    saving: Option<u32>,
}

pub(super) struct Masks<'a> {
    placement: &'a Placement<'a>,
    nodes: Vec<Node>,
    by_region: Vec<Mask>,
    blocks: Vec<BlockMasks>,
    trips: Vec<Trips>,
    /// For a register in which a loop gathers the threads that are done, the latch and header.
    gathered: FxHashMap<Reg, (Block, Block)>,
}

impl<'a> Masks<'a> {
    /// Boundaries stay put, so the masks of the input hold for the result too.
    pub(super) fn new(placement: &'a Placement<'a>, ssa: &Ssa<'_>) -> Self {
        let count = placement.blocks.len();
        let mut masks = Self {
            placement,
            nodes: Vec::new(),
            by_region: Vec::new(),
            blocks: vec![BlockMasks::default(); count],
            trips: vec![Trips::Uniform; count],
            gathered: FxHashMap::default(),
        };
        // Each loop is taken to be uniform until its latches show otherwise.
        for round in 1.. {
            masks.nodes.clear();
            masks.by_region.clear();
            masks.gathered.clear();
            placement.blocks.iter().for_each(|&block| masks.visit(block, ssa));
            if !masks.revise_trips(round >= MOST_ROUNDS) {
                break;
            }
        }
        masks
    }

    pub(super) fn in_region(&self, region: u32) -> Mask {
        self.by_region[region as usize]
    }

    /// A mask that holds every thread whose own path leads through `block`.
    pub(super) fn passing(&self, block: Block) -> Mask {
        self.blocks[block.index()].passing
    }

    /// Whether threads may end the loop of `header` at different times.
    pub(super) fn diverges(&self, header: Block) -> bool {
        self.trips[header.index()] != Trips::Uniform
    }

    /// Whether `inner` has no thread that `outer` lacks.
    pub(super) fn is_within(&self, inner: Mask, outer: Mask) -> bool {
        self.node(inner).surely_within == self.node(outer).surely_within
            && self.nests_within(inner, outer)
    }

    /// Like [`is_within`](Self::is_within), if any widening only undoes the last narrowing.
    pub(super) fn nests_within(&self, mut inner: Mask, outer: Mask) -> bool {
        let depth = self.node(outer).depth;
        while self.node(inner).depth > depth {
            let Node { jump, parent, .. } = self.node(inner);
            inner = if self.node(jump).depth >= depth { jump } else { parent };
        }
        inner == outer
    }

    fn node(&self, mask: Mask) -> Node {
        self.nodes[mask.0 as usize]
    }

    fn add_root(&mut self) -> Mask {
        let own = Mask(self.nodes.len() as u32);
        self.nodes.push(Node { parent: own, jump: own, depth: 0, surely_within: own, outer: None });
        own
    }

    /// Some of the threads of `parent`, surely or by the look of it.
    fn add_part(&mut self, parent: Mask, is_sure: bool) -> Mask {
        let (own, above) = (Mask(self.nodes.len() as u32), self.node(parent));
        let far = self.node(above.jump);
        let doubles = above.depth - far.depth == far.depth - self.node(far.jump).depth;
        self.nodes.push(Node {
            parent,
            jump: if doubles { far.jump } else { parent },
            depth: above.depth + 1,
            surely_within: if is_sure { above.surely_within } else { own },
            outer: above.outer,
        });
        own
    }

    fn latches(&self, header: Block) -> impl Iterator<Item = Block> + Clone + use<'a> {
        let Placement { before, flow, .. } = self.placement;
        let sources = before.function.predecessors(header).iter().copied();
        sources.filter(move |&from| flow.dominates(header, from))
    }

    /// Returns whether any loop is less uniform than was assumed.
    fn revise_trips(&mut self, gives_up: bool) -> bool {
        let mut changed = false;
        for &header in &self.placement.blocks {
            let entering = self.blocks[header.index()].entering;
            let trips = |latch: Block| match self.blocks[latch.index()].leaving {
                _ if gives_up => Trips::Unknown,
                back if back == entering => Trips::Uniform,
                back if self.is_within(back, entering) => Trips::Shrinking,
                _ => Trips::Unknown,
            };
            let found = self.latches(header).map(trips).max().unwrap_or(Trips::Uniform);
            if found > self.trips[header.index()] {
                (self.trips[header.index()], changed) = (found, true);
            }
        }
        changed
    }

    fn visit(&mut self, block: Block, ssa: &Ssa<'_>) {
        let function = self.placement.before.function;
        let mut own = self.enter(block);
        let mut mask = own.entering;
        self.by_region.push(mask);
        for &inst in function.insts(block) {
            let flags = function.flags(inst);
            if !flags.intersects(InstFlags::IMMOVABLE) || flags.contains(InstFlags::DEBUG) {
                continue;
            }
            if flags.contains(InstFlags::WIDENS_MASK) {
                mask =
                    self.restored(inst, mask, ssa).unwrap_or_else(|| match self.node(mask).outer {
                        Some(outer) => self.add_part(outer, false),
                        None => self.add_root(),
                    });
                own.passing = mask;
            }
            if flags.contains(InstFlags::SAVES_MASK) {
                own.saving.get_or_insert(self.placement.before.place(inst).position);
            }
            if flags.contains(InstFlags::NARROWS_MASK) {
                let outer = Some(mask);
                mask = self.add_part(mask, true);
                self.nodes[mask.0 as usize].outer = outer;
                own.narrowed = Some(mask);
                self.blocks[block.index()] = own;
                self.note_gathered(block, inst);
            }
            self.by_region.push(mask);
        }
        self.blocks[block.index()] = BlockMasks { leaving: mask, ..own };
    }

    fn enter(&mut self, block: Block) -> BlockMasks {
        let Placement { before, flow, .. } = self.placement;
        self.blocks[block.index()].narrowed = None;
        let (approaching, passing) = match flow.dominator(block) {
            None => [self.add_root(); 2].into(),
            Some(above) => {
                let BlockMasks { leaving, passing, narrowed, .. } = self.blocks[above.index()];
                let sources = before.function.predecessors(block).iter();
                let mut sources = sources
                    .filter(|&&from| flow.is_reachable(from) && !flow.dominates(block, from));
                let arriving = sources.clone().map(|from| self.blocks[from.index()].leaving);
                let is_same = arriving.clone().all(|mask| mask == leaving);
                let is_sure = arriving.clone().all(|mask| self.is_within(mask, leaving));
                let approaching = if is_same { leaving } else { self.add_part(leaving, is_sure) };
                let is_branch = before.function.successors(above).len() > 1;
                let is_arm = is_branch && narrowed.is_some() && sources.nth(1).is_none();
                let loops = std::iter::successors(flow.loop_header(above), |&header| {
                    flow.outer_loop(header)
                });
                let passing = match loops.take_while(|&it| !flow.shares_loops(it, block)).last() {
                    Some(left) => self.blocks[left.index()].approaching,
                    None if is_arm => approaching,
                    None => passing,
                };
                (approaching, passing)
            }
        };
        let (entering, passing) = match self.trips[block.index()] {
            Trips::Uniform => (approaching, passing),
            trips => [self.add_part(approaching, trips == Trips::Shrinking); 2].into(),
        };
        BlockMasks {
            approaching,
            entering,
            leaving: entering,
            passing,
            narrowed: None,
            saving: None,
        }
    }

    fn note_gathered(&mut self, block: Block, narrowing: Inst) {
        let Placement { before, flow, .. } = self.placement;
        let mut targets = before.function.successors(block).iter();
        if let Some(&header) = targets.find(|&&to| flow.dominates(to, block))
            && before.function.is(narrowing, InstFlags::TERMINATOR)
        {
            let reads = before.function.operands(narrowing).iter().filter(|it| it.is_read());
            self.gathered.extend(reads.map(|read| (read.reg, (block, header))));
        }
    }

    /// What `inst` makes of `mask`, if it brings back the threads that a narrowing set aside.
    fn restored(&self, inst: Inst, mask: Mask, ssa: &Ssa<'_>) -> Option<Mask> {
        let before = &self.placement.before;
        let saved = before.function.operands(inst).iter().find(|operand| operand.is_read());
        let saved = saved.filter(|_| before.function.is(inst, InstFlags::RESTORES_MASK))?;
        let (opener, header) = match self.gathered.get(&saved.reg) {
            Some(&(latch, header)) => (latch, Some(header)),
            None => {
                let place = before.place(ssa.reads(inst).first()?.writer()?);
                let saving = self.blocks[place.block.index()].saving?;
                ((saving <= place.position).then_some(place.block)?, None)
            }
        };
        let narrowed = self.blocks[opener.index()].narrowed?;
        let outside = header.map(|header| self.blocks[header.index()].approaching);
        self.is_within(mask, narrowed).then(|| outside.unwrap_or(self.node(narrowed).parent))
    }
}
