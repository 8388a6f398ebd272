//! From AMDGPU instructions to the scheduler's target-neutral ones.

mod describe;
mod fences;
mod forms;
mod hints;
mod instruction;
mod known_bits;
mod lowering;
mod memory;
mod objects;
mod pointers;
mod primitives;
mod timing;

pub use instruction::{Arg, Instruction, MemoryOperand, Pointer, asm_statements};
pub use known_bits::Bitwise;
pub use lowering::Lowering;
pub(crate) use memory::domains;
pub use objects::{Objects, Scopes};
pub use pointers::{Definition, Index, Origin, Pointers};
pub use primitives::explicit_operands;
