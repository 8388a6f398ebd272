//! Changes to a function, as values.

use std::borrow::Cow;
use std::ops::Deref;

use crate::{
    Block, Form, Function, Inst, InstFlags, Operand, OperandFlags, Primitive, Reg, RegClass,
};

/// One change to a function. New registers and instructions take the next free id, so a list of
/// edits means something only in order, and for the function that it was made from.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Edit {
    /// Adds a register like this one.
    CloneReg(Reg),
    /// Adds an instruction like this one as it is now, in no block yet.
    CloneInst(Inst),
    /// Adds a register of this class.
    AddReg(RegClass),
    /// Adds an instruction, in no block yet. The machine must have [primitives](crate::Machine::primitives).
    AddInst {
        /// What it computes.
        primitive: Primitive,
        /// In the primitive's order. Tags and the flags `DEF` and `PARTIAL` are filled in, and lanes
        /// are cut down to those of the register.
        operands: Vec<Operand>,
    },
    /// Gives a virtual operand another register, other lanes or other flags.
    SetOperand {
        /// Its instruction.
        inst: Inst,
        /// Its index in [`Function::operands`].
        index: usize,
        /// What it becomes.
        operand: Operand,
    },
    /// Gives a physical operand other flags.
    SetPhysFlags {
        /// Its instruction.
        inst: Inst,
        /// Its index in [`Function::phys_operands`].
        index: usize,
        /// What they become.
        flags: OperandFlags,
    },
    /// Gives an instruction another form. Further edits give it operands that suit it.
    Reform {
        /// The instruction.
        inst: Inst,
        /// Its form, relative to its origin.
        form: Form,
    },
    /// Makes an instruction [keep its order](InstFlags::SEQUENCED) in later steps. The code stays the same.
    Sequence(Inst),
    /// Says that an access now belongs to another trip than those around it, so that what holds only
    /// [within a trip](crate::Access) is forgotten. The code stays the same.
    LeaveTrip(Inst),
    /// Makes a block hold just these instructions. That reorders, inserts, erases, and with the
    /// same edit of another block, moves.
    Arrange {
        /// The block.
        block: Block,
        /// Its instructions in their new order.
        insts: Vec<Inst>,
    },
}

impl Edit {
    /// The instruction whose operands or form it changes.
    pub fn rewritten(&self) -> Option<Inst> {
        match *self {
            Self::SetOperand { inst, .. }
            | Self::SetPhysFlags { inst, .. }
            | Self::Reform { inst, .. } => Some(inst),
            _ => None,
        }
    }
}

impl Function {
    /// Carries out `edit`. Panics if it names something that the function does not have.
    pub fn apply(&mut self, edit: &Edit) {
        match *edit {
            Edit::CloneReg(reg) => _ = self.copy_reg(reg),
            Edit::CloneInst(inst) => _ = self.copy_inst(inst),
            Edit::AddReg(class) => _ = self.add_reg(class),
            Edit::AddInst { primitive, ref operands } => {
                _ = self.add_primitive(primitive, operands)
            }
            Edit::SetOperand { inst, index, operand } => self.operands_mut(inst)[index] = operand,
            Edit::SetPhysFlags { inst, index, flags } => {
                self.phys_operands_mut(inst)[index].flags = flags;
            }
            Edit::Reform { inst, form } => self.set_form(inst, form),
            Edit::Sequence(inst) => self.add_flags(inst, InstFlags::SEQUENCED),
            Edit::LeaveTrip(inst) => self.leave_trip(inst),
            Edit::Arrange { block, ref insts } => self.insts_mut(block).clone_from(insts),
        }
    }
}

/// Writes down edits to a function, which itself stays as it is. It dereferences to what the edits
/// so far make of it.
#[derive(Clone, Debug)]
pub struct Editor<'a> {
    draft: Cow<'a, Function>,
    edits: Vec<Edit>,
}

impl Deref for Editor<'_> {
    type Target = Function;

    #[inline]
    fn deref(&self) -> &Function {
        &self.draft
    }
}

impl<'a> Editor<'a> {
    /// Starts with no edit.
    pub fn new(function: &'a Function) -> Self {
        Self { draft: Cow::Borrowed(function), edits: Vec::new() }
    }

    /// The edits so far.
    pub fn edits(&self) -> &[Edit] {
        &self.edits
    }

    /// The edited function, and the edits that make it.
    pub fn finish(self) -> (Function, Vec<Edit>) {
        (self.draft.into_owned(), self.edits)
    }

    /// Adds `edit`.
    pub fn push(&mut self, edit: Edit) {
        self.draft.to_mut().apply(&edit);
        self.edits.push(edit);
    }

    /// A new register like `reg`.
    pub fn clone_reg(&mut self, reg: Reg) -> Reg {
        self.push(Edit::CloneReg(reg));
        Reg::new(self.reg_count() - 1)
    }

    /// A new instruction like `inst`, in no block yet.
    pub fn clone_inst(&mut self, inst: Inst) -> Inst {
        self.push(Edit::CloneInst(inst));
        Inst::new(self.inst_count() - 1)
    }

    /// A new register of `class`.
    pub fn add_reg(&mut self, class: RegClass) -> Reg {
        self.push(Edit::AddReg(class));
        Reg::new(self.reg_count() - 1)
    }

    /// A new instruction, in no block yet. See [`Edit::AddInst`].
    pub fn add_inst(&mut self, primitive: Primitive, operands: &[Operand]) -> Inst {
        self.push(Edit::AddInst { primitive, operands: operands.to_vec() });
        Inst::new(self.inst_count() - 1)
    }

    /// Lets `change` alter operand `index` of `inst`.
    #[inline]
    pub fn change_operand(&mut self, inst: Inst, index: usize, change: impl FnOnce(&mut Operand)) {
        let mut operand = self.operands(inst)[index];
        change(&mut operand);
        if operand != self.operands(inst)[index] {
            self.push(Edit::SetOperand { inst, index, operand });
        }
    }

    /// Lets `change` alter each virtual operand of `inst`.
    #[inline]
    pub fn change_operands(&mut self, inst: Inst, mut change: impl FnMut(&mut Operand)) {
        for index in 0..self.operands(inst).len() {
            self.change_operand(inst, index, &mut change);
        }
    }

    /// Makes `inst` name `new` wherever it names `old`. That includes an `undef` operand, with which
    /// an indexed read names the start of its tuple.
    pub fn rename(&mut self, inst: Inst, old: Reg, new: Reg) {
        self.change_operands(inst, |operand| {
            if operand.reg == old {
                operand.reg = new;
            }
        });
    }

    /// Takes `flags` from physical operand `index` of `inst`.
    pub fn remove_phys_flags(&mut self, inst: Inst, index: usize, flags: OperandFlags) {
        let old = self.phys_operands(inst)[index].flags;
        if old.intersects(flags) {
            self.push(Edit::SetPhysFlags { inst, index, flags: old - flags });
        }
    }

    /// Makes `block` hold just `insts`.
    pub fn arrange(&mut self, block: Block, insts: Vec<Inst>) {
        if insts != self.insts(block) {
            self.push(Edit::Arrange { block, insts });
        }
    }
}
