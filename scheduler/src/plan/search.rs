//! The search for schedules of one version of a function, trace by trace.

use std::cmp::Reverse;
use std::sync::Arc;

use wavesched_heuristics::Budget;
use wavesched_ir::DagBuilder;
use wavesched_pressure::Demand;

use super::iterative::{Hiding, Iterative};
use super::schedule::Schedule;
use super::tuning::Tuning;
use super::version::Version;
use crate::cost::NO_OP_SHARE;
use crate::order::{Limit, MOST_NODES};
use crate::traces::{TraceId, Traces};
use crate::{CustomStrategy, Effort, Error, Options, parallel};

/// The share of the time from which no-ops are worth removing, though other waves hide them.
const NO_OP_GAIN: f64 = 0.003;

pub(super) struct Search<'a> {
    pub(super) version: Version<'a>,
    /// The traces that may change, by rising depth. A guard counts with the peak of its input order,
    /// so only those outside all guards decide how many waves can run.
    free: Vec<Iterative>,
    outermost: usize,
    /// The demand of the traces that may not change.
    fixed: Demand,
    effort: Effort,
    /// The registers that the last trial allocation lost to gaps.
    pub(super) holes: u32,
}

/// `work` on each trace that is `wanted`, in parallel where that pays.
fn each<R: Send>(
    version: &Version<'_>,
    traces: &mut [Iterative],
    wanted: impl Fn(&Iterative) -> bool,
    work: impl Fn(&mut Iterative, &mut DagBuilder) -> R + Sync,
) -> Vec<R> {
    let traces: Vec<&mut Iterative> = traces.iter_mut().filter(|trace| wanted(trace)).collect();
    let instructions = traces.iter().map(|own| version.traces.all[own.trace].size).sum();
    parallel::map(traces, instructions, |builder, trace| work(trace, builder))
}

impl<'a> Search<'a> {
    pub(super) fn new(version: Version<'a>, options: &Options) -> Self {
        let all = &version.traces.all;
        let is_free = |&trace: &TraceId| {
            all[trace].size > 1
                && options.regions.as_ref().is_none_or(|only| only.contains(&all[trace].number))
        };
        let (mut free, fixed): (Vec<TraceId>, Vec<TraceId>) = all.keys().partition(is_free);
        free.sort_by_key(|&trace| all[trace].depth);
        let outermost = free.partition_point(|&trace| all[trace].depth == 0);
        let fixed = fixed.iter().map(|&trace| &all[trace]).filter(|trace| trace.depth == 0);
        let fixed = fixed.fold(Demand::ZERO, |most, trace| most.max(trace.peak));
        let free = free.into_iter().map(|trace| Iterative::new(&version, trace)).collect();
        Self { version, free, outermost, fixed, effort: options.effort, holes: 0 }
    }

    pub(super) fn traces(&self) -> &[Iterative] {
        &self.free
    }

    pub(super) fn budget(&self, waves: u32) -> Budget {
        Budget::for_waves(self.version.machine(), waves)
    }

    pub(super) fn limit(&self, waves: u32) -> Limit {
        Limit { registers: Demand::limit(self.version.machine(), self.budget(waves)), waves }
    }

    /// The least peak known over all traces.
    pub(super) fn peak(&self) -> Demand {
        self.free[..self.outermost].iter().fold(self.fixed, |most, trace| most.max(trace.peak()))
    }

    pub(super) fn input_peak(&self) -> Demand {
        self.version.traces.all.values().fold(Demand::ZERO, |most, trace| most.max(trace.peak))
    }

    /// Whether the vector registers of known orders fit `waves` waves, gaps aside.
    pub(super) fn has_slack(&self, waves: u32) -> bool {
        self.peak().vectors_over(self.limit(waves).registers) <= 0
    }

    /// The waves that run when the function takes all the registers that it may.
    pub(super) fn fewest_waves(&self) -> u32 {
        let machine = self.version.machine();
        machine.occupancy(machine.scalar.allocatable, self.budget(1).vgprs).0
    }

    /// The most waves below `waves` that run and allow more registers.
    pub(super) fn roomier(&self, waves: u32) -> Option<u32> {
        let limits = &self.version.machine().waves;
        (1..waves).rev().find(|&fewer| {
            limits.running(fewer) == fewer && self.budget(fewer) != self.budget(waves)
        })
    }

    /// `most`, and then each lower wave count that allows more registers.
    pub(super) fn wave_counts(&self, most: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(most), |&waves| self.roomier(waves))
    }

    /// The most waves, up to `most`, that `demand` allows.
    fn waves_for(&self, demand: Demand, most: u32) -> u32 {
        // Scalars past the budget are spilled to lanes, and cost no wave.
        let scalars = demand.scalars().min(self.limit(1).registers.scalars());
        let fits = |limit: Demand| demand.vectors_over(limit) <= 0 && scalars <= limit.scalars();
        let fewest = self.fewest_waves();
        let waves = (fewest..=most).rev().find(|&waves| fits(self.limit(waves).registers));
        waves.map_or(fewest.min(most), |waves| self.version.machine().waves.running(waves))
    }

    /// Lowers the demand of the worst traces for as long as that gains waves, and returns the count.
    pub(super) fn reach(&mut self, most: u32) -> u32 {
        let (version, effort) = (&self.version, self.effort);
        let Traces { all, pressures, .. } = &version.traces;
        let ends = all.values().filter(|trace| trace.depth == 0).map(|trace| {
            let (first, last) = (trace.regions[0], trace.regions[trace.joints.len()]);
            Demand::of_pressure(
                version.machine(),
                pressures[first].above.max(pressures[last].below),
            )
        });
        let mut waves = self.waves_for(ends.fold(self.fixed, Demand::max), most);
        // The worst trace mostly decides, and the others need go no lower than it does.
        let limit = self.limit(waves);
        let outermost = self.free[..self.outermost].iter_mut();
        if let Some(worst) = outermost
            .max_by_key(|own| (own.peak().vectors_over(limit.registers), Reverse(own.trace)))
        {
            // The most effort goes on to the least pressure of a small one, for the sake of the proof.
            let proves = effort == Effort::Max && all[worst.trace].size <= MOST_NODES;
            let limit = if proves {
                limit.with(|registers| registers.with_vectors(Demand::ZERO))
            } else {
                limit
            };
            worst.shrink(version, &mut DagBuilder::default(), limit, effort);
            let peak = worst.peak();
            waves = self.waves_for(peak, waves);
        }
        self.shrink(self.limit(waves));
        self.waves_for(self.peak(), waves)
    }

    fn shrink(&mut self, limit: Limit) {
        let (version, effort) = (&self.version, self.effort);
        let is_over = |trace: &Iterative| !trace.peak().fits(limit.registers);
        each(version, &mut self.free[..self.outermost], is_over, |trace, builder| {
            trace.shrink(version, builder, limit, effort);
        });
    }

    /// Each trace in the order that is least over `limit`.
    pub(super) fn least_pressure(&mut self, limit: Limit) -> Schedule {
        self.shrink(limit);
        let mut schedule = Schedule::default();
        for own in &self.free[..self.outermost] {
            schedule.set(own.trace, own.least_order(&self.version));
        }
        schedule
    }

    /// Orders each trace to which `margin` gives a number, for `limit` less that many registers.
    /// With a `tuning`, stalls go where they cost a noticeable share of the time.
    /// Returns whether `schedule` changed.
    pub(super) fn order(
        &mut self,
        schedule: &mut Schedule,
        limit: Limit,
        tuning: Option<Tuning>,
        margin: impl Fn(TraceId) -> Option<u32> + Sync,
    ) -> bool {
        let worth =
            tuning.map(|tuning| (self.stall_worth(limit.waves, tuning.negligible), tuning.styles));
        let (version, effort, all) = (&self.version, self.effort, &self.version.traces.all);
        let mut changed = false;
        // The orders around a guard say how many registers are left within it.
        for level in self.free.chunk_by_mut(|a, b| all[a.trace].depth == all[b.trace].depth) {
            let settled = &*schedule;
            let task = |trace: TraceId| {
                let around =
                    std::iter::successors(all[trace].within, |&(outer, _)| all[outer].within);
                let passing = around
                    .filter_map(|(outer, guard)| Some(settled.order(outer)?.added_through(guard)));
                let registers = passing
                    .fold(limit.registers.lowered(margin(trace)? as i32), |left, passing| {
                        left - passing
                    });
                let hiding = worth.map(|(cycles, styles)| Hiding {
                    tolerance: (cycles / version.weight(trace)) as u32,
                    styles,
                });
                Some((Limit { registers, ..limit }, hiding))
            };
            let has_work = |&Iterative { trace, input_peak, .. }: &Iterative| {
                let stalls =
                    version.stalls[trace].saturating_add(version.crossings.leads[trace].into());
                task(trace).is_some_and(|(limit, hiding)| {
                    !input_peak.fits(limit.registers)
                        || hiding.is_some_and(|hiding| stalls > hiding.tolerance)
                        || settled.order(trace).is_some()
                })
            };
            let orders = each(version, level, has_work, |own, builder| {
                let order = task(own.trace)
                    .and_then(|(limit, hiding)| own.order(version, builder, limit, hiding, effort));
                (own.trace, order)
            });
            orders.into_iter().for_each(|(trace, order)| changed |= schedule.set(trace, order));
        }
        changed
    }

    /// Each region in the best of its own order and those of `strategies`.
    pub(super) fn order_by(
        &mut self,
        strategies: &[Arc<dyn CustomStrategy>],
        waves: u32,
    ) -> Result<Schedule, Error> {
        let (limit, version) = (self.limit(waves), &self.version);
        let order = |own: &mut Iterative, builder: &mut DagBuilder| {
            (own.trace, own.order_by(version, builder, strategies, limit))
        };
        let mut schedule = Schedule::default();
        for (trace, order) in each(version, &mut self.free, |_| true, order) {
            schedule.set(trace, order?);
        }
        Ok(schedule)
    }

    /// The weighted stall cycles that change the time at `waves` waves by `share`.
    fn stall_worth(&self, waves: u32, share: f64) -> f64 {
        let timeline = self.version.timeline;
        let step = timeline.issuing.max(1.0) / 16.0;
        let slower = timeline.with_stalls(timeline.stalled + step).cycles(waves);
        let slope = (slower / timeline.cycles(waves) - 1.0) / step;
        let has_no_ops = NO_OP_SHARE * timeline.wait_states > NO_OP_GAIN * timeline.cycles(waves);
        let slope =
            if has_no_ops { slope.max(NO_OP_SHARE / timeline.cycles(waves)) } else { slope };
        // Pressure-first orders may stall far more than the input, so the slope is never taken as flat.
        (share / slope.max(f64::MIN_POSITIVE)).min(timeline.issuing)
    }
}
