//! Branches that come together again, under the mask with which they parted.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::{Block, ControlFlow, Function, Inst, InstFlags, Reg};

/// The most blocks within one guard. Each block is visited once for every guard around it.
const MOST_BLOCKS: usize = 64;

/// Conditional code without a loop, from the instruction that opens it to the one that closes it.
/// The code before and after a guard always runs together, and for the same threads. So whatever
/// does not depend on the guard's members may pass from one side to the other.
///
/// A plain jump to a block that nothing else leads to is a guard as well, with no block inside.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Guard {
    /// The block at whose end it opens.
    pub head: Block,
    /// The number of instructions at the end of `head` that belong to it.
    pub opening: usize,
    /// The blocks inside, in reverse postorder.
    pub inner: SmallVec<[Block; 2]>,
    /// The block at whose start it closes.
    pub join: Block,
    /// The number of instructions at the start of `join` that belong to it.
    pub closing: usize,
}

impl Guard {
    /// Its instructions, each after those that may run before it.
    pub fn members<'a>(
        &'a self,
        function: &'a Function,
    ) -> impl DoubleEndedIterator<Item = Inst> + Clone + 'a {
        let head = function.insts(self.head);
        let inner = self.inner.iter().flat_map(|&block| function.insts(block));
        let closing = &function.insts(self.join)[..self.closing];
        head[head.len() - self.opening..].iter().chain(inner).chain(closing).copied()
    }
}

/// The guards of a function. Of any two, one lies within the other or they are apart.
#[derive(Clone, Debug, Default)]
pub struct Guards {
    guards: Vec<Guard>,
    by_head: SecondaryMap<Block, Option<u32>>,
    by_join: SecondaryMap<Block, Option<u32>>,
}

impl Guards {
    /// Analyses `function`.
    pub fn new(function: &Function, flow: &ControlFlow) -> Self {
        let mut guards = Self::default();
        let order = flow.reverse_postorder();
        let mut insts = function.blocks().flat_map(|block| function.insts(block));
        if order.len() < 2
            || !flow.is_reducible()
            || insts.any(|&inst| function.is(inst, InstFlags::WHOLE_WAVE))
        {
            return guards;
        }
        let finder = Finder::new(function, order);
        for (rank, &head) in order.iter().enumerate() {
            // The middle of an `if` with an `else` lies in a guard, and opens none of its own.
            if let Some(guard) = finder.guard(rank)
                && !finder.switches_sides(head)
                && guards.by_join[guard.join].is_none()
            {
                let index = Some(guards.guards.len() as u32);
                (guards.by_head[head], guards.by_join[guard.join]) = (index, index);
                guards.guards.push(guard);
            }
        }
        guards
    }

    /// All of them, each before those within it and those that follow it.
    pub fn all(&self) -> &[Guard] {
        &self.guards
    }

    /// The guard that opens at the end of `block`.
    pub fn after(&self, block: Block) -> Option<&Guard> {
        Some(&self.guards[self.by_head[block]? as usize])
    }

    /// The guard that closes at the start of `block`.
    pub fn before(&self, block: Block) -> Option<&Guard> {
        Some(&self.guards[self.by_join[block]? as usize])
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Written {
    #[default]
    Never,
    /// Once, after this block has saved the mask.
    OnceIn(Block),
    Otherwise,
}

struct Finder<'a> {
    function: &'a Function,
    order: &'a [Block],
    ranks: SecondaryMap<Block, usize>,
    written: SecondaryMap<Reg, Written>,
}

/// The blocks whose narrowing of the mask is in force, the outermost first.
type Narrowings = SmallVec<[Block; 4]>;

impl<'a> Finder<'a> {
    fn new(function: &'a Function, order: &'a [Block]) -> Self {
        let mut ranks = SecondaryMap::with_default(usize::MAX);
        let mut written = SecondaryMap::with_capacity(function.reg_count());
        for (rank, &block) in order.iter().enumerate() {
            ranks[block] = rank;
            let mut has_saved = false;
            for &inst in function.insts(block) {
                has_saved |= function.is(inst, InstFlags::SAVES_MASK);
                for def in function.operands(inst).iter().filter(|operand| operand.is_def()) {
                    written[def.reg] = match written[def.reg] {
                        Written::Never if has_saved => Written::OnceIn(block),
                        _ => Written::Otherwise,
                    };
                }
            }
        }
        Self { function, order, ranks, written }
    }

    /// The blocks between a branch and its join follow it in reverse postorder, so it is enough to
    /// go on until no edge leads further.
    fn guard(&self, rank: usize) -> Option<Guard> {
        let (function, head) = (self.function, self.order[rank]);
        let (opening, mut open) = (self.opening(head), Narrowings::new());
        let insts = function.insts(head);
        insts[insts.len() - opening..]
            .iter()
            .try_for_each(|&inst| self.follow(inst, head, &mut open))?;
        let (mut inner, mut furthest) = (SmallVec::new(), rank);
        for at in rank + 1..self.order.len().min(rank + 2 + MOST_BLOCKS) {
            let (last, block) = (self.order[at - 1], self.order[at]);
            let targets = function.successors(last).iter().map(|&to| self.ranks[to]);
            let mut sources = function.predecessors(block).iter().map(|&from| self.ranks[from]);
            if targets.clone().min()? < at || !sources.all(|from| (rank..at).contains(&from)) {
                return None;
            }
            furthest = targets.fold(furthest, usize::max);
            let may_close = furthest == at && !self.switches_sides(block);
            for (position, &inst) in function.insts(block).iter().enumerate() {
                if may_close && open.is_empty() {
                    return self.closed(Guard {
                        head,
                        opening,
                        inner,
                        join: block,
                        closing: position,
                    });
                }
                self.follow(inst, block, &mut open)?;
            }
            if may_close && open.is_empty() {
                let closing = function.insts(block).len();
                return self.closed(Guard { head, opening, inner, join: block, closing });
            }
            inner.push(block);
        }
        None
    }

    /// `guard`, if there is room for code after it.
    fn closed(&self, guard: Guard) -> Option<Guard> {
        let insts = self.function.insts(guard.join);
        let room = insts.len() - self.opening(guard.join);
        (guard.closing <= room).then_some(guard)
    }

    /// The number of instructions at the end of `block` that save the mask, narrow it and branch.
    fn opening(&self, block: Block) -> usize {
        let is = |inst: &Inst, flags| self.function.is(*inst, flags);
        let insts = self.function.insts(block);
        let branch = insts.iter().position(|inst| is(inst, InstFlags::TERMINATOR));
        let branch = branch.unwrap_or(insts.len());
        let boundary = insts[..branch].iter().rposition(|inst| is(inst, InstFlags::IMMOVABLE));
        let save = boundary.filter(|&at| is(&insts[at], InstFlags::SAVES_MASK));
        insts.len() - save.unwrap_or(branch)
    }

    /// Whether `block` hands the mask from the threads of an `if` to those of its `else`.
    fn switches_sides(&self, block: Block) -> bool {
        let both = InstFlags::SAVES_MASK | InstFlags::RESTORES_MASK;
        self.function.insts(block).iter().any(|&inst| self.function.flags(inst).contains(both))
    }

    /// Takes `open` past `inst` of `block`, unless nothing may cross that instruction.
    fn follow(&self, inst: Inst, block: Block, open: &mut Narrowings) -> Option<()> {
        let flags = self.function.flags(inst);
        let opaque = InstFlags::CALL | InstFlags::UNKNOWN | InstFlags::SEQUENCED;
        if flags.intersects(opaque) || self.function.hint(inst).is_some() {
            return None;
        }
        if flags.contains(InstFlags::RESTORES_MASK) {
            // It undoes the narrowing whose block set its threads aside, and all those since.
            let saved = self.function.operands(inst).iter().find(|operand| operand.is_read())?;
            let closes = |&opener: &Block| self.written[saved.reg] == Written::OnceIn(opener);
            open.truncate(open.iter().position(closes)?);
        } else if flags.contains(InstFlags::WIDENS_MASK) {
            return None;
        } else if flags.contains(InstFlags::NARROWS_MASK) {
            open.push(block);
        } else if flags.intersects(InstFlags::IMMOVABLE)
            && !flags.intersects(InstFlags::TERMINATOR | InstFlags::SAVES_MASK)
        {
            return None;
        }
        Some(())
    }
}
