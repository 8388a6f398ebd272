//! What the C++ side has to change to turn a function into its schedule.

use std::ops::Range;

use wavesched::amdgpu::Lowering;
use wavesched::ir::{Bank, Function, Inst, InstFlags, OperandFlags, Reg};
use wavesched::scheduler::Outcome;

use crate::bridge::{Edit, NONE, OperandChange, Preference, RegionChange};

const LIVENESS: OperandFlags =
    OperandFlags::UNDEF.union(OperandFlags::DEAD).union(OperandFlags::KILLED);

/// Owns the arrays of an [`Edit`].
#[derive(Default)]
pub(crate) struct Difference {
    new_regs: Vec<u32>,
    copies: Vec<u32>,
    dropped: Vec<u32>,
    operands: Vec<OperandChange>,
    regions: Vec<RegionChange>,
    order: Vec<u32>,
    preferences: Vec<Preference>,
}

impl Difference {
    /// `outcome` is a schedule of `before`, whose instructions are numbered in layout order.
    pub fn new(before: &Function, outcome: &Outcome) -> Self {
        let after = &outcome.function;
        let preferences = outcome.preferred.iter().filter_map(|&(reg, unit)| {
            let (bank, first) = after.machine().locate(unit)?;
            let bank = match bank {
                Bank::Scalar => 0,
                Bank::Vector | Bank::Either => 1,
                Bank::Accumulator => 2,
            };
            Some(Preference { reg: reg.index() as u32, bank, first })
        });
        let new_regs = (before.reg_count()..after.reg_count()).map(Reg::new);
        let new_regs = new_regs.map(|reg| after.reg_origin(reg).index() as u32).collect();
        let mut difference =
            Self { new_regs, preferences: preferences.collect(), ..Self::default() };
        let mut kept = vec![false; before.inst_count()];
        let mut first = 0;
        for block in before.blocks() {
            let is_boundary = |&inst: &Inst| after.is(inst, InstFlags::IMMOVABLE);
            let block_end = first + before.insts(block).len();
            let runs = |insts| <[Inst]>::split(insts, is_boundary);
            for (old, new) in runs(before.insts(block)).zip(runs(after.insts(block))) {
                let (end, mark) = (first + old.len(), difference.operands.len());
                let order_start = difference.order.len();
                difference.place(before, after, first..end, new, &mut kept);
                let boundary = (end < block_end).then_some(end);
                if old == new && difference.operands.len() == mark {
                    difference.order.truncate(order_start);
                } else {
                    difference.regions.push(RegionChange {
                        block: block.index() as u32,
                        first: first as u32,
                        end: end as u32,
                        boundary: boundary.map_or(NONE, |inst| inst as u32),
                        order_end: difference.order.len() as u32,
                    });
                }
                if let Some(boundary) = boundary {
                    difference.compare(before, after, Inst::new(boundary), boundary as u32);
                }
                first = end + usize::from(boundary.is_some());
            }
        }
        difference
    }

    pub fn as_edit(&self) -> Edit {
        Edit {
            new_regs: self.new_regs[..].into(),
            copies: self.copies[..].into(),
            dropped: self.dropped[..].into(),
            operands: self.operands[..].into(),
            regions: self.regions[..].into(),
            order: self.order[..].into(),
            preferences: self.preferences[..].into(),
        }
    }

    /// Puts `new` where the instructions `old` were. One that comes from elsewhere is a copy.
    fn place(
        &mut self,
        before: &Function,
        after: &Function,
        old: Range<usize>,
        new: &[Inst],
        kept: &mut [bool],
    ) {
        for &inst in new {
            let number = if old.contains(&inst.index()) {
                kept[inst.index()] = true;
                inst.index()
            } else {
                self.copies.push(after.origin(inst).index() as u32);
                before.inst_count() + self.copies.len() - 1
            };
            self.order.push(number as u32);
            self.compare(before, after, inst, number as u32);
        }
        self.dropped.extend(old.filter(|&inst| !kept[inst]).map(|inst| inst as u32));
    }

    /// Notes where the operands of `inst` differ from those of its origin.
    fn compare(&mut self, before: &Function, after: &Function, inst: Inst, number: u32) {
        let origin = after.origin(inst);
        let mut note = |operand, old: OperandFlags, new: OperandFlags, reg| {
            if reg != NONE || (old ^ new).intersects(LIVENESS) {
                self.operands.push(OperandChange { inst: number, operand, flags: new.bits(), reg });
            }
        };
        for (old, new) in before.operands(origin).iter().zip(after.operands(inst)) {
            let reg = if old.reg == new.reg { NONE } else { new.reg.index() as u32 };
            note(new.tag, old.flags, new.flags, reg);
        }
        for (old, new) in before.phys_operands(origin).iter().zip(after.phys_operands(inst)) {
            if new.tag != Lowering::IMPLIED {
                note(new.tag, old.flags, new.flags, NONE);
            }
        }
    }
}
