//! Starts the loads of a loop's next trip during this one.
//!
//! The first trip's loads go before the loop, and all others into the trip before their own, where the
//! scheduler lifts them as far as it can. The last trip reads its own addresses again, so no address is
//! read that the input did not read.

mod choose;
mod copier;
mod fetch;
mod rewrite;
mod shape;
mod stage;
mod trip;

use std::cell::LazyCell;

use tracing::debug;
use wavesched_ir::{Block, Editor, Guards, PhysUse};

use crate::{Change, FunctionView, Proposal, Transform};
use choose::{Choice, Offer};
use fetch::is_load;
use shape::Shape;
use stage::Stage;
use trip::Trip;

/// A proposal costs a new schedule, and never removes all the stalls that it counts on.
const LEAST_GAIN: f64 = 0.02;

/// Makes loops load a trip ahead, where they wait for memory and have the registers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Prefetch;

impl Transform for Prefetch {
    fn name(&self) -> &str {
        "prefetch"
    }

    fn propose(&self, view: &FunctionView<'_>, editor: &mut Editor<'_>) -> Option<Proposal> {
        let offers = offers(view);
        let plans = view.targets.iter().filter_map(|target| {
            let choices: Vec<Choice> = offers.iter().map(|offer| offer.within(target)).collect();
            let change = Change {
                waves: target.waves,
                issue: choices.iter().map(|choice| choice.issue).sum(),
                stalls: -choices.iter().map(|choice| choice.hidden).sum::<f64>(),
            };
            let values: usize = choices.iter().map(|choice| choice.fetches).sum();
            let gain = (values > 0).then(|| gain(view, change))?;
            debug!(waves = target.waves, values, hidden = -change.stalls, gain, "prefetch plan");
            Some((gain, choices, Proposal { waves: target.waves, values }))
        });
        let paying = plans.filter(|plan| plan.0 >= LEAST_GAIN);
        let (_, choices, proposal) = paying.max_by(|a, b| a.0.total_cmp(&b.0))?;
        for (offer, choice) in offers.iter().zip(choices).filter(|pair| pair.1.fetches > 0) {
            let stage = Stage::new(&offer.trip, &offer.fetches[..choice.fetches]);
            rewrite::rewrite(&offer.trip, &stage, editor)?;
        }
        Some(proposal)
    }
}

fn own_waves(view: &FunctionView<'_>) -> u32 {
    view.targets.last().map_or(1, |target| target.waves)
}

/// What `change` gains beyond an end to spills, which prefetching does not bring.
fn gain(view: &FunctionView<'_>, change: Change) -> f64 {
    let none = Change { waves: own_waves(view), issue: 0.0, stalls: 0.0 };
    (view.gain)(change) - (view.gain)(none)
}

/// The loops that can prefetch and wait long enough to gain by it. None lies within another.
fn offers<'a>(view: &FunctionView<'a>) -> Vec<Offer<'a>> {
    let FunctionView { function, liveness, flow, layout, stalls, .. } = *view;
    let analyses = LazyCell::new(|| (Guards::new(function, flow), PhysUse::new(function)));
    let waves = own_waves(view);
    let stalled = |&block: &Block| {
        flow.weight(block) * stalls[layout.span(block)].iter().copied().map(f64::from).sum::<f64>()
    };
    let loads = |&block: &Block| function.insts(block).iter().any(|&inst| is_load(function, inst));
    let mut offers: Vec<Offer<'a>> = Vec::new();
    let headers = flow.reverse_postorder().iter().rev();
    for &header in headers.filter(|&&block| flow.loop_header(block) == Some(block)) {
        let offer = || {
            let shape = Shape::new(function, flow, header)?;
            let own = shape.blocks.iter().filter(|&&block| flow.loop_header(block) == Some(header));
            let stalls = -own.clone().map(stalled).sum::<f64>();
            if !own.clone().any(loads)
                || offers.iter().any(|inner| flow.shares_loops(header, inner.trip.shape.header))
                || gain(view, Change { waves, issue: 0.0, stalls }) < LEAST_GAIN
            {
                return None;
            }
            let (guards, physical) = &*analyses;
            let body = shape.body(function, flow, guards)?;
            Offer::new(view, Trip::new(function, liveness(), physical, shape, body)?)
        };
        offers.extend(offer());
    }
    offers
}
