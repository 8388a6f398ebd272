//! Sets of lanes of many registers, packed into words and stored without the empty ones.
//!
//! A step of the dataflow then handles 32 registers at once, yet a long function whose values are
//! short-lived takes room for what is live, not for blocks times registers.

use crate::{Lanes, Reg};

/// The words that are not zero, by rising index.
pub(super) type Words = Vec<(u32, u64)>;

const UNPLACED: u32 = u32::MAX;

/// Where the lanes of each register lie among the words.
#[derive(Clone, Debug, Default)]
pub(super) struct Packing {
    /// The first bit and the width of each register.
    fields: Vec<(u32, u8)>,
    owners: Vec<Reg>,
}

impl Packing {
    pub(super) fn new(registers: usize) -> Self {
        Self { fields: vec![(UNPLACED, 0); registers], owners: Vec::new() }
    }

    pub(super) fn place(&mut self, reg: Reg, lanes: Lanes) {
        let width = lanes.0.trailing_ones() as usize;
        if self.owners.len() % 64 + width > 64 {
            self.owners.resize(self.owners.len().next_multiple_of(64), reg);
        }
        self.fields[reg.index()] = (self.owners.len() as u32, width as u8);
        self.owners.resize(self.owners.len() + width, reg);
    }

    pub(super) fn words(&self) -> usize {
        self.owners.len().div_ceil(64)
    }

    /// The word that holds `reg`, and `lanes` as bits of it.
    #[inline]
    pub(super) fn pack(&self, reg: Reg, lanes: Lanes) -> Option<(usize, u64)> {
        let (first, width) = *self.fields.get(reg.index()).filter(|field| field.0 != UNPLACED)?;
        Some((first as usize / 64, (lanes.0 & u64::MAX >> (64 - width)) << (first % 64)))
    }

    /// The lanes of `reg`, given the contents of any word.
    #[inline]
    pub(super) fn unpack(&self, reg: Reg, word: impl FnOnce(usize) -> u64) -> Lanes {
        let Some((index, field)) = self.pack(reg, Lanes::ALL) else { return Lanes::NONE };
        Lanes((word(index) & field) >> field.trailing_zeros())
    }

    /// The registers with a lane among `bits` of word `index`.
    fn registers(&self, index: u32, mut bits: u64) -> impl Iterator<Item = Reg> {
        std::iter::from_fn(move || {
            let reg = self.owners
                [index as usize * 64 + (bits != 0).then(|| bits.trailing_zeros())? as usize];
            bits &= !self.pack(reg, Lanes::ALL)?.1;
            Some(reg)
        })
    }
}

/// The words of both sets side by side.
pub(super) fn zip<'a>(
    mut a: &'a [(u32, u64)],
    mut b: &'a [(u32, u64)],
) -> impl Iterator<Item = (u32, u64, u64)> {
    std::iter::from_fn(move || {
        let head = |words: &[(u32, u64)]| words.first().map_or(u32::MAX, |word| word.0);
        let index = head(a).min(head(b));
        let take = |words: &mut &'a [(u32, u64)]| match words.split_first() {
            Some((&(at, bits), rest)) if at == index => {
                *words = rest;
                bits
            }
            _ => 0,
        };
        (index != u32::MAX).then(|| (index, take(&mut a), take(&mut b)))
    })
}

/// Replaces `set` with `combine` of its words and those of `other`.
pub(super) fn merge(
    set: &mut Words,
    other: &[(u32, u64)],
    spare: &mut Words,
    combine: impl Fn(u64, u64) -> u64,
) {
    spare.clear();
    spare.extend(
        zip(set, other).map(|(index, a, b)| (index, combine(a, b))).filter(|word| word.1 != 0),
    );
    std::mem::swap(set, spare);
}

/// The lanes that are live at the start or the end of a block.
#[derive(Clone, Copy, Debug)]
pub struct LiveSet<'a> {
    pub(super) packing: &'a Packing,
    pub(super) words: &'a [(u32, u64)],
}

impl<'a> LiveSet<'a> {
    /// The live lanes of `reg`.
    #[inline]
    pub fn get(self, reg: Reg) -> Lanes {
        self.packing.unpack(reg, |index| {
            self.words
                .binary_search_by_key(&(index as u32), |word| word.0)
                .map_or(0, |at| self.words[at].1)
        })
    }

    /// Each register that has a live lane.
    pub fn iter(self) -> impl Iterator<Item = (Reg, Lanes)> + 'a {
        self.emptied().changes_to(self).map(|(reg, _, lanes)| (reg, lanes))
    }

    /// A set of the same function with nothing in it.
    pub fn emptied(self) -> Self {
        Self { words: &[], ..self }
    }

    /// Each register whose lanes differ in `other`, with its lanes here and there.
    pub fn changes_to(self, other: Self) -> impl Iterator<Item = (Reg, Lanes, Lanes)> + 'a {
        let packing = self.packing;
        zip(self.words, other.words).flat_map(move |(index, here, there)| {
            let both =
                move |reg| (reg, packing.unpack(reg, |_| here), packing.unpack(reg, |_| there));
            packing.registers(index, here ^ there).map(both)
        })
    }
}
