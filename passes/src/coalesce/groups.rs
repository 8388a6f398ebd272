//! Registers that are to become one, each at its place within the widest.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use wavesched_ir::{Bank, Function, Lanes, Operand, Primitives, Reg, RegClass};

use super::dwords::{Dword, DwordFacts};

/// The steps of search for each instruction of the function, and for any function.
const STEPS_PER_INST: usize = 16;
const LEAST_STEPS: usize = 100_000;

struct Group {
    members: Vec<Reg>,
    /// What its members need, if anything.
    bank: Option<Bank>,
}

pub(super) struct Groups<'a> {
    function: &'a Function,
    primitives: &'a Primitives,
    facts: &'a DwordFacts<'a>,
    /// Each member's leader, and the dword of the leader at which it starts.
    places: SecondaryMap<Reg, Option<(Reg, u32)>>,
    by_leader: FxHashMap<Reg, Group>,
    /// Two leaders that cannot be one, the second at this dword of the first.
    refused: FxHashSet<(Reg, Reg, u32)>,
    steps_left: usize,
}

impl<'a> Groups<'a> {
    pub(super) fn new(
        function: &'a Function,
        primitives: &'a Primitives,
        facts: &'a DwordFacts<'a>,
    ) -> Self {
        Self {
            function,
            primitives,
            facts,
            places: SecondaryMap::new(),
            by_leader: FxHashMap::default(),
            refused: FxHashSet::default(),
            steps_left: LEAST_STEPS + STEPS_PER_INST * function.inst_count(),
        }
    }

    /// The leader of `reg` and its first dword there, if it has joined any other.
    pub(super) fn place(&self, reg: Reg) -> Option<(Reg, u32)> {
        self.places[reg]
    }

    /// The class of the register that the group of `leader` becomes.
    pub(super) fn class(&self, leader: Reg) -> RegClass {
        let own = self.function.class(leader);
        self.primitives.class(self.bank(leader).unwrap_or(own.bank), own.dwords()).unwrap_or(own)
    }

    pub(super) fn are_together(&self, a: &Operand, b: &Operand) -> bool {
        self.places[a.reg].is_some() && self.first_dword(a) == self.first_dword(b)
    }

    /// Whether any of `lanes` of the group of `leader` is live at `gap`.
    pub(super) fn has_live_dword(&self, leader: Reg, lanes: Lanes, gap: u32) -> bool {
        let is_asked = |&(slot, _): &(u32, Dword)| lanes.overlaps(Lanes::dwords(slot, 1));
        self.dwords(&leader).filter(is_asked).any(|(_, dword)| self.facts.is_live(dword, gap))
    }

    /// Makes `a` and `b` name the same dwords of one group, if that is safe.
    pub(super) fn try_to_join(&mut self, a: &Operand, b: &Operand) {
        let size = |reg: Reg| self.function.class(reg).dwords();
        let mut sides = [a, b].map(|side| self.first_dword(side));
        sides.sort_by_key(|&(leader, _)| std::cmp::Reverse(size(leader)));
        let [(wide, outer), (narrow, inner)] = sides;
        let Some(shift) = outer.checked_sub(inner) else { return };
        let bank = match (self.bank(wide), self.bank(narrow)) {
            (None, bank) | (bank, None) => bank,
            (Some(Bank::Either), bank) | (bank, Some(Bank::Either)) => bank,
            (bank, other) if bank == other => bank,
            _ => return,
        };
        if wide == narrow
            || shift + size(narrow) > size(wide)
            || shift % u32::from(self.function.class(narrow).align) != 0
            || !(self.is_plain(wide) && self.is_plain(narrow))
            || self.refused.contains(&(wide, narrow, shift))
        {
            return;
        }
        if self.interfere(wide, narrow, shift) {
            self.refused.insert((wide, narrow, shift));
            return;
        }
        let joining = self.by_leader.remove(&narrow).map_or(vec![narrow], |group| group.members);
        for &member in &joining {
            self.places[member] = Some((wide, shift + self.places[member].map_or(0, |(_, at)| at)));
        }
        self.places[wide] = Some((wide, 0));
        let group = self.by_leader.entry(wide).or_insert(Group { members: vec![wide], bank });
        group.members.extend(joining);
        group.bank = bank;
    }

    fn first_dword(&self, operand: &Operand) -> Dword {
        let (leader, shift) = self.places[operand.reg].unwrap_or((operand.reg, 0));
        (leader, shift + operand.lanes.span().start)
    }

    fn bank(&self, leader: Reg) -> Option<Bank> {
        self.by_leader.get(&leader).map_or(self.facts.needs[leader].bank, |group| group.bank)
    }

    /// Whether a part of any register of its bank would do for `reg`.
    fn is_plain(&self, reg: Reg) -> bool {
        let class = self.function.class(reg);
        !self.facts.needs[reg].is_fixed
            && self.primitives.class(class.bank, class.dwords()) == Some(class)
    }

    /// The dwords of all members, each with its place in the leader.
    fn dwords<'s>(&'s self, leader: &'s Reg) -> impl Iterator<Item = (u32, Dword)> + 's {
        let members =
            self.by_leader.get(leader).map_or(std::slice::from_ref(leader), |g| &g.members);
        members.iter().flat_map(|&reg| {
            let shift = self.places[reg].map_or(0, |(_, shift)| shift);
            (0..self.function.class(reg).dwords()).map(move |dword| (shift + dword, (reg, dword)))
        })
    }

    fn interfere(&mut self, wide: Reg, narrow: Reg, shift: u32) -> bool {
        if self.steps_left == 0 {
            return true;
        }
        let (facts, mut steps) = (self.facts, 0);
        let mut ours: Vec<(u32, Dword)> = self.dwords(&wide).collect();
        ours.sort_by_key(|&(slot, _)| slot);
        let found = self.dwords(&narrow).any(|(slot, theirs)| {
            let first = ours.partition_point(|&(other, _)| other < slot + shift);
            let mut sharing = ours[first..].iter().take_while(|&&(other, _)| other == slot + shift);
            sharing.any(|&(_, ours)| {
                steps += facts.steps(ours, theirs) + facts.steps(theirs, ours);
                steps > self.steps_left
                    || facts.clobbers(ours, theirs)
                    || facts.clobbers(theirs, ours)
            })
        });
        self.steps_left = self.steps_left.saturating_sub(steps + ours.len());
        found
    }
}
