//! Which registers an allocator would evict where they do not fit, and how often it would move them.
//!
//! A sweep evicts, at each gap that is too full, what goes longest without being named for the
//! least reloading. As in LLVM, a tuple is stored and reloaded whole, whatever part of it is needed.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use cranelift_entity::SecondaryMap;
use wavesched_ir::{Bank, ControlFlow, Function, Layout, Reg};
use wavesched_pressure::LiveRanges;

/// What the evictions of one file come to, in dwords.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Evictions {
    /// The stores in the code, which is what LLVM reports as spills.
    pub(super) spilled: u32,
    /// Those of them that are made, or first reloaded, inside a loop.
    pub(super) in_loops: u32,
    /// Stores, weighted by how often they run.
    pub(super) stores: f64,
    /// Reloads, likewise.
    pub(super) reloads: f64,
    /// Likewise the reloads as instructions, each of which is waited for.
    pub(super) waits: f64,
}

/// Gaps over which a register is live and not named.
struct Stretch {
    reg: Reg,
    gaps: Range<u32>,
    /// How many writes of the register come before it.
    writes: u32,
    ends_at_read: bool,
    /// How often the store and the reload would run.
    storing: f64,
    reloading: f64,
}

#[derive(Clone, Copy, Default)]
struct History {
    /// The writes before its last eviction.
    stored_after: Option<u32>,
    /// How often its last reload runs.
    reloaded: f64,
}

#[derive(Clone, Copy)]
struct Mention {
    reg: Reg,
    position: u32,
    is_def: bool,
}

/// A function in one order.
pub(super) struct Code<'a> {
    pub(super) function: &'a Function,
    pub(super) flow: &'a ControlFlow,
    pub(super) layout: &'a Layout,
    pub(super) ranges: &'a LiveRanges,
}

impl Code<'_> {
    /// `excess` says for each gap how many scalar, or else vector, registers have to go.
    pub(super) fn evictions(&self, scalar: bool, excess: &[i32]) -> Evictions {
        let stretches = self.stretches(scalar, excess);
        let (mut total, mut histories) = (Evictions::default(), SecondaryMap::new());
        let (mut open, mut returning) = (BinaryHeap::new(), BinaryHeap::new());
        let (mut next, mut freed) = (0, 0);
        for (gap, &excess) in (0..).zip(excess).filter(|&(_, &excess)| excess > 0) {
            while let Some(stretch) = stretches.get(next).filter(|next| next.gaps.start <= gap) {
                let worth = stretch.gaps.len() as f64 / stretch.reloading.max(stretch.storing);
                open.push((worth.to_bits(), next));
                next += 1;
            }
            while let Some(&Reverse((_, dwords))) =
                returning.peek().filter(|top: &&Reverse<(u32, i32)>| top.0.0 <= gap)
            {
                returning.pop();
                freed -= dwords;
            }
            while freed < excess
                && let Some((_, victim)) = open.pop()
            {
                let stretch = &stretches[victim];
                if stretch.gaps.contains(&gap) {
                    let live = self.ranges.of(stretch.reg).iter().filter(|part| part.end > gap);
                    let live = live.take_while(|part| part.start <= gap);
                    let dwords: i32 = live.map(|part| i32::from(part.count)).sum();
                    returning.push(Reverse((stretch.gaps.end, dwords)));
                    freed += dwords;
                    self.charge(stretch, &mut histories[stretch.reg], &mut total);
                }
            }
        }
        total
    }

    /// How often control passes `gap`.
    fn weight(&self, gap: u32) -> f64 {
        self.flow.weight(self.layout.block_at(gap.saturating_sub(1) as usize))
    }

    fn charge(&self, stretch: &Stretch, history: &mut History, total: &mut Evictions) {
        let dwords = self.function.class(stretch.reg).dwords();
        let Stretch { storing, reloading, writes, .. } = *stretch;
        if history.stored_after.replace(writes) != Some(writes) {
            total.spilled += dwords;
            total.in_loops += if storing.max(reloading) > 1.0 { dwords } else { 0 };
            total.stores += storing * f64::from(dwords);
        }
        // What is evicted up to the end of a loop comes back at its top.
        if stretch.ends_at_read || history.reloaded < reloading {
            history.reloaded = reloading;
            total.reloads += reloading * f64::from(dwords);
            total.waits += reloading;
        }
    }

    /// The stretches that hold a gap with an excess, by rising start.
    fn stretches(&self, scalar: bool, excess: &[i32]) -> Vec<Stretch> {
        let mut hot_before = vec![0; excess.len() + 1];
        for (gap, &excess) in excess.iter().enumerate() {
            hot_before[gap + 1] = hot_before[gap] + u32::from(excess > 0);
        }
        let is_hot = |gaps: &Range<u32>| {
            !gaps.is_empty() && hot_before[gaps.end as usize] > hot_before[gaps.start as usize]
        };
        let mut is_at_risk: SecondaryMap<Reg, bool> = SecondaryMap::new();
        for part in self.ranges.all().iter().filter(|part| is_hot(&(part.start + 1..part.end - 1)))
        {
            is_at_risk[part.reg] = (self.function.class(part.reg).bank == Bank::Scalar) == scalar;
        }
        let mut mentions = Vec::new();
        for (position, &inst) in (0..).zip(&self.layout.insts) {
            let named = self.function.operands(inst).iter().filter(|each| is_at_risk[each.reg]);
            mentions.extend(named.map(|each| Mention {
                reg: each.reg,
                position,
                is_def: each.is_def(),
            }));
        }
        mentions.sort_by_key(|mention| mention.reg);
        let mut stretches = Vec::new();
        let mut registers: Vec<&[Mention]> = mentions.chunk_by(|a, b| a.reg == b.reg).collect();
        registers.sort_by_key(|mentions| mentions[0].position);
        for mentions in registers {
            self.cut_up(mentions, is_hot, &mut stretches);
        }
        stretches.sort_by_key(|stretch| stretch.gaps.start);
        stretches
    }

    /// Cuts the live range of one register at its `mentions`, and keeps the stretches that are hot.
    fn cut_up(
        &self,
        mentions: &[Mention],
        is_hot: impl Fn(&Range<u32>) -> bool,
        found: &mut Vec<Stretch>,
    ) {
        let reg = mentions[0].reg;
        let defs = mentions.iter().filter(|mention| mention.is_def);
        let writing = defs.map(|def| self.weight(def.position + 1)).fold(1.0, f64::max);
        let (mut rest, mut writes) = (mentions, 0);
        let mut parts = self.ranges.of(reg).iter().peekable();
        while let Some(first) = parts.next() {
            let (mut start, mut end) = (first.start, first.end);
            while let Some(part) = parts.next_if(|part| part.start <= end) {
                end = end.max(part.end);
            }
            let mut stretch = |gaps: Range<u32>, writes: u32, ends_at_read: bool| {
                if !is_hot(&gaps) {
                    return;
                }
                let (leaving, mut reloading) =
                    (self.weight(gaps.start.saturating_sub(1)), self.weight(gaps.end - 1));
                let leaving = if gaps.start == first.start { reloading } else { leaving };
                if leaving > reloading && self.goes_round(reg, gaps.start.saturating_sub(1)) {
                    reloading = leaving;
                }
                let storing = writing.min(leaving.max(reloading));
                found.push(Stretch { reg, gaps, writes, ends_at_read, storing, reloading });
            };
            while let Some((mention, later)) =
                rest.split_first().filter(|(it, _)| it.position < end)
            {
                stretch(start..mention.position, writes, true);
                (rest, start) = (later, start.max(mention.position + 2));
                writes += u32::from(mention.is_def);
            }
            stretch(start..end, writes, false);
        }
    }

    /// Whether `reg` is needed again on the next trip of the loop around `gap`.
    fn goes_round(&self, reg: Reg, gap: u32) -> bool {
        let header = self.flow.loop_header(self.layout.block_at(gap.saturating_sub(1) as usize));
        let top = header.map(|header| self.layout.span(header).start + 1);
        top.is_some_and(|top| self.ranges.of(reg).iter().any(|part| part.gaps().contains(&top)))
    }
}
