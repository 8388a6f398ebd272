//! Calls whose arguments leave the allocator no register to spare.

use wavesched::llc::Llc;
use wavesched::mir::TargetOptions;
use wavesched::{Options, Scheduler, Strategy, schedule_mir};

/// Passes `@step` its own result, with two elements replaced, within 64 VGPRs.
fn caller(gpu: &str) -> String {
    format!(
        r#"target triple = "amdgcn-amd-amdhsa"
        declare <64 x float> @step(<64 x float>)
        define void @twice() nounwind "target-cpu"="{gpu}" "amdgpu-num-vgpr"="64" {{
          %first = call <64 x float> @step(<64 x float> splat (float 1.0))
          %low = insertelement <64 x float> %first, float 2.0, i32 1
          %both = insertelement <64 x float> %low, float 4.0, i32 45
          call <64 x float> @step(<64 x float> %both)
          ret void
        }}"#
    )
}

#[test]
#[ignore = "needs llc-22"]
fn sixty_four_arguments_in_sixty_four_registers_compile_under_every_strategy() {
    let llc = Llc::find().unwrap();
    for gpu in ["gfx906", "gfx1100"] {
        let mir = llc.to_mir(caller(gpu).as_bytes()).unwrap();
        for &strategy in Strategy::ALL {
            let scheduler = Scheduler::new(Options { strategy, ..Options::default() });
            let scheduled = schedule_mir(&mir, &TargetOptions::default(), &scheduler).unwrap();
            let assembly =
                llc.finish(&scheduled).unwrap_or_else(|error| panic!("{gpu}, {strategy}: {error}"));
            assert!(assembly.function("twice").is_some(), "{gpu}, {strategy}");
        }
    }
}
