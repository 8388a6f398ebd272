//! Opcodes and registers, by the names that LLVM gives them.

mod class;
pub(crate) mod facts;
mod names;
mod opcode;
mod physical;
mod subreg;

pub use class::Class;
pub use opcode::Opcode;
pub use physical::PhysReg;
pub use subreg::SubReg;
