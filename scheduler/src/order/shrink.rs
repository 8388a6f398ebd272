//! Lowers a region's register demand by sweeps from either end.
//!
//! Every sweep places at once whatever takes no more registers than it frees, which never raises the
//! peak. The sweeps differ in what they take when everything costs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tracing::debug;
use wavesched_ir::{Dependence, Node, Value};

use super::{Demand, Height, Problem};
use crate::Effort;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Pick {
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
enum Sweep {
    Down(Pick),
    Up(Pick),
}

use Pick::{Cheapest, Deepest, Next, Related};
use Sweep::{Down, Up};

/// Sweeps that start from the input order, most often successful first.
const RECIPES: [&[Sweep]; 7] = [
    &[Up(Next), Down(Next), Up(Next)],
    &[Up(Deepest), Down(Next), Up(Next)],
    &[Down(Related), Up(Next), Down(Next)],
    &[Up(Cheapest), Down(Next), Up(Next)],
    &[Up(Related), Down(Next), Up(Next)],
    &[Down(Deepest), Up(Next), Down(Next)],
    &[Down(Cheapest), Up(Next), Down(Next)],
];

/// The order that rises least above `limit`. The search ends once one fits `enough`.
pub(crate) fn shrink(
    problem: &Problem,
    limit: Demand,
    enough: Demand,
    effort: Effort,
) -> (Vec<Node>, Height) {
    let input: Vec<Node> = problem.dag.nodes().collect();
    let mut best = (input.clone(), problem.height(&input, limit));
    let enough = enough.max(problem.floor());
    debug!(nodes = input.len(), vgprs = best.1.peak.vectors() / 2, floor = problem.floor().vectors() / 2, limit = limit.vectors() / 2, "shrink");
    let recipes = match effort {
        Effort::Fast => 2,
        Effort::Default | Effort::Max => RECIPES.len(),
    };
    let scalars_tight = best.1.peak.scalars() > limit.scalars();
    let sizes: Vec<i32> = problem
        .weights
        .iter()
        .map(|weight| 4 * weight.vectors() + weight.scalars() * if scalars_tight { 2 } else { 1 })
        .collect();
    for recipe in &RECIPES[..recipes] {
        let mut order = input.clone();
        for &sweep in *recipe {
            if best.1.peak.fits(enough) {
                return best;
            }
            order = match sweep {
                Down(pick) => Sweeper::<true>::new(problem, &sizes, &order, pick).run(),
                Up(pick) => Sweeper::<false>::new(problem, &sizes, &order, pick).run(),
            };
            let height = problem.height(&order, limit);
            let kept = height.excess(limit) < best.1.excess(limit);
            debug!(
                ?sweep,
                vgprs = height.peak.vectors() / 2,
                sgprs = height.peak.scalars() / 2,
                kept,
                "sweep"
            );
            if kept {
                best = (order.clone(), height);
            }
        }
    }
    best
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
    fn new(problem: &'a Problem, sizes: &'a [i32], given: &'a [Node], pick: Pick) -> Self {
        let dag = &problem.dag;
        let mut states = vec![State::default(); given.len()];
        for (position, node) in given.iter().enumerate() {
            states[node.index()].rank =
                if DOWN { position } else { given.len() - 1 - position } as u32;
        }
        dag.edges().for_each(|(from, to)| {
            states[if DOWN { to.node } else { from }.index()].waiting_for += 1
        });
        let mut unread = Vec::with_capacity(sizes.len());
        for (index, (value, &size)) in dag.values().iter().zip(sizes).enumerate() {
            let (readers, size) = (dag.readers(Value::new(index)), if DOWN { size } else { -size });
            unread.push(readers.len() as u32);
            if let Some(writer) = value.writer.filter(|_| value.live_out || !readers.is_empty()) {
                states[writer.index()].cost += size;
            }
            if !value.live_out && (!DOWN || readers.len() == 1) {
                readers.iter().for_each(|reader| states[reader.index()].cost -= size);
            }
        }
        let order = Vec::with_capacity(given.len());
        Self {
            problem,
            sizes,
            given,
            pick,
            states,
            unread,
            costless: Vec::new(),
            costly: BinaryHeap::new(),
            order,
        }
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
                self.place(node);
            }
        }
        if !DOWN {
            self.order.reverse();
        }
        self.order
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
        for &value in dag.reads(node).iter().filter(|&&value| !dag.value(value).live_out) {
            let readers = dag.readers(value);
            self.unread[value.index()] -= 1;
            let unread = self.unread[value.index()] as usize;
            let (first, related) =
                (unread + 1 == readers.len(), self.pick == Related && readers.len() <= FEW_READERS);
            let cheaper = if DOWN { unread == 1 } else { first };
            if unread > 0 && (cheaper || related) {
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
