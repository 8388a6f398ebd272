//! A live set that keeps its own pressure.

use smallvec::SmallVec;
use wavesched_ir::{Function, Lanes, Reg};

use crate::Pressure;

/// The live lanes of each register at one point, and their pressure.
#[derive(Clone, Debug)]
pub struct LiveLanes<'a> {
    function: &'a Function,
    lanes: Vec<Lanes>,
    /// Every register that may have a live lane, so that clearing need not visit the rest.
    listed: Vec<Reg>,
    is_listed: Vec<bool>,
    /// Whether registers that are not listed may be live too.
    is_partial: bool,
    pressure: Pressure,
}

impl<'a> LiveLanes<'a> {
    /// An empty set of `function`'s registers.
    pub fn new(function: &'a Function) -> Self {
        let count = function.reg_count();
        Self {
            function,
            lanes: vec![Lanes::NONE; count],
            listed: Vec::new(),
            is_listed: vec![false; count],
            is_partial: false,
            pressure: Pressure::default(),
        }
    }

    /// The live lanes of `reg`.
    #[inline]
    pub fn get(&self, reg: Reg) -> Lanes {
        self.lanes[reg.index()]
    }

    /// The pressure of the set.
    #[inline]
    pub fn pressure(&self) -> Pressure {
        self.pressure
    }

    /// The registers that have a live lane, by rising id.
    pub fn to_vec(&self) -> Vec<(Reg, Lanes)> {
        let mut live: Vec<_> = self
            .listed
            .iter()
            .map(|&reg| (reg, self.get(reg)))
            .filter(|(_, lanes)| lanes.any())
            .collect();
        live.sort_unstable();
        live
    }

    /// Makes exactly `lanes` of `reg` live.
    #[inline]
    pub fn set(&mut self, reg: Reg, lanes: Lanes) {
        let before = self.assume(reg, lanes);
        if before != lanes {
            self.pressure.shift(self.function.class(reg), before, lanes);
        }
    }

    /// Makes the set hold `live` and nothing else.
    pub fn reset(&mut self, live: impl IntoIterator<Item = (Reg, Lanes)>) {
        self.reset_to_part([], Pressure::default());
        self.is_partial = false;
        live.into_iter().for_each(|(reg, lanes)| self.set(reg, lanes));
    }

    /// Makes the set know only of `part`, a part of what makes up `pressure`.
    /// The first entry of a register counts.
    pub(crate) fn reset_to_part(
        &mut self,
        part: impl IntoIterator<Item = (Reg, Lanes)>,
        pressure: Pressure,
    ) {
        for reg in self.listed.drain(..) {
            (self.lanes[reg.index()], self.is_listed[reg.index()]) = (Lanes::NONE, false);
        }
        (self.pressure, self.is_partial) = (pressure, true);
        for (reg, lanes) in part {
            if !self.is_listed[reg.index()] {
                self.assume(reg, lanes);
            }
        }
    }

    /// Whether [`get`](Self::get) tells the truth about `reg`.
    pub(crate) fn knows(&self, reg: Reg) -> bool {
        !self.is_partial || self.is_listed[reg.index()]
    }

    #[inline]
    fn assume(&mut self, reg: Reg, lanes: Lanes) -> Lanes {
        if !std::mem::replace(&mut self.is_listed[reg.index()], true) {
            self.listed.push(reg);
        }
        std::mem::replace(&mut self.lanes[reg.index()], lanes)
    }
}

/// Something in which lanes come and go: the live set itself, or a draft on top of it.
pub(crate) trait Ledger {
    fn update(&mut self, reg: Reg, change: impl FnOnce(Lanes) -> Lanes);
    fn total(&self) -> Pressure;
}

impl Ledger for LiveLanes<'_> {
    #[inline]
    fn update(&mut self, reg: Reg, change: impl FnOnce(Lanes) -> Lanes) {
        self.set(reg, change(self.get(reg)));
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
