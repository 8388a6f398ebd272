//! Tracks pressure from the top down, in the present order or a tentative one.

use wavesched_ir::{
    Block, Dag, Function, Inst, InstFlags, Lanes, Liveness, Node, OperandFlags, Reg,
};

use crate::live::{Draft, Ledger};
use crate::{Invalid, LiveLanes, Pressure};

/// Crosses instructions from above. Dying inputs still count while the results are written, so its
/// peaks can be higher than those of the [`UpwardTracker`](crate::UpwardTracker).
///
/// In the present order, alternate [`enter`](Self::enter) and [`retire`](Self::retire). For another
/// order of one region, call [`reset_above`](Self::reset_above) and then [`place`](Self::place).
#[derive(Clone, Debug)]
#[doc(alias = "GCNDownwardRPTracker")]
pub struct DownwardTracker<'a> {
    function: &'a Function,
    liveness: &'a Liveness,
    live: LiveLanes<'a>,
    max: Pressure,
    /// For each value of the region, the readers still to come. Being live out counts as one.
    unread: Vec<u32>,
}

impl<'a> DownwardTracker<'a> {
    /// A tracker with nothing live.
    pub fn new(function: &'a Function, liveness: &'a Liveness) -> Self {
        Self {
            function,
            liveness,
            live: LiveLanes::new(function),
            max: Pressure::default(),
            unread: Vec::new(),
        }
    }

    /// Starts again from the live set `live`.
    pub fn reset(&mut self, live: impl IntoIterator<Item = (Reg, Lanes)>) {
        self.live.reset(live);
        self.reset_max();
    }

    /// Starts again at the top of the region of `dag`, where the pressure is `above`. The live set
    /// then knows only the registers that the region names.
    pub fn reset_above(&mut self, dag: &Dag, above: Pressure) {
        let operands =
            dag.nodes().flat_map(|node| self.liveness.operands(self.function, dag.inst(node)));
        self.live
            .reset_to_part(operands.map(|(operand, around)| (operand.reg, around.before)), above);
        self.unread.clear();
        self.unread.extend(dag.values().iter().map(|value| u32::from(value.live_out)));
        dag.nodes()
            .flat_map(|node| dag.reads(node))
            .for_each(|value| self.unread[value.index()] += 1);
        self.reset_max();
    }

    /// Makes exactly `lanes` of `reg` live.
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

    /// Adds the results of `inst`, dead ones too, and returns the peak at it.
    pub fn enter(&mut self, inst: Inst) -> Pressure {
        let peak = add_results(self.function, inst, &mut self.live);
        self.max = self.max.max(peak);
        peak
    }

    /// Drops the lanes of `inst`'s registers that are not live after it in the present order.
    pub fn retire(&mut self, inst: Inst) {
        if self.function.is(inst, InstFlags::DEBUG) {
            return;
        }
        for (operand, around) in self.liveness.operands(self.function, inst) {
            if (operand.is_def() || operand.is_read())
                && !operand.flags.contains(OperandFlags::MEMBER)
            {
                self.live.update(operand.reg, |lanes| lanes & around.after);
            }
        }
    }

    /// Moves below `node`, whose predecessors have all been placed, and returns the peak at it.
    pub fn place(&mut self, dag: &Dag, node: Node) -> Pressure {
        let peak = self.enter(dag.inst(node));
        release(dag, node, &self.unread, &mut self.live);
        dag.reads(node).iter().for_each(|value| self.unread[value.index()] -= 1);
        peak
    }

    /// The peak at `node` and the pressure below it, if it were placed next.
    pub fn what_if(&self, dag: &Dag, node: Node) -> (Pressure, Pressure) {
        let mut draft = Draft::new(&self.live);
        let peak = add_results(self.function, dag.inst(node), &mut draft);
        release(dag, node, &self.unread, &mut draft);
        (peak, draft.total())
    }
}

#[inline]
fn add_results(function: &Function, inst: Inst, live: &mut impl Ledger) -> Pressure {
    for def in function.operands(inst) {
        if def.is_def() && !def.flags.contains(OperandFlags::MEMBER) {
            live.update(def.reg, |lanes| lanes | def.lanes);
        }
    }
    live.total()
}

/// Results come last, so that lanes which are read for the last time and written again stay live.
#[inline]
fn release(dag: &Dag, node: Node, unread: &[u32], live: &mut impl Ledger) {
    for &value in dag.reads(node).iter().filter(|value| unread[value.index()] == 1) {
        live.update(dag.value(value).reg, |lanes| lanes & !dag.value(value).lanes);
    }
    for &value in dag.writes(node) {
        let (info, needed) = (dag.value(value), unread[value.index()] > 0);
        live.update(
            info.reg,
            |lanes| if needed { lanes | info.lanes } else { lanes & !info.lanes },
        );
    }
}
