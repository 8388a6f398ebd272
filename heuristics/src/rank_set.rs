//! A set of small numbers that finds its lowest members quickly.

pub(crate) struct RankSet {
    words: Vec<u64>,
    /// A bit for each word that is not zero.
    summary: Vec<u64>,
}

impl RankSet {
    pub(crate) fn new(size: usize) -> Self {
        Self { words: vec![0; size / 64 + 1], summary: vec![0; size / 4096 + 2] }
    }

    #[inline]
    pub(crate) fn insert(&mut self, rank: u32) {
        let word = rank as usize / 64;
        self.words[word] |= 1 << (rank % 64);
        self.summary[word / 64] |= 1 << (word % 64);
    }

    #[inline]
    pub(crate) fn remove(&mut self, rank: u32) {
        let word = rank as usize / 64;
        self.words[word] &= !(1 << (rank % 64));
        self.summary[word / 64] &= !(u64::from(self.words[word] == 0) << (word % 64));
    }

    /// The lowest member from `rank` on, which is at most the set's size.
    #[inline]
    pub(crate) fn first_from(&self, rank: u32) -> Option<u32> {
        let rest = self.words[rank as usize / 64] >> (rank % 64);
        if rest != 0 {
            return Some(rank + rest.trailing_zeros());
        }
        let next = rank as usize / 64 + 1;
        let (mut group, mut words) = (next / 64, self.summary[next / 64] & u64::MAX << (next % 64));
        while words == 0 {
            group += 1;
            words = *self.summary.get(group)?;
        }
        let word = group * 64 + words.trailing_zeros() as usize;
        Some(word as u32 * 64 + self.words[word].trailing_zeros())
    }
}
