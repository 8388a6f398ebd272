//! The trackers, pressure targets, the two passes that use them, and the check of one file
//! against another.

mod against_llc;
mod check;
mod check_moves;
mod clauses;
mod generated;
mod partial;
mod report;
mod targets;
mod trackers;

use wavesched::Rewritten;
use wavesched::mir::{MirFunction, Module, TargetOptions};

/// A function `f` with this body. It starts in `bb.0`.
fn mir(body: &str) -> String {
    let lines = body.lines().map(str::trim).filter(|line| !line.is_empty());
    let indented = lines
        .map(|line| format!("{}{line}\n", if line.starts_with("bb.") { "  " } else { "    " }));
    format!(
        "---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n{}...\n",
        String::from_iter(indented)
    )
}

fn parse<'a>(text: &'a str, gpu: &str) -> Module<'a> {
    let options = TargetOptions {
        mtriple: Some("amdgcn-amd-amdhsa".into()),
        mcpu: Some(gpu.into()),
        ..TargetOptions::default()
    };
    Module::parse(text, &options).unwrap()
}

/// The file after `pass`.
fn run(pass: fn(&MirFunction<'_>) -> Rewritten, text: &str, gpu: &str) -> String {
    let (module, mut out) = (parse(text, gpu), Vec::new());
    let results: Vec<_> = module.functions().iter().map(pass).collect();
    Rewritten::write(&module, &results, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}
