//! The transforms that fit a function into its registers, and the forecast of what spills.

mod accumulate;
mod coalesce;
mod forecast;
mod recompute;
mod split;

use std::io::Write;
use std::process::Command;

use wavesched::ScheduledModule;
use wavesched::mir::{Module, TargetOptions};
use wavesched::scheduler::{Outcome, Scheduler};

/// A kernel with these attributes. `%0` is the thread's number, `%1` points at the arguments, and
/// `%2` at a buffer.
fn kernel(gpu: &str, attributes: &str, body: &str) -> String {
    let start = "liveins: $vgpr0, $sgpr0_sgpr1
        %0:vgpr_32 = COPY $vgpr0
        %1:sgpr_64 = COPY $sgpr0_sgpr1
        %2:sreg_64_xexec_xnull = S_LOAD_DWORDX2_IMM %1, 0, 0 :: (dereferenceable invariant load (s64), addrspace 4)";
    let lines = [start, body, "S_ENDPGM 0"].into_iter().flat_map(str::lines).map(str::trim);
    let indent =
        |line: &str| format!("{}{line}\n", if line.starts_with("bb.") { "  " } else { "    " });
    format!(
        "--- |
  target triple = \"amdgcn-amd-amdhsa\"
  define amdgpu_kernel void @k() \"target-cpu\"=\"{gpu}\" \"amdgpu-flat-work-group-size\"=\"64,64\" {attributes} {{ ret void }}
...
---
name: k
tracksRegLiveness: true
machineFunctionInfo:
  isEntryFunction: true
body: |
  bb.0:
{}...
",
        lines.filter(|line| !line.is_empty()).map(indent).collect::<String>()
    )
}

/// The lines that `each` gives for the numbers below `count`.
fn times(count: u32, each: impl Fn(u32) -> String) -> String {
    (0..count).map(|index| each(index) + "\n").collect()
}

/// `body` as `bb.1`, a loop that all threads leave together.
fn uniform_loop(body: &str) -> String {
    format!(
        "%trips:sreg_32 = S_MOV_B32 0
        S_BRANCH %bb.1
        bb.1:
        successors: %bb.1, %bb.2
        {body}
        %trips:sreg_32 = S_ADD_I32 %trips, 1, implicit-def dead $scc
        S_CMP_LG_U32 %trips, 100, implicit-def $scc
        S_CBRANCH_SCC1 %bb.1, implicit killed $scc
        S_BRANCH %bb.2
        bb.2:
        "
    )
}

/// A store of `dwords` of `value` that keeps its place among other accesses.
fn store(value: &str, dwords: u32) -> String {
    let (size, bits) =
        (if dwords == 1 { String::new() } else { format!("X{dwords}") }, 32 * dwords);
    format!(
        "GLOBAL_STORE_DWORD{size}_SADDR %0, {value}, %2, 0, 0, implicit $exec :: (volatile store (s{bits}), addrspace 1)"
    )
}

/// A load into `result`, likewise.
fn load(result: &str, dwords: u32) -> String {
    let (size, bits) =
        (if dwords == 1 { String::new() } else { format!("X{dwords}") }, 32 * dwords);
    format!(
        "{result} = GLOBAL_LOAD_DWORD{size}_SADDR %2, %0, 0, 0, implicit $exec :: (volatile load (s{bits}), addrspace 1)"
    )
}

struct Scheduled {
    outcome: Outcome,
    text: String,
}

impl Scheduled {
    /// Schedules `text`, and has LLVM's verifier look at the result.
    fn new(text: &str) -> Self {
        let module = Module::parse(text, &TargetOptions::default()).unwrap();
        let scheduled = ScheduledModule::new(&module, &Scheduler::default(), |_| true).unwrap();
        let (outcome, text) = (scheduled.outcomes().next().unwrap().1.clone(), scheduled.to_text());
        let mut file = tempfile::Builder::new().suffix(".mir").tempfile().unwrap();
        file.write_all(text.as_bytes()).unwrap();
        let llc = Command::new("llc-22")
            .args([
                "-run-pass=liveintervals,machineverifier",
                "-filetype=null",
                "--disable-symbolication",
            ])
            .arg(file.path())
            .output()
            .unwrap();
        assert!(llc.status.success(), "{}\n{text}", String::from_utf8_lossy(&llc.stderr));
        Self { outcome, text }
    }

    fn applied(&self, transform: &str) -> bool {
        self.outcome.transforms.iter().any(|(name, _)| &**name == transform)
    }

    /// How often `word` stands in block `number`.
    fn count(&self, number: usize, word: &str) -> usize {
        self.text.split("\n  bb.").nth(number + 1).unwrap().matches(word).count()
    }

    /// The vector and scalar spills that are forecast before and after.
    fn spills(&self) -> [u32; 2] {
        [self.outcome.before, self.outcome.after]
            .map(|f| f.spilled_vgprs + f.parked_vgprs + f.spilled_sgprs)
    }

    fn assert_ends_spills(&self, transform: &str) {
        let [before, after] = self.spills();
        assert!(before > 0 && after == 0, "{before} spills, then {after}:\n{}", self.text);
        assert!(self.applied(transform), "{:?}", self.outcome.transforms);
    }
}
