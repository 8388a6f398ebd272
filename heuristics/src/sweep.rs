//! Sweeps over a region from either end that lower its register demand.
//!
//! Every sweep places at once whatever takes no more registers than it frees, which never raises the
//! peak. The sweeps differ in what they take when everything costs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use cranelift_entity::SecondaryMap;
use tracing::{Level, enabled, trace};
use wavesched_ir::{Function, Node};
use wavesched_pressure::{Budget, Demand};

use crate::{Direction, Problem, ReadyList, Step};

/// Readers beyond this many are not related by sharing a value.
const FEW_READERS: usize = 16;
/// A spilled scalar costs a move to a vector lane, where a spilled vector goes to memory.
const SCALARS_PER_VECTOR: i32 = 4;

/// What a [`Sweep`] takes when everything costs registers.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Pick {
    /// The next in the given order.
    Next,
    /// The one that costs the fewest registers.
    Cheapest,
    /// The one that became ready last, so that one tree is finished before the next is begun.
    Deepest,
    /// The one that shares a value with what was placed last, so that the value's life is short.
    Related,
}

/// One way to reorder a region for fewer registers.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Sweep {
    /// The end to start from.
    pub direction: Direction,
    /// What to take when everything costs.
    pub pick: Pick,
}

impl Sweep {
    /// The sweep from the other end that changes least.
    #[must_use]
    pub fn back(self) -> Self {
        let direction = match self.direction {
            Direction::TopDown => Direction::BottomUp,
            Direction::BottomUp => Direction::TopDown,
        };
        Self { direction, pick: Pick::Next }
    }
}

/// Runs any number of sweeps over one region.
#[derive(Debug)]
pub struct Sweeper<'a> {
    problem: &'a Problem,
    scalar_weight: i32,
    /// The start of a sweep downward, and of one upward.
    starts: [(Step<'a>, SecondaryMap<Node, State>); 2],
}

impl<'a> Sweeper<'a> {
    /// With `scalars_tight`, a scalar counts as half a vector register and not as a quarter.
    pub fn new(
        function: &'a Function,
        problem: &'a Problem,
        budget: Budget,
        scalars_tight: bool,
    ) -> Self {
        let scalar_weight = if scalars_tight { 2 } else { 1 };
        let start = |direction| {
            let (step, mut states) =
                (Step::new(function, problem, direction, budget), SecondaryMap::<_, State>::new());
            for node in problem.dag().nodes().rev() {
                states[node].cost = size(step.change(node), scalar_weight);
            }
            (step, states)
        };
        Self {
            problem,
            scalar_weight,
            starts: [Direction::TopDown, Direction::BottomUp].map(start),
        }
    }

    /// The legal order `given` reordered by `sweep`, whose way of picking applies to the positions
    /// in `window`.
    pub fn run(&self, given: &[Node], sweep: Sweep, window: Range<u32>) -> Vec<Node> {
        let (step, mut states) = self.starts[sweep.direction as usize].clone();
        let (mut turns, count) = (given.to_vec(), given.len() as u32);
        let window = match sweep.direction {
            Direction::TopDown => window,
            Direction::BottomUp => {
                turns.reverse();
                count - window.end..count - window.start
            }
        };
        turns.iter().zip(0..).for_each(|(&node, turn)| states[node].turn = turn);
        let (costless, costly) = (Vec::new(), BinaryHeap::new());
        let mut list = List {
            sweeper: self,
            pick: sweep.pick,
            window,
            turns,
            turn: 0,
            stamp: 0,
            states,
            costless,
            costly,
        };
        (0..given.len()).rev().for_each(|turn| list.offer(&step, list.turns[turn]));
        step.fill(&mut list)
    }
}

/// A demand as one number.
#[inline]
fn size(demand: Demand, scalar_weight: i32) -> i32 {
    SCALARS_PER_VECTOR * demand.vectors() + scalar_weight * demand.scalars()
}

#[derive(Clone, Copy, Debug, Default)]
struct State {
    /// What placing it now would add to the demand.
    cost: i32,
    /// Its place in the given order, from the sweep's end.
    turn: u32,
    /// When it was last released or touched.
    stamp: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Queued {
    key: u32,
    turn: u32,
}

struct List<'s> {
    sweeper: &'s Sweeper<'s>,
    pick: Pick,
    /// The turns that `pick` applies to. Those before and after keep theirs.
    window: Range<u32>,
    turns: Vec<Node>,
    /// No earlier turn is still to be placed.
    turn: usize,
    stamp: u32,
    states: SecondaryMap<Node, State>,
    costless: Vec<Node>,
    costly: BinaryHeap<Reverse<Queued>>,
}

impl ReadyList for List<'_> {
    #[inline]
    fn pick(&mut self, step: &mut Step<'_>) -> Node {
        loop {
            let queued = || self.costly.pop().map(|Reverse(first)| self.turns[first.turn as usize]);
            let node = self.costless.pop().or_else(queued).unwrap_or_else(|| {
                self.turn += 1;
                self.turns[self.turn - 1]
            });
            if !step.is_placed(node) {
                if enabled!(Level::TRACE) {
                    self.log_pick(step, node);
                }
                return node;
            }
        }
    }

    #[inline]
    fn placed(&mut self, step: &Step<'_>, node: Node, released: &[Node]) {
        let Sweeper { problem, scalar_weight, .. } = *self.sweeper;
        self.stamp += 1;
        for &value in step.dag().reads(node).iter().filter(|&&value| step.unread(value) > 0) {
            let readers = step.dag().readers(value);
            let related = self.pick == Pick::Related && readers.len() <= FEW_READERS;
            let cheaper = match step.direction() {
                Direction::TopDown => step.unread(value) == 1,
                Direction::BottomUp => step.unread(value) as usize + 1 == readers.len(),
            };
            if cheaper || related {
                let saving = if cheaper { size(problem.weights[value], scalar_weight) } else { 0 };
                for &reader in readers.iter().rev() {
                    let state = &mut self.states[reader];
                    state.cost -= saving;
                    state.stamp = if related { self.stamp } else { state.stamp };
                    self.offer(step, reader);
                }
            }
        }
        for &next in released {
            self.states[next].stamp = self.stamp;
            self.offer(step, next);
        }
    }
}

impl List<'_> {
    /// Queues `node` if it is released. Its key only ever falls, so older entries do no harm.
    #[inline]
    fn offer(&mut self, step: &Step<'_>, node: Node) {
        if !step.is_released(node) {
            return;
        }
        let State { cost, turn, stamp } = self.states[node];
        let key = match self.pick {
            _ if cost <= 0 => return self.costless.push(node),
            Pick::Next => return,
            _ if turn < self.window.start => 0,
            _ if turn >= self.window.end => u32::MAX,
            Pick::Cheapest => cost as u32,
            Pick::Deepest | Pick::Related => !stamp,
        };
        self.costly.push(Reverse(Queued { key, turn }));
    }

    /// Rivals are the next in line, each with what it would add to the demand.
    #[cold]
    fn log_pick(&self, step: &Step<'_>, node: Node) {
        let entry = |node: Node| (step.dag().inst(node).index(), self.states[node].cost);
        let (inst, cost) = entry(node);
        let criterion = match self.pick {
            _ if cost <= 0 => "frees what it takes",
            Pick::Next => "its turn",
            Pick::Cheapest => "fewest registers",
            Pick::Deepest => "released last",
            Pick::Related => "shares a value with the last",
        };
        let queued = self.costly.peek().map(|Reverse(first)| self.turns[first.turn as usize]);
        let next = self.costless.iter().rev().take(2).copied().chain(queued);
        let rivals = next.filter(|&rival| rival != node && !step.is_placed(rival));
        trace!(inst, cost, criterion, rivals = ?rivals.map(entry).collect::<Vec<_>>(), "pick");
    }
}
