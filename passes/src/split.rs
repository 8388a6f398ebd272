//! Splits live ranges where the registers would suffice, but tuples leave gaps between them.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tracing::debug;
use wavesched_ir::{
    Bank, Block, Editor, Inst, InstFlags, Lanes, Operand, OperandFlags, Primitive, Primitives, Reg,
    RegClass,
};
use wavesched_pressure::{LiveRanges, Segment};

use crate::{Basis, FunctionView, Proposal, Transform, webs};

/// With no more slack than this, the trial allocation has left no gaps worth a copy.
const LEAST_SLACK: u32 = 6;
/// A dword is worth a register of its own if it outlives the rest of its tuple by this many instructions.
const LONG: usize = 24;

/// Adds copies that let the allocator pack tuples more tightly.
#[derive(Clone, Copy, Debug, Default)]
pub struct Split;

impl Transform for Split {
    fn name(&self) -> &str {
        "split"
    }

    fn basis(&self) -> Basis {
        Basis::LeastPressure
    }

    fn propose(&self, view: &FunctionView<'_>, editor: &mut Editor<'_>) -> Option<Proposal> {
        let (function, machine) = (view.function, view.function.machine());
        let primitives = machine.primitives.as_ref().filter(|_| view.slack > LEAST_SLACK)?;
        view.targets.iter().find(|target| view.pays(target, 0.0))?;
        let ranges = view.live_ranges();
        let vectors = |[_, first, second, either]: [i32; 4]| {
            machine.vector_registers((first + either) as u32, second as u32)
        };
        let profile = ranges.profile(function, view.layout).map(vectors);
        let (peak, live) = profile.enumerate().max_by_key(|&(_, live)| live)?;
        let mut within = view.targets.iter().filter(|target| live <= target.budget.vgprs);
        let target = within.next_back().filter(|target| live + view.slack > target.budget.vgprs)?;

        let costs = copy_costs(view, primitives)?;
        let (lone, cycles) = lone_dwords(view, &ranges, &costs, peak);
        let block = view.layout.block_at(peak.saturating_sub(1));
        let mut carried = carried_tuples(view, &ranges, block);
        carried.retain(|&(reg, _)| costs[reg].is_finite() && !lone.contains_key(&reg));
        let carried_dwords: u32 =
            carried.iter().map(|&(reg, _)| function.class(reg).dwords()).sum();
        let copies = cycles + view.flow.weight(block) * f64::from(carried_dwords);
        let issue = copies * f64::from(primitives.vector_copy.timing.issue);
        let values = lone.len() + carried.len();
        debug!(waves = target.waves, lone = lone.len(), carried = carried.len(), issue, "splits");
        if values == 0 || !view.pays(target, issue) {
            return None;
        }
        carried.iter().for_each(|&(reg, write)| split_at_end(block, reg, write, editor));
        let mut touched = set_apart(primitives, &lone, editor);
        touched.extend(carried.iter().map(|&(reg, _)| reg));
        webs::mend(editor, &touched);
        Some(Proposal { waves: target.waves, values })
    }
}

/// For each register, how often an operand names more than one dword of it. That is infinite
/// where copies could not stand in for it.
fn copy_costs(view: &FunctionView<'_>, primitives: &Primitives) -> Option<SecondaryMap<Reg, f64>> {
    let (function, mut costs) = (view.function, SecondaryMap::new());
    let is_plain = |class: RegClass| {
        matches!(class.bank, Bank::Vector | Bank::Either)
            && primitives.class(class.bank, class.dwords()) == Some(class)
    };
    for block in function.blocks() {
        for &inst in &view.layout.insts[view.layout.span(block)] {
            if function.is(inst, InstFlags::WHOLE_WAVE | InstFlags::UNKNOWN) {
                return None;
            }
            let is_fixed =
                function.is(inst, InstFlags::BUNDLE | InstFlags::IMMOVABLE | InstFlags::CROSS_LANE);
            for (operand, around) in (view.liveness)().operands(function, inst) {
                let lacks_value = !operand.is_def() && around.read_by(operand) != operand.lanes;
                costs[operand.reg] +=
                    if is_fixed || lacks_value || operand.flags.contains(OperandFlags::IMPLICIT) {
                        f64::INFINITY
                    } else if operand.lanes.covered() > 1 {
                        if is_plain(function.class(operand.reg)) {
                            view.flow.weight(block)
                        } else {
                            f64::INFINITY
                        }
                    } else {
                        0.0
                    };
            }
        }
    }
    Some(costs)
}

/// For each tuple: the lanes that all its `undef` writes fill, and the lanes
/// that enter the blocks that name it.
fn partly_written(view: &FunctionView<'_>) -> FxHashMap<Reg, (Lanes, Lanes)> {
    let (function, mut found) = (view.function, FxHashMap::default());
    for block in function.blocks() {
        let insts = view.layout.insts[view.layout.span(block)].iter();
        let operands = insts.flat_map(|&inst| function.operands(inst));
        for operand in operands.filter(|operand| function.class(operand.reg).dwords() > 1) {
            let (begun, crossing) = found.entry(operand.reg).or_insert((Lanes::ALL, Lanes::NONE));
            *crossing |= (view.liveness)().live_in(block).get(operand.reg);
            if operand.flags.contains(OperandFlags::DEF | OperandFlags::UNDEF) {
                *begun &= operand.lanes;
            }
        }
    }
    found
}

/// The tuples of which at most half lives through `peak`, each with those dwords, and their copies.
fn lone_dwords(
    view: &FunctionView<'_>,
    ranges: &LiveRanges,
    costs: &SecondaryMap<Reg, f64>,
    peak: usize,
) -> (FxHashMap<Reg, Lanes>, f64) {
    let (mut lone, mut copies) = (FxHashMap::default(), 0.0);
    let partly_written = partly_written(view);
    for parts in ranges.all().chunk_by(|a, b| a.reg == b.reg) {
        let (reg, class) = (parts[0].reg, view.function.class(parts[0].reg));
        let live = parts.iter().filter(|part| part.gaps().contains(&peak));
        let lanes = |part: &Segment| Lanes::dwords(part.first.into(), part.count.into());
        let named = live.clone().fold(Lanes::NONE, |all, part| all | lanes(part));
        // LLVM wants each register written on every path, so neither part may rely on the other for that.
        let is_separable = |&(begun, crossing): &(Lanes, Lanes)| {
            begun == Lanes::ALL || (begun.contains(named) && named.contains(crossing))
        };
        if named.any()
            && partly_written.get(&reg).is_none_or(is_separable)
            && 2 * named.covered() <= class.dwords()
            && (f64::MIN_POSITIVE..f64::INFINITY).contains(&costs[reg])
            && live.clone().all(|part| part.gaps().len() > LONG)
        {
            lone.insert(reg, named);
            copies += costs[reg] * f64::from(named.covered());
        }
    }
    (lone, copies)
}

/// The tuples that the loop of `block` reads, lets die and then writes there for its next trip, each
/// with that write. Such a range wraps round, and may need a place that no other can share.
fn carried_tuples(view: &FunctionView<'_>, ranges: &LiveRanges, block: Block) -> Vec<(Reg, Inst)> {
    let (function, span) = (view.function, view.layout.span(block));
    let Some(header) = view.flow.loop_header(block) else { return Vec::new() };
    let (mut carried, mut room) = (Vec::new(), view.slack);
    for position in span.clone().rev() {
        let inst = view.layout.insts[position];
        let Some((def, around)) = (view.liveness)().operands(function, inst).next() else {
            continue;
        };
        let class = function.class(def.reg);
        let lasts =
            |part: &Segment| part.start as usize <= position + 1 && part.end as usize > span.end;
        if def.is_def()
            && def.lanes == class.lanes
            && around.before.is_empty()
            && (2..=room).contains(&class.dwords())
            && (view.liveness)().live_in(header).get(def.reg) == class.lanes
            && ranges.of(def.reg).iter().any(lasts)
        {
            room -= class.dwords();
            carried.push((def.reg, inst));
        }
    }
    carried
}

/// Gives `reg` another name from `write` on, and copies that back at the end of `block`.
fn split_at_end(block: Block, reg: Reg, write: Inst, editor: &mut Editor<'_>) {
    let (mut insts, new) = (editor.insts(block).to_vec(), editor.clone_reg(reg));
    let start = insts.iter().position(|&inst| inst == write).unwrap_or_default();
    let length =
        insts[start..].iter().take_while(|&&inst| !editor.is(inst, InstFlags::IMMOVABLE)).count();
    insts[start..start + length].iter().for_each(|&inst| editor.rename(inst, reg, new));
    let sides = [reg, new].map(|side| Operand::new(side, Lanes::ALL));
    insts.insert(start + length, editor.add_inst(Primitive::Copy, &sides));
    editor.arrange(block, insts);
}

/// Keeps each of the `lone` dwords in a register of its own, which is copied for the operands that
/// name more. Returns the registers that this affects.
fn set_apart(
    primitives: &Primitives,
    lone: &FxHashMap<Reg, Lanes>,
    editor: &mut Editor<'_>,
) -> Vec<Reg> {
    let (mut homes, mut touched) = (FxHashMap::default(), Vec::new());
    for block in editor.blocks().filter(|_| !lone.is_empty()) {
        let mut arranged = Vec::with_capacity(editor.insts(block).len());
        // Where the tuple last had the same as each single register.
        let (mut agreed, mut position) = (FxHashMap::<Reg, usize>::default(), 0);
        for inst in editor.insts(block).to_vec() {
            let mut written: SmallVec<[(Reg, bool); 2]> = SmallVec::new();
            let mut copies_out: SmallVec<[Inst; 2]> = SmallVec::new();
            for index in 0..editor.operands(inst).len() {
                let old = editor.operands(inst)[index];
                let named = lone.get(&old.reg).map_or(Lanes::NONE, |&lanes| lanes & old.lanes);
                for dword in named.span().filter(|&dword| named.overlaps(Lanes::dwords(dword, 1))) {
                    let reg = *homes.entry((old.reg, dword)).or_insert_with(|| {
                        let class = primitives.class(editor.class(old.reg).bank, 1);
                        let reg = editor.add_reg(class.expect("each bank has single registers"));
                        touched.extend([old.reg, reg]);
                        reg
                    });
                    let own = Operand::new(reg, Lanes::dwords(0, 1));
                    let part = Operand::new(old.reg, Lanes::dwords(dword, 1));
                    if old.lanes.covered() == 1 {
                        editor.change_operand(inst, index, |operand| narrow(operand, reg, dword));
                        written.extend(old.is_def().then_some((reg, false)));
                    } else if old.is_def() {
                        copies_out.push(editor.add_inst(Primitive::Copy, &[own, part]));
                        written.push((reg, true));
                    } else if old.is_read()
                        && agreed.get(&reg).is_none_or(|&at| position > at + LONG / 2)
                    {
                        arranged.push(editor.add_inst(Primitive::Copy, &[part, own]));
                        agreed.insert(reg, position);
                    }
                }
            }
            for (reg, in_both) in written {
                _ = if in_both { agreed.insert(reg, position) } else { agreed.remove(&reg) };
            }
            position += usize::from(!editor.is(inst, InstFlags::DEBUG));
            arranged.push(inst);
            arranged.extend(copies_out);
        }
        editor.arrange(block, arranged);
    }
    touched
}

/// Makes `operand`, which names no more than `dword` of a tuple, name the same in the single `reg`.
fn narrow(operand: &mut Operand, reg: Reg, dword: u32) {
    (operand.reg, operand.lanes) = (reg, Lanes(operand.lanes.0 >> (2 * dword)));
    if operand.lanes == Lanes::dwords(0, 1) {
        operand.flags -= OperandFlags::PARTIAL;
        operand.flags.set(
            OperandFlags::UNDEF,
            !operand.is_def() && operand.flags.contains(OperandFlags::UNDEF),
        );
    }
}
