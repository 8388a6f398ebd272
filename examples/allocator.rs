//! Lets the embedder's own register allocator judge the finalists, in place of the forecast.

use wavesched::ir::{
    Bank, Block, Function, FunctionBuilder, Machine, RegClass, RegisterFile, Timing, Unit,
};
use wavesched::scheduler::{Allocator, Figures, Finalist, Scheduler};

/// The registers that this JIT keeps for itself, which the forecast knows nothing of.
const RESERVED: u32 = 6;

/// Linear scan over one block of single registers.
#[derive(Default)]
struct LinearScan {
    runs: usize,
}

impl LinearScan {
    fn registers(&mut self, function: &Function) -> u32 {
        self.runs += 1;
        let code = function.insts(Block::new(0));
        let mut ranges = vec![None; function.reg_count()];
        for (at, &inst) in code.iter().enumerate() {
            for operand in function.operands(inst) {
                ranges[operand.reg.index()].get_or_insert(at..at).end = at;
            }
        }
        let mut ranges: Vec<_> = ranges.into_iter().flatten().collect();
        ranges.sort_by_key(|range| range.start);
        // For each physical register, where its value is last read.
        let mut busy_until = Vec::new();
        for range in ranges {
            match busy_until.iter_mut().find(|end| **end <= range.start) {
                Some(end) => *end = range.end,
                None => busy_until.push(range.end),
            }
        }
        RESERVED + busy_until.len() as u32
    }
}

impl Allocator for LinearScan {
    fn measure(&mut self, finalists: &[Finalist<'_>]) -> Result<Vec<Figures>, String> {
        let figures = |finalist: &Finalist<'_>| {
            let file = &finalist.function.machine().vector;
            let needed = self.registers(finalist.function);
            // What the allocator does not measure, such as cycles, stays as forecast.
            let mut figures = finalist.forecast;
            figures.vgprs = needed.min(file.addressable);
            figures.spilled_vgprs = needed - figures.vgprs;
            figures.waves = file.waves(figures.vgprs);
            figures
        };
        Ok(finalists.iter().map(figures).collect())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (word, load) = (RegClass::new(Bank::Vector, 1), Timing::memory(1, 20));
    let (control, data) = (RegisterFile::shared(32, 8, 4), RegisterFile::shared(64, 32, 4));
    let mut code = FunctionBuilder::new(Machine::new("dsp", control, data, load));

    // The input loads all 40 terms before it adds the first.
    let (address, sum) = (code.argument(word), code.argument(word));
    let terms: Vec<_> = (0..40).map(|_| code.reg(word)).collect();
    for &term in &terms {
        code.inst(load).def(term).read(address).loads().push();
    }
    for &term in &terms {
        code.inst(Timing::alu(Unit::Vector, 1, 2)).def(sum).read(sum).read(term).push();
    }
    code.inst(load).read(address).read(sum).stores().push();

    let mut allocator = LinearScan::default();
    let outcome = Scheduler::default().run_with(&code.finish()?, &mut allocator)?;
    let (before, after) = (outcome.before, outcome.after);
    println!(
        "{} allocations: {} registers and {} spills, down from {} and {}",
        allocator.runs, after.vgprs, after.spilled_vgprs, before.vgprs, before.spilled_vgprs
    );
    assert_eq!(after.vgprs, allocator.registers(&outcome.function));
    assert!(after.spilled_vgprs < before.spilled_vgprs);
    Ok(())
}
