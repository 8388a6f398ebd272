//! Which registers of a file are taken where.

use wavesched_pressure::Segment;

/// Gaps are grouped by eight, and so are the groups, so that a long segment takes few steps.
const FAN: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Mask<const WORDS: usize>([u64; WORDS]);

impl<const WORDS: usize> Mask<WORDS> {
    const NONE: Self = Self([0; WORDS]);

    #[inline]
    fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word |= other);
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
        self.first_among(aligned)
    }

    /// The lowest register that is `bank` modulo four and not in the mask.
    pub(super) fn first_in_bank(&self, bank: u32) -> Option<u32> {
        self.first_among(0x1111_1111_1111_1111 << bank)
    }

    #[inline]
    fn first_among(&self, wanted: u64) -> Option<u32> {
        let (at, word) = self.0.iter().enumerate().find(|(_, word)| !**word & wanted != 0)?;
        Some(at as u32 * 64 + (!word & wanted).trailing_zeros())
    }
}

#[derive(Clone, Copy)]
struct Group<const WORDS: usize> {
    /// Taken at some gap of the group.
    somewhere: Mask<WORDS>,
    /// Taken at every gap, by a segment that is not recorded further down.
    throughout: Mask<WORDS>,
}

pub(super) struct File<const WORDS: usize> {
    gaps: Vec<Mask<WORDS>>,
    small: Vec<Group<WORDS>>,
    large: Vec<Group<WORDS>>,
}

/// Splits `start..end` into what lies before its whole groups, those groups, and what lies after.
#[inline]
fn split(start: usize, end: usize) -> [std::ops::Range<usize>; 3] {
    let (first, last) = (start.div_ceil(FAN), end / FAN);
    if first < last {
        [start..first * FAN, first..last, last * FAN..end]
    } else {
        [start..end, 0..0, 0..0]
    }
}

impl<const WORDS: usize> File<WORDS> {
    pub(super) fn new(gaps: usize) -> Self {
        let group = Group { somewhere: Mask::NONE, throughout: Mask::NONE };
        Self {
            gaps: vec![Mask::NONE; gaps],
            small: vec![group; gaps.div_ceil(FAN)],
            large: vec![group; gaps.div_ceil(FAN * FAN)],
        }
    }

    /// The first registers at which a register with these segments cannot be placed. Once that is
    /// every multiple of `align`, it looks no further.
    #[inline]
    pub(super) fn blocked(&self, segments: &[Segment], align: u32) -> Mask<WORDS> {
        let mut blocked = Mask::NONE;
        for segment in segments {
            let block = |blocked: &mut Mask<WORDS>, taken: &Mask<WORDS>| {
                for dword in segment.first..segment.first + segment.count {
                    blocked.add(&if dword == 0 { *taken } else { taken.down(dword.into()) });
                }
            };
            let (start, end) = (segment.start as usize, segment.end as usize);
            let mut taken = Mask::NONE;
            for gap in [start, end - 1] {
                taken.add(&self.small[gap / FAN].throughout);
                taken.add(&self.large[gap / (FAN * FAN)].throughout);
            }
            let [head, small, tail] = split(start, end);
            self.gaps[head].iter().for_each(|gap| taken.add(gap));
            if !small.is_empty() {
                self.gaps[tail].iter().for_each(|gap| taken.add(gap));
                let [head, large, tail] = split(small.start, small.end);
                self.small[head]
                    .iter()
                    .chain(&self.small[tail])
                    .for_each(|group| taken.add(&group.somewhere));
                for groups in self.large[large].chunks(64) {
                    groups.iter().for_each(|group| taken.add(&group.somewhere));
                    if groups.len() == 64 {
                        block(&mut blocked, &taken);
                        if blocked.first_free(align).is_none() {
                            return blocked;
                        }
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
            let first = first + u32::from(segment.first);
            let bits = ((1_u128 << segment.count) - 1) << (first % 64);
            self.take_bits(segment, first as usize / 64, bits as u64);
            if bits >> 64 != 0 {
                self.take_bits(segment, first as usize / 64 + 1, (bits >> 64) as u64);
            }
        }
    }

    #[inline]
    fn take_bits(&mut self, segment: &Segment, word: usize, bits: u64) {
        if word >= WORDS {
            return;
        }
        let (start, end) = (segment.start as usize, segment.end as usize);
        for gap in [start, end - 1] {
            self.small[gap / FAN].somewhere.0[word] |= bits;
            self.large[gap / (FAN * FAN)].somewhere.0[word] |= bits;
        }
        let [head, small, tail] = split(start, end);
        self.gaps[head].iter_mut().for_each(|gap| gap.0[word] |= bits);
        if small.is_empty() {
            return;
        }
        self.gaps[tail].iter_mut().for_each(|gap| gap.0[word] |= bits);
        let fill = |groups: &mut [Group<WORDS>]| {
            for group in groups {
                group.somewhere.0[word] |= bits;
                group.throughout.0[word] |= bits;
            }
        };
        let [head, large, tail] = split(small.start, small.end);
        fill(&mut self.small[head]);
        fill(&mut self.small[tail]);
        fill(&mut self.large[large]);
    }
}

#[cfg(test)]
mod tests {
    use wavesched_ir::Reg;

    use super::*;

    #[test]
    fn a_register_is_blocked_exactly_where_segments_overlap() {
        let ends =
            [0, 1, 7, 8, 9, 15, 16, 23, 56, 63, 64, 65, 72, 120, 127, 128, 129, 136, 191, 192, 200];
        let all = ends.iter().flat_map(|&start| {
            ends.iter().filter(move |&&end| end > start).map(move |&end| Segment {
                reg: Reg::new(0),
                start,
                end,
                first: 0,
                count: 2,
            })
        });
        for placed in all.clone() {
            let mut file = File::<2>::new(200);
            file.take(&[placed], 63);
            for asked in all.clone() {
                let overlap = placed.start < asked.end && asked.start < placed.end;
                let blocked = file.blocked(&[asked], 1);
                assert_eq!(
                    [61, 62, 64, 65].map(|first| blocked.has(first)),
                    [false, overlap, overlap, false],
                    "{placed:?} {asked:?}"
                );
            }
        }
    }
}
