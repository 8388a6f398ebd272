//! What the C++ side has to change to turn a function into its schedule.

use std::collections::BTreeMap;
use std::ops::Range;

use wavesched::amdgpu::{Class, Lowering, Opcode, explicit_operands};
use wavesched::ir::{
    self, Bank, Block, Form, Function, Inst, InstFlags, Operand, OperandFlags, Reg,
};
use wavesched::scheduler::Outcome;

use crate::bridge::{
    Edit, FormChange, NONE, NewInst, NewOperand, NewReg, OperandChange, Preference, RegionChange,
};

const LIVENESS: OperandFlags =
    OperandFlags::UNDEF.union(OperandFlags::DEAD).union(OperandFlags::KILLED);

/// What becomes of an instruction of the input.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Stays,
    /// It has left its region, and has not been seen in another.
    Erased,
    Moves,
}

/// The net effect of an outcome's edits. It owns the arrays of an [`Edit`].
#[derive(Default)]
pub(crate) struct Changes {
    new_regs: Vec<NewReg<'static>>,
    new_insts: Vec<NewInst<'static>>,
    new_operands: Vec<NewOperand>,
    erased: Vec<u32>,
    moved: Vec<u32>,
    operands: Vec<OperandChange>,
    forms: Vec<FormChange<'static>>,
    regions: Vec<RegionChange>,
    order: Vec<u32>,
    preferences: Vec<Preference>,
    /// The C++ side numbers new instructions as they are placed, and not as they were made.
    numbers: BTreeMap<Inst, u32>,
}

impl Changes {
    /// `outcome` is a schedule of `before`, whose instructions are numbered in layout order.
    pub fn new(before: &Function, outcome: &Outcome) -> Self {
        let after = &outcome.function;
        let new_regs = (before.reg_count()..after.reg_count()).map(Reg::new);
        let changes = Self {
            new_regs: new_regs.map(|reg| new_reg(after, reg)).collect(),
            preferences: outcome.preferred.iter().filter_map(|&at| preference(after, at)).collect(),
            ..Self::default()
        };
        let fates = vec![Fate::Stays; before.inst_count()];
        let mut is_arranged = vec![false; before.blocks().len()];
        let mut is_rewritten = vec![false; after.inst_count()];
        for edit in &outcome.edits {
            if let ir::Edit::Arrange { block, .. } = edit {
                is_arranged[block.index()] = true;
            } else if let Some(inst) = edit.rewritten() {
                is_rewritten[inst.index()] = true;
            }
        }
        let mut collector =
            Collector { before, after, fates, is_rewritten: &is_rewritten, changes };
        let is_changed = |&block: &Block| {
            is_arranged[block.index()]
                || after.insts(block).iter().any(|inst| is_rewritten[inst.index()])
        };
        before.blocks().filter(is_changed).for_each(|block| collector.block(block));
        collector.finish()
    }

    /// The number that the C++ side has for `inst` of the outcome.
    pub fn number(&self, inst: Inst) -> u32 {
        self.numbers.get(&inst).copied().unwrap_or(inst.index() as u32)
    }

    pub fn as_edit(&self) -> Edit<'_> {
        Edit {
            new_regs: self.new_regs[..].into(),
            new_insts: self.new_insts[..].into(),
            new_operands: self.new_operands[..].into(),
            erased: self.erased[..].into(),
            moved: self.moved[..].into(),
            operands: self.operands[..].into(),
            forms: self.forms[..].into(),
            regions: self.regions[..].into(),
            order: self.order[..].into(),
            preferences: self.preferences[..].into(),
        }
    }
}

struct Collector<'a> {
    before: &'a Function,
    after: &'a Function,
    fates: Vec<Fate>,
    is_rewritten: &'a [bool],
    changes: Changes,
}

impl Collector<'_> {
    fn finish(self) -> Changes {
        let Self { fates, changes, .. } = self;
        let with = |wanted| (0..).zip(&fates).filter(move |pair| *pair.1 == wanted).map(|p| p.0);
        Changes {
            erased: with(Fate::Erased).collect(),
            moved: with(Fate::Moves).collect(),
            ..changes
        }
    }

    /// Cuts `block` at the boundaries that have kept their place among the others.
    fn block(&mut self, block: Block) {
        let (old, new) = (self.before.insts(block), self.after.insts(block));
        let first = old.first().map_or(0, |inst| inst.index());
        let (mut rest, mut start) = (first..first + old.len(), 0);
        for (position, &inst) in new.iter().enumerate() {
            if self.after.is(inst, InstFlags::IMMOVABLE) && rest.contains(&inst.index()) {
                self.region(block, rest.start..inst.index(), &new[start..position], Some(inst));
                self.note_operands(inst, inst.index());
                (rest.start, start) = (inst.index() + 1, position + 1);
            }
        }
        self.region(block, rest, &new[start..], None);
    }

    /// Puts `new` where the instructions `old` were.
    fn region(&mut self, block: Block, old: Range<usize>, new: &[Inst], boundary: Option<Inst>) {
        let (order_start, operands_start) = (self.changes.order.len(), self.changes.operands.len());
        for fate in self.fates[old.clone()].iter_mut().filter(|fate| **fate == Fate::Stays) {
            *fate = Fate::Erased;
        }
        for &inst in new {
            let number = match self.fates.get_mut(inst.index()) {
                Some(fate) => {
                    *fate = if old.contains(&inst.index()) { Fate::Stays } else { Fate::Moves };
                    inst.index()
                }
                None => self.create(inst),
            };
            self.changes.order.push(number as u32);
            self.note_operands(inst, number);
            self.changes.forms.extend(form_change(self.after, inst, number));
        }
        let keeps_order = new.iter().map(|inst| inst.index()).eq(old.clone());
        if keeps_order && self.changes.operands.len() == operands_start {
            return self.changes.order.truncate(order_start);
        }
        self.changes.regions.push(RegionChange {
            block: block.index() as u32,
            first: old.start as u32,
            end: old.end as u32,
            boundary: boundary.map_or(NONE, |inst| inst.index() as u32),
            order_end: self.changes.order.len() as u32,
        });
    }

    /// The instruction of the input that `inst` is, or is a clone of.
    fn origin(&self, inst: Inst) -> Option<Inst> {
        Some(self.after.origin(inst)).filter(|origin| origin.index() < self.before.inst_count())
    }

    /// Returns the number that the C++ side will give `inst`.
    fn create(&mut self, inst: Inst) -> usize {
        let origin = self.origin(inst);
        if origin.is_none() {
            let primitive = self.after.primitive(inst).expect("edits add only primitives");
            let mut registers = self.after.operands(inst).iter();
            let operands = explicit_operands(primitive).iter().map(|immediate| match *immediate {
                Some(immediate) => NewOperand { immediate, lanes: 0, reg: NONE, flags: 0 },
                None => {
                    let operand = registers.next().expect("a primitive has all its operands");
                    let (reg, flags) = (operand.reg.index() as u32, operand.flags.bits());
                    NewOperand { immediate: 0, lanes: part(operand), reg, flags }
                }
            });
            self.changes.new_operands.extend(operands);
        }
        self.changes.new_insts.push(NewInst {
            origin: origin.map_or(NONE, |origin| origin.index() as u32),
            operands_end: self.changes.new_operands.len() as u32,
            opcode: Opcode::from_tag(self.after.tag(inst)).name().as_bytes().into(),
        });
        let number = self.before.inst_count() + self.changes.new_insts.len() - 1;
        self.changes.numbers.insert(inst, number as u32);
        number
    }

    /// Notes the operands of `inst` that are no longer those of its origin.
    fn note_operands(&mut self, inst: Inst, number: usize) {
        // A clone may have taken its changes over from what it was made from.
        let may_differ = |&origin: &Inst| origin != inst || self.is_rewritten[inst.index()];
        let Some(origin) = self.origin(inst).filter(may_differ) else { return };
        let mut note = |operand, old: OperandFlags, new: OperandFlags, (reg, lanes)| {
            if reg != NONE || (old ^ new).intersects(LIVENESS) {
                let (inst, flags) = (number as u32, new.bits());
                self.changes.operands.push(OperandChange { inst, operand, flags, reg, lanes });
            }
        };
        for (old, new) in self.before.operands(origin).iter().zip(self.after.operands(inst)) {
            let is_same = (old.reg, part(old)) == (new.reg, part(new));
            let reg = if is_same { NONE } else { new.reg.index() as u32 };
            note(old.tag, old.flags, new.flags, (reg, part(new)));
        }
        let physical = self.before.phys_operands(origin).iter().zip(self.after.phys_operands(inst));
        for (old, new) in physical.filter(|(old, _)| old.tag != Lowering::IMPLIED) {
            note(old.tag, old.flags, new.flags, (NONE, 0));
        }
    }
}

fn form_change(function: &Function, inst: Inst, number: usize) -> Option<FormChange<'static>> {
    let form = function.form(inst);
    let (offset_operand, skipped, size) = match form {
        Form::Original => return None,
        Form::Slice { first, dwords } => {
            (Opcode::SLICE_OFFSET as u16, 4 * u16::from(first), 4 * u16::from(dwords))
        }
        Form::Accumulating => (0, 0, 0),
    };
    let opcode = Opcode::from_tag(function.tag(inst)).in_form(form);
    let opcode = opcode.expect("edits give only forms that exist").name().as_bytes().into();
    Some(FormChange { inst: number as u32, offset_operand, skipped, size, opcode })
}

fn part(operand: &Operand) -> u64 {
    if operand.flags.contains(OperandFlags::PARTIAL) { operand.lanes.0 } else { 0 }
}

fn new_reg(function: &Function, reg: Reg) -> NewReg<'static> {
    let origin = function.reg_origin(reg);
    let class = Class::of(function.class(reg)).expect("edits take their classes from the machine");
    let like = if origin == reg { NONE } else { origin.index() as u32 };
    NewReg { like, class_name: class.name().as_bytes().into() }
}

fn preference(function: &Function, (reg, unit): (Reg, u16)) -> Option<Preference> {
    let (bank, first) = function.machine().locate(unit)?;
    let bank = match bank {
        Bank::Scalar => 0,
        Bank::Vector | Bank::Either => 1,
        Bank::Accumulator => 2,
    };
    Some(Preference { reg: reg.index() as u32, bank, first })
}
