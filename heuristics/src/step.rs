//! A partly filled region, as a heuristic sees it.

use wavesched_ir::{Dag, Dependence, Function, Liveness, Machine, Node, Region, Unit};
use wavesched_pressure::{Budget, DownwardTracker, Pressure, RegionPressure, UpwardTracker};

/// The end from which a region is filled.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Direction {
    /// The first instruction is chosen first.
    TopDown,
    /// The last instruction is chosen first.
    BottomUp,
}

#[derive(Debug)]
enum Tracker<'a> {
    Down(DownwardTracker<'a>),
    Up(UpwardTracker<'a>),
}

/// The state of a list scheduler between two picks.
#[derive(Debug)]
pub struct Step<'a> {
    function: &'a Function,
    dag: &'a Dag,
    budget: Budget,
    tracker: Tracker<'a>,
    paths: Vec<u32>,
    /// For each node, the first cycle at which it would not stall.
    earliest: Vec<u32>,
    waiting_for: Vec<u32>,
    cycle: u32,
    matrix_free: u32,
}

impl<'a> Step<'a> {
    /// The state before the first pick.
    pub fn new(
        function: &'a Function,
        liveness: &'a Liveness,
        (region, pressure): (&Region, &RegionPressure),
        dag: &'a Dag,
        direction: Direction,
        budget: Budget,
    ) -> Self {
        let (tracker, paths) = match direction {
            Direction::TopDown => {
                let mut tracker = DownwardTracker::new(function, liveness);
                tracker.reset_above(dag, pressure.above);
                (Tracker::Down(tracker), dag.heights())
            }
            Direction::BottomUp => {
                let mut tracker = UpwardTracker::new(function, liveness);
                tracker.reset_below(region, pressure.below);
                (Tracker::Up(tracker), dag.depths())
            }
        };
        let mut waiting_for = vec![0; dag.len()];
        for (from, to) in dag.edges() {
            waiting_for[if direction == Direction::TopDown { to.node } else { from }.index()] += 1;
        }
        Self {
            function,
            dag,
            budget,
            tracker,
            paths,
            earliest: vec![0; dag.len()],
            waiting_for,
            cycle: 0,
            matrix_free: 0,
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
    pub fn dag(&self) -> &'a Dag {
        self.dag
    }

    /// The registers to stay within.
    pub fn budget(&self) -> Budget {
        self.budget
    }

    /// The end from which the region is being filled.
    pub fn direction(&self) -> Direction {
        match self.tracker {
            Tracker::Down(_) => Direction::TopDown,
            Tracker::Up(_) => Direction::BottomUp,
        }
    }

    /// The estimated cycles of what has been placed.
    pub fn cycle(&self) -> u32 {
        self.cycle
    }

    /// The pressure at the edge of what has been placed.
    pub fn pressure(&self) -> Pressure {
        match &self.tracker {
            Tracker::Down(tracker) => tracker.pressure(),
            Tracker::Up(tracker) => tracker.pressure(),
        }
    }

    /// The pressure if `node` were placed next.
    pub fn pressure_after(&self, node: Node) -> Pressure {
        match &self.tracker {
            Tracker::Down(tracker) => tracker.what_if(self.dag, node).1,
            Tracker::Up(tracker) => tracker.what_if(self.dag.inst(node)).1,
        }
    }

    /// The cycles of the longest chain from `node` through what is still to be placed.
    pub fn critical_path(&self, node: Node) -> u32 {
        self.paths[node.index()]
    }

    /// The cycles lost if `node` were placed next.
    pub fn stall(&self, node: Node) -> u32 {
        let unit_free =
            if self.dag.timing(node).unit == Unit::Matrix { self.matrix_free } else { 0 };
        self.earliest[node.index()].max(unit_free).saturating_sub(self.cycle)
    }

    /// How soon `node` would be placed if the input order were kept. The first is 0.
    pub fn source_rank(&self, node: Node) -> usize {
        match self.direction() {
            Direction::TopDown => node.index(),
            Direction::BottomUp => self.dag.len() - 1 - node.index(),
        }
    }

    /// Whether all that must be placed before `node` has been.
    pub fn is_released(&self, node: Node) -> bool {
        self.waiting_for[node.index()] == 0
    }

    /// Places the released `node`, and calls `released` with each node that waited only for it.
    pub fn place(&mut self, node: Node, mut released: impl FnMut(Node)) {
        let (dag, timing) = (self.dag, self.dag.timing(node));
        let issued = self.cycle + self.stall(node);
        self.cycle = issued + u32::from(timing.issue);
        if timing.unit == Unit::Matrix {
            self.matrix_free = issued + u32::from(timing.busy);
        }
        let release = |next: Dependence| {
            let at = next.node.index();
            self.earliest[at] = self.earliest[at].max(issued + u32::from(next.latency));
            self.waiting_for[at] -= 1;
            if self.waiting_for[at] == 0 {
                released(next.node);
            }
        };
        match &mut self.tracker {
            Tracker::Down(tracker) => {
                tracker.place(dag, node);
                dag.successors(node).for_each(release);
            }
            Tracker::Up(tracker) => {
                tracker.recede(dag.inst(node));
                dag.predecessors(node).for_each(release);
            }
        }
    }
}
