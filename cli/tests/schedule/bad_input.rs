//! Each bad input gets its place, its cause and the way out, and leaves no output.

use std::fs::{self, File};

use crate::support::{Folder, PROGRAM, Run, assert_contains, copier, kernel};

const LLC_COMMAND: &str = "-stop-before=machine-scheduler";

#[track_caller]
fn assert_refused(content: impl AsRef<[u8]>, parts: &[&str]) {
    let folder = Folder::new();
    folder.write("k.mir", content);
    let run = folder.schedule("k.mir -o out.mir").fails_with(parts);
    assert_eq!((run.out.as_str(), folder.names()), ("", vec!["k.mir".to_owned()]));
}

#[test]
fn files_that_are_not_mir() {
    assert_refused("", &["k.mir:1:1", "empty", LLC_COMMAND]);
    assert_refused("\t.text\nk:\n\ts_endpgm\n", &["assembly", LLC_COMMAND]);
    assert_refused("kernel void k() {}\n", &["k.mir:1:1", "not MIR", LLC_COMMAND]);
    assert_refused(b"---\nname: \xff\xfe", &["k.mir:2", "UTF-8"]);
}

#[test]
fn other_kinds_of_file_are_called_by_their_names() {
    assert_refused(b"\x7fELF\x02\x01\x01\x40", &["an object file", "-emit-llvm"]);
    assert_refused(
        b"__CLANG_OFFLOAD_BUNDLE__\x02\0",
        &["an offload bundle", "--offload-device-only"],
    );
    assert_refused(
        "\n; __CLANG_OFFLOAD_BUNDLE____START__ hip-amdgcn\n; ModuleID = 'k'\n",
        &["an offload bundle"],
    );
    assert_refused(b"\x1f\x8b\x08\0", &["gzip", "unpack"]);
    assert_refused(b"\xfd7zXZ\0\0", &["xz", "unpack"]);
    assert_refused("--- |\n  target triple = \"amdgcn\"\n...\n", &["defines no function"]);

    let folder = Folder::new();
    folder.write("k.ll", "define void @k() {\n  ret void\n}\n");
    folder.run(&["check", "k.ll", "k.mir"]).fails_with(&["k.ll", "LLVM IR", LLC_COMMAND]);
}

#[test]
fn utf_16_from_powershell_gives_the_same_result() {
    let folder = Folder::new();
    let clean = folder.schedule("k.mir -o -").succeeds().out;
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let text = format!("\u{feff}{}", copier("copy", 40));
        folder.write("wide.mir", text.encode_utf16().flat_map(bytes).collect::<Vec<_>>());
        assert_eq!(folder.schedule("wide.mir -o -").succeeds().out, clean);
    }
}

#[test]
fn no_part_of_the_target_is_ignored_in_silence() {
    let folder = Folder::new();
    folder.schedule("k.mir --mattr xnack").misused_with(&["`+xnack` or `-xnack`"]);
    folder.schedule("k.mir --mcpu gfx942:xnack").misused_with(&["`xnack` is not one of xnack+"]);
    assert_contains(&folder.schedule("k.mir --mattr +xnak").succeeds().err, &["`+xnak`", "xnack"]);
    assert_eq!(folder.schedule("k.mir --mattr -xnack").succeeds().err, "");
}

#[test]
fn an_output_whose_name_promises_another_format_is_refused() {
    let folder = Folder::new();
    folder.schedule("k.mir -o K.LL").misused_with(&["LLVM IR"]);
    folder.schedule("k.mir -o k.hipfb").misused_with(&["offload bundle", ".hsaco"]);
}

#[test]
fn mir_from_elsewhere_in_the_compiler() {
    let mir = copier("copy", 1);
    let early = mir.replace("COPY $vgpr2_vgpr3", "PHI %from, %bb.0");
    assert_refused(early, &["k.mir:8:19", "too early", "^^^", LLC_COMMAND]);
    let late = "---\nname: k\nnoVRegs: true\nbody: |\n  bb.0:\n    S_ENDPGM 0\n...\n";
    assert_refused(late, &["k.mir:3:1", "too late", LLC_COMMAND]);
}

#[test]
fn damaged_or_foreign_copies_of_a_real_file() {
    let real = fs::read_to_string(kernel("gemm-gfx942.mir")).unwrap();
    assert_refused(&real[..real.len() - 5_000], &["cut off", "help:"]);
    assert_refused(&real[..2_000], &["cut off", "help:"]);
    assert_refused(real.replace("gfx942", "gfx4242"), &["gfx4242"]);
    let x86 = real.replace("amdgcn-amd-amdhsa", "x86_64-pc-linux-gnu");
    assert_refused(x86, &["`x86_64-pc-linux-gnu` is not an AMD", "help:"]);
}

#[test]
fn paths_that_hold_no_usable_file() {
    let folder = Folder::new();
    folder.write("dump/k.mir", "");
    File::create(folder.path("huge.mir")).unwrap().set_len(2 << 30).unwrap();
    folder.schedule("dump").fails_with(&["dump: this is a folder", "dump/*"]);
    folder.schedule("missing.mir").fails_with(&["missing.mir: cannot read"]);
    folder.schedule("huge.mir").fails_with(&["huge.mir", "limit of 1 GiB"]);
}

#[test]
fn a_file_without_a_gpu_needs_one_named() {
    let folder = Folder::new();
    folder.run(&["k.mir"]).fails_with(&["which GPU", "--mcpu"]);
    folder.run(&["k.mir", "--mtriple", "amdgcn"]).succeeds();
}

#[test]
fn a_gpu_that_the_file_overrules_is_not_ignored_in_silence() {
    let (folder, gemm) = (Folder::new(), kernel("gemm-gfx942.mir"));
    let with = |gpu| folder.run(&[&gemm, "--strategy", "source", "--mcpu", gpu]);
    assert_eq!(with("gfx942").succeeds().err, "");
    assert_contains(&with("gfx1100").succeeds().err, &["warning", "`gemm`", "gfx942"]);
    with("gfx4242").fails_with(&["unknown GPU", "gfx4242"]);
}

#[test]
fn one_bad_file_does_not_stop_the_rest() {
    let folder = Folder::new();
    folder.write("empty.mir", "");
    let run = folder.schedule("empty.mir k.mir --out-dir out --json");
    let run = run.fails_with(&["empty.mir:1:1", "1 of 2 files"]);
    assert_contains(&run.out, &[r#""error": "empty.mir:1:1: the file is empty""#, r#""copy""#]);
    assert!(folder.path("out/k.mir").exists() && !folder.path("out/empty.mir").exists());
}

#[test]
fn outputs_that_cannot_be_told_apart_are_refused_before_any_work() {
    let folder = Folder::new();
    folder.write("other/k.mir", copier("other", 2));
    folder
        .schedule("k.mir other/k.mir --out-dir out")
        .misused_with(&["both be written to out/k.mir"]);
    folder.schedule("k.mir other/k.mir -o out").misused_with(&["--out-dir"]);
    folder.schedule("k.ll k.bc --out-dir out").misused_with(&["both be written to out/k.s"]);
    folder.schedule("k.ll -o k.ll").misused_with(&["cannot be written as LLVM IR"]);
    assert_eq!(folder.names(), ["k.mir", "other"]);
}

#[test]
fn a_command_after_an_option_is_not_taken_for_a_file() {
    let folder = Folder::new();
    for words in ["explain k.mir", "-v explain k.mir --sgprs", "-vj 1 --log dag explain k.mir"] {
        assert_contains(&folder.schedule(words).succeeds().out, &["As written:"]);
    }
    folder.schedule("--with-llc explain k.mir").misused_with(&["--with-llc"]);
}

#[test]
fn a_misspelt_command_is_corrected_before_any_work() {
    let folder = Folder::new();
    folder.run(&["explian", "k.mir", "--scheduled"]).misused_with(&["'explain'"]);
    folder.schedule("region k.mir").misused_with(&["'regions'"]);
    folder.schedule("region.mir").fails_with(&["cannot read"]);
    folder.write("region", copier("copy", 1));
    folder.schedule("region k.mir").succeeds();
}

#[test]
fn a_missing_llc_is_named() {
    let folder = Folder::new();
    Run::of(folder.for_gfx906("k.mir -o k.s").env("PATH", folder.path("")))
        .fails_with(&["`llc-22`", "--llc PATH"]);
    folder.schedule("k.mir -o k.s --llc ./absent").fails_with(&["cannot run ./absent"]);
    assert_eq!(folder.names(), ["k.mir"]);
}

#[test]
fn colour_comes_only_from_us_and_only_when_wanted() {
    let folder = Folder::new();
    folder.write("k.mir", copier("copy", 1).replace("vreg_64 = COPY", "odd = COPY \x1b[2J"));
    let errors = |variables: &[&str]| {
        let mut command = folder.command(PROGRAM, &["k.mir", "--mcpu", "gfx906"]);
        Run::of(command.envs(variables.iter().map(|name| (name, "1")))).fails_with(&["k.mir:7"]).err
    };
    let coloured = errors(&["CLICOLOR_FORCE"]);
    assert!(coloured.contains("\x1b[") && !coloured.contains("\x1b[2J"));
    assert!(!errors(&["CLICOLOR_FORCE", "NO_COLOR"]).contains('\x1b'));
    assert!(!errors(&[]).contains('\x1b'));
}
