//! The lanes that are live at an instruction in every legal order.

use std::ops::Range;

use wavesched_ir::{Dag, Lanes, Node, Value};

/// One lane of a register, from its write to its last read. It goes on through instructions that
/// update it in place, as those of an accumulator do, since it is never free between them.
#[derive(Clone, Copy)]
pub(super) struct Strand {
    /// The first writer, unless it is live into the region.
    pub first: Option<Node>,
    pub last: Value,
}

/// The strands of a region.
pub(super) struct Strands {
    pub all: Vec<Strand>,
    /// Each lane of each value, with its strand.
    lanes: Vec<(Lanes, usize)>,
    of_value: Vec<Range<usize>>,
}

impl Strands {
    pub fn new(dag: &Dag) -> Self {
        let count = dag.values().len();
        let mut strands = Self { all: Vec::new(), lanes: Vec::new(), of_value: vec![0..0; count] };
        let inputs = (0..count).map(Value::new).filter(|&value| dag.value(value).writer.is_none());
        for value in inputs.chain(dag.nodes().flat_map(|node| dag.writes(node).iter().copied())) {
            strands.add(dag, value);
        }
        strands
    }

    fn add(&mut self, dag: &Dag, value: Value) {
        let (info, start) = (dag.value(value), self.lanes.len());
        for lane in info.lanes.bits().map(|bit| Lanes(1 << bit)) {
            let reads = info.writer.iter().flat_map(|&writer| dag.reads(writer));
            let mut older = reads.filter(|&&read| dag.value(read).reg == info.reg);
            let continued = older.find_map(|&read| self.of(read).iter().find(|of| of.0 == lane));
            let strand = continued.map_or(self.all.len(), |&(_, strand)| strand);
            match self.all.get_mut(strand) {
                Some(strand) => strand.last = value,
                None => self.all.push(Strand { first: info.writer, last: value }),
            }
            self.lanes.push((lane, strand));
        }
        self.of_value[value.index()] = start..self.lanes.len();
    }

    /// Each lane of `value`, with the index of its strand.
    pub fn of(&self, value: Value) -> &[(Lanes, usize)] {
        &self.lanes[self.of_value[value.index()].clone()]
    }
}

/// The side of an instruction at which liveness is probed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Above,
    Below,
}

/// What comes before and after each of up to 64 probed points. Bit `i` stands for probe `i`.
pub(super) struct Reach {
    /// For each node, the probes that lie below it in every order.
    precedes: Vec<u64>,
    /// For each value, the probes that lie above its writer or one of its readers in every order.
    outlasts: Vec<u64>,
    all: u64,
}

impl Reach {
    pub const PROBES: usize = u64::BITS as usize;

    pub fn new(dag: &Dag, probes: &[Node], side: Side) -> Self {
        let all = !u64::MAX.unbounded_shl(probes.len() as u32);
        let mut own = vec![0_u64; dag.len()];
        probes.iter().enumerate().for_each(|(bit, probe)| own[probe.index()] |= 1 << bit);
        let start = |wanted| if side == wanted { own.clone() } else { vec![0; dag.len()] };
        let (mut follows, mut precedes) = (start(Side::Above), start(Side::Below));
        for (from, to) in dag.edges() {
            follows[to.node.index()] |= follows[from.index()] | own[from.index()];
        }
        for (from, to) in dag.edges().rev() {
            precedes[from.index()] |= precedes[to.node.index()] | own[to.node.index()];
        }
        let outlasts = dag.values().iter().enumerate().map(|(index, info)| {
            let users = dag.readers(Value::new(index)).iter().chain(&info.writer);
            let start = if info.live_out { all } else { 0 };
            users.fold(start, |probes, user| probes | follows[user.index()])
        });
        Self { precedes, outlasts: outlasts.collect(), all }
    }

    /// The probes at which `strand` is live, whatever the order.
    pub fn held(&self, strand: Strand) -> u64 {
        let written = strand.first.map_or(self.all, |writer| self.precedes[writer.index()]);
        written & self.outlasts[strand.last.index()]
    }
}
