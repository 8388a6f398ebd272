//! Memory accesses, and when two of them must keep their order.

/// Bytes at known offsets from an unknown base.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Span {
    /// The front end's number for the base. Equal numbers mean equal addresses.
    pub base: u32,
    /// The number of bytes.
    pub size: u32,
    /// The first byte.
    pub offset: i64,
}

impl Span {
    fn misses(self, other: Self) -> bool {
        let ends_before = |a: Self, b: Self| a.offset.saturating_add(a.size.into()) <= b.offset;
        self.base == other.base && (ends_before(self, other) || ends_before(other, self))
    }
}

/// A plain load or store. Volatile and atomic accesses are barriers instead, and a load of memory
/// that never changes needs no description at all.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Access {
    /// Whether it writes memory. It may read as well.
    pub stores: bool,
    /// The kind of memory that it reaches: an index into the machine's [`Domains`].
    pub domain: u8,
    /// Where it goes, by the registers that form its address.
    pub address: Option<Span>,
    /// Where it goes, by the source program's pointer.
    pub pointer: Option<Span>,
    /// The allocation that it stays within. Different numbers never overlap.
    pub object: Option<u32>,
}

/// Which kinds of memory may overlap.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Domains {
    /// Bit `earlier` of entry `later` is set when those two may reach the same bytes.
    /// There are at most 64 entries.
    pub overlaps: Vec<u64>,
}

impl Default for Domains {
    /// One kind of memory.
    fn default() -> Self {
        Self { overlaps: vec![1] }
    }
}

impl Domains {
    /// Whether `later` has to stay behind `earlier`.
    #[inline]
    pub fn conflict(&self, earlier: &Access, later: &Access) -> bool {
        let apart = |a: Option<Span>, b: Option<Span>| a.zip(b).is_some_and(|(a, b)| a.misses(b));
        (earlier.stores || later.stores)
            && self.overlaps[later.domain as usize] >> earlier.domain & 1 != 0
            && !apart(earlier.address, later.address)
            && !apart(earlier.pointer, later.pointer)
            && earlier.object.zip(later.object).is_none_or(|(a, b)| a == b)
    }
}
