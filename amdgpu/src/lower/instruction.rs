//! An AMDGPU instruction as a front end hands it over, free of any text.

use wavesched_ir::{OperandFlags, Reg};

use crate::{Opcode, Origin, PhysReg, SubReg};

/// One machine instruction.
#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    /// What it does. [`Opcode::UNKNOWN`] makes it a boundary.
    pub opcode: Opcode,
    /// Whether it has the `nofpexcept` flag.
    pub no_fp_except: bool,
    /// Every operand in LLVM's order: explicit results, explicit inputs, then implicit operands.
    pub args: &'a [Arg],
    /// Its memory operands.
    pub memory: &'a [MemoryOperand],
}

/// One operand. Of the flags, give those that the code states: `DEF`, `IMPLICIT`, `UNDEF`, `DEAD`,
/// `KILLED`, `EARLY_CLOBBER`, `INTERNAL`, `DEBUG` and `TIED`. Lowering adds what the opcode implies.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Arg {
    /// A virtual register, or a part of one.
    Virtual(Reg, SubReg, OperandFlags),
    /// A physical register.
    Physical(PhysReg, OperandFlags),
    /// An integer. Inline assembly has its extra-info bits as the second operand.
    Immediate(i64),
    /// A stack slot. Equal numbers mean the same slot.
    FrameIndex(i32),
    /// The registers that a call preserves, or a physical register of unknown name.
    /// Either makes the instruction a boundary.
    Clobbers,
    /// The template of inline assembly, by its [number of statements](crate::asm_statements).
    Assembly(u16),
    /// After the last operand of a fence, an address space to which its `mmra` confines it.
    FencedSpace(u32),
    /// Anything else, such as a block, a symbol or metadata.
    Other,
}

impl Arg {
    /// What one tag of a fence's `mmra` says, if it names an address space.
    pub fn fence_tag(prefix: &[u8], suffix: &[u8]) -> Option<Self> {
        match (prefix, suffix) {
            (b"amdgpu-synchronize-as" | b"amdgpu-as", b"global") => Some(Self::FencedSpace(1)),
            (b"amdgpu-synchronize-as" | b"amdgpu-as", b"local") => Some(Self::FencedSpace(3)),
            _ => None,
        }
    }
}

/// What is known of one access to memory.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct MemoryOperand {
    /// It reads.
    pub loads: bool,
    /// It writes.
    pub stores: bool,
    /// It is volatile, or atomic beyond `unordered`.
    pub ordered: bool,
    /// The memory never changes.
    pub invariant: bool,
    /// Reading it never faults.
    pub dereferenceable: bool,
    /// The number of bytes, if known.
    pub size: Option<u32>,
    /// LLVM's number for the address space.
    pub address_space: u32,
    /// What it points into.
    pub pointer: Pointer,
    /// Bytes from `pointer` to the access.
    pub offset: i64,
    /// The object that its alias scopes put it in. Different numbers never overlap.
    pub object: Option<u32>,
    /// What the IR tells of `pointer`.
    pub origin: Origin,
}

/// The base of a memory operand.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Pointer {
    /// Nothing is known. Use it for `poison` and `undef` too.
    #[default]
    Unknown,
    /// A value of the IR: `%ir.name` or `@global`. Equal numbers mean the same value.
    Value(u32),
    /// The constant pool, the global offset table or a jump table.
    Constant,
    /// A stack slot, or another place that only the code generator knows.
    Pseudo,
}

/// The number of statements in an inline assembly template, leaving out comments and empty lines.
pub fn asm_statements(template: &[u8]) -> u16 {
    let is_code = |line: &&[u8]| {
        let line = line.trim_ascii_start();
        !(line.is_empty() || line.starts_with(b";") || line.starts_with(b"//"))
    };
    template.split(|&byte| byte == b'\n').filter(is_code).count().try_into().unwrap_or(u16::MAX)
}
