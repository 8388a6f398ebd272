//! Writes a stage into its loop.

use rustc_hash::{FxHashMap, FxHashSet};
use wavesched_ir::{
    Bank, Block, Editor, Function, Inst, Lanes, Operand, OperandFlags, PhysOperand, Primitive,
    Primitives, Reg,
};

use super::copier::Copier;
use super::shape::body_end;
use super::stage::Stage;
use super::trip::{Trip, dwords, written_units};

/// `None`, with edits that are of no use, if a load would have to overwrite what is still needed.
pub(super) fn rewrite(trip: &Trip<'_>, stage: &Stage, editor: &mut Editor<'_>) -> Option<()> {
    let primitives = trip.function.machine().primitives.as_ref()?;
    let (first, _) = copy_loads(trip, stage, Copier::default(), editor);
    let (mut top, chosen) = advance(trip, stage, primitives, editor);
    let (next, fills) = copy_loads(trip, stage, chosen, editor);
    let places = places(editor, &next, &fills)?;
    let at = |place| next.iter().zip(&places).filter(move |it| *it.1 == place).map(|it| *it.0);
    top.extend(at(Place::Top));

    let erased: FxHashSet<Inst> = stage.erased.iter().map(|&at| trip.inst(at)).collect();
    for &block in &trip.body.spine {
        let kept = editor.insts(block).iter().copied().filter(|inst| !erased.contains(inst));
        editor.arrange(block, std::mem::take(&mut top).into_iter().chain(kept).collect());
    }
    append(editor, trip.shape.preheader, first);
    for (trace, &block) in trip.body.trace_ends.iter().enumerate() {
        append(editor, block, at(Place::EndOf(trace)).collect());
    }
    Some(())
}

/// Returns the clones, and of those that fill a register the trace at whose end they can.
fn copy_loads(
    trip: &Trip<'_>,
    stage: &Stage,
    mut copier: Copier,
    editor: &mut Editor<'_>,
) -> (Vec<Inst>, FxHashMap<Inst, usize>) {
    let mut fills = FxHashMap::default();
    for position in &stage.loads.positions {
        let trace = stage.fills.get(position);
        let in_place = |reg| trace.is_some() || stage.taken_over.contains(&reg);
        let clone = copier.copy(trip, *position, in_place, editor);
        fills.extend(trace.map(|&trace| (clone, trace)));
    }
    (copier.code, fills)
}

/// Code for the top of the loop that gives each carried value of the stage its next value, or in the
/// last trip its present one. The copier knows where they are.
fn advance(
    trip: &Trip<'_>,
    stage: &Stage,
    primitives: &Primitives,
    editor: &mut Editor<'_>,
) -> (Vec<Inst>, Copier) {
    let (mut step, mut chosen, mut mask) = (Copier::default(), Copier::default(), None);
    for &position in &stage.step.positions {
        step.copy(trip, position, |_| false, editor);
    }
    for (&reg, &carried) in &stage.loads.carried {
        let is_scalar = editor.class(reg).bank == Bank::Scalar;
        for lanes in selectable_parts(carried, is_scalar) {
            let next = Operand::new(step.holder(reg, lanes, editor), lanes);
            let now = Operand::new(reg, lanes);
            let (if_set, if_clear) =
                if trip.shape.repeats_if_set { (next, now) } else { (now, next) };
            let def = Operand { flags: OperandFlags::DEF, ..now };
            let result = chosen.write(def, stage.taken_over.contains(&reg), editor);
            let select = if is_scalar {
                editor.add_inst(Primitive::Select, &[result, if_set, if_clear])
            } else {
                let mask = *mask.get_or_insert_with(|| {
                    let mask = Operand::new(editor.add_reg(primitives.mask), Lanes::ALL);
                    step.code.push(editor.add_inst(Primitive::ConditionMask, &[mask]));
                    mask
                });
                editor.add_inst(Primitive::ThreadSelect, &[result, if_clear, if_set, mask])
            };
            step.code.push(select);
        }
    }
    (step.code, chosen)
}

/// Dwords, or of a scalar aligned pairs where there are any.
fn selectable_parts(lanes: Lanes, is_scalar: bool) -> impl Iterator<Item = Lanes> {
    dwords(lanes).filter_map(move |dword| {
        let pair = Lanes::dwords(dword & !1, 2);
        match is_scalar && lanes.contains(pair) {
            true => (dword % 2 == 0).then_some(pair),
            false => Some(Lanes::dwords(dword, 1)),
        }
    })
}

/// Where in the loop an instruction of the next trip stands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Top,
    EndOf(usize),
    Anywhere,
}

/// Puts each fill at the end of its trace, and the rest of `code` as late as that allows. Flags are
/// sure to be free only at the top of the loop.
fn places(
    function: &Function,
    code: &[Inst],
    fills: &FxHashMap<Inst, usize>,
) -> Option<Vec<Place>> {
    let flags: FxHashSet<usize> =
        code.iter().flat_map(|&inst| written_units(function, inst)).collect();
    let mut places = vec![Place::Anywhere; code.len()];
    // For each register, the first place where later code names it, and where it writes it.
    let mut later: FxHashMap<Reg, [Place; 2]> = FxHashMap::default();
    for (&inst, place) in code.iter().zip(&mut places).rev() {
        let operands = function.operands(inst).iter().filter(|it| it.is_def() || it.is_read());
        let bounds = operands.clone().filter_map(|operand| {
            let [named, written] = *later.get(&operand.reg)?;
            Some(if operand.is_def() { named } else { written })
        });
        let mut units = function.phys_operands(inst).iter().flat_map(PhysOperand::units);
        let own = fills.get(&inst).map(|&trace| Place::EndOf(trace));
        *place = match units.any(|unit| flags.contains(&unit)) {
            true => Place::Top,
            false => bounds.chain(own).min()?,
        };
        if own.is_some_and(|own| own != *place) {
            return None;
        }
        for operand in operands {
            let [named, written] = later.entry(operand.reg).or_insert([Place::Anywhere; 2]);
            *named = (*named).min(*place);
            if operand.is_def() {
                *written = (*written).min(*place);
            }
        }
    }
    Some(places)
}

fn append(editor: &mut Editor<'_>, block: Block, code: Vec<Inst>) {
    let (body, branch) = editor.insts(block).split_at(body_end(editor, block));
    editor.arrange(block, [body, &code, branch].concat());
}
