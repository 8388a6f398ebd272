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

/// The allocations that an access may reach, as bits of the front end's choosing. Several may share one.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Allocations(pub u32);

impl Allocations {
    /// Nothing is known.
    pub const ANY: Self = Self(u32::MAX);

    /// Whether they have one in common.
    #[inline]
    pub fn meet(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl Default for Allocations {
    fn default() -> Self {
        Self::ANY
    }
}

/// Whose writes a load may see, of those made while the function runs.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub enum Writers {
    /// Those of any thread.
    #[default]
    Any,
    /// Only those of its own thread. Others may write its memory after a later fence.
    ThisThread,
    /// Nothing writes its memory.
    Nobody,
}

/// A plain load or store. Volatile and atomic accesses are barriers instead, and a load of memory
/// that never changes and never faults needs no description at all.
///
/// Spans and `object` only compare accesses of one trip through a loop. The rest always holds.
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
    /// Where it goes, by the sum that this pointer stands for: two places, or the same one twice.
    pub parts: Option<[Span; 2]>,
    /// For each of these places, all that its indices let it reach, from the root of that sum.
    pub extents: Option<[Span; 2]>,
    /// The object that it stays within. Different numbers never overlap.
    pub object: Option<u32>,
    /// The allocations that it may reach.
    pub allocations: Allocations,
    /// For a load, whose writes it may see.
    pub writers: Writers,
}

impl Access {
    /// Whether it only reads memory that nothing writes while the function runs.
    #[inline]
    pub fn is_immutable(&self) -> bool {
        !self.stores && self.writers == Writers::Nobody
    }
}

/// A barrier that does nothing but order memory or wait for other threads, so that some loads may
/// pass it. The [`drains`](crate::Timing::drains) of its timing say what the hardware waits for there.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Fence {
    /// A bit for each domain that it orders.
    pub domains: u64,
}

impl Fence {
    /// Whether `access`, which follows the fence, may go before it.
    #[inline]
    pub fn lets_rise(self, access: &Access) -> bool {
        self.lets_sink(access) || (!access.stores && access.writers == Writers::ThisThread)
    }

    /// Whether `access`, which precedes the fence, may go after it.
    #[inline]
    pub fn lets_sink(self, access: &Access) -> bool {
        access.is_immutable() || (!access.stores && self.domains >> access.domain & 1 == 0)
    }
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
    /// Whether `later` has to stay behind `earlier`, in one trip through any loop around them.
    /// Like LLVM's graph, it takes no notice of [`Access::is_immutable`].
    #[inline]
    pub fn conflict(&self, earlier: &Access, later: &Access) -> bool {
        let apart = |a: Option<Span>, b: Option<Span>| a.zip(b).is_some_and(|(a, b)| a.misses(b));
        let parts_apart = |(a, b): (usize, usize)| {
            apart(earlier.parts.map(|it| it[a]), later.parts.map(|it| it[b]))
                || apart(earlier.extents.map(|it| it[a]), later.extents.map(|it| it[b]))
        };
        self.conflict_across_trips(earlier, later)
            && !apart(earlier.address, later.address)
            && !apart(earlier.pointer, later.pointer)
            && earlier.object.zip(later.object).is_none_or(|(a, b)| a == b)
            && ![(0, 0), (0, 1), (1, 0), (1, 1)].into_iter().all(parts_apart)
    }

    /// Like [`conflict`](Self::conflict), for accesses that may belong to different trips.
    #[inline]
    pub fn conflict_across_trips(&self, earlier: &Access, later: &Access) -> bool {
        (earlier.stores || later.stores)
            && self.overlaps[later.domain as usize] >> earlier.domain & 1 != 0
            && earlier.allocations.meet(later.allocations)
    }
}
