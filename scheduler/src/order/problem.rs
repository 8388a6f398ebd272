//! A region with what searches need to weigh its orders.

use wavesched_ir::{Dag, Machine, Node, Unit, Value};
use wavesched_pressure::RegionPressure;

use super::Demand;
use crate::cost::Crossings;

/// What crossing one node does to the demand, apart from its reads.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Results {
    /// Its results that something reads.
    pub(super) needed: Demand,
    /// Its results that take registers only while it runs: dead ones, and early clobbers once more.
    pub(super) passing: Demand,
}

/// How high an order's demand rises against a limit. Lower is better.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Height {
    pub(super) peak: Demand,
    /// The sum over all nodes of the vector demand above the limit.
    pub(super) area: i64,
    /// The position of the vector peak.
    pub(super) at: u32,
}

#[derive(Debug)]
pub(crate) struct Problem {
    pub(crate) dag: Dag,
    pub(super) weights: Vec<Demand>,
    pub(super) results: Vec<Results>,
    live_out: Vec<bool>,
    /// The demand at the region's bottom.
    pub(super) below: Demand,
    /// For each node, when its inputs from earlier regions arrive, from the region's start.
    pub(super) arrivals: Vec<u32>,
    /// For each node, how long before the region's end it should issue for the sake of later ones.
    pub(super) leads: Vec<u32>,
}

impl Problem {
    pub(crate) fn new(
        machine: &Machine,
        dag: Dag,
        pressure: &RegionPressure,
        crossings: &Crossings,
    ) -> Self {
        let mut results = vec![Results::default(); dag.len()];
        let mut weights = Vec::with_capacity(dag.values().len());
        for (index, value) in dag.values().iter().enumerate() {
            let halves = if value.lanes.0 == 3 { 2 } else { value.lanes.0.count_ones() };
            let weight = Demand::of(machine, value.bank, halves);
            weights.push(weight);
            let Some(writer) = value.writer else { continue };
            let needed = value.live_out || !dag.readers(Value::new(index)).is_empty();
            if needed {
                results[writer.index()].needed += weight;
            }
            if !needed || value.early_clobber {
                results[writer.index()].passing += weight;
            }
        }
        let (arrivals, leads) = dag.nodes().map(|node| crossings.of(dag.inst(node))).unzip();
        let live_out = dag.values().iter().map(|value| value.live_out).collect();
        Self {
            live_out,
            below: Demand::of_pressure(machine, pressure.below),
            dag,
            weights,
            results,
            arrivals,
            leads,
        }
    }

    /// Walks `order` from the bottom up, and calls `visit` with each node, the demand that crossing
    /// it adds, and the demand at it.
    #[inline]
    pub(super) fn walk_up(&self, order: &[Node], mut visit: impl FnMut(Node, Demand, Demand)) {
        let (mut live, mut demand) = (self.live_out.clone(), self.below);
        for &node in order.iter().rev() {
            let results = self.results[node.index()];
            let mut change = -results.needed;
            for value in self.dag.reads(node) {
                change += self.weights[value.index()]
                    .unless(std::mem::replace(&mut live[value.index()], true));
            }
            demand += change;
            visit(node, change, demand + results.passing);
        }
    }

    pub(crate) fn peak(&self, order: &[Node]) -> Demand {
        let mut peak = self.below;
        self.walk_up(order, |_, _, demand| peak = peak.max(demand));
        peak
    }

    pub(super) fn height(&self, order: &[Node], limit: Demand) -> Height {
        let mut height = Height { peak: self.below, area: 0, at: 0 };
        let (mut position, mut worst) = (order.len() as u32, 0);
        self.walk_up(order, |_, _, demand| {
            let over = demand.vectors_over(limit).max(0);
            position -= 1;
            height.peak = height.peak.max(demand);
            height.area += i64::from(over);
            (worst, height.at) = if over > worst { (over, position) } else { (worst, height.at) };
        });
        height
    }

    /// A demand that every order reaches: that at either end.
    pub(crate) fn floor(&self) -> Demand {
        let mut above = self.below;
        for (value, &weight) in self.dag.values().iter().zip(&self.weights) {
            match (value.writer, value.live_out) {
                (Some(_), true) => above -= weight,
                (None, false) => above += weight,
                _ => {}
            }
        }
        above.max(self.below)
    }

    /// The cycles in which one wave alone would issue nothing under `order`.
    pub(crate) fn stalls(&self, order: &[Node]) -> u32 {
        let mut earliest = self.arrivals.clone();
        let (mut now, mut issuing, mut matrix_free, mut done) = (0, 0, 0, 0);
        for &node in order {
            let timing = self.dag.timing(node);
            now = earliest[node.index()].max(now);
            if timing.unit == Unit::Matrix {
                now = now.max(matrix_free);
                matrix_free = now + u32::from(timing.busy);
            }
            for next in self.dag.successors(node) {
                earliest[next.node.index()] =
                    earliest[next.node.index()].max(now + u32::from(next.latency));
            }
            done = done.max(now + self.leads[node.index()]);
            now += u32::from(timing.issue);
            issuing += u32::from(timing.issue);
        }
        now.max(done) - issuing
    }

    /// Stalls that no order avoids, going by the longest chain and by the matrix unit.
    pub(crate) fn least_stalls(&self) -> u32 {
        let mut earliest = self.arrivals.clone();
        for (from, to) in self.dag.edges() {
            earliest[to.node.index()] =
                earliest[to.node.index()].max(earliest[from.index()] + u32::from(to.latency));
        }
        let (mut chain, mut issuing, mut matrix, mut last) = (0, 0, 0, 0);
        for node in self.dag.nodes() {
            let timing = self.dag.timing(node);
            chain = chain
                .max(earliest[node.index()] + self.leads[node.index()].max(timing.issue.into()));
            issuing += u32::from(timing.issue);
            if timing.unit == Unit::Matrix {
                matrix += std::mem::replace(&mut last, u32::from(timing.busy));
            }
        }
        chain.max(matrix).saturating_sub(issuing)
    }
}
