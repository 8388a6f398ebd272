//! A schedule as a value: an order for each trace of one version.

use std::sync::{Arc, OnceLock};

use cranelift_entity::SecondaryMap;
use wavesched_heuristics::Problem;
use wavesched_ir::{Edit, Function, Inst, Liveness, Node, Reg};
use wavesched_pressure::Demand;

use crate::traces::{Trace, TraceId};

/// An order of one trace, other than the one that it has.
#[derive(PartialEq)]
pub(super) struct Order {
    /// With each guard's stand-in at its place.
    pub(super) insts: Vec<Inst>,
    /// What made it.
    pub(super) source: Arc<str>,
    /// The position of each guard, and how many more registers pass through it than before.
    guards: Vec<(usize, Demand)>,
    /// Whether anything has changed sides of a guard.
    crosses_guards: bool,
}

impl Order {
    /// The order `nodes` of `trace`, unless that is the one that it has.
    pub(super) fn new(
        trace: &Trace,
        problem: &Problem,
        nodes: &[Node],
        source: &Arc<str>,
    ) -> Option<Self> {
        if nodes.is_sorted() {
            return None;
        }
        let insts: Vec<Inst> = nodes.iter().map(|&node| problem.dag().inst(node)).collect();
        let (mut guards, mut crosses_guards) = (Vec::new(), false);
        if !trace.joints.is_empty() {
            let mut joints = trace.joints.iter().rev().peekable();
            let (mut position, mut first_below) = (nodes.len(), usize::MAX);
            problem.walk_up(nodes, |node, _, demand| {
                position -= 1;
                first_below = first_below.min(node.index());
                if let Some(joint) = joints.next_if(|joint| joint.inst == insts[position]) {
                    guards.push((position, demand - joint.peak));
                    crosses_guards |= position != node.index() || first_below != position;
                }
            });
            guards.reverse();
        }
        Some(Self { insts, source: source.clone(), guards, crosses_guards })
    }

    /// What it puts in the trace's region number `index`.
    pub(super) fn run(&self, index: usize) -> &[Inst] {
        let start = index.checked_sub(1).map_or(0, |guard| self.guards[guard].0 + 1);
        &self.insts[start..self.guards.get(index).map_or(self.insts.len(), |guard| guard.0)]
    }

    /// How many more registers pass through the trace's guard number `index` than before.
    pub(super) fn added_through(&self, index: usize) -> Demand {
        self.guards[index].1
    }

    pub(super) fn crosses_guards(&self) -> bool {
        self.crosses_guards
    }
}

/// What follows from a schedule and is asked for more than once.
#[derive(Default)]
pub(super) struct Derived {
    /// The function in that order, and the edits that make it.
    pub(super) committed: OnceLock<(Function, Vec<Edit>)>,
    pub(super) liveness: OnceLock<Liveness>,
    /// The wait before each position.
    pub(super) stalls: OnceLock<Vec<u32>>,
}

#[derive(Clone, Default)]
pub(super) struct Schedule {
    /// Shared between clones, until one of them changes.
    pub(super) derived: Arc<Derived>,
    orders: SecondaryMap<TraceId, Option<Arc<Order>>>,
    /// The allocation hints that go with it.
    pub(super) preferred: Vec<(Reg, u16)>,
}

impl Schedule {
    pub(super) fn order(&self, trace: TraceId) -> Option<&Order> {
        self.orders[trace].as_deref()
    }

    /// The traces that change.
    pub(super) fn orders(&self) -> impl Iterator<Item = (TraceId, &Order)> {
        self.orders.iter().filter_map(|(trace, order)| Some((trace, order.as_deref()?)))
    }

    /// Whether each trace keeps the order that it has.
    pub(super) fn is_input(&self) -> bool {
        self.orders().next().is_none()
    }

    pub(super) fn crosses_guards(&self) -> bool {
        self.orders().any(|(_, order)| order.crosses_guards)
    }

    /// Gives `trace` this order, or else its own. Returns whether it had another.
    pub(super) fn set(&mut self, trace: TraceId, order: Option<Order>) -> bool {
        let changed =
            self.order(trace).map(|old| &old.insts) != order.as_ref().map(|new| &new.insts);
        self.orders[trace] = order.map(Arc::new);
        if changed {
            self.derived = Arc::default();
        }
        changed
    }
}
