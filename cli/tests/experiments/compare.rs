//! `compare`.

use serde_json::{Value, json};

use crate::support::{Folder, assert_contains, copier};

#[test]
fn means_wins_and_regressions_follow_from_the_rows() {
    let folder = Folder::new();
    folder.write("set/small.mir", copier("small", 1));
    folder.write("set/deeper/large.mir", copier("large", 12));
    folder.write("set/notes.txt", "not a kernel");
    let all = folder.json("compare set -s min-reg,source");
    let rows = all["functions"].as_array().unwrap();
    assert_eq!(rows.iter().map(|row| &row["name"]).collect::<Vec<_>>(), ["large", "small"]);
    let ratio = |row: &Value, key: &str| {
        row["results"][1][key].as_f64().unwrap() / row["results"][0][key].as_f64().unwrap()
    };
    let summary = &all["summary"][0];
    for key in ["waves", "speed"] {
        let mean = (ratio(&rows[0], key) * ratio(&rows[1], key)).sqrt();
        assert!((summary[key].as_f64().unwrap() - mean).abs() < 1e-9, "{key}: {all:#}");
    }
    assert_eq!(json!([summary["more_waves"], summary["fewer_waves"]]), json!([0, 1]));
    assert_eq!(summary["worst_regressions"][0]["name"], "large");
    let text = folder.subcommand("compare set -s min-reg,source").succeeds().out;
    assert_contains(&text, &["Against min-reg", "Worst regressions", "10 -> 4"]);
}

#[test]
fn a_contender_gives_what_the_main_command_gives_with_its_settings() {
    let folder = Folder::with_kernel("attention-gfx1201.mir");
    let all = folder.json("compare k.mir -s auto,fast+occupancy+no-remat -j2");
    let alone = folder.schedule("k.mir --effort fast --objective occupancy --no-remat --json");
    let (after, results) = (&alone.functions()[0]["after"], &all["functions"][0]["results"]);
    for key in ["waves", "vgprs", "cycles"] {
        assert_eq!(results[1][key], after[key]);
    }
    assert_ne!(results[0]["waves"], results[1]["waves"]);
    assert_eq!(all, folder.json("compare k.mir -s auto,fast+occupancy+no-remat -j1"));
    assert_contains(
        &folder.subcommand("compare k.mir -s auto,quick").err,
        &["`quick` is not one of"],
    );
}

#[test]
fn one_bad_file_does_not_stop_the_rest() {
    let folder = Folder::new();
    folder.write("bad.mir", "");
    folder.write("empty/notes.txt", "");
    let run = folder.subcommand("compare bad.mir gone.mir empty k.mir");
    let run = run.fails_with(&["bad.mir:", "gone.mir:", "empty: this folder", "3 of 4 files"]);
    assert_contains(&run.out, &["copy (gfx906, k.mir)", "Against source"]);
    folder
        .subcommand("compare k.mir --function nope")
        .fails_with(&["no file has a function `nope`"]);
}

#[test]
fn names_in_csv_stay_text() {
    let csv =
        Folder::with_odd_name().subcommand("compare k.mir -s source,auto --csv").succeeds().out;
    let name = r#""'=1+1,""\N&lt;</script><img src=x onerror=alert(1)>""#;
    assert_contains(&csv, &[&format!("\n\"k.mir\",{name},\"gfx906\",\"auto\",")]);
    assert_eq!(csv.lines().count(), 3);
}

#[test]
#[ignore = "needs llc-22"]
fn with_llc_the_figures_are_the_allocators() {
    let folder = Folder::with_kernel("conv-gfx906.mir");
    let all = folder.json("compare k.mir -s auto,auto+with-llc --with-llc");
    let results = all["functions"][0]["results"].as_array().unwrap();
    assert_eq!((&all["baseline"], results.len()), (&json!("llvm:default"), 8));
    let real = &folder.schedule("k.mir -o k.s --json").functions()[0]["compiled"];
    for key in ["waves", "vgprs", "sgprs", "spilled_vgprs"] {
        assert_eq!(
            [&results[0][key], &results[6][key]],
            [&real["llvm"][key], &real["wavesched"][key]]
        );
    }
    let judged = &folder.schedule("k.mir --with-llc --json").functions()[0]["after"];
    assert_eq!(results[7]["cycles"], judged["cycles"]);
}
