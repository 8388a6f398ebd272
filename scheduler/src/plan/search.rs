//! Finds arrangements of one version of a function, for one wave count at a time.

use std::cmp::Reverse;
use std::sync::Arc;

use wavesched_heuristics::Budget;
use wavesched_ir::DagBuilder;

use super::slot::{Brief, Slot};
use super::stage::{Arrangement, Forecast, Stage};
use crate::allocation::Goal;
use crate::cost::Timeline;
use crate::order::Demand;
use crate::{CustomStrategy, Effort, Error, parallel};

pub(super) struct Search<'a> {
    pub(super) stage: &'a Stage<'a>,
    /// The regions that may change.
    pub(super) slots: Vec<Slot>,
    /// The demand of those that may not.
    fixed: Demand,
    effort: Effort,
    /// Whether the built-in passes run, or only the caller's strategies.
    own: bool,
    has_offers: bool,
    pub(super) timeline: Timeline,
    stalls: Vec<u32>,
}

impl<'a> Search<'a> {
    /// `only` lists the regions that may change. `timeline` and `stalls` are those of the input.
    pub(super) fn new(
        stage: &'a Stage<'a>,
        only: Option<&[usize]>,
        effort: Effort,
        (timeline, stalls): (Timeline, Vec<u32>),
    ) -> Self {
        let slots = (0..stage.regions.len()).map(|region| Slot::new(stage, region));
        let (slots, fixed): (Vec<Slot>, Vec<Slot>) = slots.partition(|slot| {
            stage.spans[slot.region].len() > 1
                && only.is_none_or(|only| only.contains(&slot.region))
        });
        let fixed = fixed.iter().fold(Demand::ZERO, |most, slot| most.max(slot.input_peak));
        Self { stage, slots, fixed, effort, own: true, has_offers: false, timeline, stalls }
    }

    pub(super) fn budget(&self, waves: u32) -> Budget {
        Budget::for_waves(self.stage.machine(), waves)
    }

    pub(super) fn limit(&self, waves: u32) -> Demand {
        Demand::limit(self.stage.machine(), self.budget(waves))
    }

    fn each<R: Send>(
        &mut self,
        wanted: impl Fn(&Slot) -> bool,
        work: impl Fn(&mut Slot, &mut DagBuilder) -> R + Sync,
    ) -> Vec<(usize, R)> {
        let slots: Vec<&mut Slot> = self.slots.iter_mut().filter(|slot| wanted(slot)).collect();
        let instructions = slots.iter().map(|slot| self.stage.spans[slot.region].len()).sum();
        parallel::map(slots, instructions, |builder, slot| (slot.region, work(slot, builder)))
    }

    /// Lets `strategies` compete in every region: beside the built-in passes if `own`, or else alone.
    pub(super) fn invite(
        &mut self,
        strategies: &[Arc<dyn CustomStrategy>],
        waves: u32,
        own: bool,
    ) -> Result<(), Error> {
        let (stage, budget) = (self.stage, self.budget(waves));
        (self.own, self.has_offers) = (own, !strategies.is_empty());
        self.each(
            |_| !strategies.is_empty(),
            |slot, builder| slot.ask(stage, builder, strategies, budget),
        )
        .into_iter()
        .try_for_each(|asked| asked.1)
    }

    /// The least peak known over all regions.
    pub(super) fn peak(&self) -> Demand {
        self.slots.iter().fold(self.fixed, |most, slot| most.max(slot.peak()))
    }

    /// The most waves, up to `most`, that `demand` allows. At least as many as the function insists on.
    pub(super) fn waves_for(&self, demand: Demand, most: u32) -> u32 {
        let machine = self.stage.machine();
        // Scalars past the budget are spilled to lanes, and cost no wave.
        let fits = |&waves: &u32| {
            let limit = self.limit(waves);
            demand.vectors_over(limit) <= 0
                && demand.scalars().min(self.limit(1).scalars()) <= limit.scalars()
        };
        let least = machine.occupancy(machine.scalar.allocatable, self.budget(1).vgprs).0;
        (least..=most).rev().find(fits).unwrap_or(least.min(most))
    }

    /// Lowers the demand of the worst regions for as long as that gains waves, and returns the count.
    pub(super) fn reach(&mut self, most: u32) -> u32 {
        let (stage, effort) = (self.stage, self.effort);
        let ends = stage.pressures.iter().map(|pressure| {
            Demand::of_pressure(stage.machine(), pressure.above.max(pressure.below))
        });
        let mut waves = self.waves_for(ends.fold(self.fixed, Demand::max), most);
        // The worst region mostly decides, and the others need go no lower than it does.
        let limit = self.limit(waves);
        if let Some(worst) = self
            .slots
            .iter_mut()
            .max_by_key(|slot| (slot.peak().vectors_over(limit), Reverse(slot.region)))
        {
            worst.shrink(stage, &mut DagBuilder::default(), limit, effort);
            let peak = worst.peak();
            waves = self.waves_for(peak, waves);
        }
        self.shrink_to(self.limit(waves));
        self.waves_for(self.peak(), waves)
    }

    pub(super) fn shrink_to(&mut self, limit: Demand) {
        let (stage, effort) = (self.stage, self.effort);
        self.each(
            |slot| !slot.peak().fits(limit),
            |slot, builder| slot.shrink(stage, builder, limit, effort),
        );
    }

    /// Brings the regions that `margin` names up to date, for `limit` less that many registers.
    /// Stalls are removed where they cost a noticeable share of the time at `waves` waves.
    pub(super) fn arrange(
        &mut self,
        arrangement: &mut Arrangement,
        limit: Demand,
        waves: Option<u32>,
        margin: impl Fn(usize) -> Option<u32> + Sync,
    ) {
        let (stage, effort, own, has_offers) = (self.stage, self.effort, self.own, self.has_offers);
        let stalls = std::mem::take(&mut self.stalls);
        let negligible = waves.map(|waves| self.negligible_stall(waves));
        let brief = |region: usize| {
            let tolerance = negligible.map(|cycles| (cycles / stage.weight(region)) as u32);
            margin(region).map(|margin| Brief {
                limit: limit.lowered(0, margin as i32),
                tolerance,
                effort,
            })
        };
        let has_work = |slot: &Slot, brief: Brief| {
            has_offers
                || !slot.input_peak.fits(brief.limit)
                || brief.tolerance.is_some_and(|tolerance| {
                    stalls[slot.region] > tolerance || stage.leads_out(slot.region)
                })
        };
        let orders = self.each(
            |slot| brief(slot.region).is_some_and(|brief| has_work(slot, brief)),
            |slot, builder| {
                let order = slot.order(stage, builder, brief(slot.region)?, own)?;
                let dag = &slot.problem.as_ref()?.dag;
                Some((
                    order.nodes.iter().map(|&node| dag.inst(node)).collect::<Vec<_>>(),
                    order.source,
                ))
            },
        );
        for (region, order) in orders {
            let span = stage.spans[region].clone();
            arrangement.layout.insts[span.clone()].copy_from_slice(
                order.as_ref().map_or(&stage.layout.insts[span], |order| &order.0),
            );
            arrangement.sources[region] = order.map(|order| order.1);
        }
        self.stalls = stalls;
    }

    /// The weighted stall cycles that change the time at `waves` waves by a thousandth.
    fn negligible_stall(&self, waves: u32) -> f64 {
        let share =
            super::knob("NEGLIGIBLE", 0.0005) / if self.effort == Effort::Max { 10.0 } else { 1.0 };
        let (timeline, step) = (self.timeline, self.timeline.issuing.max(1.0) / 16.0);
        let slope = (timeline.with_stalls(timeline.stalled + step).cycles(waves)
            / timeline.cycles(waves))
        .ln()
            / step;
        // Pressure-first orders may stall far more than the input, so the slope is never taken as flat.
        (share / slope).min(timeline.issuing)
    }

    /// Arranges for `waves` waves. Where the trial allocation overshoots, it tries again with fewer
    /// registers there. Returns whether the count was met without spills.
    pub(super) fn attempt(
        &mut self,
        waves: u32,
        mut consider: impl FnMut(&Arrangement, &Forecast),
    ) -> bool {
        let (stage, budget, limit) = (self.stage, self.budget(waves), self.limit(waves));
        let rounds = match self.effort {
            Effort::Fast => 2,
            Effort::Default => super::knob("ROUNDS", 4.0) as u32,
            Effort::Max => 8,
        };
        let mut arrangement = stage.input();
        let mut margins = vec![
            (super::knob("MARGIN", 2.0) + super::knob("MARGINF", 0.0) * f64::from(budget.vgprs))
                as u32;
            stage.regions.len()
        ];
        let mut overshoot = vec![1; stage.regions.len()];
        for round in 0..rounds {
            let previous = arrangement.layout.clone();
            self.arrange(&mut arrangement, limit, Some(waves), |region| {
                (overshoot[region] > 0).then_some(margins[region])
            });
            if round > 0 && previous == arrangement.layout {
                break;
            }
            let goal = Goal { registers: budget.vgprs, packings: super::knob("PACK", 6.0) as u32 };
            let mut forecast = stage.forecast(&arrangement.layout, Some(goal));
            arrangement.preferred = std::mem::take(&mut forecast.allocation.preferred);
            consider(&arrangement, &forecast);
            if forecast.figures.waves >= waves && forecast.figures.spilled_vgprs == 0 {
                return true;
            }
            overshoot = stage.overshoot(&forecast, budget.vgprs);
            margins
                .iter_mut()
                .zip(&overshoot)
                .for_each(|(margin, &over)| *margin += if over > 0 { over + round * 2 } else { 0 });
        }
        false
    }
}
