//! The cycles of one wave running alone, and of several sharing a SIMD.

use wavesched_ir::{ControlFlow, Dwords, Function, Lanes, Layout, Queues, Unit};

/// The cycles of one wave running alone, weighted by loop depth.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timeline {
    /// Those in which the wave issues.
    pub issuing: f64,
    /// Those in which it waits.
    pub stalled: f64,
    /// Those for which it keeps each unit busy.
    pub busy: [f64; Unit::COUNT],
}

/// Most operands, and worth a short way of their own.
const ONE_DWORD: Lanes = Lanes::dwords(0, 1);
const QUEUES: usize = Queues::all().bits().count_ones() as usize;

impl Timeline {
    /// Walks one wave through `layout`. Entry `i` of `stalls` gets the wait before position `i`.
    pub(crate) fn new(
        function: &Function,
        flow: &ControlFlow,
        dwords: &Dwords,
        layout: &Layout,
        mut stall: impl FnMut(usize, u32),
    ) -> Self {
        let mut timeline = Self::default();
        // For each dword: when it is ready, and the queues that a reader has to wait out.
        let mut ready = vec![(0_u32, Queues::empty()); dwords.count()];
        // For each queue: when it is empty, and when it was last waited out.
        let mut empty = [0_u32; QUEUES];
        let (mut now, mut matrix_free) = (0_u32, 0);
        let each = |queues: Queues| (0..QUEUES).filter(move |at| queues.bits() >> at & 1 != 0);
        for block in function.blocks() {
            let (mut issuing, mut stalled, mut busy) = (0_u64, 0_u64, [0_u64; Unit::COUNT]);
            for position in layout.span(block) {
                let inst = layout.insts[position];
                let (timing, operands) = (function.timing(inst), function.operands(inst));
                let (mut start, mut drains) = (now, timing.drains);
                for read in operands.iter().filter(|operand| operand.is_read() && timing.issue > 0)
                {
                    let mut wait = |(time, queues): &mut (u32, Queues)| {
                        start = start.max(*time);
                        drains |= std::mem::take(queues);
                    };
                    match read.lanes {
                        ONE_DWORD => wait(&mut ready[dwords.first(read.reg)]),
                        lanes => ready[dwords.of(read.reg, lanes)].iter_mut().for_each(wait),
                    }
                }
                if !drains.is_empty() {
                    start = each(drains).fold(start, |start, at| start.max(empty[at]));
                }
                if timing.unit == Unit::Matrix {
                    start = start.max(matrix_free);
                    matrix_free = start.saturating_add(timing.busy.into());
                }
                let mut done = start.saturating_add(timing.latency.into());
                if !timing.joins.is_empty() {
                    done = each(timing.joins).fold(done, |done, at| done.max(empty[at]));
                    each(timing.joins).for_each(|at| empty[at] = done);
                }
                let result = (done, if timing.unordered { timing.joins } else { Queues::empty() });
                for def in operands.iter().filter(|operand| operand.is_def()) {
                    match def.lanes {
                        ONE_DWORD => ready[dwords.first(def.reg)] = result,
                        lanes => ready[dwords.of(def.reg, lanes)].fill(result),
                    }
                }
                if start > now {
                    stall(position, start - now);
                }
                stalled += u64::from(start - now);
                issuing += u64::from(timing.issue);
                busy[timing.unit as usize] += u64::from(timing.busy);
                now = start.saturating_add(timing.issue.into());
            }
            let weight = flow.weight(block);
            timeline.issuing += weight * issuing as f64;
            timeline.stalled += weight * stalled as f64;
            timeline.busy.iter_mut().zip(busy).for_each(|(sum, busy)| *sum += weight * busy as f64);
        }
        timeline
    }

    /// The same work with other stalls.
    pub(crate) fn with_stalls(self, stalled: f64) -> Self {
        Self { stalled: stalled.max(0.0), ..self }
    }

    /// The cycles for each finished wave when `waves` run together. They queue for the busiest unit
    /// and overlap freely otherwise, which is Erlang's loss formula for a finite population.
    pub fn cycles(&self, waves: u32) -> f64 {
        let busy = self.busy.into_iter().fold(1.0, f64::max);
        let away = (self.issuing + self.stalled - busy).max(0.0) / busy;
        let idle = (1..=waves.max(1))
            .fold(1.0, |idle, waves| away * idle / (f64::from(waves) + away * idle));
        busy / (1.0 - idle)
    }
}
