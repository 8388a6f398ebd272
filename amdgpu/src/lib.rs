//! AMD GPUs and their instructions, described for wavesched.
//!
//! A [`Gpu`] and a [`Kernel`] give the machine that a function is scheduled for. A [`Lowering`] turns
//! AMDGPU instructions into that function. Names are LLVM's, but nothing here needs LLVM.
//!
//! ```
//! use wavesched_amdgpu::{Arg, Class, Gpu, Instruction, Kernel, Lowering, Opcode, SubReg};
//! use wavesched_ir::{InstFlags, OperandFlags};
//!
//! let gpu = Gpu::named("gfx942")?;
//! assert_eq!(gpu.machine(&Kernel::default()).vector.waves(129), 3);
//!
//! let mut code = Lowering::new(&gpu, &Kernel::default());
//! let seven = code.reg(Class::named("vgpr_32").unwrap());
//! let mov = code.push(&Instruction {
//!     opcode: Opcode::named("V_MOV_B32_e32").unwrap(),
//!     no_fp_except: false,
//!     args: &[Arg::Virtual(seven, SubReg::WHOLE, OperandFlags::DEF), Arg::Immediate(7)],
//!     memory: &[],
//! });
//! assert!(code.finish()?.flags(mov).contains(InstFlags::PURE | InstFlags::MASKED));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod isa;
mod lower;
mod offsets;
mod target;
mod waits;

pub use isa::{Class, Opcode, PhysReg, SubReg};
pub use lower::{
    Arg, Bitwise, Definition, Index, Instruction, Lowering, MemoryOperand, Objects, Origin,
    Pointer, Pointers, Scopes, asm_statements, explicit_operands,
};
pub use offsets::{needs_unsigned_offsets, unsigned_offset};
pub use target::{AttributeError, Convention, Gpu, Kernel, TargetError};
pub use waits::barriers_needing_waits;
