//! Which threads run each instruction.

use cranelift_entity::SecondaryMap;
use wavesched_ir::{Block, Function, InstFlags};

use super::linear::{LinearOrder, Position};
use super::mentions::Mentions;

/// Masks that are nested more deeply than this count as unrelated.
const DEEPEST: usize = 32;

/// A node in a tree of masks, in which children have fewer threads. Within one trip of a loop, one
/// scope is one mask.
type Scope = u32;

#[derive(Debug)]
pub(super) struct Masks {
    scopes: Vec<Scope>,
    parents: Vec<Option<Scope>>,
}

impl Masks {
    pub(super) fn new(function: &Function, order: &LinearOrder<'_>, writes: &Mentions) -> Self {
        let mut walk = Walk {
            function,
            order,
            writes,
            masks: Self { scopes: vec![0; order.insts.len()], parents: vec![None] },
            entering: SecondaryMap::new(),
            leaving: SecondaryMap::new(),
            loses_threads: SecondaryMap::new(),
        };
        // Only a walk shows which loops lose threads on the way round, and it has to know them.
        while walk.finds_divergent_loops() {}
        walk.masks
    }

    /// Whether the same threads run at both.
    pub(super) fn are_equal(&self, a: Position, b: Position) -> bool {
        self.scopes[a as usize] == self.scopes[b as usize]
    }

    /// Whether every thread that runs at `inner` has run at `outer`, which dominates it.
    pub(super) fn covers(&self, outer: Position, inner: Position) -> bool {
        let wider = |&scope: &Scope| self.parents[scope as usize];
        let around = std::iter::successors(Some(self.scopes[inner as usize]), wider);
        around.take(DEEPEST).any(|scope| scope == self.scopes[outer as usize])
    }

    /// Whether all threads that entered the function run at `at`.
    pub(super) fn is_full(&self, at: Position) -> bool {
        self.scopes[at as usize] == 0
    }

    fn add(&mut self, parent: Option<Scope>) -> Scope {
        self.parents.push(parent);
        self.parents.len() as Scope - 1
    }
}

struct Walk<'a> {
    function: &'a Function,
    order: &'a LinearOrder<'a>,
    writes: &'a Mentions,
    masks: Masks,
    /// What the forward edges bring to each block.
    entering: SecondaryMap<Block, Scope>,
    leaving: SecondaryMap<Block, Scope>,
    loses_threads: SecondaryMap<Block, bool>,
}

impl Walk<'_> {
    fn finds_divergent_loops(&mut self) -> bool {
        let (function, flow) = (self.function, self.order.flow);
        self.masks.parents.truncate(1);
        let mut found = false;
        for &block in &self.order.blocks {
            let mut scope = self.merged(block);
            self.entering[block] = scope;
            if self.loses_threads[block] {
                scope = self.masks.add(Some(scope));
            }
            for at in self.order.span(block) {
                scope = self.step(at, scope);
            }
            self.leaving[block] = scope;
            for &header in function.successors(block) {
                if flow.dominates(header, block) && scope != self.entering[header] {
                    found |= !std::mem::replace(&mut self.loses_threads[header], true);
                }
            }
        }
        found
    }

    fn merged(&mut self, block: Block) -> Scope {
        let sources = self.function.predecessors(block).iter();
        let forward = sources.filter(|&&from| !self.order.flow.dominates(block, from));
        let mut scopes = forward.map(|&from| self.leaving[from]);
        let first = scopes.next().unwrap_or(0);
        if scopes.all(|scope| scope == first) { first } else { self.masks.add(None) }
    }

    /// The scope after the instruction at `at`. One that restores the mask counts as within the new one.
    fn step(&mut self, at: Position, mut scope: Scope) -> Scope {
        let flags = self.function.flags(self.order.inst(at));
        if flags.contains(InstFlags::WIDENS_MASK) {
            let restored = flags.contains(InstFlags::RESTORES_MASK).then(|| self.restored(at));
            scope = restored.flatten().unwrap_or_else(|| self.masks.add(None));
        }
        self.masks.scopes[at as usize] = scope;
        if flags.contains(InstFlags::NARROWS_MASK) { self.masks.add(Some(scope)) } else { scope }
    }

    /// An `if` sets its other threads aside once. A loop gathers those that have left it.
    fn restored(&self, at: Position) -> Option<Scope> {
        let mut operands = self.function.operands(self.order.inst(at)).iter();
        let saved = operands.find(|operand| operand.is_read())?;
        match self.writes.of(saved.reg) {
            [only] if only.at < at => Some(self.masks.scopes[only.at as usize]),
            [.., last] if last.at < at => {
                let (header, _) = self.order.loops_without(last.at, at).next()?;
                Some(self.entering[header])
            }
            _ => None,
        }
    }
}
