//! The work on one version of a function, region by region.

use std::cmp::Reverse;
use std::sync::Arc;

use wavesched_heuristics::Budget;
use wavesched_ir::DagBuilder;

use super::slot::{Brief, Slot};
use super::stage::{Arrangement, Stage};
use super::tuning::Tuning;
use crate::cost::Timeline;
use crate::order::{Demand, MOST_NODES};
use crate::{CustomStrategy, Effort, Error, Options, Strategy, parallel};

pub(super) struct Search<'a> {
    pub(super) stage: Stage<'a>,
    /// The regions that may change.
    pub(super) slots: Vec<Slot>,
    /// The demand of those that may not.
    fixed: Demand,
    effort: Effort,
    /// Whether the built-in passes run, or only invited strategies.
    own: bool,
    has_offers: bool,
    /// The number of values recomputed in this version.
    pub(super) rematerialized: usize,
    /// The registers that the last trial allocation lost to gaps.
    pub(super) holes: u32,
    /// The timeline of the version's own order, and each region's stalls in it.
    pub(super) timeline: Timeline,
    stalls: Vec<u32>,
}

/// `work` on each slot that is `wanted`, in parallel where that pays.
fn each<R: Send>(
    stage: &Stage<'_>,
    slots: &mut [Slot],
    wanted: impl Fn(&Slot) -> bool,
    work: impl Fn(&mut Slot, &mut DagBuilder) -> R + Sync,
) -> Vec<R> {
    let slots: Vec<&mut Slot> = slots.iter_mut().filter(|slot| wanted(slot)).collect();
    let instructions = slots.iter().map(|slot| stage.spans[slot.region].len()).sum();
    parallel::map(slots, instructions, |builder, slot| work(slot, builder))
}

impl<'a> Search<'a> {
    pub(super) fn new(stage: Stage<'a>, options: &Options) -> Self {
        let is_free = |slot: &Slot| {
            stage.spans[slot.region].len() > 1
                && options.regions.as_ref().is_none_or(|only| only.contains(&slot.region))
        };
        let (slots, fixed): (Vec<Slot>, Vec<Slot>) =
            (0..stage.regions.len()).map(|region| Slot::new(&stage, region)).partition(is_free);
        let fixed = fixed.iter().fold(Demand::ZERO, |most, slot| most.max(slot.input_peak));
        let (timeline, stalls) = stage.timeline(&stage.layout);
        let own = !matches!(options.strategy, Strategy::Source | Strategy::List);
        Self {
            stage,
            slots,
            fixed,
            effort: options.effort,
            own,
            has_offers: false,
            rematerialized: 0,
            holes: 0,
            timeline,
            stalls,
        }
    }

    pub(super) fn budget(&self, waves: u32) -> Budget {
        Budget::for_waves(self.stage.machine(), waves)
    }

    pub(super) fn limit(&self, waves: u32) -> Demand {
        Demand::limit(self.stage.machine(), self.budget(waves))
    }

    /// Lets `strategies` compete in every region.
    pub(super) fn invite(
        &mut self,
        strategies: &[Arc<dyn CustomStrategy>],
        waves: u32,
    ) -> Result<(), Error> {
        let (stage, budget) = (&self.stage, self.budget(waves));
        self.has_offers = !strategies.is_empty();
        each(
            stage,
            &mut self.slots,
            |_| self.has_offers,
            |slot, builder| slot.ask(stage, builder, strategies, budget),
        )
        .into_iter()
        .collect()
    }

    /// The least peak known over all regions.
    pub(super) fn peak(&self) -> Demand {
        self.slots.iter().fold(self.fixed, |most, slot| most.max(slot.peak()))
    }

    pub(super) fn input_peak(&self) -> Demand {
        self.slots.iter().fold(self.fixed, |most, slot| most.max(slot.input_peak))
    }

    /// Whether the vector registers of known orders fit `waves` waves, gaps aside.
    pub(super) fn has_slack(&self, waves: u32) -> bool {
        self.peak().vectors_over(self.limit(waves)) <= 0
    }

    /// The waves that run when the function takes all the registers that it may.
    pub(super) fn fewest_waves(&self) -> u32 {
        let machine = self.stage.machine();
        machine.occupancy(machine.scalar.allocatable, self.budget(1).vgprs).0
    }

    /// The most waves, up to `most`, that `demand` allows.
    fn waves_for(&self, demand: Demand, most: u32) -> u32 {
        // Scalars past the budget are spilled to lanes, and cost no wave.
        let scalars = demand.scalars().min(self.limit(1).scalars());
        let fits = |limit: Demand| demand.vectors_over(limit) <= 0 && scalars <= limit.scalars();
        let fewest = self.fewest_waves();
        (fewest..=most).rev().find(|&waves| fits(self.limit(waves))).unwrap_or(fewest.min(most))
    }

    /// Lowers the demand of the worst regions for as long as that gains waves, and returns the count.
    pub(super) fn reach(&mut self, most: u32) -> u32 {
        let (stage, effort) = (&self.stage, self.effort);
        let ends = stage.pressures.iter().map(|pressure| {
            Demand::of_pressure(stage.machine(), pressure.above.max(pressure.below))
        });
        let mut waves = self.waves_for(ends.fold(self.fixed, Demand::max), most);
        // The worst region mostly decides, and the others need go no lower than it does.
        let limit = self.limit(waves);
        let worst = self
            .slots
            .iter_mut()
            .max_by_key(|slot| (slot.peak().vectors_over(limit), Reverse(slot.region)));
        if let Some(worst) = worst {
            // The most effort goes on to the least pressure of a small one, for the sake of the proof.
            let proves = effort == Effort::Max && stage.spans[worst.region].len() <= MOST_NODES;
            let limit = if proves { limit.with_vectors(Demand::ZERO) } else { limit };
            worst.shrink(stage, &mut DagBuilder::default(), limit, effort);
            let peak = worst.peak();
            waves = self.waves_for(peak, waves);
        }
        self.shrink(self.limit(waves));
        self.waves_for(self.peak(), waves)
    }

    fn shrink(&mut self, limit: Demand) {
        let (stage, effort) = (&self.stage, self.effort);
        each(
            stage,
            &mut self.slots,
            |slot| !slot.peak().fits(limit),
            |slot, builder| slot.shrink(stage, builder, limit, effort),
        );
    }

    /// Each region in the order that is least over `limit`.
    pub(super) fn lean(&mut self, limit: Demand) -> Arrangement {
        self.shrink(limit);
        let mut arrangement = self.stage.input();
        for slot in &self.slots {
            if let Some(order) = slot.lean_order() {
                arrangement.set(&self.stage, slot.region, Some(order));
            }
        }
        arrangement
    }

    /// Orders each region to which `margin` gives a number, for `limit` less that many registers.
    /// With `hiding`, stalls go where they cost a noticeable share of the time at that many waves.
    /// Returns whether `arrangement` changed.
    pub(super) fn arrange(
        &mut self,
        arrangement: &mut Arrangement,
        limit: Demand,
        hiding: Option<(u32, Tuning)>,
        margin: impl Fn(usize) -> Option<u32> + Sync,
    ) -> bool {
        let (stage, effort, own) = (&self.stage, self.effort, self.own);
        let hiding = hiding
            .map(|(waves, tuning)| (self.stall_worth(waves, tuning.negligible), tuning.styles));
        let brief = |region: usize| {
            let hiding =
                hiding.map(|(cycles, styles)| ((cycles / stage.weight(region)) as u32, styles));
            margin(region).map(|margin| Brief {
                limit: limit.lowered(margin as i32),
                hiding,
                effort,
                own,
            })
        };
        let has_work = |slot: &Slot, brief: Brief| {
            let stalls = || {
                self.stalls[slot.region].saturating_add(stage.crossings.lead_of_region(slot.region))
            };
            self.has_offers
                || !slot.input_peak.fits(brief.limit)
                || brief.hiding.is_some_and(|(tolerance, _)| stalls() > tolerance)
        };
        let wanted = |slot: &Slot| brief(slot.region).is_some_and(|brief| has_work(slot, brief));
        let order = |slot: &mut Slot, builder: &mut DagBuilder| {
            (slot.region, brief(slot.region).and_then(|brief| slot.order(stage, builder, brief)))
        };
        let orders = each(stage, &mut self.slots, wanted, order);
        orders
            .into_iter()
            .fold(false, |changed, (region, order)| arrangement.set(stage, region, order) | changed)
    }

    /// The weighted stall cycles that change the time at `waves` waves by `share`.
    fn stall_worth(&self, waves: u32, share: f64) -> f64 {
        let (timeline, step) = (self.timeline, self.timeline.issuing.max(1.0) / 16.0);
        let slope = (timeline.with_stalls(timeline.stalled + step).cycles(waves)
            / timeline.cycles(waves)
            - 1.0)
            / step;
        // Pressure-first orders may stall far more than the input, so the slope is never taken as flat.
        (share / slope.max(f64::MIN_POSITIVE)).min(timeline.issuing)
    }
}
