//! Cuts wide scalar loads into pieces, each of which can die, spill or be loaded again alone.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavesched_ir::{
    Bank, Edit, Editor, Form, Function, Inst, InstFlags, Lanes, Operand, OperandFlags, Reg,
};

/// The dwords of a piece, unless an operand names more. A buffer descriptor has four.
const PIECE: u32 = 4;

/// Dwords of a tuple, and the register that now holds them.
type Piece = (Range<u32>, Reg);

/// A wide load's register.
struct Tuple {
    load: Inst,
    /// What the other operands name.
    named: Vec<Operand>,
}

/// Slices each wide load whose readers allow it. Returns how many there were.
pub(super) fn slice_wide_loads(function: &Function, editor: &mut Editor<'_>) -> usize {
    let Some(primitives) = &function.machine().primitives else { return 0 };
    let insts = || function.blocks().flat_map(|block| function.insts(block)).copied();
    let mut tuples: FxHashMap<Reg, Tuple> = FxHashMap::default();
    let loads: Vec<(Inst, Reg)> =
        insts().filter_map(|load| Some((load, wide_result(function, load)?))).collect();
    tuples.extend(loads.iter().map(|&(load, reg)| (reg, Tuple { load, named: Vec::new() })));
    for inst in insts().filter(|&inst| !loads.is_empty() && !function.is(inst, InstFlags::DEBUG)) {
        for operand in function.operands(inst) {
            let tuple = tuples.get_mut(&operand.reg).filter(|tuple| tuple.load != inst);
            tuple.into_iter().for_each(|tuple| tuple.named.push(*operand));
        }
    }

    let mut pieces: FxHashMap<Reg, Vec<Piece>> = FxHashMap::default();
    let mut slices: FxHashMap<Inst, SmallVec<[Inst; 4]>> = FxHashMap::default();
    for (load, reg) in loads {
        for dwords in cut(&tuples[&reg].named, function.class(reg).dwords()).into_iter().flatten() {
            let class = primitives.class(Bank::Scalar, dwords.len() as u32);
            let piece = editor.add_reg(class.expect("a machine has classes for its slices"));
            let slice = editor.clone_inst(load);
            let form = Form::Slice { first: dwords.start as u8, dwords: dwords.len() as u8 };
            editor.push(Edit::Reform { inst: slice, form });
            let lanes = editor.class(piece).lanes;
            editor.change_operand(slice, 0, |def| (def.reg, def.lanes) = (piece, lanes));
            editor.change_operands(slice, |operand| operand.flags -= OperandFlags::KILLED);
            pieces.entry(reg).or_default().push((dwords, piece));
            slices.entry(load).or_default().push(slice);
        }
    }
    for block in function.blocks().filter(|_| !slices.is_empty()) {
        let mut arranged = Vec::with_capacity(function.insts(block).len());
        for &inst in function.insts(block) {
            if let Some(slices) = slices.get(&inst) {
                arranged.extend(slices);
                continue;
            }
            editor.change_operands(inst, |operand| {
                pieces.get(&operand.reg).into_iter().for_each(|pieces| narrow(operand, pieces));
            });
            arranged.push(inst);
        }
        editor.arrange(block, arranged);
    }
    slices.len()
}

fn wide_result(function: &Function, load: Inst) -> Option<Reg> {
    let slices = function.flags(load).contains(InstFlags::SLICEABLE | InstFlags::REPEATABLE)
        && !function.is(load, InstFlags::SEQUENCED)
        && function.form(load) == Form::Original;
    let (def, inputs) = function.operands(load).split_first().filter(|_| slices)?;
    let is_whole = def.is_def() && !def.flags.contains(OperandFlags::PARTIAL);
    let is_apart = inputs.iter().all(|input| input.reg != def.reg);
    (is_whole && is_apart && def.lanes.covered() > PIECE).then_some(def.reg)
}

/// Aligned runs of dwords that each hold whole operands, and together all of them.
fn cut(named: &[Operand], dwords: u32) -> Option<SmallVec<[Range<u32>; 4]>> {
    let begins_anew = |def: &Operand| def.overwrites().covered() >= PIECE;
    if named
        .iter()
        .any(|operand| begins_anew(operand) || operand.flags.contains(OperandFlags::MEMBER))
    {
        return None;
    }
    let mut pieces = SmallVec::new();
    let mut waiting = Vec::from_iter(Some(0..dwords));
    while let Some(run) = waiting.pop() {
        let inside = named.iter().filter(|operand| run.contains(&operand.lanes.span().start));
        let middle = run.start + run.len() as u32 / 2;
        let is_low = |operand: &Operand| operand.lanes.span().end <= middle;
        let is_high = |operand: &Operand| operand.lanes.span().start >= middle;
        // A small piece sheds only what nothing names. One that is written again keeps its size, so
        // that the write stays a partial one.
        let halves = if run.len() as u32 > PIECE {
            inside.clone().all(|operand| is_low(operand) || is_high(operand))
        } else {
            run.len() > 1
                && inside.clone().all(|operand| !operand.is_def())
                && (inside.clone().all(is_low) || inside.clone().all(is_high))
        };
        match inside.clone().next() {
            Some(_) if halves => waiting.extend([middle..run.end, run.start..middle]),
            Some(_) if run.len() as u32 == dwords => return None,
            Some(_) => pieces.push(run),
            None => {}
        }
    }
    Some(pieces)
}

/// Makes `operand` name the same dwords in their piece.
fn narrow(operand: &mut Operand, pieces: &[Piece]) {
    let named = operand.lanes.span();
    let holds = |(dwords, _): &&Piece| dwords.start <= named.start && named.end <= dwords.end;
    let Some((dwords, piece)) = pieces.iter().find(holds) else { return };
    (operand.reg, operand.lanes) = (*piece, Lanes(operand.lanes.0 >> (2 * dwords.start)));
    operand
        .flags
        .set(OperandFlags::PARTIAL, operand.lanes != Lanes::dwords(0, dwords.len() as u32));
}
