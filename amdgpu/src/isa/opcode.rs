//! Opcodes.

use super::facts::{Addressing, Engine, OpcodeFacts, Role, Traits};
use super::names::{Names, built, names};

static NAMES: Names = names!("opcodes");
static RECORD_OF: &[[u8; 2]] = include_bytes!(built!("opcodes.records")).as_chunks().0;
static OPERANDS: &[[u8; 2]] = include_bytes!(built!("opcodes.operands")).as_chunks().0;
static RECORDS: &[OpcodeFacts] = include!(built!("opcodes.rs"));

/// An opcode that LLVM 22 has before register allocation, or one of the few that other versions have.
///
/// Image opcodes that differ only in their address operands count as one, such as `IMAGE_SAMPLE_V4`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Opcode(u16);

impl Opcode {
    /// Stands for any opcode that is not in the table. Nothing moves across it.
    pub const UNKNOWN: Self = Self(0);

    /// The opcode that MIR calls `name`.
    #[inline]
    pub fn named(name: impl AsRef<[u8]>) -> Option<Self> {
        let name = name.as_ref();
        NAMES.find(name).or_else(|| NAMES.find(image_family(name)?)).map(Self)
    }

    /// The opcode of a lowered instruction, from its [tag](wavesched_ir::Function::tag).
    pub fn from_tag(tag: u32) -> Self {
        if (tag as usize) < RECORD_OF.len() { Self(tag as u16) } else { Self::UNKNOWN }
    }

    /// The tag that lowered instructions with this opcode get.
    #[inline]
    pub fn tag(self) -> u32 {
        self.0.into()
    }

    /// Its name in MIR.
    pub fn name(self) -> &'static str {
        NAMES.name(self.0)
    }

    /// Its explicit operands up to the last that may be a register. Those after it only modify it.
    pub fn least_operands(self) -> usize {
        u16::from_le_bytes(OPERANDS[usize::from(self.0)]).into()
    }

    /// Whether it is `PHI` or a generic `G_` opcode, which are gone by the time of scheduling.
    #[inline]
    pub fn is_unlowered(self) -> bool {
        self.facts().role == Role::Unlowered
    }

    #[inline]
    pub(crate) fn facts(self) -> &'static OpcodeFacts {
        &RECORDS[usize::from(u16::from_le_bytes(RECORD_OF[usize::from(self.0)]))]
    }
}

impl std::fmt::Debug for Opcode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

/// `IMAGE_X_Vn` for `IMAGE_X_Vn_Vm...`.
fn image_family(name: &[u8]) -> Option<&[u8]> {
    let is_count = |&at: &usize| matches!(name[at..], [b'_', b'V', b'0'..=b'9', ..]);
    let second = (0..name.len()).filter(is_count).nth(1)?;
    name.starts_with(b"IMAGE_").then(|| &name[..second])
}
