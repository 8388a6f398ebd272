//! Shrinks registers that are only ever named in pieces.

use smallvec::SmallVec;
use wavesched_ir::{Function, Inst, Lanes, OperandFlags, Reg, RegClass};

/// Replaces each register that code never names whole with the smallest that holds its pieces, and
/// returns how many there were.
///
/// Given a class and the pieces, `narrow` returns the new class and the number of lanes by which the
/// pieces shift down, or `None` to leave the register alone.
pub fn rewrite_partial_regs(
    function: &mut Function,
    narrow: impl Fn(RegClass, &[Lanes]) -> Option<(RegClass, u32)>,
) -> usize {
    let insts: Vec<Inst> =
        function.blocks().flat_map(|block| function.insts(block)).copied().collect();
    let pieces = pieces(function, &insts);
    let replace = |(index, pieces): (usize, &Pieces)| {
        let pieces = pieces.as_deref().filter(|pieces| !pieces.is_empty())?;
        let (class, shift) = narrow(function.class(Reg::new(index)), pieces)?;
        Some((function.add_reg(class), class.lanes, shift))
    };
    let replacements: Vec<_> = pieces.iter().enumerate().map(replace).collect();
    for inst in insts {
        for operand in function.operands_mut(inst) {
            let Some((reg, whole, shift)) = replacements[operand.reg.index()] else { continue };
            // A debug operand may name what code does not. It then gets all of the new register.
            let is_piece =
                pieces[operand.reg.index()].iter().flatten().any(|&p| p == operand.lanes);
            operand.reg = reg;
            operand.lanes = if is_piece { Lanes(operand.lanes.0 >> shift) } else { whole };
            if operand.lanes == whole {
                operand.flags -= OperandFlags::PARTIAL;
                if operand.is_def() {
                    operand.flags -= OperandFlags::UNDEF;
                }
            }
        }
    }
    replacements.iter().flatten().count()
}

/// The pieces by which code names a register. `None` once it names the whole.
type Pieces = Option<SmallVec<[Lanes; 2]>>;

fn pieces(function: &Function, insts: &[Inst]) -> Vec<Pieces> {
    let mut all = vec![Some(SmallVec::new()); function.reg_count()];
    let operands = insts.iter().flat_map(|&inst| function.operands(inst));
    for operand in operands.filter(|operand| !operand.flags.contains(OperandFlags::DEBUG)) {
        match &mut all[operand.reg.index()] {
            whole if !operand.flags.contains(OperandFlags::PARTIAL) => *whole = None,
            Some(pieces) if !pieces.contains(&operand.lanes) => pieces.push(operand.lanes),
            _ => {}
        }
    }
    all
}
