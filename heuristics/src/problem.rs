//! A region with what searches need to weigh its orders.

use cranelift_entity::SecondaryMap;
use wavesched_ir::{Dag, DependenceKind, Function, Node, Queues, Ready, Scoreboard, Value};
use wavesched_pressure::{Demand, Pressure};

use crate::fixed::FixedRegisters;

/// What crossing one node does to the demand, apart from its reads.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Results {
    /// Its results that something reads, less the fixed registers that it reads for the last time.
    pub(crate) needed: Demand,
    /// What takes registers only while it runs: dead results, and early clobbers once more.
    pub(crate) passing: Demand,
}

/// How a node depends on loads of other regions, in cycles.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Crossing {
    /// When its inputs from earlier regions arrive, from the region's start.
    pub arrival: u16,
    /// How long before the region's end it should issue, for the sake of later ones.
    pub lead: u16,
}

/// A region's graph, with the registers that each value takes and the loads in flight at its ends.
#[derive(Clone, Debug)]
pub struct Problem {
    dag: Dag,
    pub(crate) weights: SecondaryMap<Value, Demand>,
    /// For each value, the readers that can end its life: none if it is live out.
    pub(crate) readers: SecondaryMap<Value, u32>,
    pub(crate) results: SecondaryMap<Node, Results>,
    pub(crate) crossings: SecondaryMap<Node, Crossing>,
    pub(crate) fixed: FixedRegisters,
    pub(crate) above: Demand,
    pub(crate) below: Demand,
}

impl Problem {
    /// The problem of ordering `dag`, at whose bottom the pressure is `below`.
    pub fn new(function: &Function, dag: Dag, below: Pressure) -> Self {
        let (machine, values) = (function.machine(), dag.values().len());
        let mut results = SecondaryMap::<Node, Results>::new();
        let (mut weights, mut readers) = (SecondaryMap::new(), SecondaryMap::new());
        results.resize(dag.len());
        weights.resize(values);
        readers.resize(values);
        let mut below = Demand::of_pressure(machine, below);
        let mut above = below;
        for (value, info) in (0..).map(Value::new).zip(dag.values()) {
            let halves = if info.lanes.0 == 3 { 2 } else { info.lanes.0.count_ones() };
            let weight = Demand::of(machine, info.bank, halves);
            weights[value] = weight;
            readers[value] = if info.live_out { 0 } else { dag.readers(value).len() as u32 };
            let Some(writer) = info.writer else {
                above += weight.unless(info.live_out);
                continue;
            };
            above -= weight.unless(!info.live_out);
            let needed = info.live_out || readers[value] > 0;
            results[writer].needed += weight.unless(!needed);
            results[writer].passing += weight.unless(needed && !info.early_clobber);
        }
        let fixed = FixedRegisters::new(function, &dag);
        for range in &fixed.ranges {
            match (range.writer, range.reader) {
                (Some(writer), None) if range.is_dead => results[writer].passing += range.weight,
                (writer, reader) => {
                    *writer.map_or(&mut above, |writer| &mut results[writer].needed) +=
                        range.weight;
                    match reader {
                        Some(reader) => results[reader].needed -= range.weight,
                        None => below += range.weight,
                    }
                }
            }
        }
        let crossings = SecondaryMap::new();
        Self { dag, weights, readers, results, crossings, fixed, above, below }
    }

    /// Its dependences.
    #[inline]
    pub fn dag(&self) -> &Dag {
        &self.dag
    }

    /// Says how `node` depends on loads of other regions.
    pub fn set_crossing(&mut self, node: Node, crossing: Crossing) {
        if crossing != Crossing::default() {
            self.crossings[node] = crossing;
        }
    }

    /// Says what `node` takes while it runs, beyond what is live above it.
    pub fn set_passing(&mut self, node: Node, passing: Demand) {
        self.results[node].passing = passing;
    }

    /// A demand that every order reaches: that at either end.
    pub fn floor(&self) -> Demand {
        self.above.max(self.below)
    }

    /// Walks `order` from the bottom up, and calls `visit` with each node, the demand that crossing
    /// it adds, and the demand at it.
    #[inline]
    pub fn walk_up(&self, order: &[Node], mut visit: impl FnMut(Node, Demand, Demand)) {
        let (mut unopened, mut demand) = (self.readers.clone(), self.below);
        for &node in order.iter().rev() {
            let results = self.results[node];
            let mut change = -results.needed;
            for &value in self.dag.reads(node) {
                change += self.weights[value].unless(std::mem::take(&mut unopened[value]) == 0);
            }
            demand += change;
            visit(node, change, demand + results.passing);
        }
    }

    /// The most registers that the legal order `order` takes.
    pub fn peak(&self, order: &[Node]) -> Demand {
        let mut peak = self.below;
        self.walk_up(order, |_, _, demand| peak = peak.max(demand));
        peak
    }

    /// For each node, when its inputs from earlier regions are ready.
    pub(crate) fn arrivals(&self) -> SecondaryMap<Node, Ready> {
        let mut inputs = SecondaryMap::new();
        inputs.resize(self.dag.len());
        for (node, crossing) in self.crossings.iter() {
            inputs[node] = Ready::new(crossing.arrival.into(), Queues::empty());
        }
        inputs
    }

    /// Issues `node` below all others, and tells its successors. Returns its cycle.
    #[inline]
    pub(crate) fn issue(
        &self,
        node: Node,
        scoreboard: &mut Scoreboard,
        inputs: &mut SecondaryMap<Node, Ready>,
    ) -> u32 {
        let timing = self.dag.timing(node);
        let (start, done) = scoreboard.issue(timing, inputs[node]);
        for next in self.dag.successors(node) {
            let ready = match next.kind {
                DependenceKind::Data | DependenceKind::Output => Ready::new(done, timing.joins),
                _ => Ready::new(start.saturating_add(next.latency.into()), Queues::empty()),
            };
            inputs[next.node] = inputs[next.node].and(ready);
        }
        start
    }

    /// The cycles in which one wave alone would issue nothing under the legal order `order`.
    pub fn stalls(&self, order: &[Node]) -> u32 {
        let (mut scoreboard, mut inputs) = (Scoreboard::default(), self.arrivals());
        let (mut issuing, mut end) = (0_u32, 0);
        for &node in order {
            let start = self.issue(node, &mut scoreboard, &mut inputs);
            end = start.saturating_add(self.crossings[node].lead.into()).max(end);
            issuing = issuing.saturating_add(self.dag.timing(node).issue.into());
        }
        scoreboard.cycle().max(end) - issuing
    }

    /// Stalls that no order avoids, going by the longest chain and by the matrix unit.
    pub fn least_stalls(&self) -> u32 {
        let mut earliest = self.arrivals();
        for (from, to) in self.dag.edges() {
            let ready = earliest[from].cycle.saturating_add(to.latency.into());
            earliest[to.node].cycle = earliest[to.node].cycle.max(ready);
        }
        let (mut chain, mut issuing, mut matrix, mut last) = (0, 0_u32, 0_u32, 0);
        for node in self.dag.nodes() {
            let timing = self.dag.timing(node);
            let tail = self.crossings[node].lead.max(timing.issue);
            chain = earliest[node].cycle.saturating_add(tail.into()).max(chain);
            issuing = issuing.saturating_add(timing.issue.into());
            if timing.matrix_cycles() > 0 {
                matrix =
                    matrix.saturating_add(std::mem::replace(&mut last, timing.matrix_cycles()));
            }
        }
        chain.max(matrix).saturating_sub(issuing)
    }

    /// Moves the copies to and from fixed registers in the legal order `order` right beside the
    /// other end of their range. An allocator cannot spill or move such a register.
    pub fn shorten_fixed_ranges(&self, order: &mut [Node]) {
        self.fixed.shorten(&self.dag, order);
    }
}
