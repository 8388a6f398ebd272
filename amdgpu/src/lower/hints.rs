//! The scheduling intrinsics, and the kinds by which they name instructions.

use wavesched_ir::{Hint, Kinds};

use crate::isa::facts::{Engine, OpcodeFacts, Traits};

#[inline]
pub(super) fn kinds(facts: &OpcodeFacts) -> Kinds {
    let access = |any: Kinds, read: Kinds, write: Kinds| {
        let when = |traits, kind| if facts.traits.contains(traits) { kind } else { Kinds::empty() };
        any | when(Traits::LOADS, read) | when(Traits::STORES, write)
    };
    match facts.engine {
        Engine::None | Engine::Smem | Engine::Export => Kinds::empty(),
        Engine::Salu => Kinds::ALU | Kinds::SCALAR,
        Engine::Valu => Kinds::ALU | Kinds::VECTOR,
        Engine::Transcendental => Kinds::ALU | Kinds::TRANSCENDENTAL,
        Engine::Mfma | Engine::Wmma => Kinds::ALU | Kinds::MATRIX,
        Engine::Ds => access(Kinds::LOCAL, Kinds::LOCAL_READ, Kinds::LOCAL_WRITE),
        Engine::Buffer | Engine::Flat | Engine::Global | Engine::Scratch | Engine::Image => {
            access(Kinds::MEMORY, Kinds::MEMORY_READ, Kinds::MEMORY_WRITE)
        }
    }
}

/// The intrinsics' masks have the same bits as [`Kinds`].
fn named_by(mask: i64) -> Kinds {
    Kinds::from_bits_truncate(mask as u16)
}

/// `SCHED_BARRIER`, whose mask names what may cross it.
pub(super) fn hold(mask: i64) -> Hint {
    let released = named_by(mask);
    let families = [
        (Kinds::ALU, Kinds::VECTOR | Kinds::SCALAR | Kinds::MATRIX | Kinds::TRANSCENDENTAL),
        (Kinds::MEMORY, Kinds::MEMORY_READ | Kinds::MEMORY_WRITE),
        (Kinds::LOCAL, Kinds::LOCAL_READ | Kinds::LOCAL_WRITE),
    ];
    let held = |(general, special): (Kinds, Kinds)| {
        if released.contains(general) {
            Kinds::empty()
        } else if released.intersects(special) {
            special - released
        } else {
            general | special
        }
    };
    Hint::Hold(families.into_iter().map(held).collect())
}

/// `SCHED_GROUP_BARRIER`.
pub(super) fn group(mask: i64, size: i64, pipeline: i64) -> Hint {
    let size = size.try_into().unwrap_or(0);
    Hint::Group { kinds: named_by(mask), size, pipeline: pipeline as u32 }
}

/// `IGLP_OPT`. Strategies 0 and 1 are for matrix products, 2 and 3 for attention.
pub(super) fn interleave(strategy: i64) -> Hint {
    let exponentials = if strategy >= 2 { Kinds::TRANSCENDENTAL } else { Kinds::empty() };
    Hint::Interleave(Kinds::LOCAL | exponentials)
}
