//! The list scheduler: a partly filled region, and the loop that fills it.

use std::sync::OnceLock;

use cranelift_entity::SecondaryMap;
use wavesched_ir::{Dag, DependenceKind, Function, Machine, Node, Ready, Scoreboard, Value};
use wavesched_pressure::{Budget, Demand, Pressure};

use crate::Problem;

/// The end from which a region is filled.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Direction {
    /// The first instruction is chosen first.
    TopDown,
    /// The last instruction is chosen first.
    BottomUp,
}

/// Keeps the nodes that may come next, and chooses among them. [`Step::fill`] drives it.
pub trait ReadyList {
    /// A [released](Step::is_released) node to place next. It may [let time pass](Step::wait_until).
    fn pick(&mut self, step: &mut Step<'_>) -> Node;

    /// Hears that `node` has been placed, and of the nodes that waited only for it.
    fn placed(&mut self, step: &Step<'_>, node: Node, released: &[Node]);
}

/// In place of a count of neighbours to wait for.
const PLACED: u32 = u32::MAX;

/// The state of a list scheduler between two picks.
#[derive(Clone, Debug)]
pub struct Step<'a> {
    function: &'a Function,
    problem: &'a Problem,
    direction: Direction,
    budget: Budget,
    demand: Demand,
    waiting_for: SecondaryMap<Node, u32>,
    /// For each value, the readers that could end its life and are not placed.
    unread: SecondaryMap<Value, u32>,
    clock: Option<Clock>,
    paths: OnceLock<Vec<u32>>,
}

#[derive(Clone, Debug)]
struct Clock {
    scoreboard: Scoreboard,
    /// From the top, when each node has its inputs. From the bottom, when its results are needed.
    ready: SecondaryMap<Node, Ready>,
    latency_percent: u32,
}

impl<'a> Step<'a> {
    /// The state before the first pick, for a search that asks about registers alone.
    /// [`timed`](Self::timed) adds the clock.
    pub fn new(
        function: &'a Function,
        problem: &'a Problem,
        direction: Direction,
        budget: Budget,
    ) -> Self {
        let mut waiting_for = SecondaryMap::new();
        waiting_for.resize(problem.dag().len());
        for (from, to) in problem.dag().edges() {
            waiting_for[if direction == Direction::TopDown { to.node } else { from }] += 1;
        }
        let demand = if direction == Direction::TopDown { problem.above } else { problem.below };
        let (unread, paths) = (problem.readers.clone(), OnceLock::new());
        Self {
            function,
            problem,
            direction,
            budget,
            demand,
            waiting_for,
            unread,
            clock: None,
            paths,
        }
    }

    /// Makes it count cycles, before the first pick. From the bottom up it takes loads to need
    /// `latency_percent` of their estimated latency.
    #[must_use]
    pub fn timed(mut self, latency_percent: u32) -> Self {
        let problem = self.problem;
        let mut clock =
            Clock { scoreboard: Scoreboard::default(), ready: problem.arrivals(), latency_percent };
        if self.direction == Direction::BottomUp {
            for (node, crossing) in problem.crossings.iter() {
                clock.ready[node].cycle = u32::from(crossing.lead) * latency_percent / 100;
            }
            let roots = problem.dag().nodes().rev().filter(|&node| self.is_released(node));
            roots.for_each(|root| clock.book(problem.dag(), root));
        }
        self.clock = Some(clock);
        self
    }

    /// Places every node in the order that `ready` picks them. Returns them from the top down.
    #[inline]
    pub fn fill(mut self, ready: &mut impl ReadyList) -> Vec<Node> {
        let (mut order, mut released) = (Vec::with_capacity(self.dag().len()), Vec::new());
        for _ in self.dag().nodes() {
            let node = ready.pick(&mut self);
            released.clear();
            self.place(node, |next| released.push(next));
            ready.placed(&self, node, &released);
            order.push(node);
        }
        if self.direction == Direction::BottomUp {
            order.reverse();
        }
        order
    }

    /// Places the released `node`, and calls `released` with each node that waited only for it.
    #[inline]
    pub fn place(&mut self, node: Node, mut released: impl FnMut(Node)) {
        debug_assert!(self.is_released(node), "{node} is placed too early or twice");
        let (problem, dag) = (self.problem, self.dag());
        self.demand += self.change(node);
        for &value in dag.reads(node) {
            self.unread[value] = self.unread[value].saturating_sub(1);
        }
        self.waiting_for[node] = PLACED;
        let mut release = |next: Node| {
            self.waiting_for[next] -= 1;
            self.waiting_for[next] == 0 && {
                released(next);
                true
            }
        };
        match (self.direction, &mut self.clock) {
            (Direction::TopDown, clock) => {
                if let Some(clock) = clock {
                    problem.issue(node, &mut clock.scoreboard, &mut clock.ready);
                }
                dag.successors(node).for_each(|next| _ = release(next.node));
            }
            (Direction::BottomUp, None) => {
                dag.predecessors(node).for_each(|next| _ = release(next.node))
            }
            (Direction::BottomUp, Some(clock)) => clock.issue_upward(dag, node, release),
        }
    }

    /// The function that the region is part of.
    pub fn function(&self) -> &'a Function {
        self.function
    }

    /// The machine.
    pub fn machine(&self) -> &'a Machine {
        self.function.machine()
    }

    /// The region's graph.
    #[inline]
    pub fn dag(&self) -> &'a Dag {
        self.problem.dag()
    }

    /// The registers to stay within.
    pub fn budget(&self) -> Budget {
        self.budget
    }

    /// The end from which the region is being filled.
    #[inline]
    pub fn direction(&self) -> Direction {
        self.direction
    }

    /// Whether all that must be placed before `node` has been, and it has not.
    #[inline]
    pub fn is_released(&self, node: Node) -> bool {
        self.waiting_for[node] == 0
    }

    /// Whether `node` has been placed.
    #[inline]
    pub fn is_placed(&self, node: Node) -> bool {
        self.waiting_for[node] == PLACED
    }

    /// How soon `node` would be placed if the input order were kept. The first is 0.
    pub fn source_rank(&self, node: Node) -> usize {
        match self.direction {
            Direction::TopDown => node.index(),
            Direction::BottomUp => self.dag().len() - 1 - node.index(),
        }
    }

    /// The registers live at the edge of what has been placed.
    #[inline]
    pub fn demand(&self) -> Demand {
        self.demand
    }

    /// What placing `node` next would add to them.
    #[inline]
    #[doc(alias("bumpDownwardPressure", "bumpUpwardPressure"))]
    pub fn change(&self, node: Node) -> Demand {
        let (problem, reads) = (self.problem, self.dag().reads(node).iter());
        let turning = reads.fold(Demand::ZERO, |sum, &value| {
            sum + problem.weights[value].unless(!self.turns(value))
        });
        match self.direction {
            Direction::TopDown => problem.results[node].needed - turning,
            Direction::BottomUp => turning - problem.results[node].needed,
        }
    }

    /// Whether the next reader of `value` to be placed is its last in the order, and so decides
    /// where it dies.
    #[inline]
    pub fn turns(&self, value: Value) -> bool {
        let unread = self.unread[value];
        match self.direction {
            Direction::TopDown => unread == 1,
            Direction::BottomUp => unread > 0 && unread == self.problem.readers[value],
        }
    }

    /// The readers of `value` that are not placed. None count where it is live out.
    #[inline]
    pub fn unread(&self, value: Value) -> u32 {
        self.unread[value]
    }

    /// [`demand`](Self::demand) in dwords of each bank.
    pub fn pressure(&self) -> Pressure {
        self.demand.pressure()
    }

    /// The pressure if `node` were placed next.
    pub fn pressure_after(&self, node: Node) -> Pressure {
        (self.demand + self.change(node)).pressure()
    }

    /// The estimated cycles of what has been placed.
    #[inline]
    pub fn cycle(&self) -> u32 {
        self.clock.as_ref().map_or(0, |clock| clock.scoreboard.cycle())
    }

    /// Lets time pass.
    #[inline]
    pub fn wait_until(&mut self, cycle: u32) {
        self.clock.iter_mut().for_each(|clock| clock.scoreboard.wait_until(cycle));
    }

    /// The first cycle at which no result in flight would hold up the released `node`.
    #[inline]
    pub fn ready_cycle(&self, node: Node) -> u32 {
        let Some(Clock { scoreboard, ready, .. }) = &self.clock else { return 0 };
        match self.direction {
            Direction::TopDown => scoreboard.ready(self.dag().timing(node), ready[node]),
            Direction::BottomUp => {
                scoreboard.ready_upward(self.dag().timing(node), ready[node].cycle)
            }
        }
    }

    /// The first cycle at which the matrix unit would not hold up `node`.
    #[inline]
    pub fn unit_cycle(&self, node: Node) -> u32 {
        let Some(Clock { scoreboard, .. }) = &self.clock else { return 0 };
        match self.direction {
            Direction::TopDown => scoreboard.unit_free(self.dag().timing(node)),
            Direction::BottomUp => scoreboard.unit_free_upward(self.dag().timing(node)),
        }
    }

    /// The cycles lost if `node` were placed next.
    #[inline]
    pub fn stall(&self, node: Node) -> u32 {
        self.ready_cycle(node).max(self.unit_cycle(node)).saturating_sub(self.cycle())
    }

    /// The cycles of the longest chain from `node` through what is still to be placed.
    pub fn critical_path(&self, node: Node) -> u32 {
        let paths = self.paths.get_or_init(|| match self.direction {
            Direction::TopDown => self.dag().heights(),
            Direction::BottomUp => self.dag().depths(),
        });
        paths[node.index()]
    }
}

impl Clock {
    /// `release` hears of each predecessor, and says whether `node` was its last successor.
    #[inline]
    fn issue_upward(&mut self, dag: &Dag, node: Node, mut release: impl FnMut(Node) -> bool) {
        let mut awaits = dag.timing(node).drains;
        let now = self.scoreboard.issue_upward(dag.timing(node), self.ready[node].cycle);
        for earlier in dag.predecessors(node) {
            let (queues, mut latency) =
                (dag.timing(earlier.node).joins, u32::from(earlier.latency));
            if !queues.is_empty() && earlier.kind == DependenceKind::Data {
                awaits |= queues;
                latency = latency * self.latency_percent / 100;
            }
            let needed = &mut self.ready[earlier.node].cycle;
            *needed = now.saturating_add(latency).max(*needed);
            if release(earlier.node) && !queues.is_empty() {
                self.book(dag, earlier.node);
            }
        }
        // A guard's own wait for an earlier load is made once, above the first such guard.
        if !dag.timing(node).unordered || !dag.timing(node).drains.is_empty() {
            self.scoreboard.await_upward(awaits);
        }
    }

    #[inline]
    fn book(&mut self, dag: &Dag, node: Node) {
        if !dag.writes(node).is_empty() {
            let needed = &mut self.ready[node].cycle;
            *needed = self.scoreboard.book_upward(dag.timing(node), *needed);
        }
    }
}
