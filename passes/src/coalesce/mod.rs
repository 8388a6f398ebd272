//! Gives the two sides of a copy one register, where they never hold different values at once.
//!
//! LLVM has done this before scheduling. It leaves tuples that are copied dword by dword across
//! blocks, and whatever only overlapped in its own order.

mod dwords;
mod groups;

use cranelift_entity::SecondaryMap;
use tracing::debug;
use wavesched_ir::{
    Bank, Editor, Function, Inst, InstFlags, Lanes, Operand, OperandFlags, Primitive, Reg,
};

use crate::transform::LEAST_GAIN;
use crate::{Basis, Change, FunctionView, Proposal, Transform};
use dwords::DwordFacts;
use groups::Groups;

/// The dwords of the smallest matrix tile.
const LEAST_TILE: u32 = 4;

/// A copy between two vector registers.
#[derive(Clone, Copy)]
struct Move {
    position: u32,
    to: Operand,
    from: Operand,
    /// Its issue, weighted by how often it runs.
    cycles: f64,
}

/// Removes copies between vector registers, so that values that go round a loop stay in place.
#[derive(Clone, Copy, Debug)]
pub struct Coalesce(
    /// From the order of least pressure, it acts only against spills.
    pub Basis,
);

impl Transform for Coalesce {
    fn name(&self) -> &str {
        "coalesce"
    }

    fn basis(&self) -> Basis {
        self.0
    }

    fn propose(&self, view: &FunctionView<'_>, editor: &mut Editor<'_>) -> Option<Proposal> {
        let primitives = view.function.machine().primitives.as_ref()?;
        let target = match self.0 {
            Basis::LeastPressure => {
                view.targets.first().filter(|target| target.spills_otherwise)?
            }
            Basis::Leader => view.targets.last()?,
        };
        let gain =
            |saved: f64| (view.gain)(Change { waves: target.waves, issue: -saved, stalls: 0.0 });
        let pays = |saved: f64| {
            gain(saved) - gain(0.0)
                > if target.spills_otherwise { LEAST_GAIN / 3.0 } else { LEAST_GAIN }
        };
        let mut moves = moves(view);
        if !pays(moves.iter().map(|copy| copy.cycles).sum()) {
            return None;
        }
        let facts = DwordFacts::new(view, &moves)?;
        let mut groups = Groups::new(view.function, primitives, &facts);
        moves.sort_by(|a, b| b.cycles.total_cmp(&a.cycles));
        moves.iter().for_each(|copy| groups.try_to_join(&copy.to, &copy.from));
        moves.retain(|copy| groups.are_together(&copy.to, &copy.from));
        let saved = moves.iter().map(|copy| copy.cycles).sum();
        debug!(copies = moves.len(), saved, "coalesced");
        if !pays(saved) {
            return None;
        }
        rewrite(view, &groups, &moves, editor);
        Some(Proposal { waves: target.waves, values: moves.len() })
    }
}

fn moves(view: &FunctionView<'_>) -> Vec<Move> {
    let (function, mut moves) = (view.function, Vec::new());
    for block in function.blocks() {
        for position in view.layout.span(block) {
            let inst = view.layout.insts[position];
            if let Some([to, from]) = vector_copy(function, inst) {
                let cycles = view.flow.weight(block) * f64::from(function.timing(inst).issue);
                moves.push(Move { position: position as u32, to, from, cycles });
            }
        }
    }
    moves
}

/// The result and source of `inst`, if it copies whole dwords between vector registers.
fn vector_copy(function: &Function, inst: Inst) -> Option<[Operand; 2]> {
    if !function.is(inst, InstFlags::COPY) || function.primitive(inst) != Some(Primitive::Copy) {
        return None;
    }
    let sides: [Operand; 2] = function.operands(inst).try_into().ok()?;
    let is_vector = |side: &Operand| {
        let dwords = side.lanes.span();
        function.class(side.reg).bank != Bank::Scalar
            && side.lanes == Lanes::dwords(dwords.start, dwords.len() as u32)
    };
    (sides.iter().all(is_vector) && sides[1].is_read()).then_some(sides)
}

/// Whether `inst` stands for a matrix tile on a path that never needs one. Any other register's
/// tile will do there.
fn is_placeholder(function: &Function, inst: Inst) -> bool {
    function.leaves_undefined(inst)
        && function.class(function.operands(inst)[0].reg).dwords() >= LEAST_TILE
}

fn rewrite(
    view: &FunctionView<'_>,
    groups: &Groups<'_>,
    removed: &[Move],
    editor: &mut Editor<'_>,
) {
    let function = view.function;
    let mut is_removed: SecondaryMap<Inst, bool> = SecondaryMap::new();
    removed.iter().for_each(|copy| is_removed[view.layout.insts[copy.position as usize]] = true);
    let mut homes: SecondaryMap<Reg, Option<Reg>> = SecondaryMap::new();
    let mut position = 0;
    for block in function.blocks() {
        for &inst in function.insts(block) {
            for (index, old) in function.operands(inst).iter().enumerate() {
                let Some((leader, shift)) = groups.place(old.reg).filter(|_| !is_removed[inst])
                else {
                    continue;
                };
                let class = groups.class(leader);
                let reg = *homes[leader].get_or_insert_with(|| editor.add_reg(class));
                let lanes = Lanes(old.lanes.0 << (2 * shift));
                let mut flags = old.flags - (OperandFlags::DEAD | OperandFlags::KILLED);
                flags.set(OperandFlags::PARTIAL, lanes != class.lanes);
                if old.is_def() {
                    is_removed[inst] = is_placeholder(function, inst)
                        && groups.has_live_dword(leader, lanes, position);
                    let began = old.overwrites().contains(function.class(old.reg).lanes);
                    let is_alone = || !groups.has_live_dword(leader, !lanes, position + 1);
                    flags.set(OperandFlags::UNDEF, lanes != class.lanes && began && is_alone());
                }
                let new = Operand { reg, lanes, flags, ..*old };
                editor.change_operand(inst, index, |operand| *operand = new);
            }
            position += u32::from(!function.is(inst, InstFlags::DEBUG));
        }
        let kept = function.insts(block).iter().filter(|&&inst| !is_removed[inst]);
        let kept = kept.map(|&inst| with_any_banks(function, inst, editor)).collect();
        editor.arrange(block, kept);
    }
}

/// `inst`, or a plain copy in its place if it is a copy that is bound to its former banks.
fn with_any_banks(function: &Function, inst: Inst, editor: &mut Editor<'_>) -> Inst {
    match vector_copy(editor, inst) {
        Some(sides) if sides != function.operands(inst) && !function.is_plain_copy(inst) => {
            editor.add_inst(Primitive::Copy, &sides)
        }
        _ => inst,
    }
}
