//! What the options do, and what the summary says.

use std::fs;

use crate::support::{Folder, assert_contains, copier, instructions, kernel};

#[test]
fn without_an_output_only_the_table_is_printed() {
    let folder = Folder::new();
    let run = folder.run(&[&kernel("gemm-gfx942.mir")]).succeeds();
    assert_contains(&run.out, &["gemm (gfx942", "waves  limited by", "3  LDS", "forecasts"]);
    assert_eq!((run.err.as_str(), folder.names()), ("", vec!["k.mir".to_owned()]));
}

#[test]
fn the_output_is_a_reordering_with_the_waves_that_the_summary_promises() {
    let folder = Folder::new();
    let first = folder.schedule("k.mir -o out.mir --objective occupancy --json").functions();
    assert_eq!(
        (&first[0]["before"]["waves"], &first[0]["after"]["waves"]),
        (&4.into(), &10.into())
    );
    assert_eq!(first[0]["reason"], "more waves");

    let second = folder.schedule("out.mir --strategy source --json").functions();
    assert_eq!(second[0]["before"]["waves"], 10);
    let texts = ["k.mir", "out.mir"].map(|name| folder.read(name));
    let [mut before, mut after] = texts.each_ref().map(|text| instructions(text));
    assert_ne!(before, after);
    before.sort();
    after.sort();
    assert_eq!(before, after);
}

#[test]
fn a_second_run_is_forecast_to_be_no_worse_and_keeps_no_stale_hint() {
    let folder = Folder::new();
    let first = folder.run(&[&kernel("conv-gfx906.mir"), "-o", "1.mir", "--json"]).functions();
    let second = folder.run(&["1.mir", "--json"]).functions();
    assert!(second[0]["after"]["waves"].as_u64() >= first[0]["after"]["waves"].as_u64());

    let text = fs::read_to_string(kernel("gemm-gfx942.mir")).unwrap();
    let free = "class: vgpr_32, preferred-register: ''";
    folder.write("k.mir", text.replace(free, "class: vgpr_32, preferred-register: '$vgpr255'"));
    let hinted = |strategy| {
        let run = folder.run(&["k.mir", "--strategy", strategy, "-o", "-"]).succeeds();
        run.out.contains("$vgpr255")
    };
    assert!(hinted("source") && !hinted("auto"));
}

/// Schedules `text` as it is, and with a debug value at its top for each VGPR. Gives both summaries.
fn assert_early_debug_values_change_nothing(text: &str) -> [String; 2] {
    let folder = Folder::new();
    let body = text.find("\nbody:").unwrap();
    let (head, code) = text.split_at(body + text[body..].find("\n    %").unwrap());
    let values = code.lines().rev().filter_map(|line| line.trim().split_once(":vgpr_32 ="));
    let values = values.filter(|(name, _)| name.starts_with('%') && !name.contains(' '));
    let debug: String = values.map(|(name, _)| format!("\n    DBG_VALUE {name}, $noreg")).collect();

    let [plain, debugged] = [text, &[head, &debug, code].concat()].map(|text| {
        folder.write("k.mir", text);
        let run = folder.schedule("k.mir --effort max -o -").succeeds();
        let lines = run.out.split_once("\nbody:").unwrap().1.lines();
        (lines.filter(|line| !line.contains("DBG_VALUE")).collect::<String>(), run.err)
    });
    assert!(plain.0 == debugged.0);
    [plain.1, debugged.1]
}

#[test]
fn debug_values_that_come_before_their_writes_do_not_change_the_order() {
    let text = fs::read_to_string(kernel("conv-gfx906.mir")).unwrap();
    assert_early_debug_values_change_nothing(&text);
}

#[test]
fn debug_values_that_come_before_their_writes_do_not_change_what_is_recomputed() {
    let values = (0..70).map(|n| format!("    %{n}:vgpr_32 = V_MOV_B32_e32 {n}, implicit $exec\n"));
    let reads = (0..70).map(|n| format!("    S_NOP 0, implicit %{n}\n"));
    let (values, reads): (String, String) = (values.collect(), reads.collect());
    let text = format!("name: k\nbody: |\n  bb.0:\n{values}  bb.1:\n{reads}{reads}");
    for summary in assert_early_debug_values_change_nothing(&text) {
        assert_contains(&summary, &["recomputed"]);
    }
}

#[test]
fn standard_streams_carry_the_mir_and_the_table_steps_aside() {
    let folder = Folder::new();
    folder.schedule("k.mir -o out.mir").succeeds();
    for output in ["-", "/dev/stdout"] {
        let run = folder.schedule_from("k.mir", &format!("- -o {output}")).succeeds();
        assert_eq!(run.out, folder.read("out.mir"));
        assert_contains(&run.err, &["copy (gfx906, <stdin>)"]);
    }
}

#[test]
fn threads_do_not_change_the_results() {
    let folder = Folder::new();
    let entries = fs::read_dir(kernel("")).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> = entries.map(|name| name.into_string().unwrap()).collect();
    names.retain(|name| name.ends_with(".mir"));
    let mut inputs: Vec<_> = names.iter().map(|name| kernel(name)).collect();
    folder.write("many.mir", (0..40).map(|n| copier(&format!("f{n}"), 30 + n)).collect::<String>());
    names.push("many.mir".into());
    inputs.push("many.mir".into());

    let [one, two] = ["1", "2"].map(|jobs| {
        let options = ["--mcpu", "gfx906", "--jobs", jobs, "--out-dir", jobs];
        let args: Vec<&str> = inputs.iter().map(String::as_str).chain(options).collect();
        let table = folder.run(&args).succeeds().out;
        (table, names.iter().map(|name| folder.read(&format!("{jobs}/{name}"))).collect::<Vec<_>>())
    });
    assert!(one == two);
}

#[test]
fn only_the_selected_function_and_region_change() {
    let folder = Folder::new();
    let (first, second) = (copier("first", 40), copier("second", 40));
    folder.write("two.mir", format!("{first}{second}"));
    let run = folder.schedule("two.mir --function second -o -").succeeds();
    assert!(run.out.starts_with(&first) && !run.out.ends_with(&second));
    assert!(!run.err.contains("first"));

    let region_before = "    %x:sreg_32 = S_MOV_B32 0\n    $exec = S_MOV_B64 -1\n    %from";
    let split = first.replace("    %from", region_before);
    folder.write("split.mir", &split);
    assert_eq!(folder.schedule("split.mir --region 0 -o -").succeeds().out, split);
    assert_ne!(folder.schedule("split.mir --region 1 -o -").succeeds().out, split);

    folder
        .schedule("two.mir --function third")
        .fails_with(&["no function `third`", "first, second"]);
    folder.schedule("split.mir --region 2").fails_with(&["no region 2: `first` has 2"]);
}

#[test]
fn a_wave_count_out_of_reach_is_explained() {
    let run = Folder::new().run(&[&kernel("gemm-gfx942.mir"), "--waves", "8"]).succeeds();
    assert_contains(&run.out, &["8 waves are out of reach", "LDS"]);
}

#[test]
fn features_may_start_with_a_hyphen() {
    let folder = Folder::new();
    let waves = |features: &[&str]| {
        let args = [&["k.mir", "--mcpu", "gfx1100", "--json"], features].concat();
        folder.run(&args).functions()[0]["before"]["waves"].as_u64().unwrap()
    };
    let wave64 = waves(&["--mattr", "-real-true16", "--mattr=-wavefrontsize32,+wavefrontsize64"]);
    assert!(wave64 < waves(&[]));
}

#[test]
fn files_as_editors_save_them_get_the_same_schedule() {
    let folder = Folder::new();
    let clean = folder.read("k.mir");
    let expected = folder.schedule("k.mir -o -").succeeds().out;
    for variant in [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        clean.trim_end().to_owned(),
        clean.replace("\n  ", "\n     "),
        clean
            .replace("name: copy", "# über\nname: 'копия'")
            .replace("    %to:", "    ; é\n    %to:"),
    ] {
        folder.write("вариант.mir", variant);
        let run = folder.schedule("вариант.mir -o -").succeeds();
        assert_eq!(instructions(&run.out), instructions(&expected));
    }
}

#[test]
fn a_triton_dump_keeps_its_name_and_loses_its_trailer() {
    let folder = Folder::new();
    let ir = "--- |\n  target triple = \"amdgpu9.06-amd-amdhsa\"\n  \
              define amdgpu_kernel void @copy() {\n    ret void\n  }\n...\n";
    let mir = copier("copy", 40).replace("    S_ENDPGM", "    S_NOT_YET_INVENTED 1\n    S_ENDPGM");
    let trailer = "---\n========== SCHEDULING DAG ==========\nregion 0 0\nnode 0 %from COPY\n";
    folder.write("dump/copy_1f.txt", format!("{ir}{mir}{trailer}"));

    let run = folder.run(&["dump/copy_1f.txt", "--out-dir", "swapped"]).succeeds();
    assert_contains(
        &run.out,
        &["copy (gfx906", "Unknown opcodes, left in place: S_NOT_YET_INVENTED"],
    );
    let swapped = folder.read("swapped/copy_1f.txt");
    assert!(swapped.ends_with("    S_NOT_YET_INVENTED 1\n    S_ENDPGM 0\n...\n"), "{swapped}");
    assert_ne!(instructions(&swapped), instructions(&mir));
}

#[test]
fn help_has_examples_and_completions_have_the_choices() {
    let folder = Folder::new();
    assert_contains(&folder.run(&["--help"]).succeeds().out, &["Examples:", "k.ll -o k.s"]);
    let script = folder.run(&["completions", "bash"]).succeeds().out;
    assert_contains(&script, &["--out-dir", "max-occupancy", "--downward"]);
}
