//! Commands that wavesched cannot help with.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use crate::HIP;
use crate::support::{Folder, assert_contains};

#[test]
fn another_compiler_runs_as_it_is() {
    let folder = Folder::with_project();
    folder.write_script("cc", r#"cat; echo "$@" >&2; exit $CODE"#);
    let run = folder.sh("echo in | CODE=7 wavesched-cc ./cc --help --summary -- -");
    assert_eq!((run.code, &*run.out, &*run.err), (Some(7), "in\n", "--help --summary -- -\n"));
    let run = folder.sh("CODE=0 wavesched-cc ./cc k.hip").succeeds();
    assert_eq!(
        run.err,
        "k.hip\nwavesched-cc: kept LLVM's code, since `cc` is neither clang nor hipcc\n"
    );
    folder.sh("CODE=0 WAVESCHED_STRICT=1 wavesched-cc ./cc k.c").succeeds();
    folder.sh("CODE=0 WAVESCHED_STRICT=1 wavesched-cc ./cc k.hip").fails_with(&["neither clang"]);
    folder.sh("wavesched-cc ./absent").fails_with(&["./absent: cannot run"]);
    folder.sh("wavesched-cc --summary").fails_with(&["no GPU code here"]);
}

#[test]
fn a_signal_leaves_no_temporary_file() {
    let folder = Folder::with_project();
    folder.write_script("clang", r#"[ "$1" = -fdriver-only ] || { echo started; exec sleep 60; }"#);
    let mut child =
        folder.shell("exec wavesched-cc ./clang").stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    lines.next().unwrap().unwrap();
    assert_eq!(fs::read_dir(folder.path("tmp")).unwrap().count(), 1);
    folder.sh(&format!("kill {}", child.id())).succeeds();
    assert_eq!(child.wait().unwrap().signal(), Some(15));
    assert_eq!(fs::read_dir(folder.path("tmp")).unwrap().count(), 0);
}

#[test]
#[ignore = "needs clang, lld and llc 22"]
fn one_line_says_why_and_strict_mode_fails() {
    let folder = Folder::with_project();
    folder.write_script("broken-llc", "echo 'llc: error: out of order' >&2; exit 1");
    let rdc = "-shared -fPIC -no-hip-rt -fgpu-rdc";
    for (settings, options, cause) in [
        ("", "-c -O0", "nothing is scheduled at -O0"),
        ("WAVESCHED_LLC=./broken-llc", "-c", "out of order"),
        ("", "-c -foffload-lto=thin", "thin LTO"),
        ("WAVESCHED_LLC=./absent", "-c", "./absent cannot be run"),
        ("WAVESCHED_LLC=./broken-llc", rdc, "out of order"),
    ] {
        let command = format!(
            "{settings} wavesched-cc {HIP} --offload-arch=gfx1100 {options} blur.hip -o out"
        );
        let said = folder.sh(&command).succeeds().err;
        assert!(said.lines().count() == 1 && said.contains(cause), "{said}");
        assert_contains(
            &folder.sh("wavesched-cc --summary").succeeds().out,
            &["out kept LLVM's code", cause],
        );
        folder.sh(&format!("WAVESCHED_STRICT=1 {command}")).fails_with(&[cause]);
        assert!(!folder.path("out").exists());
    }
}

#[test]
#[ignore = "needs clang, lld and llc 22"]
fn the_summary_tells_of_what_it_cannot_count() {
    let folder = Folder::with_project();
    folder
        .sh(&format!(
            "wavesched-cc {HIP} -c blur.hip && wavesched-cc {HIP} -c -fgpu-rdc weights.hip"
        ))
        .succeeds();
    folder.sh(&format!("{HIP} -c blur.hip")).succeeds();
    let summary = folder.sh("wavesched-cc --summary").succeeds().out;
    assert_contains(
        &summary,
        &["0 functions", "link runs through wavesched-cc too: 1", "built them: 1"],
    );
}
