//! `regions`, `extract` and `dag`.

use serde_json::{Value, json};

use crate::KERNELS;
use crate::support::{Folder, Run, assert_contains, copier, data};

/// A loop that overwrites a value it has read, with a half-dead pair, a stack slot, a global and a
/// bundle. `%kept` only passes through it.
const LOOP: &str = "\
--- |
  @table = addrspace(3) global [4 x i32] poison
  define void @\"odd name\"() {
    %slot = alloca i32, addrspace(5)
    ret void
  }
...
---
name: odd name
tracksRegLiveness: true
registers:
  - { id: 7, class: vgpr_32 }
stack:
  - { id: 0, name: slot, size: 4, alignment: 4 }
body: |
  bb.0:
    liveins: $vgpr0
    %kept:vreg_128 = IMPLICIT_DEF
    %pair:vreg_64 = IMPLICIT_DEF
    %7 = COPY $vgpr0
    $m0 = S_MOV_B32 -1
  bb.1:
    liveins: $m0
    %old:vgpr_32 = V_ADD_U32_e32 1, %7, implicit $exec
    %pair.sub1 = V_MOV_B32_e32 %stack.0.slot, implicit $exec
    BUNDLE implicit %old, implicit $exec {
      S_NOP 0, implicit %old
    }
    %7 = DS_READ_B32 %pair.sub1, 0, 0, implicit $m0, implicit $exec :: (load (s32) from @table, addrspace 3)
    %at:vgpr_32 = V_MOV_B32_e32 target-flags(amdgpu-abs32-lo) @table, implicit $exec
    S_CBRANCH_EXECNZ %bb.1, implicit $exec
  bb.2:
    S_ENDPGM 0, implicit %kept.sub1_sub2, implicit %at
...
";

fn regions(folder: &Folder, words: &str) -> Vec<Value> {
    folder.json(&format!("regions {words}"))["functions"][0]["regions"].as_array().unwrap().clone()
}

fn with_loop() -> Folder {
    let folder = Folder::new();
    folder.write("k.mir", LOOP);
    folder
}

/// Extracts each region of each test kernel to `part.mir`, and calls `check` with its row.
fn for_each_extract(check: impl Fn(&Folder, &Value)) {
    for folder in KERNELS.map(Folder::with_kernel).into_iter().chain([with_loop()]) {
        for region in regions(&folder, "k.mir") {
            let words = format!("extract k.mir --region {} -o part.mir", region["region"]);
            folder.subcommand(&words).succeeds();
            check(&folder, &region);
        }
    }
}

fn verify(folder: &Folder) {
    let flags = ["-run-pass=machine-scheduler", "-verify-machineinstrs", "part.mir", "-o", "-"];
    Run::of(&mut folder.command("llc-22", &flags)).succeeds();
}

#[test]
fn regions_have_their_size_depth_and_pressure() {
    let rows = regions(&with_loop(), "k.mir --region 1");
    let found = ["block", "line", "instructions", "loop_depth", "vgprs"].map(|key| &rows[0][key]);
    assert_eq!((rows.len(), json!(found)), (1, json!(["bb.1", 24, 5, 1, 4])));
}

#[test]
fn only_regions_that_cost_waves_are_marked() {
    let marked = |kernel| {
        let all = regions(&Folder::with_kernel(kernel), "k.mir").into_iter();
        all.filter(|row| row["sets_occupancy"] == true)
            .map(|row| row["region"].clone())
            .collect::<Value>()
    };
    assert_eq!(marked("conv-gfx906.mir"), json!([6]));
    assert_eq!(marked("gemm-gfx942.mir"), json!([]), "LDS sets its occupancy");
}

#[test]
fn an_extract_is_one_region_with_the_same_pressure_and_dependences() {
    let edges = |dot: Run| {
        dot.succeeds()
            .out
            .lines()
            .filter(|line| {
                line.contains(" -> ") && !line.contains("anti") && !line.contains("output")
            })
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    for_each_extract(|folder, region| {
        let listed = folder.run(&["regions", "part.mir", "--json"]).succeeds().out;
        let parts = &serde_json::from_str::<Value>(&listed).unwrap()["functions"][0]["regions"];
        assert_eq!(parts.as_array().unwrap().len(), 1);
        for key in ["instructions", "vgprs", "agprs", "sgprs", "waves", "limiter"] {
            assert_eq!(parts[0][key], region[key], "{key} of {region}");
        }
        let whole = folder.subcommand(&format!("dag k.mir --region {}", region["region"]));
        assert_eq!(edges(folder.run(&["dag", "part.mir"])), edges(whole));
    });
}

#[test]
#[ignore = "needs llc-22"]
fn llc_verifies_each_extract() {
    for_each_extract(|folder, _| verify(folder));
}

#[test]
#[ignore = "needs llc-22"]
fn the_regions_around_a_call_get_whole_call_frames() {
    let folder = Folder::new();
    folder
        .run(&[&data("call.ll"), "--emit", "mir", "--strategy", "source", "-o", "k.mir"])
        .succeeds();
    let mut frames = 0;
    for function in folder.json("regions k.mir")["functions"].as_array().unwrap() {
        for region in 0..function["regions"].as_array().unwrap().len() {
            let name = function["name"].as_str().unwrap();
            folder
                .subcommand(&format!(
                    "extract k.mir --function {name} --region {region} -o part.mir"
                ))
                .succeeds();
            assert_eq!(regions(&folder, "part.mir").len(), 1);
            verify(&folder);
            frames += usize::from(folder.read("part.mir").contains("ADJCALLSTACKUP"));
        }
    }
    assert!(frames >= 2);
}

#[test]
fn a_choice_of_function_or_region_is_asked_for() {
    let folder = with_loop();
    folder
        .subcommand("dag k.mir")
        .fails_with(&["k.mir: choose one of 2 regions with `--region N`"]);
    folder.subcommand("extract k.mir --region 3").fails_with(&["there is no region 3"]);
    folder.write("two.mir", copier("a", 1) + &copier("b", 2));
    folder.subcommand("extract two.mir").fails_with(&["choose one of 2 functions"]);
    folder.write("uneven.mir", LOOP.split_once("...\n").unwrap().1.to_owned() + &copier("b", 2));
    folder.subcommand("regions uneven.mir --region 1").fails_with(&["`b` has 1", "--function odd"]);
    assert_contains(&folder.subcommand("extract two.mir --function b").succeeds().out, &["%v1"]);
}

#[test]
fn the_graph_has_kinds_latencies_and_the_critical_path() {
    let dot = with_loop().subcommand("dag k.mir --region 1").succeeds().out;
    let edge = |ends: &str| dot.lines().find(|line| line.contains(ends)).unwrap();
    assert_contains(edge("n0 -> n2"), &["data 4", "solid", "penwidth"]);
    assert_contains(edge("n2 -> n3"), &["barrier 4", "dotted", "penwidth"]);
    assert_contains(edge("n0 -> n3"), &["anti 4", "dashed"]);
    assert_eq!(dot.matches("penwidth").count(), 5, "three nodes and two edges: {dot}");
    assert_contains(&dot, &["latency 64", "takes 72 modelled cycles"]);
}

#[test]
#[ignore = "needs Graphviz"]
fn graphviz_draws_names_as_they_are() {
    let folder = Folder::with_odd_name();
    folder.subcommand("dag k.mir -o k.dot").succeeds();
    let drawn = Run::of(&mut folder.command("dot", &["-Tsvg", "k.dot"])).succeeds();
    assert_contains(&drawn.out, &[r"=1+1,&quot;\N&amp;lt;&lt;/script&gt;"]);
}

#[test]
fn a_view_of_a_file_does_not_replace_it() {
    let folder = Folder::new();
    let text = folder.read("k.mir");
    for command in ["dag", "extract", "report"] {
        let run = folder.run(&[command, "k.mir", "--mcpu", "gfx906", "-o", "./k.mir"]);
        run.fails_with(&["k.mir", "would replace"]);
        assert_eq!(folder.read("k.mir"), text);
    }
}
