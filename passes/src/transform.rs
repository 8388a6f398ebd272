//! The interface of everything that changes more than the order within regions.

use wavesched_ir::{ControlFlow, Dwords, Editor, Function, Layout, Liveness};
use wavesched_pressure::{Budget, LiveRanges};

/// Proposes edits to a function. The edited function is then ordered and forecast like the input,
/// and wins only if it scores better. The checker sees the winner, so no transform can make wrong code.
pub trait Transform: Send + Sync {
    /// The name in results and logs.
    fn name(&self) -> &str;

    /// The order in which it wants to see the function.
    fn basis(&self) -> Basis {
        Basis::Leader
    }

    /// Writes its edits into `editor`, unless it has nothing to propose.
    fn propose(&self, view: &FunctionView<'_>, editor: &mut Editor<'_>) -> Option<Proposal>;
}

/// What a [`Transform`] starts from.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Basis {
    /// The order of least pressure, and only where registers cost a wave or spill.
    LeastPressure,
    /// The best schedule so far.
    Leader,
}

/// What a [`Transform`] says of its edits.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Proposal {
    /// The wave count that they aim at: that of one of the view's targets.
    pub waves: u32,
    /// The number of values that they concern, for reports.
    pub values: usize,
}

/// A wave count, and the registers that it allows.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Target {
    /// Waves on each SIMD.
    pub waves: u32,
    /// The registers to stay within.
    pub budget: Budget,
    /// Whether missing it means spills, and not just fewer waves.
    pub spills_otherwise: bool,
}

/// What a [`Transform`] expects of its edits. Cycles are weighted by how often their blocks run.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Change {
    /// The waves that would run.
    pub waves: u32,
    /// Added cycles of issue.
    pub issue: f64,
    /// Added cycles of stalls. Negative where it removes some.
    pub stalls: f64,
}

/// A function with its analyses, as a [`Transform`] sees it.
#[derive(Clone, Copy)]
pub struct FunctionView<'a> {
    /// The function, in the order of the transform's [`Basis`].
    pub function: &'a Function,
    /// Gives its liveness, which is worked out when first asked for.
    pub liveness: &'a dyn Fn() -> &'a Liveness,
    /// Its dominators and loops.
    pub flow: &'a ControlFlow,
    /// Its instructions end to end.
    pub layout: &'a Layout,
    /// For each position, the cycles that a wave alone waits there. In a loop, on a later trip.
    pub stalls: &'a [u32],
    /// The wave counts worth aiming at, the fewest first. There is at least one. On the leader,
    /// the last is its own.
    pub targets: &'a [Target],
    /// The registers to leave free below a budget, for gaps between tuples and loads in flight.
    pub slack: u32,
    /// What the score would gain on the leader's by a change that also ends all spills, roughly as
    /// a share of the time. Only a positive gain is worth a proposal.
    pub gain: &'a dyn Fn(Change) -> f64,
}

/// The share of the time that a transform must promise before the function is ordered again.
pub(crate) const LEAST_GAIN: f64 = 0.015;

impl FunctionView<'_> {
    /// Works out the live range of each dword.
    pub(crate) fn live_ranges(&self) -> LiveRanges {
        LiveRanges::new(self.function, (self.liveness)(), &Dwords::new(self.function), self.layout)
    }

    /// Whether reaching `target` is worth `issue` more cycles, and the work of trying. Against
    /// spills any gain is.
    pub(crate) fn pays(&self, target: &Target, issue: f64) -> bool {
        let gain = (self.gain)(Change { waves: target.waves, issue, stalls: 0.0 });
        gain > if target.spills_otherwise { 0.0 } else { LEAST_GAIN }
    }
}

impl std::fmt::Debug for FunctionView<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FunctionView").field("targets", &self.targets).finish_non_exhaustive()
    }
}
