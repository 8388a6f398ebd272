//! One of the two functions, in terms that both share.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use wavesched_ir::{Block, Function, Inst, InstFlags, Operand, OperandFlags, Reg};
use wavesched_mir::MirFunction;

/// The flags of an operand that follow from the order.
pub(super) const LIVENESS: OperandFlags =
    OperandFlags::UNDEF.union(OperandFlags::DEAD).union(OperandFlags::KILLED);

pub(super) struct Side<'a> {
    pub parsed: &'a MirFunction<'a>,
    pub function: &'a Function,
    /// Its instructions in layout order, without debug instructions.
    pub code: Vec<(Block, Inst)>,
    /// The instructions that write each register, in layout order.
    pub writers: Vec<SmallVec<[Inst; 2]>>,
    /// Equal, across both sides, for instructions that differ only in register names and liveness.
    forms: Vec<usize>,
    /// For each instruction, its block and the boundaries above it there.
    regions: Vec<(Block, u32)>,
}

impl<'a> Side<'a> {
    pub fn both(old: &'a MirFunction<'a>, new: &'a MirFunction<'a>) -> (Self, Self) {
        let mut known = FxHashMap::default();
        let mut side = |parsed: &'a MirFunction<'a>| {
            let function = parsed.function();
            let shape = |operand: &Operand| {
                (function.class(operand.reg), operand.lanes, operand.flags - LIVENESS)
            };
            let intern = |(index, text)| {
                let inst = Inst::new(index);
                let shapes: SmallVec<[_; 3]> = function.operands(inst).iter().map(shape).collect();
                let memory = function.access(inst).map(|access| access.domain);
                let is_barrier = function.is(inst, InstFlags::BARRIER);
                let next = known.len();
                *known.entry((text, shapes, memory, is_barrier)).or_insert(next)
            };
            Self::new(parsed, parsed.inst_forms().enumerate().map(intern).collect())
        };
        let (old, mut new) = (side(old), side(new));
        new.leave_out_waits_added_to(&old);
        (old, new)
    }

    /// A schedule may state the waits for LDS that LLVM would lose. Barriers keep their order.
    fn leave_out_waits_added_to(&mut self, old: &Self) {
        let waiting = wavesched_amdgpu::barriers_needing_waits(old.function);
        let (opcode, counts) = old.parsed.gpu().local_wait();
        let wait = format!("{opcode} {counts}");
        let is_barrier = |inst: &Inst| old.function.is(*inst, InstFlags::BARRIER);
        let mut expected = old.code.iter().map(|at| at.1).filter(is_barrier).peekable();
        self.code.retain(|&(_, inst)| {
            let may_be_added =
                expected.peek().is_some_and(|next| waiting.binary_search(next).is_ok());
            let is_added = may_be_added && self.parsed.inst_text(inst) == wait;
            expected.next_if(|_| !is_added && self.function.is(inst, InstFlags::BARRIER));
            !is_added
        });
    }

    fn new(parsed: &'a MirFunction<'a>, forms: Vec<usize>) -> Self {
        let function = parsed.function();
        let (mut code, mut writers) = (Vec::new(), vec![SmallVec::new(); function.reg_count()]);
        let mut regions = vec![Default::default(); function.inst_count()];
        for block in function.blocks() {
            let mut boundaries = 0;
            for &inst in function.insts(block) {
                code.extend((!function.is(inst, InstFlags::DEBUG)).then_some((block, inst)));
                regions[inst.index()] = (block, boundaries);
                boundaries += u32::from(function.is(inst, InstFlags::IMMOVABLE));
                let defs = function.operands(inst).iter().filter(|operand| operand.is_def());
                defs.for_each(|def| writers[def.reg.index()].push(inst));
            }
        }
        Self { parsed, function, code, writers, forms, regions }
    }

    pub fn regs(&self) -> impl Iterator<Item = Reg> + use<> {
        (0..self.function.reg_count()).map(Reg::new)
    }

    pub fn form(&self, inst: Inst) -> usize {
        self.forms[inst.index()]
    }

    /// The region that first writes `reg`, if only pure instructions write it.
    pub fn pure_region(&self, reg: Reg) -> Option<(Block, u32)> {
        let writers = &self.writers[reg.index()];
        let is_pure = writers.iter().all(|&inst| self.function.is(inst, InstFlags::PURE));
        writers.first().filter(|_| is_pure).map(|first| self.regions[first.index()])
    }

    /// A hash of the form of `inst` and of what `label` says of each operand.
    pub fn signature(&self, inst: Inst, label: impl Fn(&Operand) -> u64) -> u64 {
        let labels = self.function.operands(inst).iter().map(label);
        labels.fold(mix(self.form(inst)), |so_far, label| mix((so_far, label)))
    }
}

/// A hash whose sums are hashes of sets. Hashes only propose pairs; none is trusted.
pub(super) fn mix(value: impl Hash) -> u64 {
    let linear = FxBuildHasher.hash_one(value);
    FxBuildHasher.hash_one(linear ^ linear >> 29 ^ 1)
}
