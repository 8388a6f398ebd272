//! Holds the trackers and the passes against llc itself, on generated MIR.

use std::collections::HashMap;
use std::io::Write;
use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use wavesched::pressure::Direction;

use crate::generated::module;
use crate::report::report;
use crate::run;

const GPU: &str = "gfx908";

/// The standard output and standard error of llc.
fn llc(text: &str, flags: &[&str]) -> (String, String) {
    let mut file = tempfile::Builder::new().suffix(".mir").tempfile().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    let output = Command::new("llc-22")
        .args(["-mtriple=amdgcn-amd-amdhsa", "-mcpu", GPU, "-o", "-", "--disable-symbolication"])
        .args(flags)
        .arg(file.path())
        .output()
        .unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "llc-22 failed: {err}");
    (out, err)
}

/// The figures and masks of a report. llc has other names for the webs that it splits off.
fn figures(report: &str) -> Vec<String> {
    let row = |line: &str| {
        let words: Vec<&str> = line.split_whitespace().collect();
        match words[..] {
            [label, ref set @ ..] if label.starts_with("Live-") || label == "mis" => {
                let mut masks: Vec<_> =
                    set.iter().filter_map(|reg| reg.split(':').nth(1)).collect();
                masks.sort_unstable();
                Some(format!("{label} {masks:?}"))
            }
            [sgprs, vgprs, ..] if sgprs.parse::<u32>().is_ok() => Some(format!("{sgprs} {vgprs}")),
            _ => None,
        }
    };
    report.lines().filter_map(row).collect()
}

/// The bodies that llc has printed, with each function's registers numbered by first mention.
/// `dead` flags go, since llc leaves stale ones above a `KILL`.
fn bodies(printed: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for body in printed.split("\nbody:").skip(1) {
        let mut numbers = HashMap::new();
        for line in body.lines().take_while(|&line| line != "...") {
            let renumbered = line.split('%').map(|part| {
                let (name, rest) =
                    part.split_at(part.find(|c: char| !c.is_ascii_digit()).unwrap_or(part.len()));
                let next = numbers.len();
                if name.is_empty() {
                    part.to_owned()
                } else {
                    format!("{}{rest}", numbers.entry(name).or_insert(next))
                }
            });
            lines.push(renumbered.collect::<Vec<_>>().join("%").replace("dead ", ""));
        }
    }
    lines
}

fn same(ours: &[String], theirs: &[String]) -> Result<(), TestCaseError> {
    for (row, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
        prop_assert_eq!(ours, theirs, "row {}", row);
    }
    prop_assert_eq!(ours.len(), theirs.len());
    prop_assert!(!ours.is_empty());
    Ok(())
}

fn same_as_pass(text: &str, ours: &str, pass: &str) -> Result<(), TestCaseError> {
    let (theirs, _) = llc(text, &["-run-pass", pass]);
    same(&bodies(&llc(ours, &["-run-pass=none"]).0), &bodies(&theirs))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(22),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    #[ignore = "needs llc-22"]
    fn both_trackers_give_the_figures_of_llc(text in module(60)) {
        for (direction, flag) in [(Direction::Upward, "false"), (Direction::Downward, "true")] {
            let flag = format!("-amdgpu-print-rp-downward={flag}");
            let (_, theirs) = llc(&text, &["-run-pass=amdgpu-print-rp", &flag]);
            same(&figures(&report(&text, GPU, direction)), &figures(&theirs))?;
        }
    }

    #[test]
    #[ignore = "needs llc-22"]
    fn clauses_are_those_of_llc(text in module(60)) {
        same_as_pass(&text, &run(wavesched::form_clauses, &text, GPU), "si-form-memory-clauses")?;
    }

    #[test]
    #[ignore = "needs llc-22"]
    fn partial_registers_are_those_of_llc(text in module(60)) {
        let ours = run(wavesched::rewrite_partial_regs, &text, GPU);
        same_as_pass(&text, &ours, "rewrite-partial-reg-uses")?;
    }
}
