//! Tracks pressure from the bottom up, over any legal order.

use wavesched_ir::{Block, Function, Inst, InstFlags, Lanes, Liveness, OperandFlags, Reg, Region};

use crate::live::{Draft, Ledger};
use crate::{Invalid, LiveLanes, Pressure};

/// Crosses instructions from below. A result may share a register with a dying input, unless it is
/// an early clobber.
///
/// It trusts no `undef` flag on a write, as those go stale when partial writes change places.
#[derive(Clone, Debug)]
#[doc(alias = "GCNUpwardRPTracker")]
pub struct UpwardTracker<'a> {
    function: &'a Function,
    liveness: &'a Liveness,
    live: LiveLanes<'a>,
    max: Pressure,
}

impl<'a> UpwardTracker<'a> {
    /// A tracker with nothing live.
    pub fn new(function: &'a Function, liveness: &'a Liveness) -> Self {
        Self { function, liveness, live: LiveLanes::new(function), max: Pressure::default() }
    }

    /// Starts again from the live set `live`.
    pub fn reset(&mut self, live: impl IntoIterator<Item = (Reg, Lanes)>) {
        self.live.reset(live);
        self.reset_max();
    }

    /// Starts again at the bottom of `region`, where the pressure is `below`. The live set then
    /// knows only the registers that the region names.
    pub fn reset_below(&mut self, region: &Region, below: Pressure) {
        let operands = region
            .code(self.function)
            .rev()
            .flat_map(|inst| self.liveness.operands(self.function, inst));
        self.live
            .reset_to_part(operands.map(|(operand, around)| (operand.reg, around.after)), below);
        self.reset_max();
    }

    /// Makes exactly `lanes` of `reg` live, as when passing from one block to another.
    pub fn set(&mut self, reg: Reg, lanes: Lanes) {
        self.live.set(reg, lanes);
    }

    /// Sets the maximum to the present pressure.
    pub fn reset_max(&mut self) {
        self.max = self.live.pressure();
    }

    /// What is live here.
    pub fn live(&self) -> &LiveLanes<'a> {
        &self.live
    }

    /// Checks that the tracker agrees with liveness above `position` in `block`.
    pub fn validate(&self, block: Block, position: usize) -> Result<(), Invalid> {
        self.live.validate(&LiveLanes::at(self.function, self.liveness, block, position))
    }

    /// The pressure here.
    #[inline]
    pub fn pressure(&self) -> Pressure {
        self.live.pressure()
    }

    /// The maximum since the last reset.
    #[inline]
    pub fn max(&self) -> Pressure {
        self.max
    }

    /// Moves above `inst`, and returns the peak at it.
    #[inline]
    pub fn recede(&mut self, inst: Inst) -> Pressure {
        let peak = cross(self.function, self.liveness, inst, &mut self.live);
        self.max = self.max.max(peak);
        peak
    }

    /// The peak at `inst` and the pressure above it, if it were crossed next.
    pub fn what_if(&self, inst: Inst) -> (Pressure, Pressure) {
        let mut draft = Draft::new(&self.live);
        (cross(self.function, self.liveness, inst, &mut draft), draft.total())
    }
}

#[inline]
fn cross(function: &Function, liveness: &Liveness, inst: Inst, live: &mut impl Ledger) -> Pressure {
    let below = live.total();
    if function.is(inst, InstFlags::DEBUG) {
        return below;
    }
    let operands = liveness
        .operands(function, inst)
        .filter(|(operand, _)| !operand.flags.contains(OperandFlags::MEMBER));
    let (mut results, mut clobbers) = (Pressure::default(), Pressure::default());
    for (def, _) in operands.clone().filter(|(operand, _)| operand.is_def()) {
        live.update(def.reg, |lanes| lanes & !def.lanes);
        results.shift(function.class(def.reg), Lanes::NONE, def.lanes);
        if def.flags.contains(OperandFlags::EARLY_CLOBBER) {
            clobbers.shift(function.class(def.reg), Lanes::NONE, def.lanes);
        }
    }
    let writing = live.total() + results;
    for (read, around) in operands.filter(|(operand, _)| operand.is_read()) {
        live.update(read.reg, |lanes| lanes | around.read_by(read));
    }
    below.max(writing).max(live.total() + clobbers)
}
