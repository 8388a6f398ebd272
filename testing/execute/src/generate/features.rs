//! Patterns for what a schedule must leave intact: control flow, aliasing, frames, calls and lanes.

use super::builder::{Builder, ID, SUM, at};
use super::{Pattern, filler};
use crate::kernel::{Array, CrossLane, Expr, Gpu, Stmt, Test};

pub const PATTERNS: [Pattern; 11] = [
    arithmetic,
    branches,
    divergent_loop,
    overlapping_pointers,
    cross_lane,
    matrix,
    atomics,
    store_before_back_edge,
    far_lds,
    frames,
    calls,
];

pub fn arithmetic(b: &mut Builder) {
    let outer = b.pool.len();
    for _ in 0..b.between(3..=8) >> b.depth.min(1) {
        let value = b.operation();
        let value = b.set(value);
        b.pool.push(value);
    }
    // The constant keeps a value that equals the sum from cancelling it.
    for value in b.pool.split_off(outer) {
        let scrambled = b.scramble(value);
        b.fold(scrambled);
    }
}

pub fn branches(b: &mut Builder) {
    let is_uniform = b.one_in(4);
    let test = if is_uniform { Test::equal(Expr::Group, 1) } else { b.divergent_test() };
    let shared = b.operation();
    let shared = b.set(shared);
    b.pool.push(shared);
    let then = b.block(!is_uniform, filler);
    let otherwise = if b.one_in(2) { b.block(!is_uniform, filler) } else { Vec::new() };
    b.push(Stmt::If(test, then, otherwise));
    b.pool.pop();
    b.fold(shared * 3);
}

/// Its counter is a scalar inside, and differs between threads afterwards.
pub fn divergent_loop(b: &mut Builder) {
    let (trips, last) = (b.any() & 3, b.set(0));
    let until = b.one_in(2).then(|| Test::equal(SUM & 3, 0));
    let counter = b.repeat_divergently(trips, until, |b, trip| {
        let scrambled = b.scramble(trip);
        b.assign(last, scrambled + Expr::Thread);
        b.fold(trip);
        filler(b);
    });
    b.fold(counter);
    b.fold(last);
}

/// Loads and stores through two pointers, which may be equal, a row apart or unrelated.
pub fn overlapping_pointers(b: &mut Builder) {
    let threads = b.threads();
    let first = b.array(Array::Plain { words: 3 * threads });
    let second = match b.between(0..=2) {
        2 => Array::Plain { words: 2 * threads },
        rows => Array::Alias { of: first, offset: rows * threads },
    };
    let second = b.array(second);
    for step in 0..b.between(3..=6) {
        let address = at(b.choose(&[first, second]), ID, b.between(0..=1) * threads);
        if step % 2 == 0 {
            b.store(address, SUM + step);
        } else {
            let value = b.load(address, 1);
            b.fold(value * 5);
        }
    }
}

pub fn cross_lane(b: &mut Builder) {
    let last = b.kernel.gpu.wave_size() as u32 - 1;
    for _ in 0..b.between(1..=3) {
        let all = [
            CrossLane::First,
            CrossLane::CountOdd,
            CrossLane::Lane(b.between(0..=last)),
            CrossLane::RowShift(b.between(1..=15)),
            CrossLane::Butterfly(b.between(1..=last)),
        ];
        let how = b.choose(if b.divergent { &all[..2] } else { &all });
        let (result, value) = (b.var(1), b.any());
        let value = b.scramble(value);
        b.push(Stmt::CrossLane(result, how, value));
        b.fold(result);
    }
}

pub fn matrix(b: &mut Builder) {
    // On gfx1100 both halves of a wave must hold the same operands.
    let (width, lanes) = if b.kernel.gpu == Gpu::Gfx942 { (2, 64) } else { (4, 16) };
    let (sum, trips) = (b.input(2 * width), b.trips());
    let operands = b.array(Array::Input { words: 2 * trips * lanes * width });
    b.repeat(trips, |b, trip| {
        let index = (trip * (2 * lanes) + (Expr::Thread & (lanes - 1))) * width;
        let [left, right] =
            [0, lanes * width].map(|to| b.load(at(operands, index.clone(), to), width));
        b.push(Stmt::Matrix(sum, left, right));
        if b.one_in(2) {
            b.push(Stmt::Set(sum, b.words(sum).into_iter().map(|word| word * 3).collect()));
        }
        b.push(Stmt::Matrix(sum, right, left));
    });
    b.fold_all(sum);
}

fn atomics(b: &mut Builder) {
    let (bins, tile) = (b.array(Array::Plain { words: 8 + b.threads() }), b.tile(1));
    b.store(at(tile, Expr::Thread, 0), ID);
    b.lds_barrier();
    b.push(Stmt::AtomicAdd(None, at(tile, SUM & 15, 0), SUM.into()));
    b.push(Stmt::AtomicAdd(None, at(bins, SUM & 7, 0), SUM.into()));
    let old = b.var(1);
    b.push(Stmt::AtomicAdd(Some(old), at(bins, ID, 8), SUM.into()));
    b.lds_barrier();
    let (total, new) = (b.load(at(tile, Expr::Thread & 15, 0), 1), b.load(at(bins, ID, 8), 1));
    b.fold(total + old * new);
}

/// A loop that starts with a barrier and ends with an LDS store. LLVM 22 drops the wait between them.
fn store_before_back_edge(b: &mut Builder) {
    let (tile, trips) = (b.tile(1), b.between(2..=4));
    b.store(at(tile, Expr::Thread, 0), SUM);
    b.lds_barrier();
    b.repeat(trips, |b, _| {
        b.lds_barrier();
        let value = b.load(at(tile, Expr::Thread ^ (b.kernel.group_size - 1), 0), 1);
        b.fold(value);
        b.lds_barrier();
        b.store(at(tile, Expr::Thread, 0), SUM * 3);
    });
}

/// A store and a load that overlap at byte 32,768, where a signed offset would change its sign.
fn far_lds(b: &mut Builder) {
    const MIDDLE: u32 = 8192;
    let lds = b.array(Array::LaunchLds { words: MIDDLE + 4 * b.kernel.group_size });
    b.attribute("wavesched-launch-lds", b.kernel.launch_lds());
    let (pair, one) = (b.input(2), b.scalar(1));
    let index = b.set(Expr::Thread * 4 + one);
    b.push(Stmt::Store(at(lds, index, MIDDLE - 1), b.words(pair)));
    b.push(Stmt::Opaque);
    let value = b.load(at(lds, index, MIDDLE), 1);
    b.fold(value * Expr::LaunchLds + Expr::Groups);
}

/// Stack objects of mixed alignment, reached both by constant and by computed indices.
fn frames(b: &mut Builder) {
    let mut objects = Vec::new();
    for (words, align) in [(b.choose(&[40, 1025, 1100]), 4), (b.between(61..=67), 4), (64, 16)] {
        let (object, index) = (b.array(Array::Stack { words, align }), b.between(0..=3));
        objects.push((object, b.scalar(index)));
        b.store(at(object, 0, index), SUM + words);
    }
    for (object, index) in objects {
        let value = b.load(at(object, index, 0), 1);
        b.fold(value * 7);
    }
}

/// Values live across a callee that overwrites registers, and memory that its caller reads.
fn calls(b: &mut Builder) {
    let (buffer, width) = (b.array(Array::Plain { words: b.threads() }), b.choose(&[1, 4]));
    let (held, before) = (b.input(width), b.load(at(buffer, ID, 0), 1));
    b.fold_all(held);
    let body = b.block(false, |b| {
        b.pool = vec![SUM, ID];
        arithmetic(b);
        b.store(at(buffer, ID, 0), SUM);
        if !b.one_in(4) {
            b.push(Stmt::ClobberV40);
        }
    });
    let call = Stmt::Call { result: SUM, inputs: vec![SUM, ID], body, norecurse: !b.one_in(4) };
    if b.one_in(3) {
        let test = b.divergent_test();
        b.when(test, |b| b.push(call));
    } else {
        b.push(call);
    }
    let after = b.load(at(buffer, ID, 0), 1);
    b.fold(before * after);
    b.fold_all(held);
}
