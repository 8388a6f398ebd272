//! The way of one wave through a function.

use cranelift_entity::SecondaryMap;
use wavesched_ir::{Block, ControlFlow};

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
