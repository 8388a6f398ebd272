//! A caller's own heuristic is logged like the built-in ones, on whichever thread it runs.

use std::collections::BTreeMap;
use std::fs;

use tracing::Level;
use wavesched::heuristics::{Direction, Heuristic, Step};
use wavesched::ir::Node;
use wavesched::mir::{Module, TargetOptions};
use wavesched::scheduler::{Options, Scheduler, Strategy};

struct Backwards;

impl Heuristic for Backwards {
    type Key = usize;

    fn key(&self, _: &Step<'_>, node: Node) -> usize {
        usize::MAX - node.index()
    }

    fn criterion(&self, _: &usize, _: &usize) -> &'static str {
        "came later"
    }
}

#[test]
fn each_pick_of_a_callers_heuristic_names_its_region_rivals_and_criterion() {
    // Large enough for the regions to be shared out among threads.
    const REGIONS: usize = 1_000;
    const SIZE: usize = 8;
    let region = |region: usize| {
        let code =
            (0..SIZE).map(|at| format!("    %{}:sreg_32 = S_MOV_B32 0\n", region * SIZE + at));
        code.collect::<String>() + "    SCHED_BARRIER 0\n"
    };
    let text =
        format!("name: k\nbody: |\n  bb.0:\n{}", (0..REGIONS).map(region).collect::<String>());
    let target = TargetOptions { mcpu: Some("gfx942".into()), ..TargetOptions::default() };
    let module = Module::parse(&text, &target).unwrap();

    let file = tempfile::NamedTempFile::new().unwrap();
    let writer = std::sync::Mutex::new(file.reopen().unwrap());
    let log = tracing_subscriber::fmt().with_max_level(Level::TRACE).with_writer(writer).finish();
    let options = Options { strategy: Strategy::Source, ..Options::default() };
    let scheduler = Scheduler::new(options).with_heuristic(Backwards, Direction::TopDown);
    let run = || scheduler.run(module.functions()[0].function()).unwrap();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    pool.install(|| tracing::subscriber::with_default(log, run));

    let log = fs::read_to_string(file.path()).unwrap();
    let number = |line: &str, key: &str| -> usize {
        line.split_once(key).unwrap().1.split(['}', ' ']).next().unwrap().parse().unwrap()
    };
    let mut picks = BTreeMap::<usize, Vec<&str>>::new();
    for line in log.lines().filter(|line| line.contains(" pick ")) {
        assert!(line.contains(r#"strategy="Backwards""#), "{line}");
        assert_eq!(number(line, "inst=") / (SIZE + 1), number(line, "region="), "{line}");
        picks.entry(number(line, "region=")).or_default().push(line);
    }
    assert_eq!(picks.len(), REGIONS);
    for lines in picks.values() {
        assert_eq!(lines.len(), SIZE);
        assert!(lines[0].contains(r#"criterion="came later" rivals=[("#), "{}", lines[0]);
    }
    let verdicts = log.lines().filter(|line| line.contains(r#"candidate="Backwards""#));
    assert_eq!(
        verdicts.filter(|line| line.contains("kept=") && line.contains("reason=")).count(),
        REGIONS
    );
}
