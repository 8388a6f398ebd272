//! Computes cheap values again, so that they are not live where registers are short.
//!
//! A value is cloned, with as much of its chain as is needed, to just before each group of its
//! readers. The original goes once nothing reads it.

mod apply;
mod choose;
mod draft;
mod excess;
mod linear;
mod masks;
mod mentions;
mod recipe;
mod sites;
mod slice;
mod values;

use cranelift_entity::PrimaryMap;
use tracing::debug;
use wavesched_ir::{Bank, ControlFlow, Dwords, Editor, Function, Layout, Liveness};
use wavesched_pressure::{LiveRanges, Pressure, PressureTarget};

use crate::{Basis, Change, FunctionView, Proposal, Target, Transform};
use choose::{NEAR, Planner};
use draft::{Draft, Holder, HolderId};
use excess::{Excess, WINDOW};
use linear::{LinearOrder, Position};
use values::{Facts, ValueId};

/// Of a value's clones, only this many of the latest are shared with further readers.
const RECENT_CLONES: usize = 8;
/// The scalars to leave free, for aligned tuples and for the flags that the allocator hands out.
const SCALAR_SLACK: u32 = 6;

/// What to recompute for one target.
struct RematPlan {
    /// Each clone's site and origin, in order.
    cloned: Vec<(Position, Position)>,
    holders: PrimaryMap<HolderId, Holder>,
    /// How often a value was cut short.
    values: usize,
    /// Whether every point is now within the target, slack aside.
    reaches: bool,
    /// The cycles of issue that it adds, weighted by how often they run.
    cycles: f64,
}

/// What is live along a function.
struct Survey<'a> {
    order: LinearOrder<'a>,
    ranges: LiveRanges,
    /// The live dwords of each bank at each gap.
    profile: Vec<[i32; 4]>,
}

impl<'a> Survey<'a> {
    fn new(
        function: &Function,
        liveness: &Liveness,
        flow: &'a ControlFlow,
        layout: &Layout,
    ) -> Self {
        let order = LinearOrder::new(function, flow, layout);
        let dwords = Dwords::new(function);
        let ranges =
            LiveRanges::along(function, liveness, &dwords, layout, order.blocks.iter().copied());
        Self { profile: ranges.profile(function, layout).collect(), order, ranges }
    }

    fn most_scalars(&self) -> u32 {
        self.profile.iter().map(|live| live[Bank::Scalar as usize]).max().unwrap_or(0) as u32
    }
}

struct Rematerializer<'a> {
    facts: Facts<'a>,
    ranges: LiveRanges,
    profile: Vec<[i32; 4]>,
    /// For each window, the values that live into it and could go.
    candidates: Vec<Vec<ValueId>>,
}

impl<'a> Rematerializer<'a> {
    fn new(function: &'a Function, Survey { order, ranges, profile }: Survey<'a>) -> Self {
        let facts = Facts::new(function, order);
        let mut candidates = vec![Vec::new(); profile.len().div_ceil(WINDOW)];
        for (id, value) in facts.values.iter().filter(|(_, value)| !value.is_pinned) {
            let (start, end) = (value.written() + 1, facts.end_of(value));
            if end - start > NEAR {
                let windows = start as usize / WINDOW..=(end as usize - 1) / WINDOW;
                candidates[windows].iter_mut().for_each(|window| window.push(id));
            }
        }
        Self { facts, ranges, profile, candidates }
    }

    /// The cheapest clones that bring every point within `target`, or nearest to it.
    fn plan(&self, target: &Target, slack: u32) -> RematPlan {
        let machine = self.facts.function.machine();
        // Accumulators can take a little of what the first bank cannot, but each use then costs a move.
        let vectors =
            target.budget.vgprs.min(machine.vector.allocatable + machine.vector.budget / 8);
        let scalars_spill = target.budget.sgprs >= machine.scalar.allocatable;
        let scalar_slack = if scalars_spill { SCALAR_SLACK } else { SCALAR_SLACK / 3 };
        let limits = PressureTarget::from_limits(
            machine,
            Pressure::default(),
            target.budget.sgprs.saturating_sub(scalar_slack),
            vectors.saturating_sub(slack),
        );
        let at_gap = |live: &[i32; 4]| {
            let banks = [Bank::Scalar, Bank::Vector, Bank::Accumulator, Bank::Either];
            let pressure = banks.into_iter().fold(Pressure::default(), |sum, bank| {
                sum + Pressure::of_dwords(bank, live[bank as usize] as u32)
            });
            let limits = limits.with_pressure(pressure);
            (limits.scalar_excess(), limits.vector_excess())
        };
        let (scalars, vectors) = self.profile.iter().map(at_gap).unzip();
        let draft = Draft::new(&self.facts, &self.ranges, [scalars, vectors].map(Excess::new));
        let mut planner = Planner::new(draft, &self.candidates);
        let tolerance = |spills: bool, slack: u32| if spills { i32::MAX } else { slack as i32 };
        let went_on = planner.lower(false, tolerance(target.spills_otherwise, slack))
            && planner.lower(true, tolerance(scalars_spill, scalar_slack));
        let reaches = went_on && planner.draft.excess(false).worst() <= slack as i32;
        let Planner { draft, cycles, values, .. } = planner;
        let mut cloned: Vec<_> = draft.cloned.into_iter().collect();
        cloned.sort_unstable();
        RematPlan { cloned, holders: draft.holders, values, reaches, cycles }
    }

    /// The plan that gains most, and the waves that it aims at.
    fn best_plan(&self, view: &FunctionView<'_>) -> Option<(RematPlan, u32)> {
        let mut best = None;
        for target in view.targets {
            let plan = self.plan(target, view.slack);
            let RematPlan { values, reaches, cycles, .. } = plan;
            let gain = (view.gain)(Change { waves: target.waves, issue: cycles, stalls: 0.0 });
            debug!(waves = target.waves, values, reaches, cycles, gain, "rematerialisation plan");
            let to_beat = best.as_ref().map_or(0.0, |&(_, _, gain)| gain);
            if values > 0 && (reaches || target.spills_otherwise) && gain > to_beat {
                best = Some((plan, target.waves, gain));
            }
            if !reaches {
                break;
            }
        }
        best.map(|(plan, waves, _)| (plan, waves))
    }
}

/// Recomputes cheap values, and loads scalars again in pieces, where that promises to end spills or
/// to gain a wave.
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
        if !view.flow.is_reducible() {
            return None;
        }
        let mut survey = Survey::new(view.function, view.liveness, view.flow, view.layout);
        let room = view.function.machine().scalar.allocatable;
        let is_short = survey.most_scalars() + SCALAR_SLACK > room;
        let slices = if is_short { slice::slice_wide_loads(view.function, editor) } else { 0 };
        let sliced = (slices > 0).then(|| Function::clone(editor));
        if let Some(sliced) = &sliced {
            survey = Survey::new(sliced, &Liveness::new(sliced), view.flow, &Layout::new(sliced));
        }
        let remat = Rematerializer::new(sliced.as_ref().unwrap_or(view.function), survey);
        let Some((plan, waves)) = remat.best_plan(view) else {
            return sliced
                .is_some()
                .then_some(Proposal { waves: view.targets[0].waves, values: slices });
        };
        apply::apply(&remat.facts, &plan, editor);
        Some(Proposal { waves, values: plan.values + slices })
    }
}
