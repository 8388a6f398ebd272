//! `explain`.

use serde_json::{Value, json};

use crate::KERNELS;
use crate::support::{Folder, Run, assert_contains, copier, data};

fn explain(folder: &Folder, options: &str) -> Value {
    folder.json(format!("explain k.mir {options}").trim_end())["functions"][0].take()
}

/// [`copier`] as a kernel with these attributes.
fn kernel_with(attributes: &str, values: usize) -> Folder {
    let folder = Folder::new();
    let ir = format!("--- |\n  define amdgpu_kernel void @k() {attributes} {{ ret void }}\n...\n");
    folder.write("k.mir", ir + &copier("k", values));
    folder
}

#[test]
fn each_limit_is_named_with_the_way_to_the_next_wave() {
    let says = |folder: Folder, parts: &[&str]| {
        assert_contains(&folder.subcommand("explain k.mir").succeeds().out, parts);
    };
    let small = r#""amdgpu-flat-work-group-size"="64,64""#;
    says(kernel_with(small, 20), &["3 waves, limited by VGPRs", "4 waves need at most 64 VGPRs"]);
    says(
        Folder::with_kernel("gemm-gfx942.mir"),
        &["3 waves, limited by LDS", "4 waves need at most 16384 bytes of LDS (4096 fewer)."],
    );
    says(
        kernel_with(r#""amdgpu-flat-work-group-size"="1024,1024""#, 1),
        &["8 waves, limited by work-group size", "9 waves need another work-group size."],
    );
    says(
        kernel_with(&format!(r#"{small} "amdgpu-waves-per-eu"="1,2""#), 1),
        &["2 waves, limited by attribute", "3 waves need a higher maximum in amdgpu-waves-per-eu."],
    );
    says(kernel_with(small, 1), &["10 waves, the most that the hardware runs."]);
    says(kernel_with("", 20), &["it may use 64, so that its largest work-group fits"]);
    says(kernel_with(r#""amdgpu-num-vgpr"="40""#, 20), &["it may use 40, by amdgpu-num-vgpr"]);
}

#[test]
fn what_no_order_removes_is_told_from_what_one_could() {
    let peak = explain(&Folder::new(), "")["peak"].take();
    // The last load leaves only the address to store to. Any order holds that and one value.
    let figures = ["live", "through", "least"].map(|key| &peak[key]);
    assert_eq!(json!(figures), json!([40 * 4 + 2, 0, 6]));
    let loads = &peak["groups"][0];
    assert_eq!((&loads["opcode"], &loads["live"]), (&json!("GLOBAL_LOAD_DWORDX4"), &json!(160)));
    let holds = loads["values"].as_array().unwrap().iter().map(|value| &value["hold"]);
    assert_eq!(holds.filter(|&hold| hold == "movable").count(), 39);
}

#[test]
fn an_accumulator_stays_through_its_loop() {
    let peak = explain(&Folder::with_kernel("gemm-gfx942.mir"), "")["peak"].take();
    let sums = &peak["groups"][0];
    assert_contains(sums["opcode"].as_str().unwrap(), &["V_MFMA"]);
    assert_eq!(sums["live"], 64);
    assert!(sums["values"].as_array().unwrap().iter().all(|value| value["hold"] == "through"));
}

#[test]
fn values_have_source_lines_where_there_is_debug_information() {
    let text = Folder::with_kernel("nbody-gfx1100.mir").subcommand("explain k.mir").succeeds().out;
    let loads = text.lines().find(|line| line.starts_with("  DS_READ_B128")).unwrap();
    assert_contains(loads, &["nbody.hip:44"]);
}

#[test]
fn the_values_add_up_and_no_schedule_beats_the_lower_bound() {
    for kernel in KERNELS {
        for options in ["--strategy min-reg", "--strategy min-reg --scheduled --sgprs"] {
            let peak = explain(&Folder::with_kernel(kernel), options)["peak"].take();
            let number = |value: &Value| value.as_u64().unwrap();
            let groups = peak["groups"].as_array().unwrap().iter();
            assert_eq!(groups.map(|group| number(&group["live"])).sum::<u64>(), peak["occupied"]);
            let rising = ["through", "least", "live_in_other_order"].map(|key| number(&peak[key]));
            assert!(rising.is_sorted(), "{kernel}: {rising:?}");
        }
    }
}

/// The first number that llc prints after `label`.
fn by_llc(folder: &Folder, label: &str) -> u64 {
    folder.run(&["k.mir", "--strategy", "source", "-o", "k.s"]).succeeds();
    let assembly = folder.read("k.s");
    assembly.split_once(label).unwrap().1.lines().next().unwrap().parse().unwrap()
}

#[test]
#[ignore = "needs llc-22"]
fn waves_and_peak_are_those_of_llc() {
    for kernel in ["conv-gfx906.mir", "gemm-gfx942.mir", "keccak-gfx1030.mir"] {
        let folder = Folder::with_kernel(kernel);
        let told = explain(&folder, "");
        assert_eq!(told["before"]["waves"], by_llc(&folder, "; Occupancy: "), "{kernel}");
        assert_eq!(told["before"]["spilled_vgprs"] == 0, by_llc(&folder, "; ScratchSize: ") == 0);

        folder.run(&["k.mir", "--strategy", "source", "-o", "same.mir"]).succeeds();
        let flags = ["-run-pass=amdgpu-print-rp", "-filetype=null", "same.mir"];
        let printed = Run::of(&mut folder.command("llc-22", &flags)).succeeds().err;
        let vgprs = printed.lines().filter_map(|line| {
            let mut numbers = line.split_whitespace().map_while(|word| word.parse::<u64>().ok());
            numbers.nth(1)
        });
        assert_eq!(told["peak"]["live"], vgprs.max().unwrap(), "{kernel}");
    }
}

#[test]
#[ignore = "needs llc-22"]
fn llc_gives_the_next_wave_at_exactly_the_lds_that_is_named() {
    let folder = Folder::with_kernel("fft-gfx90a.mir");
    let need = explain(&folder, "")["before"]["next_wave"][0].take();
    let (text, most) = (folder.read("k.mir"), need["at_most"].as_u64().unwrap());
    // The hardware hands out LDS in blocks of 512 bytes, and llc counts single bytes.
    for (bytes, waves) in [(most, 3), (most + 512, 2)] {
        let resized = text
            .replace("ldsSize:         32768", &format!("ldsSize: {bytes}"))
            .replace(r#"lds-size"="32768""#, &format!(r#"lds-size"="{bytes}""#));
        folder.write("k.mir", resized.replace("occupancy:       2", "occupancy: 0"));
        assert_eq!(by_llc(&folder, "; Occupancy: "), waves, "with {bytes} bytes");
    }
}

#[test]
fn the_summary_has_the_sums_of_the_table() {
    // Each of 64 results could be written later, but all are live at the region's end.
    let run = Folder::with_kernel("conv-gfx906.mir").subcommand("explain k.mir --region 3");
    let parts = [" 2  through:", " 1  forced:", " 63  movable:", "below 66: reordering can only"];
    assert_contains(&run.succeeds().out, &parts);
}

#[test]
fn spills_are_spoken_of_only_where_they_are_forecast() {
    let values = (0..70).map(|n| format!("    %{n}:vgpr_32 = V_MOV_B32_e32 7, implicit $exec\n"));
    let reads = (0..70).map(|n| format!("    S_NOP 0, implicit %{n}\n"));
    let (values, reads): (String, String) = (values.collect(), reads.collect());
    let folder = Folder::new();
    folder.write("k.mir", format!("name: k\nbody: |\n  bb.0:\n{values}  bb.1:\n{reads}"));
    let says = |gpu| folder.run(&["explain", "k.mir", "--mcpu", gpu]).succeeds().out;
    assert_contains(&says("gfx906"), &["It spills about", "cannot end the spills"]);
    // Its free AGPRs take what does not fit.
    let parked = says("gfx908");
    assert_contains(&parked, &["It may use 64, but the allocator"]);
    assert!(!parked.contains("the spills"), "{parked}");
}

#[test]
#[ignore = "needs llc-22"]
fn the_lines_given_for_llvm_ir_can_be_looked_up() {
    let folder = Folder::new();
    std::fs::copy(data("sum.ll"), folder.path("k.ll")).unwrap();
    let note = folder.subcommand("regions k.ll").succeeds().err;
    let words = note.split('`').nth(1).unwrap().strip_prefix("schedule-region ").unwrap();
    let mir = folder.subcommand(words).succeeds().out;
    let peak = folder.json("explain k.ll")["functions"][0]["peak"].take();
    let line = mir.lines().nth(peak["line"].as_u64().unwrap() as usize - 1).unwrap();
    assert_eq!(line.trim(), peak["text"]);
}

#[test]
fn code_from_a_header_has_the_line_of_its_call() {
    let ir = r#"--- |
  define amdgpu_kernel void @k() { ret void }
  !0 = distinct !DICompileUnit(language: DW_LANG_C_plus_plus_14, file: !1)
  !1 = !DIFile(filename: "mine.hip", directory: "/")
  !2 = !DIFile(filename: "library.h", directory: "/")
  !3 = distinct !DISubprogram(name: "k", scope: !1, file: !1, unit: !0)
  !4 = distinct !DISubprogram(name: "step", scope: !1, file: !1, unit: !0)
  !5 = distinct !DISubprogram(name: "fetch", scope: !2, file: !2, unit: !0)
  !6 = distinct !DILocation(line: 30, column: 1, scope: !3)
  !7 = distinct !DILocation(line: 20, column: 1, scope: !4, inlinedAt: !6)
  !8 = !DILocation(line: 10, column: 1, scope: !5, inlinedAt: !7)
  !9 = !DILocation(line: 40, column: 1, scope: !5, inlinedAt: !9)
...
"#;
    let nested = "!DILocation(line: 10, scope: !5, inlinedAt: !DILocation(line: 31, scope: !3))";
    for (location, source) in
        [("!8", "mine.hip:20"), (nested, "mine.hip:31"), ("!9", "library.h:40")]
    {
        let located = format!("$exec, debug-location {location} :: (deref");
        let folder = Folder::new();
        folder.write("k.mir", ir.to_owned() + &copier("k", 9).replace("$exec :: (deref", &located));
        assert_eq!(explain(&folder, "")["peak"]["groups"][0]["source"], source);
    }
}

#[test]
fn functions_go_by_their_names_in_the_source() {
    let folder = Folder::new();
    folder.write("k.mir", copier("_Z4copyILi2EEvPf", 2) + &copier("_Z4copyILi3EEvPf", 3));
    let text = folder.subcommand("explain k.mir --function copy<3>").succeeds().out;
    assert!(text.starts_with("copy<3>(float*) (gfx906") && !text.contains("copy<2>"), "{text}");
    assert_eq!(
        folder.json("regions k.mir --function copy")["functions"][1]["name"],
        "_Z4copyILi3EEvPf"
    );
    folder.subcommand("explain k.mir --function cop").fails_with(&["has copy<2>, copy<3>"]);
}

#[test]
fn the_change_that_ends_the_spills_is_named_and_does_so() {
    // Twenty values of four registers are live together in any order.
    let with = |attributes: &str| {
        let folder = kernel_with(attributes, 20);
        let text = folder.read("k.mir");
        folder.write(
            "k.mir",
            text.replace("dereferenceable invariant", "volatile")
                .replace("(store", "(volatile store"),
        );
        folder
    };
    let size = |most| format!(r#""amdgpu-flat-work-group-size"="1,{most}""#);
    let waves = |fewest| format!(r#"{} "amdgpu-waves-per-eu"="{fewest}""#, size(256));
    for (attributes, advice, followed) in [
        (size(1024), "__launch_bounds__(512)", size(512)),
        (size(1024) + r#" "amdgpu-waves-per-eu"="4,10""#, "__launch_bounds__(512)", size(512)),
        (waves(5), "Ask for only 3 waves", waves(3)),
        (size(256) + r#" "amdgpu-num-vgpr"="40""#, "Remove amdgpu_num_vgpr", size(256)),
    ] {
        let text = with(&attributes).subcommand("explain k.mir").succeeds().out;
        assert_contains(&text, &[advice, "That gives no spills in place of"]);
        let (told, real) = (explain(&with(&attributes), ""), explain(&with(&followed), ""));
        assert_eq!(
            (told["remedies"].as_array().unwrap().len(), &real["remedies"]),
            (1, &json!([]))
        );
        for key in ["waves", "vgprs", "spilled_vgprs", "cycles"] {
            assert_eq!(told["remedies"][0]["after"][key], real["after"][key], "{attributes}");
        }
    }
}
