//! Generated kernels for every GPU generation, scheduled as MIR text and by the plug-in, and put
//! through LLVM's machine verifier.
//!
//! `WAVESCHED_KERNELS` sets how many seeds are tried. `WAVESCHED_KEEP` names a folder that keeps
//! the kernels, as `gen-SEED-GPU.ll`.

#[path = "support/kernel_gen/mod.rs"]
mod kernel_gen;
#[path = "support/plugin.rs"]
#[expect(dead_code, reason = "other tests read the messages")]
mod plugin;

use std::path::{Path, PathBuf};
use std::{env, fs};

use kernel_gen::kernel;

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
