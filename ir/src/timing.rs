//! What an instruction costs.

/// The part of the machine that an instruction keeps busy. Resident waves share each one.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub enum Unit {
    /// Scalar arithmetic, scalar memory and control flow.
    #[default]
    Scalar,
    /// Vector arithmetic, transcendentals included.
    Vector,
    /// Matrix multiplies. Other work may issue while one runs, but no second multiply.
    Matrix,
    /// Vector memory.
    Memory,
    /// The work-group's local memory.
    Local,
}

impl Unit {
    /// The number of units.
    pub const COUNT: usize = 5;

    /// Whether its work queues up, while the wave goes on.
    #[inline]
    pub const fn is_queued(self) -> bool {
        matches!(self, Self::Memory | Self::Local)
    }
}

bitflags::bitflags! {
    /// Queues of operations in flight. Results leave each queue in order of issue.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
    pub struct Queues: u8 {
        /// Vector memory.
        const MEMORY = 1;
        /// Local memory.
        const LOCAL = 1 << 1;
        /// Scalar memory, where it has a queue of its own.
        const SCALAR = 1 << 2;
    }
}

/// The cost of one instruction, in cycles.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Timing {
    /// From its issue until the same wave may issue again.
    pub issue: u16,
    /// From its issue, or from the end of its turn on a queued unit, until its results may be read.
    pub latency: u16,
    /// How long it keeps its unit busy.
    pub busy: u16,
    /// The unit that runs it.
    pub unit: Unit,
    /// A second unit that it holds while it issues, as where matrix and vector work share lanes.
    pub blocks: Option<Unit>,
    /// The queues that it joins.
    pub joins: Queues,
    /// The queues that must be empty before it issues, as for a fence.
    pub drains: Queues,
    /// Its result may overtake others, so that a reader has to wait for its whole queue.
    pub unordered: bool,
}

impl Timing {
    /// An instruction that emits no code.
    pub const FREE: Self = Self::alu(Unit::Scalar, 0, 0);

    /// Arithmetic that holds `unit` for as long as it takes to issue.
    pub const fn alu(unit: Unit, issue: u16, latency: u16) -> Self {
        Self {
            issue,
            latency,
            busy: issue,
            unit,
            blocks: None,
            joins: Queues::empty(),
            drains: Queues::empty(),
            unordered: false,
        }
    }

    /// How long it holds the matrix unit.
    #[inline]
    pub const fn matrix_cycles(self) -> u32 {
        match (self.unit, self.blocks) {
            (Unit::Matrix, _) => self.busy as u32,
            (_, Some(Unit::Matrix)) => self.issue as u32,
            _ => 0,
        }
    }

    /// An access to vector memory, whose results return in order.
    pub const fn memory(issue: u16, latency: u16) -> Self {
        Self { joins: Queues::MEMORY, ..Self::alu(Unit::Memory, issue, latency) }
    }
}
