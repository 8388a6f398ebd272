//! Builds the LLVM plug-in, and runs LLVM's tools with and without it.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use wavesched::mir::TargetOptions;
use wavesched::scheduler::Scheduler;

/// Makes llc start after scheduling, with nothing left out.
const RESUME: [&str; 2] = ["-start-before=machine-scheduler", "-enable-misched=false"];
/// Makes llc stop right after scheduling.
pub const SCHEDULED: &str = "-stop-before=amdgpu-pre-ra-optimizations";

/// The path of the plug-in. Cargo builds no other package's shared library for a test.
pub static PLUGIN: LazyLock<String> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    run(cargo.args(["build", "-p", "wavesched-llvm", "--target-dir"]).arg(target)).unwrap();
    target.join("debug/libwavesched_llvm.so").display().to_string()
});

/// What a command printed.
#[derive(Debug)]
pub struct Printed {
    pub out: String,
    pub messages: String,
}

/// The error holds the command and its messages.
pub fn run(command: &mut Command) -> Result<Printed, String> {
    let output = command.output().map_err(|error| format!("{command:?}: {error}"))?;
    let [out, messages] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if output.status.success() {
        Ok(Printed { out, messages })
    } else {
        Err(format!("{command:?}: {messages}"))
    }
}

/// llc with the verifier on, writing to standard output.
pub fn llc(input: &Path, gpu: &str) -> Command {
    let mut llc = Command::new("llc-22");
    llc.args(["-O3", "-verify-machineinstrs", &format!("-mcpu={gpu}"), "-o", "-"]).arg(input);
    llc
}

/// The same with the plug-in as its scheduler.
pub fn llc_with_plugin(input: &Path, gpu: &str) -> Command {
    let mut llc = llc(input, gpu);
    llc.args(["-load", &PLUGIN, "-misched=wavesched"]);
    llc
}

/// Compiles the IR in `input` through MIR text and through the plug-in. Both must pass the verifier
/// to the end, and give the same schedule.
pub fn compare_routes(input: &Path, gpu: &str) -> Result<(), String> {
    let before = run(llc(input, gpu).arg("-stop-before=machine-scheduler"))?.out;
    let target = TargetOptions { mcpu: Some(gpu.into()), ..TargetOptions::default() };
    let after = wavesched::schedule_mir(&before, &target, &Scheduler::default())
        .map_err(|error| format!("{}: {error}", input.display()))?;
    let mir = input.with_extension("mir");
    std::fs::write(&mir, after).unwrap();
    run(llc(&mir, gpu).args(RESUME))?;
    run(&mut llc_with_plugin(input, gpu))?;

    let by_text = schedule(&run(llc(&mir, gpu).args(RESUME).arg(SCHEDULED))?.out);
    let by_plugin = schedule(&run(llc_with_plugin(input, gpu).arg(SCHEDULED))?.out);
    assert!(!by_text.is_empty());
    if by_text == by_plugin {
        return Ok(());
    }
    let first = by_text.iter().zip(&by_plugin).find(|(text, plugin)| text != plugin);
    Err(format!("{}: the routes differ, first at {first:?}", input.display()))
}

/// The instructions and allocation hints in `mir`, without what changes when llc reads a file: the numbers of registers,
/// blocks, stack slots and metadata, `killed` and `dead` flags, and the width of `$vcc`.
fn schedule(mir: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for document in mir.split("\nname:").skip(1) {
        let (fields, body) = document.split_once("\nbody:").unwrap();
        let mut numbers = HashMap::new();
        let body = body.lines().take_while(|&line| line != "...");
        for line in body.filter(|line| line.starts_with("    ")) {
            let code = line.split(" :: ").next().unwrap_or(line).replace("$vcc_lo", "$vcc");
            let words = code.split([' ', ',', '.', ':', '(']).filter(|word| {
                !matches!(*word, "" | "killed" | "dead" | "mmra") && !word.starts_with('!')
            });
            let mut previous = "";
            let words = words.map(|word| {
                let is_place = matches!(std::mem::replace(&mut previous, word), "%bb" | "%stack");
                if is_place || word.strip_prefix('%').is_some_and(|n| n.parse::<u32>().is_ok()) {
                    let next = numbers.len();
                    format!("%{}", numbers.entry(word.to_owned()).or_insert(next))
                } else {
                    word.to_owned()
                }
            });
            lines.push(words.collect::<Vec<_>>().join(" "));
        }
        let hints = fields.split("- { id: ").filter_map(|entry| {
            let number = numbers.get(&format!("%{}", entry.split_once(',')?.0))?;
            let (_, hint) = entry.split_once("preferred-register: '$")?;
            Some(format!("%{number} prefers {}", hint.split_once('\'')?.0))
        });
        lines.extend(hints.collect::<BTreeSet<_>>());
    }
    lines
}
