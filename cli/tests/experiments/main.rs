//! The commands that explain and compare schedules, run as users run them.
#![cfg(unix)]

mod compare;
mod explain;
mod parts;
mod report;
#[allow(dead_code, reason = "the main command's tests use the rest")]
#[path = "../schedule/support.rs"]
mod support;

use serde_json::Value;
use support::{Folder, Run};

const KERNELS: [&str; 6] = [
    "attention-gfx1201.mir",
    "conv-gfx906.mir",
    "fft-gfx90a.mir",
    "gemm-gfx942.mir",
    "keccak-gfx1030.mir",
    "nbody-gfx1100.mir",
];

/// A name with what is special to HTML, DOT, CSV and spreadsheets.
const ODD_NAME: &str = r#"=1+1,"\N&lt;</script><img src=x onerror=alert(1)>"#;

impl Folder {
    /// Runs a subcommand, for gfx906 where the file names no GPU.
    fn subcommand(&self, words: &str) -> Run {
        self.run(&words.split(' ').chain(["--mcpu", "gfx906"]).collect::<Vec<_>>())
    }

    /// The same with `--json`.
    #[track_caller]
    fn json(&self, words: &str) -> Value {
        serde_json::from_str(&self.subcommand(&format!("{words} --json")).succeeds().out).unwrap()
    }

    /// A folder whose `k.mir` is one of the project's kernels.
    fn with_kernel(name: &str) -> Self {
        let folder = Self::new();
        folder.write("k.mir", std::fs::read(support::kernel(name)).unwrap());
        folder
    }

    /// A folder whose `k.mir` has a function of [`ODD_NAME`].
    fn with_odd_name() -> Self {
        let folder = Self::new();
        folder.write("k.mir", support::copier(&format!("'{ODD_NAME}'"), 40));
        folder
    }
}

#[test]
fn the_help_of_each_subcommand_has_examples() {
    let folder = Folder::new();
    let help = folder.run(&["--help"]).succeeds().out;
    let list = help.lines().skip_while(|&line| line != "Commands:").skip(1);
    let names = list.map_while(|line| line.split_whitespace().next());
    let names: Vec<_> = names.filter(|&name| name != "help").collect();
    assert!(names.contains(&"explain"), "{help}");
    for name in names {
        let help = folder.run(&[name, "--help"]).succeeds().out;
        let (_, examples) = help.split_once("Examples:").unwrap_or_else(|| panic!("{help}"));
        assert!(examples.contains(&format!("schedule-region {name} ")), "{help}");
    }
}
