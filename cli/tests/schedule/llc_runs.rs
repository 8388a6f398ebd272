//! How llc is told the target, and what becomes of its failures.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::support::{Folder, assert_contains};

const IR: &str =
    "target triple = \"amdgcn-amd-amdhsa\"\ndefine amdgpu_kernel void @k() { ret void }\n";

/// A folder with `k.ll`, and this shell script as `./llc`.
fn with_llc(script: &str) -> Folder {
    let folder = Folder::new();
    folder.write("k.ll", IR);
    folder.write("llc", format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(folder.path("llc"), Permissions::from_mode(0o755)).unwrap();
    folder
}

#[test]
fn a_failure_of_llc_is_told_and_leaves_the_old_output() {
    for (script, told) in [
        ("exit 0", "printed nothing"),
        ("kill -KILL $$", "SIGKILL"),
        ("echo 'out of memory' >&2; kill -KILL $$", "SIGKILL"),
        ("seq 50 >&2; echo 'LLVM ERROR: cannot select' >&2; exit 1", "cannot select"),
    ] {
        let folder = with_llc(script);
        folder.write("k.s", "old");
        folder.schedule("k.ll -o k.s --llc ./llc").fails_with(&["k.ll", told]);
        assert_eq!(folder.read("k.s"), "old");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn llc_ends_when_the_command_is_killed() {
    use std::io::Read;

    // llc holds the pipe open for as long as it lives, and says so if it lives to its end.
    let folder = with_llc(
        "exec 3>alive\ntrap 'kill $!; exit' TERM\nsleep 20 3>&- &\nprintf a >&3\nwait\necho survived >&3",
    );
    assert!(folder.command("mkfifo", &["alive"]).status().unwrap().success());
    let mut command = folder.for_gfx906("k.ll -o out.mir --llc ./llc").spawn().unwrap();
    let mut alive = fs::File::open(folder.path("alive")).unwrap();
    alive.read_exact(&mut [0]).unwrap();
    command.kill().unwrap();
    command.wait().unwrap();
    assert_eq!(std::io::read_to_string(alive).unwrap(), "");
    assert_eq!(folder.names(), ["alive", "k.ll", "k.mir", "llc"]);
}

#[test]
#[ignore = "needs llc-22"]
fn a_loss_that_nobody_has_listed_is_caught() {
    for (change, told) in [
        ("s/amdhsa_float_denorm_mode_32 3/amdhsa_float_denorm_mode_32 0/", "denorm_mode_32 0"),
        ("s/kernarg_segment_align: 8/kernarg_segment_align: 2/", "segment_align: 2"),
        ("s/amdhsa_code_object_version ./amdhsa_code_object_version 4/", "the module has"),
    ] {
        let folder = with_llc(&format!(
            "case \"$*\" in *-start-before*) llc-22 \"$@\" | sed '{change}';; *) exec llc-22 \"$@\";; esac"
        ));
        let run = folder.schedule("k.ll -o k.s --llc ./llc --no-compare").succeeds();
        assert_contains(&run.err, &["kept LLVM's code", told]);
        assert_eq!(folder.read("k.s"), crate::tools::plain(&folder, "llc-22", "gfx906", "k.ll"));
    }
}

#[test]
#[ignore = "needs llc-22"]
fn target_ids_aliases_and_warnings_get_through() {
    let folder = with_llc("");
    let compile = |words: &[&str]| folder.run(&[&["k.ll", "-o", "-"], words].concat()).succeeds();
    for id in ["gfx942:xnack-", "gfx90a:sramecc+:xnack-"] {
        assert_contains(&compile(&["--mcpu", id]).out, &[&format!("amdhsa--{id}\"")]);
    }
    for format in ["asm", "mir"] {
        let run = compile(&["--mcpu", "gfx942", "--mattr", "+xnak", "--emit", format]);
        assert_eq!(
            run.err.matches("'+xnak' is not a recognized feature").count(),
            1,
            "{}",
            run.err
        );
    }
    folder.write("k.ll", IR.replace("()", "() \"target-cpu\"=\"gfx803\""));
    let run = compile(&["--mcpu", "fiji"]);
    assert!(run.out.contains("amdhsa--gfx803") && !run.err.contains("warning"), "{run:?}");
}

#[test]
#[ignore = "needs llc-22"]
fn ir_is_known_by_its_content() {
    let folder = with_llc("");
    folder.write("K.LL", IR);
    folder.write("dump.txt", IR.replace('\n', "\r\n"));
    for words in ["K.LL -o -", "dump.txt -o -", "- -o -"] {
        assert_contains(&folder.schedule_from("k.ll", words).succeeds().out, &["s_endpgm"]);
    }
    folder.write("empty.ll", IR.lines().next().unwrap());
    assert_eq!(folder.schedule("empty.ll -o k.s").succeeds().err, "");
    folder.schedule("empty.ll -o out.mir").fails_with(&["defines no function"]);
    folder.write("empty.ll", "");
    assert_contains(&folder.schedule("empty.ll -o k.s").succeeds().err, &["the file is empty"]);
}
