//! The cycles of one wave running alone, and of several sharing a SIMD.

use cranelift_entity::SecondaryMap;
use wavesched_ir::{
    Block, ControlFlow, Dwords, Function, InstFlags, Lanes, Layout, Operand, Queues, Ready,
    Scoreboard, Unit,
};

use super::Visit;

/// Most operands, and worth a short way of their own.
const ONE_DWORD: Lanes = Lanes::dwords(0, 1);
/// Waves that meet at a barrier this often, in cycles of one wave alone, have no time to drift apart.
const LOCKSTEP_CYCLES: f64 = 2000.0;
/// Other waves fill the time of a no-op, but it is still fetched and issued.
pub(crate) const NO_OP_SHARE: f64 = 0.04;

/// The cycles of one wave running alone, weighted by how often each block runs.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Timeline {
    /// Those in which the wave issues.
    pub(crate) issuing: f64,
    /// Those in which it waits.
    pub(crate) stalled: f64,
    /// Those for which it keeps each unit busy.
    pub(crate) busy: [f64; Unit::COUNT],
    /// The stalled ones that the compiler has to fill with no-ops.
    pub(crate) wait_states: f64,
    /// How often it waits for the other waves of its work-group.
    barriers: f64,
    /// The waves of a work-group that share one SIMD.
    group: u32,
}

impl Timeline {
    /// Walks one wave through `layout`. Also returns the wait before each position, which within
    /// a loop is that of the steady state.
    pub(crate) fn new(
        function: &Function,
        flow: &ControlFlow,
        tour: &[Visit],
        dwords: &Dwords,
        layout: &Layout,
    ) -> (Self, Vec<u32>) {
        let waves = &function.machine().waves;
        let mut timeline = Self { group: waves.group.div_ceil(waves.simds), ..Self::default() };
        let needs_no_ops = !function.machine().interlocked;
        let mut stalls = vec![0; layout.insts.len()];
        // For each dword: when it is ready, and through which queues.
        let mut results = vec![(0_u32, Queues::empty()); dwords.count()];
        let mut scoreboard = Scoreboard::default();
        let mut forks = SecondaryMap::<Block, Scoreboard>::new();
        for &Visit { block, weight } in tour {
            let is_join =
                function.predecessors(block).len() > 1 && flow.loop_header(block) != Some(block);
            if let Some(fork) = flow.dominator(block).filter(|_| is_join) {
                scoreboard.merge(&forks[fork]);
            }
            let (mut issuing, mut stalled, mut wait_states, mut barriers) =
                (0_u64, 0_u64, 0_u64, 0_u32);
            let mut busy = [0_u64; Unit::COUNT];
            for position in layout.span(block) {
                let inst = layout.insts[position];
                let (timing, operands) = (function.timing(inst), function.operands(inst));
                let mut inputs = Ready::default();
                // Arithmetic also waits for a load that is on its way to the dword that it writes.
                let waits = |operand: &&Operand| {
                    operand.is_read() || (operand.is_def() && timing.joins.is_empty())
                };
                for read in operands.iter().filter(waits).filter(|_| timing.issue > 0) {
                    let mut wait = |&(cycle, queues): &(u32, Queues)| {
                        inputs = inputs.and(Ready::new(cycle, queues))
                    };
                    match read.lanes {
                        ONE_DWORD => wait(&results[dwords.first(read.reg)]),
                        lanes => results[dwords.of(read.reg, lanes)].iter().for_each(wait),
                    }
                }
                let now = scoreboard.cycle();
                let (start, done) = scoreboard.issue(timing, inputs);
                for def in operands.iter().filter(|operand| operand.is_def()) {
                    match def.lanes {
                        ONE_DWORD => results[dwords.first(def.reg)] = (done, timing.joins),
                        lanes => results[dwords.of(def.reg, lanes)].fill((done, timing.joins)),
                    }
                }
                stalls[position] = start - now;
                stalled += u64::from(start - now);
                if start > now
                    && start == inputs.cycle
                    && timing.unit == Unit::Vector
                    && needs_no_ops
                {
                    wait_states +=
                        u64::from(start - now) * u64::from(inputs.waits_for_arithmetic());
                }
                issuing += u64::from(timing.issue);
                barriers += u32::from(function.is(inst, InstFlags::JOINS_WAVES));
                busy[timing.unit as usize] += u64::from(timing.busy);
                if let Some(blocked) = timing.blocks {
                    busy[blocked as usize] += u64::from(timing.issue);
                }
            }
            if function.successors(block).len() > 1 {
                forks[block] = scoreboard;
            }
            timeline.issuing += weight * issuing as f64;
            timeline.stalled += weight * stalled as f64;
            timeline.wait_states += weight * wait_states as f64;
            timeline.barriers += weight * f64::from(barriers);
            timeline.busy.iter_mut().zip(busy).for_each(|(sum, busy)| *sum += weight * busy as f64);
        }
        (timeline, stalls)
    }

    /// The same work with other stalls.
    pub(crate) fn with_stalls(self, stalled: f64) -> Self {
        let stalled = stalled.max(0.0);
        Self { stalled, wait_states: self.wait_states.min(stalled), ..self }
    }

    /// The same with this many more cycles of vector work. Fewer, where instructions issue in pairs.
    pub(crate) fn with_vector_work(mut self, cycles: f64) -> Self {
        self.issuing += cycles;
        self.busy[Unit::Vector as usize] += cycles;
        self
    }

    /// The cycles for each finished wave when `waves` run together.
    pub(crate) fn cycles(&self, waves: u32) -> f64 {
        let busy = self.busy.into_iter().fold(1.0, f64::max);
        let away = (self.issuing + self.stalled - busy).max(0.0) / busy;
        let free = busy / utilization(away, waves);
        // Waves in lockstep stall at the same time, so they count as one with the work of all.
        let group = self.group.clamp(1, waves.max(1));
        let lockstep =
            (self.barriers * LOCKSTEP_CYCLES / (self.issuing + self.stalled).max(1.0)).min(1.0);
        let in_lockstep = busy / utilization(away / f64::from(group), waves / group);
        free + lockstep * (in_lockstep - free) + NO_OP_SHARE * self.wait_states
    }
}

/// The share of the time for which the busiest unit works, if `waves` queue for it and each is
/// `away` that many times as long as it holds the unit. This is Erlang's formula for a finite population.
fn utilization(away: f64, waves: u32) -> f64 {
    1.0 - (1..=waves.max(1)).fold(1.0, |idle, waves| away * idle / (f64::from(waves) + away * idle))
}
