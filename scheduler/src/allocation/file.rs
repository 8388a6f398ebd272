//! Which registers of a file are taken where.

use std::ops::Range;

use wavesched_pressure::Segment;

/// Gaps in a chunk. A long segment is handled a chunk at a time.
const CHUNK: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Mask<const WORDS: usize>([u64; WORDS]);

impl<const WORDS: usize> Mask<WORDS> {
    const NONE: Self = Self([0; WORDS]);

    #[inline]
    fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word |= other);
    }

    /// At most 64 registers from `first` on.
    #[inline]
    fn run(first: u32, count: u32) -> Self {
        let bits = ((1_u128 << count) - 1) << (first % 64);
        Self(std::array::from_fn(|at| match at.wrapping_sub(first as usize / 64) {
            0 => bits as u64,
            1 => (bits >> 64) as u64,
            _ => 0,
        }))
    }

    /// Moved down by less than 64. What comes in from above counts as taken.
    #[inline]
    fn down(&self, by: u32) -> Self {
        Self(std::array::from_fn(|at| {
            let pair = u128::from(self.0.get(at + 1).copied().unwrap_or(u64::MAX)) << 64
                | u128::from(self.0[at]);
            (pair >> by) as u64
        }))
    }

    pub(super) fn has(&self, register: u32) -> bool {
        self.0.get(register as usize / 64).is_none_or(|word| word >> (register % 64) & 1 != 0)
    }

    /// The lowest multiple of `align` that is not in the mask.
    #[inline]
    pub(super) fn first_free(&self, align: u32) -> Option<u32> {
        let aligned = match align {
            1 => u64::MAX,
            2 => 0x5555_5555_5555_5555,
            _ => 0x1111_1111_1111_1111,
        };
        let (at, word) = self.0.iter().enumerate().find(|(_, word)| !**word & aligned != 0)?;
        Some(at as u32 * 64 + (!word & aligned).trailing_zeros())
    }
}

pub(super) struct File<const WORDS: usize> {
    gaps: Vec<Mask<WORDS>>,
    /// For each chunk: what is taken anywhere in it, and what is taken all through it.
    chunks: Vec<(Mask<WORDS>, Mask<WORDS>)>,
}

impl<const WORDS: usize> File<WORDS> {
    pub(super) fn new(gaps: usize) -> Self {
        Self {
            gaps: vec![Mask::NONE; gaps],
            chunks: vec![(Mask::NONE, Mask::NONE); gaps.div_ceil(CHUNK)],
        }
    }

    /// The first registers at which a register with these segments cannot be placed. Once that is
    /// every multiple of `align`, it looks no further.
    #[inline]
    pub(super) fn blocked(&self, segments: &[Segment], align: u32) -> Mask<WORDS> {
        let mut blocked = Mask::NONE;
        for segment in segments {
            let mut taken = Mask::NONE;
            let block = |blocked: &mut Mask<WORDS>, taken: &Mask<WORDS>| {
                for dword in segment.first..segment.first + segment.count {
                    blocked.add(&if dword == 0 { *taken } else { taken.down(dword.into()) });
                }
            };
            for (chunk, gaps) in pieces(segment.gaps()) {
                if gaps.len() < CHUNK {
                    taken.add(&self.chunks[chunk].1);
                    self.gaps[gaps].iter().for_each(|gap| taken.add(gap));
                    continue;
                }
                taken.add(&self.chunks[chunk].0);
                if chunk % 64 == 63 {
                    block(&mut blocked, &taken);
                    if blocked.first_free(align).is_none() {
                        return blocked;
                    }
                }
            }
            block(&mut blocked, &taken);
        }
        blocked
    }

    #[inline]
    pub(super) fn take(&mut self, segments: &[Segment], first: u32) {
        for segment in segments {
            let mask = Mask::run(first + u32::from(segment.first), segment.count.into());
            for (chunk, gaps) in pieces(segment.gaps()) {
                self.chunks[chunk].0.add(&mask);
                if gaps.len() == CHUNK {
                    self.chunks[chunk].1.add(&mask);
                } else {
                    self.gaps[gaps].iter_mut().for_each(|gap| gap.add(&mask));
                }
            }
        }
    }
}

#[inline]
fn pieces(gaps: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
    let chunks = gaps.start / CHUNK..gaps.end.div_ceil(CHUNK);
    chunks
        .map(move |chunk| (chunk, gaps.start.max(chunk * CHUNK)..gaps.end.min((chunk + 1) * CHUNK)))
}
