//! Orders regions by a strategy of your own, and judges functions by an objective of your own.

use wavesched::ir::Node;
use wavesched::scheduler::{CustomStrategy, RegionView};
use wavesched::{Figures, Options, Scheduler, Strategy};

/// Puts each instruction at the first cycle that its inputs allow, whatever the pressure.
struct AsSoonAsPossible;

impl CustomStrategy for AsSoonAsPossible {
    fn name(&self) -> &str {
        "as soon as possible"
    }

    fn order(&self, region: &RegionView<'_>) -> Vec<Node> {
        let mut start = vec![0; region.dag.len()];
        // The input order is legal, so a node comes after all that it depends on.
        let mut order: Vec<Node> = region.dag.nodes().collect();
        for &node in &order {
            let inputs = region.dag.predecessors(node);
            let ready = inputs.map(|input| start[input.node.index()] + u32::from(input.latency));
            start[node.index()] = ready.max().unwrap_or(0);
        }
        order.sort_by_key(|node| start[node.index()]);
        order
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let text = std::fs::read_to_string("kernels/attention-gfx1201.mir")?;
    let module = wavesched::mir::Module::parse(&text, &Default::default())?;
    let function = module.functions()[0].function();

    let alone = Scheduler::new(Options { strategy: Strategy::Source, ..Options::default() });
    let outcome = alone.with_strategy(AsSoonAsPossible).run(function)?;
    for (index, region) in outcome.regions.iter().enumerate() {
        println!("region {index}: {}", region.source);
    }

    // The lowest score wins: here, the fewest registers.
    let registers = |figures: &Figures| f64::from(figures.vgprs + figures.spilled_vgprs);
    let lean = Scheduler::default().with_objective(registers).run(function)?;
    let usual = Scheduler::default().run(function)?;
    println!("{} VGPRs, where the default objective takes {}", lean.after.vgprs, usual.after.vgprs);
    assert!(registers(&lean.after) <= registers(&lean.before));
    Ok(())
}
