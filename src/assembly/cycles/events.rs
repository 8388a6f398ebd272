//! Boils a block down to the events at which its wave meets others.
//!
//! Stalls on arithmetic results depend on no other wave, so they are worked out here, once.

use std::ops::Range;

use wavesched_ir::{Queues, Timing, Unit};

use super::timing::Timings;
use crate::assembly::code::{Counter, Instruction, number};

/// The vector instructions in one event. More make the model faster, and waves take turns less.
const RUN_LENGTH: u32 = 8;
/// The vector registers that an instruction can name.
const VGPRS: usize = 256;

/// Something that a wave does, and that depends on other waves or bears on them.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Event {
    /// Holds the vector and the matrix unit for so many cycles, and the wave for `span`.
    Compute { vector: u32, matrix: u32, span: u32 },
    /// Queues at a memory for `busy` cycles, and ends `latency` later.
    Access { unit: Unit, counters: [bool; Counter::ALL.len()], span: u16, busy: u16, latency: u16 },
    /// Stalls until no more than so many of a counter's accesses are in flight.
    Wait(Counter, u32),
    /// Tells the work-group that the wave has reached a barrier.
    Signal,
    /// Stalls until the whole work-group has done so.
    Meet,
    /// `s_setprio`.
    Priority(u32),
}

/// One block.
#[derive(Default)]
pub(super) struct Summary {
    pub events: Vec<Event>,
    /// How long it holds the scalar unit.
    pub scalar_cycles: u64,
}

pub(super) fn of_block<'a>(code: &[Instruction<'a>], timings: &mut Timings<'a>) -> Summary {
    let (summary, ready) = (Summary::default(), [0; VGPRS]);
    let mut walk = Walk { timings, summary, run: 0, now: 0, ready, transcendental_free: 0 };
    code.iter().for_each(|instruction| walk.add(instruction));
    walk.summary
}

/// A wave that runs a block alone.
struct Walk<'a, 't> {
    timings: &'t mut Timings<'a>,
    summary: Summary,
    /// The vector instructions in the last event.
    run: u32,
    now: u64,
    /// When each VGPR can be read.
    ready: [u64; VGPRS],
    transcendental_free: u64,
}

impl<'a> Walk<'a, '_> {
    fn add(&mut self, instruction: &Instruction<'a>) {
        let timing = self.timings.of(instruction.mnemonic);
        let operand = || number(instruction.operands).unwrap_or(0);
        match instruction.mnemonic {
            // These only prepare the next instruction, and take no slot of their own.
            "s_delay_alu" | "s_clause" => {}
            "s_nop" => self.idle(u32::from(timing.issue) * (operand().min(127) + 1)),
            "s_setprio" => self.push(Event::Priority(operand())),
            name if name.starts_with("s_wait") => {
                let left =
                    |counter| Some(Event::Wait(counter, instruction.leaves_in_flight(counter)?));
                self.summary.events.extend(Counter::ALL.into_iter().filter_map(left));
            }
            name if name.starts_with("s_barrier") => {
                self.summary.events.extend(instruction.signals_barrier().then_some(Event::Signal));
                let meets = matches!(name, "s_barrier" | "s_barrier_wait");
                self.summary.events.extend(meets.then_some(Event::Meet));
            }
            _ if !timing.joins.is_empty() => self.access(instruction, timing),
            _ if timing.unit == Unit::Scalar => {
                self.summary.scalar_cycles += u64::from(timing.issue);
                self.idle(timing.issue.into());
            }
            _ => self.arithmetic(instruction, timing),
        }
    }

    fn push(&mut self, event: Event) {
        self.summary.events.push(event);
        self.run = 0;
    }

    /// Lets cycles pass in which the wave holds nothing that another wants.
    fn idle(&mut self, cycles: u32) {
        self.now += u64::from(cycles);
        match self.summary.events.last_mut() {
            Some(Event::Compute { span, .. }) => *span = span.saturating_add(cycles),
            _ if cycles > 0 => self.push(Event::Compute { vector: 0, matrix: 0, span: cycles }),
            _ => {}
        }
    }

    /// Only RDNA stalls for a result. Elsewhere the code has no-ops wherever one could be late.
    fn await_inputs(&mut self, operands: &str, earliest: u64) {
        if self.timings.gpu.is_rdna() {
            let inputs = vgprs(operands).flat_map(|range| &self.ready[range]);
            self.idle((inputs.copied().fold(earliest.max(self.now), u64::max) - self.now) as u32);
        }
    }

    fn access(&mut self, instruction: &Instruction<'_>, timing: Timing) {
        let Instruction { mnemonic, operands, .. } = *instruction;
        self.await_inputs(operands, 0);
        let has_result = match mnemonic.contains("atomic") {
            true => operands.contains(" glc") || operands.contains("_RETURN"),
            false => !mnemonic.contains("store"),
        };
        let counts_apart = self.timings.gpu.is_rdna() && !has_result;
        let counters = Counter::ALL.map(|counter| match counter {
            Counter::Loads => timing.joins.contains(Queues::MEMORY) && !counts_apart,
            Counter::Stores => timing.joins.contains(Queues::MEMORY) && counts_apart,
            Counter::Local => timing.joins.contains(Queues::LOCAL),
            Counter::Scalar => timing.joins.contains(Queues::SCALAR),
        });
        let Timing { unit, issue: span, busy, latency, .. } = timing;
        // What a wave has spilled is still in a cache when it wants it back.
        let latency = if instruction.is_spill { latency / 2 } else { latency };
        self.push(Event::Access { unit, counters, span, busy, latency });
        self.now += u64::from(span);
    }

    fn arithmetic(&mut self, instruction: &Instruction<'_>, timing: Timing) {
        let Instruction { mnemonic, operands, .. } = *instruction;
        let gpu = self.timings.gpu;
        let (mut vector, mut matrix) = (u32::from(timing.issue), 0);
        // From gfx942 on, the matrix and the vector unit share their wide float hardware.
        let is_shared =
            ["gfx94", "gfx95", "gfx9-4"].iter().any(|name| gpu.name().starts_with(name));
        let is_wide = mnemonic.ends_with("_f32") || mnemonic.ends_with("_f64");
        match timing.unit {
            Unit::Matrix if gpu.is_rdna() => vector = timing.busy.into(),
            Unit::Matrix if is_shared && is_wide => {
                (vector, matrix) = (timing.busy.into(), timing.busy.into())
            }
            Unit::Matrix => matrix = timing.busy.into(),
            _ if is_shared && is_wide && mnemonic.starts_with("v_pk_") => matrix = vector,
            _ => {}
        }
        if gpu.is_rdna() {
            let has_own_unit = is_transcendental(mnemonic);
            let halves =
                || operands.split("::").map(|half| half.split_once(',').unwrap_or((half, "")));
            for (result, inputs) in halves() {
                self.await_inputs(inputs, if has_own_unit { self.transcendental_free } else { 0 });
                if mnemonic.contains("mac") || result.contains("mac") {
                    self.await_inputs(result, 0);
                }
            }
            for range in halves().flat_map(|(result, _)| vgprs(result)) {
                self.ready[range].fill(self.now + u64::from(timing.latency));
            }
            if has_own_unit {
                self.transcendental_free = self.now + u64::from(vector);
                vector = self.timings.of("v_mov_b32").issue.into();
            }
        }
        self.compute(vector, matrix);
    }

    fn compute(&mut self, cycles: u32, matrix: u32) {
        self.now += u64::from(cycles);
        match self.summary.events.last_mut() {
            // Work after a long pause starts an event, or it would hold the unit ahead of its time.
            Some(Event::Compute { vector, matrix: 0, span })
                if matrix == 0
                    && (1..RUN_LENGTH).contains(&self.run)
                    && *span <= 2 * *vector + RUN_LENGTH =>
            {
                (*vector, *span) = (*vector + cycles, *span + cycles);
            }
            _ => self.push(Event::Compute { vector: cycles, matrix, span: cycles }),
        }
        self.run += 1;
    }
}

fn is_transcendental(mnemonic: &str) -> bool {
    let name = mnemonic.split('_').nth(1).unwrap_or_default();
    matches!(name, "exp" | "log" | "rcp" | "rsq" | "sqrt" | "sin" | "cos")
        && !mnemonic.contains("f64")
}

/// The VGPRs among `operands`.
fn vgprs(operands: &str) -> impl Iterator<Item = Range<usize>> {
    let words = operands.split(|c: char| !c.is_ascii_alphanumeric() && c != '[' && c != ':');
    words.filter_map(|word| {
        let numbers = word.strip_prefix('v')?.trim_start_matches('[');
        let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
        let (first, last): (usize, usize) = (first.parse().ok()?, last.parse().ok()?);
        (first <= last && last < VGPRS).then(|| first..last + 1)
    })
}
