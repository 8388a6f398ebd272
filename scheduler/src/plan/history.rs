//! What the steps from the input to a candidate did.

use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use wavesched_ir::{Function, Inst, InstFlags};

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

    /// The instructions of `function`, the candidate's, that follow a run of memory accesses whose
    /// place was chosen to hide latency. A later scheduler that knows no better would undo that.
    /// Blocks whose author has a say in the order are left alone.
    pub(super) fn pins(&self, function: &Function) -> Vec<Inst> {
        let is_hint = |&inst: &Inst| {
            function.hint(inst).is_some()
                || function.flags(inst).contains(InstFlags::BOUNDARY | InstFlags::META)
        };
        let mut pins = Vec::new();
        for insts in function
            .blocks()
            .map(|block| function.insts(block))
            .filter(|insts| !insts.iter().any(is_hint))
        {
            let mut follows_access = false;
            for &inst in
                insts.iter().filter(|&&inst| !function.is(inst, InstFlags::META | InstFlags::DEBUG))
            {
                let timing = function.timing(inst);
                let is_access = timing.unit.is_queued() || !timing.joins.is_empty();
                if follows_access && !is_access && !function.is(inst, InstFlags::IMMOVABLE) {
                    pins.push(inst);
                }
                follows_access = is_access
                    && self.sources[inst].is_some_and(|source| **source == *LATENCY_SOURCE);
            }
        }
        pins.sort_unstable();
        pins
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
