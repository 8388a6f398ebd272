//! What `Effort::Max` proves is what brute force finds.

use proptest::prelude::*;
use wavesched::ir::{Bank, Dag, Function, FunctionBuilder, Liveness, Node, RegClass, Timing};
use wavesched::pressure::{UpwardTracker, region_pressures};
use wavesched::scheduler::{self, Effort, Options, Scheduler};

use crate::generator::{machine, regions};

/// The least peak over all ways to finish `placed`, which runs from the bottom up.
fn brute_force(
    function: &Function,
    dag: &Dag,
    tracker: &UpwardTracker<'_>,
    placed: &mut Vec<Node>,
) -> u32 {
    let is_ready = |node: &Node| {
        !placed.contains(node) && dag.successors(*node).all(|later| placed.contains(&later.node))
    };
    let ready: Vec<Node> = dag.nodes().filter(is_ready).collect();
    let finish = |node: Node| {
        let mut tracker = tracker.clone();
        tracker.recede(dag.inst(node));
        placed.push(node);
        let least = brute_force(function, dag, &tracker, placed);
        placed.pop();
        least
    };
    ready
        .into_iter()
        .map(finish)
        .min()
        .unwrap_or(tracker.max().vector_registers(function.machine()))
}

/// The first region's proved figure and the pressure that it was given.
fn min_reg(function: &Function) -> (Option<u32>, u32) {
    let options = Options {
        strategy: scheduler::Strategy::MinReg,
        effort: Effort::Max,
        ..Options::default()
    };
    let outcome = Scheduler::new(options).run(function).unwrap();
    let result = &outcome.function;
    let pressure = region_pressures(result, &Liveness::new(result), &result.regions())[0].max;
    (outcome.regions[0].proved_least, pressure.vector_registers(result.machine()))
}

proptest! {
    #![proptest_config(crate::seeded(400))]

    #[test]
    fn the_least_pressure_is_found_and_proved(mut recipe in regions(9), one_bank: bool) {
        // At most one store at the end, to keep the orders few.
        recipe.machine %= 16;
        recipe.steps.retain(|step| step.0 != crate::generator::Step::Hint);
        recipe.one_bank = one_bank;
        let function = recipe.build();
        let (liveness, regions) = (Liveness::new(&function), function.regions());
        let Some(region) = regions.first() else { return Ok(()) };
        let dag = Dag::new(&function, &liveness, region);
        let mut tracker = UpwardTracker::new(&function, &liveness);
        tracker.reset_below(region, region_pressures(&function, &liveness, &regions)[0].below);
        let least = brute_force(&function, &dag, &tracker, &mut Vec::new());
        let (proved, reached) = min_reg(&function);
        prop_assert_eq!(reached, least, "{:?} for\n{}", proved, crate::naive::listing(&function));
        prop_assert!(proved == Some(least) || proved.is_none() && (dag.len() == 1 || least == 0), "{:?}", proved);
    }
}

/// Each of `size` values is read together with each other one.
fn all_pairs(size: usize) -> Function {
    let mut builder = FunctionBuilder::new(machine(0));
    let regs: Vec<_> = (0..size).map(|_| builder.reg(RegClass::new(Bank::Vector, 1))).collect();
    for &reg in &regs {
        builder.inst(Timing::FREE).def(reg).push();
    }
    for (at, &first) in regs.iter().enumerate() {
        for &second in &regs[..at] {
            builder.inst(Timing::FREE).read(first).read(second).push();
        }
    }
    builder.finish_as_is().unwrap()
}

#[test]
fn a_search_that_is_cut_short_proves_nothing() {
    assert_eq!(min_reg(&all_pairs(5)), (Some(5), 5));
    assert_eq!(min_reg(&all_pairs(15)), (None, 15));
    assert_eq!(min_reg(&all_pairs(40)), (None, 40));
}
