//! The records of the built-in tables. The build script, which writes them, shares this file.

bitflags::bitflags! {
    /// What is true of every instruction with some opcode.
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub struct Traits: u32 {
        const LOADS = 1;
        const STORES = 1 << 1;
        const SIDE_EFFECTS = 1 << 2;
        const MAY_TRAP = 1 << 3;
        const CALL = 1 << 4;
        const TERMINATOR = 1 << 5;
        const META = 1 << 6;
        const BOUNDARY = 1 << 7;
        const CROSS_LANE = 1 << 8;
        /// With plain operands it may be computed again elsewhere.
        const PURE = 1 << 9;
        /// Later passes switch on helper or inactive threads in a function that has it.
        const WHOLE_WAVE = 1 << 10;
        /// It may be part of a memory clause.
        const CLAUSE = 1 << 11;
        /// It moves data between memory and LDS without passing through registers.
        const LDS_DMA = 1 << 12;
        const DOUBLE = 1 << 13;
        const QUARTER_RATE = 1 << 14;
        /// A pseudo-instruction that becomes one instruction for each dword.
        const PER_DWORD = 1 << 15;
        /// It works on two values at once.
        const PACKED = 1 << 16;
        /// It may become either half of a dual-issue instruction.
        const DUAL = 1 << 17;
        /// With plain operands, and memory that never changes, it gives the same results again.
        const REPEATABLE = 1 << 24;
        /// A scalar load of several dwords at an immediate offset.
        const SLICEABLE = 1 << 25;
        /// Each thread reads its own bit of a mask: a condition or a carry.
        const MASK_INPUT = 1 << 26;
        /// A matrix multiply in the form that has its result and addend in VGPRs.
        const VECTOR_ADDEND = 1 << 27;
        /// What it sets, loads or stores may be in accumulators: for memory, from gfx90a on.
        const EITHER_BANK_DATA = 1 << 28;
        /// It works on two 32-bit floats at once.
        const PACKED_FLOAT = 1 << 29;
        /// It multiplies matrices of 32- or 64-bit floats.
        const FLOAT_MATRIX = 1 << 30;
        /// It waits for the other waves of its work-group.
        const JOINS_WAVES = 1 << 31;
    }
}

/// The hardware that runs an instruction, and for memory its encoding.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Engine {
    None,
    Salu,
    Valu,
    Transcendental,
    Mfma,
    Wmma,
    Export,
    Ds,
    Smem,
    Buffer,
    Flat,
    Global,
    Scratch,
    Image,
}

/// Opcodes whose meaning depends on their operands.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Role {
    Plain,
    Unknown,
    Unlowered,
    Debug,
    Copy,
    Select,
    ThreadSelect,
    InlineAsm,
    SchedBarrier,
    SchedGroup,
    Iglp,
    Fence,
    Barrier,
    /// Half of a split barrier, or one among the threads of a wave.
    Rendezvous,
    Nop,
    WaitCounts,
    WaitMemory,
    WaitLocal,
    WaitScalar,
    /// Where it writes the execution mask, it only switches threads off.
    Narrows,
    /// As `Narrows`, provided that the mask is its first input.
    NarrowsFirstInput,
    /// As `Narrows`, provided that the mask is either input.
    NarrowsEitherInput,
    /// Where it writes the execution mask and reads it too, it adds the threads of its other input.
    Restores,
}

/// Where a plain load or store has its address: in the operands before `offset`, but for `data`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Addressing {
    /// Equal operands mean equal addresses only under equal modes.
    pub mode: u8,
    pub data: u8,
    pub offset: u8,
}

/// The registers that opcodes name implicitly. Each starts at the unit that is twice its index.
pub const IMPLICIT_REGISTERS: [&str; 8] =
    ["exec", "vcc", "flat_scr", "scc", "m0", "mode", "asynccnt", "tensorcnt"];

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct OpcodeFacts {
    pub traits: Traits,
    /// Bits by operand position.
    pub tied: u32,
    pub early_clobber: u8,
    /// Bits by position in [`IMPLICIT_REGISTERS`].
    pub reads: u8,
    pub writes: u8,
    pub engine: Engine,
    pub role: Role,
    /// What it moves to or from memory, or else the size of its result.
    pub dwords: u8,
    pub addressing: Option<Addressing>,
    /// MFMA passes on gfx908, gfx90a, gfx942 and gfx950. WMMA cycles on gfx11, gfx12 and gfx125x.
    pub matrix: [u8; 4],
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct ClassFacts {
    pub bits: u16,
    pub lanes: u8,
    /// LLVM's `TSFlags`: the alignment in bits 0 and 1, then VGPR, AGPR and SGPR.
    pub flags: u8,
    pub weight: u8,
    pub priority: u8,
    pub allocatable: bool,
    /// Where its superclasses start, its pieces start, and its pieces end in the table of relations.
    /// Pieces are rows: a size, a period, and that many pairs of the given and the tightest class.
    pub relations: [u16; 3],
}

/// No class, or no name in a slot of a hash table.
pub const ABSENT: u16 = u16::MAX;

/// The hash by which names are looked up.
#[inline]
pub fn hash(name: &[u8]) -> usize {
    let mix =
        |state: u64, word: u64| (state.rotate_left(29) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let half = |half: &[u8; 4]| u64::from(u32::from_le_bytes(*half));
    let last = match (name.last_chunk(), name.first_chunk().zip(name.last_chunk())) {
        (Some(word), _) => u64::from_le_bytes(*word),
        (None, Some((low, high))) => half(low) | half(high) << 32,
        (None, None) => name.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    let words = name.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
    (mix(words.fold(name.len() as u64, mix), last) >> 40) as usize
}
