//! The clones planned so far, who reads them, and the pressure that results.

use std::ops::Range;

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use wavesched_ir::{Lanes, Reg};
use wavesched_pressure::LiveRanges;

use super::excess::{Excess, WINDOW};
use super::linear::Position;
use super::mentions::Mention;
use super::values::{Facts, ValueId};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub(super) struct HolderId(u32);
entity_impl!(HolderId);

/// An operand of the input, or of a clone.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reader {
    /// Where it runs. For a clone that is its site.
    pub(super) at: Position,
    /// The operand of the input that it is, or is a clone of.
    pub(super) origin: Mention,
}

impl Reader {
    pub(super) fn is_clone(&self) -> bool {
        self.at != self.origin.at
    }
}

/// A register that holds a value for some readers: the original, or a clone.
#[derive(Debug)]
pub(super) struct Holder {
    pub(super) value: ValueId,
    /// Where it is cloned, if it is a clone.
    pub(super) site: Option<Position>,
    /// The position of the write, or the site.
    pub(super) start: Position,
    /// The gap after the last at which it is needed.
    pub(super) end: Position,
    /// In order.
    pub(super) readers: SmallVec<[Reader; 4]>,
}

type Spans = SmallVec<[Range<Position>; 2]>;

pub(super) struct Draft<'a> {
    pub(super) facts: &'a Facts<'a>,
    ranges: &'a LiveRanges,
    /// Scalar, then vector.
    excess: [Excess; 2],
    pub(super) holders: PrimaryMap<HolderId, Holder>,
    originals: FxHashMap<ValueId, HolderId>,
    clones: FxHashMap<ValueId, SmallVec<[HolderId; 2]>>,
    /// Each clone's site and origin.
    pub(super) cloned: FxHashSet<(Position, Position)>,
    /// The gaps at which a dword of the input is live, where they are no longer those of `ranges`.
    spans: FxHashMap<(Reg, u32), Spans>,
    /// For each window, the holders that have grown into it.
    pub(super) arrivals: FxHashMap<usize, Vec<HolderId>>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(facts: &'a Facts<'a>, ranges: &'a LiveRanges, excess: [Excess; 2]) -> Self {
        Self {
            facts,
            ranges,
            excess,
            holders: PrimaryMap::new(),
            originals: FxHashMap::default(),
            clones: FxHashMap::default(),
            cloned: FxHashSet::default(),
            spans: FxHashMap::default(),
            arrivals: FxHashMap::default(),
        }
    }

    pub(super) fn excess(&self, scalar: bool) -> &Excess {
        &self.excess[usize::from(!scalar)]
    }

    fn shift(&mut self, reg: Reg, gaps: Range<Position>, by: i32) {
        self.excess[usize::from(!self.facts.is_scalar(reg))].add(gaps, by);
    }

    /// The input's own register for `value`.
    pub(super) fn original(&mut self, value: ValueId) -> HolderId {
        *self.originals.entry(value).or_insert_with(|| {
            let found = &self.facts.values[value];
            let readers = found.reads.iter().map(|&origin| Reader { at: origin.at, origin });
            let (start, end) = (found.written(), self.facts.end_of(found));
            self.holders.push(Holder { value, site: None, start, end, readers: readers.collect() })
        })
    }

    /// The latest clones of `value` first.
    pub(super) fn clones_of(&self, value: ValueId) -> impl Iterator<Item = HolderId> {
        self.clones.get(&value).into_iter().flatten().rev().copied()
    }

    /// The clone of `value` at `site`, whose instructions the caller sees to.
    pub(super) fn clone_at(&mut self, value: ValueId, site: Position) -> HolderId {
        let is_there = |&holder: &HolderId| self.holders[holder].start == site;
        let known = self.clones_of(value).take(super::RECENT_CLONES).find(is_there);
        known.unwrap_or_else(|| {
            let readers = SmallVec::new();
            let holder = Holder { value, site: Some(site), start: site, end: site, readers };
            let holder = self.holders.push(holder);
            self.clones.entry(value).or_default().push(holder);
            holder
        })
    }

    /// How many dwords of `lanes` are live at `gap`.
    pub(super) fn live_dwords(&self, reg: Reg, lanes: Lanes, gap: Position) -> u32 {
        let is_live = |&dword: &u32| match self.spans.get(&(reg, dword)) {
            Some(spans) => spans.iter().any(|span| span.contains(&gap)),
            None => self.input_spans(reg, dword).any(|span| span.contains(&gap)),
        };
        lanes.span().filter(is_live).count() as u32
    }

    /// How many registers `holder` takes at `gap`.
    pub(super) fn taken_by(&self, holder: HolderId, gap: Position) -> u32 {
        let Holder { value, site, start, end, .. } = self.holders[holder];
        let value = &self.facts.values[value];
        match site {
            _ if gap <= start || gap >= end => 0,
            Some(_) => value.lanes.covered(),
            None => self.live_dwords(value.reg, value.lanes, gap),
        }
    }

    /// Lets `reader` read from `holder`.
    pub(super) fn serve(&mut self, holder: HolderId, reader: Reader) {
        let Holder { value, site, start, end, ref mut readers } = self.holders[holder];
        readers.insert(readers.partition_point(|other| other.at <= reader.at), reader);
        let reach = self.facts.order.reach(start, reader.at);
        let value = &self.facts.values[value];
        match site {
            // The links of a chain die at their site, one after the other.
            Some(site) if reader.is_clone() && reader.at == site => return,
            Some(_) => self.shift(value.reg, end..reach, value.lanes.covered() as i32),
            None => {
                let lanes = self.facts.operand(reader.origin).lanes;
                self.hold(value.reg, lanes, end.min(reader.origin.at)..reach);
            }
        }
        if reach > end {
            self.holders[holder].end = reach;
            for window in end as usize / WINDOW..=(reach as usize - 1) / WINDOW {
                self.arrivals.entry(window).or_default().push(holder);
            }
        }
    }

    /// Takes the readers from `from` on away from `holder`, which then ends after the others.
    pub(super) fn cut(&mut self, holder: HolderId, from: usize) -> SmallVec<[Reader; 4]> {
        let Holder { value, site, start, end, ref mut readers } = self.holders[holder];
        let taken = readers.drain(from..).collect();
        let reach = |last: &Reader| self.facts.order.reach(start, last.at);
        let new_end = readers.last().map_or(start + u32::from(site.is_none()), reach).min(end);
        self.holders[holder].end = new_end;
        let value = &self.facts.values[value];
        match site {
            Some(_) => self.shift(value.reg, new_end..end, -(value.lanes.covered() as i32)),
            None => self.release(value.reg, value.lanes, new_end..end),
        }
        taken
    }

    /// Makes `lanes` of an input register live over all of `gaps`.
    pub(super) fn hold(&mut self, reg: Reg, lanes: Lanes, gaps: Range<Position>) {
        if gaps.is_empty() {
            return;
        }
        self.release(reg, lanes, gaps.clone());
        for dword in lanes.span() {
            let spans = self.spans.entry((reg, dword)).or_default();
            match spans.iter_mut().find(|span| span.end == gaps.start) {
                Some(span) => span.end = gaps.end,
                None => spans.push(gaps.clone()),
            }
        }
        self.shift(reg, gaps, lanes.span().len() as i32);
    }

    fn release(&mut self, reg: Reg, lanes: Lanes, gaps: Range<Position>) {
        for dword in lanes.span() {
            let known = self.spans.remove(&(reg, dword));
            let mut left = Spans::new();
            for span in known.unwrap_or_else(|| self.input_spans(reg, dword).collect()) {
                self.shift(reg, span.start.max(gaps.start)..span.end.min(gaps.end), -1);
                let sides =
                    [span.start..span.end.min(gaps.start), span.start.max(gaps.end)..span.end];
                left.extend(sides.into_iter().filter(|side| !side.is_empty()));
            }
            self.spans.insert((reg, dword), left);
        }
    }

    fn input_spans(&self, reg: Reg, dword: u32) -> impl Iterator<Item = Range<Position>> {
        let segments = self.ranges.of(reg).iter();
        segments
            .filter(move |part| (part.first..part.first + part.count).contains(&(dword as u8)))
            .map(|part| part.start..part.end)
    }
}
