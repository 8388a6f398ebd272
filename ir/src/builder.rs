//! Makes a [`Function`], and refuses a malformed one.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::function::BlockData;
use crate::{
    Access, Block, ControlFlow, Fence, Function, Hint, Inst, InstDesc, InstFlags, Kinds, Lanes,
    Machine, Operand, OperandFlags, PhysOperand, Reg, RegClass, Timing,
};

/// The most instructions in one function.
pub const MAX_INSTRUCTIONS: usize = 2_000_000;

/// Why a function is malformed.
#[derive(Clone, PartialEq, Eq, Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its variant and fields mean")]
#[non_exhaustive]
pub enum BuildError {
    #[error("{inst} names {reg}, which this builder did not make")]
    UnknownRegister { inst: Inst, reg: Reg },
    #[error("{inst} names lanes {lanes:?}, none of which {reg} has")]
    NoSuchLanes { inst: Inst, reg: Reg, lanes: Lanes },
    #[error("the class of {0} needs 1 to 32 dwords in one run from the first, and an alignment")]
    BadClass(Reg),
    #[error("{inst} reaches memory domain {domain}, which the machine does not have")]
    UnknownDomain { inst: Inst, domain: u8 },
    #[error("an edge names {0}, which this builder did not make")]
    UnknownBlock(Block),
    #[error("{inst} reads {reg}, which nothing writes")]
    NeverWritten { inst: Inst, reg: Reg },
    #[error("no path leads to {0} from the first block; falling through needs an edge too")]
    Unreachable(Block),
    #[error("{inst} has {given} explicit operands, and {opcode} needs at least {least}")]
    TooFewOperands { inst: Inst, opcode: &'static str, given: usize, least: usize },
    #[error("the machine is malformed: {0}")]
    BadMachine(&'static str),
    #[error("the function has more than {MAX_INSTRUCTIONS} instructions")]
    TooLarge,
    #[error("thousands of registers are live across thousands of blocks, which is past the limit")]
    TooDense,
}

/// Builds a function block by block. Mistakes are reported by [`finish`](Self::finish).
#[derive(Debug)]
pub struct FunctionBuilder {
    function: Function,
    edges: Vec<(Block, Block)>,
    /// Instruction lists of a recycled function, that of its first block last.
    spare_lists: Vec<Vec<Inst>>,
}

impl FunctionBuilder {
    /// A builder with no block yet.
    pub fn new(machine: impl Into<Arc<Machine>>) -> Self {
        Self { function: Function::new(machine.into()), edges: Vec::new(), spare_lists: Vec::new() }
    }

    /// A builder with no block yet, which reuses the memory of a function that is done with.
    pub fn recycling(mut spent: Function, machine: impl Into<Arc<Machine>>) -> Self {
        let spare_lists = spent.blocks.drain(..).rev().map(|block| block.insts).collect();
        spent.reset(machine.into());
        Self { function: spent, edges: Vec::new(), spare_lists }
    }

    /// Makes room for about this many more instructions.
    pub fn reserve(&mut self, insts: usize) {
        self.function.reserve(insts.min(MAX_INSTRUCTIONS));
    }

    /// A new virtual register.
    #[inline]
    pub fn reg(&mut self, class: RegClass) -> Reg {
        self.function.add_reg(class)
    }

    /// A new virtual register that holds a value from here on, such as an argument at the start of
    /// the first block. It appends a boundary that writes it and emits no code.
    pub fn argument(&mut self, class: RegClass) -> Reg {
        let reg = self.reg(class);
        self.inst(Timing::FREE).def(reg).flags(InstFlags::BOUNDARY | InstFlags::META).push();
        reg
    }

    /// Changes the class of `reg`, for a front end that learns it after the first mention.
    pub fn set_class(&mut self, reg: Reg, class: RegClass) {
        if let Some(slot) = self.function.classes.get_mut(reg.index()) {
            *slot = class;
        }
    }

    /// Starts the next block in layout order. The first instruction starts one if none is open.
    pub fn block(&mut self) -> Block {
        let mut insts = self.spare_lists.pop().unwrap_or_default();
        insts.clear();
        self.function.blocks.push(BlockData { insts, ..BlockData::default() });
        Block::new(self.function.blocks.len() - 1)
    }

    /// Says that `to` may run after `from`. Either may be a block still to come.
    pub fn edge(&mut self, from: Block, to: Block) {
        self.edges.push((from, to));
    }

    /// Appends an instruction to the open block.
    #[inline]
    pub fn push(&mut self, desc: &InstDesc, operands: &[Operand], phys: &[PhysOperand]) -> Inst {
        if self.function.blocks.is_empty() {
            self.block();
        }
        let inst = self.function.add_inst(desc, operands, phys);
        let open = Block::new(self.function.blocks.len() - 1);
        self.function.insts_mut(open).push(inst);
        inst
    }

    /// Starts an instruction, to be described call by call.
    pub fn inst(&mut self, timing: Timing) -> InstBuilder<'_> {
        let desc = InstDesc { timing, ..InstDesc::default() };
        InstBuilder { builder: self, desc, operands: SmallVec::new(), phys: SmallVec::new() }
    }

    /// The function, or the first thing that is wrong with it.
    pub fn finish(self) -> Result<Function, BuildError> {
        let function = self.finish_as_is()?;
        check_reads(&function)?;
        check_paths(&function)?;
        Ok(function)
    }

    /// Like [`finish`](Self::finish), but takes what a compiler may leave behind: blocks that nothing
    /// reaches, and reads of registers that nothing writes.
    pub fn finish_as_is(self) -> Result<Function, BuildError> {
        let Self { mut function, mut edges, .. } = self;
        check_machine(function.machine()).map_err(BuildError::BadMachine)?;
        if function.inst_count() > MAX_INSTRUCTIONS {
            return Err(BuildError::TooLarge);
        }
        let malformed = |class: &RegClass| {
            class.lanes.is_empty()
                || class.lanes.0 & class.lanes.0.wrapping_add(1) != 0
                || class.align == 0
        };
        if let Some(index) = function.classes.iter().position(malformed) {
            return Err(BuildError::BadClass(Reg::new(index)));
        }
        for inst in (0..function.inst_count()).map(Inst::new) {
            settle_operands(&mut function, inst)?;
            if function.fence(inst).is_some() {
                function.add_flags(inst, InstFlags::BARRIER);
            }
            if function.is(inst, InstFlags::PURE) && has_effects(&function, inst) {
                function.remove_flags(inst, InstFlags::PURE);
            }
            if function.is(inst, InstFlags::PURE) {
                function.add_flags(inst, InstFlags::REPEATABLE);
            } else if function.is(inst, EFFECTS) || function.access(inst).is_some_and(|a| a.stores)
            {
                function.remove_flags(inst, InstFlags::REPEATABLE | InstFlags::SLICEABLE);
            }
        }
        revive_read_writes(&mut function);
        edges.sort_unstable();
        edges.dedup();
        for (from, to) in edges {
            if from.max(to).index() >= function.blocks.len() {
                return Err(BuildError::UnknownBlock(from.max(to)));
            }
            function.blocks[from.index()].successors.push(to);
            function.blocks[to.index()].predecessors.push(from);
        }
        if crate::liveness::is_too_dense(&function) {
            return Err(BuildError::TooDense);
        }
        Ok(function)
    }
}

fn check_reads(function: &Function) -> Result<(), BuildError> {
    let mut written = vec![false; function.reg_count()];
    for def in function.operands.iter().filter(|operand| operand.is_def()) {
        written[def.reg.index()] = true;
    }
    for inst in (0..function.inst_count()).map(Inst::new) {
        let mut reads = function.operands(inst).iter().filter(|operand| operand.is_read());
        if let Some(&Operand { reg, .. }) = reads.find(|read| !written[read.reg.index()]) {
            return Err(BuildError::NeverWritten { inst, reg });
        }
    }
    Ok(())
}

fn check_paths(function: &Function) -> Result<(), BuildError> {
    let flow = ControlFlow::new(function);
    let stray = function.blocks().skip(1).find(|&block| flow.dominator(block).is_none());
    stray.map_or(Ok(()), |block| Err(BuildError::Unreachable(block)))
}

/// Takes `DEAD` off each physical write that its block goes on to read. Dead writes may change places.
fn revive_read_writes(function: &mut Function) {
    let units = function.phys.iter().map(|operand| operand.units().end).max().unwrap_or(0);
    // For each unit, the block in which a read below wants it.
    let mut wanted_in = vec![None; units];
    for block in function.blocks() {
        for position in (0..function.insts(block).len()).rev() {
            let operands = function.phys_operands_mut(function.insts(block)[position]);
            for def in operands.iter_mut().filter(|operand| operand.flags.is_def()) {
                if wanted_in[def.units()].contains(&Some(block)) {
                    def.flags -= OperandFlags::DEAD;
                }
            }
            let (defs, reads) = (
                operands.iter().filter(|def| def.flags.is_def()),
                operands.iter().filter(|read| read.flags.is_read()),
            );
            defs.for_each(|def| wanted_in[def.units()].fill(None));
            reads.for_each(|read| wanted_in[read.units()].fill(Some(block)));
        }
    }
}

fn check_machine(machine: &Machine) -> Result<(), &'static str> {
    const MOST_REGISTERS: u32 = 1024;
    const MOST_WAVES: u32 = 64;
    let files = [&machine.scalar, &machine.vector];
    let counts = files
        .iter()
        .flat_map(|file| [file.addressable, file.budget, file.allocatable, file.overhead]);
    if files.iter().any(|file| file.steps.is_empty() || file.allowed.is_empty()) {
        Err("a register file has no steps")
    } else if files.iter().any(|file| !file.steps.is_sorted_by(|a, b| a >= b)) {
        Err("a register file's steps rise")
    } else if counts
        .chain([machine.bank_limit, machine.accumulators])
        .any(|count| count > MOST_REGISTERS)
    {
        Err("a wave may have at most 1024 registers of each kind")
    } else if machine.wave_size == 0 || !(1..=MOST_WAVES).contains(&machine.waves.ceiling) {
        Err("it needs a wave size, and a ceiling of 1 to 64 waves")
    } else if machine.waves.group == 0 || machine.waves.simds == 0 {
        Err("a work-group needs a wave, and a SIMD to run on")
    } else if machine.domains.overlaps.len() > 64 {
        Err("it has more than 64 memory domains")
    } else {
        Ok(())
    }
}

/// With any of these an instruction runs just once, and where it stands.
const EFFECTS: InstFlags = InstFlags::BARRIER
    .union(InstFlags::MAY_TRAP)
    .union(InstFlags::CROSS_LANE)
    .union(InstFlags::IMMOVABLE)
    .union(InstFlags::DEBUG);

/// Whether `inst` says of itself anything that rules out being pure.
fn has_effects(function: &Function, inst: Inst) -> bool {
    let is_live_write =
        |phys: &PhysOperand| phys.flags.is_def() && !phys.flags.contains(OperandFlags::DEAD);
    function.is(inst, EFFECTS)
        || function.access(inst).is_some()
        || function.phys_operands(inst).iter().any(is_live_write)
}

fn settle_operands(function: &mut Function, inst: Inst) -> Result<(), BuildError> {
    let domains = function.machine().domains.overlaps.len();
    if let Some(access) = function.access(inst).filter(|access| access.domain as usize >= domains) {
        return Err(BuildError::UnknownDomain { inst, domain: access.domain });
    }
    let debug = function.is(inst, InstFlags::DEBUG);
    let range = function.operand_range(inst);
    for operand in &mut function.operands[range] {
        let Operand { reg, lanes, .. } = *operand;
        let class =
            function.classes.get(reg.index()).ok_or(BuildError::UnknownRegister { inst, reg })?;
        operand.lanes &= class.lanes;
        if debug {
            operand.flags = (operand.flags - OperandFlags::DEF) | OperandFlags::DEBUG;
        } else if operand.lanes.is_empty() {
            return Err(BuildError::NoSuchLanes { inst, reg, lanes });
        }
        if operand.lanes != class.lanes {
            operand.flags |= OperandFlags::PARTIAL;
        }
    }
    Ok(())
}

/// One instruction under construction. [`push`](Self::push) appends it.
#[must_use = "an instruction is not part of the function until `push`"]
#[derive(Debug)]
pub struct InstBuilder<'a> {
    builder: &'a mut FunctionBuilder,
    desc: InstDesc,
    operands: SmallVec<[Operand; 6]>,
    phys: SmallVec<[PhysOperand; 2]>,
}

impl InstBuilder<'_> {
    /// It names these lanes of `reg`.
    pub fn operand(mut self, reg: Reg, lanes: Lanes, flags: OperandFlags) -> Self {
        self.operands.push(Operand { lanes, reg, flags, tag: self.operands.len() as u16 });
        self
    }

    /// It writes all of `reg`.
    pub fn def(self, reg: Reg) -> Self {
        self.operand(reg, Lanes::ALL, OperandFlags::DEF)
    }

    /// It reads all of `reg`.
    pub fn read(self, reg: Reg) -> Self {
        self.operand(reg, Lanes::ALL, OperandFlags::empty())
    }

    /// It names one unit of physical register, such as a condition flag.
    pub fn phys(mut self, unit: u16, flags: OperandFlags) -> Self {
        self.phys.push(PhysOperand { first: unit, count: 1, flags, tag: self.phys.len() as u16 });
        self
    }

    /// It has these flags too.
    pub fn flags(mut self, flags: InstFlags) -> Self {
        self.desc.flags |= flags;
        self
    }

    /// Hints name it by these kinds.
    pub fn kinds(mut self, kinds: Kinds) -> Self {
        self.desc.kinds = kinds;
        self
    }

    /// It reaches this memory.
    pub fn access(mut self, access: Access) -> Self {
        self.desc.access = Some(access);
        self
    }

    /// It reads memory at an unknown address.
    pub fn loads(self) -> Self {
        self.access(Access::default())
    }

    /// It writes memory at an unknown address.
    pub fn stores(self) -> Self {
        self.access(Access { stores: true, ..Access::default() })
    }

    /// It is a barrier that only orders this memory.
    pub fn fence(mut self, fence: Fence) -> Self {
        self.desc.fence = Some(fence);
        self
    }

    /// It carries this wish.
    pub fn hint(mut self, hint: Hint) -> Self {
        self.desc.hint = Some(hint);
        self
    }

    /// Your own number for it.
    pub fn tag(mut self, tag: u32) -> Self {
        self.desc.tag = tag;
        self
    }

    /// Appends it to the open block.
    pub fn push(self) -> Inst {
        self.builder.push(&self.desc, &self.operands, &self.phys)
    }
}
