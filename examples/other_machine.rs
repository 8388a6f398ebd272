//! Schedules for a small signal processor, and interprets both orders to show that they agree.

use wavesched::ir::{Access, Bank, Machine, Reg, RegClass, RegisterFile, Span, Timing, Unit};
use wavesched::{RegionBuilder, Scheduler};

const WORD: RegClass = RegClass::new(Bank::Vector, 1);
const CELLS: usize = 16;

/// The JIT's own instructions. wavesched never sees them.
#[derive(Clone, Copy)]
enum Op {
    Load { to: Reg, cell: usize },
    Store { from: Reg, cell: usize },
    MultiplyAdd { to: Reg, a: Reg, b: Reg, c: Reg },
}

fn describe(op: Op, region: &mut RegionBuilder) {
    let access = |cell: usize, stores| {
        let address = Some(Span { base: 0, size: 4, offset: 4 * cell as i64 });
        Access { stores, address, ..Access::default() }
    };
    let (memory, multiply) = (Timing::memory(1, 20), Timing::alu(Unit::Vector, 1, 3));
    let inst = match op {
        Op::Load { to, cell } => region.inst(memory).def(to).access(access(cell, false)),
        Op::Store { from, cell } => region.inst(memory).read(from).access(access(cell, true)),
        Op::MultiplyAdd { to, a, b, c } => region.inst(multiply).def(to).read(a).read(b).read(c),
    };
    inst.push();
}

/// The memory after `code` has run. Register 0 starts as `gain`.
fn interpret(code: impl Iterator<Item = Op>, gain: u32) -> [u32; CELLS] {
    let mut memory = std::array::from_fn(|cell| cell as u32 + 1);
    let mut regs = std::collections::HashMap::from([(Reg::new(0), gain)]);
    for op in code {
        match op {
            Op::Load { to, cell } => _ = regs.insert(to, memory[cell]),
            Op::Store { from, cell } => memory[cell] = regs[&from],
            Op::MultiplyAdd { to, a, b, c } => {
                regs.insert(to, regs[&a].wrapping_mul(regs[&b]).wrapping_add(regs[&c]));
            }
        }
    }
    memory
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Two threads share 24 data registers, of which one may name 16. A spill is a memory access.
    let (control, data) = (RegisterFile::shared(16, 8, 2), RegisterFile::shared(24, 16, 2));
    let mut region = RegionBuilder::new(Machine::new("dsp", control, data, Timing::memory(1, 20)));

    // An echo, in place: x[n] += gain * x[n - 4]. Each step reads what an earlier one stored.
    let gain = region.live_in(WORD);
    let mut code = Vec::new();
    for cell in 4..CELLS {
        let [now, earlier, sum] = [WORD; 3].map(|class| region.reg(class));
        code.extend([
            Op::Load { to: now, cell },
            Op::Load { to: earlier, cell: cell - 4 },
            Op::MultiplyAdd { to: sum, a: gain, b: earlier, c: now },
            Op::Store { from: sum, cell },
        ]);
    }
    code.iter().for_each(|&op| describe(op, &mut region));

    let schedule = region.schedule(&Scheduler::default())?;
    let scheduled = schedule.order.iter().map(|inst| code[inst.index()]);
    assert_eq!(interpret(scheduled, 3), interpret(code.iter().copied(), 3));
    assert!(schedule.after.cycles < schedule.before.cycles);
    let (before, after) = (schedule.before.cycles, schedule.after.cycles);
    println!("the same results in {after:.0} modelled cycles, down from {before:.0}");
    Ok(())
}
