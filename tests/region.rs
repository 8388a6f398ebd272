//! The API for hand-built regions.

use std::sync::Arc;

use proptest::prelude::*;
use wavesched::amdgpu::{Arg, Class, Gpu, Instruction, Kernel, Lowering, Opcode, SubReg};
use wavesched::ir::{
    Bank, BuildError, Inst, InstFlags, Lanes, Machine, OperandFlags, Reg, RegClass, Timing, Unit,
};
use wavesched::{Effort, Options, Reason, RegionBuilder, RegionError, Scheduler, Strategy};

const VGPR: RegClass = RegClass::new(Bank::Vector, 1);
const ADD: Timing = Timing::alu(Unit::Vector, 4, 4);

fn gfx942() -> Arc<Machine> {
    let kernel = Kernel { work_group_size: Some((256, 256)), ..Kernel::default() };
    Arc::new(Gpu::named("gfx942").unwrap().machine(&kernel))
}

#[test]
fn an_empty_region_has_an_empty_order() {
    let schedule = RegionBuilder::new(gfx942()).schedule(&Scheduler::default()).unwrap();
    assert_eq!((schedule.order, schedule.reason), (vec![], Reason::InputKept));
}

#[test]
fn values_that_pass_through_cost_waves() {
    let mut region = RegionBuilder::new(gfx942());
    for _ in 0..200 {
        let passing = region.live_in(VGPR);
        region.live_out(passing);
    }
    let result = region.reg(VGPR);
    region.inst(ADD).def(result).push();
    region.live_out(result);
    let schedule = region.schedule(&Scheduler::default()).unwrap();
    assert_eq!((schedule.pressure.vgprs(), schedule.after.waves), (201, 2));
}

#[test]
fn pure_instructions_move_and_are_never_copied() {
    let mut region = RegionBuilder::new(gfx942());
    let constants: Vec<Reg> = (0..300).map(|_| region.reg(VGPR)).collect();
    for &constant in &constants {
        region.inst(ADD).def(constant).flags(InstFlags::PURE).push();
    }
    for &constant in constants.iter().chain(&constants) {
        region.inst(ADD).read(constant).stores().push();
    }
    let mut order = region.schedule(&Scheduler::default()).unwrap().order;
    order.sort_unstable();
    assert_eq!(order, (0..900).map(Inst::new).collect::<Vec<_>>());
}

#[test]
fn the_pressure_is_that_of_the_new_order() {
    let schedule = |strategy| {
        let mut region = RegionBuilder::new(gfx942());
        let terms: Vec<Reg> = (0..150).map(|_| region.reg(VGPR)).collect();
        let sum = region.live_in(VGPR);
        terms.iter().for_each(|&term| _ = region.inst(ADD).def(term).push());
        terms.iter().for_each(|&term| _ = region.inst(ADD).def(sum).read(sum).read(term).push());
        region.live_out(sum);
        let schedule = region.schedule(&Scheduler::new(Options { strategy, ..Options::default() }));
        schedule.map(|it| (it.pressure.vgprs(), it.after.waves, it.reason)).unwrap()
    };
    assert_eq!(schedule(Strategy::Source), (151, 3, Reason::InputKept));
    assert_eq!(schedule(Strategy::MinReg), (2, 8, Reason::MoreWaves));
}

#[test]
fn mistakes_are_named() {
    let (mut region, scheduler) = (RegionBuilder::new(gfx942()), Scheduler::default());
    let (inst, stranger) = (Inst::new(0), Reg::new(7));

    let reg = region.reg(VGPR);
    region.inst(ADD).def(reg).read(reg).push();
    assert_eq!(region.schedule(&scheduler), Err(RegionError::ReadBeforeWrite { inst, reg }));

    let reg = region.reg(VGPR);
    region.live_out(reg);
    assert_eq!(region.schedule(&scheduler), Err(RegionError::NeverWritten(reg)));

    region.live_out(stranger);
    assert_eq!(region.schedule(&scheduler), Err(RegionError::NeverWritten(stranger)));

    region.inst(ADD).def(stranger).push();
    let unknown = BuildError::UnknownRegister { inst, reg: stranger };
    assert_eq!(region.schedule(&scheduler), Err(unknown.into()));

    let reg = region.reg(RegClass::new(Bank::Vector, 0));
    assert_eq!(region.schedule(&scheduler), Err(BuildError::BadClass(reg).into()));
}

#[test]
fn a_recycled_lowering_builds_the_same_function() {
    let (gpu, kernel) = (Gpu::named("gfx1100").unwrap(), Kernel::default());
    let build = |mut code: Lowering, blocks| {
        for value in 0..blocks {
            let block = code.block();
            code.edge(block, block);
            let reg = code.reg(Class::named("vgpr_32").unwrap());
            let args =
                &[Arg::Virtual(reg, SubReg::WHOLE, OperandFlags::DEF), Arg::Immediate(value)];
            let opcode = Opcode::named("V_MOV_B32_e32").unwrap();
            code.push(&Instruction { opcode, no_fp_except: false, args, memory: &[] });
        }
        code.finish().unwrap()
    };
    let spent = build(Lowering::new(&Gpu::named("gfx906").unwrap(), &kernel), 5);
    let recycled = build(Lowering::recycling(spent, &gpu, &kernel), 3);
    assert_eq!(format!("{recycled:?}"), format!("{:?}", build(Lowering::new(&gpu, &kernel), 3)));
}

/// The latency, the register written and its dword (or all), those read, and what else it does.
type Sketch = (u16, (usize, u32), Vec<usize>, u8);
const REGS: usize = 24;

fn sketches() -> impl proptest::strategy::Strategy<Value = Vec<Sketch>> {
    let reads = prop::collection::vec(0..REGS, 0..4);
    prop::collection::vec((0..500_u16, (0..REGS, 0..8_u32), reads, 0..12_u8), 0..40)
}

/// One sketch in a few hundred instructions names lanes that its register lacks.
fn build(region: &mut RegionBuilder, sketches: &[Sketch]) {
    let banks = [Bank::Vector, Bank::Scalar, Bank::Vector, Bank::Accumulator];
    let regs: Vec<Reg> =
        (0..REGS).map(|n| region.live_in(RegClass::new(banks[n % 4], 4))).collect();
    for (latency, (def, dword), reads, kind) in sketches {
        let lanes = if *dword < 4 || *latency < 5 { Lanes::dwords(*dword, 1) } else { Lanes::ALL };
        let inst =
            region.inst(Timing::memory(4, *latency)).operand(regs[*def], lanes, OperandFlags::DEF);
        let inst = reads.iter().fold(inst, |inst, &read| inst.read(regs[read]));
        match kind {
            0 => inst.stores().push(),
            1..4 => inst.loads().push(),
            4 => inst.phys(0, OperandFlags::DEF).push(),
            5 => inst.phys(0, OperandFlags::empty()).push(),
            6 => inst.flags(InstFlags::BOUNDARY).push(),
            _ => inst.push(),
        };
    }
    regs.iter().step_by(3).for_each(|&reg| region.live_out(reg));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: proptest::test_runner::RngSeed::Fixed(5),
        ..ProptestConfig::default()
    })]

    #[test]
    fn reuse_changes_no_result(regions in prop::collection::vec(sketches(), 2..6)) {
        let scheduler = Scheduler::new(Options { effort: Effort::Fast, ..Options::default() });
        let mut reused = RegionBuilder::new(gfx942());
        for sketches in regions {
            let mut fresh = RegionBuilder::new(gfx942());
            build(&mut fresh, &sketches);
            build(&mut reused, &sketches);
            let result = fresh.schedule(&scheduler);
            prop_assert!(matches!(result, Ok(_) | Err(RegionError::Malformed(_))), "{result:?}");
            prop_assert_eq!(reused.schedule(&scheduler), result);
        }
    }
}
