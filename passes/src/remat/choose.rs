//! Chooses what to recompute: at each peak, the values that free the most for the least.
//!
//! Each step ends one holder above a peak, and gives its later readers clones. A clone is a holder
//! and a reader like any other, so later steps split it again, or recompute its inputs in turn.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tracing::debug;
use wavesched_ir::{InstFlags, Operand, OperandFlags, Reg};

use super::draft::{Draft, Holder, HolderId, Reader};
use super::excess::WINDOW;
use super::linear::Position;
use super::recipe::{Cook, Peak, Recipe, Source, cycles, suits};
use super::values::ValueId;

/// A value that is needed this soon again frees nothing that an order could not.
pub(super) const NEAR: u32 = 8;
/// The least part of a register that a step must free.
const LEAST_GAIN: f64 = 0.25;
/// The cycles that count against any clone, even one that only replaces its original.
const BASE_CYCLES: f64 = 2.0;
/// How far up the chains of the candidates their common inputs are looked for.
const SHARING_DEPTH: u32 = 3;
/// The steps of search for each instruction of the function, and for any function.
const STEPS_PER_INST: usize = 12;
const LEAST_STEPS: usize = 40_000;
/// An eviction is taken to free its register for about this many instructions.
const EVICTION_REACH: u32 = 200;

/// What to do about the excess of one bank.
#[derive(Clone, Copy)]
pub(super) struct Goal {
    pub(super) is_scalar: bool,
    /// The plan is given up once a gap stays further over than this.
    pub(super) tolerance: i32,
    /// The cycles of evicting one register instead.
    pub(super) eviction: f64,
}

/// Readers that share one clone.
struct Group {
    site: Position,
    readers: usize,
    /// Whether it frees a long stretch of its own, besides the one at the peak.
    is_far: bool,
    recipe: Recipe,
}

/// How to end a holder above a peak.
struct Offer {
    /// The number of readers that it keeps.
    kept: usize,
    groups: SmallVec<[Group; 2]>,
    cycles: f64,
    /// Lower is better.
    rate: f64,
}

pub(super) struct Planner<'a> {
    pub(super) draft: Draft<'a>,
    /// For each window, the values of the input that live into it and could go.
    candidates: &'a [Vec<ValueId>],
    /// The gaps at which a holder is known to have no offer.
    refused: FxHashMap<HolderId, Range<Position>>,
    steps_left: usize,
    /// The cycles of issue added so far, weighted by loop depth.
    pub(super) cycles: f64,
    pub(super) values: usize,
}

impl<'a> Planner<'a> {
    pub(super) fn new(draft: Draft<'a>, candidates: &'a [Vec<ValueId>]) -> Self {
        let steps_left = LEAST_STEPS + STEPS_PER_INST * draft.facts.order.insts.len();
        let refused = FxHashMap::default();
        Self { draft, candidates, refused, steps_left, cycles: 0.0, values: 0 }
    }

    /// Works on one bank, the worst window first. Returns whether it kept within the tolerance.
    pub(super) fn lower(&mut self, goal: Goal) -> bool {
        let Goal { is_scalar, tolerance, .. } = goal;
        let peaks = self.draft.excess(is_scalar).peaks();
        let mut peaks: Vec<_> = peaks.filter(|&(_, excess)| excess > 0).collect();
        peaks.sort_by_key(|&(_, excess)| -excess);
        for window in peaks.into_iter().map(|(gap, _)| gap as usize / WINDOW) {
            loop {
                let (gap, excess) = self.draft.excess(is_scalar).peak(window);
                if excess > 0 && self.relieve(gap, goal, excess.saturating_sub(tolerance)) {
                    continue;
                }
                if excess > tolerance {
                    return false;
                }
                break;
            }
        }
        true
    }

    /// Takes offers until `gap` fits, unless all together could not free `least`. Returns whether it took any.
    fn relieve(&mut self, gap: Position, goal: Goal, least: i32) -> bool {
        let is_scalar = goal.is_scalar;
        let live = if self.steps_left > 0 { self.live_at(gap, is_scalar) } else { Vec::new() };
        if (live.iter().map(|&holder| self.draft.taken_by(holder, gap)).sum::<u32>() as i32) < least
        {
            return false;
        }
        let reach = EVICTION_REACH / 2;
        let around = self.draft.excess(is_scalar).hot(gap.saturating_sub(reach)..gap + reach);
        let dearest = goal.eviction / f64::from(around.max(1));
        let mut peak = Peak { gap, is_scalar, dearest, sharers: FxHashMap::default() };
        for &holder in &live {
            let mut inputs = SmallVec::new();
            self.find_inputs(self.draft.holders[holder].value, gap, SHARING_DEPTH, &mut inputs);
            inputs.into_iter().for_each(|reg| *peak.sharers.entry(reg).or_default() += 1);
        }
        let rated =
            live.into_iter().filter_map(|holder| Some((self.offer(holder, &peak)?.rate, holder)));
        let mut ranked: Vec<(f64, HolderId)> = rated.collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        let before = self.values;
        for (_, holder) in ranked {
            if self.draft.excess(is_scalar).at(gap) <= 0 {
                break;
            }
            if let Some(offer) = self.offer(holder, &peak) {
                self.accept(holder, offer);
            }
        }
        self.values > before
    }

    fn live_at(&mut self, gap: Position, is_scalar: bool) -> Vec<HolderId> {
        let (draft, window) = (&mut self.draft, gap as usize / WINDOW);
        let facts = draft.facts;
        let is_wanted = |value: ValueId| facts.is_scalar(facts.values[value].reg) == is_scalar;
        let values = self.candidates[window].iter().filter(|&&value| is_wanted(value));
        let mut live: Vec<HolderId> = values.map(|&value| draft.original(value)).collect();
        live.extend(draft.arrivals.get(&window).into_iter().flatten());
        self.steps_left = self.steps_left.saturating_sub(live.len() / 4);
        live.retain(|&holder| {
            let Holder { value, site, .. } = draft.holders[holder];
            is_wanted(value)
                && (site.is_some() || !facts.values[value].is_pinned)
                && !self.refused.get(&holder).is_some_and(|gaps| gaps.contains(&gap))
                && draft.taken_by(holder, gap) > 0
        });
        live.sort_unstable();
        live.dedup();
        live
    }

    /// Gathers the registers from which `value` could be made, and which are not live at `gap`.
    fn find_inputs(
        &self,
        value: ValueId,
        gap: Position,
        depth: u32,
        found: &mut SmallVec<[Reg; 16]>,
    ) {
        let facts = self.draft.facts;
        for read in facts.values[value].writes.iter().flat_map(|&write| facts.inputs(write)) {
            let operand = facts.operand(read);
            if found.contains(&operand.reg)
                || self.draft.live_dwords(operand.reg, operand.lanes, gap) > 0
            {
                continue;
            }
            found.push(operand.reg);
            if let Some(source) = facts.source(read).filter(|_| depth > 0) {
                self.find_inputs(source, gap, depth - 1, found);
            }
        }
    }

    fn offer(&mut self, id: HolderId, peak: &Peak) -> Option<Offer> {
        let (draft, facts) = (&self.draft, self.draft.facts);
        let holder = &draft.holders[id];
        let freed = f64::from(draft.taken_by(id, peak.gap));
        // What a loop reads from outside lives through all of it.
        let around = facts.order.loops_without(peak.gap.checked_sub(1)?, holder.start).last();
        let from = around.map_or(peak.gap, |(_, span)| span.start);
        let kept = holder.readers.partition_point(|reader| reader.at < from);
        let next = holder.readers.partition_point(|reader| reader.at < peak.gap);
        let stretch = holder.readers[..next].last().map_or(holder.start, |reader| reader.at) + 1
            ..holder.readers.get(next).map_or(holder.end, |reader| reader.at);
        if freed == 0.0 || kept == holder.readers.len() || self.steps_left == 0 {
            return None;
        }
        self.steps_left = self.steps_left.saturating_sub(1 + holder.readers.len() - kept);
        let is_short = stretch.len() < NEAR as usize && kept == next;
        let mut groups = self.groups(holder, kept, peak).filter(|_| !is_short)?;
        let mut cook = Cook::new(draft, peak);
        let is_made = groups.iter_mut().try_for_each(|group| {
            group.recipe = cook.recipe(holder.value, group.site, freed - LEAST_GAIN)?;
            Some(())
        });
        self.steps_left = self.steps_left.saturating_sub(cook.steps);
        if is_made.is_none() {
            self.refused.insert(id, stretch);
            return None;
        }
        let cost = |insts: &[Position], at: Position| {
            let each = insts.iter().map(|&inst| cycles(facts.function, facts.order.inst(inst)));
            each.sum::<f64>() * facts.order.weight(at)
        };
        let added: f64 = groups.iter().map(|group| cost(&group.recipe.insts, group.site)).sum();
        let saved =
            if kept == 0 { cost(&facts.values[holder.value].writes, holder.start) } else { 0.0 };
        // A register that stays free for long spares other steps.
        let relief = f64::from(draft.excess(peak.is_scalar).hot(stretch.clone()).max(1));
        let runs: f64 = groups.iter().map(|group| facts.order.weight(group.site)).sum();
        let runs = runs.max(facts.order.weight(peak.gap - 1));
        if added - saved > peak.dearest * runs * relief * (freed - cook.price) {
            self.refused.insert(id, stretch);
            return None;
        }
        let stretches = 1 + groups[1..].iter().filter(|group| group.is_far).count();
        let each = (added - saved).max(0.0) / stretches as f64 + BASE_CYCLES;
        let rate = each / ((freed - cook.price) * relief.sqrt());
        Some(Offer { kept, groups, cycles: added - saved, rate })
    }

    /// The fewest groups for the readers from `kept` on whose clones are live neither at `peak`, nor
    /// over a long run of other gaps that are too full.
    fn groups(&self, holder: &Holder, kept: usize, peak: &Peak) -> Option<SmallVec<[Group; 2]>> {
        let (facts, excess) = (self.draft.facts, self.draft.excess(peak.is_scalar));
        let serves = |site: Position, reader: Reader| {
            !(site..facts.order.reach(site, reader.at)).contains(&peak.gap)
                && suits(facts, holder.value, site, reader)
        };
        let (mut groups, mut last) = (SmallVec::<[Group; 2]>::new(), peak.gap);
        for &reader in &holder.readers[kept..] {
            // An `undef` operand follows the one read of its register.
            let reg = facts.values[holder.value].reg;
            let others = facts.operands(reader.origin.at).iter().filter(|other| other.reg == reg);
            let is_undef = |other: &Operand| !other.is_def() && !other.is_read();
            let is_bound = others.clone().any(is_undef)
                && (others.clone().filter(|other| other.is_read()).count() > 1
                    || others.clone().any(Operand::is_def));
            if is_bound
                || facts.is(reader.origin.at, InstFlags::BUNDLE)
                || facts.operand(reader.origin).flags.contains(OperandFlags::TIED)
            {
                return None;
            }
            let is_far =
                excess.hot(std::mem::replace(&mut last, reader.at)..reader.at) > EVICTION_REACH;
            if let Some(group) =
                groups.last_mut().filter(|group| !is_far && serves(group.site, reader))
            {
                group.readers += 1;
                continue;
            }
            // Before a loop is cheaper than within it. Before a branch, it may suit more readers.
            let order = &facts.order;
            let above = |block| {
                let end = order.span(order.flow.dominator(block)?).last()?;
                facts.sites.before(end).filter(|&site| site > holder.start && serves(site, reader))
            };
            let loops = order.loops_without(reader.at, holder.start);
            let hoisted = loops.map_while(|(header, _)| above(header)).last();
            let beside = || facts.sites.before(reader.at).filter(|&site| serves(site, reader));
            let site = hoisted.or_else(beside).or_else(|| above(order.block(reader.at)))?;
            groups.push(Group { site, readers: 1, is_far, recipe: Recipe::default() });
        }
        Some(groups)
    }

    fn accept(&mut self, holder: HolderId, offer: Offer) {
        let (facts, draft) = (self.draft.facts, &mut self.draft);
        let value = draft.holders[holder].value;
        debug!(
            inst = facts.function.origin(facts.order.inst(facts.values[value].writes[0])).index(),
            chain = offer.groups[0].recipe.insts.len(),
            copies = offer.groups.len(),
            cycles = offer.cycles,
            "recompute"
        );
        let mut readers = draft.cut(holder, offer.kept).into_iter();
        for Group { site, readers: count, recipe, .. } in offer.groups {
            let clone = draft.clone_at(value, site);
            readers.by_ref().take(count).for_each(|reader| draft.serve(clone, reader));
            // Two groups may have one site, and then the first has made the clones.
            let is_new = |at: Position| !draft.cloned.contains(&(site, at));
            let inputs: SmallVec<[_; 8]> =
                recipe.inputs.into_iter().filter(|(read, _)| is_new(read.at)).collect();
            draft.cloned.extend(recipe.insts.iter().map(|&inst| (site, inst)));
            for (origin, source) in inputs {
                let holder = match (source, facts.source(origin)) {
                    (Source::Holder(holder), _) => holder,
                    (Source::Link(link), _) => draft.clone_at(link, site),
                    (Source::Original, Some(input)) => draft.original(input),
                    (Source::Original, None) => {
                        let (input, end) =
                            (facts.operand(origin), facts.order.reach(origin.at, site));
                        draft.hold(input.reg, input.lanes, origin.at..end);
                        continue;
                    }
                };
                draft.serve(holder, Reader { at: site, origin });
            }
        }
        self.cycles += offer.cycles;
        self.values += 1;
    }
}
