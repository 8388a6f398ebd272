//! The registers that instructions name by number: the operands and clobbers of inline assembly,
//! and the arguments and results of calls.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wavesched_ir::{Dag, Function, InstFlags, Node, OperandFlags};
use wavesched_pressure::Demand;

/// One fixed register, from its write to its last read in the input order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FixedRange {
    pub(crate) writer: Option<Node>,
    pub(crate) reader: Option<Node>,
    pub(crate) is_dead: bool,
    pub(crate) weight: Demand,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct FixedRegisters {
    pub(crate) ranges: Vec<FixedRange>,
    /// The nodes that only copy from one, in input order.
    sources: Vec<Node>,
    /// The nodes that only fill one.
    sinks: Vec<Node>,
}

impl FixedRegisters {
    pub(crate) fn new(function: &Function, dag: &Dag) -> Self {
        let (machine, mut fixed) = (function.machine(), Self::default());
        let firsts = [machine.scalar.first_unit, machine.vector.first_unit];
        let Some(lowest) = firsts.into_iter().flatten().min() else { return fixed };
        let mut open: FxHashMap<u16, usize> = FxHashMap::default();
        for node in dag.nodes() {
            let inst = dag.inst(node);
            let named = function.phys_operands(inst).iter().filter(|phys| phys.first >= lowest);
            let (reads, defs) = (
                named.clone().filter(|phys| phys.flags.is_read()),
                named.filter(|phys| phys.flags.is_def()),
            );
            for phys in reads.chain(defs) {
                let Some((bank, _)) = machine.locate(phys.first) else { continue };
                let (writes, is_dead) =
                    (phys.flags.is_def(), phys.flags.contains(OperandFlags::DEAD));
                let is_copy = function.is(inst, InstFlags::COPY);
                let range = FixedRange {
                    writer: writes.then_some(node),
                    reader: (!writes).then_some(node),
                    is_dead,
                    weight: Demand::of(machine, bank, 2),
                };
                for unit in phys.first..phys.first + phys.count {
                    match open.get(&unit) {
                        Some(&index) if !writes => fixed.ranges[index].reader = Some(node),
                        // What else is read and never written is reserved, like the stack pointer.
                        None if !writes && !is_copy => {}
                        _ => {
                            open.insert(unit, fixed.ranges.len());
                            fixed.ranges.push(range);
                        }
                    }
                }
                let has_result = !dag.writes(node).is_empty();
                if writes && !is_dead && !has_result && !function.is(inst, InstFlags::BARRIER) {
                    fixed.sinks.push(node);
                } else if !writes && is_copy && has_result {
                    fixed.sources.push(node);
                }
            }
        }
        fixed
    }

    pub(crate) fn shorten(&self, dag: &Dag, order: &mut [Node]) {
        if self.sources.is_empty() && self.sinks.is_empty() {
            return;
        }
        // A node that moves takes the position of its neighbour, and the next rank beside it.
        let mut keys = SecondaryMap::<Node, (i64, i64)>::new();
        let number = |order: &[Node], keys: &mut SecondaryMap<Node, (i64, i64)>| {
            order.iter().zip(0..).for_each(|(&node, position)| keys[node] = (position, 0));
        };
        number(order, &mut keys);
        for (&node, rank) in self.sources.iter().zip(1..) {
            let latest = dag.predecessors(node).map(|earlier| keys[earlier.node].0).max();
            keys[node] = (latest.unwrap_or(-1), rank);
        }
        order.sort_by_key(|&node| keys[node]);
        number(order, &mut keys);
        for (&node, rank) in self.sinks.iter().rev().zip(1..) {
            let earliest = dag.successors(node).map(|later| keys[later.node].0).min();
            keys[node] = (earliest.unwrap_or(i64::MAX), -rank);
        }
        order.sort_by_key(|&node| keys[node]);
        debug_assert!(dag.allows(order));
    }
}
