//! The order of a small region that needs the fewest vector registers, by branch and bound.
//!
//! It fills the region from the bottom and asks the upward tracker, so what it proves holds for the
//! figure that users are shown. What is live depends only on the set of nodes placed, so a set that
//! led nowhere is not entered again.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavesched_ir::{Bank, Dag, Function, InstFlags, Lanes, Node};
use wavesched_pressure::{Pressure, UpwardTracker};

use crate::RegionView;

/// A set of nodes.
type Set = u128;

/// The largest region that is searched.
pub(crate) const MOST_NODES: usize = Set::BITS as usize;

/// The most nodes weighed in one region.
const STEPS: u32 = 60_000;
const BANKS: [Bank; 3] = [Bank::Vector, Bank::Accumulator, Bank::Either];

/// The best order that was found.
pub(crate) struct Least {
    pub(crate) order: Vec<Node>,
    /// What its peak takes of the vector file, if it is proved that no order takes less.
    pub(crate) proved: Option<u32>,
}

/// An order no worse than the legal order `start`, unless the region is too large to search.
pub(crate) fn least_pressure(region: &RegionView<'_>, start: &[Node]) -> Option<Least> {
    let (function, dag) = (region.function, region.dag);
    if dag.len() > MOST_NODES {
        return None;
    }
    let mut tracker = UpwardTracker::new(function, region.liveness);
    tracker.reset_below(region.region, region.pressure.below);
    let mut of_start = tracker.clone();
    start.iter().rev().for_each(|&node| _ = of_start.recede(dag.inst(node)));
    let mut successors = vec![0; dag.len()];
    dag.edges().for_each(|(from, to)| successors[from.index()] |= member(to.node));
    let is_used = |bank: &&Bank| dag.values().iter().any(|value| value.bank == **bank);
    let mut search = Search {
        function,
        dag,
        tracker,
        successors,
        plain: dag.nodes().filter(|&node| is_plain(function, dag, node)).map(member).sum(),
        mixes_banks: BANKS.iter().filter(is_used).count() > 1,
        start,
        bound: of_start.max().vector_registers(function.machine()),
        dead_ends: FxHashMap::default(),
        placed: Vec::new(),
        steps: 0,
    };
    let mut order = start.to_vec();
    while let Some(found) = search.extend(0, region.pressure.above.max(region.pressure.below)) {
        order = search.placed.drain(..).rev().collect();
        search.bound = found;
    }
    Some(Least { order, proved: (search.steps < STEPS).then_some(search.bound) })
}

fn member(node: Node) -> Set {
    1 << node.index()
}

/// Whether what `node` frees stays the same, and what it takes only falls, as others are placed.
/// That fails for half a dword, whose other half may come alive later.
fn is_plain(function: &Function, dag: &Dag, node: Node) -> bool {
    let is_whole = |lanes: Lanes| lanes.0.count_ones() == 2 * lanes.covered();
    let mut values = dag.reads(node).iter().chain(dag.writes(node));
    !function.is(dag.inst(node), InstFlags::BUNDLE)
        && values.all(|&value| is_whole(dag.value(value).lanes))
}

fn within(pressure: Pressure, limit: Pressure) -> bool {
    BANKS.iter().all(|&bank| pressure.dwords(bank) <= limit.dwords(bank))
}

struct Search<'a> {
    function: &'a Function,
    dag: &'a Dag,
    tracker: UpwardTracker<'a>,
    successors: Vec<Set>,
    plain: Set,
    /// Each bank has its own peak, so with several a high peak in one leaves less for the others.
    /// With one, all peaks under the bound are alike.
    mixes_banks: bool,
    /// Ties follow this order.
    start: &'a [Node],
    /// The registers of the best order so far.
    bound: u32,
    /// Sets that cannot be finished under the bound, with the peaks at which that was found.
    dead_ends: FxHashMap<Set, SmallVec<[Pressure; 1]>>,
    placed: Vec<Node>,
    steps: u32,
}

impl Search<'_> {
    fn registers(&self, pressure: Pressure) -> u32 {
        pressure.vector_registers(self.function.machine())
    }

    /// Finishes `placed` under the bound, and returns the registers that the order takes.
    fn extend(&mut self, set: Set, peak: Pressure) -> Option<u32> {
        let known = self.dead_ends.get(&set).map_or(&[][..], |peaks| peaks);
        if self.registers(peak) >= self.bound
            || known.iter().any(|&lower| !self.mixes_banks || within(lower, peak))
        {
            return None;
        }
        if self.placed.len() == self.dag.len() {
            return Some(self.registers(peak));
        }
        for node in self.choices(set, peak) {
            if self.steps >= STEPS {
                return None;
            }
            let inst = self.dag.inst(node);
            let regs = self.function.operands(inst).iter().map(|operand| operand.reg);
            let below: SmallVec<[_; 6]> =
                regs.map(|reg| (reg, self.tracker.live().get(reg))).collect();
            let peak = peak.max(self.tracker.recede(inst));
            self.placed.push(node);
            let found = self.extend(set | member(node), peak);
            below.into_iter().for_each(|(reg, lanes)| self.tracker.set(reg, lanes));
            if found.is_some() {
                return found;
            }
            self.placed.pop();
        }
        self.dead_ends.entry(set).or_default().push(peak);
        None
    }

    /// The nodes worth placing next, those that leave the least live first.
    fn choices(&mut self, set: Set, peak: Pressure) -> SmallVec<[Node; 16]> {
        let mut choices: SmallVec<[(u32, Node); 16]> = SmallVec::new();
        for &node in self.start.iter().rev() {
            if set & member(node) != 0 || self.successors[node.index()] & !set != 0 {
                continue;
            }
            self.steps += 1;
            let (at, above) = self.tracker.what_if(self.dag.inst(node));
            if self.registers(peak.max(at)) >= self.bound {
                continue;
            }
            // Placing what costs nothing raises no later point of any order.
            let is_free =
                within(above, self.tracker.pressure()) && (!self.mixes_banks || within(at, peak));
            if is_free && self.plain & member(node) != 0 {
                return SmallVec::from_slice(&[node]);
            }
            choices.push((self.registers(above), node));
        }
        choices.sort_by_key(|choice| choice.0);
        choices.into_iter().map(|choice| choice.1).collect()
    }
}
