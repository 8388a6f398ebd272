//! Pipelines that a kernel's author asks for.

use wavesched::ir::{
    Bank, Block, Function, FunctionBuilder, Hint, InstFlags, Kinds, Queues, Reg, RegClass, Timing,
    Unit,
};
use wavesched::scheduler::{Options, Reason, Scheduler, Strategy};

use crate::generator::machine;

const LOADS: Kinds = Kinds::LOCAL;
const MATRIX: Kinds = Kinds::MATRIX;

fn groups(stages: &[(Kinds, u32)]) -> Vec<Hint> {
    stages.iter().map(|&(kinds, size)| Hint::Group { kinds, size, pipeline: 0 }).collect()
}

/// All of one matrix's loads, all of the other's, a chain of `steps` multiplies, and the hints.
fn product(steps: usize, hints: &[Hint]) -> Function {
    let mut builder = FunctionBuilder::new(machine(3));
    let regs: Vec<Reg> =
        (0..=2 * steps).map(|_| builder.reg(RegClass::new(Bank::Vector, 1))).collect();
    let (sum, inputs) = (regs[0], &regs[1..]);
    let load = Timing { joins: Queues::LOCAL, ..Timing::alu(Unit::Local, 1, 16) };
    let multiply = Timing { busy: 8, ..Timing::alu(Unit::Matrix, 1, 8) };
    for &input in inputs {
        builder.inst(load).kinds(LOADS).loads().def(input).push();
    }
    for (&a, &b) in inputs.iter().zip(&inputs[steps..]) {
        builder.inst(multiply).kinds(MATRIX).def(sum).read(sum).read(a).read(b).push();
    }
    for &hint in hints {
        builder.inst(Timing::FREE).flags(InstFlags::META).hint(hint).push();
    }
    builder.finish_as_is().unwrap()
}

/// `L` for each load, `M` for each multiply and `|` for each group's barrier.
fn pattern(function: &Function) -> String {
    let letter = |&inst| match (function.kinds(inst), function.hint(inst)) {
        (LOADS, _) => "L",
        (MATRIX, _) => "M",
        (_, Some(Hint::Group { .. })) => "|",
        _ => "",
    };
    function.insts(Block::new(0)).iter().map(letter).collect()
}

fn scheduled(function: &Function, options: Options) -> String {
    pattern(&Scheduler::new(options).run(function).unwrap().function)
}

#[test]
fn every_strategy_but_source_follows_groups() {
    let stages = [(LOADS, 4), (MATRIX, 1), (LOADS, 2), (MATRIX, 1), (LOADS, 2), (MATRIX, 2)];
    let function = product(4, &groups(&stages));
    for options in crate::all_options() {
        let is_source = options.strategy == Strategy::Source;
        let expected = if is_source { "LLLLLLLLMMMM||||||" } else { "LLLL|M|LL|M|LL|MM|" };
        assert_eq!(scheduled(&function, options), expected);
    }
    let elsewhere = Options { regions: Some(Vec::new()), ..Options::default() };
    assert_eq!(scheduled(&function, elsewhere), pattern(&function));
}

#[test]
fn hints_are_followed_even_where_they_lose() {
    let function = product(2, &groups(&[(LOADS, 2), (MATRIX, 1), (LOADS, 2), (MATRIX, 1)]));
    let outcome = Scheduler::default().run(&function).unwrap();
    assert_eq!(pattern(&outcome.function), "LL|M|LL|M|");
    assert!(outcome.after.cycles > outcome.before.cycles);
    assert_eq!((outcome.reason, &*outcome.regions[0].source), (Reason::Hints, "hints"));
}

#[test]
fn dependences_come_before_groups() {
    let function = product(2, &groups(&[(MATRIX, u32::MAX), (LOADS, 4), (Kinds::SCALAR, 1)]));
    assert!(scheduled(&function, Options::default()).ends_with("M|||"));
}

#[test]
fn interleaving_keeps_few_loads_in_flight() {
    let function = product(40, &[Hint::Interleave(LOADS)]);
    let outcome = Scheduler::default().run(&function).unwrap();
    assert_eq!(pattern(&outcome.function), format!("LLLLLL{}MMM", "MLL".repeat(37)));
    assert!(outcome.before.spilled_vgprs > 0 && outcome.after.vgprs <= 8, "{outcome:?}");
}

/// Two functions in which all loads, then most barriers, and then the multiplies stand together.
fn scheduled_pipelines() -> String {
    let text = include_str!("../data/group-barriers-gfx942.mir");
    wavesched::schedule_mir(text, &Default::default(), &Scheduler::default()).unwrap()
}

fn assert_has_the_pipelines(code: &str, load: &str, multiply: &str) {
    let letter = |line: &str| {
        [(load, 'L'), (multiply, 'M')]
            .into_iter()
            .find(|kind| line.contains(kind.0))
            .map(|kind| kind.1)
    };
    let letters: String = code.lines().filter_map(letter).collect();
    assert_eq!(letters, format!("LLLL{}MM", "MLL".repeat(6)).repeat(2));
}

#[test]
fn groups_take_members_from_below_their_barriers() {
    assert_has_the_pipelines(&scheduled_pipelines(), "GLOBAL_LOAD", "V_MFMA");
}

#[test]
#[ignore = "needs llc-22"]
fn pipelines_reach_the_assembly() {
    let assembly = wavesched::llc::Llc::find().unwrap().finish(&scheduled_pipelines()).unwrap();
    assert_has_the_pipelines(assembly.text(), "global_load", "v_mfma");
}
