//! Liveness, dominators and the trackers agree with their definitions.

use proptest::prelude::*;
use wavesched::ir::{
    Block, ControlFlow, Dag, Function, FunctionBuilder, Inst, InstFlags, Liveness, Node,
    OperandFlags, Region,
};
use wavesched::pressure::{DownwardTracker, Pressure, UpwardTracker, region_pressures};

use crate::generator::{functions, machine};
use crate::interpreter::hash;
use crate::naive::{self, Set};

/// A legal order that `dice` picks.
pub fn shuffled(dag: &Dag, dice: u64) -> Vec<Node> {
    let (mut order, mut placed) = (Vec::new(), vec![false; dag.len()]);
    while let Some(node) = dag
        .nodes()
        .filter(|&node| {
            !placed[node.index()]
                && dag.predecessors(node).all(|earlier| placed[earlier.node.index()])
        })
        .min_by_key(|node| hash((dice, node)))
    {
        placed[node.index()] = true;
        order.push(node);
    }
    order
}

/// The live set above each of `order` and below the last. Reads need the lanes that they had.
fn live_along(function: &Function, region: &Region, live: &[Set], order: &[Inst]) -> Vec<Set> {
    let mut sets = vec![live[region.range.end].clone()];
    for &inst in order.iter().rev() {
        let was =
            &live[function.insts(region.block).iter().position(|&other| other == inst).unwrap()];
        let (mut set, operands) = (sets[0].clone(), function.operands(inst));
        operands
            .iter()
            .filter(|def| def.is_def())
            .for_each(|def| set[def.reg.index()] &= !def.lanes);
        for read in operands.iter().filter(|read| read.is_read()) {
            set[read.reg.index()] |= read.lanes & was[read.reg.index()];
        }
        sets.insert(0, set);
    }
    sets
}

/// The pressure of `set` with the results of `inst` that have `flags`.
fn with_results(function: &Function, set: &Set, inst: Inst, flags: OperandFlags) -> Pressure {
    let mut set = set.clone();
    let results = function.operands(inst).iter().filter(|def| def.flags.contains(flags));
    results.for_each(|def| set[def.reg.index()] |= def.lanes);
    naive::pressure(function, &set)
}

/// The blocks that `from` reaches without entering `avoided`.
fn reached(function: &Function, from: Block, avoided: Option<Block>) -> Vec<Block> {
    let mut found = Vec::new();
    let mut work = vec![from];
    while let Some(block) = work.pop() {
        if Some(block) != avoided && !found.contains(&block) {
            found.push(block);
            work.extend(function.successors(block));
        }
    }
    found
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn liveness_is_exact(recipe in functions()) {
        let function = recipe.build();
        let (liveness, expected) = (Liveness::new(&function), naive::liveness(&function));
        for (block, live) in function.blocks().zip(&expected) {
            for (found, set) in [(liveness.live_in(block), &live[0]), (liveness.live_out(block), &live[live.len() - 1])] {
                let mut found: Vec<_> = found.iter().collect();
                found.sort();
                prop_assert_eq!(found, naive::members(set));
            }
            for (&inst, sides) in function.insts(block).iter().zip(live.windows(2)) {
                for (operand, around) in liveness.operands(&function, inst).filter(|_| !function.is(inst, InstFlags::DEBUG)) {
                    let reg = operand.reg.index();
                    prop_assert_eq!((around.before, around.after), (sides[0][reg], sides[1][reg]));
                }
            }
        }
    }

    #[test]
    fn trackers_follow_the_present_order(recipe in functions()) {
        let function = recipe.build();
        let (liveness, expected) = (Liveness::new(&function), naive::liveness(&function));
        let (mut up, mut down) = (UpwardTracker::new(&function, &liveness), DownwardTracker::new(&function, &liveness));
        for (block, live) in function.blocks().zip(&expected) {
            up.reset(liveness.live_out(block).iter());
            for (&inst, above) in function.insts(block).iter().zip(live).rev() {
                up.recede(inst);
                prop_assert_eq!(up.live().to_vec(), naive::members(above));
            }
            down.reset(liveness.live_in(block).iter());
            for (&inst, below) in function.insts(block).iter().zip(&live[1..]) {
                down.enter(inst);
                down.retire(inst);
                prop_assert_eq!(down.live().to_vec(), naive::members(below));
            }
        }
    }

    #[test]
    fn trackers_follow_any_legal_order(recipe in functions(), dice: u64) {
        let function = recipe.build();
        let (liveness, expected, regions) = (Liveness::new(&function), naive::liveness(&function), function.regions());
        let (mut up, mut down) = (UpwardTracker::new(&function, &liveness), DownwardTracker::new(&function, &liveness));
        for (region, ends) in regions.iter().zip(region_pressures(&function, &liveness, &regions)) {
            let dag = Dag::new(&function, &liveness, region);
            let order = shuffled(&dag, dice);
            let insts: Vec<Inst> = order.iter().map(|&node| dag.inst(node)).collect();
            let live = live_along(&function, region, &expected[region.block.index()], &insts);
            let pressures: Vec<Pressure> = live.iter().map(|set| naive::pressure(&function, set)).collect();
            prop_assert_eq!((ends.above, ends.below), (pressures[0], pressures[insts.len()]));
            down.reset_above(&dag, ends.above);
            for (at, &node) in order.iter().enumerate() {
                let wanted = (with_results(&function, &live[at], insts[at], OperandFlags::DEF), pressures[at + 1]);
                prop_assert_eq!(down.what_if(&dag, node), wanted);
                prop_assert_eq!((down.place(&dag, node), down.pressure()), wanted);
            }
            up.reset_below(region, ends.below);
            for (at, &inst) in insts.iter().enumerate().rev() {
                let foreseen = up.what_if(inst);
                prop_assert_eq!(foreseen, (up.recede(inst), pressures[at]));
                prop_assert_eq!(up.pressure(), pressures[at]);
                let writing = with_results(&function, &live[at + 1], inst, OperandFlags::DEF);
                let reading = with_results(&function, &live[at], inst, OperandFlags::EARLY_CLOBBER);
                // As in LLVM, a partial result counts apart from the rest of its register.
                if !function.operands(inst).iter().any(|def| def.flags.contains(OperandFlags::DEF | OperandFlags::PARTIAL)) {
                    prop_assert_eq!(foreseen.0, writing.max(reading));
                }
            }
        }
    }

    #[test]
    fn dominators_and_loops_fit_any_graph(edges in prop::collection::vec((0..8_usize, 0..8_usize), 0..20)) {
        let mut builder = FunctionBuilder::new(machine(0));
        let blocks: Vec<Block> = (0..8).map(|_| builder.block()).collect();
        edges.iter().for_each(|&(from, to)| builder.edge(blocks[from], blocks[to]));
        let function = builder.finish_as_is().unwrap();
        let (flow, reachable) = (ControlFlow::new(&function), reached(&function, blocks[0], None));
        let dominates = |above, block| reachable.contains(&block) && !reached(&function, blocks[0], Some(above)).contains(&block);
        for &block in &blocks {
            for &above in &blocks {
                prop_assert_eq!(flow.dominates(above, block), dominates(above, block), "{} over {}", above, block);
            }
            let encloses = |&&header: &&Block| {
                let body = if block == header { reachable.clone() } else { reached(&function, block, Some(header)) };
                dominates(header, block) && function.predecessors(header).iter().any(|&latch| dominates(header, latch) && body.contains(&latch))
            };
            prop_assert_eq!(flow.loop_depth(block) as usize, blocks.iter().filter(encloses).count());
        }
    }
}
