//! The phases that ask transforms for edits, and schedule what those make of the function.

use tracing::debug_span;
use wavesched_ir::{Editor, Layout};
use wavesched_passes::{Basis, Change, FunctionView, Proposal, TRANSFORMS, Target, Transform};

use super::ranking::Candidate;
use super::schedule::Schedule;
use super::tuning::Tuning;
use super::version::{Lineage, VersionId};
use super::{Plan, waves};
use crate::Strategy;
use crate::cost::Timeline;
use crate::hints::Pipelines;

/// A version in one order, as transforms see it.
struct Snapshot {
    version: VersionId,
    schedule: Schedule,
    /// What a change is added to.
    timeline: Timeline,
}

impl Snapshot {
    /// The version that `transform` proposes, if any.
    fn propose(
        &self,
        plan: &mut Plan<'_>,
        transform: &dyn Transform,
        targets: &[Target],
        slack: u32,
    ) -> Option<(VersionId, Proposal)> {
        let _transform = debug_span!("transform", name = transform.name()).entered();
        let version = &plan.searches[self.version].version;
        let (function, ordering) = version.committed(&self.schedule);
        let gain = |Change { waves, issue, stalls }| {
            plan.ranking.gain(
                &self.timeline.with_stalls(self.timeline.stalled + stalls).with_vector_work(issue),
                waves,
            )
        };
        let view = FunctionView {
            function,
            liveness: &|| version.liveness_in(&self.schedule),
            flow: &plan.shape.flow,
            layout: &Layout::new(function),
            stalls: version.stalls_in(&self.schedule),
            targets,
            slack,
            gain: &gain,
        };
        let mut editor = Editor::new(function);
        let proposal =
            transform.propose(&view, &mut editor).filter(|_| !editor.edits().is_empty())?;
        let (function, edits) = editor.finish();
        let lineage = Lineage {
            parent: self.version,
            schedule: self.schedule.clone(),
            edits: ordering.iter().cloned().chain(edits).collect(),
            transform: Some((transform.name().into(), proposal.values)),
        };
        let proposal = Proposal { waves: proposal.waves.clamp(1, plan.most_waves), ..proposal };
        Some((plan.add_version(function, lineage, version.freedom), proposal))
    }
}

/// The built-in transforms that start from `basis`, and then the caller's.
fn with_basis<'a>(
    plan: &Plan<'a>,
    basis: Basis,
) -> impl Iterator<Item = &'a dyn Transform> + use<'a> {
    let built_in = if plan.scheduler.options.allows_transforms() { TRANSFORMS } else { &[] };
    let callers = plan.scheduler.transforms.iter().map(|transform| &**transform);
    built_in.iter().copied().chain(callers).filter(move |transform| transform.basis() == basis)
}

fn target(plan: &Plan<'_>, waves: u32, spills_otherwise: bool) -> Target {
    Target { waves, budget: plan.searches[plan.input].budget(waves), spills_otherwise }
}

/// The version that follows the author's pipelines, which all plans start from.
pub(super) fn follow_pipelines(plan: &mut Plan<'_>) -> VersionId {
    let options = &plan.scheduler.options;
    if options.strategy == Strategy::Source
        || !plan.searches[plan.input].version.function().has_hints()
    {
        return plan.input;
    }
    let (pipelines, targets) =
        (Pipelines { regions: options.regions.as_deref() }, [target(plan, plan.most_waves, false)]);
    let timeline = plan.searches[plan.input].version.timeline;
    let proposed = Snapshot { version: plan.input, schedule: Schedule::default(), timeline }
        .propose(plan, &pipelines, &targets, 0);
    proposed.map_or(plan.input, |(version, _)| version)
}

/// Tries the transforms that lower the pressure of `from`, to end spills or to run `least` waves or
/// more. Each starts from the last one's result, if that leads.
pub(super) fn lower_pressure(plan: &mut Plan<'_>, mut from: VersionId, least: u32, tuning: Tuning) {
    let mut snapshot: Option<Snapshot> = None;
    for transform in with_basis(plan, Basis::LeastPressure) {
        let (search, leader) = (&plan.searches[from], plan.leader().figures);
        let (fewest, spills_scalars) =
            (search.fewest_waves().min(plan.most_waves), leader.spilled_sgprs > 0);
        let least = if spills_scalars { least.min(leader.waves) } else { least }.max(fewest);
        let counts = search.wave_counts(plan.most_waves).take_while(|&waves| waves >= least);
        let mut targets: Vec<Target> = counts.map(|waves| target(plan, waves, false)).collect();
        targets.reverse();
        targets.truncate(tuning.targets);
        let Some(first) = targets.first_mut() else { return };
        first.spills_otherwise = spills_scalars || first.waves <= fewest;

        // With fewer registers the leader's stalls will stay. Where it spills, ordering has had no
        // chance yet, and will remove half of them.
        let own =
            if first.spills_otherwise { search.version.timeline } else { plan.leader().timeline };
        let is_ordered = !first.spills_otherwise && !plan.leader().schedule.is_input();
        let timeline = own.with_stalls(own.stalled * if is_ordered { 1.0 } else { 0.5 });
        if !plan.ranking.could_win(&timeline, plan.most_waves) {
            return;
        }
        let (limit, mut slack) = (search.limit(least), tuning.slack + search.holes);
        snapshot.take_if(|old| old.version != from);
        let snapshot = snapshot.get_or_insert_with(|| Snapshot {
            version: from,
            schedule: plan.searches[from].least_pressure(limit),
            timeline,
        });
        let mut last = None;
        for _ in 0..tuning.rounds.min(2) {
            let proposed = snapshot.propose(plan, transform, &targets, slack);
            let is_new = |&(_, proposal): &(_, Proposal)| last.replace(proposal) != Some(proposal);
            let Some((version, Proposal { waves, .. })) = proposed.filter(is_new) else { break };
            let met = schedule_proposed(plan, version, waves, tuning);
            if plan.leader().version == version {
                from = version;
            }
            // Only gaps stood in the way, so a few more values may clear it.
            let search = &plan.searches[version];
            if met >= Some(waves) || !search.has_slack(waves) {
                break;
            }
            slack = slack.max(search.holes) + 2 * tuning.slack;
        }
    }
}

/// Tries each transform that starts from the best schedule so far.
pub(super) fn improve_leader(plan: &mut Plan<'_>) {
    for transform in with_basis(plan, Basis::Leader) {
        let (leader, effort) = (plan.leader(), plan.scheduler.options.effort);
        let (search, figures) = (&plan.searches[leader.version], leader.figures);
        let counts = search.wave_counts(figures.waves.min(plan.most_waves));
        let spills = figures.spilled_vgprs + figures.parked_vgprs + figures.spilled_sgprs > 0;
        let levels = Tuning::first(effort).levels as usize;
        let mut targets: Vec<Target> =
            counts.take(levels).map(|waves| target(plan, waves, spills)).collect();
        targets.reverse();
        let Candidate { version, schedule, timeline, .. } = leader.clone();
        let snapshot = Snapshot { version, schedule, timeline };
        let Some((version, Proposal { waves, .. })) =
            snapshot.propose(plan, transform, &targets, Tuning::first(effort).slack)
        else {
            continue;
        };
        for &tuning in Tuning::of(effort).iter().filter(|tuning| tuning.whole_tuples == 0) {
            schedule_proposed(plan, version, waves, tuning);
        }
    }
}

/// Returns the most waves that `version` met without spills.
fn schedule_proposed(
    plan: &mut Plan<'_>,
    version: VersionId,
    waves: u32,
    tuning: Tuning,
) -> Option<u32> {
    let reached = plan.searches[version].reach(waves);
    waves::descend(plan, version, reached, Tuning { levels: tuning.levels.div_ceil(3), ..tuning })
}
