//! The LLVM plug-in, loaded into llc and clang.

#[path = "support/plugin.rs"]
mod plugin;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use plugin::{PLUGIN, SCHEDULED, compare_routes, llc, llc_with_plugin, run};

const OPENCL: [&str; 4] = ["-cl-std=CL2.0", "--target=amdgcn-amd-amdhsa", "-nogpulib", "-O3"];
const HIP: [&str; 4] = ["--offload-arch=gfx1100", "-nogpuinc", "-nogpulib", "-O3"];
const REPORT: &str = "-wavesched-report";

fn saved(name: &str, text: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("plugin-{name}"));
    fs::write(&path, text).unwrap();
    path
}

fn clang(kernel: &str, flags: &[&str]) -> Command {
    let mut clang = Command::new("clang-22");
    clang.arg(format!("kernels/{kernel}")).args(flags).args(["-fuse-cuid=none", "-S", "-o", "-"]);
    clang
}

fn with_plugin(clang: &mut Command) -> &mut Command {
    for option in ["-misched=wavesched", "-verify-machineinstrs", REPORT] {
        clang.args(["-Xclang", "-mllvm", "-Xclang", option]);
    }
    clang.arg(format!("-fplugin={}", *PLUGIN))
}

fn opencl_ir(kernel: &str, gpu: &str) -> String {
    run(clang(kernel, &OPENCL).args([&format!("-mcpu={gpu}"), "-emit-llvm"])).unwrap().out
}

#[test]
#[ignore = "needs llc-22, clang-22 and llvm-22-dev"]
fn llc_gives_the_schedule_of_the_text_route() {
    let kernels = [
        ("attention.cl", "gfx1201"),
        ("conv.cl", "gfx906"),
        ("fft.cl", "gfx90a"),
        ("gemm.cl", "gfx942"),
        ("keccak.cl", "gfx1030"),
    ];
    for (kernel, gpu) in kernels {
        compare_routes(&saved(&format!("{kernel}.ll"), &opencl_ir(kernel, gpu)), gpu).unwrap();
    }
    let with_debug_info = ["--offload-device-only", "-emit-llvm", "-g"];
    let ir = run(clang("nbody.hip", &HIP).args(with_debug_info)).unwrap().out;
    compare_routes(&saved("nbody.ll", &ir), "gfx1100").unwrap();
}

#[test]
#[ignore = "needs clang-22 and llvm-22-dev"]
fn clang_schedules_an_opencl_kernel() {
    let gemm = || {
        let mut clang = clang("gemm.cl", &OPENCL);
        clang.arg("-mcpu=gfx942");
        clang
    };
    let ours = run(with_plugin(&mut gemm())).unwrap();
    assert!(ours.messages.contains("wavesched: gemm: waves"), "{}", ours.messages);
    assert!(ours.out.contains("v_mfma"));
    assert_ne!(ours.out, run(&mut gemm()).unwrap().out);
}

#[test]
#[ignore = "needs clang-22 and llvm-22-dev"]
fn clang_schedules_a_hip_kernel_and_leaves_the_host_to_llvm() {
    let both = run(with_plugin(&mut clang("nbody.hip", &HIP))).unwrap();
    let reports: Vec<_> =
        both.messages.lines().filter(|line| line.contains("wavesched:")).collect();
    assert!(matches!(reports[..], [only] if only.contains(" nbody: ")), "{reports:?}");

    let host = || {
        let mut clang = clang("nbody.hip", &HIP);
        clang.arg("--offload-host-only");
        clang
    };
    let plain = run(&mut host()).unwrap().out;
    assert_eq!(run(with_plugin(&mut host())).unwrap().out, plain);
    assert_ne!(run(host().args(["-mllvm", "-enable-misched=false"])).unwrap().out, plain);
}

#[test]
#[ignore = "needs llc-22, clang-22 and llvm-22-dev"]
fn an_attribute_overrides_an_option() {
    let ir = opencl_ir("gemm.cl", "gfx942");
    let marked = ir.replace("\"target-cpu\"", "\"wavesched-strategy\"=\"source\" \"target-cpu\"");
    let (plain, marked) = (saved("plain.ll", &ir), saved("marked.ll", &marked));
    let keeps_order = |input, option| {
        let before = run(llc(input, "gfx942").args(["-enable-misched=false", SCHEDULED]));
        let after = run(llc_with_plugin(input, "gfx942").args([option, SCHEDULED]));
        let bodies = [before, after].map(|mir| {
            mir.unwrap().out.split_once("\nbody:").unwrap().1.replace("    S_WAITCNT 49279\n", "")
        });
        bodies[0] == bodies[1]
    };
    assert!(keeps_order(&plain, "-wavesched-strategy=source"));
    assert!(!keeps_order(&plain, "-wavesched-strategy=min-reg"));
    assert!(keeps_order(&marked, "-wavesched-strategy=min-reg"));
}

#[test]
#[ignore = "needs llc-22 and llvm-22-dev"]
fn a_wrong_setting_is_an_error_that_names_the_function() {
    let kernel = |name, attributes| {
        let ir = format!(
            "target triple = \"amdgcn-amd-amdhsa\"\n\
             define amdgpu_kernel void @idle() {attributes} {{ ret void }}"
        );
        llc_with_plugin(&saved(name, &ir), "gfx942")
    };
    let error = run(kernel("option.ll", "").arg("-wavesched-effort=huge")).unwrap_err();
    assert!(error.contains("idle: option `effort`: `huge` is not one of fast"), "{error}");
    let error =
        run(&mut kernel("attribute.ll", "\"wavesched-objetive\"=\"occupancy\"")).unwrap_err();
    assert!(error.contains("idle: option `objetive`: the options are"), "{error}");

    let options = ["-wavesched-waves=9", "-wavesched-objective=occupancy", "-wavesched-effort=max"];
    let report = run(kernel("waves.ll", "").args(options).arg(REPORT)).unwrap().messages;
    assert!(report.contains("9 waves are out of reach"), "{report}");
}

#[test]
#[ignore = "needs llc-22 and llvm-22-dev"]
fn constants_that_would_spill_are_recomputed() {
    let each = |line: fn(u32) -> String| (0..300).map(line).collect::<String>();
    let mir = format!(
        "name: constants\ntracksRegLiveness: true\nbody: |\n  bb.0:\n{}  bb.1:\n{}    S_ENDPGM 0\n",
        each(|n| format!("    %{n}:vgpr_32 = V_MOV_B32_e32 {n}, implicit $exec\n")),
        each(|n| format!("    S_NOP 0, implicit %{n}\n")),
    );
    let input = saved("constants.mir", &mir);
    let moves_in_second_block = |option| {
        let mut llc = llc_with_plugin(&input, "gfx900");
        llc.args(["-mtriple=amdgcn", "-run-pass=machine-scheduler", "-verify-misched", option]);
        run(&mut llc).unwrap().out.split_once("  bb.1:").unwrap().1.matches("V_MOV_B32").count()
    };
    assert!(moves_in_second_block("-wavesched-rematerialize=true") >= 300 - 256);
    assert_eq!(moves_in_second_block("-wavesched-rematerialize=false"), 0);
}

#[test]
#[ignore = "needs llc-22 and llvm-22-dev"]
fn hints_reach_the_scheduler_as_in_the_text_route() {
    let step = |n| {
        format!(
            "%p{n} = getelementptr float, ptr addrspace(3) %row, i32 {n}000\n\
             %x{n} = load float, ptr addrspace(3) %p{n}\n\
             %sum{} = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(\
                 float %x{n}, float %x{n}, <4 x float> %sum{n}, i32 0, i32 0, i32 0)\n",
            n + 1
        )
    };
    let stage = "call void @llvm.amdgcn.sched.group.barrier(i32 256, i32 2, i32 0)\n\
                 call void @llvm.amdgcn.sched.group.barrier(i32 8, i32 2, i32 0)\n";
    let interleave = "call void @llvm.amdgcn.iglp.opt(i32 0)\n";
    for (name, hints) in [("groups.ll", &*stage.repeat(4)), ("interleave.ll", interleave)] {
        let ir = format!(
            "target triple = \"amdgcn-amd-amdhsa\"\n\
             define void @piped(ptr addrspace(3) %row, ptr addrspace(1) %out, <4 x float> %sum0) {{\n\
             {}{hints}store <4 x float> %sum8, ptr addrspace(1) %out\nret void\n}}",
            (0..8).map(step).collect::<String>()
        );
        compare_routes(&saved(name, &ir), "gfx942").unwrap();
    }
}

#[test]
#[ignore = "needs llc-22 and llvm-22-dev"]
fn lds_at_launch_caps_the_waves() {
    let ir = "target triple = \"amdgcn-amd-amdhsa\"\n\
              @tile = external addrspace(3) global [0 x i8], align 1\n\
              define amdgpu_kernel void @k() \"amdgpu-flat-work-group-size\"=\"1,256\" {\n\
              store i8 0, ptr addrspace(3) @tile\nret void\n}";
    let input = saved("launch.ll", ir);
    let report = |options: &[&str]| {
        run(llc_with_plugin(&input, "gfx942").arg(REPORT).args(options)).unwrap().messages
    };
    let (unknown, known) = (report(&[]), report(&["-wavesched-launch-lds=32768"]));
    assert!(unknown.contains("waves 8 -> 8") && unknown.contains("unknown size"), "{unknown}");
    assert!(known.contains("waves 2 -> 2") && !known.contains("unknown size"), "{known}");
}

#[test]
#[ignore = "needs llc-22 and llvm-22-dev"]
fn pointers_let_loads_pass_stores_as_in_the_text_route() {
    let row = |n| {
        format!(
            "%i{n} = add nuw i32 %id, {n}00000\n%w{n} = zext i32 %i{n} to i64\n\
             %p{n} = getelementptr {{ i8, float }}, ptr addrspace(1) %image, i64 %w{n}, i32 1\n\
             %x{n} = load float, ptr addrspace(1) %p{n}\n%y{n} = fmul float %x{n}, %x{n}\n\
             store float %y{n}, ptr addrspace(1) %p{n}\n"
        )
    };
    let ir = format!(
        "target triple = \"amdgcn-amd-amdhsa\"\n\
         define void @rows(ptr addrspace(1) %image, i32 %id) {{\n{}ret void\n}}",
        (1..5).map(row).collect::<String>()
    );
    let input = saved("rows.ll", &ir);
    compare_routes(&input, "gfx942").unwrap();
    let code = run(&mut llc_with_plugin(&input, "gfx942")).unwrap().out;
    assert!(code.rfind("global_load").unwrap() < code.find("global_store").unwrap(), "{code}");
}

#[test]
#[ignore = "needs llc-22 and llvm-22-dev"]
fn a_store_that_comes_round_a_loop_is_waited_for_at_a_fenced_barrier() {
    let ir = "target triple = \"amdgcn-amd-amdhsa\"\n\
              define amdgpu_kernel void @relay(ptr addrspace(3) %ring) {\n\
              entry:\n%id = call i32 @llvm.amdgcn.workitem.id.x()\n\
              %own = getelementptr i32, ptr addrspace(3) %ring, i32 %id\n\
              %next = getelementptr i32, ptr addrspace(3) %own, i32 64\n\
              store i32 %id, ptr addrspace(3) %own\nSYNC\nbr label %trip\n\
              trip:\n%n = phi i32 [0, %entry], [%more, %trip]\nSYNC\n\
              %got = load i32, ptr addrspace(3) %next\nSYNC\nstore i32 %got, ptr addrspace(3) %own\n\
              %more = add i32 %n, 1\n%again = icmp ult i32 %more, 99\n\
              br i1 %again, label %trip, label %end\nend:\nret void\n}";
    let sync = "fence syncscope(\"workgroup\") release\ncall void @llvm.amdgcn.s.barrier()\n\
                fence syncscope(\"workgroup\") acquire";
    let input = saved("relay.ll", &ir.replace("SYNC", sync));
    for (gpu, wait) in [("gfx942", "lgkmcnt(0)"), ("gfx1100", "lgkmcnt(0)"), ("gfx1201", "dscnt")] {
        compare_routes(&input, gpu).unwrap();
        let code = run(&mut llc_with_plugin(&input, gpu)).unwrap().out;
        let top = code.split_once("Loop Header").unwrap().1.split_once("s_barrier").unwrap().0;
        assert!(top.contains(wait), "{code}");
    }
}

#[test]
#[ignore = "needs llc-19 and llvm-22-dev"]
fn another_version_of_llvm_is_named_and_stopped() {
    let error = run(Command::new("llc-19").args(["-load", &PLUGIN, "--version"])).unwrap_err();
    assert!(error.contains("built for LLVM 22, and is loaded into LLVM 19."), "{error}");
}
