//! A region's dependence graph, and the values that flow along it.

mod edges;
mod guarded;
mod hints;
mod memory;
mod physical;
mod registers;

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use crate::{
    Around, Bank, Function, Inst, Lanes, Liveness, Node, Operand, PhysOperand, Reg, Region, Timing,
    Value,
};
pub use guarded::{GuardNode, PhysUse};

/// Why one instruction must follow another.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum DependenceKind {
    /// It reads what the other wrote.
    Data,
    /// It overwrites what the other reads.
    Anti,
    /// It overwrites what the other wrote.
    Output,
    /// They may reach the same memory.
    Memory,
    /// One of them is a barrier.
    Barrier,
    /// The kernel's author asked for it.
    Hint,
    /// One of them is a guard, and the other stays in its block.
    Control,
}

/// One end of an edge, as seen from the other.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Dependence {
    /// The node at this end.
    pub node: Node,
    /// The first reason found for the edge. Data comes before the others.
    pub kind: DependenceKind,
    /// The cycles from the issue of the earlier node until the later one may issue.
    pub latency: u16,
}

/// Lanes of a register that one write fills and that the same instructions read.
/// It is live from its write to its last reader in every legal order.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct ValueInfo {
    /// Its lanes.
    pub lanes: Lanes,
    /// Its register.
    pub reg: Reg,
    /// The node that writes it, unless it is live into the region.
    pub writer: Option<Node>,
    /// The bank of its register.
    pub bank: Bank,
    /// Whether it is needed after the region.
    pub live_out: bool,
    /// Whether it is written before its writer has read its inputs.
    pub early_clobber: bool,
}

/// Lists of items, stored end to end.
#[derive(Clone, Debug)]
struct Lists<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T> Lists<T> {
    fn with_capacity(lists: usize, items: usize) -> Self {
        let mut starts = Vec::with_capacity(lists + 1);
        starts.push(0);
        Self { starts, items: Vec::with_capacity(items) }
    }

    fn close(&mut self) {
        self.starts.push(self.items.len() as u32);
    }

    #[inline]
    fn get(&self, index: usize) -> &[T] {
        &self.items[self.starts[index] as usize..self.starts[index + 1] as usize]
    }
}

/// The operands of a node: an instruction's own, or those that sum up a guard.
#[derive(Clone, Copy)]
struct Item<'a> {
    operands: &'a [Operand],
    arounds: &'a [Around],
    phys: &'a [PhysOperand],
    guard: Option<&'a GuardNode>,
}

impl<'a> Item<'a> {
    #[inline]
    fn of(function: &'a Function, liveness: &'a Liveness, inst: Inst) -> Self {
        let (operands, phys) = (function.operands(inst), function.phys_operands(inst));
        Self { operands, arounds: liveness.arounds(function, inst), phys, guard: None }
    }

    #[inline]
    fn live_operands(self) -> impl Iterator<Item = (&'a Operand, Around)> {
        self.operands.iter().zip(self.arounds.iter().copied())
    }
}

type Graph = DiGraph<(), (DependenceKind, u16)>;

/// The dependences of one region. Every edge runs from a lower node to a higher one, and the number
/// of edges grows in step with the number of operands.
#[derive(Clone, Debug)]
pub struct Dag {
    graph: Graph,
    insts: Vec<Inst>,
    timings: Vec<Timing>,
    values: Vec<ValueInfo>,
    reads: Lists<Value>,
    writes: Lists<Value>,
    readers: Lists<Node>,
}

impl Dag {
    /// The graph of `region`. A [`DagBuilder`] is quicker for many regions.
    pub fn new(function: &Function, liveness: &Liveness, region: &Region) -> Self {
        DagBuilder::default().build(function, liveness, region)
    }

    /// The number of nodes.
    #[inline]
    pub fn len(&self) -> usize {
        self.insts.len()
    }

    /// Whether there is no node.
    pub fn is_empty(&self) -> bool {
        self.insts.is_empty()
    }

    /// The number of edges.
    pub fn edge_count(&self) -> usize {
        self.graph.edge_count()
    }

    /// The nodes in input order.
    #[inline]
    pub fn nodes(
        &self,
    ) -> impl DoubleEndedIterator<Item = Node> + ExactSizeIterator + Clone + use<> {
        (0..self.len()).map(Node::new)
    }

    /// The instruction that `node` stands for. For a guard, that is its first.
    #[inline]
    pub fn inst(&self, node: Node) -> Inst {
        self.insts[node.index()]
    }

    /// What `node` costs.
    #[inline]
    pub fn timing(&self, node: Node) -> Timing {
        self.timings[node.index()]
    }

    /// What `node` must follow.
    #[inline]
    pub fn predecessors(&self, node: Node) -> impl Iterator<Item = Dependence> {
        self.graph
            .edges_directed(NodeIndex::new(node.index()), Incoming)
            .map(|edge| end(edge.source(), edge.weight()))
    }

    /// What must follow `node`.
    #[inline]
    pub fn successors(&self, node: Node) -> impl Iterator<Item = Dependence> {
        self.graph
            .edges_directed(NodeIndex::new(node.index()), Outgoing)
            .map(|edge| end(edge.target(), edge.weight()))
    }

    /// Every edge, as its earlier node and its later end, in order of the later node.
    #[inline]
    pub fn edges(&self) -> impl DoubleEndedIterator<Item = (Node, Dependence)> {
        self.graph
            .raw_edges()
            .iter()
            .map(|edge| (Node::new(edge.source().index()), end(edge.target(), &edge.weight)))
    }

    /// All values, indexed by [`Value`]. Registers that only pass through the region have none.
    #[inline]
    pub fn values(&self) -> &[ValueInfo] {
        &self.values
    }

    /// What is known of `value`.
    #[inline]
    pub fn value(&self, value: Value) -> &ValueInfo {
        &self.values[value.index()]
    }

    /// The values that `node` reads, each once.
    #[inline]
    pub fn reads(&self, node: Node) -> &[Value] {
        self.reads.get(node.index())
    }

    /// The values that `node` writes.
    #[inline]
    pub fn writes(&self, node: Node) -> &[Value] {
        self.writes.get(node.index())
    }

    /// The nodes that read `value`, in input order.
    #[inline]
    pub fn readers(&self, value: Value) -> &[Node] {
        self.readers.get(value.index())
    }

    /// For each node, the cycles from the region's start until it can issue at the earliest.
    pub fn depths(&self) -> Vec<u32> {
        let mut depths = vec![0; self.len()];
        for (from, to) in self.edges() {
            depths[to.node.index()] =
                depths[to.node.index()].max(depths[from.index()] + u32::from(to.latency));
        }
        depths
    }

    /// For each node, the cycles from its issue until all that depends on it is done.
    pub fn heights(&self) -> Vec<u32> {
        let mut heights: Vec<u32> =
            self.timings.iter().map(|timing| timing.latency.into()).collect();
        for (from, to) in self.edges().rev() {
            heights[from.index()] =
                heights[from.index()].max(heights[to.node.index()] + u32::from(to.latency));
        }
        heights
    }

    /// Whether `order` has every node once, each after all that it depends on.
    pub fn allows(&self, order: &[Node]) -> bool {
        let mut position = vec![usize::MAX; self.len()];
        let fresh = |(at, node): (usize, &Node)| {
            position
                .get_mut(node.index())
                .is_some_and(|slot| std::mem::replace(slot, at) == usize::MAX)
        };
        order.len() == self.len()
            && order.iter().enumerate().all(fresh)
            && self.edges().all(|(from, to)| position[from.index()] < position[to.node.index()])
    }
}

#[inline]
fn end(node: NodeIndex, &(kind, latency): &(DependenceKind, u16)) -> Dependence {
    Dependence { node: Node::new(node.index()), kind, latency }
}

/// Builds graphs, and keeps its buffers from one region or function to the next.
#[derive(Debug, Default)]
pub struct DagBuilder {
    registers: registers::Registers,
    physical: physical::Physical,
    memory: memory::Memory,
}

impl DagBuilder {
    /// Makes later graphs treat vector registers of up to `dwords` as single values: one takes all
    /// its room while any lane is live, and its partial writes keep their order. That is stricter,
    /// and nearer to what an allocator needs where the gaps are too narrow for other tuples.
    pub fn keep_whole(&mut self, dwords: u32) {
        self.registers.whole_up_to = dwords;
    }

    /// Makes later graphs let a load pass the fences that [allow it](crate::Fence), and an
    /// [immutable](crate::Access::is_immutable) one pass stores too. LLVM's graph has these edges.
    pub fn let_loads_cross_fences(&mut self, cross: bool) {
        self.memory.loads_cross = cross;
    }

    /// The graph of `region`.
    pub fn build(&mut self, function: &Function, liveness: &Liveness, region: &Region) -> Dag {
        let mut insts = Vec::with_capacity(region.range.len());
        insts.extend(region.code(function));
        self.build_trace(function, liveness, insts, &[])
    }

    /// The graph of regions that `guards` join. `insts` has their code in order, with each guard's
    /// [stand-in](GuardNode::inst) at its place.
    pub fn build_trace(
        &mut self,
        function: &Function,
        liveness: &Liveness,
        insts: Vec<Inst>,
        guards: &[GuardNode],
    ) -> Dag {
        let items = || {
            let mut guards = guards.iter().peekable();
            insts.iter().map(move |&inst| match guards.next_if(|guard| guard.inst() == inst) {
                Some(guard) => (inst, guard.item()),
                None => (inst, Item::of(function, liveness, inst)),
            })
        };
        let timing = |(inst, item): (Inst, Item<'_>)| {
            item.guard.map_or_else(|| function.timing(inst), GuardNode::timing)
        };
        let timings: Vec<Timing> = items().map(timing).collect();
        let mut edges = edges::Edges::new(&timings);
        let mut flow = self.registers.start(function, items().map(|(_, item)| item), insts.len());
        let (mut holds, mut anchors) =
            (hints::Holds::new(function, &insts), guarded::Anchors::default());
        self.physical.start();
        self.memory.start();
        for (index, (inst, item)) in items().enumerate() {
            edges.open(Node::new(index));
            self.registers.read(function, item, &mut flow, &mut edges);
            self.physical.visit(item.phys, &mut edges);
            self.registers.write(function, item, &mut flow, &mut edges);
            if let Some(guard) = item.guard {
                guard
                    .members()
                    .iter()
                    .for_each(|&member| self.memory.visit(function, member, &mut edges));
                anchors.visit_guard(&mut edges);
                continue;
            }
            self.memory.visit(function, inst, &mut edges);
            holds.visit(function, inst, &mut edges);
            if !guards.is_empty() {
                anchors.visit(function, inst, &mut edges);
            }
        }
        let readers = self.registers.finish(&mut flow);
        let registers::Flow { values, reads, writes } = flow;
        Dag { graph: edges.finish(), insts, timings, values, reads, writes, readers }
    }
}
