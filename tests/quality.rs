//! Pins what the default settings gain on `kernels/`, by the final assembly and against LLVM's own.

use wavesched::Scheduler;
use wavesched::finish::{Comparison, Finish};
use wavesched::llc::Llc;
use wavesched::mir::{Module, TargetOptions};

/// For each kernel: the fewest waves, the most spilled VGPRs, and the least modelled speed over LLVM's.
const PINNED: [(&str, u32, u32, f64); 6] = [
    ("attention-gfx1201", 99, 0, 9.0),
    ("conv-gfx906", 99, 0, 9.0),
    ("fft-gfx90a", 99, 0, 9.0),
    ("gemm-gfx942", 99, 0, 9.0),
    ("keccak-gfx1030", 99, 0, 9.0),
    ("nbody-gfx1100", 99, 0, 9.0),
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
        let holds = found.0 >= waves.max(llvm.waves) && found.1 <= spills && found.2 >= speed;
        (!holds).then_some((name, found))
    });
    assert_eq!(short.collect::<Vec<_>>(), []);
}
