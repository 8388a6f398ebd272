//! LLVM's own schedulers, run through the `llc` module.

use std::collections::HashSet;

use wavesched::llc::{Llc, LlvmStrategy};
use wavesched::mir::{Module, TargetOptions};

#[test]
#[ignore = "needs llc-22"]
fn each_strategy_compiles_mir_as_llc_printed_it() {
    let text = std::fs::read_to_string("kernels/nbody-gfx1100.mir").unwrap();
    let module = Module::parse(&text, &TargetOptions::default()).unwrap();
    let llc = Llc::find().unwrap();
    let codes = LlvmStrategy::ALL.map(|strategy| {
        let assembly = llc.compile_mir(&module, strategy).unwrap();
        let kernel = assembly.function(module.functions()[0].name()).unwrap();
        assert!(kernel.usage().waves.is_some() && kernel.usage().vgprs > 0, "{strategy}");
        kernel.text().to_owned()
    });
    assert!(codes.iter().collect::<HashSet<_>>().len() > 2, "the strategies had no effect");
}
