//! Hides latency without passing a register limit.
//!
//! It fills the region from the bottom, so a load simply waits until enough has been placed between
//! it and its reader. A node may be placed out of turn only if the rest of the given order would
//! still fit afterwards, as in the banker's algorithm. So there is always a way to finish.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use tracing::{Level, enabled, trace};
use wavesched_ir::{Function, Node, Unit, Value};
use wavesched_pressure::{Budget, Demand};

use crate::headroom::Remainder;
use crate::rank_set::RankSet;
use crate::{Direction, Problem, ReadyList, Step};

/// How many nodes that would not stall are tried before the one whose turn it is.
const TRIES: usize = 6;

/// One way to hide latency.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct HideLatency {
    /// Sink what waits longest for its inputs, rather than keep to the given order.
    pub by_arrival: bool,
    /// Keep the matrix unit busy before all else.
    pub matrix_first: bool,
    /// The latency of loads to plan for, in percent of the estimate.
    pub latency_percent: u32,
}

impl Default for HideLatency {
    fn default() -> Self {
        Self { by_arrival: false, matrix_first: true, latency_percent: 100 }
    }
}

impl HideLatency {
    /// An order with fewer stalls than the legal order `base`. Its demand passes `limit` only where
    /// that of `base` does.
    pub fn run(
        self,
        function: &Function,
        problem: &Problem,
        base: &[Node],
        limit: Demand,
    ) -> Vec<Node> {
        let budget =
            Budget { sgprs: limit.pressure().sgprs(), vgprs: limit.vectors().max(0) as u32 / 2 };
        let step =
            Step::new(function, problem, Direction::BottomUp, budget).timed(self.latency_percent);
        let mut list = List::new(problem, base, limit, self);
        for root in problem.dag().nodes().filter(|&node| step.is_released(node)) {
            list.release(&step, root);
        }
        step.fill(&mut list)
    }
}

#[derive(Clone, Copy, Default)]
struct Place {
    /// In the base order, from the bottom.
    turn: u32,
    /// In the order of preference.
    rank: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Stalling {
    until: u32,
    rank: u32,
}

struct List<'a> {
    problem: &'a Problem,
    base: &'a [Node],
    limit: Demand,
    style: HideLatency,
    places: SecondaryMap<Node, Place>,
    by_rank: Vec<Node>,
    /// For each value, the turn of its last reader.
    opens_at: SecondaryMap<Value, u32>,
    remainder: Remainder,
    /// The first turn that has not been placed.
    turn: usize,
    stalling: BinaryHeap<Reverse<Stalling>>,
    /// What would not wait for a result: all but matrix work, and matrix work.
    free: [RankSet; 2],
    relieving: Vec<Node>,
    /// For the log: the instructions turned down since the last pick, and why.
    refused: Vec<(usize, &'static str)>,
}

impl ReadyList for List<'_> {
    #[inline]
    fn pick(&mut self, step: &mut Step<'_>) -> Node {
        loop {
            while let Some(node) = self.take_stalling(step, step.cycle()) {
                self.set_free(step, node);
            }
            while let Some(node) = self.relieving.pop() {
                if !step.is_placed(node)
                    && step.stall(node) == 0
                    && self.admit(step, node, "frees registers")
                {
                    return node;
                }
            }
            if let Some(node) = self.pick_free(step).or_else(|| self.stall(step)) {
                return node;
            }
        }
    }

    #[inline]
    fn placed(&mut self, step: &Step<'_>, node: Node, released: &[Node]) {
        self.free[usize::from(self.is_matrix(node))].remove(self.places[node].rank);
        while self.turn < self.base.len() - 1 && step.is_placed(self.due()) {
            self.turn += 1;
        }
        released.iter().for_each(|&next| self.release(step, next));
    }
}

impl<'a> List<'a> {
    fn new(problem: &'a Problem, base: &'a [Node], limit: Demand, style: HideLatency) -> Self {
        let (mut places, mut opens_at) = (SecondaryMap::<Node, Place>::new(), SecondaryMap::new());
        places.resize(base.len());
        opens_at.resize(problem.dag().values().len());
        for (turn, &node) in (0..base.len() as u32).rev().zip(base) {
            places[node].turn = turn;
            problem.dag().reads(node).iter().for_each(|&value| opens_at[value] = turn);
        }
        let by_rank = match style.by_arrival {
            true => latest_arrival_first(problem, base),
            false => base.iter().rev().copied().collect(),
        };
        by_rank.iter().zip(0..).for_each(|(&node, rank)| places[node].rank = rank);
        let mut steps = Vec::with_capacity(base.len());
        problem.walk_up(base, |node, change, demand| {
            let forgiven = (demand - limit).max(Demand::ZERO);
            steps.push((change, change + problem.results[node].passing - forgiven));
        });
        Self {
            problem,
            base,
            limit,
            style,
            places,
            by_rank,
            opens_at,
            remainder: Remainder::new(&steps),
            turn: 0,
            stalling: BinaryHeap::new(),
            free: [RankSet::new(base.len()), RankSet::new(base.len())],
            relieving: Vec::new(),
            refused: Vec::new(),
        }
    }

    #[inline]
    fn is_matrix(&self, node: Node) -> bool {
        self.problem.dag().timing(node).unit == Unit::Matrix
    }

    fn due(&self) -> Node {
        self.base[self.base.len() - 1 - self.turn]
    }

    /// The cycle until which `node` stalls. Matrix work waits for its unit among the free.
    #[inline]
    fn stalls_until(&self, step: &Step<'_>, node: Node) -> u32 {
        step.ready_cycle(node).max(if self.is_matrix(node) { 0 } else { step.unit_cycle(node) })
    }

    #[inline]
    fn release(&mut self, step: &Step<'_>, node: Node) {
        match self.stalls_until(step, node) {
            until if until <= step.cycle() => self.set_free(step, node),
            until => self.stalling.push(Reverse(Stalling { until, rank: self.places[node].rank })),
        }
    }

    #[inline]
    fn set_free(&mut self, step: &Step<'_>, node: Node) {
        let matrix = self.is_matrix(node);
        self.free[usize::from(matrix)].insert(self.places[node].rank);
        if self.style.by_arrival && !matrix && step.change(node).vectors() < 0 {
            self.relieving.push(node);
        }
    }

    /// The stalling node that is ready first, if that is by `time`. Later waits may have put it off.
    #[inline]
    fn take_stalling(&mut self, step: &Step<'_>, time: u32) -> Option<Node> {
        loop {
            let Reverse(first) = *self.stalling.peek().filter(|first| first.0.until <= time)?;
            self.stalling.pop();
            let node = self.by_rank[first.rank as usize];
            match self.stalls_until(step, node) {
                _ if step.is_placed(node) => {}
                until if until <= first.until.max(step.cycle()) => return Some(node),
                until => self.stalling.push(Reverse(Stalling { until, ..first })),
            }
        }
    }

    /// The cycle from which the first free matrix instruction has its unit.
    #[inline]
    fn matrix_cycle(&self, step: &Step<'_>) -> Option<u32> {
        Some(step.unit_cycle(self.by_rank[self.free[1].first_from(0)? as usize]))
    }

    #[inline]
    fn pick_free(&mut self, step: &Step<'_>) -> Option<Node> {
        let matrix_open = self.matrix_cycle(step).is_some_and(|cycle| cycle <= step.cycle());
        let mut next =
            [self.free[0].first_from(0), matrix_open.then(|| self.free[1].first_from(0)).flatten()];
        let mut tried = 0;
        while tried < TRIES {
            let matrix_first = self.style.matrix_first && tried == 0;
            let (set, rank) = match next {
                [None, None] => return None,
                [Some(other), Some(matrix)] if other < matrix && !matrix_first => (0, other),
                [Some(other), None] => (0, other),
                [_, Some(matrix)] => (1, matrix),
            };
            let node = self.by_rank[rank as usize];
            if self.stalls_until(step, node) > step.cycle() {
                self.free[set].remove(rank);
                self.release(step, node);
            } else if self.admit(step, node, "first that fits without a stall") {
                return Some(node);
            } else {
                tried += 1;
            }
            next[set] = self.free[set].first_from(rank + 1);
        }
        let due = self.due();
        (step.stall(due) == 0 && self.admit(step, due, "its turn")).then_some(due)
    }

    /// Lets time pass until something fits. The node whose turn it is always does.
    fn stall(&mut self, step: &mut Step<'_>) -> Option<Node> {
        loop {
            let matrix_cycle = self.matrix_cycle(step).filter(|&cycle| cycle > step.cycle());
            let Some(node) = self.take_stalling(step, matrix_cycle.unwrap_or(u32::MAX)) else {
                let due = self.due();
                step.wait_until(matrix_cycle.unwrap_or_default());
                return (matrix_cycle.is_none() && self.admit(step, due, "its turn"))
                    .then_some(due);
            };
            step.wait_until(self.stalls_until(step, node));
            self.set_free(step, node);
            if step.stall(node) == 0 && self.admit(step, node, "shortest stall that fits") {
                return Some(node);
            }
        }
    }

    /// Whether `node` may come next. If so, it leaves the remainder.
    fn admit(&mut self, step: &Step<'_>, node: Node, criterion: &'static str) -> bool {
        let (problem, turn) = (self.problem, self.places[node].turn);
        let (change, in_turn) = (step.change(node), turn as usize == self.turn);
        let demand = step.demand() + change;
        if !in_turn && !(demand + problem.results[node].passing).fits(self.limit.max(step.demand()))
        {
            return self.refuse(node, "over the register limit");
        }
        // Values that it opens early are no longer opened by their last readers.
        let mut moved: SmallVec<[(u32, Demand); 4]> = SmallVec::new();
        for &value in problem.dag().reads(node) {
            let (opener, weight) = (self.opens_at[value], problem.weights[value]);
            match moved.last_mut() {
                _ if opener == turn || !step.turns(value) => {}
                Some(last) if last.0 == opener => last.1 += weight,
                _ => moved.push((opener, weight)),
            }
        }
        let own = self.remainder.get(turn);
        let neutral = own.0 == Demand::ZERO && own.1.fits(Demand::ZERO) && moved.is_empty();
        if !neutral {
            self.remainder.set(turn, (Demand::ZERO, Demand::NEVER));
            moved.iter().for_each(|&(opener, weight)| self.remainder.add(opener, -weight));
            let allowed = self.limit.max(demand - change.max(Demand::ZERO));
            if !in_turn && !(demand + self.remainder.peak()).fits(allowed) {
                self.remainder.set(turn, own);
                moved.iter().for_each(|&(opener, weight)| self.remainder.add(opener, weight));
                return self.refuse(node, "the rest would not fit");
            }
        }
        trace!(inst = problem.dag().inst(node).index(), criterion, rivals = ?self.refused, "pick");
        self.refused.clear();
        true
    }

    #[inline]
    fn refuse(&mut self, node: Node, reason: &'static str) -> bool {
        if enabled!(Level::TRACE) {
            self.refused.push((self.problem.dag().inst(node).index(), reason));
        }
        false
    }
}

/// The nodes by falling time of issue, if each kept its time in `base` unless an input came later.
fn latest_arrival_first(problem: &Problem, base: &[Node]) -> Vec<Node> {
    let (dag, mut times, mut clock) = (problem.dag(), problem.arrivals(), 0_u32);
    let mut keys = Vec::with_capacity(base.len());
    for (&node, position) in base.iter().zip(0_u32..) {
        let inputs = dag
            .predecessors(node)
            .map(|earlier| times[earlier.node].cycle.saturating_add(earlier.latency.into()));
        times[node].cycle = inputs.fold(times[node].cycle.max(clock), u32::max);
        keys.push((times[node].cycle, position));
        clock = clock.saturating_add(dag.timing(node).issue.into());
    }
    keys.sort_unstable();
    keys.iter().rev().map(|&(_, position)| base[position as usize]).collect()
}
