//! The names of an edited function's registers, and which of them need their class spelled.

use std::fmt::Write;
use std::io;

use wavesched_amdgpu::Class;
use wavesched_ir::{Function, Operand, Reg};

use crate::MirFunction;
use crate::write::invalid;

/// What the text must still say of a register's class.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Spelling {
    /// The list or an unchanged operand has it.
    Known,
    /// Nothing has it yet, so the next mention must.
    Missing,
    /// It has been added once. Each def gets it too, as llc would print it.
    Added,
}

pub(super) struct Names<'a> {
    parsed: &'a MirFunction<'a>,
    /// The numbers of the registers that the edit has added.
    fresh: Vec<u32>,
    /// For each register. Empty if all are known.
    spellings: Vec<Spelling>,
}

impl<'a> Names<'a> {
    pub fn new(parsed: &'a MirFunction<'a>, edited: &Function) -> Self {
        let registers = &parsed.registers;
        let mut placed = vec![false; edited.inst_count()];
        for inst in edited.blocks().flat_map(|block| edited.insts(block)) {
            placed[inst.index()] = true;
        }
        let spelling = |reg: Reg| {
            let kept = registers.regs[reg.index()].spelled.is_none_or(|(inst, tag, _)| {
                let spells = |operand: &Operand| operand.tag == tag && operand.reg == reg;
                placed[inst.index()] && edited.operands(inst).iter().any(spells)
            });
            if kept { Spelling::Known } else { Spelling::Missing }
        };
        let mut spellings: Vec<_> = (0..registers.regs.len()).map(Reg::new).map(spelling).collect();
        if spellings.contains(&Spelling::Missing) {
            for reg in registers.listed().filter_map(|(_, reg)| reg) {
                spellings[reg.index()] = Spelling::Known;
            }
        }
        spellings.resize(edited.reg_count(), Spelling::Missing);
        if !spellings.contains(&Spelling::Missing) {
            spellings.clear();
        }
        let added = edited.reg_count() - registers.regs.len();
        let fresh = if added > 0 { registers.unused_numbers(added) } else { Vec::new() };
        Self { parsed, fresh, spellings }
    }

    /// The number of `reg`, if the edit has added it.
    pub fn fresh_number(&self, reg: Reg) -> Option<u32> {
        Some(self.fresh[reg.index().checked_sub(self.parsed.function.reg_count())?])
    }

    pub fn append_name(&self, reg: Reg, line: &mut String) {
        match self.fresh_number(reg) {
            Some(number) => write!(line, "%{number}").expect("a string takes any text"),
            None => line.push_str(self.parsed.reg_name(reg)),
        }
    }

    /// Whether `operand` has to spell its register's class.
    #[inline]
    pub fn needs_class(&self, operand: &Operand) -> bool {
        match self.spellings.get(operand.reg.index()) {
            Some(Spelling::Missing) => true,
            Some(Spelling::Added) => operand.is_def(),
            Some(Spelling::Known) | None => false,
        }
    }

    pub fn append_class(
        &mut self,
        edited: &Function,
        reg: Reg,
        line: &mut String,
    ) -> io::Result<()> {
        let class = Class::of(edited.class(reg));
        line.extend([":", class.ok_or_else(|| invalid("a register has no MIR class"))?.name()]);
        if let Some(spelling @ Spelling::Missing) = self.spellings.get_mut(reg.index()) {
            *spelling = Spelling::Added;
        }
        Ok(())
    }
}
