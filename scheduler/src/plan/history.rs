//! What the steps from the input to a candidate did.

use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use wavesched_ir::Inst;

use super::iterative::LATENCY_SOURCE;
use super::ranking::Candidate;
use super::schedule::Schedule;
use super::version::Version;
use super::{Plan, moves};

#[derive(Default)]
pub(super) struct History<'p> {
    /// The transforms and kinds of move, each with the values or instructions that it concerned.
    pub(super) transforms: Vec<(Arc<str>, usize)>,
    /// What last chose the place of each instruction.
    pub(super) sources: SecondaryMap<Inst, Option<&'p Arc<str>>>,
}

impl<'p> History<'p> {
    pub(super) fn new(plan: &'p Plan<'_>, candidate: &'p Candidate) -> Self {
        let mut history = Self::default();
        for step in plan.lineage(candidate.version) {
            history.add_schedule(&plan.searches[step.parent].version, &step.schedule);
            step.transform.iter().for_each(|(name, values)| history.add(name, *values));
        }
        history.add_schedule(&plan.searches[candidate.version].version, &candidate.schedule);
        history
    }

    /// Whether the place of `inst` was chosen to hide latency.
    pub(super) fn hides_latency(&self, inst: Inst) -> bool {
        self.sources[inst].is_some_and(|source| **source == *LATENCY_SOURCE)
    }

    fn add(&mut self, transform: &str, values: usize) {
        match self.transforms.iter_mut().find(|(name, _)| **name == *transform) {
            Some((_, sum)) => *sum += values,
            None => self.transforms.push((transform.into(), values)),
        }
    }

    fn add_schedule(&mut self, version: &Version<'_>, schedule: &'p Schedule) {
        for (trace, order) in schedule.orders() {
            order.insts.iter().for_each(|&inst| self.sources[inst] = Some(&order.source));
            if version.freedom.motion {
                let moves = moves::count(version, trace, order).into_iter();
                moves
                    .filter(|&(_, count)| count > 0)
                    .for_each(|(name, count)| self.add(name, count));
            }
        }
    }
}
