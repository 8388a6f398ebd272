//! Runs a heuristic of your own beside the built-in ones.

use std::cmp::Reverse;

use wavesched::heuristics::{Direction, Heuristic, LatencyFirst, PressureFirst, Step};
use wavesched::ir::Node;
use wavesched::{Options, Scheduler, Strategy};

/// Follows the critical path while VGPRs are plentiful, and frees them when they are not.
struct Thrifty {
    headroom: u32,
}

impl Heuristic for Thrifty {
    /// The lowest key wins. Ties keep the input order.
    type Key = (u32, Reverse<u32>);

    fn key(&self, step: &Step<'_>, node: Node) -> Self::Key {
        let wanted = step.pressure_after(node).vgprs() + self.headroom;
        (wanted.saturating_sub(step.budget().vgprs), Reverse(step.critical_path(node)))
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let text = std::fs::read_to_string("kernels/attention-gfx1201.mir")?;
    let module = wavesched::mir::Module::parse(&text, &Default::default())?;

    // With `Source` as the strategy, a heuristic competes with the input order alone.
    let alone = || Scheduler::new(Options { strategy: Strategy::Source, ..Options::default() });
    let (thrifty, down) = (|| Thrifty { headroom: 4 }, Direction::TopDown);
    let schedulers = [
        ("Thrifty", alone().with_heuristic(thrifty(), down)),
        ("LatencyFirst", alone().with_heuristic(LatencyFirst, down)),
        ("PressureFirst", alone().with_heuristic(PressureFirst, down)),
        ("default", Scheduler::default()),
        ("default and Thrifty", Scheduler::default().with_heuristic(thrifty(), down)),
    ];
    for (name, scheduler) in schedulers {
        let after = scheduler.run(module.functions()[0].function())?.after;
        println!(
            "{name:20} {} waves {:4} VGPRs {:8.0} cycles",
            after.waves, after.vgprs, after.cycles
        );
    }
    Ok(())
}
