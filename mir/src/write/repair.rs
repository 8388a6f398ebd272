//! What llc prints and cannot read back.

use wavesched_ir::OperandFlags;

use crate::syntax::statement::{Register, Statement};

/// In wave32, llc narrows each implicit `$vcc` to `$vcc_lo` after it has checked the operands
/// against the opcode's. Inline assembly is never narrowed, so there `$vcc_lo` is meant.
#[inline]
pub(crate) fn is_narrowed_vcc(text: &str, statement: &Statement, register: &Register) -> bool {
    register.name.bytes(text) == b"$vcc_lo"
        && register.flags.contains(OperandFlags::IMPLICIT)
        && !statement.opcode.bytes(text).starts_with(b"INLINEASM")
}
