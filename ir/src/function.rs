//! A function: blocks of instructions over virtual registers.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::{
    Access, Block, Branch, Fence, Form, Hint, Inst, InstDesc, InstFlags, Kinds, Machine, Operand,
    OperandFlags, PhysOperand, Reg, RegClass, Timing,
};

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
struct InstData {
    flags: InstFlags,
    timing: Timing,
    kinds: Kinds,
    form: Form,
    tag: u32,
    origin: Inst,
    operands: (u32, u32),
    phys: (u32, u32),
    access: u32,
    fence: u32,
    hint: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct BlockData {
    pub(crate) insts: Vec<Inst>,
    pub(crate) successors: SmallVec<[Block; 2]>,
    pub(crate) predecessors: SmallVec<[Block; 2]>,
    pub(crate) branch: Option<Branch>,
    pub(crate) trips: Option<u32>,
}

/// Code after two-address lowering and before register allocation: there are no phis, and a
/// register may be written many times. Made by a [`FunctionBuilder`](crate::FunctionBuilder).
///
/// Passes edit a clone. Instructions and registers keep their ids in it, and those that a pass
/// copied remember their origin, so that a front end can apply the difference to its own code.
#[derive(Clone, Debug)]
pub struct Function {
    machine: Arc<Machine>,
    pub(crate) classes: Vec<RegClass>,
    reg_origins: Vec<Reg>,
    insts: Vec<InstData>,
    pub(crate) operands: Vec<Operand>,
    pub(crate) phys: Vec<PhysOperand>,
    accesses: Vec<Access>,
    fences: Vec<Fence>,
    hints: Vec<Hint>,
    pub(crate) blocks: Vec<BlockData>,
}

impl Function {
    pub(crate) fn new(machine: Arc<Machine>) -> Self {
        Self {
            machine,
            classes: Vec::new(),
            reg_origins: Vec::new(),
            insts: Vec::new(),
            operands: Vec::new(),
            phys: Vec::new(),
            accesses: Vec::new(),
            fences: Vec::new(),
            hints: Vec::new(),
            blocks: Vec::new(),
        }
    }

    /// Makes it an empty function for `machine`, and keeps its tables' memory.
    pub(crate) fn reset(&mut self, machine: Arc<Machine>) {
        let Self {
            machine: own,
            classes,
            reg_origins,
            insts,
            operands,
            phys,
            accesses,
            fences,
            hints,
            blocks,
        } = self;
        *own = machine;
        classes.clear();
        reg_origins.clear();
        insts.clear();
        operands.clear();
        phys.clear();
        accesses.clear();
        fences.clear();
        hints.clear();
        blocks.clear();
    }

    pub(crate) fn reserve(&mut self, insts: usize) {
        self.insts.reserve(insts);
        self.classes.reserve(insts);
        self.reg_origins.reserve(insts);
        self.operands.reserve(insts * 4);
        self.phys.reserve(insts);
    }

    /// The machine that the function runs on.
    #[inline]
    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// Puts the function under other limits. The machine must have the same instructions.
    pub fn set_machine(&mut self, machine: Machine) {
        self.machine = machine.into();
    }

    /// The number of virtual registers.
    #[inline]
    pub fn reg_count(&self) -> usize {
        self.classes.len()
    }

    /// The number of instruction ids. A pass may have left some out of every block.
    #[inline]
    pub fn inst_count(&self) -> usize {
        self.insts.len()
    }

    /// The number of virtual-register operands of all instructions.
    #[inline]
    pub fn operand_count(&self) -> usize {
        self.operands.len()
    }

    /// The blocks in layout order.
    #[inline]
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator + use<> {
        (0..self.blocks.len()).map(Block::new)
    }

    /// The instructions of `block` in order.
    #[inline]
    pub fn insts(&self, block: Block) -> &[Inst] {
        &self.blocks[block.index()].insts
    }

    /// The blocks that may run after `block`.
    #[inline]
    pub fn successors(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].successors
    }

    /// The blocks that may run before `block`.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].predecessors
    }

    /// Where the condition flag sends control at the end of `block`, if that flag alone decides.
    pub fn branch(&self, block: Block) -> Option<Branch> {
        self.blocks[block.index()].branch
    }

    /// Says how `block` chooses between its two successors.
    pub fn set_branch(&mut self, block: Block, branch: Branch) {
        self.blocks[block.index()].branch = Some(branch);
    }

    /// How often the loop that `header` heads goes round each time that it is entered, if known.
    pub fn trips(&self, header: Block) -> Option<u32> {
        self.blocks[header.index()].trips
    }

    /// Says how often the loop that `header` heads goes round. Otherwise that is taken to be ten.
    pub fn set_trips(&mut self, header: Block, trips: u32) {
        self.blocks[header.index()].trips = Some(trips.max(1));
    }

    /// The class of `reg`.
    #[inline]
    pub fn class(&self, reg: Reg) -> RegClass {
        self.classes[reg.index()]
    }

    /// The front end's register that `reg` is a copy of, or `reg` itself.
    pub fn reg_origin(&self, reg: Reg) -> Reg {
        self.reg_origins[reg.index()]
    }

    /// The front end's instruction that `inst` is a copy of, or `inst` itself.
    #[inline]
    pub fn origin(&self, inst: Inst) -> Inst {
        self.insts[inst.index()].origin
    }

    /// Where `inst` may go.
    #[inline]
    pub fn flags(&self, inst: Inst) -> InstFlags {
        self.insts[inst.index()].flags
    }

    /// Whether `inst` has any of `flags`.
    #[inline]
    pub fn is(&self, inst: Inst, flags: InstFlags) -> bool {
        self.flags(inst).intersects(flags)
    }

    /// Whether `inst` only declares its result to hold anything at all, as `IMPLICIT_DEF` does.
    #[inline]
    pub fn leaves_undefined(&self, inst: Inst) -> bool {
        self.flags(inst).contains(InstFlags::META | InstFlags::PURE)
            && self.operands(inst).len() == 1
    }

    /// Takes `flags` from `inst`, for a front end that learns better from later code.
    pub fn remove_flags(&mut self, inst: Inst, flags: InstFlags) {
        self.insts[inst.index()].flags -= flags;
    }

    /// How hints name `inst`.
    #[inline]
    pub fn kinds(&self, inst: Inst) -> Kinds {
        self.insts[inst.index()].kinds
    }

    /// What `inst` costs.
    #[inline]
    pub fn timing(&self, inst: Inst) -> Timing {
        self.insts[inst.index()].timing
    }

    /// The front end's own number for `inst`.
    #[inline]
    pub fn tag(&self, inst: Inst) -> u32 {
        self.insts[inst.index()].tag
    }

    /// How `inst` differs from its origin, whose tag it keeps.
    #[inline]
    pub fn form(&self, inst: Inst) -> Form {
        self.insts[inst.index()].form
    }

    pub(crate) fn set_form(&mut self, inst: Inst, form: Form) {
        self.insts[inst.index()].form = form;
    }

    /// The memory that `inst` reaches.
    #[inline]
    pub fn access(&self, inst: Inst) -> Option<&Access> {
        self.accesses.get(self.insts[inst.index()].access as usize)
    }

    /// Every access, for a front end that learns better from later code.
    pub fn accesses_mut(&mut self) -> &mut [Access] {
        &mut self.accesses
    }

    /// What `inst` orders, if it is a barrier that does nothing else.
    #[inline]
    pub fn fence(&self, inst: Inst) -> Option<Fence> {
        self.fences.get(self.insts[inst.index()].fence as usize).copied()
    }

    /// The wish that `inst` carries.
    #[inline]
    pub fn hint(&self, inst: Inst) -> Option<Hint> {
        self.hints.get(self.insts[inst.index()].hint as usize).copied()
    }

    /// Whether any instruction carries a wish.
    pub fn has_hints(&self) -> bool {
        !self.hints.is_empty()
    }

    /// Where the operands of `inst` lie in a table with an entry for each operand of the function.
    #[inline]
    pub fn operand_range(&self, inst: Inst) -> Range<usize> {
        let (start, end) = self.insts[inst.index()].operands;
        start as usize..end as usize
    }

    /// The virtual registers that `inst` names.
    #[inline]
    pub fn operands(&self, inst: Inst) -> &[Operand] {
        &self.operands[self.operand_range(inst)]
    }

    /// The physical registers that `inst` names.
    #[inline]
    pub fn phys_operands(&self, inst: Inst) -> &[PhysOperand] {
        let (start, end) = self.insts[inst.index()].phys;
        &self.phys[start as usize..end as usize]
    }

    /// Whether `inst` writes physical `unit`, and does not say that nothing reads it.
    #[inline]
    pub fn leaves_value(&self, inst: Inst, unit: usize) -> bool {
        let is_live =
            |def: &&PhysOperand| def.flags.is_def() && !def.flags.contains(OperandFlags::DEAD);
        self.phys_operands(inst).iter().filter(is_live).any(|def| def.units().contains(&unit))
    }

    /// Gives `inst` these flags too.
    pub fn add_flags(&mut self, inst: Inst, flags: InstFlags) {
        self.insts[inst.index()].flags |= flags;
    }

    /// The virtual operands of `inst`, for a pass to rename or to flag.
    #[inline]
    pub fn operands_mut(&mut self, inst: Inst) -> &mut [Operand] {
        let range = self.operand_range(inst);
        &mut self.operands[range]
    }

    /// The physical operands of `inst`, for a pass to flag.
    #[inline]
    pub fn phys_operands_mut(&mut self, inst: Inst) -> &mut [PhysOperand] {
        let (start, end) = self.insts[inst.index()].phys;
        &mut self.phys[start as usize..end as usize]
    }

    /// The instructions of `block`, for a pass to reorder, add to or take from.
    #[inline]
    pub fn insts_mut(&mut self, block: Block) -> &mut Vec<Inst> {
        &mut self.blocks[block.index()].insts
    }

    /// A new register of `class`.
    #[inline]
    pub fn add_reg(&mut self, class: RegClass) -> Reg {
        let reg = Reg::new(self.classes.len());
        self.classes.push(class);
        self.reg_origins.push(reg);
        reg
    }

    /// A new register like `reg`.
    pub fn copy_reg(&mut self, reg: Reg) -> Reg {
        self.classes.push(self.class(reg));
        self.reg_origins.push(self.reg_origin(reg));
        Reg::new(self.classes.len() - 1)
    }

    /// A new instruction, in no block yet.
    #[inline]
    pub fn add_inst(
        &mut self,
        desc: &InstDesc,
        operands: &[Operand],
        phys: &[PhysOperand],
    ) -> Inst {
        let inst = Inst::new(self.insts.len());
        self.insts.push(InstData {
            flags: desc.flags,
            timing: desc.timing,
            kinds: desc.kinds,
            form: Form::Original,
            tag: desc.tag,
            origin: inst,
            operands: append(&mut self.operands, operands),
            phys: append(&mut self.phys, phys),
            access: desc.access.map_or(NONE, |access| append(&mut self.accesses, &[access]).0),
            fence: desc.fence.map_or(NONE, |fence| append(&mut self.fences, &[fence]).0),
            hint: desc.hint.map_or(NONE, |hint| append(&mut self.hints, &[hint]).0),
        });
        inst
    }

    /// Forgets all of the access of `inst` that holds only within one trip through a loop.
    pub(crate) fn leave_trip(&mut self, inst: Inst) {
        if let Some(&Access { stores, domain, allocations, writers, .. }) = self.access(inst) {
            let access = Access { stores, domain, allocations, writers, ..Access::default() };
            self.insts[inst.index()].access = append(&mut self.accesses, &[access]).0;
        }
    }

    /// A new instruction like `inst`, in no block yet.
    pub fn copy_inst(&mut self, inst: Inst) -> Inst {
        let mut data = self.insts[inst.index()];
        let operands: SmallVec<[Operand; 6]> = self.operands(inst).into();
        let phys: SmallVec<[PhysOperand; 2]> = self.phys_operands(inst).into();
        data.operands = append(&mut self.operands, &operands);
        data.phys = append(&mut self.phys, &phys);
        self.insts.push(data);
        Inst::new(self.insts.len() - 1)
    }
}

#[inline]
fn append<T: Copy>(table: &mut Vec<T>, items: &[T]) -> (u32, u32) {
    let start = table.len() as u32;
    table.extend(items.iter().copied());
    (start, table.len() as u32)
}
