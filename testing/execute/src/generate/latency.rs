//! Patterns whose loads could start earlier, each with a twin in which that would be wrong.

use rand::seq::SliceRandom;

use super::Pattern;
use super::builder::{Builder, ID, SUM, at};
use crate::kernel::{Address, Array, Expr, Fenced, Op, Stmt, Test, Var};

pub const PATTERNS: [Pattern; 3] = [guarded_loads, loads_behind_barriers, streaming_loop];

/// The thread whose number differs in some low bits, and which is often in the other wave.
fn partner(b: &mut Builder, of: impl Into<Expr>) -> Expr {
    of.into() ^ b.between(1..=b.kernel.group_size - 1)
}

/// The shape of a bounds check.
#[derive(Clone, Copy)]
enum Guard {
    Simple,
    /// A second test, as for a row and a column.
    Nested,
    /// The value is also worked on under the guard.
    Busy,
    /// The other threads compute a value instead.
    Else,
}

impl Guard {
    fn load(self, b: &mut Builder, value: Var, address: Address, in_bounds: Test) {
        let load = Stmt::Load(value, address);
        match self {
            Self::Simple => b.when(in_bounds, |b| b.push(load)),
            Self::Nested => {
                let limit = b.between(1..=b.kernel.group_size);
                let mut tests = [in_bounds, Test::below(Expr::Thread, b.scalar(limit))];
                tests.shuffle(&mut b.rng);
                let [outer, inner] = tests;
                b.when(outer, |b| b.when(inner, |b| b.push(load)));
            }
            Self::Busy => b.when(in_bounds, |b| {
                b.push(load);
                let scrambled = b.scramble(value);
                b.assign(value, scrambled);
            }),
            Self::Else => {
                let instead = Stmt::Set(value, vec![b.scramble(ID)]);
                b.push(Stmt::If(in_bounds, vec![load], vec![instead]));
            }
        }
    }
}

/// `index < length ? buffer[index] : 0` in a row, where the buffer ends among the indices.
fn guarded_loads(b: &mut Builder) {
    let (count, size, threads) = (b.between(3..=6), b.kernel.group_size, b.threads());
    let (stride, is_written) = (b.choose(&[1, 7, threads]), b.one_in(5));
    let stride = if is_written { threads } else { stride };
    let words = b.between(1..=threads + stride * (count - 1));
    let is_plain = is_written || b.one_in(3);
    let buffer = b.array(if is_plain { Array::Plain { words } } else { Array::Input { words } });
    let (length, tile) = (b.scalar(words), b.one_in(2).then(|| b.tile(count)));
    let guard = b.choose(&[Guard::Simple, Guard::Simple, Guard::Nested, Guard::Busy, Guard::Else]);
    for row in 0..count {
        let (index, default) = (b.set(ID + row * stride), b.choose(&[0, 0, row + 1]));
        let value = b.set(default);
        guard.load(b, value, at(buffer, index, 0), Test::below(index, length));
        match tile {
            Some(tile) => b.store(at(tile, Expr::Thread, row * size), value),
            None => b.fold(value),
        }
        if is_written && b.one_in(2) {
            let next = b.set(index + stride);
            b.when(Test::below(next, length), |b| b.store(at(buffer, next, 0), SUM));
        }
    }
    if let Some(tile) = tile {
        b.lds_barrier();
        let other = partner(b, Expr::Thread);
        for row in 0..count {
            let value = b.load(at(tile, other.clone(), row * size), 1);
            b.fold(value);
        }
    }
}

/// Stages that exchange values across a barrier, and then load a weight that nothing writes.
fn loads_behind_barriers(b: &mut Builder) {
    let (stages, size, threads) = (b.between(2..=4), b.kernel.group_size, b.threads());
    let words = stages * threads;
    let weights = if b.one_in(4) { Array::Plain { words } } else { Array::Input { words } };
    let weights = b.array(weights);
    let (exchange, own, pitch) = match b.between(0..=5) {
        0 => (b.array(Array::Output { words }), ID.into(), threads),
        1 => (b.array(Array::Plain { words }), ID.into(), threads),
        _ => (b.tile(stages), Expr::Thread, size),
    };
    let reuses_row = b.one_in(3);
    let barrier = |b: &mut Builder| {
        if pitch == size { b.lds_barrier() } else { b.push(Stmt::Barrier(Fenced::All)) }
    };
    for stage in 0..stages {
        let row = if reuses_row { 0 } else { stage * pitch };
        b.store(at(exchange, own.clone(), row), SUM);
        barrier(b);
        let other = partner(b, own.clone());
        let value = b.load(at(exchange, other, row), 1);
        let weight = b.load(at(weights, ID, stage * threads), 1);
        b.fold(value * weight);
        if reuses_row {
            barrier(b);
        } else if b.one_in(4) {
            b.push(Stmt::Fence);
        }
    }
}

/// A loop that loads, waits and works. Its buffer ends with the last trip, and is empty without one.
pub fn streaming_loop(b: &mut Builder) {
    let (trips, width, threads) = (b.trips(), b.choose(&[1, 1, 2, 4]), b.threads());
    let (pitch, variant) = (threads * width, b.between(0..=11));
    let words = trips * pitch;
    let feeds_itself = variant == 0;
    let stream = b.array(if feeds_itself {
        Array::Plain { words: words + pitch }
    } else {
        Array::Input { words }
    });
    let index = |trip: Var| trip * pitch + ID * width;
    let work = |b: &mut Builder, trip: Var| {
        let loaded = b.load(at(stream, index(trip), 0), width);
        b.fold_all(loaded);
        for _ in 0..b.between(4..=10) {
            let scrambled = b.scramble(SUM);
            b.assign(SUM, scrambled);
        }
    };
    match variant {
        0 => {
            let next = b.array(Array::Alias { of: stream, offset: pitch });
            b.repeat(trips, |b, trip| {
                work(b, trip);
                b.store(at(next, index(trip), 0), SUM);
            });
        }
        1 | 5 => {
            let own_trips = Expr::Apply(Op::Min, vec![SUM & 7, b.scalar(trips).into()]);
            b.repeat_divergently(own_trips, None, work);
        }
        2 => {
            // Only the early exit keeps this loop inside its buffer.
            let (most, last) = (b.scalar(if trips == 0 { 0 } else { 9 }), b.scalar(trips));
            let left = b.set(last);
            b.repeat_divergently(most.into(), Some(Test::equal(left, 0)), |b, trip| {
                work(b, trip);
                b.assign(left, left - 1);
            });
        }
        3 | 4 => b.repeat(trips, work),
        6 => {
            // Threads stride over a buffer whose length is no multiple of the pitch.
            let words = (words + width).saturating_sub(b.between(1..=threads) * width);
            b.kernel.arrays.insert(stream, Array::Input { words });
            let steps = b.scalar(words / width) + (threads - 1) - ID;
            b.repeat_divergently(steps >> threads.ilog2(), None, work);
        }
        7 => {
            // The load is guarded, and the last trip is past the end for some threads.
            let words = words.saturating_sub(b.between(0..=threads) * width);
            b.kernel.arrays.insert(stream, Array::Input { words });
            let length = b.scalar(words);
            b.repeat(trips, |b, trip| b.when(Test::below(index(trip), length), |b| work(b, trip)));
        }
        _ => {
            let tile = b.tile(width);
            b.repeat(trips, |b, trip| {
                let loaded = b.load(at(stream, index(trip), 0), width);
                b.push(Stmt::Store(at(tile, Expr::Thread * width, 0), b.words(loaded)));
                b.lds_barrier();
                for _ in 0..b.between(2..=5) {
                    let other = partner(b, Expr::Thread) * width + b.between(0..=width - 1);
                    let value = b.load(at(tile, other, 0), 1);
                    b.assign(SUM, SUM * (SUM + 1) + SUM + value);
                }
                b.lds_barrier();
            });
        }
    }
}

/// Values that go round a loop through copies, until the old ones are read while a load is in flight.
pub fn overlapping_generations(b: &mut Builder) {
    let (trips, threads) = (b.trips(), b.threads());
    let stream = b.array(Array::Input { words: trips * threads });
    let carried: Vec<_> = (0..b.between(4..=8)).map(|index| b.set(SUM + index)).collect();
    b.repeat(trips, |b, trip| {
        let loaded = b.load(at(stream, trip * threads + ID, 0), 1);
        let next: Vec<_> = carried.iter().map(|&old| b.set(old * 5 + loaded)).collect();
        carried.iter().for_each(|&old| b.fold(old));
        carried.iter().zip(next).for_each(|(&old, new)| b.assign(old, new));
    });
    carried.into_iter().for_each(|value| b.fold(value));
}
