//! The choices of the function-wide plan, on a machine small enough to work out by hand.

use wavesched::ir::{
    Bank, Block, Editor, Function, FunctionBuilder, InstFlags, Lanes, Machine, OperandFlags, Reg,
    RegClass, RegisterFile, Timing, Unit,
};
use wavesched::passes::{FunctionView, Proposal, Transform};
use wavesched::scheduler::{Allocator, Error, Finalist};
use wavesched::{Effort, Figures, Objective, Options, Outcome, Reason, Scheduler, Strategy};

const ALU: Timing = Timing::alu(Unit::Vector, 1, 1);
const LOAD: Timing = Timing::memory(1, 400);
const DWORD: RegClass = RegClass::new(Bank::Vector, 1);

/// 64 registers: 16 give four waves, 21 three, 32 two.
fn machine(budget: u32) -> Machine {
    let vector = RegisterFile { first_unit: Some(0), ..RegisterFile::shared(64, budget, 4) };
    Machine::new("small", RegisterFile::shared(400, 100, 4), vector, LOAD)
}

fn run(function: &Function, options: Options) -> Outcome {
    Scheduler::new(options).run(function).unwrap()
}

/// Sums `count` loads one at a time, and then works for `work` cycles on the sum.
fn sum_of_loads(count: usize, work: usize) -> Function {
    let mut code = FunctionBuilder::new(machine(64));
    let sum = code.reg(DWORD);
    code.inst(ALU).def(sum).push();
    for _ in 0..count {
        let value = code.reg(DWORD);
        code.inst(LOAD).def(value).loads().push();
        code.inst(ALU).def(sum).read(sum).read(value).push();
    }
    (0..work).for_each(|_| _ = code.inst(ALU).def(sum).read(sum).push());
    code.inst(ALU).read(sum).stores().push();
    code.finish_as_is().unwrap()
}

#[test]
fn loads_fill_the_registers_that_cost_no_wave() {
    let outcome = run(&sum_of_loads(12, 0), Options::default());
    assert_eq!((outcome.before.vgprs, outcome.after.vgprs, outcome.after.waves), (2, 13, 4));
    assert!(outcome.after.cycles < outcome.before.cycles / 10.0);
    assert_eq!(outcome.reason, Reason::FewerCycles);
}

#[test]
fn a_wave_goes_for_a_clear_gain_unless_occupancy_is_the_objective() {
    // Eighteen loads take two round trips at four waves, and one at three.
    let waves = |work, objective| {
        run(&sum_of_loads(18, work), Options { objective, ..Options::default() }).after.waves
    };
    assert_eq!(waves(0, Objective::Throughput), 3);
    assert_eq!(waves(0, Objective::Occupancy), 4);
    assert_eq!(waves(2000, Objective::Throughput), 4);
}

#[test]
fn a_wave_count_that_is_asked_for_comes_before_cycles() {
    let outcome = run(&sum_of_loads(18, 0), Options { waves: Some(4), ..Options::default() });
    assert_eq!((outcome.after.waves, outcome.obstacle), (4, None));
}

#[test]
fn asking_for_fewer_waves_than_the_input_has_spends_their_registers() {
    let outcome = run(&sum_of_loads(28, 0), Options { waves: Some(2), ..Options::default() });
    assert_eq!((outcome.before.waves, outcome.after.waves, outcome.after.vgprs), (4, 2, 29));
    let busy = run(&sum_of_loads(4, 2000), Options { waves: Some(1), ..Options::default() });
    assert_eq!((busy.after.vgprs, busy.reason), (5, Reason::FewerCycles));
    assert!(busy.after.cycles > 2400.0, "one wave hides nothing: {}", busy.after.cycles);
}

#[test]
fn no_strategy_gives_up_a_wave_that_is_wanted() {
    for &strategy in Strategy::ALL {
        let by_objective =
            Options { strategy, objective: Objective::Occupancy, ..Options::default() };
        for options in [by_objective, Options { strategy, waves: Some(4), ..Options::default() }] {
            assert_eq!(run(&sum_of_loads(40, 0), options).after.waves, 4, "{strategy}");
        }
    }
}

/// Twenty offsets from one base, made by chains of two and each read twice in a later block,
/// by readers that also name them as `undef`.
fn offsets(budget: u32) -> Function {
    let mut code = FunctionBuilder::new(machine(budget));
    let (first, base) = (code.block(), code.reg(DWORD));
    code.inst(LOAD).def(base).loads().push();
    let offset = |_| {
        let (scaled, offset) = (code.reg(DWORD), code.reg(DWORD));
        code.inst(ALU).def(scaled).read(base).flags(InstFlags::PURE).push();
        code.inst(ALU).def(offset).read(scaled).flags(InstFlags::PURE).push();
        offset
    };
    let offsets: Vec<Reg> = (0..20).map(offset).collect();
    let second = code.block();
    code.edge(first, second);
    for offset in offsets.into_iter().flat_map(|offset| [offset; 2]) {
        let (base, lanes) = (OperandFlags::UNDEF, Lanes::dwords(0, 1));
        code.inst(ALU).read(offset).operand(offset, lanes, base).stores().push();
    }
    code.finish_as_is().unwrap()
}

#[test]
fn chains_with_several_readers_sink_to_end_spills() {
    let outcome = run(&offsets(16), Options::default());
    assert_eq!((outcome.before.spilled_vgprs, outcome.after.spilled_vgprs), (4, 0));
    let function = &outcome.function;
    let instructions: usize = function.blocks().map(|block| function.insts(block).len()).sum();
    assert_eq!(instructions, 81, "sinking adds no instruction");
    let readers = function.insts(Block::new(1)).iter().map(|&inst| function.operands(inst));
    assert!(
        readers.filter(|operands| !operands[0].is_def()).all(|read| read[0].reg == read[1].reg)
    );
    let plain = run(&offsets(16), Options { rematerialize: false, ..Options::default() });
    assert_eq!((plain.after.spilled_vgprs, plain.rematerialized), (4, 0));
}

#[test]
fn values_sink_to_gain_a_wave() {
    let outcome = run(&offsets(64), Options::default());
    assert_eq!(
        (outcome.before.waves, outcome.after.waves, outcome.reason),
        (3, 4, Reason::MoreWaves)
    );
}

#[test]
fn the_forecast_counts_the_gaps_that_aligned_tuples_leave() {
    let mut code = FunctionBuilder::new(machine(64));
    let pairs = [(); 6].map(|()| code.reg(RegClass { align: 2, ..RegClass::new(Bank::Vector, 2) }));
    pairs.iter().for_each(|&pair| _ = code.inst(ALU).def(pair).push());
    for pair in pairs {
        code.inst(ALU).operand(pair, Lanes::dwords(0, 1), OperandFlags::empty()).push();
    }
    let options = Options { strategy: Strategy::Source, ..Options::default() };
    assert_eq!(
        run(&code.finish_as_is().unwrap(), options).after.vgprs,
        12,
        "seven are live at most"
    );
}

#[test]
fn hints_come_only_near_a_limit() {
    let hinted = |loads| !run(&sum_of_loads(loads, 0), Options::default()).preferred.is_empty();
    assert_eq!([hinted(4), hinted(12)], [false, true]);
}

/// Two rows of four products, each row from one dword of a tuple. `flags` are those of the products.
fn outer_product(flags: InstFlags) -> (Function, [Reg; 2]) {
    let mut code = FunctionBuilder::new(machine(64));
    let [first, second, column] = [(); 3].map(|()| code.reg(RegClass::new(Bank::Vector, 4)));
    code.inst(ALU).def(first).def(second).def(column).push();
    let mut products = Vec::new();
    for (row, dword) in [first, second].into_iter().flat_map(|row| (0..4).map(move |at| (row, at)))
    {
        let (product, read) = (code.reg(DWORD), OperandFlags::empty());
        let inst = code.inst(ALU).flags(flags).def(product).operand(row, Lanes::dwords(0, 1), read);
        inst.operand(column, Lanes::dwords(dword, 1), read).push();
        products.push(product);
    }
    let all = [first, second, column].into_iter().chain(products);
    all.fold(code.inst(ALU).stores(), |inst, reg| inst.read(reg)).push();
    (code.finish_as_is().unwrap(), [first, second])
}

#[test]
fn tuples_that_pairs_read_go_to_different_banks() {
    let options = || Options { waves: Some(2), ..Options::default() };
    let (function, rows) = outer_product(InstFlags::PAIRS);
    let hints = run(&function, options()).preferred;
    let banks = rows.map(|row| hints.iter().find(|hint| hint.0 == row).unwrap().1 % 4);
    assert_ne!(banks[0], banks[1]);
    assert_eq!(run(&outer_product(InstFlags::empty()).0, options()).preferred, []);
}

#[test]
fn chains_are_interleaved_if_that_makes_pairs() {
    let reason = |flags| {
        let mut code = FunctionBuilder::new(machine(64));
        let links = [(); 4].map(|()| code.reg(DWORD));
        for link in links {
            let step = Timing::alu(Unit::Vector, 10, 11);
            code.inst(step).def(link).push();
            (0..20).for_each(|_| _ = code.inst(step).flags(flags).def(link).read(link).push());
        }
        links.into_iter().fold(code.inst(ALU).stores(), |inst, link| inst.read(link)).push();
        run(&code.finish_as_is().unwrap(), Options::default()).reason
    };
    assert_eq!(reason(InstFlags::empty()), Reason::InputKept);
    assert_ne!(reason(InstFlags::PAIRS), Reason::InputKept);
}

/// Takes this many registers more than forecast.
struct Wasteful(u32);

impl Allocator for Wasteful {
    fn measure(&mut self, finalists: &[Finalist<'_>]) -> Result<Vec<Figures>, String> {
        let measure = |finalist: &Finalist<'_>| {
            let mut figures = finalist.forecast;
            figures.vgprs += self.0;
            figures.waves = finalist.function.machine().occupancy(0, figures.vgprs).0;
            figures.cycles *= f64::from(finalist.forecast.waves) / f64::from(figures.waves);
            figures
        };
        Ok(finalists.iter().map(measure).collect())
    }
}

#[test]
fn the_cap_tightens_when_the_allocator_takes_more_than_forecast() {
    let options = Options { objective: Objective::Occupancy, ..Options::default() };
    let outcome = Scheduler::new(options).run_with(&sum_of_loads(40, 0), &mut Wasteful(5)).unwrap();
    assert_eq!(outcome.after.waves, 4);
    assert!(outcome.after.cycles < outcome.before.cycles / 4.0, "it is not the input order");
}

#[test]
fn an_allocator_measures_the_input_too() {
    for &strategy in Strategy::ALL {
        let scheduler = Scheduler::new(Options { strategy, ..Options::default() });
        let before = scheduler.run_with(&sum_of_loads(8, 0), &mut Wasteful(5)).unwrap().before;
        assert_eq!((before.measured, before.vgprs), (true, 7), "{strategy}");
    }
}

#[test]
fn an_allocator_that_fails_or_answers_short_is_an_error() {
    struct Answers(Result<Vec<Figures>, String>);
    impl Allocator for Answers {
        fn measure(&mut self, _: &[Finalist<'_>]) -> Result<Vec<Figures>, String> {
            self.0.clone()
        }
    }
    let scheduler = Scheduler::new(Options { effort: Effort::Fast, ..Options::default() });
    for answer in [Err("no llc".to_owned()), Ok(Vec::new())] {
        let result = scheduler.run_with(&sum_of_loads(4, 0), &mut Answers(answer));
        assert!(matches!(result, Err(Error::Allocator(_))), "{result:?}");
    }
}

#[test]
fn the_most_effort_proves_the_least_pressure_of_a_small_worst_region() {
    let proved = |effort| {
        run(&sum_of_loads(5, 0), Options { effort, ..Options::default() }).regions[0].proved_least
    };
    assert_eq!([proved(Effort::Default), proved(Effort::Max)], [None, Some(2)]);
}

#[test]
fn a_trip_count_weighs_a_loop() {
    let cycles = |trips: Option<u32>| {
        let mut code = FunctionBuilder::new(machine(64));
        let (entry, sum) = (code.block(), code.reg(DWORD));
        code.inst(ALU).def(sum).push();
        let body = code.block();
        (0..100).for_each(|_| _ = code.inst(ALU).def(sum).read(sum).push());
        let exit = code.block();
        code.inst(ALU).read(sum).stores().push();
        [(entry, body), (body, body), (body, exit)]
            .into_iter()
            .for_each(|(from, to)| code.edge(from, to));
        let mut function = code.finish().unwrap();
        trips.into_iter().for_each(|trips| function.set_trips(body, trips));
        run(&function, Options::default()).after.cycles.round()
    };
    assert_eq!([None, Some(1), Some(500)].map(cycles), [1002.0, 102.0, 50_002.0]);
}

#[test]
fn a_load_for_the_next_trip_goes_early() {
    let mut code = FunctionBuilder::new(machine(16));
    let (entry, sum, next) = (code.block(), code.reg(DWORD), code.reg(DWORD));
    code.inst(ALU).def(sum).push();
    code.inst(LOAD).def(next).loads().push();
    let body = code.block();
    code.inst(ALU).def(sum).read(sum).read(next).push();
    (0..500).for_each(|_| _ = code.inst(ALU).def(sum).read(sum).push());
    let load = code.inst(LOAD).def(next).loads().push();
    let exit = code.block();
    code.inst(ALU).read(sum).stores().push();
    [(entry, body), (body, body), (body, exit)]
        .into_iter()
        .for_each(|(from, to)| code.edge(from, to));
    let result = run(&code.finish().unwrap(), Options::default()).function;
    assert!(result.insts(body)[..=102].contains(&load));
}

#[test]
fn fixed_registers_count_and_their_ranges_stay_short() {
    let mut code = FunctionBuilder::new(machine(16));
    let terms = [(); 8].map(|()| code.reg(DWORD));
    terms.iter().for_each(|&term| _ = code.inst(ALU).def(term).push());
    let clobbers = (0..12)
        .fold(code.inst(ALU), |inst, unit| inst.phys(unit, OperandFlags::DEF | OperandFlags::DEAD));
    clobbers.flags(InstFlags::BARRIER).push();
    let sum = code.reg(DWORD);
    terms.into_iter().fold(code.inst(ALU).def(sum), |inst, term| inst.read(term)).push();
    code.inst(ALU).read(sum).stores().push();
    let outcome = run(&code.finish().unwrap(), Options::default());
    assert_eq!((outcome.before.spilled_vgprs > 0, outcome.after.spilled_vgprs), (true, 0));
}

/// Erases the first instruction of the function.
struct EraseFirst;

impl Transform for EraseFirst {
    fn name(&self) -> &str {
        "erase first"
    }

    fn propose(&self, view: &FunctionView<'_>, editor: &mut Editor<'_>) -> Option<Proposal> {
        editor.arrange(Block::new(0), view.function.insts(Block::new(0))[1..].to_vec());
        Some(Proposal { waves: view.targets.last()?.waves, values: 1 })
    }
}

#[test]
fn a_callers_transform_competes_and_is_checked() {
    let erased = |flags| {
        let mut code = FunctionBuilder::new(machine(64));
        let unread = code.reg(DWORD);
        code.inst(Timing::alu(Unit::Vector, 100, 100)).def(unread).flags(flags).push();
        code.inst(ALU).stores().push();
        Scheduler::default().with_transform(EraseFirst).run(&code.finish().unwrap())
    };
    assert_eq!(erased(InstFlags::PURE).unwrap().transforms, [("erase first".into(), 1)]);
    assert!(matches!(erased(InstFlags::BARRIER), Err(Error::Check(_))));
}
