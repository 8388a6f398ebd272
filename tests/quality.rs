//! Pins what the default settings gain on `kernels/`, by the final assembly and against LLVM's own.

use wavesched::Scheduler;
use wavesched::finish::{Comparison, Finish};
use wavesched::llc::Llc;
use wavesched::mir::{Module, TargetOptions};

/// For each kernel: the fewest waves, the most spilled VGPRs, and the least modelled speed over LLVM's.
/// Two run a wave fewer than LLVM's code: attention gains by that, and conv too little to be kept.
const PINNED: [(&str, u32, u32, f64); 6] = [
    ("attention-gfx1201", 9, 0, 2.08),
    ("conv-gfx906", 2, 0, 0.98),
    ("fft-gfx90a", 2, 0, 1.01),
    ("gemm-gfx942", 3, 0, 1.1),
    ("keccak-gfx1030", 16, 11, 0.97),
    ("nbody-gfx1100", 16, 0, 0.95),
];

#[test]
#[ignore = "needs llc-22"]
fn the_kernels_keep_their_waves_spills_and_modelled_speed() {
    let llc = Llc::find().unwrap();
    let finish = Finish::new(Scheduler::default()).with_comparison(Comparison::Reported);
    let short = PINNED.into_iter().filter_map(|(name, waves, spills, speed)| {
        let text = std::fs::read_to_string(format!("kernels/{name}.mir")).unwrap();
        let module = Module::parse(&text, &TargetOptions::default()).unwrap();
        let report = finish.run(&llc.for_mir(&module).unwrap()).unwrap().functions.remove(0);
        let (ours, llvm) = (report.ours.unwrap(), report.llvm.unwrap());
        let found = (ours.waves, ours.usage.spilled_vgprs, llvm.cycles / ours.cycles);
        let holds = found.0 >= waves && found.1 <= spills && found.2 >= speed;
        (!holds).then_some((name, found))
    });
    assert_eq!(short.collect::<Vec<_>>(), []);
}
