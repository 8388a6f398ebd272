//! The stages from text to text, each on its own.

use std::cell::LazyCell;
use std::hint::black_box;

use wavesched::ir::{ControlFlow, DagBuilder, Editor, Function, Layout, Liveness};
use wavesched::passes::{FunctionView, Recompute, Target, Transform};
use wavesched::pressure::{Budget, DownwardTracker, UpwardTracker};
use wavesched::{Options, ScheduledModule, Scheduler, Strategy};

use crate::Timer;
use crate::inputs::parse;

pub fn time(timer: &mut Timer<'_>) {
    let text = &timer.input.text;
    // What a stage starts from is made only if the filter selects the stage.
    let module = LazyCell::new(|| parse(text));
    let parsed = || &module.functions()[0];
    let function = || parsed().function();
    let liveness = LazyCell::new(|| Liveness::new(function()));
    let scheduled = LazyCell::new(|| {
        ScheduledModule::new(&module, &Scheduler::default(), |_| true).expect("it is scheduled")
    });

    timer.time("stage", "read", |bencher| bencher.iter(|| parse(text)));
    let analyses: [(&str, Analysis); 5] = [
        ("liveness", |function, _| drop(black_box(Liveness::new(function)))),
        ("dag", dags),
        ("upward-tracker", upward),
        ("downward-tracker", downward),
        ("rematerialize", rematerialize),
    ];
    for (name, analysis) in analyses {
        timer.time("stage", name, |bencher| {
            let (function, liveness) = (function(), &*liveness);
            bencher.iter(|| analysis(function, liveness));
        });
    }
    let passes = [wavesched::form_clauses, wavesched::rewrite_partial_regs];
    for (name, pass) in ["form-clauses", "rewrite-partial-regs"].into_iter().zip(passes) {
        timer.time("stage", name, |bencher| {
            let parsed = parsed();
            bencher.iter(|| pass(parsed));
        });
    }
    timer.time("stage", "check", |bencher| {
        let (before, outcome) = scheduled.outcomes().next().expect("there is a function");
        let check = || wavesched::scheduler::check(before.function(), &outcome.function);
        bencher.iter(|| check().expect("the schedule is legal"));
    });
    timer.time("stage", "write", |bencher| {
        let (scheduled, mut out) = (&*scheduled, Vec::new());
        bencher.iter(|| {
            out.clear();
            scheduled.write(&mut out).expect("memory takes any text");
        });
    });
    for &strategy in Strategy::ALL {
        let scheduler = Scheduler::new(Options { strategy, ..Options::default() });
        timer.time("strategy", strategy.name(), |bencher| {
            let function = function();
            bencher.iter(|| scheduler.run(function).expect("it is scheduled"));
        });
    }
}

type Analysis = fn(&Function, &Liveness);

fn dags(function: &Function, liveness: &Liveness) {
    let mut builder = DagBuilder::default();
    for region in function.regions() {
        black_box(builder.build(function, liveness, &region));
    }
}

fn upward(function: &Function, liveness: &Liveness) {
    let mut tracker = UpwardTracker::new(function, liveness);
    for block in function.blocks() {
        tracker.reset(liveness.live_out(block).iter());
        for &inst in function.insts(block).iter().rev() {
            tracker.recede(inst);
        }
        black_box(tracker.max());
    }
}

fn downward(function: &Function, liveness: &Liveness) {
    let mut tracker = DownwardTracker::new(function, liveness);
    for block in function.blocks() {
        tracker.reset(liveness.live_in(block).iter());
        for &inst in function.insts(block) {
            tracker.enter(inst);
            tracker.retire(inst);
        }
        black_box(tracker.max());
    }
}

/// Proposes edits for the most waves that the machine runs, whatever they cost.
fn rematerialize(function: &Function, liveness: &Liveness) {
    let (machine, waves) = (function.machine(), function.machine().waves.ceiling);
    let budget = Budget::for_waves(machine, waves);
    let view = FunctionView {
        function,
        liveness: &|| liveness,
        flow: &ControlFlow::new(function),
        layout: &Layout::new(function),
        stalls: &vec![0; function.inst_count()],
        targets: &[Target { waves, budget, spills_otherwise: false }],
        slack: 0,
        gain: &|_| 1.0,
    };
    black_box(Recompute.propose(&view, &mut Editor::new(function)));
}
