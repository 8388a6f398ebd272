//! Turns a pairing into an edited clone of the old function.

use wavesched_ir::{Edit, Form, Function, Inst, InstFlags, Operand, OperandFlags, Primitive, Reg};

use super::Changes;
use super::pairing::{Pair, Pairing};

/// The flags of an operand that follow from the order and from its register.
const FREE: OperandFlags = OperandFlags::UNDEF
    .union(OperandFlags::DEAD)
    .union(OperandFlags::KILLED)
    .union(OperandFlags::PARTIAL);

pub(super) struct Rebuilt<'a> {
    pairing: Pairing<'a>,
    /// For each old instruction, the new one that is it and no clone.
    heirs: Vec<Option<Inst>>,
}

impl<'a> Rebuilt<'a> {
    pub fn new(pairing: Pairing<'a>) -> Self {
        let (old, new) = (pairing.old, pairing.new);
        let alike = || {
            new.code.iter().filter_map(|&inst| match pairing.pairs[inst.index()] {
                Pair::Like {
                    origin,
                    form: Form::Original | Form::Accumulating,
                    is_ahead: false,
                } => Some((origin, inst)),
                _ => None,
            })
        };
        let keeps_name =
            |(origin, inst)| old.names(origin, Operand::is_def) == new.names(inst, Operand::is_def);
        let is_renumbered = alike().filter(|&pair| keeps_name(pair)).count() * 2 < alike().count();
        let mut claims = vec![None; old.function.inst_count()];
        for (origin, inst) in alike() {
            let is_at_home = old.block(origin) == new.block(inst);
            let is_named = !is_renumbered && keeps_name((origin, inst));
            let is_unique = !old.function.is(origin, InstFlags::REPEATABLE);
            if is_named || is_unique || (is_renumbered && is_at_home) {
                claims[origin.index()] =
                    claims[origin.index()].max(Some((is_named, is_at_home, inst)));
            }
        }
        let heirs = claims.into_iter().map(|claim| claim.map(|(_, _, inst)| inst)).collect();
        Self { pairing, heirs }
    }

    /// The old function as the new one has it, or the first new instruction that has no pair.
    pub fn function(&self) -> Result<Function, Inst> {
        let Pairing { old, new, pairs, .. } = &self.pairing;
        let mut edited = old.function.clone();
        let regs: Vec<Reg> = (0..new.function.reg_count())
            .map(|reg| edited.add_reg(new.function.class(Reg::new(reg))))
            .collect();
        let renamed = |is: &Operand| Operand { reg: regs[is.reg.index()], ..*is };
        edited.blocks().for_each(|block| edited.insts_mut(block).clear());
        for &inst in &new.code {
            let operands = new.function.operands(inst).iter().map(renamed);
            let own = match (pairs[inst.index()], new.function.primitive(inst)) {
                (Pair::Like { origin, form, .. }, _) => {
                    let is_heir = self.heirs[origin.index()] == Some(inst);
                    let own = if is_heir { origin } else { edited.copy_inst(origin) };
                    edited.apply(&Edit::Reform { inst: own, form });
                    for (was, is) in edited.operands_mut(own).iter_mut().zip(operands) {
                        *was = Operand {
                            flags: (was.flags - FREE) | (is.flags & FREE),
                            tag: was.tag,
                            ..is
                        };
                    }
                    own
                }
                (Pair::Added, Some(primitive)) if fits(primitive, new.function.operands(inst)) => {
                    edited.apply(&Edit::AddInst { primitive, operands: operands.collect() });
                    Inst::new(edited.inst_count() - 1)
                }
                _ => return Err(inst),
            };
            edited.insts_mut(new.block(inst)).push(own);
        }
        Ok(edited)
    }

    /// The new instruction that is `inst` of the rebuilt function, or else a clone of it.
    pub fn counterpart(&self, inst: Inst) -> Option<Inst> {
        let Pairing { old, new, pairs, .. } = &self.pairing;
        if let Some(count) = inst.index().checked_sub(old.function.inst_count()) {
            let is_heir = |inst: Inst| matches!(pairs[inst.index()], Pair::Like { origin, .. } if self.heirs[origin.index()] == Some(inst));
            return new.code.iter().copied().filter(|&inst| !is_heir(inst)).nth(count);
        }
        let is_clone =
            |new: &Inst| matches!(pairs[new.index()], Pair::Like { origin, .. } if origin == inst);
        self.heirs[inst.index()].or_else(|| new.code.iter().copied().find(is_clone))
    }

    pub fn changes(&self) -> Changes {
        let Pairing { old, new, pairs, .. } = &self.pairing;
        let mut changes = Changes::default();
        // Entry `n` is the earliest end of `n + 1` instructions that have kept their order.
        let mut ends: Vec<Inst> = Vec::new();
        let mut is_prefetched = vec![false; old.function.inst_count()];
        for inst in (0..new.function.inst_count()).map(Inst::new) {
            match pairs[inst.index()] {
                Pair::Like { origin, .. } if self.heirs[origin.index()] == Some(inst) => {
                    changes.between_blocks += usize::from(old.block(origin) != new.block(inst));
                    match ends.partition_point(|&end| end < origin) {
                        length if length == ends.len() => ends.push(origin),
                        length => (ends[length], changes.moved) = (origin, changes.moved + 1),
                    }
                }
                Pair::Like { form: Form::Slice { .. }, .. } => changes.narrowed += 1,
                Pair::Like { origin, is_ahead: true, .. } => {
                    is_prefetched[origin.index()] = !old.function.timing(origin).joins.is_empty();
                }
                Pair::Like { .. } => changes.recomputed += 1,
                Pair::Added if new.function.is(inst, InstFlags::COPY) => changes.copies += 1,
                Pair::Added | Pair::Unknown => {}
            }
        }
        Changes { prefetched: is_prefetched.into_iter().filter(|&it| it).count(), ..changes }
    }
}

/// Whether an edit could have added `primitive` with these operands.
fn fits(primitive: Primitive, operands: &[Operand]) -> bool {
    primitive != Primitive::Select || operands[0].lanes.covered() <= 2
}
