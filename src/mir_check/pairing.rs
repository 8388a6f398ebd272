//! Finds for each new instruction the old one that it is, or is a clone of.
//!
//! Instructions with effects are paired by their labels. Each pair then says which instructions
//! gave their inputs, and so on upwards. All of it is a proposal, which the checker judges.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use wavesched_ir::ssa::{Cells, Version};
use wavesched_ir::{Block, ControlFlow, Form, Inst, InstFlags};

use super::labels::Labels;
use super::side::{Side, mix};

/// What a new instruction is.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub(super) enum Pair {
    #[default]
    Unknown,
    /// A copy or select that the old function lacks.
    Added,
    /// It is `origin` in `form`. One that `is_ahead` works for the next trip of a loop.
    Like { origin: Inst, form: Form, is_ahead: bool },
}

/// A new and an old value that ought to be equal.
#[derive(Clone, Copy)]
struct Match {
    new: Version,
    old: Version,
    /// The edge by which they reach a phi.
    edge: Option<(Block, Block)>,
    /// Whether `old` is of the trip that this edge begins.
    is_ahead: bool,
}

pub(super) struct Pairing<'a> {
    pub old: &'a Side<'a>,
    pub new: &'a Side<'a>,
    flow: &'a ControlFlow,
    cells: &'a Cells,
    pub pairs: Vec<Pair>,
    is_taken: Vec<bool>,
    work: Vec<Match>,
    seen_phis: FxHashSet<(Version, Version)>,
}

type Key<'k> = &'k dyn Fn(usize, Inst) -> u64;

impl<'a> Pairing<'a> {
    pub fn new([old, new]: [&'a Side<'a>; 2], flow: &'a ControlFlow, cells: &'a Cells) -> Self {
        let pairs = vec![Pair::Unknown; new.function.inst_count()];
        let is_taken = vec![false; old.function.inst_count()];
        Self {
            old,
            new,
            flow,
            cells,
            pairs,
            is_taken,
            work: Vec::new(),
            seen_phis: FxHashSet::default(),
        }
    }

    /// Pairs what is spelled alike. If that is all, it is what the author of an edit meant.
    pub fn by_name(mut self) -> Self {
        let sides = [self.old, self.new];
        let names = |side: usize, inst| sides[side].names(inst, |_| true);
        for (origin, inst) in self.candidates(&|_, _| true, &names, false) {
            self.pair(origin, inst, false);
        }
        self
    }

    pub fn by_value(mut self) -> Self {
        let sides = [self.old, self.new];
        let first = sides.map(|side| Labels::new(side, self.flow, self.cells, None));
        let later =
            [0, 1].map(|at| Labels::new(sides[at], self.flow, self.cells, Some(&first[at])));
        let names = |side: usize, inst| sides[side].names(inst, |_| true);
        let keys: [Key<'_>; 5] = [
            &|side, inst| later[side].of_inst(inst),
            &|side, inst| mix((first[side].of_inst(inst), names(side, inst))),
            &|side, inst| first[side].of_inst(inst),
            &names,
            &|_, _| 0,
        ];
        let keeps_order = |side: &Side<'_>, inst| {
            side.function.is(inst, InstFlags::IMMOVABLE | InstFlags::BARRIER)
        };
        let stores = |side: &Side<'_>, inst| side.function.access(inst).is_some_and(|it| it.stores);
        self.pair_all(&keeps_order, &|_, _| 0, true);
        keys.iter().for_each(|key| self.pair_all(&stores, key, true));
        keys.iter().for_each(|key| self.pair_all(&|_, _| true, key, true));
        keys.iter().for_each(|key| self.pair_all(&|_, _| true, key, false));
        self.pair_unread_clones();
        self
    }

    /// Nothing reads what is still left, so any repeatable instruction like it will do as its origin.
    fn pair_unread_clones(&mut self) {
        let (old, new) = (self.old, self.new);
        let repeatable =
            old.code.iter().filter(|&&inst| old.function.is(inst, InstFlags::REPEATABLE));
        let origins: FxHashMap<&str, Inst> =
            repeatable.map(|&inst| (old.text(inst), inst)).collect();
        for &inst in &new.code {
            if let Some(&origin) = origins.get(new.text(inst)) {
                self.pair(origin, inst, false);
            }
        }
    }

    /// Of the instructions without a pair that are `wanted`, those with equal texts and keys, in
    /// order. If `is_careful`, only where both sides have equally many.
    fn candidates(
        &self,
        wanted: &dyn Fn(&Side<'_>, Inst) -> bool,
        key: Key<'_>,
        is_careful: bool,
    ) -> Vec<(Inst, Inst)> {
        let mut alike: FxHashMap<_, [SmallVec<[Inst; 2]>; 2]> = FxHashMap::default();
        let is_free = |at: usize, inst: Inst| match at {
            0 => !self.is_taken[inst.index()],
            _ => self.pairs[inst.index()] == Pair::Unknown,
        };
        for (at, side) in [self.old, self.new].into_iter().enumerate() {
            for &inst in side.code.iter().filter(|&&inst| is_free(at, inst) && wanted(side, inst)) {
                alike.entry((side.kind(inst), key(at, inst))).or_default()[at].push(inst);
            }
        }
        let even = alike.into_values().filter(|[old, new]| !is_careful || old.len() == new.len());
        let mut pairs: Vec<_> = even.flat_map(|[old, new]| old.into_iter().zip(new)).collect();
        pairs.sort_unstable_by_key(|pair| std::cmp::Reverse(pair.1));
        pairs
    }

    fn pair_all(
        &mut self,
        wanted: &dyn Fn(&Side<'_>, Inst) -> bool,
        key: Key<'_>,
        is_careful: bool,
    ) {
        for (origin, inst) in self.candidates(wanted, key, is_careful) {
            if !self.is_taken[origin.index()] && self.pair(origin, inst, false) {
                self.match_inputs(origin, inst, None, false);
                while let Some(next) = self.work.pop() {
                    self.follow(next);
                }
            }
        }
    }

    /// Returns whether `inst` had no pair, and now has this one.
    fn pair(&mut self, origin: Inst, inst: Inst, is_ahead: bool) -> bool {
        let is_free = self.pairs[inst.index()] == Pair::Unknown;
        let Some(form) = is_free.then(|| self.old.form_of(origin, self.new, inst)).flatten() else {
            return false;
        };
        self.pairs[inst.index()] = Pair::Like { origin, form, is_ahead };
        self.is_taken[origin.index()] = true;
        true
    }

    fn match_inputs(
        &mut self,
        origin: Inst,
        inst: Inst,
        edge: Option<(Block, Block)>,
        is_ahead: bool,
    ) {
        let reads = self.new.ssa.reads(inst).iter().zip(self.old.ssa.reads(origin));
        self.work.extend(reads.map(|(&new, &old)| Match { new, old, edge, is_ahead }));
    }

    fn follow(&mut self, found: Match) {
        let Match { new, old, edge, is_ahead } = found;
        if let (Version::Phi(phi), Some((from, header)), true) = (old, edge, is_ahead)
            && self.old.ssa.phi_block(phi) == header
        {
            let old = self.old.ssa.input(phi, Some(from));
            return self.work.push(Match { old, is_ahead: false, ..found });
        }
        if !old.is_defined() {
            return;
        }
        let (new_source, old_source) = (self.new.ssa.copied(new), self.old.ssa.copied(old));
        if let (Some(inst), Some(origin)) = (new.writer(), old.writer()) {
            let is_ahead =
                is_ahead && edge.is_some_and(|it| self.is_in_loop(self.old, origin, it.1));
            if let Pair::Like { origin: known, is_ahead: was_ahead, .. } =
                &mut self.pairs[inst.index()]
                && (*known == origin || new_source.or(old_source).is_none())
            {
                *was_ahead &= is_ahead;
                return;
            }
            // Copies all look alike, so one that may be new is better left without a pair.
            let results = |side: &Side<'_>, inst| side.names(inst, |operand| operand.is_def());
            let is_credible = new_source.is_none()
                || self.old.block(origin) == self.new.block(inst)
                || results(self.old, origin) == results(self.new, inst);
            if is_credible && self.pair(origin, inst, is_ahead) {
                return self.match_inputs(origin, inst, edge, is_ahead);
            }
        }
        if let Some(source) = new_source {
            self.note_added(new);
            self.work.push(Match { new: source, ..found });
        } else if let Some(old) = old_source {
            self.work.push(Match { old, ..found });
        } else if self.follow_select(found).is_none() {
            self.follow_phi(found);
        }
    }

    fn note_added(&mut self, result: Version) {
        let pair = result.writer().map(|inst| &mut self.pairs[inst.index()]);
        pair.into_iter()
            .filter(|pair| **pair == Pair::Unknown)
            .for_each(|pair| *pair = Pair::Added);
    }

    fn is_in_loop(&self, side: &Side<'_>, inst: Inst, header: Block) -> bool {
        self.flow.is_in_loop(side.block(inst), header)
    }

    /// Takes the side of a select that holds when a loop goes on.
    fn follow_select(&mut self, found: Match) -> Option<()> {
        let (latch, header) = found.edge?;
        let is_set = self.old.function.branch(latch)?.if_set == header;
        let (tested, tester, new) = self.new.ssa.selected(self.cells, found.new, is_set)?;
        let old = self.old.ssa.branch_condition(self.cells, latch)?;
        self.note_added(found.new);
        self.note_added(Version::Write { inst: tester, operand: 0, part: 0 });
        let flag = Match { new: tested, old, edge: None, is_ahead: false };
        self.work.extend([Match { new, ..found }, flag]);
        Some(())
    }

    fn follow_phi(&mut self, Match { new, old, .. }: Match) {
        let (flow, sides) = (self.flow, [(self.new, new), (self.old, old)]);
        let phis = sides.map(|(side, version)| match version {
            Version::Phi(phi) => Some((side.ssa.phi_block(phi), phi)),
            _ => None,
        });
        let blocks = phis.iter().flatten().map(|phi| phi.0);
        let later =
            blocks.reduce(|one, other| if flow.dominates(one, other) { other } else { one });
        let Some(block) = later.filter(|_| self.seen_phis.insert((new, old))) else { return };
        let input = |at: usize, from: Block| match phis[at] {
            Some((home, phi)) if home == block => sides[at].0.ssa.input(phi, Some(from)),
            _ => sides[at].1,
        };
        let sources = self.old.function.predecessors(block);
        let is_fetched = |&from: &Block| {
            let clone = input(0, from).writer().filter(|&it| self.is_in_loop(self.new, it, block));
            clone.is_some_and(|_| self.new.ssa.copied(input(0, from)).is_none())
        };
        let is_ahead = old.writer().is_some_and(|origin| self.is_in_loop(self.old, origin, block))
            && sources.iter().any(is_fetched);
        self.work.extend(sources.iter().map(|&from| Match {
            new: input(0, from),
            old: input(1, from),
            edge: Some((from, block)),
            is_ahead,
        }));
    }
}
