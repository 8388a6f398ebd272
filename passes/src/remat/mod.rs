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
use wavesched_ir::{Bank, ControlFlow, Dwords, Editor, Function, Layout, Liveness, Machine};
use wavesched_pressure::LiveRanges;

use crate::{Basis, Change, FunctionView, Proposal, Target, Transform};
use choose::{Goal, NEAR, Planner};
use draft::{Draft, Holder, HolderId};
use excess::{Excess, WINDOW};
use linear::{LinearOrder, Position};
use values::{Facts, ValueId};

/// Of a value's clones, only this many of the latest are shared with further readers.
const RECENT_CLONES: usize = 8;
/// The scalars to leave free, for aligned tuples and for the flags that the allocator hands out.
const SCALAR_SLACK: u32 = 6;
/// What it is worth, in slots of issue, that a dword need not be stored and reloaded. To be rid of
/// all spills, or to gain a wave, is worth more than to be rid of some, or of a move to an accumulator.
const DECISIVE_SLOTS: f64 = 32.0;
const HELPFUL_SLOTS: f64 = 3.0;

/// What to recompute for one target.
struct RematPlan {
    /// Each clone's site and origin, in order.
    cloned: Vec<(Position, Position)>,
    holders: PrimaryMap<HolderId, Holder>,
    /// How often a value was cut short.
    values: usize,
    /// The vector registers by which the worst point still eats into the slack, or goes beyond it.
    /// `None` if the plan was given up.
    excess: Option<i32>,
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

    /// The cheapest clones that bring every point within `target`, or nearest to it, for at most
    /// `slots` of issue for each vector register that would otherwise be evicted.
    fn plan(&self, target: &Target, slack: u32, slots: f64) -> RematPlan {
        let machine = self.facts.function.machine();
        let scalars_spill = target.budget.sgprs >= machine.scalar.allocatable;
        let scalar_slack = if scalars_spill { SCALAR_SLACK } else { SCALAR_SLACK / 3 };
        let at_gap = |live: &[i32; 4]| {
            let scalars = live[Bank::Scalar as usize] - target.budget.sgprs as i32;
            (scalars + scalar_slack as i32, vector_excess(machine, target, live) + slack as i32)
        };
        let (scalars, vectors) = self.profile.iter().map(at_gap).unzip();
        let draft = Draft::new(&self.facts, &self.ranges, [scalars, vectors].map(Excess::new));
        let mut planner = Planner::new(draft, &self.candidates);
        let goal = |is_scalar, spills: bool, slack: u32, slots: f64| Goal {
            is_scalar,
            tolerance: if spills { i32::MAX } else { slack as i32 },
            eviction: slots * f64::from(machine.spill.issue.max(1)),
        };
        let went_on = planner.lower(goal(false, target.spills_otherwise, slack, slots))
            && planner.lower(goal(true, scalars_spill, scalar_slack, DECISIVE_SLOTS));
        let Planner { draft, cycles, values, .. } = planner;
        let excess = went_on.then(|| draft.excess(false).worst());
        debug!(waves = target.waves, slots, values, excess, cycles, "rematerialisation plan");
        let mut cloned: Vec<_> = draft.cloned.into_iter().collect();
        cloned.sort_unstable();
        RematPlan { cloned, holders: draft.holders, values, excess, cycles }
    }

    /// The plan that gains most, and the waves that it aims at.
    fn best_plan(&self, view: &FunctionView<'_>) -> Option<(RematPlan, u32)> {
        let (machine, slack) = (view.function.machine(), view.slack);
        let is_within =
            |plan: &RematPlan, most: u32| plan.excess.is_some_and(|over| over <= most as i32);
        let mut best = None;
        for target in view.targets.iter().skip_while(|target| !view.pays(target, 0.0)) {
            let gain = |plan: &RematPlan| {
                (view.gain)(Change { waves: target.waves, issue: plan.cycles, stalls: 0.0 })
            };
            let decisive = || self.plan(target, slack, DECISIVE_SLOTS);
            let plan = if target.spills_otherwise {
                let cheap = self.plan(target, slack, HELPFUL_SLOTS);
                let parks = self.profile.iter().all(|live| fits_both_banks(machine, target, live));
                let dear = (!is_within(&cheap, slack / 4) && !parks).then(decisive);
                let is_better = |dear: &RematPlan| {
                    is_within(dear, slack) && dear.excess < cheap.excess && gain(dear) > 0.0
                };
                dear.filter(is_better).unwrap_or(cheap)
            } else {
                decisive()
            };
            let (reaches, gain) = (is_within(&plan, slack), gain(&plan));
            let to_beat = best.as_ref().map_or(0.0, |&(_, _, gain)| gain);
            let is_useful = plan.values > 0 && (reaches || target.spills_otherwise);
            if is_useful && gain > to_beat && view.pays(target, plan.cycles) {
                best = Some((plan, target.waves, gain));
            }
            if !reaches {
                break;
            }
        }
        best.map(|(plan, waves, _)| (plan, waves))
    }
}

/// The registers that both vector banks have together, if `target` leaves all of the first to use.
fn room_in_both_banks(machine: &Machine, target: &Target) -> Option<i32> {
    let beside = if machine.unified { 0 } else { machine.accumulators };
    (machine.accumulators > 0 && target.budget.vgprs >= machine.vector.allocatable)
        .then_some((target.budget.vgprs + beside) as i32)
}

fn fits_both_banks(
    machine: &Machine,
    target: &Target,
    &[_, first, second, either]: &[i32; 4],
) -> bool {
    room_in_both_banks(machine, target)
        .is_some_and(|room| first + second + either <= room - room / 16)
}

/// The vector registers by which what is `live` misses `target`.
fn vector_excess(
    machine: &Machine,
    target: &Target,
    &[_, first, second, either]: &[i32; 4],
) -> i32 {
    match room_in_both_banks(machine, target) {
        Some(room) => {
            (first - machine.vector.allocatable as i32).max(first + second + either - room)
        }
        None => {
            let live = machine.vector_registers((first + either) as u32, second as u32);
            live as i32 - target.budget.vgprs as i32
        }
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
        if !view.flow.is_reducible() || !view.targets.iter().any(|target| view.pays(target, 0.0)) {
            return None;
        }
        let mut survey = Survey::new(view.function, (view.liveness)(), view.flow, view.layout);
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
