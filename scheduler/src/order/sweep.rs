//! Sweeps over a region from either end that lower its register demand.
//!
//! Every sweep places at once whatever takes no more registers than it frees, which never raises the
//! peak. The sweeps differ in what they take when everything costs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use std::ops::Range;

use tracing::{Level, enabled, trace};
use wavesched_ir::{Dependence, Node, Value};

use super::Problem;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Pick {
    /// The next in the given order.
    Next,
    /// The one that costs the fewest registers.
    Cheapest,
    /// The one that became ready last, so that one tree is finished before the next is begun.
    Deepest,
    /// The one that shares a value with what was placed last, so that the value's life is short.
    Related,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Sweep {
    Down(Pick),
    Up(Pick),
}

use Pick::{Cheapest, Deepest, Next, Related};

impl Sweep {
    /// The sweep from the other end that changes least.
    pub(super) fn back(self) -> Self {
        match self {
            Self::Down(_) => Self::Up(Next),
            Self::Up(_) => Self::Down(Next),
        }
    }
}

/// What all sweeps of one region share.
pub(super) struct Sweeps<'a> {
    problem: &'a Problem,
    /// The weight of each value as one number.
    sizes: Vec<i32>,
    /// The state of each node at the start of a sweep upward, and of one downward.
    states: [Vec<State>; 2],
    unread: Vec<u32>,
}

impl<'a> Sweeps<'a> {
    pub(super) fn new(problem: &'a Problem, scalars_tight: bool) -> Self {
        let dag = &problem.dag;
        let scalar_weight = if scalars_tight { 2 } else { 1 };
        let sizes: Vec<i32> = problem
            .weights
            .iter()
            .map(|weight| 4 * weight.vectors() + scalar_weight * weight.scalars())
            .collect();
        let [mut up, mut down] = [(); 2].map(|()| vec![State::default(); dag.len()]);
        for (from, to) in dag.edges() {
            up[from.index()].waiting_for += 1;
            down[to.node.index()].waiting_for += 1;
        }
        let mut unread = Vec::with_capacity(sizes.len());
        for (index, (value, &size)) in dag.values().iter().zip(&sizes).enumerate() {
            let readers = dag.readers(Value::new(index));
            // No reader ends the life of a value that is live out.
            unread.push(if value.live_out { 0 } else { readers.len() as u32 });
            if let Some(writer) = value.writer.filter(|_| value.live_out || !readers.is_empty()) {
                up[writer.index()].cost -= size;
                down[writer.index()].cost += size;
            }
            if !value.live_out {
                readers.iter().for_each(|reader| up[reader.index()].cost += size);
                readers
                    .iter()
                    .take(usize::from(readers.len() == 1))
                    .for_each(|reader| down[reader.index()].cost -= size);
            }
        }
        Self { problem, sizes, states: [up, down], unread }
    }

    /// `given` reordered by `sweep`, whose way of picking applies to the positions in `window`.
    pub(super) fn run(&self, given: &[Node], sweep: Sweep, window: Range<u32>) -> Vec<Node> {
        let count = given.len() as u32;
        match sweep {
            Sweep::Down(pick) => Sweeper::<true>::new(self, given, pick, window).run(),
            Sweep::Up(pick) => {
                Sweeper::<false>::new(self, given, pick, count - window.end..count - window.start)
                    .run()
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
struct State {
    /// What placing it now would add to the demand.
    cost: i32,
    rank: u32,
    waiting_for: u32,
    /// When it was last released or touched.
    stamp: u32,
    placed: bool,
}

struct Sweeper<'a, const DOWN: bool> {
    problem: &'a Problem,
    sizes: &'a [i32],
    given: &'a [Node],
    pick: Pick,
    /// The ranks that `pick` applies to. Those before and after keep their turn.
    window: Range<u32>,
    states: Vec<State>,
    /// For each value, its readers that are not placed.
    unread: Vec<u32>,
    costless: Vec<Node>,
    costly: BinaryHeap<Reverse<u64>>,
    order: Vec<Node>,
}

/// Readers beyond this many are not related by sharing a value.
const FEW_READERS: usize = 16;

impl<'a, const DOWN: bool> Sweeper<'a, DOWN> {
    fn new(shared: &'a Sweeps<'a>, given: &'a [Node], pick: Pick, window: Range<u32>) -> Self {
        let mut states = shared.states[usize::from(DOWN)].clone();
        for (position, node) in given.iter().enumerate() {
            states[node.index()].rank =
                if DOWN { position } else { given.len() - 1 - position } as u32;
        }
        let (problem, sizes, unread) = (shared.problem, &shared.sizes[..], shared.unread.clone());
        let (costless, costly, order) =
            (Vec::new(), BinaryHeap::new(), Vec::with_capacity(given.len()));
        Self { problem, sizes, given, pick, window, states, unread, costless, costly, order }
    }

    fn at_rank(&self, rank: usize) -> Node {
        self.given[if DOWN { rank } else { self.given.len() - 1 - rank }]
    }

    fn run(mut self) -> Vec<Node> {
        (0..self.given.len()).rev().for_each(|rank| self.offer(self.at_rank(rank)));
        let mut next = 0;
        while self.order.len() < self.given.len() {
            let node = self
                .costless
                .pop()
                .or_else(|| self.costly.pop().map(|key| self.at_rank(key.0 as u32 as usize)));
            let node = node.unwrap_or_else(|| {
                next += 1;
                self.at_rank(next - 1)
            });
            if !self.states[node.index()].placed {
                if enabled!(Level::TRACE) {
                    self.log_pick(node);
                }
                self.place(node);
            }
        }
        if !DOWN {
            self.order.reverse();
        }
        self.order
    }

    /// Rivals are the next in line, each with what it would add to the demand.
    #[cold]
    fn log_pick(&self, node: Node) {
        let entry =
            |node: Node| (self.problem.dag.inst(node).index(), self.states[node.index()].cost);
        let ((inst, cost), queued) =
            (entry(node), self.costly.peek().map(|key| self.at_rank(key.0 as u32 as usize)));
        let criterion = match self.pick {
            _ if cost <= 0 => "frees what it takes",
            Next => "its turn",
            Cheapest => "fewest registers",
            Deepest => "released last",
            Related => "shares a value with the last",
        };
        let rivals = self
            .costless
            .iter()
            .rev()
            .take(2)
            .copied()
            .chain(queued)
            .filter(|&rival| rival != node && !self.states[rival.index()].placed);
        trace!(inst, cost, criterion, rivals = ?rivals.map(entry).collect::<Vec<_>>(), "pick");
    }

    /// Queues `node` if it is ready. Its key only ever falls, so older entries do no harm.
    #[inline]
    fn offer(&mut self, node: Node) {
        let state = self.states[node.index()];
        if state.waiting_for > 0 || state.placed {
            return;
        }
        let key = match self.pick {
            _ if state.cost <= 0 => return self.costless.push(node),
            Next => return,
            _ if state.rank < self.window.start => 0,
            _ if state.rank >= self.window.end => u32::MAX,
            Cheapest => state.cost as u32,
            Deepest | Related => !state.stamp,
        };
        self.costly.push(Reverse(u64::from(key) << 32 | u64::from(state.rank)));
    }

    fn place(&mut self, node: Node) {
        let dag = &self.problem.dag;
        self.states[node.index()].placed = true;
        self.order.push(node);
        let stamp = self.order.len() as u32;
        for &value in dag.reads(node) {
            let unread = self.unread[value.index()].saturating_sub(1);
            self.unread[value.index()] = unread;
            if unread == 0 {
                continue;
            }
            let (readers, unread) = (dag.readers(value), unread as usize);
            let (first, related) =
                (unread + 1 == readers.len(), self.pick == Related && readers.len() <= FEW_READERS);
            let cheaper = if DOWN { unread == 1 } else { first };
            if cheaper || related {
                for &reader in readers.iter().rev() {
                    let state = &mut self.states[reader.index()];
                    state.cost -= if cheaper { self.sizes[value.index()] } else { 0 };
                    state.stamp = if related { stamp } else { state.stamp };
                    self.offer(reader);
                }
            }
        }
        let release = |next: Dependence| {
            let state = &mut self.states[next.node.index()];
            (state.waiting_for, state.stamp) = (state.waiting_for - 1, stamp);
            self.offer(next.node);
        };
        if DOWN {
            dag.successors(node).for_each(release)
        } else {
            dag.predecessors(node).for_each(release)
        }
    }
}
