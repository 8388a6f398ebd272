//! The waves of one SIMD, all running one program. A work-group that ends makes room for the next.
//!
//! By Little's law, the time from one wave's end to the next is a wave's lifetime over the number
//! of residents.

use std::cmp::Reverse;
use std::collections::VecDeque;

use wavesched_ir::Unit;

use super::events::Event;
use crate::assembly::code::Counter;

/// Work-groups take turns to find memory this far away, in quarters of the usual latency. That
/// stands for their luck with the caches, and keeps them from falling into step.
const DISTANCES: [u64; 3] = [3, 4, 5];
/// The events to run in all, as far as [`GENERATIONS`] allows.
const BUDGET: usize = 60_000;
/// The fewest and the most times that each place is filled anew while lifetimes are taken.
const GENERATIONS: (usize, usize) = (1, 8);
/// The most accesses of one kind that a wave can have in flight.
const DEEPEST: u32 = 63;
/// From the last wave's arrival at a barrier until all go on.
const BARRIER_LATENCY: u64 = 16;
/// The clock of a wave that has ended, or that waits for its work-group.
const ASLEEP: u64 = u64::MAX;

/// The waves that share a SIMD.
#[derive(Clone, Copy, Debug)]
pub(super) struct Residents {
    pub groups: usize,
    /// The waves that each work-group has on this SIMD.
    pub mates: usize,
}

#[derive(Clone, Default)]
struct Wave {
    /// When it gets to its next event.
    clock: u64,
    next: usize,
    priority: u32,
    /// The barriers that it has signalled.
    signals: usize,
    /// For each counter, when the accesses in flight end, oldest first.
    in_flight: [VecDeque<u64>; Counter::ALL.len()],
}

#[derive(Clone, Default)]
struct Group {
    /// How many were launched before it.
    serial: usize,
    launched: u64,
    /// When the last of its waves so far signalled a barrier or ended.
    latest: u64,
    waves: Vec<Wave>,
}

/// When each unit has done all that it has been given.
type Units = [u64; Unit::COUNT];

/// The cycles between the ends of two waves, once the SIMD has settled.
pub(super) fn cycles_per_wave(program: &[Event], Residents { groups, mates }: Residents) -> f64 {
    let generations = BUDGET / (program.len() * groups * mates).max(1);
    let count = groups * generations.clamp(GENERATIONS.0, GENERATIONS.1);
    // The first generation starts on an empty SIMD, and does not count.
    let timed = groups..groups + count.next_multiple_of(DISTANCES.len());
    let mut residents: Vec<Group> =
        (0..groups).map(|serial| Group::new(serial, 0, mates)).collect();
    let (mut units, mut launches) = (Units::default(), groups);
    let (mut lifetimes, mut left) = (0, timed.len());
    while left > 0 {
        let bids = residents.iter().enumerate().flat_map(|(place, group)| {
            group.waves.iter().enumerate().map(move |(index, wave)| {
                let start = wave.start(program.get(wave.next), &units);
                // The higher priority issues first, and then the older wave.
                (start, Reverse(wave.priority), group.serial, place, index)
            })
        });
        let (start, _, _, place, index) = bids.min().expect("there is a wave");
        let group = &mut residents[place];
        group.advance(index, start, program, &mut units);
        // A wait concerns no other wave, and so needs no turn.
        while group.waves[index].is_at_wait(program) {
            group.advance(index, group.waves[index].clock, program, &mut units);
        }
        if group.waves.iter().all(|wave| wave.next > program.len()) {
            if timed.contains(&group.serial) {
                lifetimes += group.latest - group.launched;
                left -= 1;
            }
            *group = Group::new(launches, group.latest, mates);
            launches += 1;
        }
    }
    lifetimes as f64 / (timed.len() * groups * mates) as f64
}

impl Group {
    fn new(serial: usize, launched: u64, mates: usize) -> Self {
        let waves = vec![Wave { clock: launched, ..Wave::default() }; mates];
        Self { serial, launched, latest: launched, waves }
    }

    /// Runs the next event of one wave at `now`. Past the last, the wave ends.
    fn advance(&mut self, index: usize, now: u64, program: &[Event], units: &mut Units) {
        let wave = &mut self.waves[index];
        (wave.clock, wave.next) = (now, wave.next + 1);
        let Some(&event) = program.get(wave.next - 1) else {
            (wave.clock, self.latest) = (ASLEEP, self.latest.max(now));
            return;
        };
        match event {
            Event::Compute { vector, matrix, span } => {
                for (unit, busy) in [(Unit::Vector, vector), (Unit::Matrix, matrix)] {
                    if busy > 0 {
                        units[unit as usize] = now + u64::from(busy);
                    }
                }
                wave.clock += u64::from(span);
            }
            Event::Access { unit, counters, span, busy, latency } => {
                let free = &mut units[unit as usize];
                *free = now.max(*free) + u64::from(busy);
                let distance = DISTANCES[self.serial % DISTANCES.len()];
                let quarters = if unit == Unit::Memory { distance } else { 4 };
                let end = *free + u64::from(latency) * quarters / 4;
                for counter in Counter::ALL.into_iter().filter(|&each| counters[each as usize]) {
                    wave.in_flight[counter as usize].push_back(end);
                    wave.wait(counter, DEEPEST);
                }
                wave.clock += u64::from(span);
            }
            Event::Wait(counter, left) => wave.wait(counter, left),
            Event::Priority(priority) => wave.priority = priority,
            Event::Signal => {
                wave.signals += 1;
                self.latest = now;
                self.open_barrier(program);
            }
            Event::Meet => {
                wave.clock = ASLEEP;
                self.open_barrier(program);
                self.waves[index].clock = self.waves[index].clock.max(now);
            }
        }
    }

    /// Wakes the waves that wait at a barrier which all have signalled.
    fn open_barrier(&mut self, program: &[Event]) {
        let passed = self.waves.iter().map(|wave| wave.signals).min().unwrap_or(0);
        for wave in &mut self.waves {
            if wave.clock == ASLEEP && wave.signals <= passed && wave.next <= program.len() {
                wave.clock = self.latest + BARRIER_LATENCY;
            }
        }
    }
}

impl Wave {
    /// When it can start `event`.
    fn start(&self, event: Option<&Event>, units: &Units) -> u64 {
        let Some(&Event::Compute { vector, matrix, .. }) = event else { return self.clock };
        let free = |unit: Unit, busy: u32| if busy > 0 { units[unit as usize] } else { 0 };
        self.clock.max(free(Unit::Vector, vector)).max(free(Unit::Matrix, matrix))
    }

    fn is_at_wait(&self, program: &[Event]) -> bool {
        self.clock != ASLEEP && matches!(program.get(self.next), Some(Event::Wait(..)))
    }

    fn wait(&mut self, counter: Counter, left: u32) {
        let queue = &mut self.in_flight[counter as usize];
        let due = queue.len().saturating_sub(left as usize);
        self.clock = queue.drain(..due).fold(self.clock, u64::max);
    }
}
