//! One of the two functions, in terms that both share.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashSet};
use wavesched_amdgpu::Opcode;
use wavesched_ir::ssa::{Cells, Ssa};
use wavesched_ir::{
    Bank, Block, ControlFlow, Form, Function, Inst, InstFlags, Lanes, Operand, OperandFlags, Pin,
};
use wavesched_mir::MirFunction;

/// The flags of an operand that its instruction's text or opcode fixes.
const FIXED: OperandFlags = OperandFlags::DEF
    .union(OperandFlags::IMPLICIT)
    .union(OperandFlags::EARLY_CLOBBER)
    .union(OperandFlags::TIED)
    .union(OperandFlags::INTERNAL);

pub(super) struct Side<'a> {
    pub parsed: &'a MirFunction<'a>,
    pub function: &'a Function,
    pub ssa: Ssa<'a>,
    /// All but its debug instructions, each after those that dominate it.
    pub code: Vec<Inst>,
    blocks: Vec<Block>,
    texts: Vec<String>,
}

impl<'a> Side<'a> {
    pub fn new(parsed: &'a MirFunction<'a>, flow: &ControlFlow, cells: &Cells) -> Self {
        let function = parsed.function();
        let (mut code, mut blocks) = (Vec::new(), vec![Block::default(); function.inst_count()]);
        for block in flow.all_blocks() {
            for &inst in function.insts(block) {
                code.extend((!function.is(inst, InstFlags::DEBUG)).then_some(inst));
                blocks[inst.index()] = block;
            }
        }
        let (ssa, texts) = (Ssa::new(function, flow, cells), parsed.inst_forms().collect());
        Self { parsed, function, ssa, code, blocks, texts }
    }

    /// Leaves out what the writer adds to hold LLVM to a schedule, none of which can be wrong: waits
    /// for LDS before barriers, and pins in blocks that had none.
    pub fn skip_additions(&mut self, old: &Side<'_>) {
        for pin in Pin::ALL {
            let had_pins: FxHashSet<Block> = old.pins(pin).map(|pin| old.block(pin)).collect();
            let added: FxHashSet<Inst> =
                self.pins(pin).filter(|&pin| !had_pins.contains(&self.block(pin))).collect();
            self.code.retain(|inst| !added.contains(inst));
        }
        let runs = self.waits_before_barriers().into_iter().zip(old.waits_before_barriers());
        let added: FxHashSet<Inst> =
            runs.flat_map(|(is, was)| is.into_iter().skip(was.len())).collect();
        self.code.retain(|inst| !added.contains(inst));
    }

    fn pins(&self, pin: Pin) -> impl Iterator<Item = Inst> {
        let (opcode, operand) = self.parsed.gpu().pin(pin);
        let text = format!("{opcode} {operand} ");
        self.code.iter().copied().filter(move |&inst| self.text(inst) == text)
    }

    /// For each other barrier, the waits for LDS since the one before.
    fn waits_before_barriers(&self) -> Vec<Vec<Inst>> {
        let (opcode, counts) = self.parsed.gpu().local_wait();
        let (wait, mut runs) = (format!("{opcode} {counts} "), Vec::new());
        let mut run = Vec::new();
        for &inst in self.code.iter().filter(|&&inst| self.function.is(inst, InstFlags::BARRIER)) {
            if self.text(inst) == wait {
                run.push(inst)
            } else {
                runs.push(std::mem::take(&mut run))
            }
        }
        runs
    }

    pub fn block(&self, inst: Inst) -> Block {
        self.blocks[inst.index()]
    }

    /// The text of `inst` without its virtual registers.
    pub fn text(&self, inst: Inst) -> &str {
        &self.texts[inst.index()]
    }

    /// What that text would be in `form`.
    pub fn text_in(&self, inst: Inst, form: Form) -> Option<String> {
        let name = self.parsed.opcode_name(inst);
        let mut words: Vec<String> = self.text(inst).split(' ').map(str::to_owned).collect();
        let at = words.iter().position(|word| word == name)?;
        Opcode::named(name)?.in_form(form)?.name().clone_into(&mut words[at]);
        if let Form::Slice { first, .. } = form {
            let offset = words.get_mut(at + Opcode::SLICE_OFFSET)?;
            *offset = (offset.parse::<i64>().ok()? + 4 * i64::from(first)).to_string();
        }
        Some(words.join(" "))
    }

    /// Whether `inst` is a barrier, and else the kind of memory that it reaches.
    fn reach(&self, inst: Inst) -> (bool, Option<u8>) {
        let domain = self.function.access(inst).map(|access| access.domain);
        (self.function.is(inst, InstFlags::BARRIER), domain)
    }

    fn shapes(&self, inst: Inst) -> impl Iterator<Item = (Lanes, OperandFlags, bool)> {
        self.function.operands(inst).iter().map(|operand| {
            let is_scalar = self.function.class(operand.reg).bank == Bank::Scalar;
            (operand.extent(), operand.flags & FIXED, is_scalar)
        })
    }

    /// The form in which `origin` is `inst` of `new`, but for its registers.
    pub fn form_of(&self, origin: Inst, new: &Side<'_>, inst: Inst) -> Option<Form> {
        let (was, is) = (self.function.operands(origin), new.function.operands(inst));
        if was.len() != is.len() || self.reach(origin) != new.reach(inst) {
            return None;
        }
        if self.text(origin) == new.text(inst) {
            return self.shapes(origin).eq(new.shapes(inst)).then_some(Form::Original);
        }
        let reads_so =
            |&form: &Form| self.text_in(origin, form).is_some_and(|it| it == new.text(inst));
        if self.function.is(origin, InstFlags::SLICEABLE) {
            let dwords = is.first()?.lanes.covered() as u8;
            let firsts = 0..=(was.first()?.lanes.covered() as u8).checked_sub(dwords)?;
            return firsts.map(|first| Form::Slice { first, dwords }).find(reads_so);
        }
        self.function
            .is(origin, InstFlags::REBANKABLE)
            .then_some(Form::Accumulating)
            .filter(reads_so)
    }

    /// A hash of the text of `inst`, whichever bank it accumulates in.
    pub fn kind(&self, inst: Inst) -> u64 {
        let rebanked = self
            .function
            .is(inst, InstFlags::REBANKABLE)
            .then(|| self.text_in(inst, Form::Accumulating));
        mix(rebanked.flatten().as_deref().unwrap_or(self.text(inst)))
    }

    /// A hash of the names and lanes of those operands of `inst` that are `wanted`.
    pub fn names(&self, inst: Inst, wanted: impl Fn(&Operand) -> bool) -> u64 {
        let operands = self.function.operands(inst).iter().filter(|operand| wanted(operand));
        operands.fold(0, |sum, it| mix((sum, self.parsed.reg_name(it.reg), it.lanes)))
    }
}

/// A hash that may be fed to itself. Hashes only propose pairs; none is trusted.
pub(super) fn mix(value: impl Hash) -> u64 {
    let linear = FxBuildHasher.hash_one(value);
    FxBuildHasher.hash_one(linear ^ linear >> 29 ^ 1)
}
