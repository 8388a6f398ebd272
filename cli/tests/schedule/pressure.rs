//! `pressure`, `check` and the two passes.

use serde_json::{Value, json};

use crate::support::{Folder, Run, assert_contains, copier};

fn run(folder: &Folder, words: &str) -> Run {
    folder.run(&words.split(' ').chain(["--mcpu", "gfx906"]).collect::<Vec<_>>())
}

#[test]
fn the_report_has_the_same_figures_as_text_and_as_json() {
    let folder = Folder::new();
    for (flag, peak) in [("", 162), (" --downward", 164)] {
        let text = run(&folder, &format!("pressure k.mir{flag}")).succeeds().out;
        assert_contains(&text, &[&format!("    0     {peak}    %v39:vreg_128 = GLOBAL_LOAD")]);
        let out = run(&folder, &format!("pressure k.mir --json{flag}")).succeeds().out;
        let report: Value = serde_json::from_str(&out).unwrap();
        let row = &report[0]["blocks"][0]["instructions"][41];
        assert_eq!(row["at"], json!({"sgprs": 0, "vgprs": peak, "agprs": 0}));
        assert_eq!(row["line"], 48);
    }
}

#[test]
fn check_passes_our_schedule_and_names_a_broken_one() {
    let folder = Folder::new();
    folder.schedule("k.mir -o out.mir").succeeds();
    assert_contains(&run(&folder, "check k.mir out.mir").succeeds().out, &["copy: legal"]);

    let text = folder.read("k.mir");
    let mut lines: Vec<_> = text.lines().collect();
    lines.swap(6, 8);
    folder.write("bad.mir", lines.join("\n"));
    run(&folder, "check k.mir bad.mir").fails_with(&[
        "bad.mir: not a legal schedule of k.mir",
        "[1] needs %from from [2]",
        "[2] line 7 before, line 9 after: %from:vreg_64 = COPY",
    ]);
}

#[test]
fn each_pass_writes_its_file_and_says_what_it_did() {
    let folder = Folder::new();
    let body = "    undef %0.sub2_sub3:vreg_128 = IMPLICIT_DEF
    %1:vgpr_32 = GLOBAL_LOAD_DWORD %0.sub2_sub3, 0, 0, implicit $exec
    %2:vgpr_32 = GLOBAL_LOAD_DWORD %0.sub2_sub3, 4, 0, implicit $exec\n";
    folder.write("f.mir", format!("name: f\nbody: |\n  bb.0:\n{body}"));
    let shrunk = run(&folder, "rewrite-partial-regs f.mir -o f.mir").succeeds();
    assert_eq!(shrunk.err, "f: registers shrunk: 1\n");
    let formed = run(&folder, "form-clauses f.mir -o -").succeeds();
    assert_eq!(formed.err, "f: clauses formed: 1\n");
    assert_contains(&formed.out, &["    %3:vreg_64 = IMPLICIT_DEF\n", "$exec\n    KILL %3\n"]);
}

#[test]
fn a_pass_changes_only_the_function_that_is_named() {
    let folder = Folder::new();
    let [first, second] = ["first", "second"].map(|name| copier(name, 4));
    folder.write("k.mir", first.clone() + &second);
    let words = ["form-clauses", "k.mir", "--mcpu", "gfx906", "-o", "-", "--function"];
    let run = folder.run(&[&words[..], &["second"]].concat()).succeeds();
    assert_contains(run.out.strip_prefix(&first).unwrap(), &["KILL"]);
    assert!(!run.err.contains("first"));
    folder.run(&[&words[..], &["third"]].concat()).fails_with(&["no function `third`"]);
}

#[test]
fn check_looks_only_at_the_function_that_is_named() {
    let folder = Folder::new();
    folder.write("k.mir", copier("first", 4) + &copier("second", 4) + &copier("third", 1));
    folder.write("new.mir", copier("second", 4) + &copier("first", 3));
    let out = run(&folder, "check k.mir new.mir --function second").succeeds().out;
    assert_eq!(out, "second: legal; instructions moved: 0, values recomputed: 0\n");
    run(&folder, "check k.mir new.mir --function first").fails_with(&["not a legal schedule"]);
    run(&folder, "check k.mir new.mir --function third").fails_with(&["new.mir: there is no"]);
}

#[test]
fn control_characters_of_the_input_are_spelled_out() {
    let folder = Folder::new();
    let body = "  bb.0:\n    INLINEASM &\"\u{1b}[2J\u{9b}\", 1\n    S_ENDPGM 0\n";
    folder.write("k.mir", format!("name: 'k\u{1b}[31m'\nbody: |\n{body}"));
    let out = folder.run(&["pressure", "k.mir", "--mcpu", "gfx906"]).succeeds().out;
    assert!(out.contains("\\u{1b}[2J") && !out.contains(['\u{1b}', '\u{9b}']), "{out:?}");
}
