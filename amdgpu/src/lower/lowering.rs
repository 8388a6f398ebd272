//! Builds a function from AMDGPU instructions.

use rustc_hash::FxHashMap;
use wavesched_ir::{
    Bank, Block, BuildError, Function, FunctionBuilder, Inst, InstDesc, InstFlags, Kinds,
    MAX_INSTRUCTIONS, Operand, OperandFlags, PhysOperand, Reg, Timing,
};

use super::fences::Fences;
use super::memory::{self, Bases};
use super::{Arg, Instruction, primitives};
use crate::isa::facts::{Engine, OpcodeFacts, Role, Traits};
use crate::{Class, Convention, Gpu, Kernel, Opcode, PhysReg, SubReg};

const CLAUSES: InstFlags = InstFlags::VECTOR_CLAUSE.union(InstFlags::SCALAR_CLAUSE);

/// A [`FunctionBuilder`] that takes AMDGPU instructions and works out where each may go.
///
/// An instruction's tag is its [opcode's](Opcode::tag). An operand's tag is its position in
/// [`Instruction::args`], or [`IMPLIED`](Self::IMPLIED). Reads of `$exec` become the `MASKED` flag.
#[derive(Debug)]
pub struct Lowering {
    gpu: Gpu,
    builder: FunctionBuilder,
    classes: Vec<Class>,
    bases: Bases,
    fences: Fences,
    /// Whether every thread that shares a work-group with it runs this same function.
    is_kernel: bool,
    /// The instruction under way.
    next: Inst,
    /// The first instruction with too few operands.
    too_short: Option<BuildError>,
    /// What each opcode met so far says alone.
    described: FxHashMap<Opcode, InstDesc>,
    /// Whether later passes will run parts of the function with more threads than `$exec` now shows.
    whole_wave: bool,
    /// Whether inline assembly with side effects may set `$mode` without saying so.
    hidden_mode: bool,
    /// Blocks, each with the target of its conditional branch.
    branches: Vec<(Block, Block)>,
    operands: Vec<Operand>,
    phys: Vec<PhysOperand>,
}

impl Lowering {
    /// The tag of a physical operand that the opcode implies and the instruction left out.
    pub const IMPLIED: u16 = u16::MAX;

    /// Starts a function with no block yet.
    pub fn new(gpu: &Gpu, kernel: &Kernel) -> Self {
        Self::with_builder(FunctionBuilder::new(gpu.machine(kernel)), gpu, kernel)
    }

    /// Starts a function that reuses the memory of one that is done with.
    pub fn recycling(spent: Function, gpu: &Gpu, kernel: &Kernel) -> Self {
        Self::with_builder(FunctionBuilder::recycling(spent, gpu.machine(kernel)), gpu, kernel)
    }

    fn with_builder(builder: FunctionBuilder, gpu: &Gpu, kernel: &Kernel) -> Self {
        Self {
            gpu: gpu.clone(),
            builder,
            classes: Vec::new(),
            bases: Bases::default(),
            fences: Fences::default(),
            is_kernel: kernel.convention == Convention::Kernel,
            next: Inst::new(0),
            too_short: None,
            described: FxHashMap::default(),
            whole_wave: kernel.convention == Convention::PixelShader,
            hidden_mode: false,
            branches: Vec::new(),
            operands: Vec::new(),
            phys: Vec::new(),
        }
    }

    /// The GPU that it lowers for.
    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// Makes room for about this many more instructions.
    pub fn reserve(&mut self, insts: usize) {
        self.builder.reserve(insts);
        self.classes.reserve(insts.min(MAX_INSTRUCTIONS));
    }

    /// A new virtual register.
    #[inline]
    pub fn reg(&mut self, class: Class) -> Reg {
        self.classes.push(class);
        self.builder.reg(class.reg_class())
    }

    /// Changes the class of `reg`, for a front end that learns it after the first mention.
    pub fn set_class(&mut self, reg: Reg, class: Class) {
        if let Some(slot) = self.classes.get_mut(reg.index()) {
            *slot = class;
        }
        self.builder.set_class(reg, class.reg_class());
    }

    /// Starts the next block in layout order.
    pub fn block(&mut self) -> Block {
        self.fences.start_block();
        self.builder.block()
    }

    /// Says that `to` may run after `from`. Either may be a block still to come.
    pub fn edge(&mut self, from: Block, to: Block) {
        self.builder.edge(from, to);
    }

    /// Says which successor the conditional branch of `from` names. Only then can a loop prefetch.
    pub fn branch(&mut self, from: Block, taken: Block) {
        self.edge(from, taken);
        self.branches.push((from, taken));
    }

    /// Appends an instruction to the open block.
    pub fn push(&mut self, inst: &Instruction<'_>) -> Inst {
        let desc = self.lower(inst, 0, OperandFlags::empty());
        self.append(&desc)
    }

    /// Appends a bundle as one instruction. The first of `insts` is its header. Operand tags count
    /// on through the `args` of all of them.
    pub fn push_bundle(&mut self, insts: &[Instruction<'_>]) -> Inst {
        let tag = insts.first().map_or(0, |header| header.opcode.tag());
        let mut bundle = InstDesc { tag, timing: Timing::FREE, ..InstDesc::default() };
        let (mut position, mut shared_kinds) = (0, None);
        for (index, inst) in insts.iter().enumerate() {
            let place = if index == 0 { OperandFlags::empty() } else { OperandFlags::MEMBER };
            let member = self.lower(inst, position, place);
            position += inst.args.len();
            bundle.flags |= member.flags;
            if inst.opcode.facts().traits.intersects(Traits::LOADS | Traits::STORES) {
                bundle.flags |= InstFlags::BARRIER;
            }
            if !member.flags.contains(InstFlags::META) {
                shared_kinds = Some(member.kinds & shared_kinds.unwrap_or(Kinds::all()));
                bundle.timing = in_sequence(bundle.timing, member.timing);
            }
        }
        bundle.kinds = shared_kinds.unwrap_or_default();
        bundle.flags -=
            InstFlags::PURE | InstFlags::COPY | InstFlags::DEBUG | InstFlags::PAIRS | CLAUSES;
        bundle.flags |= InstFlags::BUNDLE;
        bundle.flags.set(InstFlags::META, shared_kinds.is_none());
        // Moving a partial write would mean moving `undef` flags inside the bundle.
        let partial = OperandFlags::DEF | OperandFlags::PARTIAL;
        if self.operands.iter().any(|operand| operand.flags.contains(partial)) {
            bundle.flags |= InstFlags::BOUNDARY;
        }
        self.append(&bundle)
    }

    /// The function, or the first thing that is wrong with it.
    pub fn finish(mut self) -> Result<Function, BuildError> {
        self.too_short.take().map_or_else(|| self.finish_as_is(), Err)
    }

    /// Like [`finish`](Self::finish), but takes instructions with fewer operands than LLVM 22 gives
    /// them, as another version may.
    pub fn finish_as_is(self) -> Result<Function, BuildError> {
        let mut function = self.builder.finish_as_is()?;
        for (block, taken) in self.branches {
            if let Some(branch) = primitives::branch(&function, block, taken) {
                function.set_branch(block, branch);
            }
        }
        if self.is_kernel {
            self.fences.mark_unshared_loads(&mut function);
        }
        if self.whole_wave || self.hidden_mode {
            let is_mode = |operand: &PhysOperand| operand.first == PhysReg::MODE.first;
            for inst in (0..function.inst_count()).map(Inst::new) {
                if self.whole_wave && function.is(inst, InstFlags::MASKED) {
                    function.add_flags(inst, InstFlags::WHOLE_WAVE);
                }
                if function.is(inst, InstFlags::WHOLE_WAVE)
                    || (self.hidden_mode && function.phys_operands(inst).iter().any(is_mode))
                {
                    function.remove_flags(inst, InstFlags::PURE | InstFlags::REPEATABLE);
                }
            }
        }
        Ok(function)
    }

    #[inline]
    fn append(&mut self, desc: &InstDesc) -> Inst {
        let inst = self.builder.push(desc, &self.operands, &self.phys);
        self.next = Inst::new(inst.index() + 1);
        self.operands.clear();
        self.phys.clear();
        inst
    }

    /// Describes `inst`, and adds its operands to those collected so far.
    fn lower(&mut self, inst: &Instruction<'_>, position: usize, place: OperandFlags) -> InstDesc {
        let facts = inst.opcode.facts();
        self.count_operands(inst);
        let describe = || self.gpu.describe_opcode(inst.opcode);
        let mut desc = *self.described.entry(inst.opcode).or_insert_with(describe);
        if inst.no_fp_except {
            desc.flags -= InstFlags::MAY_TRAP;
        }
        if facts.role != Role::Plain {
            self.gpu.apply_role(facts.role, inst.args, &mut desc);
            self.hidden_mode |= facts.role == Role::InlineAsm
                && desc.flags.contains(InstFlags::BARRIER)
                && !matches!(inst.args.first(), Some(Arg::Assembly(0)));
        }
        self.whole_wave |= facts.traits.contains(Traits::WHOLE_WAVE);
        desc.flags = self.lower_operands(facts, inst.args, position, place, desc.flags);
        if facts.engine == Engine::Valu && inst.args.iter().any(|arg| self.is_scalar_result(arg)) {
            desc.timing.latency += self.gpu.scalar_result_delay();
        }
        if desc.flags.contains(InstFlags::PAIRS) && has_modifiers(inst.args) {
            desc.flags -= InstFlags::PAIRS;
        }
        if facts.engine == Engine::None && !facts.traits.contains(Traits::META) {
            self.lower_move(facts, inst.args, &mut desc);
        }
        if facts.traits.intersects(Traits::LOADS | Traits::STORES) {
            self.lower_access(facts, inst, &mut desc);
        } else if !inst.memory.is_empty() {
            desc.flags -= InstFlags::PURE;
        }
        if desc.access.is_some() || desc.flags.contains(InstFlags::BARRIER) {
            self.fences.visit(self.next, facts, inst.args, &mut desc);
        }
        if desc.flags.intersects(InstFlags::MAY_TRAP | InstFlags::BARRIER | InstFlags::BOUNDARY) {
            desc.flags -= InstFlags::PURE;
        }
        if position == 0 {
            desc.flags |= self.gpu.freedoms(facts, inst);
            self.gpu.mark_operands(facts, inst.args, &mut self.operands, &mut self.phys);
        }
        desc
    }

    #[inline]
    fn lower_operands(
        &mut self,
        facts: &OpcodeFacts,
        args: &[Arg],
        position: usize,
        place: OperandFlags,
        mut inst: InstFlags,
    ) -> InstFlags {
        use OperandFlags as Flags;
        let (mut unread, mut unwritten, mut results) = (facts.reads, facts.writes, 0);
        let special = facts.tied | u32::from(facts.early_clobber);
        let implied = |index: usize| {
            if special == 0 {
                return place;
            }
            let at = |bits: u32, flag: Flags| match bits.unbounded_shr(index as u32) & 1 {
                0 => Flags::empty(),
                _ => flag,
            };
            place
                | at(facts.tied, Flags::TIED)
                | at(facts.early_clobber.into(), Flags::EARLY_CLOBBER)
        };
        for (index, arg) in args.iter().enumerate() {
            let tag = (position + index) as u16;
            match *arg {
                Arg::Virtual(reg, sub, stated) => {
                    let mut flags = stated | implied(index);
                    flags.set(Flags::PARTIAL, sub != SubReg::WHOLE);
                    if flags.intersects(Flags::TIED | Flags::EARLY_CLOBBER | Flags::IMPLICIT) {
                        inst -= InstFlags::PURE;
                    }
                    results += usize::from(flags.is_def());
                    self.operands.push(Operand { lanes: sub.lanes(), reg, flags, tag });
                }
                Arg::Physical(..) if facts.role == Role::Debug => {}
                Arg::Physical(reg, stated) => {
                    let missing = if stated.is_def() { &mut unwritten } else { &mut unread };
                    if stated.contains(Flags::IMPLICIT) {
                        *missing &= !reg.implicit_bit();
                    }
                    self.lower_physical(reg, stated | implied(index), tag, &mut inst);
                }
                Arg::FrameIndex(_) => inst |= InstFlags::FRAME_INDEX,
                Arg::Clobbers => inst |= InstFlags::BOUNDARY,
                Arg::Immediate(_) | Arg::Assembly(_) | Arg::FencedSpace(_) | Arg::Other => {}
            }
        }
        for (mut missing, access) in [(unread, Flags::empty()), (unwritten, Flags::DEF)] {
            while missing != 0 {
                let reg = PhysReg::implicit(missing.trailing_zeros() as u16);
                self.lower_physical(
                    reg,
                    access | place | Flags::IMPLICIT,
                    Self::IMPLIED,
                    &mut inst,
                );
                missing &= missing - 1;
            }
        }
        if results != 1 {
            inst -= InstFlags::PURE;
        }
        if inst.contains(InstFlags::WIDENS_MASK) {
            inst = (inst - InstFlags::WIDENS_MASK) | mask_change(facts.role, args);
        }
        inst
    }

    #[inline]
    fn lower_physical(
        &mut self,
        reg: PhysReg,
        flags: OperandFlags,
        tag: u16,
        inst: &mut InstFlags,
    ) {
        let harmless = if flags.is_def() {
            reg == PhysReg::SCC && flags.contains(OperandFlags::DEAD)
        } else {
            reg == PhysReg::EXEC || reg == PhysReg::MODE
        };
        if !(harmless && flags.contains(OperandFlags::IMPLICIT)) {
            *inst -= InstFlags::PURE;
        }
        if reg.is_exec() && !flags.is_def() {
            *inst |= InstFlags::MASKED;
        } else if reg.count != 0 {
            if reg.is_exec() {
                *inst |= InstFlags::BOUNDARY | InstFlags::WIDENS_MASK;
            }
            self.phys.push(PhysOperand { first: reg.first, count: reg.count, flags, tag });
        }
    }

    #[inline]
    fn count_operands(&mut self, inst: &Instruction<'_>) {
        let is_explicit = |arg: &Arg| match arg {
            Arg::Virtual(_, _, flags) | Arg::Physical(_, flags) => {
                !flags.contains(OperandFlags::IMPLICIT)
            }
            _ => true,
        };
        let least = inst.opcode.least_operands();
        if least > 0 && !inst.args.get(least - 1).is_some_and(is_explicit) {
            let (opcode, given) =
                (inst.opcode.name(), inst.args.iter().filter(|arg| is_explicit(arg)).count());
            self.too_short.get_or_insert(BuildError::TooFewOperands {
                inst: self.next,
                opcode,
                given,
                least,
            });
        }
    }

    fn is_scalar_result(&self, arg: &Arg) -> bool {
        let is_scalar = |class: &Class| class.reg_class().bank == Bank::Scalar;
        match *arg {
            Arg::Virtual(reg, _, flags) => {
                flags.is_def() && self.classes.get(reg.index()).is_some_and(is_scalar)
            }
            Arg::Physical(reg, flags) => flags.is_def() && reg.first == PhysReg::VCC.first,
            _ => false,
        }
    }

    /// `COPY` and its like become one move for each dword, on the unit that owns the result.
    fn lower_move(&self, facts: &OpcodeFacts, args: &[Arg], desc: &mut InstDesc) {
        let (vector, dwords) = match args.first() {
            Some(&Arg::Virtual(reg, sub, flags)) if flags.is_def() => {
                let Some(class) = self.classes.get(reg.index()) else { return };
                let class = class.reg_class();
                (class.bank != Bank::Scalar, (class.lanes & sub.lanes()).covered() as u16)
            }
            Some(&Arg::Physical(reg, flags)) if flags.is_def() => (reg.is_vector(), reg.count),
            _ => return,
        };
        if vector {
            desc.flags |= InstFlags::MASKED;
        }
        if facts.role != Role::Unknown {
            desc.timing = if vector {
                self.gpu.vector_timing(dwords)
            } else {
                self.gpu.scalar_timing(dwords.div_ceil(2))
            };
        }
    }

    fn lower_access(&mut self, facts: &OpcodeFacts, inst: &Instruction<'_>, desc: &mut InstDesc) {
        if inst.memory.is_empty() || inst.memory.iter().any(|operand| operand.ordered) {
            desc.flags |= InstFlags::BARRIER;
        }
        if !desc.flags.contains(InstFlags::BARRIER)
            && (facts.traits.contains(Traits::STORES) || !memory::is_constant(inst.memory))
        {
            desc.access = Some(self.bases.access(facts, inst));
        }
        let safe_anywhere = inst.memory.iter().all(|load| load.invariant && load.dereferenceable);
        if desc.access.is_some() || !safe_anywhere {
            desc.flags -= InstFlags::PURE;
        }
        if reads_its_result(inst.args) {
            desc.flags -= CLAUSES;
        }
    }
}

/// What an instruction that writes the execution mask does to it.
fn mask_change(role: Role, args: &[Arg]) -> InstFlags {
    let is_mask = |index| matches!(args.get(index), Some(Arg::Physical(reg, _)) if reg.is_exec());
    let is_virtual = |index| matches!(args.get(index), Some(Arg::Virtual(..)));
    let restores = InstFlags::WIDENS_MASK | InstFlags::RESTORES_MASK;
    match role {
        Role::Narrows => InstFlags::NARROWS_MASK,
        Role::NarrowsFirstInput if is_mask(1) => InstFlags::NARROWS_MASK,
        Role::NarrowsEitherInput if is_mask(1) || is_mask(2) => InstFlags::NARROWS_MASK,
        // The copy that saves the mask before a branch claims to write it only so that it stays put.
        Role::Copy if is_virtual(0) && is_mask(1) => InstFlags::SAVES_MASK,
        Role::Copy if is_virtual(0) => InstFlags::empty(),
        Role::Restores if is_mask(0) && is_mask(1) && is_virtual(2) => restores,
        Role::Restores if is_virtual(0) && is_virtual(1) => restores | InstFlags::SAVES_MASK,
        _ => InstFlags::WIDENS_MASK,
    }
}

/// Whether a float instruction in its long form negates an input or takes its magnitude.
fn has_modifiers(args: &[Arg]) -> bool {
    matches!(*args, [_, Arg::Immediate(a), _, Arg::Immediate(b), _, Arg::Immediate(_), ..] if a | b != 0)
}

fn reads_its_result(args: &[Arg]) -> bool {
    let Some((result, rest)) = args.split_first() else { return false };
    rest.iter().any(|input| match (*result, *input) {
        (Arg::Virtual(a, _, def), Arg::Virtual(b, _, read)) => {
            a == b && def.is_def() && !read.is_def()
        }
        (Arg::Physical(a, def), Arg::Physical(b, read)) => a == b && def.is_def() && !read.is_def(),
        _ => false,
    })
}

/// The cost of `second` issued right after `first`, charged to the unit that is busier.
fn in_sequence(first: Timing, second: Timing) -> Timing {
    let busier = if second.busy > first.busy { second } else { first };
    Timing {
        issue: first.issue.saturating_add(second.issue),
        latency: first.latency.max(first.issue.saturating_add(second.latency)),
        busy: if first.unit == second.unit {
            first.busy.saturating_add(second.busy)
        } else {
            busier.busy
        },
        unit: busier.unit,
        blocks: busier.blocks,
        joins: first.joins | second.joins,
        drains: first.drains | second.drains,
        unordered: first.unordered || second.unordered,
    }
}
