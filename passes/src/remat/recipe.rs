//! The cheapest way to have a value at a site: which instructions to clone, and what they read.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavesched_ir::{Function, Inst, InstFlags, Lanes, OperandFlags, Reg};

use super::RECENT_CLONES;
use super::draft::{Draft, Holder, HolderId, Reader};
use super::linear::Position;
use super::mentions::Mention;
use super::values::{Facts, ValueId};

/// The most instructions cloned for one value at one site, beyond its own writes.
const LONGEST_CHAIN: usize = 12;
/// The part of a register that each further cloned instruction has to be worth.
const PER_CLONE: f64 = 0.1;
/// A scalar that spills costs about this part of what a vector does.
const SCALAR_WORTH: f64 = 0.3;
/// The part of a load's latency that an order is taken to leave unhidden.
const EXPOSED_LATENCY: f64 = 0.25;

/// Where a clone's operand comes from.
#[derive(Clone, Copy, Debug)]
pub(super) enum Source {
    /// The register that the original reads.
    Original,
    /// An earlier clone.
    Holder(HolderId),
    /// Another clone at the same site.
    Link(ValueId),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Recipe {
    pub(super) insts: SmallVec<[Position; 6]>,
    pub(super) inputs: SmallVec<[(Mention, Source); 8]>,
}

/// The gap that is being relieved.
pub(super) struct Peak {
    pub(super) gap: Position,
    pub(super) is_scalar: bool,
    /// The most cycles to pay, each time that they run, for one register at one gap that is too full.
    pub(super) dearest: f64,
    /// For each register, how many candidates could be made from it. They split the bill for keeping it.
    pub(super) sharers: FxHashMap<Reg, u32>,
}

/// Works out the recipes of one value, which pay only once for an input.
pub(super) struct Cook<'a> {
    draft: &'a Draft<'a>,
    peak: &'a Peak,
    site: Position,
    room: usize,
    recipe: Recipe,
    kept: SmallVec<[(Reg, Lanes); 8]>,
    /// The registers that the kept inputs add at the peak.
    pub(super) price: f64,
    pub(super) steps: usize,
}

/// What one run of `inst` costs a wave.
pub(super) fn cycles(function: &Function, inst: Inst) -> f64 {
    let timing = function.timing(inst);
    let waits = if timing.joins.is_empty() { 0 } else { timing.latency };
    f64::from(timing.issue) + EXPOSED_LATENCY * f64::from(waits)
}

/// Whether `reader` gets what it needs from a clone of `value` at `site`.
pub(super) fn suits(facts: &Facts<'_>, value: ValueId, site: Position, reader: Reader) -> bool {
    let (value, read) = (&facts.values[value], facts.operand(reader.origin));
    let is_reached = site == reader.at
        || (facts.order.dominates(site, reader.at) && facts.order.shares_loops(site, reader.at));
    let sees_other_threads = if facts.is_scalar(value.reg) {
        !read.flags.contains(OperandFlags::PER_THREAD)
    } else {
        facts.is(reader.origin.at, InstFlags::CROSS_LANE)
    };
    let has_threads = || match sees_other_threads {
        true => value.writes.iter().all(|&write| facts.masks.are_equal(write, site)),
        false => facts.masks.covers(site, reader.at),
    };
    is_reached && (!value.is_masked || has_threads())
}

impl<'a> Cook<'a> {
    pub(super) fn new(draft: &'a Draft<'a>, peak: &'a Peak) -> Self {
        let (recipe, kept) = Default::default();
        Self { draft, peak, site: 0, room: 0, recipe, kept, price: 0.0, steps: 0 }
    }

    /// A recipe for `value` at `site` that leaves the price below `most`.
    pub(super) fn recipe(&mut self, value: ValueId, site: Position, most: f64) -> Option<Recipe> {
        (self.site, self.room) =
            (site, LONGEST_CHAIN + self.draft.facts.values[value].writes.len());
        self.add_value(value, most)?;
        Some(std::mem::take(&mut self.recipe))
    }

    fn add_value(&mut self, value: ValueId, most: f64) -> Option<()> {
        let writes = &self.draft.facts.values[value].writes;
        writes.iter().try_for_each(|&write| self.add_inst(write, most))
    }

    fn add_inst(&mut self, at: Position, most: f64) -> Option<()> {
        let (facts, site) = (self.draft.facts, self.site);
        self.steps += 1;
        if self.recipe.insts.contains(&at) || self.draft.cloned.contains(&(site, at)) {
            return Some(());
        }
        if self.recipe.insts.len() == self.room
            || self.price >= most
            || !facts.is(at, InstFlags::REPEATABLE)
            || facts.is(at, InstFlags::SEQUENCED)
            || !facts.order.dominates(at, site)
            || !facts.order.shares_loops(at, site)
            || (facts.is(at, InstFlags::MASKED) && !facts.masks.covers(at, site))
        {
            return None;
        }
        self.recipe.insts.push(at);
        self.add_flags(at, most)?;
        for (index, operand) in facts.operands(at).iter().enumerate() {
            if operand.is_read() {
                let read = Mention { at, index: index as u32 };
                let source = self.source(read, most)?;
                self.recipe.inputs.push((read, source));
            } else if !operand.is_def() {
                return None;
            }
        }
        (self.price < most).then_some(())
    }

    /// Clones what wrote the physical flags that the instruction at `at` reads.
    fn add_flags(&mut self, at: Position, most: f64) -> Option<()> {
        let facts = self.draft.facts;
        for phys in facts.function.phys_operands(facts.order.inst(at)) {
            if phys.flags.is_def() {
                (!facts.sites.roams(phys)).then_some(())?;
            } else if !facts.sites.is_steady(phys) {
                let producer = facts.sites.producer(at, phys)?;
                // A copy passes the question on to its own readers.
                let is_exact = phys.flags.contains(OperandFlags::PER_THREAD)
                    || facts.is(at, InstFlags::COPY)
                    || !facts.is(producer, InstFlags::MASKED)
                    || facts.masks.are_equal(producer, self.site);
                is_exact.then_some(())?;
                self.add_inst(producer, most)?;
            }
        }
        Some(())
    }

    fn source(&mut self, read: Mention, most: f64) -> Option<Source> {
        let (draft, facts, site) = (self.draft, self.draft.facts, self.site);
        let (operand, reader) = (facts.operand(read), Reader { at: site, origin: read });
        let is_tied = operand.flags.contains(OperandFlags::TIED);
        let value = facts.source(read);
        if let Some(own) = value.filter(|&value| facts.values[value].writes.contains(&read.at)) {
            return suits(facts, own, site, reader).then_some(Source::Link(own));
        }
        let link = value.filter(|&value| suits(facts, value, site, reader));
        let is_here = |&write: &Position| {
            self.recipe.insts.contains(&write) || draft.cloned.contains(&(site, write))
        };
        if let Some(link) = link.filter(|&link| facts.values[link].writes.iter().all(is_here)) {
            return Some(Source::Link(link));
        }
        if let Some(holder) =
            value.filter(|_| !is_tied).and_then(|value| self.at_hand(value, reader))
        {
            return Some(Source::Holder(holder));
        }
        let keeping =
            if !is_tied && facts.survives(read, site) { self.keeping(read) } else { f64::INFINITY };
        if let Some(link) = link.filter(|_| keeping > PER_CLONE) {
            let before =
                (self.recipe.insts.len(), self.recipe.inputs.len(), self.kept.len(), self.price);
            let found = self.add_value(link, most.min(self.price + keeping - PER_CLONE));
            let clones = (self.recipe.insts.len() - before.0) as f64;
            if found.is_some() && self.price - before.3 + PER_CLONE * clones < keeping {
                return Some(Source::Link(link));
            }
            self.recipe.insts.truncate(before.0);
            self.recipe.inputs.truncate(before.1);
            self.kept.truncate(before.2);
            self.price = before.3;
        }
        self.price += keeping;
        self.kept.push((operand.reg, operand.lanes));
        (self.price < most).then_some(Source::Original)
    }

    /// A clone of `value` that is live at the reader, or was a little earlier and past the peak.
    fn at_hand(&self, value: ValueId, reader: Reader) -> Option<HolderId> {
        let (draft, facts) = (self.draft, self.draft.facts);
        let serves = |&holder: &HolderId| {
            let Holder { start, end, ref readers, .. } = draft.holders[holder];
            let is_near = facts.sites.in_one_region(start, reader.at)
                && !(end..=reader.at).contains(&self.peak.gap);
            !readers.is_empty()
                && (end > reader.at || is_near)
                && suits(facts, value, start, reader)
        };
        draft
            .clones_of(value)
            .take(RECENT_CLONES)
            .find(serves)
            .filter(|_| facts.values[value].is_lasting)
    }

    /// The price of keeping the register of `read` live up to the site.
    fn keeping(&self, read: Mention) -> f64 {
        let (draft, facts, peak) = (self.draft, self.draft.facts, self.peak);
        let operand = facts.operand(read);
        let since = facts.source(read).map_or(read.at, |value| facts.values[value].written());
        let crosses = (since + 1..facts.order.reach(since, self.site)).contains(&peak.gap);
        if !crosses || self.kept.contains(&(operand.reg, operand.lanes)) {
            return 0.0;
        }
        let missing = operand.lanes.span().len() as u32
            - draft.live_dwords(operand.reg, operand.lanes, peak.gap);
        let is_scalar = facts.is_scalar(operand.reg);
        let worth = match is_scalar {
            _ if missing == 0 => 0.0,
            _ if is_scalar == peak.is_scalar => 1.0,
            _ if draft.excess(is_scalar).at(peak.gap) + missing as i32 <= 0 => PER_CLONE / 2.0,
            true => SCALAR_WORTH,
            false => f64::INFINITY,
        };
        worth * f64::from(missing) / f64::from(peak.sharers.get(&operand.reg).copied().unwrap_or(1))
    }
}
