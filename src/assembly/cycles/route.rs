//! One way through a function that stands for all of them.

use crate::assembly::code::{Block, Flow};

/// Nobody knows how often a loop runs. This is enough for it to settle, and to outweigh the code
/// around it. Each level of nesting halves it, which bounds the route at 64 times the code.
const OUTER_TRIPS: usize = 8;

/// What a loop, or the function, runs directly.
#[derive(Clone, Copy)]
enum Member {
    Block(usize),
    Loop(usize),
}

struct Loop {
    trips: usize,
    members: Vec<Member>,
}

/// The blocks in the order in which a wave runs them, when its lanes take both sides of each branch.
pub(super) fn through(blocks: &[Block]) -> Vec<usize> {
    let mut route = Vec::new();
    unroll(&loops(blocks), 0, &mut route);
    route
}

fn unroll(loops: &[Loop], index: usize, route: &mut Vec<usize>) {
    for _ in 0..loops[index].trips {
        for member in &loops[index].members {
            match *member {
                Member::Block(block) => route.push(block),
                Member::Loop(inner) => unroll(loops, inner, route),
            }
        }
    }
}

/// The function as a loop of one trip, and then its natural loops.
fn loops(blocks: &[Block]) -> Vec<Loop> {
    let flow = Flow::new(blocks);
    let mut loops = vec![Loop { trips: 1, members: Vec::new() }];
    let mut owner = vec![0; blocks.len()];
    for &header in &flow.order {
        let outer = owner[header];
        let trips = if outer == 0 { OUTER_TRIPS } else { loops[outer].trips / 2 };
        let from_later =
            |block| flow.predecessors(block).filter(|&from| flow.rank[from] >= flow.rank[header]);
        let mut pending: Vec<usize> = from_later(header).collect();
        if trips > 1 && !pending.is_empty() {
            let inner = loops.len();
            loops[outer].members.push(Member::Loop(inner));
            loops.push(Loop { trips, members: Vec::new() });
            owner[header] = inner;
            while let Some(block) = pending.pop() {
                if owner[block] == outer {
                    owner[block] = inner;
                    pending.extend(from_later(block));
                }
            }
        }
        loops[owner[header]].members.push(Member::Block(header));
    }
    loops
}
