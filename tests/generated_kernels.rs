//! Generated kernels for every GPU generation, scheduled as MIR text and by the plug-in, and put
//! through LLVM's machine verifier, and held against plain `llc`.
//!
//! `WAVESCHED_KERNELS` sets how many seeds are tried. `WAVESCHED_KEEP` names a folder that keeps
//! the kernels, as `gen-SEED-GPU.ll`.

#[path = "support/kernel_gen/mod.rs"]
mod kernel_gen;
#[path = "support/plugin.rs"]
#[expect(dead_code, reason = "other tests read the messages")]
mod plugin;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use kernel_gen::kernel;
use wavesched::finish::{Comparison, Compiler, Finish, Kept};
use wavesched::llc::{Llc, RESUME};
use wavesched::mir::{Loss, TargetOptions};
use wavesched::{MirError, Options, Scheduler, Strategy, schedule_mir};

const DEFAULT_KERNELS: u64 = 24;

#[test]
fn a_seed_names_one_kernel() {
    assert_eq!(kernel(7).ir, kernel(7).ir);
}

#[test]
fn the_default_seeds_cover_every_kind_of_statement() {
    let all: String = (0..DEFAULT_KERNELS).map(|seed| kernel(seed).ir).collect();
    let kinds = [
        "%then",
        "%rest",
        "%drain",
        "atomicrmw",
        "s.barrier",
        "call i32 @callee",
        " asm ",
        "update.dpp",
        "mfma",
        "wmma",
        "sched.barrier",
        "addrspace(3) @tile",
        "addrspace(5) %stack",
        "ptr %flat, i32 %v",
        "half",
        "double",
        "waves-per-eu",
        "wavefrontsize64",
    ];
    for kind in kinds {
        assert!(all.contains(kind), "no kernel has `{kind}`");
    }
}

#[test]
#[ignore = "needs llc-22 and llvm-22-dev"]
fn both_routes_give_one_schedule_that_passes_the_verifier() {
    let count = env::var("WAVESCHED_KERNELS").map_or(DEFAULT_KERNELS, |text| {
        text.parse().expect("WAVESCHED_KERNELS should be a number")
    });
    let folder = env::var_os("WAVESCHED_KEEP")
        .map_or_else(|| Path::new(env!("CARGO_TARGET_TMPDIR")).join("kernels"), PathBuf::from);
    fs::create_dir_all(&folder).unwrap();

    let failures: Vec<_> = (0..count)
        .filter_map(|seed| {
            let kernel = kernel(seed);
            let path = folder.join(format!("gen-{seed:03}-{}.ll", kernel.gpu));
            fs::write(&path, &kernel.ir).unwrap();
            plugin::compare_routes(&path, kernel.gpu).err()
        })
        .collect();
    assert!(failures.is_empty(), "{} of {count} failed:\n{}", failures.len(), failures.join("\n"));
}

/// What the hardware and the runtime are told, but for registers and scratch memory.
fn promises(assembly: &str) -> Vec<&str> {
    let (code, metadata) = assembly.split_once(".amdgpu_metadata").unwrap();
    let descriptor = code.lines().filter(|line| line.trim().starts_with(".amdhsa_"));
    let counts = ["next_free", "accum_offset", "reserve_", "private_segment", "spill", "pref_size"];
    let is_count =
        |line: &&str| counts.iter().any(|word| line.contains(word)) || line.contains("gpr_count:");
    descriptor.chain(metadata.lines()).filter(|line| !is_count(line)).collect()
}

/// Holds both routes through MIR text against plain llc. Says whether that compiles the kernel.
fn keeps_its_promises(program: &str, seed: u64) -> bool {
    let (kernel, llc) = (kernel(seed), Llc::at(program));
    let (job, case) =
        (llc.for_ir(kernel.ir.as_bytes()).unwrap(), format!("{program}, seed {seed}"));
    let Some(plain) = job.compile().ok().filter(|plain| plain.text().contains(kernel.gpu)) else {
        return false;
    };
    // What is lost does not depend on the order, so the quickest strategy will do.
    let scheduler = Scheduler::new(Options { strategy: Strategy::List, ..Options::default() });
    let finish = Finish::new(scheduler.clone()).with_comparison(Comparison::Skipped);
    let finished = finish.run(&job).unwrap();
    assert_eq!(finished.functions[0].kept, Kept::Ours, "{case}");
    assert_eq!(promises(finished.assembly.text()), promises(plain.text()), "{case}");

    let mir = match schedule_mir(&job.to_mir().unwrap(), &TargetOptions::default(), &scheduler) {
        Err(MirError::Lossy { loss: Loss::UserSgprs, .. })
            if (program, kernel.gpu) == ("llc-19", "gfx1100") =>
        {
            return true;
        }
        scheduled => scheduled.unwrap(),
    };
    let file = tempfile::Builder::new().suffix(".mir").tempfile().unwrap();
    fs::write(&file, mir).unwrap();
    let mut by_hand = Command::new(program);
    by_hand
        .args(["-O3", &format!("-mcpu={}", kernel.gpu), "-o", "-"])
        .args(RESUME)
        .arg(file.path());
    let by_hand = String::from_utf8(by_hand.output().unwrap().stdout).unwrap();
    assert_eq!(promises(&by_hand), promises(plain.text()), "{case}, by hand");
    true
}

#[test]
#[ignore = "needs llc-19 and llc-22"]
fn nothing_is_lost_on_the_way_through_mir_text() {
    // Seeds take the GPUs in turn. LLVM 19 cannot read every kernel, so each GPU gets several tries.
    const GPUS: u64 = 16;
    for (program, unknown) in [("llc-22", &[][..]), ("llc-19", &["gfx950", "gfx1250"])] {
        for first in (0..GPUS).filter(|&first| !unknown.contains(&kernel(first).gpu)) {
            let is_covered = (0..8).any(|round| keeps_its_promises(program, first + round * GPUS));
            assert!(is_covered, "{program} compiles no kernel for {}", kernel(first).gpu);
        }
    }
}
