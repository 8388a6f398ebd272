//! `report`, in a real browser.

use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use crate::ODD_NAME;
use crate::support::{Folder, Run, assert_contains, copier, data};

/// Opens the report of `k.mir` in Chromium, and returns what `visitor.js` saw.
fn visit(folder: &Folder, options: &str) -> Value {
    folder.subcommand(format!("report k.mir -o k.html {options}").trim_end()).succeeds();
    let page = folder.read("k.html") + "<script>" + include_str!("visitor.js") + "</script>";
    folder.write("k.html", page);
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
        --disable-background-networking --disable-component-update --window-size=1200,1000 \
        --enable-logging=stderr --dump-dom";
    let mut chromium = folder.command("chromium", &flags.split(' ').collect::<Vec<_>>());
    chromium.arg(format!("--user-data-dir={}", folder.path("profile").display()));
    // Chromium's sandbox does not work for root.
    chromium.args((folder.path("k.html").metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
    let run =
        Run::of(chromium.arg(format!("file://{}", folder.path("k.html").display()))).succeeds();
    let complaints: Vec<_> = run.err.lines().filter(|line| line.contains(":CONSOLE")).collect();
    assert!(complaints.is_empty(), "{complaints:#?}");
    let (_, seen) = run.out.rsplit_once(r#"<script type="text/plain">"#).unwrap();
    serde_json::from_str(seen.split_once("</script>").unwrap().0).unwrap()
}

#[test]
fn no_name_ends_the_element_that_holds_it() {
    let page = Folder::with_odd_name().subcommand("report k.mir -o -").succeeds().out;
    assert_eq!(page.matches("</script>").count(), 2);
    assert!(!page.contains("<img"));
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_plots_and_points_at_instructions() {
    let seen = visit(&Folder::with_odd_name(), "--strategy min-reg");
    let text = |key: &str| seen[key].as_str().unwrap();
    assert_eq!((text("name"), &seen["images"]), (ODD_NAME, &json!(0)));
    assert_eq!(seen["painted"], json!({"before": true, "after": true, "movable": true}));
    // The middle row of 83 is the last load.
    assert_contains(text("middle"), &["before: 162 live at line 48\n%v39:vreg_128", "after: "]);
    assert_contains(text("value"), &["4 live, defined at line", "GLOBAL_LOAD_DWORDX4"]);
    assert_contains(text("marked"), &["GLOBAL_STORE_DWORDX4 %to, %v20,"]);
    assert_contains(
        text("zoomed"),
        &["before: 86 live at line 68\nGLOBAL_STORE_DWORDX4 %to, %v19,"],
    );
    assert_contains(text("scalar"), &["before: 0 live"]);
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_of_a_long_function_stays_small_and_reaches_the_others() {
    let folder = Folder::new();
    folder.write("k.mir", copier("long", 10_000) + &copier("short", 2));
    let seen = visit(&folder, "--effort fast");
    assert!(seen["elements"].as_u64().unwrap() < 300, "{seen}");
    assert_contains(seen["marked"].as_str().unwrap(), &["GLOBAL_STORE_DWORDX4"]);
    assert_eq!([&seen["name"], &seen["last"]], ["long", "short"]);
}

#[test]
#[ignore = "needs llc-22 and Chromium"]
fn moves_between_blocks_are_named_and_marked() {
    let folder = Folder::new();
    folder.subcommand(&format!("{} --strategy source -o k.mir", data("guarded.ll"))).succeeds();
    let text = folder.subcommand("explain k.mir --scheduled").succeeds().out;
    assert_contains(&text, &["Moves:", "overlap-guards (", "guarded loads start together"]);
    assert_eq!(folder.json("explain k.mir --no-remat")["functions"][0]["transforms"], json!({}));
    visit(&folder, "");
    assert_contains(&folder.read("k.html"), &["overlap-guards (", r#"":"from bb."#]);
}
