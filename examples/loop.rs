//! Schedules a function with a loop: a dot product that takes four terms a trip.

use wavesched::Scheduler;
use wavesched::amdgpu::{Gpu, Kernel};
use wavesched::ir::{Bank, Block, FunctionBuilder, InstFlags, RegClass, Timing, Unit};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (vgpr, sgpr) = (RegClass::new(Bank::Vector, 1), RegClass::new(Bank::Scalar, 1));
    let load = Timing::memory(4, 400);
    let (vector, scalar) = (Timing::alu(Unit::Vector, 4, 4), Timing::alu(Unit::Scalar, 4, 4));
    let mut code = FunctionBuilder::new(Gpu::named("gfx942")?.machine(&Kernel::default()));

    // Blocks count from zero in layout order, so an edge may name one that is still to come.
    let [entry, body, exit] = [0, 1, 2].map(Block::new);
    code.edge(entry, body);
    code.edge(body, body);
    code.edge(body, exit);

    code.block();
    let (address, trips) = (code.argument(vgpr), code.argument(sgpr));
    let sum = code.reg(vgpr);
    code.inst(vector).def(sum).push();

    // There are no phis: what a loop carries is a register that it writes again.
    code.block();
    for _ in 0..4 {
        let (x, y) = (code.reg(vgpr), code.reg(vgpr));
        code.inst(load).def(x).read(address).loads().push();
        code.inst(load).def(y).read(address).loads().push();
        code.inst(vector).def(sum).read(x).read(y).read(sum).push();
    }
    code.inst(vector).def(address).read(address).push();
    code.inst(scalar).def(trips).read(trips).push();
    code.inst(scalar).read(trips).flags(InstFlags::TERMINATOR).push();

    code.block();
    code.inst(load).read(address).read(sum).stores().push();

    let outcome = Scheduler::default().run(&code.finish()?)?;
    let (before, after) = (outcome.before.cycles, outcome.after.cycles);
    println!("{}\n{after:.0} modelled cycles, down from {before:.0}", outcome.function);
    assert!(after < before);
    Ok(())
}
