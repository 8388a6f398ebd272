//! Building a region.

use wavesched::RegionBuilder;
use wavesched::ir::{Access, Bank, InstFlags, Lanes, OperandFlags, Reg, RegClass, Span};

use crate::call::{Failure, WaveschedStatus, WaveschedText, array, choice, create, given, guard};
use crate::machine::{WaveschedMachine, WaveschedTiming};

/// Straight-line code under construction.
pub struct WaveschedRegion(pub(crate) RegionBuilder);

/// Where a register lives.
#[repr(C)]
pub enum WaveschedBank {
    /// SGPRs.
    Scalar,
    /// VGPRs.
    Vector,
    /// AGPRs.
    Accumulator,
}

/// The shape of a virtual register, and whether it is live at the region's ends.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct WaveschedRegister {
    /// A `WaveschedBank`.
    pub bank: u32,
    /// Its size: 1 to 32.
    pub dwords: u8,
    /// Its first physical register is a multiple of this. Zero means any.
    pub align: u8,
    /// It holds a value when the region starts.
    pub live_in: bool,
    /// Code after the region reads it.
    pub live_out: bool,
}

/// A read or a write of a register.
#[repr(C)]
pub struct WaveschedOperand {
    /// The number that `wavesched_region_add_register` gave it.
    pub reg: u32,
    /// It writes. An instruction that reads and writes a register has two operands for it.
    pub writes: bool,
    /// The write happens before the instruction has read its inputs.
    pub early_clobber: bool,
    /// The first dword named.
    pub first_dword: u8,
    /// The number of dwords named. Zero means the whole register.
    pub dwords: u8,
}

/// What orders an instruction besides its registers.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub enum WaveschedEffect {
    /// Nothing.
    None,
    /// It reads memory.
    Load,
    /// It writes memory.
    Store,
    /// It keeps its order with loads, stores and other barriers.
    Barrier,
    /// Nothing moves across it.
    Boundary,
}

/// One instruction. Fields that do not apply are zero.
#[repr(C)]
pub struct WaveschedInstruction {
    /// What it costs.
    pub timing: WaveschedTiming,
    /// The registers that it names.
    pub operands: *const WaveschedOperand,
    /// How many there are: at most 1024.
    pub operand_count: usize,
    /// A `WaveschedEffect`.
    pub effect: u32,
    /// The allocation that a load or store stays within. Different numbers never overlap, and zero
    /// may overlap any.
    pub object: u32,
    /// The first byte that it reaches within `object`.
    pub offset: i64,
    /// The number of bytes. Zero means that the place within `object` is unknown.
    pub size: u32,
    /// A bit for each condition flag or other special register that it reads. You choose the bits.
    pub flags_read: u16,
    /// A bit for each that it writes.
    pub flags_written: u16,
}

/// An empty region for `machine`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesched_region_new(
    machine: Option<&WaveschedMachine>,
    result: *mut *mut WaveschedRegion,
    error: *mut *mut WaveschedText,
) -> WaveschedStatus {
    let new = || Ok(WaveschedRegion(RegionBuilder::new(given(machine, "machine")?.0.clone())));
    unsafe { create(result, error, new) }
}

/// Adds a register. Their numbers count from zero, so `number` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesched_region_add_register(
    region: Option<&mut WaveschedRegion>,
    shape: WaveschedRegister,
    number: *mut u32,
    error: *mut *mut WaveschedText,
) -> WaveschedStatus {
    unsafe {
        guard(error, || {
            let region = &mut given(region, "region")?.0;
            let banks = [Bank::Scalar, Bank::Vector, Bank::Accumulator];
            let bank = choice(&banks, shape.bank, "WaveschedBank")?;
            if !(1..=32).contains(&shape.dwords) {
                return Err(Failure::argument("a register has 1 to 32 dwords"));
            }
            let class = RegClass { align: shape.align.max(1), ..RegClass::new(bank, shape.dwords) };
            let reg = if shape.live_in { region.live_in(class) } else { region.reg(class) };
            if shape.live_out {
                region.live_out(reg);
            }
            if !number.is_null() {
                number.write(reg.index() as u32);
            }
            Ok(())
        })
    }
}

/// Appends an instruction. Their numbers count from zero. Scheduling checks its registers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesched_region_add_instruction(
    region: Option<&mut WaveschedRegion>,
    instruction: Option<&WaveschedInstruction>,
    error: *mut *mut WaveschedText,
) -> WaveschedStatus {
    unsafe {
        guard(error, || {
            let instruction = given(instruction, "instruction")?;
            if instruction.operand_count > 1024 {
                return Err(Failure::argument("an instruction has at most 1024 operands"));
            }
            let operands = array(instruction.operands, instruction.operand_count, "operands")?;
            push(&mut given(region, "region")?.0, instruction, operands)
        })
    }
}

fn push(
    region: &mut RegionBuilder,
    instruction: &WaveschedInstruction,
    operands: &[WaveschedOperand],
) -> Result<(), Failure> {
    use WaveschedEffect::{Barrier, Boundary, Load, Store};
    let &WaveschedInstruction { object, offset, size, flags_read, flags_written, .. } = instruction;
    let effects = [WaveschedEffect::None, Load, Store, Barrier, Boundary];
    let effect = choice(&effects, instruction.effect, "WaveschedEffect")?;
    let mut inst = region.inst(instruction.timing.timing()?);
    inst = match effect {
        WaveschedEffect::None => inst,
        Load | Store => inst.access(Access {
            stores: effect == Store,
            object: (object != 0).then_some(object),
            pointer: (object != 0 && size != 0).then_some(Span { base: object, size, offset }),
            ..Access::default()
        }),
        Barrier => inst.flags(InstFlags::BARRIER),
        Boundary => inst.flags(InstFlags::BOUNDARY),
    };
    for operand in operands {
        let lanes = match operand.dwords {
            0 => Lanes::ALL,
            dwords => Lanes::dwords(operand.first_dword.into(), dwords.into()),
        };
        let mut flags = OperandFlags::empty();
        flags.set(OperandFlags::DEF, operand.writes);
        flags.set(OperandFlags::EARLY_CLOBBER, operand.writes && operand.early_clobber);
        inst = inst.operand(Reg::new(operand.reg as usize), lanes, flags);
    }
    for (bits, flags) in [(flags_read, OperandFlags::empty()), (flags_written, OperandFlags::DEF)] {
        let units = (0..16).filter(|unit| bits >> unit & 1 != 0);
        inst = units.fold(inst, |inst, unit| inst.phys(unit, flags));
    }
    inst.push();
    Ok(())
}

/// Frees a region.
#[unsafe(no_mangle)]
pub extern "C" fn wavesched_region_free(region: Option<Box<WaveschedRegion>>) {
    drop(region);
}
