//! Evaluates thousands of variants of a kernel on a thread pool of your own, as an autotuner would.

use std::sync::Arc;

use wavesched::amdgpu::{Gpu, Kernel};
use wavesched::ir::{Bank, RegClass, Timing, Unit};
use wavesched::rayon::{ThreadPoolBuilder, prelude::*};
use wavesched::{Effort, Options, RegionBuilder, Scheduler};

const VGPR: RegClass = RegClass::new(Bank::Vector, 1);

/// One step of a matrix product with a tile of `rows` by `columns` sums.
fn outer_product(region: &mut RegionBuilder, rows: usize, columns: usize, latency: u16) {
    let address = region.live_in(VGPR);
    let mut load = |_| {
        let value = region.reg(VGPR);
        region.inst(Timing::memory(4, latency)).def(value).read(address).loads().push();
        value
    };
    let loaded: Vec<_> = (0..rows + columns).map(&mut load).collect();
    for &a in &loaded[..rows] {
        for &b in &loaded[rows..] {
            let sum = region.live_in(VGPR);
            region.inst(Timing::alu(Unit::Vector, 4, 4)).def(sum).read(sum).read(a).read(b).push();
            region.live_out(sum);
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let machine = Arc::new(Gpu::named("gfx942")?.machine(&Kernel::default()));
    let scheduler = Scheduler::new(Options { effort: Effort::Fast, ..Options::default() });
    let tiles: Vec<_> =
        (1..=12).flat_map(|rows| (1..=12).map(move |columns| (rows, columns))).collect();
    let latencies: Vec<u16> = (100..=800).step_by(50).collect();
    let variants: Vec<_> = tiles
        .iter()
        .flat_map(|&tile| latencies.iter().map(move |&latency| (tile, latency)))
        .collect();

    // Threads share the scheduler. Each builder is used again and again.
    let evaluate = |region: &mut RegionBuilder, &((rows, columns), latency): &_| {
        outer_product(region, rows, columns, latency);
        region.schedule(&scheduler).map(|best| best.after.cycles / (rows * columns) as f64)
    };
    let new_builder = || RegionBuilder::new(Arc::clone(&machine));
    let pool = ThreadPoolBuilder::new().num_threads(4).build()?;
    let costs: Result<Vec<f64>, _> =
        pool.install(|| variants.par_iter().map_init(new_builder, evaluate).collect());

    let costs = costs?;
    let means =
        costs.chunks(latencies.len()).map(|costs| costs.iter().sum::<f64>() / costs.len() as f64);
    let (cost, tile) = means.zip(tiles).min_by(|a, b| a.0.total_cmp(&b.0)).ok_or("no variant")?;
    println!("{} regions: the best tile is {tile:?}, at {cost:.1} cycles a sum", variants.len());
    Ok(())
}
