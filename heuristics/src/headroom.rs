//! The peak demand of what is left of an order, as nodes are taken out of it.

use wavesched_pressure::Demand;

#[derive(Clone, Copy)]
struct Span {
    /// What crossing the whole span adds.
    change: Demand,
    /// The most that it adds on the way.
    peak: Demand,
}

const EMPTY: Span = Span { change: Demand::ZERO, peak: Demand::NEVER };

/// A binary tree over the steps of an order.
pub(crate) struct Remainder {
    spans: Vec<Span>,
    leaves: usize,
}

impl Remainder {
    /// Each step is what it adds, and the most that it adds on the way.
    pub(crate) fn new(steps: &[(Demand, Demand)]) -> Self {
        let leaves = steps.len().next_power_of_two();
        let mut tree = Self { spans: vec![EMPTY; 2 * leaves], leaves };
        for (leaf, &(change, peak)) in tree.spans[leaves..].iter_mut().zip(steps) {
            *leaf = Span { change, peak };
        }
        (1..leaves).rev().for_each(|at| tree.join(at));
        tree
    }

    /// The most that the remaining steps add.
    #[inline]
    pub(crate) fn peak(&self) -> Demand {
        self.spans[1].peak
    }

    #[inline]
    pub(crate) fn get(&self, step: u32) -> (Demand, Demand) {
        let Span { change, peak } = self.spans[self.leaves + step as usize];
        (change, peak)
    }

    #[inline]
    pub(crate) fn set(&mut self, step: u32, (change, peak): (Demand, Demand)) {
        let mut at = self.leaves + step as usize;
        self.spans[at] = Span { change, peak };
        while at > 1 {
            at /= 2;
            self.join(at);
        }
    }

    #[inline]
    pub(crate) fn add(&mut self, step: u32, amount: Demand) {
        let (change, peak) = self.get(step);
        self.set(step, (change + amount, peak + amount));
    }

    #[inline]
    fn join(&mut self, at: usize) {
        let (first, second) = (self.spans[2 * at], self.spans[2 * at + 1]);
        self.spans[at] = Span {
            change: first.change + second.change,
            peak: first.peak.max(first.change + second.peak),
        };
    }
}
