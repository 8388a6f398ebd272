//! Decision logs.

use std::collections::HashSet;

use serde_json::Value;

use crate::support::{Folder, Run, assert_contains, copier};

#[test]
fn each_pick_names_its_place_under_parallel_work() {
    let folder = Folder::new();
    let functions =
        |file: &str| (0..20).map(|n| copier(&format!("{file}{n}"), 30 + n)).collect::<String>();
    folder.write("a", functions("a"));
    folder.write("b", format!("# moves every line\n{}", functions("b")));
    let texts = ["a", "b"].map(|name| folder.read(name));
    let lines = texts.each_ref().map(|text| text.lines().collect::<Vec<_>>());
    let run = folder.schedule("a b --jobs 2 --strategy list --log log.jsonl").succeeds();
    assert_eq!(run.err, "");

    let mut seen = HashSet::new();
    let log = folder.read("log.jsonl");
    let events = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    for pick in events.filter(|event| event["message"] == "pick") {
        let [file, function, text] =
            ["file", "function", "text"].map(|key| pick[key].as_str().unwrap());
        let line = lines[usize::from(file == "b")][pick["line"].as_u64().unwrap() as usize - 1];
        assert!(function.starts_with(file) && line.trim() == text, "{pick}");
        assert!(pick["region"] == 0 && pick["strategy"].is_string(), "{pick}");
        seen.insert(function.to_owned());
    }
    assert_eq!(seen.len(), 40);
}

#[test]
fn verbosity_and_rust_log_choose_what_is_shown() {
    let folder = Folder::new();
    let shown = |words: &str, filter: &str| {
        let words = format!("k.mir --strategy list {words}");
        Run::of(folder.for_gfx906(words.trim_end()).env("RUST_LOG", filter)).succeeds().err
    };
    let decisions = shown("-v", "");
    assert_contains(&decisions, &[r#"file="k.mir" function="copy""#, "kept=true"]);
    assert!(!decisions.contains("pick:"));
    assert_eq!(shown("", "debug"), decisions);
    assert_contains(&shown("", "wavesched_heuristics=trace"), &["pick:", "GLOBAL_LOAD_DWORDX4"]);
    assert_eq!(shown("", "another_program=trace"), "");
    assert_contains(&shown("", "a=b=c"), &["RUST_LOG is ignored"]);
}

#[test]
fn a_log_replaces_only_a_log() {
    let folder = Folder::new();
    folder.write("first.mir", "---");
    folder.schedule("--log first.mir k.mir").fails_with(&["first.mir", "not a log"]);
    assert_eq!(folder.read("first.mir"), "---");
    folder.schedule("--log log.jsonl k.mir").succeeds();
    let first = folder.read("log.jsonl");
    folder.schedule("--log log.jsonl k.mir").succeeds();
    assert_eq!(folder.read("log.jsonl"), first);
}

#[test]
fn a_recomputed_value_is_named_by_its_instruction() {
    let folder = Folder::new();
    let values = (0..70).map(|n| format!("    %{n}:vgpr_32 = V_MOV_B32_e32 {n}, implicit $exec\n"));
    let reads = (0..70).map(|n| format!("    S_NOP 0, implicit %{n}\n"));
    let (values, reads): (String, String) = (values.collect(), reads.collect());
    folder.write("k.mir", format!("name: k\nbody: |\n  bb.0:\n{values}  bb.1:\n{reads}"));
    let shown = folder.schedule("k.mir -v").succeeds().err;
    let event = shown.lines().find(|line| line.contains("recompute:")).unwrap();
    assert_contains(event, &["function=\"k\"", "line=", "V_MOV_B32_e32"]);
}
