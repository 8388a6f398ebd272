//! The command with llc before and after it.

use std::fs;

use crate::support::{Folder, assert_contains, data, kernel};
use crate::tools::{clang, code, figure, tool};

#[test]
#[ignore = "needs clang-22 and llc-22"]
fn one_step_reports_the_real_figures_of_both_schedules() {
    let folder = Folder::new();
    clang(&folder, &kernel("fft.cl"), &["-mcpu=gfx90a"], "fft.ll");
    let functions = folder.run(&["fft.ll", "-o", "fft.s", "--json"]).functions();
    let by_llvm = tool(&folder, "llc-22", &["-O3", "-mcpu=gfx90a", "fft.ll", "-o", "-"]);
    assert_ne!(code(&by_llvm), code(&folder.read("fft.s")));
    for (row, assembly) in [("llvm", by_llvm), ("wavesched", folder.read("fft.s"))] {
        let kernel = assembly.split_once("\nfft:").unwrap().1;
        let reported = &functions[0]["compiled"][row];
        assert_eq!(reported["waves"], figure(kernel, "; Occupancy:"));
        assert_eq!(reported["vgprs"], figure(kernel, "; NumVgprs:"));
        assert_eq!(reported["spilled_vgprs"], figure(kernel, ".vgpr_spill_count:"));
    }
}

#[test]
#[ignore = "needs clang-22, llc-22 and llvm-objdump-22"]
fn bitcode_becomes_an_object_with_the_code_of_the_assembly() {
    let folder = Folder::new();
    clang(&folder, &data("stencil.cl"), &["-mcpu=gfx1100"], "my $(stencil).bc");
    let run = folder.run(&["my $(stencil).bc", "-o", "k.o"]).succeeds();
    assert_contains(&run.out, &["llc, its own order", "llc, our order"]);
    folder.run(&["my $(stencil).bc", "--out-dir", "out"]).succeeds();

    let assembly = folder.read("out/my $(stencil).s");
    assert_contains(&assembly, &["amdhsa--gfx1100"]);
    let dump = tool(&folder, "llvm-objdump-22", &["-d", "k.o"]);
    let opcodes = |text| {
        let opcodes = code(text).into_iter().filter_map(|line| line.split(' ').next());
        opcodes.filter(|opcode| opcode.starts_with("v_")).collect::<Vec<_>>()
    };
    assert!(opcodes(&dump).len() > 10);
    assert_eq!(opcodes(&dump), opcodes(&assembly));
}

#[test]
#[ignore = "needs clang-22 and llc-22"]
fn debug_instructions_stay_and_do_not_change_the_order() {
    let folder = Folder::new();
    let [plain, debug] = ["-g0", "-g"].map(|level| {
        clang(&folder, &data("stencil.cl"), &["-mcpu=gfx1100", level], "k.ll");
        let scheduled = folder.run(&["k.ll", "--emit", "mir", "-o", "-"]).succeeds().out;
        let input =
            tool(&folder, "llc-22", &["-O3", "-stop-before=machine-scheduler", "k.ll", "-o", "-"]);
        assert!(input.contains("mmra !"), "llc no longer prints what it cannot read");
        assert_eq!(scheduled.matches("DBG_").count(), input.matches("DBG_").count());
        assert_eq!(scheduled.contains("DBG_"), level == "-g");
        folder.write("k.mir", &scheduled);
        folder.run(&["k.mir", "-o", "k.s"]).succeeds();
        let body = scheduled.split_once("\nbody:").unwrap().1.split_once("\n...").unwrap().0;
        let lines = body.lines().filter(|line| !line.contains("DBG_"));
        let is_opcode = |word: &&str| word.starts_with(|c: char| c.is_ascii_uppercase());
        let opcodes = lines.filter_map(|line| line.split(' ').find(is_opcode));
        opcodes.map(str::to_owned).collect::<Vec<_>>()
    });
    assert_eq!(plain, debug);
}

#[test]
#[ignore = "needs llc-19"]
fn llc_19_compiles_the_schedule_of_its_own_mir() {
    let folder = Folder::new();
    let llc = |args: &[&str]| tool(&folder, "llc-19", &[&["-O3", "-mcpu=gfx942"], args].concat());
    llc(&["-stop-before=machine-scheduler", &data("sum.ll"), "-o", "k.mir"]);
    folder.run(&["k.mir", "--mcpu", "gfx942", "-o", "out.mir"]).succeeds();
    assert_ne!(folder.read("k.mir"), folder.read("out.mir"));
    let resume = ["-start-before=machine-scheduler", "-enable-misched=false"];
    let assembly = llc(&[&resume[..], &["-verify-machineinstrs", "out.mir", "-o", "-"]].concat());
    assert_eq!(assembly.matches("global_load_dword").count(), 3);
}

#[test]
#[ignore = "needs llc-22"]
fn a_pixel_shader_keeps_whole_quad_mode_and_its_last_export() {
    let folder = Folder::new();
    let shader =
        folder.run(&[&data("pixel-shader-gfx1100.mir"), "-o", "k.s", "--json"]).functions();
    assert_eq!(shader[0]["compiled"]["wavesched"]["waves"], 16);
    let assembly = folder.read("k.s");
    assert_contains(&assembly, &["s_wqm"]);
    assert!(
        code(&assembly).iter().rfind(|line| line.starts_with("exp ")).unwrap().ends_with("done")
    );
}

#[test]
#[ignore = "needs clang-22 and llc-22"]
fn mir_from_other_stages_gets_the_right_llc_command() {
    let folder = Folder::new();
    clang(&folder, &data("stencil.cl"), &["-mcpu=gfx1100"], "k.ll");
    for (stop, cause) in [("finalize-isel", "too early"), ("prologepilog", "too late")] {
        tool(&folder, "llc-22", &["-O3", &format!("-stop-after={stop}"), "k.ll", "-o", "k.mir"]);
        folder.run(&["k.mir"]).fails_with(&[cause, "-stop-before=machine-scheduler"]);
    }
}

#[test]
#[ignore = "needs llc-22"]
fn faults_in_ir_are_named_and_leave_no_output() {
    let folder = Folder::new();
    let ir = fs::read_to_string(data("call.ll")).unwrap();
    for (text, parts) in [
        (ir.replace("load volatile", "lode"), ["k.ll", "line 4:8"]),
        (ir.replace("gfx942", "gfx4242"), ["k.ll", "gfx4242"]),
        (ir.replace("amdgcn-amd-amdhsa", "x86_64-pc-linux-gnu"), ["k.ll", "not an AMD"]),
        (ir.replace("\"target-cpu\"=\"gfx942\"", "nounwind"), ["k.ll", "--mcpu"]),
    ] {
        folder.write("k.ll", text);
        folder.run(&["k.ll", "-o", "k.s"]).fails_with(&parts);
        assert_eq!(folder.names(), ["k.ll", "k.mir"]);
    }
    folder.run(&["k.ll", "-o", "k.s", "--mcpu", "gfx90a"]).succeeds();
    assert_contains(&folder.read("k.s"), &["amdhsa--gfx90a"]);
}

#[test]
#[ignore = "needs llc-22"]
fn the_forecast_has_the_waves_of_llc_and_they_are_no_fewer_than_llvms() {
    let folder = Folder::new();
    for name in ["conv-gfx906", "fft-gfx90a", "gemm-gfx942", "keccak-gfx1030", "nbody-gfx1100"] {
        let input = kernel(&format!("{name}.mir"));
        let words = [&input, "--objective", "occupancy", "-o", "k.s", "--json"];
        let function = folder.run(&words).functions()[0].take();
        let [ours, llvm] = ["wavesched", "llvm"].map(|row| &function["compiled"][row]);
        assert_eq!(function["after"]["waves"], ours["waves"], "{name}");
        assert!(ours["waves"].as_u64() >= llvm["waves"].as_u64(), "{name}");
        assert!(ours["spilled_vgprs"].as_u64() <= llvm["spilled_vgprs"].as_u64(), "{name}");
    }
}

#[test]
#[ignore = "needs llc-22"]
fn with_llc_the_result_has_the_figures_of_its_assembly() {
    let input = kernel("keccak-gfx1030.mir");
    let run = Folder::new().run(&[&input, "--with-llc", "-o", "k.s", "--json"]);
    assert_contains(&run.out, &["\"measured\": true"]);
    let function = run.functions()[0].take();
    for figure in ["waves", "vgprs", "spilled_vgprs"] {
        assert_eq!(function["after"][figure], function["compiled"]["wavesched"][figure]);
    }
}

#[test]
#[ignore = "needs llc-22"]
fn real_figures_that_are_worse_than_llvms_are_the_verdict() {
    let (folder, conv) = (Folder::new(), kernel("conv-gfx906.mir"));
    let kept = folder.run(&[&conv, "--strategy", "source", "-o", "k.s"]).succeeds().out;
    assert_contains(
        &kept,
        &["Result: kept our code, though it is worse than LLVM's own in waves (2 against 3)"],
    );
    let listed = folder.run(&[&conv, "--strategy", "source", "-o", "k.s", "--json"]).functions();
    assert_eq!(listed[0]["compiled"]["worse"], true);
    assert!(!folder.run(&[&conv, "-o", "k.s"]).succeeds().out.contains("worse"));
}

#[test]
#[ignore = "needs llc-22"]
fn a_triton_dump_asks_for_the_llc_of_its_llvm() {
    let folder = Folder::new();
    let ir = "--- |\n  target triple = \"amdgpu9.06-amd-amdhsa\"\n  \
              define amdgpu_kernel void @copy() {\n    ret void\n  }\n...\n";
    folder.write("k.mir", ir.to_owned() + &folder.read("k.mir"));
    for words in [
        "k.mir -o k.s",
        "k.mir --with-llc",
        "compare k.mir -s auto --with-llc",
        "compare k.mir -s with-llc,fast+with-llc",
    ] {
        let run = folder.run(&words.split(' ').collect::<Vec<_>>());
        run.fails_with(&["newer LLVM, such as Triton's", "--llc PATH"]);
    }
}

#[test]
#[ignore = "needs llc-19 and llc-22"]
fn mir_of_an_older_llvm_asks_for_its_llc() {
    let folder = Folder::new();
    fs::copy(data("sum.ll"), folder.path("k.ll")).unwrap();
    folder.schedule("k.ll --llc llc-19 -o k.mir").succeeds();
    for words in ["k.mir -o k.s", "k.mir --with-llc"] {
        folder.schedule(words).fails_with(&["another version of LLVM", "--llc PATH"]);
        folder.schedule(&format!("{words} --llc llc-19")).succeeds();
    }
}
