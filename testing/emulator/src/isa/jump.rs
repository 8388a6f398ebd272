//! Branches, calls and returns.

use anyhow::Result;

use super::operand::{Operand, VCC};
use super::{INSTRUCTION_BYTES, Statement};
use crate::wave::Wave;

pub struct Jump {
    is_taken: fn(&Wave) -> bool,
    target: Operand,
    /// Gets the address of the next instruction.
    link: Operand,
}

impl Jump {
    pub(super) fn decode(statement: &Statement<'_>) -> Result<Option<Self>> {
        let is_taken: fn(&Wave) -> bool = match statement.name {
            "s_branch" | "s_setpc_b64" | "s_swappc_b64" => |_| true,
            "s_getpc_b64" => |_| false,
            "s_cbranch_scc0" => |wave| !wave.scc,
            "s_cbranch_scc1" => |wave| wave.scc,
            "s_cbranch_vccz" => |wave| wave.mask(VCC) == 0,
            "s_cbranch_vccnz" => |wave| wave.mask(VCC) != 0,
            "s_cbranch_execz" => |wave| wave.exec() == 0,
            "s_cbranch_execnz" => |wave| wave.exec() != 0,
            _ => return Ok(None),
        };
        let [link, target] = match statement.name {
            "s_swappc_b64" => statement.exactly()?,
            "s_getpc_b64" => [statement.exactly::<1>()?[0], Operand::OFF],
            _ => [Operand::OFF, statement.exactly::<1>()?[0]],
        };
        Ok(Some(Self { is_taken, target, link }))
    }

    pub fn execute(&self, wave: &mut Wave) {
        let target = wave.scalar(self.target);
        wave.set_scalar(self.link, wave.next as u64 * INSTRUCTION_BYTES);
        if (self.is_taken)(wave) {
            wave.next = (target / INSTRUCTION_BYTES) as usize;
        }
    }
}
