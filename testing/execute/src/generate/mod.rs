//! Seeded, race-free kernels, put together from patterns.
//!
//! Compiling them is the cost of a run, so they are small. Tight limits give them their pressure.

mod builder;
mod features;
mod latency;
mod pressure;

use rand::seq::{IndexedRandom, SliceRandom};

use crate::kernel::{Array, Expr, Gpu, Kernel};
use builder::{Builder, ID, SUM, at};

/// Writes a few statements, and folds their results into the sum.
type Pattern = fn(&mut Builder);

/// The kernel for `seed`, the same on every platform. Even seeds are for gfx942.
pub fn kernel(seed: u64) -> Kernel {
    let gpu = if seed.is_multiple_of(2) { Gpu::Gfx942 } else { Gpu::Gfx1100 };
    let (attributes, arrays, scalars, tuples, body) = Default::default();
    let b = &mut Builder::new(Kernel {
        seed,
        gpu,
        group_size: 2 * gpu.wave_size() as u32,
        groups: 2,
        attributes,
        lean_inputs: true,
        preloaded: 0,
        arrays,
        scalars,
        tuples,
        body,
    });
    let results = b.array(Array::Output { words: b.threads() });
    b.assign(ID, Expr::Group * b.kernel.group_size + Expr::Thread);
    let first = b.input(1);
    b.assign(SUM, first);

    match (gpu, b.between(0..=9)) {
        (Gpu::Gfx942, 0..=2) => short_of_first_bank(b),
        (Gpu::Gfx942, 3..=5) | (Gpu::Gfx1100, 0..=6) => short_of_registers(b),
        _ => waiting_for_memory(b),
    }
    b.store(at(results, ID, 0), SUM);
    b.kernel.clone()
}

fn short_of_registers(b: &mut Builder) {
    let mut patterns: Vec<_> = pressure::PATTERNS.sample(&mut b.rng, 2).copied().collect();
    if b.one_in(3) {
        patterns.push(b.choose(&latency::PATTERNS));
    } else {
        patterns.push(pressure::carried_tuples);
    }
    let is_gfx942 = b.kernel.gpu == Gpu::Gfx942;
    let has_accumulators = is_gfx942 && b.one_in(4);
    if is_gfx942 && !has_accumulators {
        b.attribute("amdgpu-agpr-alloc", 0);
    }
    let registers = if b.one_in(6) && !has_accumulators {
        b.attribute("amdgpu-waves-per-eu", if is_gfx942 { "8,8" } else { "16,16" });
        if is_gfx942 { 64 } else { 96 }
    } else {
        // On gfx942 LLVM doubles the number, and gives half to the accumulators if there are any.
        let registers = b.choose(&[24, 24, 32]);
        let halves = if is_gfx942 && !has_accumulators { 2 } else { 1 };
        b.attribute("amdgpu-num-vgpr", registers / halves);
        registers
    };
    pressure::with_ballast(b, registers - b.room, |b| write(b, patterns));
}

/// The registers suffice only together with gfx942's accumulators.
fn short_of_first_bank(b: &mut Builder) {
    b.attribute("amdgpu-num-vgpr", 32);
    let patterns = vec![b.choose(&latency::PATTERNS), pressure::values_around_matrices, filler];
    write(b, patterns);
}

fn waiting_for_memory(b: &mut Builder) {
    b.kernel.lean_inputs = !b.one_in(4);
    if b.kernel.gpu == Gpu::Gfx942 && b.one_in(4) {
        b.kernel.preloaded = b.between(1..=3) as usize;
    }
    let mut patterns: Vec<_> = latency::PATTERNS.sample(&mut b.rng, 2).copied().collect();
    patterns.extend(features::PATTERNS.sample(&mut b.rng, 2));
    patterns.push(match b.kernel.gpu {
        Gpu::Gfx942 => pressure::matrix_tile,
        Gpu::Gfx1100 => latency::overlapping_generations,
    });
    write(b, patterns);
    let stream = latency::streaming_loop;
    write(b, vec![stream, stream, latency::overlapping_generations]);
}

fn write(b: &mut Builder, mut patterns: Vec<Pattern>) {
    patterns.shuffle(&mut b.rng);
    for pattern in patterns {
        pattern(b);
    }
}

/// A little work of any kind that the threads at this place may do.
fn filler(b: &mut Builder) {
    let mut patterns: Vec<Pattern> = vec![features::arithmetic];
    if b.depth < 2 {
        patterns.extend::<[Pattern; 4]>([
            features::branches,
            features::divergent_loop,
            features::overlapping_pointers,
            features::cross_lane,
        ]);
    }
    b.depth += 1;
    b.choose(&patterns)(b);
    b.depth -= 1;
}
