//! Checks that each instruction's operands still fit it, whatever registers they now name.

use wavesched_ir::{
    Bank, Form, Function, Inst, InstFlags, Lanes, Operand, OperandFlags, PhysOperand,
};

use super::placement::{Placement, Standing};
use super::{Fault, FaultKind};

pub(super) fn check(placement: &Placement<'_>) -> Result<(), Fault> {
    let (before, after) = (placement.before.function, placement.after.function);
    for &inst in &placement.after.code {
        let origin = placement.origin(inst);
        let verdict = if placement.standing(inst) == Standing::Added {
            fits_primitive(after, inst).then_some(()).ok_or(FaultKind::Extra(origin))
        } else if before.form(origin) == after.form(inst)
            && before.operands(origin) == after.operands(inst)
            && before.phys_operands(origin) == after.phys_operands(inst)
        {
            continue;
        } else {
            compare(before, origin, after, inst)
        };
        verdict.map_err(|kind| placement.fault(inst, kind))?;
    }
    Ok(())
}

pub(super) fn is_scalar(function: &Function, operand: &Operand) -> bool {
    function.class(operand.reg).bank == Bank::Scalar
}

fn fits_primitive(function: &Function, inst: Inst) -> bool {
    function.operands(inst).iter().skip(1).all(Operand::is_read)
}

/// Whether `new` of `inst` may stand for `old` of `origin`.
fn fits(
    before: &Function,
    origin: Inst,
    old: &Operand,
    after: &Function,
    inst: Inst,
    new: &Operand,
) -> bool {
    let mut free = OperandFlags::DEAD | OperandFlags::KILLED | OperandFlags::PARTIAL;
    free.set(OperandFlags::UNDEF, old.is_def());
    let (form, class) = (after.form(inst), after.class(new.reg));
    free.set(OperandFlags::EARLY_CLOBBER, matches!(form, Form::Slice { dwords: 1, .. }));
    let has_size = match form {
        Form::Slice { first, dwords } if old.is_def() => {
            before.is(origin, InstFlags::SLICEABLE)
                && old.extent().contains(Lanes::dwords(first.into(), dwords.into()))
                && new.extent() == Lanes::dwords(0, dwords.into())
        }
        _ => old.extent() == new.extent(),
    };
    let has_bank = match (before.class(old.reg).bank, class.bank) {
        (_, is) if form == Form::Accumulating && old.flags.contains(OperandFlags::ADDEND_BANK) => {
            before.is(origin, InstFlags::REBANKABLE) && is == Bank::Accumulator
        }
        (was, is) if was == is => true,
        (Bank::Scalar, _) | (_, Bank::Scalar) => false,
        (Bank::Either, _) => true,
        _ => {
            old.flags.contains(OperandFlags::EITHER_BANK)
                || before.is(origin, InstFlags::COPY)
                || before.leaves_undefined(origin)
        }
    };
    old.flags - free == new.flags - free && class.lanes.contains(new.lanes) && has_size && has_bank
}

fn compare(before: &Function, origin: Inst, after: &Function, inst: Inst) -> Result<(), FaultKind> {
    let (old, new) = (before.operands(origin), after.operands(inst));
    let fits = |(old, new)| fits(before, origin, old, after, inst, new);
    let physical = |phys: &PhysOperand| (phys.units(), phys.flags.is_def(), phys.flags.is_read());
    if old.len() != new.len()
        || !old.iter().zip(new).all(fits)
        || !(before.phys_operands(origin).iter().map(physical))
            .eq(after.phys_operands(inst).iter().map(physical))
    {
        return Err(FaultKind::Changed(origin));
    }
    let is_bundle = before.is(origin, InstFlags::BUNDLE);
    let binding = OperandFlags::UNDEF | OperandFlags::TIED | OperandFlags::EARLY_CLOBBER;
    let pairs = || old.iter().zip(new);
    for (was, is) in pairs().filter(|(was, _)| is_bundle || was.flags.intersects(binding)) {
        for (other_was, other_is) in pairs() {
            let shared = distance(was, other_was);
            if shared == distance(is, other_is) {
                continue;
            }
            // An indexed read names the start of its tuple in this way.
            if !was.is_def() && !was.is_read() && other_was.is_read() && shared.is_some() {
                let why = "its reader also names it as `undef`, by another register";
                return Err(FaultKind::Recomputed { reg: was.reg, why });
            }
            let is_tie = (was.flags & other_was.flags).contains(OperandFlags::TIED);
            let clobbers = was.flags.contains(OperandFlags::EARLY_CLOBBER)
                && is.reg == other_is.reg
                && is.lanes.overlaps(other_is.lanes);
            if is_bundle || is_tie || clobbers {
                return Err(FaultKind::Changed(origin));
            }
        }
    }
    Ok(())
}

/// How many dwords apart two operands start, if they name one register.
fn distance(one: &Operand, other: &Operand) -> Option<u32> {
    (one.reg == other.reg).then(|| one.lanes.span().start.wrapping_sub(other.lanes.span().start))
}
