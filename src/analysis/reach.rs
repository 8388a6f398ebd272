//! The values that are live at an instruction in every legal order.

use wavesched_ir::{Dag, Node, Value};

/// What comes before and after each of up to 64 probed nodes. Bit `i` stands for probe `i`.
pub(super) struct Reach<'a> {
    dag: &'a Dag,
    /// For each node, the probes that it is or that depend on it.
    leads_to: Vec<u64>,
    /// For each node, the probes that it depends on.
    follows: Vec<u64>,
    all: u64,
}

impl<'a> Reach<'a> {
    pub const PROBES: usize = u64::BITS as usize;

    pub fn new(dag: &'a Dag, probes: &[Node]) -> Self {
        let mut own = vec![0_u64; dag.len()];
        probes.iter().enumerate().for_each(|(bit, probe)| own[probe.index()] |= 1 << bit);
        let mut follows = vec![0; dag.len()];
        for (from, to) in dag.edges() {
            follows[to.node.index()] |= follows[from.index()] | own[from.index()];
        }
        let mut leads_to = own;
        for (from, to) in dag.edges().rev() {
            leads_to[from.index()] |= leads_to[to.node.index()];
        }
        Self { dag, leads_to, follows, all: !u64::MAX.unbounded_shl(probes.len() as u32) }
    }

    /// The probes just after which `value` is live, whatever the order.
    pub fn held(&self, value: Value) -> u64 {
        let info = self.dag.value(value);
        let written = info.writer.map_or(self.all, |writer| self.leads_to[writer.index()]);
        let readers = self.dag.readers(value).iter().map(|reader| self.follows[reader.index()]);
        written & if info.live_out { self.all } else { readers.fold(0, |all, one| all | one) }
    }
}
