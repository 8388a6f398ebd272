//! Sinks and recomputes cheap values, so that they are not live where registers are short.
//!
//! A value is copied, with as much of its chain as is needed, to just before each group of its
//! readers. The original goes once nothing reads it.

mod apply;
mod choose;
mod facts;

use smallvec::SmallVec;
use tracing::debug;
use wavesched_ir::{ControlFlow, Dwords, Editor, Function, Layout, Liveness, Reg};
use wavesched_pressure::{LiveRanges, Pressure, PressureTarget};

use crate::{Basis, Change, FunctionView, Proposal, Target, Transform};
use facts::Facts;

/// One value to recompute.
#[derive(Clone, Debug)]
struct Choice {
    /// The registers to copy, each after its inputs. The last is the value itself.
    chain: SmallVec<[Reg; 4]>,
    groups: Groups,
}

/// The first and last position of each group of readers that shares one copy.
type Groups = SmallVec<[(u32, u32); 2]>;

/// What to recompute for one target.
#[derive(Clone, Debug, Default)]
pub struct RematPlan {
    choices: Vec<Choice>,
    /// The vector registers still over the target at the worst point. Negative where there is room.
    pub excess: i32,
    /// The cycles of issue that it adds, weighted by loop depth.
    pub cycles: f64,
}

impl RematPlan {
    /// The number of values that it recomputes.
    pub fn values(&self) -> usize {
        self.choices.len()
    }
}

/// Plans and applies rematerialisation in one function.
#[derive(Debug)]
pub struct Rematerializer<'a> {
    function: &'a Function,
    flow: &'a ControlFlow,
    layout: &'a Layout,
    ranges: LiveRanges,
    facts: Facts,
}

impl<'a> Rematerializer<'a> {
    /// Prepares for `function` in the order of `layout`, which is any legal one.
    pub fn new(
        function: &'a Function,
        liveness: &Liveness,
        flow: &'a ControlFlow,
        layout: &'a Layout,
    ) -> Self {
        let ranges = LiveRanges::new(function, liveness, &Dwords::new(function), layout);
        Self { function, flow, layout, ranges, facts: Facts::new(function, flow, layout) }
    }

    /// The cheapest values whose recomputation brings every point within `target`, or nearest to it.
    /// It gives up as soon as one point stays more than `tolerance` registers over.
    pub fn plan(&self, target: PressureTarget, tolerance: u32) -> RematPlan {
        choose::plan(self, target, tolerance)
    }

    /// Writes `plan` into `editor`, whose function is in the order of the layout.
    pub fn apply(&self, plan: &RematPlan, editor: &mut Editor<'_>) {
        apply::apply(self, plan, editor);
    }
}

/// Recomputes cheap values where that promises to end spills or to gain a wave.
#[derive(Clone, Copy, Debug, Default)]
pub struct Recompute;

impl Transform for Recompute {
    fn name(&self) -> &str {
        "recompute"
    }

    fn basis(&self) -> Basis {
        Basis::LeastPressure
    }

    fn propose(&self, view: &FunctionView<'_>, editor: &mut Editor<'_>) -> Option<Proposal> {
        let (machine, slack) = (view.function.machine(), view.slack);
        let remat = Rematerializer::new(view.function, view.liveness, view.flow, view.layout);
        let mut best = None;
        for &Target { waves, budget, spills_otherwise } in view.targets {
            // Accumulators can take a little of what the first bank cannot, but each use then costs a move.
            let vectors = budget.vgprs.min(machine.vector.allocatable + machine.vector.budget / 8);
            let target = PressureTarget::from_limits(
                machine,
                Pressure::default(),
                budget.sgprs,
                vectors.saturating_sub(slack),
            );
            let plan = remat.plan(target, if spills_otherwise { u32::MAX } else { slack });
            let (values, excess, cycles) = (plan.values(), plan.excess, plan.cycles);
            debug!(waves, values, excess, cycles, "rematerialisation plan");
            let (reaches, gain) =
                (excess <= slack as i32, (view.gain)(Change { waves, issue: cycles, stalls: 0.0 }));
            let to_beat = best.as_ref().map_or(0.0, |&(_, _, gain)| gain);
            if values > 0 && (reaches || spills_otherwise) && gain > to_beat {
                best = Some((plan, waves, gain));
            }
            if !reaches {
                break;
            }
        }
        let (plan, waves, _) = best?;
        remat.apply(&plan, editor);
        Some(Proposal { waves, values: plan.values() })
    }
}
