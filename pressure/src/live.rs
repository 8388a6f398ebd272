//! A live set that keeps its own pressure.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavesched_ir::{Function, Lanes, Reg};

use crate::Pressure;

/// The live lanes of each register at one point, and their pressure.
#[derive(Clone, Debug)]
pub struct LiveLanes<'a> {
    function: &'a Function,
    table: Table,
    pressure: Pressure,
}

#[derive(Clone, Debug)]
enum Table {
    /// All of the set.
    Whole {
        /// For each register, unless nothing has been set yet.
        lanes: Vec<Option<Lanes>>,
        /// The registers that have an entry, so that clearing need not visit the rest.
        listed: Vec<Reg>,
    },
    /// The registers of one region, at no cost for the function's others. Those may be live too.
    Part(FxHashMap<Reg, Lanes>),
}

impl Table {
    const EMPTY: Self = Self::Whole { lanes: Vec::new(), listed: Vec::new() };
}

impl<'a> LiveLanes<'a> {
    /// An empty set of `function`'s registers.
    pub fn new(function: &'a Function) -> Self {
        Self { function, table: Table::EMPTY, pressure: Pressure::default() }
    }

    /// The live lanes of `reg`.
    #[inline]
    pub fn get(&self, reg: Reg) -> Lanes {
        let entry = match &self.table {
            Table::Whole { lanes, .. } => lanes.get(reg.index()).copied().flatten(),
            Table::Part(part) => part.get(&reg).copied(),
        };
        entry.unwrap_or_default()
    }

    /// The pressure of the set.
    #[inline]
    pub fn pressure(&self) -> Pressure {
        self.pressure
    }

    /// The registers that have a live lane, by rising id.
    pub fn to_vec(&self) -> Vec<(Reg, Lanes)> {
        let mut live: Vec<_> = match &self.table {
            Table::Whole { listed, .. } => listed.iter().map(|&reg| (reg, self.get(reg))).collect(),
            Table::Part(part) => part.iter().map(|(&reg, &lanes)| (reg, lanes)).collect(),
        };
        live.retain(|(_, lanes)| lanes.any());
        live.sort_unstable();
        live
    }

    /// Makes exactly `lanes` of `reg` live.
    #[inline]
    pub fn set(&mut self, reg: Reg, lanes: Lanes) {
        self.update(reg, |_| lanes);
    }

    /// Makes the set hold `live` and nothing else.
    pub fn reset(&mut self, live: impl IntoIterator<Item = (Reg, Lanes)>) {
        match &mut self.table {
            Table::Whole { lanes, listed } => {
                listed.drain(..).for_each(|reg| lanes[reg.index()] = None);
            }
            Table::Part(_) => self.table = Table::EMPTY,
        }
        self.pressure = Pressure::default();
        live.into_iter().for_each(|(reg, lanes)| self.set(reg, lanes));
    }

    /// Makes the set know only of `part`, a part of what makes up `pressure`.
    /// The first entry of a register counts.
    pub(crate) fn reset_to_part(
        &mut self,
        part: impl IntoIterator<Item = (Reg, Lanes)>,
        pressure: Pressure,
    ) {
        let mut known = FxHashMap::default();
        for (reg, lanes) in part {
            known.entry(reg).or_insert(lanes);
        }
        (self.table, self.pressure) = (Table::Part(known), pressure);
    }

    /// Whether [`get`](Self::get) tells the truth about `reg`.
    pub(crate) fn knows(&self, reg: Reg) -> bool {
        match &self.table {
            Table::Whole { .. } => true,
            Table::Part(part) => part.contains_key(&reg),
        }
    }

    #[inline(always)]
    fn entry(&mut self, reg: Reg) -> &mut Lanes {
        match &mut self.table {
            Table::Whole { lanes, listed } => {
                if lanes.is_empty() {
                    *lanes = vec![None; self.function.reg_count()];
                }
                lanes[reg.index()].get_or_insert_with(|| {
                    listed.push(reg);
                    Lanes::NONE
                })
            }
            Table::Part(part) => part.entry(reg).or_default(),
        }
    }
}

/// Something in which lanes come and go: the live set itself, or a draft on top of it.
pub(crate) trait Ledger {
    fn update(&mut self, reg: Reg, change: impl FnOnce(Lanes) -> Lanes);
    fn total(&self) -> Pressure;
}

impl Ledger for LiveLanes<'_> {
    #[inline(always)]
    fn update(&mut self, reg: Reg, change: impl FnOnce(Lanes) -> Lanes) {
        let lanes = self.entry(reg);
        let (before, after) = (*lanes, change(*lanes));
        *lanes = after;
        if before != after {
            self.pressure.shift(self.function.class(reg), before, after);
        }
    }

    #[inline]
    fn total(&self) -> Pressure {
        self.pressure
    }
}

/// Changes that leave the live set as it is.
pub(crate) struct Draft<'a> {
    base: &'a LiveLanes<'a>,
    changed: SmallVec<[(Reg, Lanes); 6]>,
    pressure: Pressure,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(base: &'a LiveLanes<'a>) -> Self {
        Self { base, changed: SmallVec::new(), pressure: base.pressure }
    }
}

impl Ledger for Draft<'_> {
    #[inline]
    fn update(&mut self, reg: Reg, change: impl FnOnce(Lanes) -> Lanes) {
        let before = self
            .changed
            .iter()
            .rfind(|entry| entry.0 == reg)
            .map_or_else(|| self.base.get(reg), |entry| entry.1);
        let after = change(before);
        if after != before {
            self.changed.push((reg, after));
            self.pressure.shift(self.base.function.class(reg), before, after);
        }
    }

    #[inline]
    fn total(&self) -> Pressure {
        self.pressure
    }
}
