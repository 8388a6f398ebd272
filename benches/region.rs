//! The time that a JIT spends on a region of 100 instructions, building included.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use wavesched::amdgpu::{Gpu, Kernel};
use wavesched::ir::{Bank, Lanes, OperandFlags, RegClass, Timing, Unit};
use wavesched::{Effort, Options, RegionBuilder, Scheduler};

const INSTRUCTIONS: u64 = 100;
const VGPR: RegClass = RegClass::new(Bank::Vector, 1);
const ALU: Timing = Timing::alu(Unit::Vector, 4, 4);
const LOAD: Timing = Timing::memory(4, 400);

/// A hash's rounds, where no order is better than the input's.
fn arithmetic(region: &mut RegionBuilder) {
    let mut state = [VGPR; 4].map(|class| region.live_in(class));
    for _ in 0..INSTRUCTIONS {
        let next = region.reg(VGPR);
        region.inst(ALU).def(next).read(state[0]).read(state[2]).push();
        state = [state[1], state[2], state[3], next];
    }
    state.into_iter().for_each(|reg| region.live_out(reg));
}

/// A dot product that waits for each pair of loads, with registers to spare.
fn stalling(region: &mut RegionBuilder) {
    let [address, sum] = [VGPR; 2].map(|class| region.live_in(class));
    for _ in 0..INSTRUCTIONS / 4 {
        let [a, b] = [VGPR; 2].map(|class| region.reg(class));
        region.inst(LOAD).def(a).read(address).loads().push();
        region.inst(LOAD).def(b).read(address).loads().push();
        region.inst(ALU).def(sum).read(sum).read(a).read(b).push();
        region.inst(ALU).def(address).read(address).push();
    }
    region.live_out(sum);
}

/// Wide loads that all come first, and so cost waves.
fn crowded(region: &mut RegionBuilder) {
    let address = region.live_in(VGPR);
    let sums = [VGPR; 4].map(|class| region.live_in(class));
    let rows =
        [RegClass::new(Bank::Vector, 4); INSTRUCTIONS as usize / 5].map(|class| region.reg(class));
    for row in rows {
        region.inst(LOAD).def(row).read(address).loads().push();
    }
    for (dword, sum) in (0..).zip(sums) {
        for row in rows {
            let (part, read) = (Lanes::dwords(dword, 1), OperandFlags::empty());
            region.inst(ALU).def(sum).read(sum).operand(row, part, read).push();
        }
        region.live_out(sum);
    }
}

fn regions(criterion: &mut Criterion) {
    let machine = Gpu::named("gfx942").expect("it is a GPU").machine(&Kernel::default());
    let mut region = RegionBuilder::new(machine);
    let mut group = criterion.benchmark_group("region");
    group.throughput(Throughput::Elements(INSTRUCTIONS));
    let builds = [arithmetic, stalling, crowded];
    for effort in [Effort::Fast, Effort::Default] {
        let scheduler = Scheduler::new(Options { effort, ..Options::default() });
        for (shape, build) in ["arithmetic", "stalling", "crowded"].into_iter().zip(builds) {
            group.bench_function(format!("{effort}/{shape}"), |bencher| {
                bencher.iter(|| {
                    build(&mut region);
                    region.schedule(&scheduler).expect("the region is well formed")
                });
            });
        }
    }
    group.finish();
}

criterion_group!(benches, regions);
criterion_main!(benches);
