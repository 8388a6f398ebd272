//! Which accesses may pass each other. A pair is freed only where that is safe and LLVM frees it too.

use rustc_hash::FxHashMap;
use wavesched_ir::{Access, Allocations, Domains, Span, Writers};

use super::{Arg, Instruction, MemoryOperand, Origin, Pointer};
use crate::isa::facts::{Engine, OpcodeFacts, Traits};

/// The cache-policy bit with which gfx125x multiplies the address register by the access size.
const SCALE_OFFSET: i64 = 1 << 11;

/// How an instruction reaches memory.
#[derive(Clone, Copy)]
enum Path {
    Unknown,
    Ds,
    Buffer,
    Smem,
    Flat,
    Global,
    Scratch,
    Image,
}

const PATHS: [Path; 8] = {
    use Path::*;
    [Unknown, Ds, Buffer, Smem, Flat, Global, Scratch, Image]
};

/// The memory that its IR pointers are in.
#[derive(Clone, Copy, PartialEq)]
enum Space {
    Any,
    Global,
    Local,
    Private,
}

const SPACES: [Space; 4] = [Space::Any, Space::Global, Space::Local, Space::Private];

/// LLVM's rule is not symmetric, and ours must imply every one of its edges.
fn paths_are_apart(earlier: Path, later: Path) -> bool {
    use Path::*;
    matches!(
        (earlier, later),
        (Ds, Buffer | Smem | Global | Scratch | Image)
            | (Buffer | Smem, Ds | Scratch)
            | (Global, Scratch)
            | (Scratch, Global)
    )
}

bitflags::bitflags! {
    /// The memories that threads share.
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub(super) struct Memories: u8 {
        const GLOBAL = 1;
        const LOCAL = 1 << 1;
    }
}

const fn memories(path: Path, space: Space) -> Memories {
    match (path, space) {
        (Path::Scratch, _) | (Path::Buffer | Path::Flat, Space::Private) => Memories::empty(),
        (Path::Ds, _) | (Path::Flat, Space::Local) => Memories::LOCAL,
        (Path::Buffer | Path::Smem | Path::Global | Path::Image, _)
        | (Path::Flat, Space::Global) => Memories::GLOBAL,
        (Path::Unknown | Path::Flat, _) => Memories::all(),
    }
}

/// The shared memories that an opcode can reach.
pub(super) fn memories_of(facts: &OpcodeFacts) -> Memories {
    memories(path(facts), Space::Any)
}

/// A bit for each domain that may reach any of `wanted`.
pub(super) fn domains_reaching(wanted: Memories) -> u64 {
    const BY_MEMORIES: [u64; 4] = {
        let (mut table, mut domain) = ([0; 4], 0);
        while domain < PATHS.len() * SPACES.len() {
            let reached = memories(PATHS[domain / SPACES.len()], SPACES[domain % SPACES.len()]);
            table[1] |= (reached.contains(Memories::GLOBAL) as u64) << domain;
            table[2] |= (reached.contains(Memories::LOCAL) as u64) << domain;
            domain += 1;
        }
        table[3] = table[1] | table[2];
        table
    };
    BY_MEMORIES[usize::from(wanted.bits())]
}

/// A domain for each pair of a path and a space.
pub(crate) fn domains() -> Domains {
    let all = || PATHS.into_iter().flat_map(|path| SPACES.map(|space| (path, space)));
    let overlaps = |(later, there): (Path, Space)| {
        all().enumerate().fold(0, |bits, (index, (earlier, here))| {
            let same_space = here == there || here == Space::Any || there == Space::Any;
            bits | u64::from(same_space && !paths_are_apart(earlier, later)) << index
        })
    };
    Domains { overlaps: all().map(overlaps).collect() }
}

fn path(facts: &OpcodeFacts) -> Path {
    match facts.engine {
        _ if facts.traits.contains(Traits::LDS_DMA) => Path::Unknown,
        Engine::Ds => Path::Ds,
        Engine::Buffer => Path::Buffer,
        Engine::Smem => Path::Smem,
        Engine::Flat => Path::Flat,
        Engine::Global => Path::Global,
        Engine::Scratch => Path::Scratch,
        Engine::Image => Path::Image,
        _ => Path::Unknown,
    }
}

fn space(operand: &MemoryOperand) -> Space {
    match (operand.pointer, operand.address_space) {
        (Pointer::Value(_), 1 | 4 | 6..=9) => Space::Global,
        (Pointer::Value(_), 3) => Space::Local,
        (Pointer::Value(_), 5) => Space::Private,
        _ => Space::Any,
    }
}

/// What `property` gives for every memory operand, if they agree.
fn common<T: PartialEq>(
    memory: &[MemoryOperand],
    property: impl Fn(&MemoryOperand) -> T,
) -> Option<T> {
    let first = property(memory.first()?);
    memory[1..].iter().all(|other| property(other) == first).then_some(first)
}

/// The bytes from the first to the last that the operands reach from their one IR pointer.
fn pointer_span(memory: &[MemoryOperand]) -> Option<Span> {
    let Pointer::Value(base) = common(memory, |operand| operand.pointer)? else { return None };
    let (offset, end) = memory.iter().try_fold((i64::MAX, i64::MIN), |(start, end), operand| {
        Some((
            start.min(operand.offset),
            end.max(operand.offset.checked_add(operand.size?.into())?),
        ))
    })?;
    Some(Span { base, size: end.checked_sub(offset)?.try_into().ok()?, offset })
}

/// The bytes that the operands reach, given where each pointer may lie. Between two pointers LLVM
/// counts each access from its pointer on, whatever its offset, and so does this.
fn parts(memory: &[MemoryOperand], place: impl Fn(&Origin) -> Option<Span>) -> Option<[Span; 2]> {
    let part = |operand: &MemoryOperand| {
        let place = place(&operand.origin)?;
        let size =
            operand.size?.checked_add(operand.offset.try_into().ok()?)?.checked_add(place.size)?;
        (size < 1 << 30).then_some(Span { size, ..place })
    };
    match memory {
        [only] => Some([part(only)?; 2]),
        [first, second] => Some([part(first)?, part(second)?]),
        _ => None,
    }
}

/// Whether nothing writes what the operand reads while the function runs.
pub(super) fn is_immutable(operand: &MemoryOperand) -> bool {
    let in_constant_space = matches!(operand.address_space, 4 | 6);
    operand.invariant
        || in_constant_space
        || operand.origin.immutable
        || operand.pointer == Pointer::Constant
}

/// Whether the instruction only reads memory that never changes.
pub(super) fn is_constant(memory: &[MemoryOperand]) -> bool {
    let constant = |operand: &MemoryOperand| {
        !operand.stores
            && ((operand.invariant && operand.dereferenceable)
                || operand.pointer == Pointer::Constant)
    };
    memory.iter().all(constant)
}

/// What the hardware adds to the address for the immediate `field`, unless no encoding can hold it.
/// LLVM keeps LDS's unsigned 16 bits as a signed number. A buffer's field is unsigned too, 12 bits
/// wide and 23 from gfx12. The flat encodings have up to 24 bits, which LLVM keeps with their sign.
fn byte_offset(engine: Engine, field: i64) -> Option<i64> {
    match engine {
        Engine::Ds => {
            Some(crate::unsigned_offset(field)).filter(|offset| (0..1 << 16).contains(offset))
        }
        Engine::Buffer => (0..1 << 23).contains(&field).then_some(field),
        _ => (-(1 << 23)..1 << 23).contains(&field).then_some(field),
    }
}

/// Numbers the distinct sets of address operands in a function.
///
/// A register may be written between two accesses that name it. Their numbers are then equal though
/// their addresses are not, but the write itself keeps them in order.
#[derive(Debug, Default)]
pub(super) struct Bases(FxHashMap<(u8, [u64; 3]), u32>);

impl Bases {
    pub(super) fn access(&mut self, facts: &OpcodeFacts, inst: &Instruction<'_>) -> Access {
        let space = common(inst.memory, space).unwrap_or(Space::Any);
        let object = |operand: &MemoryOperand| {
            operand.object.filter(|_| matches!(operand.pointer, Pointer::Value(_)))
        };
        let stores = facts.traits.contains(Traits::STORES);
        let allocations = inst.memory.iter().map(|operand| operand.origin.allocations.0);
        let is_immutable = !stores && inst.memory.iter().all(is_immutable);
        // Each thread of a load to LDS writes at a distance from the pointer that it names.
        let exact = if facts.traits.contains(Traits::LDS_DMA) { &[] } else { inst.memory };
        Access {
            stores,
            domain: path(facts) as u8 * SPACES.len() as u8 + space as u8,
            address: self.address_span(facts, inst),
            pointer: pointer_span(inst.memory),
            parts: parts(exact, |origin| {
                origin.sum.map(|(base, offset)| Span { base, size: 0, offset })
            }),
            extents: parts(exact, |origin| origin.extent),
            object: common(inst.memory, object).flatten(),
            allocations: Allocations(allocations.fold(0, |all, more| all | more)),
            writers: if is_immutable { Writers::Nobody } else { Writers::Any },
        }
    }

    fn address_span(&mut self, facts: &OpcodeFacts, inst: &Instruction<'_>) -> Option<Span> {
        let addressing = facts.addressing?;
        let [MemoryOperand { size: Some(size), .. }] = *inst.memory else { return None };
        let (registers, &[Arg::Immediate(offset), Arg::Immediate(policy), ..]) =
            inst.args.split_at_checked(addressing.offset.into())?
        else {
            return None;
        };
        if policy & SCALE_OFFSET != 0 {
            return None;
        }
        let offset = byte_offset(facts.engine, offset)?;
        let mut key = [0; 3];
        let bases = registers.iter().enumerate().filter(|(at, _)| *at != addressing.data.into());
        for (slot, (_, base)) in key.iter_mut().zip(bases) {
            let (kind, value, part) = match *base {
                Arg::Virtual(reg, sub, _) => (1, reg.index() as u32, sub.0),
                Arg::Physical(reg, _) if reg.count != 0 => (2, reg.first.into(), reg.count),
                Arg::FrameIndex(slot) => (3, slot as u32, 0),
                Arg::Immediate(value) => (4, value.try_into().ok()?, 0),
                _ => return None,
            };
            *slot = kind << 48 | u64::from(part) << 32 | u64::from(value);
        }
        // Loads and stores list the same operands in different orders.
        key.sort_unstable();
        let next = self.0.len() as u32;
        Some(Span { base: *self.0.entry((addressing.mode, key)).or_insert(next), size, offset })
    }
}
