//! A trial allocation.
//!
//! Live registers are not allocated registers: tuples need whole, aligned runs. LLVM's allocator
//! gives each value the lowest registers that are free, widest class first, so doing the same
//! foresees how many it will take.

use std::cmp::Reverse;
use std::ops::Range;

use wavesched_ir::{Bank, Function, InstFlags, Layout, Machine, Reg};
use wavesched_pressure::{LiveRanges, Segment};

use super::file::File;

const UNPLACED: u16 = u16::MAX;

/// Where the vector registers land.
pub(crate) struct Allocation {
    pub(crate) sgprs: u32,
    pub(crate) vgprs: u32,
    pub(crate) agprs: u32,
    /// The most scalars live at once.
    pub(crate) live_scalars: u32,
    /// For each gap, the live dwords of the tightest vector bank less the room in it.
    pub(crate) excess: Vec<i32>,
    /// How far the placement runs past the registers that may be allocated.
    pub(crate) overflow: u32,
    /// For each register, one more than the highest register of the vector file that it takes.
    tops: Vec<u16>,
}

impl Allocation {
    pub(crate) fn new(function: &Function, layout: &Layout, ranges: &LiveRanges) -> Self {
        let machine = function.machine();
        let (live_scalars, live_vectors, excess) = live_counts(function, layout, ranges);
        let spill_holders =
            live_scalars.saturating_sub(machine.scalar.allocatable).div_ceil(machine.wave_size);
        let job = Job::new(function, layout, ranges);
        let room = machine.vector.allocatable.saturating_sub(spill_holders);
        let (used, tops) = match live_vectors.min(machine.bank_limit) {
            0..=100 => job.place::<2>(room),
            101..=220 => job.place::<4>(room),
            221..=256 => job.place::<6>(room),
            _ => job.place::<18>(room),
        };
        Self {
            sgprs: live_scalars.next_multiple_of(2).min(machine.scalar.allocatable),
            vgprs: used[0].min(room) + spill_holders,
            agprs: used[1].min(machine.accumulators),
            live_scalars,
            excess: excess.into_iter().map(|excess| excess + spill_holders as i32).collect(),
            overflow: used[0].saturating_sub(room) + used[1].saturating_sub(machine.accumulators),
            tops,
        }
    }

    /// The gaps of each register that was placed beyond the first `limit`, and by how much.
    pub(crate) fn beyond<'a>(
        &'a self,
        ranges: &'a LiveRanges,
        limit: u32,
    ) -> impl Iterator<Item = (Range<usize>, u32)> {
        ranges.all().iter().filter_map(move |segment| {
            let over = u32::from(self.tops[segment.reg.index()]).checked_sub(limit + 1)?;
            Some((segment.gaps(), over + 1))
        })
    }
}

/// The most scalars and the most vectors live at once, and the vector excess at each gap.
fn live_counts(function: &Function, layout: &Layout, ranges: &LiveRanges) -> (u32, u32, Vec<i32>) {
    let machine = function.machine();
    let (first, second) = (machine.vector.allocatable as i32, machine.accumulators as i32);
    let mut most = (0, 0);
    let excess =
        ranges.profile(function, layout).map(|[scalars, vectors, accumulators, either]| {
            most = (most.0.max(scalars), most.1.max(vectors + either).max(accumulators));
            let both = vectors + accumulators + either - first - second;
            (vectors - first).max(both).max(if second > 0 { accumulators - second } else { both })
        });
    let excess = excess.collect();
    (most.0 as u32, most.1 as u32, excess)
}

struct Job<'a> {
    function: &'a Function,
    ranges: &'a LiveRanges,
    gaps: usize,
    /// Vector registers in the order of their placement.
    queue: Vec<Reg>,
    /// For each register, one that it is copied to or from, or itself.
    partners: Vec<Reg>,
    /// Physical vector registers that instructions name, each with its bank and first register.
    fixed: Vec<(Segment, usize, u32)>,
    /// Registers that are copied from or to a physical one.
    pinned: Vec<(Reg, u32)>,
}

impl<'a> Job<'a> {
    fn new(function: &'a Function, layout: &Layout, ranges: &'a LiveRanges) -> Self {
        let partners = (0..function.reg_count()).map(Reg::new).collect();
        let gaps = layout.insts.len() + 2;
        let mut job = Self {
            function,
            ranges,
            gaps,
            queue: Vec::new(),
            partners,
            fixed: Vec::new(),
            pinned: Vec::new(),
        };
        let mut block_ends = Vec::with_capacity(gaps);
        for block in function.blocks() {
            let span = layout.span(block);
            job.note_copies(layout, span.clone());
            block_ends.resize(span.end, span.end as u32);
        }
        let room = function.machine().vector.allocatable;
        let key = |reg: Reg| {
            let (class, segments) = (function.class(reg), ranges.of(reg));
            let start = segments.first().filter(|_| class.bank != Bank::Scalar)?.start;
            let (length, end) =
                segments.iter().fold((0, 0), |(length, end): (u32, u32), segment| {
                    (
                        length + segment.end.saturating_sub(segment.start.max(end)),
                        end.max(segment.end),
                    )
                });
            // Long values go first, longest first. Those within one block follow in program order.
            let local = start > 0
                && block_ends.get(start as usize - 1).is_some_and(|&block_end| end <= block_end);
            let local = local && length <= 2 * room / u32::from(class.align) && class.dwords() < 16;
            let within = if local { 1 << 23 | start } else { (1 << 23) - 1 - length };
            Some(u64::from(!class.priority) << 56 | u64::from(within) << 32 | reg.index() as u64)
        };
        let mut keys: Vec<u64> = (0..function.reg_count()).map(Reg::new).filter_map(key).collect();
        keys.sort_unstable();
        job.queue = keys.into_iter().map(|key| Reg::new(key as u32 as usize)).collect();
        job.pinned.sort_by_key(|&(reg, _)| Reverse(function.class(reg).priority));
        job
    }

    fn note_copies(&mut self, layout: &Layout, span: Range<usize>) {
        let (function, block_start) = (self.function, span.start as u32);
        for position in span {
            let inst = layout.insts[position];
            let (operands, is_copy) = (function.operands(inst), function.is(inst, InstFlags::COPY));
            if let (true, [to, from]) = (is_copy, operands)
                && to.lanes == from.lanes
            {
                (self.partners[to.reg.index()], self.partners[from.reg.index()]) =
                    (from.reg, to.reg);
            }
            for phys in function.phys_operands(inst) {
                let Some((bank, first)) = vector_register(function.machine(), phys.first) else {
                    continue;
                };
                let (position, count) = (position as u32, phys.count.min(32) as u8);
                let written = self
                    .fixed
                    .iter()
                    .rev()
                    .take(64)
                    .find(|fixed| (fixed.1, fixed.2) == (bank, first));
                let since = written.map_or(0, |fixed| fixed.0.end).max(block_start).min(position);
                let (start, end) = if phys.flags.is_def() {
                    (position + 1, position + 2)
                } else {
                    (since, position + 1)
                };
                self.fixed.push((
                    Segment { reg: Reg::new(0), start, end, first: 0, count },
                    bank,
                    first,
                ));
                if let (true, [only], 0) = (is_copy, operands, bank) {
                    self.pinned.extend(
                        first.checked_sub(only.lanes.span().start).map(|first| (only.reg, first)),
                    );
                }
            }
        }
    }

    /// The registers used in each bank, and each register's top.
    fn place<const WORDS: usize>(&self, room: u32) -> ([u32; 2], Vec<u16>) {
        let (function, machine) = (self.function, self.function.machine());
        let mut files = [
            File::<WORDS>::new(self.gaps),
            File::new(if machine.accumulators > 0 { self.gaps } else { 0 }),
        ];
        let bank_of = |bank: usize| if machine.accumulators > 0 { bank } else { 0 };
        let mut used = [0; 2];
        for &(segment, bank, first) in &self.fixed {
            files[bank_of(bank)].take(&[segment], first);
            used[bank_of(bank)] = used[bank_of(bank)].max(first + u32::from(segment.count));
        }
        let mut places = vec![(0, UNPLACED); function.reg_count()];
        let pinned = self.pinned.iter().map(|&(reg, first)| (reg, Some(first)));
        for (reg, wish) in pinned.chain(self.queue.iter().map(|&reg| (reg, None))) {
            let (class, segments) = (function.class(reg), self.ranges.of(reg));
            if places[reg.index()].1 != UNPLACED || class.bank == Bank::Scalar {
                continue;
            }
            let (partner_bank, partner) = places[self.partners[reg.index()].index()];
            let fit = |bank: usize| {
                let blocked = files[bank].blocked(segments);
                let wish = wish.or((partner != UNPLACED && partner_bank as usize == bank)
                    .then_some(partner.into()));
                let wish = wish
                    .filter(|&first| first % u32::from(class.align) == 0 && !blocked.has(first));
                (
                    bank,
                    wish.or_else(|| blocked.first_free(class.align.into()))
                        .unwrap_or(64 * WORDS as u32),
                )
            };
            let (mut bank, mut first) = fit(bank_of(usize::from(class.bank == Bank::Accumulator)));
            if class.bank == Bank::Either
                && first + class.dwords() > room
                && machine.accumulators > 0
            {
                (bank, first) = Some(fit(1))
                    .filter(|other| other.1 + class.dwords() <= machine.accumulators)
                    .unwrap_or((bank, first));
            }
            files[bank].take(segments, first);
            used[bank] = used[bank].max(first + class.dwords());
            places[reg.index()] = (bank as u8, first as u16);
        }
        let below_accumulators =
            if machine.unified { used[0].min(room).next_multiple_of(4) as u16 } else { 0 };
        let top = |(index, &(bank, first)): (usize, &(u8, u16))| match first {
            UNPLACED => 0,
            _ => {
                first
                    + function.class(Reg::new(index)).dwords() as u16
                    + u16::from(bank) * below_accumulators
            }
        };
        (used, places.iter().enumerate().map(top).collect())
    }
}

/// The bank and number of the vector register that is physical unit `unit`.
fn vector_register(machine: &Machine, unit: u16) -> Option<(usize, u32)> {
    let firsts =
        [machine.vector.first_unit, machine.first_accumulator_unit].into_iter().enumerate();
    let numbers =
        firsts.filter_map(|(bank, first)| Some((bank, u32::from(unit.checked_sub(first?)?))));
    numbers.filter(|&(_, number)| number < machine.bank_limit).min_by_key(|&(_, number)| number)
}
