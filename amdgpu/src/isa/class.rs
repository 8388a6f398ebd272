//! Register classes.

use wavesched_ir::{Bank, Lanes, RegClass};

use super::SubReg;
use super::facts::{ABSENT, ClassFacts};
use super::names::{Names, built, names};

static NAMES: Names = names!("classes");
static CLASSES: &[ClassFacts] = include!(built!("classes.rs"));
static RELATIONS: &[u16] = include!(built!("relations.rs"));

const ALIGNMENT: u8 = 3;
const VGPR: u8 = 1 << 2;
const AGPR: u8 = 1 << 3;
const LANE_BITS: u32 = 16;

/// A register class, such as `vreg_128_align2`. Its number is the one that LLVM 22 gives it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Class(u16);

impl Class {
    /// The class that MIR calls `name`, in lower case.
    #[inline]
    pub fn named(name: impl AsRef<[u8]>) -> Option<Self> {
        NAMES.find(name.as_ref()).map(Self)
    }

    /// The class that `class` was made from by [`reg_class`](Self::reg_class).
    pub fn of(class: RegClass) -> Option<Self> {
        (usize::from(class.tag) < CLASSES.len())
            .then_some(Self(class.tag))
            .filter(|found| found.reg_class() == class)
    }

    /// Its name in MIR.
    pub fn name(self) -> &'static str {
        NAMES.name(self.0)
    }

    /// Its shape, as the scheduler sees it.
    #[inline]
    pub fn reg_class(self) -> RegClass {
        let facts = self.facts();
        let bank = match (facts.flags & VGPR != 0, facts.flags & AGPR != 0) {
            (true, true) => Bank::Either,
            (true, false) => Bank::Vector,
            (false, true) => Bank::Accumulator,
            (false, false) => Bank::Scalar,
        };
        let align = match (bank, facts.bits) {
            (Bank::Scalar, 65..) => 4,
            (Bank::Scalar, 33..) => 2,
            _ => (facts.flags & ALIGNMENT).max(1),
        };
        RegClass {
            lanes: Lanes(u64::MAX >> (64 - facts.lanes)),
            bank,
            weight: if facts.bits == 32 { 0 } else { facts.weight },
            align,
            priority: facts.priority,
            tag: self.0,
        }
    }

    /// For a register that is only ever named by these sub-registers: the smallest class that holds
    /// them, and the number of lanes by which they shift down. `None` if it is best left alone.
    pub fn narrowed(self, pieces: &[Lanes]) -> Option<(Self, u32)> {
        let all = pieces.iter().fold(Lanes::NONE, |all, &piece| all | piece);
        let (low, high) = (all.0.trailing_zeros(), 64 - all.0.leading_zeros());
        let given = |&piece| Some((piece, self.piece(piece)?[0].filter(|_| piece.any())?));
        let pieces = pieces.iter().map(given).collect::<Option<Vec<_>>>()?;
        let is_cover = |piece: Lanes| piece.0.count_ones() == high - low;

        // A cover starts at `low`. Otherwise the most strictly aligned piece stays aligned.
        let widest = if self.reg_class().bank == Bank::Scalar { 8 } else { 2 };
        let alignment = |piece: Lanes| piece.0.count_ones().min(widest);
        let strictest =
            |piece: &Lanes| (is_cover(*piece), alignment(*piece), !piece.0.trailing_zeros());
        let anchor = pieces.iter().map(|piece| piece.0).max_by_key(strictest)?;
        let start = anchor.0.trailing_zeros();
        let shift = start.checked_sub((start - low).next_multiple_of(alignment(anchor)))?;

        let holds = |class: Self, &(piece, given): &(Lanes, Self)| {
            let shifted = || class.piece(Lanes(piece.0 >> shift))?[1];
            (if is_cover(piece) { Some(class) } else { shifted() })
                .is_some_and(|tightest| tightest.is_within(given))
        };
        let fits = |class: &Self| {
            let (new, old) = (class.facts(), self.facts());
            new.allocatable
                && new.flags & !ALIGNMENT & !old.flags == 0
                && new.flags & ALIGNMENT >= old.flags & ALIGNMENT
                && pieces.iter().all(|piece| holds(*class, piece))
        };
        // LLVM numbers classes by rising size, and the more general first.
        let wide_enough =
            CLASSES.partition_point(|class| u32::from(class.bits) < (high - shift) * LANE_BITS);
        let class = (wide_enough..CLASSES.len()).map(|id| Self(id as u16)).find(fits)?;
        (class != self || shift != 0).then_some((class, shift))
    }

    /// The sub-registers that make up `lanes`: again and again the widest that fits what is left.
    pub fn cover(self, mut lanes: Lanes) -> Vec<SubReg> {
        // The tables have no pieces for rare classes. The most general of their shape stands in.
        let has_pieces = |class: &Self| class.facts().relations[1] < class.facts().relations[2];
        let shape = |class: Self| (class.facts().bits, class.facts().flags);
        let alike =
            (0..CLASSES.len() as u16).map(Self).filter(|other| shape(*other) == shape(self));
        let class = [self].into_iter().chain(alike).find(has_pieces).unwrap_or(self);
        let exists = |part: Lanes| {
            part.covered() == 1 && part != self.reg_class().lanes && part.0.count_ones() == 2
                || class.piece(part).is_some_and(|[_, tightest]| tightest.is_some())
        };
        let widest = || {
            let fitting = SubReg::all().filter(|sub| lanes.contains(sub.lanes()));
            let sub = fitting
                .filter(|sub| exists(sub.lanes()))
                .min_by_key(|sub| sub.lanes().0.count_zeros())?;
            lanes &= !sub.lanes();
            Some(sub)
        };
        std::iter::from_fn(widest).collect()
    }

    #[inline]
    fn facts(self) -> &'static ClassFacts {
        &CLASSES[usize::from(self.0)]
    }

    fn is_within(self, other: Self) -> bool {
        let [start, end, _] = self.facts().relations.map(usize::from);
        self == other || RELATIONS[start..end].contains(&other.0)
    }

    /// The class that LLVM gives a sub-register, and the tightest class that holds it.
    fn piece(self, lanes: Lanes) -> Option<[Option<Self>; 2]> {
        let (offset, size) = (lanes.0.trailing_zeros(), lanes.0.count_ones());
        let contiguous = lanes.0.leading_zeros() + size + offset == 64;
        if !contiguous || !self.reg_class().lanes.contains(lanes) || offset % size.min(2) != 0 {
            return None;
        }
        let [_, start, end] = self.facts().relations.map(usize::from);
        let mut rows = &RELATIONS[start..end];
        while let [bits, period, rest @ ..] = rows {
            let (pairs, later) = rest.split_at(2 * usize::from(*period));
            if u32::from(*bits) == size * LANE_BITS {
                let slot = (offset / size.min(2)) as usize % usize::from(*period);
                return Some(
                    pairs.as_chunks().0[slot].map(|id| (id != ABSENT).then_some(Self(id))),
                );
            }
            rows = later;
        }
        None
    }
}

impl std::fmt::Debug for Class {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}
