//! The way of one wave through a function.

use std::borrow::Cow;

use cranelift_entity::SecondaryMap;
use wavesched_ir::{Block, ControlFlow, Function, Inst, Liveness, Queues};

/// One pass through a block.
#[derive(Clone, Copy)]
pub(crate) struct Visit {
    pub(crate) block: Block,
    /// How many real passes it stands for.
    pub(crate) weight: f64,
}

/// Both sides of each branch in turn. An innermost loop is walked twice: once as it is entered,
/// and once in its steady state, which stands for all further trips.
pub(crate) fn tour(flow: &ControlFlow) -> Vec<Visit> {
    let order = flow.reverse_postorder();
    let mut bodies = SecondaryMap::<Block, Vec<Block>>::new();
    let mut has_inner = SecondaryMap::<Block, bool>::new();
    for &block in order {
        let Some(header) = flow.loop_header(block) else { continue };
        bodies[header].push(block);
        flow.outer_loop(header).into_iter().for_each(|outer| has_inner[outer] = true);
    }
    let mut visits = Vec::with_capacity(order.len());
    for &block in order {
        match flow.loop_header(block).filter(|&header| !has_inner[header]) {
            None => visits.push(Visit { block, weight: flow.weight(block) }),
            Some(header) if header == block => {
                for weight in [flow.entries(header), flow.weight(header) - flow.entries(header)] {
                    visits.extend(bodies[header].iter().map(|&block| Visit { block, weight }));
                }
            }
            Some(_) => {}
        }
    }
    visits
}

/// `tour` with a second trip through each outer loop that loads for its next one, whose first trip
/// says little of the others. Loops within such a loop get none, to bound the walk.
pub(crate) fn with_steady_outer_loops<'t>(
    tour: &'t [Visit],
    function: &Function,
    flow: &ControlFlow,
    liveness: &Liveness,
) -> Cow<'t, [Visit]> {
    let inner_headers = function.blocks().filter(|&block| flow.loop_header(block) == Some(block));
    let mut is_outer = SecondaryMap::<Block, bool>::new();
    inner_headers.filter_map(|inner| flow.outer_loop(inner)).for_each(|it| is_outer[it] = true);
    let (mut visits, mut doubled) = (Cow::Borrowed(tour), Vec::new());
    for &block in flow.reverse_postorder() {
        let Some(header) = flow.loop_header(block).filter(|&header| is_outer[header]) else {
            continue;
        };
        let loads_ahead = |&inst: &Inst| {
            let mut results = function.operands(inst).iter().filter(|def| def.is_def());
            function.timing(inst).joins.contains(Queues::MEMORY)
                && results.any(|def| liveness.live_in(header).get(def.reg).overlaps(def.lanes))
        };
        let nests =
            |&other: &Block| flow.shares_loops(other, header) || flow.shares_loops(header, other);
        if !function.insts(block).iter().any(loads_ahead) || doubled.iter().any(nests) {
            continue;
        }
        doubled.push(header);
        let (visits, share) = (visits.to_mut(), flow.entries(header) / flow.weight(header));
        let mut first_trip = Vec::new();
        for visit in visits.iter_mut().filter(|visit| flow.shares_loops(header, visit.block)) {
            first_trip.push(Visit { weight: visit.weight * share, ..*visit });
            visit.weight *= 1.0 - share;
        }
        let start = visits.iter().take_while(|visit| visit.block != header).count();
        visits.splice(start..start, first_trip);
    }
    visits
}
