//! Any calls of the builder are refused, or else give a function that gets a checked schedule.
#![no_main]

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use wavesched_ir::{
    Access, Bank, Block, FunctionBuilder, Hint, InstDesc, InstFlags, Kinds, Lanes, Machine,
    Operand, OperandFlags, PhysOperand, Queues, Reg, RegClass, RegisterFile, Span, Timing, Unit,
};
use wavesched_scheduler::{Effort, Objective, Options, Scheduler, Strategy};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok((options, builder)) = calls(&mut Unstructured::new(bytes)) else { return };
    if let Ok(function) = builder.finish_as_is()
        && let Err(error) = Scheduler::new(options).run(&function)
    {
        panic!("{error}\n{function:?}");
    }
});

fn calls(dice: &mut Unstructured<'_>) -> Result<(Options, FunctionBuilder)> {
    let options = Options {
        strategy: *dice.choose(Strategy::ALL)?,
        effort: *dice.choose(Effort::ALL)?,
        objective: *dice.choose(Objective::ALL)?,
        waves: dice.arbitrary::<Option<u8>>()?.map(u32::from),
        ..Options::default()
    };
    let mut builder = FunctionBuilder::new(machine(dice)?);
    let mut regs = 0;
    while !dice.is_empty() {
        match dice.int_in_range(0..=15)? {
            0 => drop(builder.block()),
            1 => builder.edge(Block::new(dice.choose_index(6)?), Block::new(dice.choose_index(6)?)),
            2..=5 => regs = builder.reg(class(dice)?).index() + 1,
            _ => {
                let desc = description(dice)?;
                let operands = (0..dice.choose_index(5)?).map(|_| operand(dice, regs));
                let operands = operands.collect::<Result<Vec<_>>>()?;
                let phys = (0..dice.choose_index(3)?).map(|_| physical(dice));
                builder.push(&desc, &operands, &phys.collect::<Result<Vec<_>>>()?);
            }
        }
    }
    Ok((options, builder))
}

/// Mostly small, and now and then as large as it gets.
fn number(dice: &mut Unstructured<'_>, most: u16) -> Result<u16> {
    let byte: u8 = dice.arbitrary()?;
    Ok(if byte > 250 { most } else { u16::from(byte % 40).min(most) })
}

/// None to two bits.
fn bits(dice: &mut Unstructured<'_>) -> Result<u32> {
    Ok(1_u32.unbounded_shl(dice.int_in_range(0..=47)?)
        | 1_u32.unbounded_shl(dice.int_in_range(0..=47)?))
}

fn machine(dice: &mut Unstructured<'_>) -> Result<Machine> {
    let mut file = || -> Result<_> {
        let (total, addressable, waves) =
            (number(dice, u16::MAX)?, number(dice, 1024)?, number(dice, 64)?);
        let file = RegisterFile::shared(u32::from(total) * 4, addressable.into(), waves.into());
        Ok(RegisterFile {
            overhead: number(dice, 1024)?.into(),
            first_unit: dice.arbitrary::<Option<u8>>()?.map(u16::from),
            ..file
        })
    };
    let mut machine = Machine::new("fuzzed", file()?, file()?, timing(dice)?);
    (machine.unified, machine.accumulators) = (dice.arbitrary()?, number(dice, 1024)?.into());
    machine.first_accumulator_unit = dice.arbitrary::<Option<u8>>()?.map(u16::from);
    machine.domains.overlaps = dice.arbitrary::<[u8; 3]>()?.map(u64::from).into();
    Ok(machine)
}

fn class(dice: &mut Unstructured<'_>) -> Result<RegClass> {
    let bank = *dice.choose(&[Bank::Vector, Bank::Scalar, Bank::Accumulator, Bank::Either])?;
    let class = RegClass::new(bank, *dice.choose(&[1, 2, 3, 4, 16, 32])?);
    let (align, lanes) =
        (*dice.choose(&[1, 2, 3, 4, 255])?, Lanes(class.lanes.0 >> dice.choose_index(2)?));
    Ok(RegClass { align, lanes, ..class })
}

fn timing(dice: &mut Unstructured<'_>) -> Result<Timing> {
    let queues: u8 = dice.arbitrary()?;
    let units = [Unit::Vector, Unit::Scalar, Unit::Matrix, Unit::Memory, Unit::Local];
    Ok(Timing {
        issue: number(dice, u16::MAX)?,
        latency: number(dice, u16::MAX)?,
        busy: number(dice, u16::MAX)?,
        unit: *dice.choose(&units)?,
        blocks: (queues & 64 != 0).then_some(*dice.choose(&units)?),
        joins: Queues::from_bits_truncate(queues),
        drains: Queues::from_bits_truncate(queues >> 3),
        unordered: queues >> 7 != 0,
    })
}

fn description(dice: &mut Unstructured<'_>) -> Result<InstDesc> {
    let kinds = Kinds::from_bits_truncate(bits(dice)? as u16);
    let mut desc = InstDesc {
        flags: InstFlags::from_bits_truncate(bits(dice)?),
        kinds,
        timing: timing(dice)?,
        ..InstDesc::default()
    };
    match dice.int_in_range(0..=11)? {
        0..=3 => desc.flags |= InstFlags::PURE,
        4 | 5 => {
            let span =
                Span { base: 0, size: 4, offset: *dice.choose(&[0, 2, 4, i64::MIN, i64::MAX])? };
            let (stores, domain) = (dice.arbitrary()?, dice.int_in_range(0..=3)?);
            desc.access = Some(Access { stores, domain, address: Some(span), ..Access::default() });
        }
        6 => {
            let group =
                Hint::Group { kinds, size: bits(dice)?, pipeline: dice.int_in_range(0..=1)? };
            desc.hint = Some(*dice.choose(&[group, Hint::Hold(kinds), Hint::Interleave(kinds)])?);
        }
        _ => {}
    }
    Ok(desc)
}

fn flags(dice: &mut Unstructured<'_>) -> Result<OperandFlags> {
    let def = if dice.arbitrary()? { OperandFlags::DEF } else { OperandFlags::empty() };
    Ok(OperandFlags::from_bits_truncate(bits(dice)? as u16) | def)
}

fn operand(dice: &mut Unstructured<'_>, regs: usize) -> Result<Operand> {
    let lanes = Lanes(*dice.choose(&[u64::MAX, u64::MAX, 1, 2, 3, 6, 0xc, 0x33, 0xf << 60 | 1])?);
    Ok(Operand {
        lanes,
        reg: Reg::new(dice.choose_index(regs.max(1))?),
        flags: flags(dice)?,
        tag: 0,
    })
}

fn physical(dice: &mut Unstructured<'_>) -> Result<PhysOperand> {
    let (first, count) = (number(dice, u16::MAX)?, number(dice, 300)?);
    Ok(PhysOperand { first, count, flags: flags(dice)?, tag: 0 })
}
