//! Dominators and loops.

use crate::{Block, Function};

const NONE: u32 = u32::MAX;
/// How often a loop of unknown length is taken to go round.
const USUAL_TRIPS: u32 = 10;
/// Within more loops than this, the guess says nothing more.
const DEEPEST_GUESS: u32 = 4;

/// The shape of a function's control flow.
#[derive(Clone, Debug)]
pub struct ControlFlow {
    order: Vec<Block>,
    dominator: Vec<Option<Block>>,
    /// Each block's subtree of the dominator tree, as a range of preorder numbers.
    subtree: Vec<(u32, u32)>,
    header: Vec<Option<Block>>,
    outer: Vec<Option<Block>>,
    depth: Vec<u32>,
    weights: Vec<f64>,
    reducible: bool,
}

impl ControlFlow {
    /// Analyses `function`.
    pub fn new(function: &Function) -> Self {
        let count = function.blocks().len();
        let order = reverse_postorder(function);
        let mut rank = vec![NONE; count];
        order.iter().enumerate().for_each(|(at, block)| rank[block.index()] = at as u32);
        let dominator = dominators(function, &order, &rank);
        let subtree = subtrees(&order, &dominator);
        let (header, outer, depth) = (vec![None; count], vec![None; count], vec![0; count]);
        let weights = vec![1.0; count];
        let mut flow =
            Self { order, dominator, subtree, header, outer, depth, weights, reducible: true };
        flow.find_loops(function, &rank);
        flow
    }

    /// The reachable blocks, each after all that dominate it.
    pub fn reverse_postorder(&self) -> &[Block] {
        &self.order
    }

    /// The reachable blocks in reverse postorder, then the others.
    pub fn all_blocks(&self) -> impl Iterator<Item = Block> {
        let blocks = (0..self.subtree.len()).map(Block::new);
        self.order.iter().copied().chain(blocks.filter(|&block| !self.is_reachable(block)))
    }

    /// Whether some path leads to `block`.
    pub fn is_reachable(&self, block: Block) -> bool {
        self.subtree[block.index()].0 != NONE
    }

    /// The nearest other block that every path to `block` passes.
    pub fn dominator(&self, block: Block) -> Option<Block> {
        self.dominator[block.index()]
    }

    /// Whether `block` is reachable and every path to it passes `above`.
    pub fn dominates(&self, above: Block, block: Block) -> bool {
        let (start, end) = self.subtree[above.index()];
        (start..end).contains(&self.subtree[block.index()].0)
    }

    /// The number of loops around `block`.
    pub fn loop_depth(&self, block: Block) -> u32 {
        self.depth[block.index()]
    }

    /// How often `block` is taken to run: for each loop around it, as often as
    /// [`Function::set_trips`] says, or else ten times.
    pub fn weight(&self, block: Block) -> f64 {
        self.weights[block.index()]
    }

    /// How often the loop that `header` heads is taken to be entered.
    pub fn entries(&self, header: Block) -> f64 {
        self.outer[header.index()].map_or(1.0, |outer| self.weight(outer))
    }

    /// The header of the innermost loop around `block`.
    pub fn loop_header(&self, block: Block) -> Option<Block> {
        self.header[block.index()]
    }

    /// The header of the innermost other loop around the one that `header` heads.
    pub fn outer_loop(&self, header: Block) -> Option<Block> {
        self.outer[header.index()]
    }

    /// Whether `header` heads a loop around `block`.
    pub fn is_in_loop(&self, block: Block, header: Block) -> bool {
        self.loop_header(header) == Some(header) && self.shares_loops(header, block)
    }

    /// Whether every loop around `block` is around `other` too.
    pub fn shares_loops(&self, block: Block, other: Block) -> bool {
        let Some(header) = self.loop_header(block) else { return true };
        std::iter::successors(self.loop_header(other), |inner| self.outer[inner.index()])
            .any(|around| around == header)
    }

    /// Whether each cycle has one entry. Other cycles are not counted as loops.
    pub fn is_reducible(&self) -> bool {
        self.reducible
    }

    fn find_loops(&mut self, function: &Function, rank: &[u32]) {
        let mut work = Vec::new();
        for at in (0..self.order.len()).rev() {
            let header = self.order[at];
            for &from in function.predecessors(header) {
                if self.dominates(header, from) {
                    work.push(from);
                } else if rank[from.index()] != NONE && rank[from.index()] >= at as u32 {
                    self.reducible = false;
                }
            }
            if !work.is_empty() {
                self.header[header.index()] = Some(header);
            }
            while let Some(block) = work.pop() {
                let entry = match self.header[block.index()] {
                    None => {
                        self.header[block.index()] = Some(header);
                        block
                    }
                    Some(mut inner) => {
                        while let Some(outer) = self.outer[inner.index()] {
                            inner = outer;
                        }
                        if inner == header {
                            continue;
                        }
                        self.outer[inner.index()] = Some(header);
                        inner
                    }
                };
                work.extend(
                    function.predecessors(entry).iter().filter(|from| rank[from.index()] != NONE),
                );
            }
        }
        for &block in &self.order {
            self.depth[block.index()] = match self.header[block.index()] {
                Some(header) if header != block => self.depth[header.index()],
                Some(_) => {
                    1 + self.outer[block.index()].map_or(0, |outer| self.depth[outer.index()])
                }
                None => 0,
            };
            self.weights[block.index()] = match self.header[block.index()] {
                Some(header) if header != block => self.weight(header),
                Some(_) => {
                    let guess =
                        if self.loop_depth(block) > DEEPEST_GUESS { 1 } else { USUAL_TRIPS };
                    let trips = f64::from(function.trips(block).unwrap_or(guess));
                    (self.entries(block) * trips).min(f64::from(u32::MAX))
                }
                None => 1.0,
            };
        }
    }
}

fn reverse_postorder(function: &Function) -> Vec<Block> {
    let mut seen = vec![false; function.blocks().len()];
    let mut order = Vec::with_capacity(seen.len());
    let mut stack: Vec<(Block, usize)> =
        function.blocks().take(1).map(|entry| (entry, 0)).collect();
    while let Some((block, next)) = stack.pop() {
        seen[block.index()] = true;
        match function.successors(block).get(next) {
            Some(&to) if seen[to.index()] => stack.push((block, next + 1)),
            Some(&to) => stack.extend([(block, next + 1), (to, 0)]),
            None => order.push(block),
        }
    }
    order.reverse();
    order
}

/// Cooper, Harvey and Kennedy's iteration, over ranks in reverse postorder.
fn dominators(function: &Function, order: &[Block], rank: &[u32]) -> Vec<Option<Block>> {
    let mut parent = vec![NONE; order.len()];
    parent.iter_mut().take(1).for_each(|entry| *entry = 0);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (at, &block) in order.iter().enumerate().skip(1) {
            // Latest first, so that a block that a long chain jumps to costs one walk of the chain.
            let known = function.predecessors(block).iter().rev().map(|from| rank[from.index()]);
            let meet = known.filter(|&from| from != NONE && parent[from as usize] != NONE).reduce(
                |mut a, mut b| {
                    while a != b {
                        let later = if a > b { &mut a } else { &mut b };
                        *later = parent[*later as usize];
                    }
                    a
                },
            );
            let meet = meet.unwrap_or(NONE);
            changed |= std::mem::replace(&mut parent[at], meet) != meet;
        }
    }
    let of = |&at: &u32| (at != NONE && at != 0).then(|| order[parent[at as usize] as usize]);
    rank.iter().map(of).collect()
}

fn subtrees(order: &[Block], dominator: &[Option<Block>]) -> Vec<(u32, u32)> {
    let mut size = vec![1; dominator.len()];
    for block in order.iter().rev() {
        if let Some(above) = dominator[block.index()] {
            size[above.index()] += size[block.index()];
        }
    }
    let mut subtree = vec![(NONE, NONE); dominator.len()];
    let mut next_child = vec![0; dominator.len()];
    for block in order.iter().map(|block| block.index()) {
        let start = dominator[block].map_or(0, |above| {
            next_child[above.index()] += size[block];
            next_child[above.index()] - size[block]
        });
        subtree[block] = (start, start + size[block]);
        next_child[block] = start + 1;
    }
    subtree
}
