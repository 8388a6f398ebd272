//! Real builds.

use std::fs;

use crate::support::{Folder, assert_contains, kernel};
use crate::{HIP, plugin};

/// A named strategy is kept whatever LLVM's order gives, so that its code can be told from LLVM's.
const OWN_ORDER: &str = "WAVESCHED_STRATEGY=min-reg";

#[test]
#[ignore = "needs CMake, and clang, lld and llc 19 and 22"]
fn a_cmake_project_builds_with_and_without_relocatable_device_code() {
    for (clang, rdc) in [(19, "OFF"), (19, "ON"), (22, "OFF"), (22, "ON")] {
        let folder = Folder::with_project();
        let launchers =
            "-DCMAKE_CXX_COMPILER_LAUNCHER=wavesched-cc -DCMAKE_CXX_LINKER_LAUNCHER=wavesched-cc";
        folder.sh(&format!("CXX=clang++-{clang} cmake -B build -DCMAKE_BUILD_TYPE=Release -DRDC={rdc} {launchers}")).succeeds();
        let built =
            folder.sh(&format!("{OWN_ORDER} WAVESCHED_STRICT=1 cmake --build build")).succeeds();
        assert_eq!(built.err, "");
        let output =
            if rdc == "ON" { "build/libblur.so" } else { "build/CMakeFiles/blur.dir/blur.hip.o" };
        folder.assert_scheduled(output, 4);
        assert_contains(
            &folder.sh("wavesched-cc --summary build --all").succeeds().out,
            &["blur<40>", "gfx1100"],
        );
    }
}

#[test]
#[ignore = "needs clang, lld and llc 22"]
fn each_kind_of_command_is_scheduled() {
    for options in [
        "-c -g",
        "-c -g -gsplit-dwarf -ffunction-sections",
        "-c @more",
        "-c -save-temps",
        "-c --offload-new-driver",
        "-c -foffload-lto",
        "-shared -fPIC -no-hip-rt",
        "-shared -fPIC -no-hip-rt -fgpu-rdc -DRDC weights.hip --offload-new-driver",
    ] {
        let folder = Folder::with_project();
        folder.write("more", "'-DNAME=a \"b\" $c'\n-mllvm -amdgpu-early-inline-all=true");
        let run = folder
            .sh(&format!("{OWN_ORDER} wavesched-cc {HIP} blur.hip {options} -o 'my out'"))
            .succeeds();
        assert_eq!(run.err, "", "{options}");
        folder.assert_scheduled("my out", 2);
    }
}

#[test]
#[ignore = "needs clang and llc 22"]
fn opencl_gets_the_same_code_on_standard_output_and_in_a_file() {
    let folder = Folder::with_project();
    let source = kernel("conv.cl");
    let clang = format!(
        "clang-22 -O3 -cl-std=CL2.0 --target=amdgcn-amd-amdhsa -mcpu=gfx906 -nogpulib -S {source} -o"
    );
    let ours = folder.sh(&format!("{OWN_ORDER} wavesched-cc {clang} -")).succeeds().out;
    folder.sh(&format!("{OWN_ORDER} wavesched-cc {clang} k.s")).succeeds();
    assert_eq!(ours, folder.read("k.s"));
    assert_ne!(ours, folder.sh(&format!("{clang} -")).succeeds().out);
}

#[test]
#[ignore = "needs clang, lld and llc 22"]
fn diagnostics_dependencies_and_host_code_are_the_compilers_own() {
    let kernel = |attribute: &str, body: &str| {
        format!(
            "#include \"runtime.h\"\n__device__ int absent();\n__global__ {attribute} void k(int *p) {{ {body} }}\nint host() {{ return 7; }}"
        )
    };
    let lds = "__attribute__((shared)) int s[16000]; s[*p] = 1; *p = s[p[1]];";
    for (source, code, said) in [
        (kernel("", "int unused;"), 0, "unused variable"),
        (kernel("", "*p = missing;"), 1, "undeclared identifier"),
        (kernel("", "*p = absent();"), 1, "link command failed"),
        (kernel("", "asm(\"v_bogus\");"), 1, "invalid instruction"),
        (kernel("", "volatile int a[999]; a[*p] = 1;"), 0, "stack frame size"),
        (kernel("", &lds.replace("16000", "99000")), 1, "local memory"),
    ] {
        let folder = Folder::with_project();
        folder.write("k.hip", source);
        let command =
            format!("{HIP} -Wall -Wframe-larger-than=999 -Lunused -cuid=1 -MD -MF k.d -c k.hip");
        let results = ["", "wavesched-cc"].map(|launcher| {
            let run = folder.sh(&format!("rm -f k.o k.d; {launcher} {command}"));
            let host = folder.sh("llvm-objcopy-22 -O binary -j .text k.o - | od").out;
            // The linker names temporary files.
            let lines = run.err.lines().filter(|line| !line.starts_with(">>>")).map(str::to_owned);
            (
                run.code,
                lines.collect::<Vec<_>>().join("\n"),
                fs::read(folder.path("k.d")).ok(),
                host,
            )
        });
        assert_eq!(results[0], results[1]);
        assert_eq!(results[1].0, Some(code), "{}", results[1].1);
        assert_contains(&results[1].1, &[said]);
    }
}

#[test]
#[ignore = "needs clang, lld and llc 19 and 22, and LLVM 22's headers"]
fn the_plugin_is_used_where_it_matches() {
    let folder = Folder::with_project();
    let rdc = "-shared -fPIC -no-hip-rt -fgpu-rdc";
    for (settings, clang, options, is_used) in [
        ("", "22", "-c", true),
        ("WAVESCHED_EFFORT=fast", "22", rdc, true),
        ("", "19", "-c", false),
        ("WAVESCHED_WAVES=blur=2", "22", "-c", false),
    ] {
        let (plugin, hip) = (&*plugin::PLUGIN, HIP.replace("22", clang));
        let run = folder.sh(&format!(
            "{settings} WAVESCHED_PLUGIN={plugin} wavesched-cc {hip} {options} blur.hip -o out"
        ));
        assert_eq!(run.succeeds().err, "");
        let is_compared: Vec<_> =
            folder.functions_in("out").iter().map(|each| !each["llvm"].is_null()).collect();
        assert_eq!(is_compared, [!is_used; 2], "{settings} {clang} {options}");
    }
}

#[test]
#[ignore = "needs clang, lld and llc 22"]
fn recorded_command_lines_are_the_users() {
    let folder = Folder::with_project();
    let options = "-c -g -grecord-command-line -MJ k.json -o k.o";
    folder.sh(&format!("wavesched-cc {HIP} blur.hip {options}")).succeeds();
    for name in ["k.o", "k.json"] {
        let text = String::from_utf8_lossy(&fs::read(folder.path(name)).unwrap()).into_owned();
        assert!(text.contains("-offload-arch=gfx90a") && !text.contains("driver-only"), "{name}");
    }
}

#[test]
#[ignore = "needs clang, lld and llc 22"]
fn a_link_in_parts_keeps_the_kernels_of_an_archive() {
    let folder = Folder::with_project();
    let hip = format!("wavesched-cc {HIP} -fgpu-rdc -fPIC");
    folder.sh(&format!("{hip} -c -DRDC blur.hip weights.hip && ar rc libblur.a blur.o")).succeeds();
    let link = "--hip-link -shared -no-hip-rt weights.o -L. -lblur -o out";
    folder.sh(&format!("{OWN_ORDER} WAVESCHED_STRICT=1 {hip} {link}")).succeeds();
    folder.assert_scheduled("out", 2);
}
