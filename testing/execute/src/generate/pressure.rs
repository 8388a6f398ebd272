//! Patterns that need more registers than there are, until values are recomputed, moved or split.

use rand::seq::SliceRandom;

use super::builder::{Builder, ID, SUM, at, float};
use super::{Pattern, features, filler};
use crate::kernel::{Array, Expr, Op, Stmt, Test, Var};

pub const PATTERNS: [Pattern; 6] =
    [held_values, loop_invariants, many_arguments, work_below_branch, carried_tuples, passers_by];

/// Keeps so many registers full of loaded words around what `write` adds.
pub fn with_ballast(b: &mut Builder, registers: u32, write: impl FnOnce(&mut Builder)) {
    if registers == 0 {
        return write(b);
    }
    let buffer = b.array(Array::Plain { words: b.threads() * registers });
    let place = |tuple: u32| at(buffer, ID * registers, tuple * 4);
    let tuples: Vec<_> = (0..registers / 4).map(|tuple| b.load(place(tuple), 4)).collect();
    b.push(Stmt::Fence);
    write(b);
    b.push(Stmt::Fence);
    for (index, tuple) in (0..).zip(tuples.into_iter().rev()) {
        b.push(Stmt::Store(place(index), b.words(tuple)));
    }
}

/// Values that follow from one root, in chains of `length` whose every link is kept.
fn chains(b: &mut Builder, count: u32, length: u32) -> Vec<Var> {
    let root = b.choose(&[ID, ID, SUM]);
    let root = b.set(root + 1);
    let mut last = root;
    let links = (0..count).map(|index| {
        let from = if index % length == 0 { root } else { last };
        let word = b.word();
        last = b.set(if index % 2 == 0 { from ^ word } else { from * (word | 1) });
        last
    });
    links.collect()
}

/// Cheap values that are read before and after other work, and perhaps by only some threads.
fn held_values(b: &mut Builder) {
    let (count, length) = (b.room + b.between(0..=4) - 3, b.choose(&[1, 2, 4, 12, 24]));
    let mut values = chains(b, count, length);
    values.iter().for_each(|&value| b.fold(value));
    b.depth += 1;
    if b.one_in(2) {
        let trips = b.trips();
        b.repeat(trips, |b, _| filler(b));
    } else {
        let test = b.divergent_test();
        b.when(test, |b| {
            values.iter().step_by(3).for_each(|&value| b.fold(value));
            filler(b);
        });
    }
    b.depth -= 1;
    if b.one_in(2) {
        values.shuffle(&mut b.rng);
    }
    values.iter().for_each(|&value| b.fold(value));
}

/// Addresses or other values that a loop reads on every trip.
fn loop_invariants(b: &mut Builder) {
    let (trips, are_addresses) = (b.trips(), b.one_in(2));
    let invariants = if are_addresses {
        let pitch = b.scalar(trips);
        (0..b.room / 2).map(|row| b.set((ID ^ row) * pitch)).collect()
    } else {
        let length = b.choose(&[1, 2, 3]);
        chains(b, b.room, length)
    };
    let rows = are_addresses.then(|| b.array(Array::Input { words: b.threads() * trips }));
    let body = |b: &mut Builder, trip: Var| {
        for &invariant in &invariants {
            let value = rows.map_or(invariant, |rows| b.load(at(rows, invariant + trip, 0), 1));
            b.fold(value);
        }
    };
    if b.one_in(4) {
        b.repeat_divergently(Expr::Apply(Op::Min, vec![SUM & 3, trips.into()]), None, body);
    } else {
        b.repeat(trips, body);
    }
}

/// More kernel arguments than there are scalar registers, read in a loop.
fn many_arguments(b: &mut Builder) {
    let registers = b.choose(&[40, 48]);
    b.attribute("amdgpu-num-sgpr", registers);
    let mut arguments = Vec::new();
    for _ in 0..registers + b.between(0..=8) - 8 {
        let word = b.word();
        arguments.push(b.scalar(word));
    }
    if b.one_in(2) {
        arguments.shuffle(&mut b.rng);
    }
    let trips = b.trips();
    b.repeat(trips, |b, _| arguments.iter().for_each(|&argument| b.fold(argument)));
}

/// LLVM sinks the sums of products below a small branch, and leaves their loads above it.
fn work_below_branch(b: &mut Builder) {
    let (size, trips) = (b.kernel.group_size, b.trips());
    let (tile, progress) = (b.tile(1), b.array(Array::Plain { words: b.kernel.groups }));
    let sums = [(); 4].map(|()| b.set(0));
    b.repeat(trips, |b, trip| {
        b.store(at(tile, Expr::Thread, 0), float(SUM * (trip + 1)));
        b.lds_barrier();
        let column = b.set((Expr::Thread & 7) * 4);
        for row in 0..b.room / 4 + b.between(0..=1) {
            let loaded = b.load(at(tile, column, row * 4 % (size - 28)), 4);
            for (word, &sum) in sums.iter().enumerate() {
                let factors = [word, (word + 1) % 4].map(|word| Expr::Word(loaded, word));
                b.assign(sum, Expr::Apply(Op::Fma, [&factors[..], &[sum.into()]].concat()));
            }
        }
        b.when(Test::equal(Expr::Thread, 0), |b| b.store(at(progress, Expr::Group, 0), trip));
        b.lds_barrier();
    });
    sums.into_iter().for_each(|sum| b.fold(sum));
}

/// Three tuples that overlap in pairs around a loop, though only two are ever live.
pub fn carried_tuples(b: &mut Builder) {
    const WIDTH: u32 = 8;
    let ring = b.array(Array::Plain { words: b.threads() * WIDTH * 3 });
    let slot = |slot: u32| at(ring, ID * (WIDTH * 3), slot * WIDTH);
    let (carried, trips) = (b.input(WIDTH), b.trips());
    b.repeat(trips, |b, _| {
        let tuples = [carried, b.var(WIDTH), b.var(WIDTH), carried];
        for (step, pair) in (0..).zip(tuples.windows(2)) {
            b.push(Stmt::Load(pair[1], slot(step)));
            b.push(Stmt::Fence);
            b.push(Stmt::Store(slot(step), b.words(pair[0])));
            b.push(Stmt::Fence);
        }
    });
    b.fold_all(carried);
}

/// Loaded words that only pass through a loop, which needs their registers.
fn passers_by(b: &mut Builder) {
    let (trips, count, threads) = (b.trips(), b.room / 4 - b.between(1..=2), b.threads());
    let held: Vec<_> = (0..b.between(2..=4)).map(|_| b.input(4)).collect();
    held.iter().for_each(|&tuple| b.fold(tuple));
    let buffer = b.array(Array::Plain { words: threads * count * 4 });
    let place = |tuple: u32| at(buffer, ID * (count * 4), tuple * 4);
    let body = |b: &mut Builder, _| {
        let tuples: Vec<_> = (0..count).map(|tuple| b.load(place(tuple), 4)).collect();
        b.push(Stmt::Fence);
        for (index, tuple) in (0..).zip(tuples.into_iter().rev()) {
            b.push(Stmt::Store(place(index), b.words(tuple)));
        }
    };
    if b.one_in(3) {
        b.repeat_divergently(SUM & 3, None, body);
    } else {
        b.repeat(trips, body);
    }
    held.into_iter().for_each(|tuple| b.fold_all(tuple));
}

/// Words that the vector unit works on before and after a loop of matrix instructions.
pub fn values_around_matrices(b: &mut Builder) {
    let mut held = Vec::new();
    for _ in 0..b.between(7..=8) {
        let tuple = b.input(4);
        for word in b.words(tuple) {
            held.push(b.set(word + SUM));
            b.assign(SUM, SUM ^ (held[held.len() - 1] >> 1));
        }
    }
    features::matrix(b);
    carried_tuples(b);
    held.into_iter().rev().for_each(|value| b.fold(value));
}

/// A tile of gfx942's matrix sums, which LLVM copies within the loop.
pub fn matrix_tile(b: &mut Builder) {
    let trips = b.trips();
    let operands = b.array(Array::Input { words: (trips + 1) * 256 });
    let sums: Vec<_> = (0..b.between(4..=6)).map(|_| b.input(4)).collect();
    let rescaled = b.between(0..=2) as usize;
    b.repeat(trips, |b, trip| {
        let index = (trip * 128 + (Expr::Thread & 63)) * 2;
        let factors = [0, 128, 256].map(|offset| b.load(at(operands, index.clone(), offset), 2));
        for (index, &sum) in sums.iter().enumerate() {
            if index < rescaled {
                b.push(Stmt::Set(sum, b.words(sum).into_iter().map(|word| word * 3).collect()));
            }
            b.push(Stmt::Matrix(sum, factors[index % 3], factors[index / 3]));
        }
    });
    sums.into_iter().for_each(|tuple| b.fold_all(tuple));
}
