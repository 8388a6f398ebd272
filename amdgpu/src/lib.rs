//! AMD GPUs and their instructions, described for wavesched.
#![allow(unused_variables, missing_docs, clippy::todo, reason = "signatures only, so far")]

#[path = "lower/instruction.rs"]
mod instruction;
#[path = "target/kernel.rs"]
mod kernel;

pub use instruction::{Arg, Instruction, MemoryOperand, Pointer, asm_statements};
pub use kernel::{AttributeError, Convention, Kernel};
use wavesched_ir::{Block, BuildError, Function, Inst, InstDesc, Lanes, Machine, Reg, RegClass};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Opcode(u16);
impl Opcode {
    pub const UNKNOWN: Self = Self(u16::MAX);
    pub fn named(name: impl AsRef<[u8]>) -> Option<Self> {
        todo!()
    }
    /// From `Function::tag`.
    pub fn from_tag(tag: u32) -> Self {
        todo!()
    }
    pub fn name(self) -> &'static str {
        todo!()
    }
    /// `PHI` or a generic `G_` opcode.
    pub fn is_unlowered(self) -> bool {
        todo!()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Class(u16);
impl Class {
    /// By MIR's lower-case name.
    pub fn named(name: impl AsRef<[u8]>) -> Option<Self> {
        todo!()
    }
    pub fn of(class: RegClass) -> Option<Self> {
        todo!()
    }
    pub fn name(self) -> &'static str {
        todo!()
    }
    pub fn reg_class(self) -> RegClass {
        todo!()
    }
    /// The smallest class that holds these pieces, and the lanes by which they shift down.
    pub fn narrowed(self, pieces: &[Lanes]) -> Option<(Self, u32)> {
        todo!()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct SubReg(u16);
impl SubReg {
    pub const WHOLE: Self = Self(0);
    pub fn named(name: impl AsRef<[u8]>) -> Option<Self> {
        todo!()
    }
    pub fn with_lanes(lanes: Lanes) -> Option<Self> {
        todo!()
    }
    pub fn name(self) -> &'static str {
        todo!()
    }
    pub fn lanes(self) -> Lanes {
        todo!()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct PhysReg(u16, u16);
impl PhysReg {
    /// By MIR's name without the `$`. Knows `noreg` and placeholders such as `sp_reg`.
    pub fn named(name: impl AsRef<[u8]>) -> Option<Self> {
        todo!()
    }
}

#[derive(Clone, PartialEq, Eq, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TargetError {
    #[error("unknown GPU {0:?}")]
    UnknownGpu(String),
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Gpu(());
impl Gpu {
    /// Any of the three may be empty.
    pub fn new(triple: &str, cpu: &str, features: &str) -> Result<Self, TargetError> {
        todo!()
    }
    pub fn named(cpu: &str) -> Result<Self, TargetError> {
        todo!()
    }
    pub fn name(&self) -> &'static str {
        todo!()
    }
    pub fn wave_size(&self) -> u32 {
        todo!()
    }
    pub fn machine(&self, kernel: &Kernel) -> Machine {
        todo!()
    }
    pub fn describe(&self, opcode: Opcode) -> InstDesc {
        todo!()
    }
}

#[derive(Debug)]
pub struct Lowering(());
impl Lowering {
    pub fn new(gpu: &Gpu, kernel: &Kernel) -> Self {
        todo!()
    }
    pub fn reserve(&mut self, insts: usize) {
        todo!()
    }
    pub fn reg(&mut self, class: Class) -> Reg {
        todo!()
    }
    pub fn set_class(&mut self, reg: Reg, class: Class) {
        todo!()
    }
    pub fn block(&mut self) -> Block {
        todo!()
    }
    pub fn edge(&mut self, from: Block, to: Block) {
        todo!()
    }
    /// An operand's tag is its position in `args`; `u16::MAX` if only the opcode implies it.
    pub fn push(&mut self, inst: &Instruction<'_>) -> Inst {
        todo!()
    }
    /// The first is the header. Tags count on through the `args` of all of them.
    pub fn push_bundle(&mut self, insts: &[Instruction<'_>]) -> Inst {
        todo!()
    }
    pub fn finish(self) -> Result<Function, BuildError> {
        todo!()
    }
}
