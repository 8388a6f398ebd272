//! What does not fit, and what moving it to memory costs.

use rustc_hash::FxHashMap;
use wavesched_ir::{Bank, Block, ControlFlow, Function, Layout, Liveness, Machine, Unit};

use super::Timeline;
use crate::allocation::Allocation;

/// Reloads come just before their readers, and about this many share one wait.
const RELOADS_PER_WAIT: f64 = 1.5;
/// A store and a reload are the least. The allocator spills whole tuples and reloads for each
/// reader, which comes to nearly twice that.
const ACCESSES_PER_SPILL: f64 = 3.5;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spills {
    pub(crate) vectors: u32,
    pub(crate) parked: u32,
    pub(crate) scalars: u32,
    /// Reloads of vector registers, weighted by loop depth.
    reloads: f64,
    /// Likewise, moves back from accumulators.
    moves: f64,
}

impl Spills {
    pub(crate) fn new(
        function: &Function,
        liveness: &Liveness,
        flow: &ControlFlow,
        layout: &Layout,
        allocation: &Allocation,
    ) -> Self {
        let scalars = allocation.live_scalars.saturating_sub(function.machine().scalar.allocatable);
        let peak = allocation.excess.iter().copied().max().unwrap_or(0);
        let vectors = allocation.overflow.max(peak.max(0) as u32);
        if vectors == 0 {
            return Self { scalars, ..Self::default() };
        }
        // Each loop first gives up what only passes through it, which costs nothing inside it.
        let mut loops: FxHashMap<Block, (i32, Vec<Block>)> = FxHashMap::default();
        for block in function.blocks() {
            let Some(header) = flow.loop_header(block) else { continue };
            let entry = loops.entry(header).or_insert((i32::MIN, Vec::new()));
            entry.0 = allocation.excess[layout.span(block)].iter().copied().fold(entry.0, i32::max);
            entry.1.push(block);
        }
        let mut named_in = vec![None; function.reg_count()];
        let mut reloads = f64::from(vectors);
        for header in function.blocks() {
            let Some((excess, blocks)) = loops.get(&header) else { continue };
            let excess = excess.saturating_add(vectors as i32 - peak);
            if excess <= 0 {
                continue;
            }
            let insts = blocks.iter().flat_map(|&block| &layout.insts[layout.span(block)]);
            insts
                .flat_map(|&inst| function.operands(inst))
                .for_each(|operand| named_in[operand.reg.index()] = Some(header));
            let idle = liveness.live_in(header).iter().filter(|&(reg, _)| {
                named_in[reg.index()] != Some(header) && function.class(reg).bank != Bank::Scalar
            });
            let idle: u32 = idle.map(|(_, lanes)| lanes.covered()).sum();
            reloads += flow.weight(header) * f64::from((excess as u32).saturating_sub(idle));
        }
        let parked = allocation.parked.min(vectors);
        let moves = reloads * f64::from(parked) / f64::from(vectors);
        Self { vectors: vectors - parked, parked, scalars, reloads: reloads - moves, moves }
    }

    /// `timeline` with the stores and reloads in it.
    pub(crate) fn added_to(&self, machine: &Machine, timeline: &Timeline) -> Timeline {
        let (spill, mut total) = (machine.spill, *timeline);
        let (accesses, lane_moves) =
            (ACCESSES_PER_SPILL * self.reloads, 2.0 * (f64::from(self.scalars) + self.moves));
        total.issuing += (accesses + lane_moves) * f64::from(spill.issue);
        total.stalled += self.reloads / RELOADS_PER_WAIT * f64::from(spill.latency);
        total.busy[spill.unit as usize] += accesses * f64::from(spill.busy);
        total.busy[Unit::Vector as usize] += lane_moves * f64::from(spill.issue);
        total
    }
}
