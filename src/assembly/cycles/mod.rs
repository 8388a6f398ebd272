//! Modelled cycles of final assembly.
//!
//! Unlike a forecast, this sees the real waits, spills, copies, pairs and hazard no-ops. Each block
//! is boiled down to the few [`events`] at which waves affect each other. The waves of one [`simd`]
//! then run those along one [`route`] through the function.

mod events;
mod route;
mod simd;
mod timing;

use wavesched_mir::MirFunction;

use super::code::Code;
use simd::Residents;
use timing::Timings;

/// The threads in a work-group whose kernel allows any number.
const USUAL_THREADS: u32 = 256;

/// The cycles of a SIMD for each wave of `assembly` that it finishes, with `waves` resident.
pub(super) fn per_wave(source: &MirFunction<'_>, assembly: &str, waves: u32) -> f64 {
    let (code, mut timings) = (Code::new(assembly), Timings::new(source));
    let blocks = code.blocks.iter().map(|block| &code.instructions[block.instructions.clone()]);
    let blocks: Vec<_> = blocks.map(|block| events::of_block(block, &mut timings)).collect();
    let route = route::through(&code.blocks);
    let program: Vec<_> = route.iter().flat_map(|&block| &blocks[block].events).copied().collect();

    let limits = source.function().machine().waves;
    let is_bounded = source.kernel().work_group_size.is_some_and(|range| range != (1, 1024));
    let group = if is_bounded { limits.group } else { USUAL_THREADS / source.gpu().wave_size() };
    let mates = group.div_ceil(limits.simds).clamp(1, waves.max(1));
    let residents = Residents { groups: (waves / mates).max(1) as usize, mates: mates as usize };
    // Scalar work rarely queues, so it only sets a floor.
    let scalar: u64 = route.iter().map(|&block| blocks[block].scalar_cycles).sum();
    simd::cycles_per_wave(&program, residents).max(scalar as f64)
}

#[cfg(test)]
mod tests;
