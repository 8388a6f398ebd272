//! Hides latency without passing a register limit.
//!
//! It fills the region from the bottom, so a load simply waits until enough has been placed between
//! it and its reader. A node may be placed out of turn only if the rest of the given order would
//! still fit afterwards, as in the banker's algorithm. So there is always a way to finish.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::SmallVec;
use tracing::{Level, enabled, trace};
use wavesched_ir::{Node, Unit};

use super::headroom::Remainder;
use super::rank_set::RankSet;
use super::{Demand, Problem};

/// How many nodes that would not stall are tried before the one whose turn it is.
const TRIES: usize = 6;

/// A way to choose among nodes that would not stall.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Hiding {
    /// Sink what waits longest for its inputs, rather than keep to the given order.
    pub(crate) by_arrival: bool,
    /// Keep the matrix unit busy before all else.
    pub(crate) matrix_first: bool,
    /// The memory latency to plan for, in quarters of the estimate.
    pub(crate) caution: u32,
}

/// An order with fewer stalls than `base`. Its demand passes `limit` only where that of `base` does.
pub(crate) fn hide(problem: &Problem, base: &[Node], limit: Demand, style: Hiding) -> Vec<Node> {
    let mut pass = Pass::new(problem, base, limit, style);
    while pass.order.len() < base.len() {
        pass.step();
    }
    pass.order.reverse();
    pass.order
}

#[derive(Clone, Copy, Default)]
struct State {
    /// Its place in the base order, from the bottom.
    turn: u32,
    /// Its place in the order of preference.
    rank: u32,
    /// The time, from the bottom, from which it would not stall.
    ready: u32,
    waiting_for: u32,
    placed: bool,
}

const LIVE: u32 = u32::MAX;

struct Pass<'a> {
    problem: &'a Problem,
    base: &'a [Node],
    limit: Demand,
    style: Hiding,
    states: Vec<State>,
    by_rank: Vec<Node>,
    /// For each value, the turn of its last reader, or `LIVE` once any reader is placed.
    opens_at: Vec<u32>,
    remainder: Remainder,
    demand: Demand,
    /// The first turn that has not been placed.
    turn: usize,
    now: u32,
    matrix_free: u32,
    stalling: BinaryHeap<Reverse<u64>>,
    /// What would not stall: all but matrix work, and matrix work.
    free: [RankSet; 2],
    relieving: Vec<Node>,
    /// For the log: the instructions turned down since the last pick, and why.
    refused: Vec<(usize, &'static str)>,
    order: Vec<Node>,
}

impl<'a> Pass<'a> {
    fn new(problem: &'a Problem, base: &'a [Node], limit: Demand, style: Hiding) -> Self {
        let dag = &problem.dag;
        let mut states = vec![State::default(); base.len()];
        let mut opens_at = vec![LIVE; dag.values().len()];
        for (turn, &node) in base.iter().rev().enumerate().rev() {
            states[node.index()].turn = turn as u32;
            states[node.index()].ready = problem.leads[node.index()] * style.caution / 4;
            for &value in dag.reads(node).iter().filter(|&&value| !dag.value(value).live_out) {
                opens_at[value.index()] = turn as u32;
            }
        }
        dag.edges().for_each(|(from, _)| states[from.index()].waiting_for += 1);
        let by_rank = if style.by_arrival {
            latest_arrival_first(problem, base)
        } else {
            base.iter().rev().copied().collect()
        };
        by_rank.iter().enumerate().for_each(|(rank, node)| states[node.index()].rank = rank as u32);
        let mut steps = Vec::with_capacity(base.len());
        problem.walk_up(base, |node, change, demand| {
            let forgiven = (demand - limit).max(Demand::ZERO);
            steps.push((change, change + problem.results[node.index()].passing - forgiven));
        });
        let mut pass = Self {
            problem,
            base,
            limit,
            style,
            states,
            by_rank,
            opens_at,
            remainder: Remainder::new(&steps),
            demand: problem.below,
            turn: 0,
            now: 0,
            matrix_free: 0,
            stalling: BinaryHeap::new(),
            free: [RankSet::new(base.len()), RankSet::new(base.len())],
            relieving: Vec::new(),
            refused: Vec::new(),
            order: Vec::with_capacity(base.len()),
        };
        for node in dag.nodes() {
            if pass.states[node.index()].waiting_for == 0 {
                pass.release(node);
            }
        }
        pass
    }

    fn is_matrix(&self, node: Node) -> bool {
        self.problem.dag.timing(node).unit == Unit::Matrix
    }

    #[inline]
    fn release(&mut self, node: Node) {
        let issue = u32::from(self.problem.dag.timing(node).issue);
        let state = &mut self.states[node.index()];
        state.ready = state.ready.saturating_sub(issue);
        if state.ready <= self.now {
            self.set_free(node);
        } else {
            self.stalling.push(Reverse(u64::from(state.ready) << 32 | u64::from(state.rank)));
        }
    }

    #[inline]
    fn set_free(&mut self, node: Node) {
        let matrix = self.is_matrix(node);
        self.free[usize::from(matrix)].insert(self.states[node.index()].rank);
        if self.style.by_arrival && !matrix && self.change(node).vectors() < 0 {
            self.relieving.push(node);
        }
    }

    /// The stalling node that is ready first, if that is by `time`.
    #[inline]
    fn take_stalling(&mut self, time: u32) -> Option<Node> {
        let Reverse(key) = *self.stalling.peek().filter(|first| (first.0 >> 32) as u32 <= time)?;
        self.stalling.pop();
        Some(self.by_rank[key as u32 as usize])
    }

    /// Places at least one node, or lets time pass.
    fn step(&mut self) {
        while let Some(node) = self.take_stalling(self.now) {
            self.set_free(node);
        }
        while let Some(node) = self.relieving.pop() {
            if !self.states[node.index()].placed && self.try_place(node, "frees registers") {
                return;
            }
        }
        if !self.place_free() {
            self.stall();
        }
    }

    fn place_free(&mut self) -> bool {
        let matrix_open = self.matrix_free <= self.now;
        let mut next = [
            self.free[0].first_from(0),
            if matrix_open { self.free[1].first_from(0) } else { None },
        ];
        for tried in 0..TRIES {
            let (set, rank) = match next {
                [None, None] => return false,
                [Some(other), Some(matrix)]
                    if other < matrix && !(self.style.matrix_first && tried == 0) =>
                {
                    (0, other)
                }
                [Some(other), None] => (0, other),
                [_, Some(matrix)] => (1, matrix),
            };
            if self.try_place(self.by_rank[rank as usize], "first that fits without a stall") {
                return true;
            }
            next[set] = self.free[set].first_from(rank + 1);
        }
        let due = self.due();
        self.states[due.index()].ready <= self.now
            && (matrix_open || !self.is_matrix(due))
            && self.try_place(due, "its turn")
    }

    /// Lets time pass until something fits. The node whose turn it is always does.
    fn stall(&mut self) {
        loop {
            let matrix_waits = self.matrix_free > self.now && self.free[1].first_from(0).is_some();
            let Some(node) =
                self.take_stalling(if matrix_waits { self.matrix_free } else { u32::MAX })
            else {
                self.now = self.now.max(self.matrix_free);
                return;
            };
            self.now = self.now.max(self.states[node.index()].ready);
            self.set_free(node);
            if !(self.is_matrix(node) && self.matrix_free > self.now)
                && self.try_place(node, "shortest stall that fits")
            {
                return;
            }
        }
    }

    fn due(&self) -> Node {
        self.base[self.base.len() - 1 - self.turn]
    }

    #[inline]
    fn change(&self, node: Node) -> Demand {
        let opened = self
            .problem
            .dag
            .reads(node)
            .iter()
            .filter(|value| self.opens_at[value.index()] != LIVE);
        opened.fold(-self.problem.results[node.index()].needed, |sum, value| {
            sum + self.problem.weights[value.index()]
        })
    }

    fn try_place(&mut self, node: Node, criterion: &'static str) -> bool {
        let (problem, turn) = (self.problem, self.states[node.index()].turn);
        let (change, in_turn) = (self.change(node), turn as usize == self.turn);
        let demand = self.demand + change;
        if !in_turn
            && !(demand + problem.results[node.index()].passing).fits(self.limit.max(self.demand))
        {
            return self.refuse(node, "over the register limit");
        }
        // Values that it opens early are no longer opened by their last readers.
        let mut moved: SmallVec<[(u32, Demand); 4]> = SmallVec::new();
        for value in problem.dag.reads(node) {
            let (opener, weight) = (self.opens_at[value.index()], problem.weights[value.index()]);
            match moved.last_mut() {
                _ if opener == LIVE || opener == turn => {}
                Some(last) if last.0 == opener => last.1 += weight,
                _ => moved.push((opener, weight)),
            }
        }
        let own = self.remainder.get(turn);
        let neutral = own.0 == Demand::ZERO && own.1.fits(Demand::ZERO) && moved.is_empty();
        if !neutral {
            self.remainder.set(turn, (Demand::ZERO, Demand::NEVER));
            moved.iter().for_each(|&(opener, weight)| self.remainder.add(opener, -weight));
            if !in_turn
                && !(demand + self.remainder.peak())
                    .fits(self.limit.max(demand - change.max(Demand::ZERO)))
            {
                self.remainder.set(turn, own);
                moved.iter().for_each(|&(opener, weight)| self.remainder.add(opener, weight));
                return self.refuse(node, "the rest would not fit");
            }
        }
        trace!(inst = problem.dag.inst(node).index(), criterion, rivals = ?self.refused, "pick");
        self.refused.clear();
        self.demand = demand;
        self.place(node);
        true
    }

    #[inline]
    fn refuse(&mut self, node: Node, reason: &'static str) -> bool {
        if enabled!(Level::TRACE) {
            self.refused.push((self.problem.dag.inst(node).index(), reason));
        }
        false
    }

    fn place(&mut self, node: Node) {
        let (dag, timing) = (&self.problem.dag, self.problem.dag.timing(node));
        dag.reads(node).iter().for_each(|value| self.opens_at[value.index()] = LIVE);
        self.states[node.index()].placed = true;
        self.free[usize::from(timing.unit == Unit::Matrix)].remove(self.states[node.index()].rank);
        self.order.push(node);
        while self.turn < self.base.len() - 1 && self.states[self.due().index()].placed {
            self.turn += 1;
        }
        if timing.unit == Unit::Matrix {
            self.matrix_free = self.now + u32::from(timing.busy);
        }
        self.now += u32::from(timing.issue);
        for earlier in dag.predecessors(node) {
            let caution =
                if dag.timing(earlier.node).joins.is_empty() { 4 } else { self.style.caution };
            let state = &mut self.states[earlier.node.index()];
            state.ready = state.ready.max(self.now + u32::from(earlier.latency) * caution / 4);
            state.waiting_for -= 1;
            if state.waiting_for == 0 {
                self.release(earlier.node);
            }
        }
    }
}

/// The nodes by falling time of issue, if each kept its time in `base` unless an input came later.
fn latest_arrival_first(problem: &Problem, base: &[Node]) -> Vec<Node> {
    let mut times = problem.arrivals.clone();
    let mut keys = Vec::with_capacity(base.len());
    let mut clock = 0;
    for (position, &node) in base.iter().enumerate() {
        let inputs = problem
            .dag
            .predecessors(node)
            .map(|earlier| times[earlier.node.index()] + u32::from(earlier.latency));
        times[node.index()] = inputs.fold(times[node.index()].max(clock), u32::max);
        keys.push(u64::from(times[node.index()]) << 32 | position as u64);
        clock += u32::from(problem.dag.timing(node).issue);
    }
    keys.sort_unstable();
    keys.iter().rev().map(|&key| base[key as u32 as usize]).collect()
}
