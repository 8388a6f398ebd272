//! When one wave can issue what.

use crate::{Queues, Timing, Unit};

const QUEUES: usize = Queues::all().bits().count_ones() as usize;

/// When a result, or all the inputs of an instruction, can be read.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Ready {
    /// The first cycle.
    pub cycle: u32,
    /// The same for those that come from a queue.
    loaded: u32,
    queues: Queues,
}

impl Ready {
    /// At `cycle`, and through `queues`.
    #[inline]
    pub fn new(cycle: u32, queues: Queues) -> Self {
        Self { cycle, loaded: if queues.is_empty() { 0 } else { cycle }, queues }
    }

    /// Whether arithmetic, and no load, is the last to arrive.
    #[inline]
    pub fn waits_for_arithmetic(self) -> bool {
        self.cycle > self.loaded
    }

    /// When both can be read.
    #[inline]
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self {
            cycle: self.cycle.max(other.cycle),
            loaded: self.loaded.max(other.loaded),
            queues: self.queues | other.queues,
        }
    }
}

/// A wait counts operations, so it can only say "all but the last few". These are the cycles at
/// which the operations that decide how long that takes are done.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
struct Queue {
    last: u32,
    /// The last one whose result may overtake others. Until then, every wait is for all.
    unordered: u32,
    /// The last one that may not have been issued. A wait for an earlier one cannot count on it.
    conditional: u32,
    /// The last one that has been waited for.
    awaited: u32,
}

/// The clock of one wave that runs alone, with its units and its queues of loads in flight.
///
/// A list scheduler that fills a region from the bottom runs it backwards, by the methods that end
/// in `_upward`. Cycles then count from the region's end.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[doc(alias = "SchedBoundary")]
pub struct Scoreboard {
    cycle: u32,
    units: [u32; Unit::COUNT],
    queues: [Queue; QUEUES],
}

#[inline]
fn each(queues: Queues) -> impl Iterator<Item = usize> {
    (0..QUEUES).filter(move |at| queues.bits() >> at & 1 != 0)
}

impl Scoreboard {
    /// The first cycle at which anything can issue.
    #[inline]
    pub fn cycle(&self) -> u32 {
        self.cycle
    }

    /// Lets time pass.
    #[inline]
    pub fn wait_until(&mut self, cycle: u32) {
        self.cycle = self.cycle.max(cycle);
    }

    /// The cycle from which an instruction has its `inputs`, and the waits for them are over.
    #[inline]
    pub fn ready(&self, timing: Timing, inputs: Ready) -> u32 {
        let waits = each(timing.drains | inputs.queues);
        waits.fold(inputs.cycle, |cycle, at| cycle.max(self.wait(at, timing, inputs)))
    }

    /// The cycle until which the wait on queue `at` lasts, or zero if none is needed.
    #[inline]
    fn wait(&self, at: usize, timing: Timing, inputs: Ready) -> u32 {
        let Queue { last, unordered, conditional, awaited } = self.queues[at];
        if timing.drains.bits() >> at & 1 != 0 {
            last
        } else if inputs.loaded <= awaited {
            0
        } else if unordered > awaited {
            last
        } else {
            inputs.loaded.min(last).max(conditional)
        }
    }

    /// The first cycle at which the matrix unit lets an instruction issue.
    #[inline]
    pub fn unit_free(&self, timing: Timing) -> u32 {
        if timing.matrix_cycles() > 0 { self.units[Unit::Matrix as usize] } else { 0 }
    }

    /// Issues an instruction as soon as it can. Returns that cycle, and the one of its results.
    #[inline]
    pub fn issue(&mut self, timing: Timing, inputs: Ready) -> (u32, u32) {
        let mut start = self.cycle.max(inputs.cycle).max(self.unit_free(timing));
        if !(timing.drains | inputs.queues).is_empty() {
            for at in each(timing.drains | inputs.queues) {
                let until = self.wait(at, timing, inputs);
                self.queues[at].awaited = self.queues[at].awaited.max(until);
                start = start.max(until);
            }
        }
        self.cycle = start.saturating_add(timing.issue.into());
        let mut done = start.saturating_add(timing.latency.into());
        if timing.unit.is_queued() {
            let unit = &mut self.units[timing.unit as usize];
            *unit = start.max(*unit).saturating_add(timing.busy.into());
            done = unit.saturating_add(timing.latency.into());
        } else if timing.matrix_cycles() > 0 {
            self.units[Unit::Matrix as usize] = start.saturating_add(timing.matrix_cycles());
        }
        if !timing.joins.is_empty() {
            done = each(timing.joins).fold(done, |done, at| done.max(self.queues[at].last));
            for at in each(timing.joins) {
                let queue = &mut self.queues[at];
                queue.last = done;
                if timing.unordered {
                    queue.unordered = done;
                }
            }
        }
        (start, done)
    }

    /// Passes a point where branches meet that parted at `fork`. What was issued since then may
    /// have been jumped over.
    pub fn merge(&mut self, fork: &Self) {
        for (queue, earlier) in self.queues.iter_mut().zip(fork.queues) {
            if queue.last != earlier.last {
                queue.conditional = queue.last;
            }
        }
    }

    /// Books the unit for a load whose result is `needed` that many cycles before the end, latency
    /// included. Returns that time with its share of the queue, which later loads have booked first.
    #[inline]
    pub fn book_upward(&mut self, timing: Timing, needed: u32) -> u32 {
        if !timing.unit.is_queued() || needed == 0 {
            return needed;
        }
        let unit = &mut self.units[timing.unit as usize];
        *unit = needed.max(*unit).saturating_add(timing.busy.into());
        *unit
    }

    /// The cycle from which an instruction, whose results are `needed` then, stalls nothing below.
    /// Every wait below also waits for an unordered one.
    #[inline]
    pub fn ready_upward(&self, timing: Timing, needed: u32) -> u32 {
        let queues = each(if timing.unordered { timing.joins } else { Queues::empty() });
        let waits = queues.map(|at| self.queues[at].awaited).filter(|&wait| wait > 0);
        let needed =
            waits.fold(needed, |needed, wait| needed.max(wait + u32::from(timing.latency)));
        needed.saturating_sub(timing.issue.into())
    }

    /// The first cycle at which an instruction leaves the matrix unit free for those below.
    #[inline]
    pub fn unit_free_upward(&self, timing: Timing) -> u32 {
        match (self.units[Unit::Matrix as usize], timing.matrix_cycles()) {
            (0, _) | (_, 0) => 0,
            (below, held) => (below + held).saturating_sub(timing.issue.into()),
        }
    }

    /// Puts an instruction, whose results are `needed` then, above all others. Returns its cycle.
    #[inline]
    pub fn issue_upward(&mut self, timing: Timing, needed: u32) -> u32 {
        self.wait_until(self.ready_upward(timing, needed).max(self.unit_free_upward(timing)));
        self.cycle = self.cycle.saturating_add(timing.issue.into());
        if timing.matrix_cycles() > 0 {
            self.units[Unit::Matrix as usize] = self.cycle;
        }
        self.cycle
    }

    /// Notes that the topmost instruction waits on `queues`.
    #[inline]
    pub fn await_upward(&mut self, queues: Queues) {
        each(queues).for_each(|at| self.queues[at].awaited = self.cycle);
    }
}
