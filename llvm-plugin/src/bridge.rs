//! The plain data that passes between the C++ side and this one. `cpp/bridge.h` is made from it.
//!
//! Instructions count in layout order, a bundle once. Virtual registers count by first mention.

use std::ffi::c_void;
use std::marker::PhantomData;

/// No instruction, or no register.
pub const NONE: u32 = 0xffff_ffff;

/// A borrowed array.
#[repr(C)]
pub struct Slice<'a, T> {
    data: *const T,
    size: usize,
    lifetime: PhantomData<&'a T>,
}

impl<'a, T> From<&'a [T]> for Slice<'a, T> {
    fn from(items: &'a [T]) -> Self {
        Self { data: items.as_ptr(), size: items.len(), lifetime: PhantomData }
    }
}

impl<T> std::ops::Deref for Slice<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        if self.size == 0 {
            return &[];
        }
        // SAFETY: it was made from a borrow that still lasts, or the caller of `wavesched_schedule`
        // vouches for it.
        unsafe { std::slice::from_raw_parts(self.data, self.size) }
    }
}

/// A string attribute of the function, or an option.
#[repr(C)]
pub struct Attribute<'a> {
    pub key: Slice<'a, u8>,
    pub value: Slice<'a, u8>,
}

/// What an operand's `value` means.
#[repr(u8)]
#[allow(dead_code, reason = "the C++ side makes them")]
pub enum OperandKind {
    /// A virtual register.
    Virtual,
    /// An index into `physical_names`.
    Physical,
    /// The integer itself.
    Immediate,
    /// A stack slot.
    FrameIndex,
    /// Nothing: the operand is a register mask.
    Clobbers,
    /// An index into `templates`.
    Assembly,
    /// One tag of a fence's `mmra`: an index into `templates`, and the text after it.
    FenceTag,
    /// Nothing.
    Other,
}

/// The flags of a register operand.
pub const DEF: u16 = 1;
pub const UNDEF: u16 = 2;
pub const DEAD: u16 = 4;
pub const KILLED: u16 = 8;
pub const EARLY_CLOBBER: u16 = 16;
pub const TIED: u16 = 32;
pub const INTERNAL: u16 = 128;
pub const IMPLICIT: u16 = 512;
pub const DEBUG_USE: u16 = 1024;

#[repr(C)]
pub struct Operand {
    pub value: i64,
    pub kind: OperandKind,
    pub flags: u16,
    /// An index into `subreg_names`.
    pub subreg: u16,
}

/// What a memory operand points into.
#[repr(u8)]
#[allow(dead_code, reason = "the C++ side makes them")]
pub enum PointerKind {
    Unknown,
    Value,
    Constant,
    Pseudo,
}

#[repr(C)]
pub struct Memory {
    pub offset: i64,
    /// An index into `values`.
    pub value: u32,
    /// In bytes, or `NONE`.
    pub size: u32,
    pub address_space: u32,
    /// Its `!alias.scope`, as an index into `scope_lists`, or `NONE`.
    pub alias_scope: u32,
    /// Its `!noalias`, likewise.
    pub noalias: u32,
    pub pointer: PointerKind,
    pub loads: bool,
    pub stores: bool,
    pub ordered: bool,
    pub invariant: bool,
    pub dereferenceable: bool,
}

/// How the IR defines a value: the variants of `Definition`.
#[repr(u8)]
#[allow(dead_code, reason = "the C++ side makes them")]
pub enum ValueKind {
    Opaque,
    Argument,
    Global,
    Alloca,
    Loaded,
    /// Its pointer is its first input.
    Element,
    Within,
    Linear,
    ZeroExtend,
    SignExtend,
    And,
    Or,
    Xor,
    ShiftRight,
    Constant,
    ThreadId,
}

/// An IR value that a pointer is made from. Its inputs start where those before it end.
#[repr(C)]
pub struct Value {
    /// The bytes of an element, the addend of a linear value, or a constant itself.
    pub constant: i64,
    pub inputs_end: u32,
    pub kind: ValueKind,
    pub noalias: bool,
    /// A `constant` global.
    pub readonly: bool,
    pub captured: bool,
    pub defined: bool,
    pub nuw: bool,
    pub nsw: bool,
}

#[repr(C)]
pub struct ValueInput {
    pub scale: i64,
    /// An index into `values`.
    pub value: u32,
    pub bits: u32,
}

/// An instruction, or one member of a bundle. Its operands start where those before it end.
#[repr(C)]
pub struct Statement {
    /// An index into `opcode_names`.
    pub opcode: u32,
    pub operands_end: u32,
    pub memory_end: u32,
    pub no_fp_except: bool,
    pub bundled_with_next: bool,
}

#[repr(C)]
pub struct Edge {
    pub from: u32,
    pub to: u32,
    /// Whether a conditional branch names it.
    pub taken: bool,
}

/// A whole machine function.
#[repr(C)]
pub struct Input<'a> {
    pub triple: Slice<'a, u8>,
    pub cpu: Slice<'a, u8>,
    pub features: Slice<'a, u8>,
    /// LLVM's number for the calling convention.
    pub convention: u32,
    /// Whether it takes a pointer to LDS, or names an LDS array of no length.
    pub dynamic_lds: bool,
    /// Of two with the same key, the later wins.
    pub attributes: Slice<'a, Attribute<'a>>,
    /// MIR's `machineFunctionInfo`, as YAML.
    pub function_info: Slice<'a, u8>,
    pub opcode_names: Slice<'a, Slice<'a, u8>>,
    pub class_names: Slice<'a, Slice<'a, u8>>,
    pub subreg_names: Slice<'a, Slice<'a, u8>>,
    pub physical_names: Slice<'a, Slice<'a, u8>>,
    pub templates: Slice<'a, Slice<'a, u8>>,
    /// Equal numbers in these mean the same scope.
    pub scope_lists: Slice<'a, Slice<'a, usize>>,
    /// For each virtual register, an index into `class_names`.
    pub classes: Slice<'a, u32>,
    /// For each block, where its statements end.
    pub block_ends: Slice<'a, u32>,
    pub edges: Slice<'a, Edge>,
    pub statements: Slice<'a, Statement>,
    pub operands: Slice<'a, Operand>,
    pub memory: Slice<'a, Memory>,
    pub values: Slice<'a, Value>,
    pub value_inputs: Slice<'a, ValueInput>,
}

/// A virtual register to create.
#[repr(C)]
pub struct NewReg<'a> {
    /// The one that it is like, or `NONE`.
    pub like: u32,
    /// Its class, in lower case.
    pub class_name: Slice<'a, u8>,
}

/// An instruction to create. Its operands start where those of the one before it end.
#[repr(C)]
pub struct NewInst<'a> {
    /// The input's instruction that it copies, operands and all, or `NONE`.
    pub origin: u32,
    pub operands_end: u32,
    pub opcode: Slice<'a, u8>,
}

/// An explicit operand of an instruction that copies no other.
#[repr(C)]
pub struct NewOperand {
    pub immediate: i64,
    /// The lane mask of its sub-register, or zero.
    pub lanes: u64,
    /// `NONE` for an immediate.
    pub reg: u32,
    pub flags: u16,
}

/// An operand that gets another register or other `UNDEF`, `DEAD` and `KILLED` flags.
#[repr(C)]
pub struct OperandChange {
    pub inst: u32,
    /// Its position, counted on through the members of a bundle.
    pub operand: u16,
    pub flags: u16,
    /// The new virtual register, or `NONE` if register and sub-register stay.
    pub reg: u32,
    /// The lane mask of the new sub-register, or zero.
    pub lanes: u64,
}

/// An instruction that gets another opcode with the same operands.
#[repr(C)]
pub struct FormChange<'a> {
    pub inst: u32,
    /// For a slice of a load: the position of its offset, the bytes by which that grows, and the
    /// bytes that it loads. Else all are zero.
    pub offset_operand: u16,
    pub skipped: u16,
    pub size: u16,
    pub opcode: Slice<'a, u8>,
}

/// A region that changes. Its new order starts where that of the one before it ends.
#[repr(C)]
pub struct RegionChange {
    pub block: u32,
    /// The first instruction that it had.
    pub first: u32,
    /// One past the last.
    pub end: u32,
    /// The boundary below it, or `NONE` at the end of the block.
    pub boundary: u32,
    pub order_end: u32,
}

/// A hint to the register allocator.
#[repr(C)]
pub struct Preference {
    pub reg: u32,
    /// 0 for SGPRs, 1 for VGPRs and 2 for AGPRs.
    pub bank: u16,
    /// The number of the first physical register that it should get.
    pub first: u16,
}

/// The difference between a function and its schedule.
#[repr(C)]
pub struct Edit<'a> {
    /// They count on from the input's.
    pub new_regs: Slice<'a, NewReg<'a>>,
    /// They count on from the input's.
    pub new_insts: Slice<'a, NewInst<'a>>,
    pub new_operands: Slice<'a, NewOperand>,
    pub erased: Slice<'a, u32>,
    /// Instructions that go to another region.
    pub moved: Slice<'a, u32>,
    pub operands: Slice<'a, OperandChange>,
    pub forms: Slice<'a, FormChange<'a>>,
    pub regions: Slice<'a, RegionChange>,
    pub order: Slice<'a, u32>,
    pub preferences: Slice<'a, Preference>,
}

/// Instructions to add once the edit is made: one above each of some others.
#[repr(C)]
pub struct Inserts<'a> {
    pub opcode: Slice<'a, u8>,
    /// Its one operand.
    pub operand: i64,
    pub above: Slice<'a, u32>,
}

impl<'a> Inserts<'a> {
    pub fn new((opcode, operand): (&'a str, i64), above: &'a [u32]) -> Self {
        Self { opcode: opcode.as_bytes().into(), operand, above: above.into() }
    }
}

/// What keeps LLVM's later passes from going wrong, or from undoing the order.
#[repr(C)]
pub struct Repairs<'a> {
    pub inserts: Slice<'a, Inserts<'a>>,
    /// Whether to make the offsets of LDS instructions unsigned too.
    pub unsigned_offsets: bool,
}

/// What a message is.
#[repr(u8)]
pub enum Severity {
    /// The figures that `wavesched-report` asks for.
    Report,
    /// Why wavesched cannot schedule the function.
    Warning,
    /// A mistake in an option or an attribute.
    Error,
}

/// How results reach the C++ side. Each function gets `context` first.
#[repr(C)]
pub struct Host {
    pub context: *mut c_void,
    pub apply: unsafe extern "C" fn(*mut c_void, &Edit),
    pub repair: unsafe extern "C" fn(*mut c_void, &Repairs),
    pub tell: unsafe extern "C" fn(*mut c_void, Severity, Slice<u8>),
}
