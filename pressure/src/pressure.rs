//! The pressure value, and how two of them compare.

use std::cmp::Ordering;
use std::ops::Add;

use wavesched_ir::{Bank, Lanes, Machine, RegClass};

const BANKS: usize = 4;

/// Live dwords and tuple weights in each bank. Only virtual registers count.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
#[doc(alias = "GCNRegPressure")]
pub struct Pressure {
    /// The dwords of each bank, then the weights.
    counters: [u32; 2 * BANKS],
}

impl Pressure {
    /// The pressure of these lanes of one register.
    #[inline]
    pub fn of(class: RegClass, lanes: Lanes) -> Self {
        let mut pressure = Self::default();
        pressure.shift(class, Lanes::NONE, lanes);
        pressure
    }

    /// This many dwords in one bank, with no tuple weight.
    pub fn of_dwords(bank: Bank, dwords: u32) -> Self {
        let mut pressure = Self::default();
        pressure.counters[bank as usize] = dwords;
        pressure
    }

    /// Follows a register of `class` whose live lanes go from `before` to `after`.
    #[inline]
    pub fn shift(&mut self, class: RegClass, before: Lanes, after: Lanes) {
        let bank = class.bank as usize;
        let weight = |lanes: Lanes| u32::from(lanes.any()) * u32::from(class.weight);
        self.counters[bank] =
            (self.counters[bank] + after.covered()).saturating_sub(before.covered());
        self.counters[BANKS + bank] =
            (self.counters[BANKS + bank] + weight(after)).saturating_sub(weight(before));
    }

    /// The greater of each counter, so the result may combine peaks from different points.
    #[inline]
    #[must_use]
    pub fn max(self, other: Self) -> Self {
        Self { counters: std::array::from_fn(|at| self.counters[at].max(other.counters[at])) }
    }

    /// The live dwords of `bank`.
    #[inline]
    pub fn dwords(&self, bank: Bank) -> u32 {
        self.counters[bank as usize]
    }

    /// The summed weights of the tuples of `bank` that have any live lane.
    #[inline]
    pub fn tuple_weight(&self, bank: Bank) -> u32 {
        self.counters[BANKS + bank as usize]
    }

    /// Scalar registers.
    #[inline]
    pub fn sgprs(&self) -> u32 {
        self.dwords(Bank::Scalar)
    }

    /// Registers of the first vector bank, with those that may go to either.
    #[inline]
    pub fn vgprs(&self) -> u32 {
        self.dwords(Bank::Vector) + self.dwords(Bank::Either)
    }

    /// Accumulators.
    #[inline]
    pub fn agprs(&self) -> u32 {
        self.dwords(Bank::Accumulator)
    }

    /// The fuller of the two vector banks.
    #[inline]
    pub fn fuller_bank(&self) -> u32 {
        self.vgprs().max(self.agprs())
    }

    /// What both vector banks take of `machine`'s vector file.
    #[inline]
    pub fn vector_registers(&self, machine: &Machine) -> u32 {
        machine.vector_registers(self.vgprs(), self.agprs())
    }

    /// The waves that these registers alone allow.
    pub fn occupancy(&self, machine: &Machine) -> u32 {
        machine.scalar.waves(self.sgprs()).min(machine.vector.waves(self.vector_registers(machine)))
    }

    /// Whether this pressure is strictly better than `other`. Waves beyond `cap` are worth nothing.
    ///
    /// The first difference decides: occupancy, vector registers over the budget, scalar registers
    /// over it, tuple weights, and last the count of whichever kind limits occupancy.
    pub fn less(&self, other: &Self, machine: &Machine, cap: u32) -> bool {
        self.compare(other, machine, cap).is_lt()
    }

    /// [`less`](Self::less) in both directions. It is not transitive, so do not sort by it.
    pub fn compare(&self, other: &Self, machine: &Machine, cap: u32) -> Ordering {
        self.decide(other, machine, cap).0
    }

    /// [`compare`](Self::compare), with the name of the rule that decided.
    pub fn decide(&self, other: &Self, machine: &Machine, cap: u32) -> (Ordering, &'static str) {
        let (ours, theirs) =
            (Standing::new(self, machine, cap), Standing::new(other, machine, cap));
        let scalar_excess = ours.scalar_excess.cmp(&theirs.scalar_excess);
        // With equal vector excess in all, scalar spills are the cheaper way to have got there.
        let traded = ours.own_vector_excess != theirs.own_vector_excess;
        let scalar_bound = ours.scalar_bound && theirs.scalar_bound;
        let tail = |pressure: &Self| {
            let scalar = pressure.tuple_weight(Bank::Scalar);
            let vector = (pressure.tuple_weight(Bank::Vector)
                + pressure.tuple_weight(Bank::Either))
            .max(pressure.tuple_weight(Bank::Accumulator));
            if scalar_bound {
                (scalar, vector, pressure.sgprs())
            } else {
                (vector, scalar, pressure.vector_registers(machine))
            }
        };
        let (own_tail, other_tail) = (tail(self), tail(other));
        let rules = [
            (theirs.waves.cmp(&ours.waves), "occupancy"),
            (ours.vector_excess.cmp(&theirs.vector_excess), "vector spills"),
            (if traded { scalar_excess.reverse() } else { scalar_excess }, "scalar spills"),
            ((own_tail.0, own_tail.1).cmp(&(other_tail.0, other_tail.1)), "tuple weight"),
        ];
        let decisive = rules.into_iter().find(|rule| rule.0.is_ne());
        decisive.unwrap_or((own_tail.2.cmp(&other_tail.2), "register count"))
    }
}

struct Standing {
    waves: u32,
    scalar_bound: bool,
    scalar_excess: u32,
    /// Including the registers that hold spilled scalars.
    vector_excess: u32,
    own_vector_excess: u32,
}

impl Standing {
    fn new(pressure: &Pressure, machine: &Machine, cap: u32) -> Self {
        let vectors = pressure.vector_registers(machine);
        let by_scalars = machine.scalar.waves(pressure.sgprs()).min(cap);
        let by_vectors = machine.vector.waves(vectors).min(cap);
        let scalar_excess = pressure.sgprs().saturating_sub(machine.scalar.budget);
        let excess = |extra: u32| {
            (vectors + extra).saturating_sub(machine.vector.budget)
                + (pressure.fuller_bank() + extra).saturating_sub(machine.bank_limit)
        };
        let accumulator_limit =
            if machine.unified { machine.bank_limit } else { machine.vector.budget };
        Self {
            waves: by_scalars.min(by_vectors),
            scalar_bound: by_scalars < by_vectors,
            scalar_excess,
            vector_excess: excess(scalar_excess.div_ceil(machine.wave_size))
                + pressure.agprs().saturating_sub(accumulator_limit),
            own_vector_excess: excess(0),
        }
    }
}

impl Add for Pressure {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self { counters: std::array::from_fn(|at| self.counters[at] + other.counters[at]) }
    }
}
