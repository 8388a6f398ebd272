//! Schedules a sum of eight loads, which the input order waits for one at a time.

use wavesched::amdgpu::{Gpu, Kernel};
use wavesched::ir::{Bank, RegClass, Timing, Unit};
use wavesched::{RegionBuilder, Scheduler};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let vgpr = RegClass::new(Bank::Vector, 1);
    let (load, add) = (Timing::memory(4, 400), Timing::alu(Unit::Vector, 4, 4));

    let mut region = RegionBuilder::new(Gpu::named("gfx942")?.machine(&Kernel::default()));
    let (address, sum) = (region.live_in(vgpr), region.live_in(vgpr));
    for _ in 0..8 {
        let term = region.reg(vgpr);
        region.inst(load).def(term).read(address).loads().push();
        region.inst(add).def(sum).read(sum).read(term).push();
    }
    region.live_out(sum);

    let schedule = region.schedule(&Scheduler::default())?;
    println!("{:?}", schedule.order);
    println!("{} VGPRs live, {} waves", schedule.pressure.vgprs(), schedule.after.waves);
    println!("won by {}", schedule.reason);
    assert!(schedule.after.cycles < schedule.before.cycles);
    Ok(())
}
