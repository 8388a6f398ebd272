//! Builds and runs the programs that are timed from outside.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use wavesched::Effort;
use wavesched::llc::Llc;

use crate::inputs::scratch;

pub static C_LIBRARY: LazyLock<PathBuf> =
    LazyLock::new(|| build("wavesched-capi", libloading::library_filename("wavesched_c")));
static PLUGIN: LazyLock<PathBuf> =
    LazyLock::new(|| build("wavesched-llvm", libloading::library_filename("wavesched_llvm")));
static COMMAND: LazyLock<PathBuf> = LazyLock::new(|| build("wavesched-cli", "schedule-region"));

/// Cargo builds no other package's program or shared library for a benchmark.
fn build(package: &str, file: impl AsRef<Path>) -> PathBuf {
    let target = scratch("..");
    let mut cargo = Command::new(env!("CARGO"));
    run(cargo.args(["build", "--release", "-p", package, "--target-dir"]).arg(&target));
    target.join("release").join(file)
}

/// The time that `command` takes, and its messages.
fn run(command: &mut Command) -> (Duration, String) {
    command.env("RAYON_NUM_THREADS", "1").stdout(Stdio::null());
    let start = Instant::now();
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let (time, messages) = (start.elapsed(), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{command:?}: {messages}");
    (time, messages.into_owned())
}

/// What starting any process takes.
pub fn empty_process() -> Duration {
    run(&mut Command::new("true")).0
}

/// The whole of `schedule-region`.
pub fn command(input: &Path, effort: Effort) -> Duration {
    let mut command = Command::new(&*COMMAND);
    run(command.arg(input).args(["--effort", effort.name(), "-o"]).arg(scratch("ours.mir"))).0
}

fn llc(input: &Path, gpu: &str) -> Command {
    let mut llc = Command::new(Llc::find().expect("llc is installed").program());
    llc.args(["-O3", "-run-pass=machine-scheduler", "-mcpu", gpu]).arg(input);
    llc.arg("-o").arg(scratch("llvm.mir"));
    llc
}

/// The whole of `llc`, as it reads, schedules and writes a file.
pub fn llc_process(input: &Path, gpu: &str) -> Duration {
    run(&mut llc(input, gpu)).0
}

/// LLVM's scheduler pass alone.
pub fn llvm_pass(input: &Path, gpu: &str) -> Duration {
    pass_time(&mut llc(input, gpu))
}

/// The same pass with the plug-in.
pub fn plugin_pass(input: &Path, gpu: &str) -> Duration {
    pass_time(llc(input, gpu).arg("-load").arg(&*PLUGIN).arg("-misched=wavesched"))
}

/// llc prints it to a tenth of a millisecond.
fn pass_time(llc: &mut Command) -> Duration {
    let report = run(llc.arg("-time-passes")).1;
    let wall_time = || {
        let row = report.lines().find(|line| line.ends_with("Machine Instruction Scheduler"))?;
        // Each figure has its share in brackets, and wall time is the last.
        row.rsplit_once('(')?.0.split_whitespace().next_back()?.parse().ok()
    };
    Duration::from_secs_f64(wall_time().unwrap_or_else(|| panic!("no time in: {report}")))
}
