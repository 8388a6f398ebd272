//! One hand-built region in, one order out.

use std::sync::Arc;

use crate::ir::{
    Block, BuildError, Function, FunctionBuilder, Inst, InstBuilder, InstDesc, InstFlags, Lanes,
    Liveness, Machine, Operand, OperandFlags, Reg, RegClass, Timing,
};
use crate::pressure::{Pressure, region_pressures};
use crate::scheduler::{Figures, Obstacle, Outcome, Reason, Scheduler};

/// Work on one instruction may be quadratic in its operands, so a region's ends are several.
const OPERANDS_AT_AN_END: usize = 16;

/// Why a region was not scheduled.
#[derive(Clone, PartialEq, Eq, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RegionError {
    /// An instruction, a class or the machine is malformed.
    #[error(transparent)]
    Malformed(#[from] BuildError),
    /// An instruction reads a register that holds no value.
    #[error("{inst} reads {reg}, which is neither live-in nor written before it")]
    ReadBeforeWrite {
        /// The reader.
        inst: Inst,
        /// The register.
        reg: Reg,
    },
    /// A register that holds no value is said to be live-out.
    #[error("{0} is live-out, but neither live-in nor written")]
    NeverWritten(Reg),
    /// The scheduler failed.
    #[error(transparent)]
    Schedule(#[from] crate::scheduler::Error),
}

/// A checked order of a region's instructions.
#[derive(Clone, PartialEq, Debug)]
#[non_exhaustive]
pub struct Schedule {
    /// Each instruction once. Their ids count from zero in the order in which they were pushed.
    pub order: Vec<Inst>,
    /// The most registers that are live at once in this order.
    pub pressure: Pressure,
    /// The forecast for the input order.
    pub before: Figures,
    /// The forecast for this order: waves, allocated registers, spills and modelled cycles.
    pub after: Figures,
    /// Why it won.
    pub reason: Reason,
    /// What made it: `input`, a built-in step, or the name of your heuristic or strategy.
    pub source: Arc<str>,
    /// What stands in the way, if a wave count was asked for and missed.
    pub obstacle: Option<Obstacle>,
}

/// Builds and schedules straight-line code, one region after another, in the same memory.
///
/// See the [tutorial](crate::tutorials::_1_region). For code with branches, or to have values
/// recomputed, give a [`FunctionBuilder`]'s function to [`Scheduler::run`].
#[derive(Debug)]
pub struct RegionBuilder {
    machine: Arc<Machine>,
    code: FunctionBuilder,
    live_in: Vec<Operand>,
    live_out: Vec<Operand>,
    written: Vec<bool>,
}

impl RegionBuilder {
    /// An empty region for `machine`.
    pub fn new(machine: impl Into<Arc<Machine>>) -> Self {
        let machine = machine.into();
        let code = FunctionBuilder::new(Arc::clone(&machine));
        Self { machine, code, live_in: Vec::new(), live_out: Vec::new(), written: Vec::new() }
    }

    /// A new register, which the region writes before it reads it.
    pub fn reg(&mut self, class: RegClass) -> Reg {
        self.written.push(false);
        self.code.reg(class)
    }

    /// A new register, which holds a value when the region starts.
    pub fn live_in(&mut self, class: RegClass) -> Reg {
        let reg = self.reg(class);
        self.written[reg.index()] = true;
        self.live_in.push(whole(reg, OperandFlags::DEF));
        reg
    }

    /// Says that code after the region reads `reg`. A value that only passes through is live-in too.
    pub fn live_out(&mut self, reg: Reg) {
        self.live_out.push(whole(reg, OperandFlags::empty()));
    }

    /// Starts the next instruction. Mistakes are reported by [`schedule`](Self::schedule).
    pub fn inst(&mut self, timing: Timing) -> InstBuilder<'_> {
        self.code.inst(timing)
    }

    /// The best order that `scheduler` finds. Whatever the result, the builder is then empty.
    pub fn schedule(&mut self, scheduler: &Scheduler) -> Result<Schedule, RegionError> {
        let result = self.finish().and_then(|(function, count)| {
            let outcome = scheduler.run(&function);
            self.code = FunctionBuilder::recycling(function, Arc::clone(&self.machine));
            Ok(Schedule::new(outcome?, count))
        });
        self.live_in.clear();
        self.live_out.clear();
        self.written.clear();
        result
    }

    /// The region between boundaries that write its live-ins and read its live-outs, and the number
    /// of its own instructions.
    fn finish(&mut self) -> Result<(Function, usize), RegionError> {
        let fresh = FunctionBuilder::new(Arc::clone(&self.machine));
        let mut code = std::mem::replace(&mut self.code, fresh);
        let flags = InstFlags::BOUNDARY | InstFlags::META;
        let end = InstDesc { flags, timing: Timing::FREE, ..InstDesc::default() };
        let count = code.push(&end, &[], &[]).index();
        let unknown = self.live_out.iter().find(|read| read.reg.index() >= self.written.len());
        if let Some(read) = unknown {
            return Err(RegionError::NeverWritten(read.reg));
        }
        let entries = self.live_in.chunks(OPERANDS_AT_AN_END);
        let entry_count = entries.len();
        for operands in self.live_out.chunks(OPERANDS_AT_AN_END).chain(entries) {
            code.push(&end, operands, &[]);
        }
        let mut function = code.finish_as_is()?;
        function.insts_mut(Block::new(0)).rotate_right(entry_count);

        for inst in (0..count).map(Inst::new) {
            // An order cannot say that a value is recomputed.
            function.remove_flags(inst, InstFlags::PURE | InstFlags::REPEATABLE);
            let operands = function.operands(inst);
            if let Some(reg) = self.unwritten(operands) {
                return Err(RegionError::ReadBeforeWrite { inst, reg });
            }
            for def in operands.iter().filter(|operand| operand.is_def()) {
                self.written[def.reg.index()] = true;
            }
        }
        match self.unwritten(&self.live_out) {
            Some(reg) => Err(RegionError::NeverWritten(reg)),
            None => Ok((function, count)),
        }
    }

    fn unwritten(&self, operands: &[Operand]) -> Option<Reg> {
        let mut reads = operands.iter().filter(|operand| operand.is_read()).map(|read| read.reg);
        reads.find(|reg| !self.written[reg.index()])
    }
}

fn whole(reg: Reg, flags: OperandFlags) -> Operand {
    Operand { lanes: Lanes::ALL, reg, flags, tag: 0 }
}

impl Schedule {
    /// The first `count` instructions of `outcome` are the caller's.
    fn new(outcome: Outcome, count: usize) -> Self {
        let Outcome { mut function, before, after, reason, regions, obstacle, .. } = outcome;
        let peaks = region_pressures(&function, &Liveness::new(&function), &function.regions());
        let pressure = peaks.iter().fold(Pressure::default(), |most, region| most.max(region.max));
        let mut order = std::mem::take(function.insts_mut(Block::new(0)));
        order.retain(|inst| inst.index() < count);
        let mut sources = regions.into_iter().map(|region| region.source);
        let source = sources.find(|source| &**source != "input").unwrap_or_else(|| "input".into());
        Self { order, pressure, before, after, reason, source, obstacle }
    }
}
