//! LLVM's own programs, and what they print.

use crate::support::{Folder, Run};

pub fn tool(folder: &Folder, program: &str, args: &[&str]) -> String {
    Run::of(&mut folder.command(program, args)).succeeds().out
}

/// Compiles OpenCL to LLVM IR, as bitcode if `output` ends in `.bc`.
pub fn clang(folder: &Folder, source: &str, options: &[&str], output: &str) {
    let common = ["-cl-std=CL2.0", "--target=amdgcn-amd-amdhsa", "-nogpulib", "-O3", "-emit-llvm"];
    let form = if output.ends_with(".bc") { "-c" } else { "-S" };
    tool(folder, "clang-22", &[&common, options, &[form, source, "-o", output]].concat());
}

/// The instructions of `assembly`, without comments.
pub fn code(assembly: &str) -> Vec<&str> {
    let lines = assembly.lines().filter_map(|line| line.strip_prefix('\t')?.split(';').next());
    lines.filter(|line| line.starts_with(|c: char| c.is_ascii_lowercase())).map(str::trim).collect()
}

/// The number after `label` in `assembly`.
pub fn figure(assembly: &str, label: &str) -> u64 {
    assembly.split_once(label).unwrap().1.lines().next().unwrap().trim().parse().unwrap()
}

/// Compiles LLVM IR as if wavesched were not there.
pub fn plain(folder: &Folder, llc: &str, gpu: &str, input: &str) -> String {
    tool(folder, llc, &["-O3", &format!("-mcpu={gpu}"), input, "-o", "-"])
}

/// Finishes MIR as the docs say.
pub fn by_hand(folder: &Folder, llc: &str, gpu: &str, input: &str) -> String {
    let resume = ["-start-before=machine-scheduler", "-enable-misched=false"];
    tool(folder, llc, &[&["-O3", &format!("-mcpu={gpu}"), input, "-o", "-"], &resume[..]].concat())
}
