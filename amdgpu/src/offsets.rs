//! Finds the functions in which LLVM's scheduling after allocation may misread an LDS offset.

use wavesched_ir::{Function, Inst};

use crate::Opcode;
use crate::isa::facts::Engine;

/// The least offset that LLVM keeps as a negative number.
const SIGN: i64 = 1 << 15;

/// Whether an LDS access of a [lowered](crate::Lowering) function reaches across offset 32,768. LLVM
/// then takes it to be far from its neighbour at -32,768, unless every offset is [`unsigned_offset`].
pub fn needs_unsigned_offsets(function: &Function) -> bool {
    (0..function.inst_count()).map(Inst::new).any(|inst| {
        let address = function.access(inst).and_then(|access| access.address);
        address.is_some_and(|span| span.offset < SIGN && span.offset + i64::from(span.size) > SIGN)
            && Opcode::from_tag(function.tag(inst)).facts().engine == Engine::Ds
    })
}

/// The value that the hardware gives to an immediate operand of a `DS_` instruction.
pub fn unsigned_offset(immediate: i64) -> i64 {
    if (-SIGN..0).contains(&immediate) { immediate + 2 * SIGN } else { immediate }
}
