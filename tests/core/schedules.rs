//! Every way of scheduling computes what the input does, and leaves true flags.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use wavesched::heuristics::{
    Combined, Direction, HideLatency, LatencyFirst, PressureFirst, SourceOrder,
};
use wavesched::ir::{
    Bank, Function, FunctionBuilder, Inst, InstFlags, Lanes, Node, OperandFlags, RegClass, Timing,
    Unit,
};
use wavesched::scheduler::{
    self, CustomStrategy, Figures, Objective, Options, Outcome, RegionView, Scheduler,
};

use crate::generator::{Recipe, Step, chains, functions, machine};
use crate::liveness::shuffled;
use crate::{interpreter, naive};

struct Shuffle(u64);

impl CustomStrategy for Shuffle {
    fn name(&self) -> &str {
        "shuffle"
    }

    fn order(&self, region: &RegionView<'_>) -> Vec<Node> {
        shuffled(region.dag, self.0)
    }
}

/// Schedules `function`, and holds the result against `trace`, which is the input's.
fn schedule(scheduler: &Scheduler, function: &Function, trace: &interpreter::Trace) -> Outcome {
    let context = || format!("{scheduler:?} on\n{}", naive::listing(function));
    let outcome = scheduler.run(function).unwrap_or_else(|error| panic!("{error}: {}", context()));
    let context = || format!("{}gave\n{}", context(), naive::listing(&outcome.function));
    assert!(interpreter::run(&outcome.function) == *trace, "other values: {}", context());
    assert_eq!(naive::false_flag(&outcome.function), None, "{}", context());
    outcome
}

fn tags(function: &Function) -> Vec<u32> {
    let insts = naive::placed(function).into_iter().map(|placed| placed.2);
    insts
        .filter(|&inst| !function.is(inst, InstFlags::DEBUG))
        .map(|inst| function.tag(inst))
        .collect()
}

/// Each debug instruction with the nearest other instruction above it in its block.
fn debug_anchors(function: &Function) -> Vec<(Inst, Option<Inst>)> {
    let is_debug = |inst: Inst| function.is(inst, InstFlags::DEBUG);
    let anchor = |(block, position, inst)| {
        (inst, function.insts(block)[..position].iter().copied().rfind(|&above| !is_debug(above)))
    };
    let mut anchors: Vec<_> = naive::placed(function)
        .into_iter()
        .filter(|placed| is_debug(placed.2))
        .map(anchor)
        .collect();
    anchors.sort();
    anchors
}

/// A fixed sample of `strategy`.
fn sample<S: Strategy>(strategy: S, cases: u32) -> Vec<S::Value> {
    let mut runner =
        TestRunner::new(proptest::test_runner::contextualize_config(crate::seeded(cases)));
    (0..runner.config().cases).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

proptest! {
    #![proptest_config(crate::seeded(64))]

    #[test]
    fn every_strategy_computes_the_same(recipe in functions(), waves in prop::option::weighted(0.2, 1..10_u32)) {
        let function = recipe.build();
        let trace = interpreter::run(&function);
        for options in crate::all_options() {
            schedule(&Scheduler::new(Options { waves, ..options }), &function, &trace);
        }
    }

    #[test]
    fn any_heuristic_or_legal_order_computes_the_same(recipe in functions(), dice: u64) {
        let function = recipe.build();
        let trace = interpreter::run(&function);
        let alone = || Scheduler::new(Options { strategy: scheduler::Strategy::Source, ..Options::default() });
        for direction in [Direction::TopDown, Direction::BottomUp] {
            let kept = schedule(&alone().with_heuristic(SourceOrder, direction), &function, &trace);
            prop_assert_eq!(tags(&kept.function), tags(&function));
            schedule(&alone().with_heuristic(PressureFirst, direction), &function, &trace);
            schedule(&alone().with_heuristic(LatencyFirst, direction), &function, &trace);
            schedule(&alone().with_heuristic(Combined::default(), direction), &function, &trace);
        }
        for dice in [dice, !dice, dice / 2] {
            schedule(&alone().with_strategy(Shuffle(dice)), &function, &trace);
        }
    }

    #[test]
    fn a_callers_heuristic_or_strategy_never_makes_the_score_worse(recipe in functions(), dice: u64) {
        let function = recipe.build();
        let score = |figures: &Figures| figures.cycles * f64::from(1 + figures.spilled_vgprs);
        for strategy in [scheduler::Strategy::Auto, scheduler::Strategy::Source] {
            let plain = Scheduler::new(Options { strategy, ..Options::default() });
            for plain in [plain.clone(), plain.with_objective(score)] {
                let alone = plain.run(&function).unwrap().score;
                for joined in [
                    plain.clone().with_strategy(Shuffle(dice)),
                    plain.clone().with_strategy(HideLatency::default()),
                    plain.clone().with_heuristic(LatencyFirst, Direction::TopDown),
                    plain.clone().with_heuristic(PressureFirst, Direction::BottomUp),
                ] {
                    prop_assert!(joined.run(&function).unwrap().score <= alone, "{:?}", joined);
                }
            }
        }
    }

    #[test]
    fn the_edits_make_the_result(recipe in functions()) {
        let mut function = recipe.build();
        let outcome = Scheduler::default().run(&function).unwrap();
        outcome.edits.iter().for_each(|edit| function.apply(edit));
        prop_assert_eq!(naive::listing(&function), naive::listing(&outcome.function));
    }

    #[test]
    fn debug_instructions_change_nothing(recipe in functions()) {
        let (with, without) = (recipe.build(), recipe.without(Step::Debug).build());
        for &strategy in scheduler::Strategy::ALL {
            let scheduler = Scheduler::new(Options { strategy, ..Options::default() });
            let outcome = scheduler.run(&with).unwrap();
            prop_assert_eq!(tags(&outcome.function), tags(&scheduler.run(&without).unwrap().function));
            prop_assert_eq!(debug_anchors(&outcome.function).len(), debug_anchors(&with).len());
            if outcome.transforms.is_empty() {
                prop_assert_eq!(debug_anchors(&outcome.function), debug_anchors(&with));
            }
        }
    }
}

#[test]
fn recomputed_values_are_the_same() {
    let scheduler =
        Scheduler::new(Options { objective: Objective::Occupancy, ..Options::default() });
    let recipes = sample(chains(), 400);
    let recomputes = |recipe: &&Recipe| {
        let function = recipe.build();
        schedule(&scheduler, &function, &interpreter::run(&function)).rematerialized > 0
    };
    let count = recipes.iter().filter(recomputes).count();
    assert!(count * 10 > recipes.len(), "only {count} functions had a value recomputed");
}

#[test]
fn a_dead_write_stays_cut_off_from_a_wide_read() {
    let mut builder = FunctionBuilder::new(machine(0));
    let [x, y] = [2, 1].map(|dwords| builder.reg(RegClass::new(Bank::Vector, dwords)));
    let write = |dword, flags| (Lanes::dwords(dword, 1), OperandFlags::DEF | flags);
    builder.inst(Timing::FREE).def(x).push();
    builder.inst(Timing::FREE).flags(InstFlags::BOUNDARY).push();
    for (lanes, flags) in [write(1, OperandFlags::DEAD), write(0, OperandFlags::UNDEF)] {
        builder.inst(Timing::alu(Unit::Vector, 40, 40)).operand(x, lanes, flags).push();
    }
    builder.inst(Timing::memory(1, 80)).def(y).push();
    builder.inst(Timing::alu(Unit::Vector, 1, 1)).read(x).read(y).push();
    let function = builder.finish_as_is().unwrap();
    let options = Options { strategy: scheduler::Strategy::Ilp, ..Options::default() };
    let result = Scheduler::new(options).run(&function).unwrap().function;
    assert_ne!(naive::placed(&result), naive::placed(&function));
    assert_eq!(naive::false_flag(&result), None);
    assert!(result.operands(Inst::new(3))[0].flags.contains(OperandFlags::UNDEF));
}

#[test]
fn threads_change_nothing() {
    // Large enough to be spread over threads.
    let steps =
        sample(functions(), 200).into_iter().flat_map(|recipe| recipe.steps).take(9_000).collect();
    let function = Recipe { machine: 3, one_bank: false, steps }.build_unflagged();
    for &strategy in scheduler::Strategy::ALL {
        let [one, two] = [1, 2].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let outcome = pool
                .install(|| {
                    Scheduler::new(Options { strategy, ..Options::default() }).run(&function)
                })
                .unwrap();
            (naive::listing(&outcome.function), outcome.after)
        });
        assert!(one == two, "{strategy}");
    }
}
