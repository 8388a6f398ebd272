//! The pressure of every region in one walk.

use wavesched_ir::{Function, Liveness, Region};

use crate::{Pressure, UpwardTracker};

/// The pressure of a region in its present order.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct RegionPressure {
    /// At its top, whatever the order.
    pub above: Pressure,
    /// At its bottom, whatever the order.
    pub below: Pressure,
    /// The upward tracker's maximum within it.
    pub max: Pressure,
}

/// The pressure of each of `regions`, which are in layout order.
pub fn region_pressures(
    function: &Function,
    liveness: &Liveness,
    regions: &[Region],
) -> Vec<RegionPressure> {
    let mut pressures = vec![RegionPressure::default(); regions.len()];
    let mut tracker = UpwardTracker::new(function, liveness);
    let mut waiting = regions.iter().zip(&mut pressures).rev().peekable();
    let mut next_live_in = None;
    for block in function.blocks().rev() {
        let (live_in, live_out) = (liveness.live_in(block), liveness.live_out(block));
        let known = next_live_in.replace(live_in).unwrap_or(live_out.emptied());
        known.changes_to(live_out).for_each(|(reg, _, lanes)| tracker.set(reg, lanes));
        let mut rest = function.insts(block);
        let mut recede_to = |tracker: &mut UpwardTracker<'_>, position: usize| {
            for &inst in rest.split_off(position..).unwrap_or_default().iter().rev() {
                tracker.recede(inst);
                // A bundle's header may say less than its members do.
                if function.is(inst, wavesched_ir::InstFlags::BUNDLE) {
                    liveness
                        .operands(function, inst)
                        .for_each(|(operand, around)| tracker.set(operand.reg, around.before));
                }
            }
        };
        while let Some((region, pressure)) = waiting.next_if(|(region, _)| region.block == block) {
            recede_to(&mut tracker, region.range.end);
            tracker.reset_max();
            pressure.below = tracker.pressure();
            recede_to(&mut tracker, region.range.start);
            (pressure.above, pressure.max) = (tracker.pressure(), tracker.max());
        }
        recede_to(&mut tracker, 0);
    }
    pressures
}
