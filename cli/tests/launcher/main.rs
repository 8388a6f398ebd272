//! `wavesched-cc`, run as builds run it.
#![cfg(target_os = "linux")]

mod compilers;
mod fallback;
#[allow(dead_code, reason = "the plug-in's own tests use the rest")]
#[path = "../../../tests/support/plugin.rs"]
mod plugin;
mod settings;
#[allow(dead_code, reason = "the main command's tests use the rest")]
#[path = "../schedule/support.rs"]
mod support;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::Value;
use support::{Folder, Run, data};

const LAUNCHER: &str = env!("CARGO_BIN_EXE_wavesched-cc");
const HIP: &str = "clang++-22 -O3 -nogpuinc -nogpulib --offload-arch=gfx90a";

impl Folder {
    /// A folder with the sources of the small project, and an empty `tmp`.
    fn with_project() -> Self {
        let folder = Self::new();
        for name in ["CMakeLists.txt", "blur.hip", "runtime.h", "weights.hip"] {
            folder.write(name, fs::read(data(&format!("project/{name}"))).unwrap());
        }
        fs::create_dir(folder.path("tmp")).unwrap();
        folder
    }

    /// The command `line`, which may start with variables. A plug-in that happens to be built is off.
    fn shell(&self, line: &str) -> Command {
        let mut command = self.command("sh", &["-c", &line.replace("wavesched-cc", LAUNCHER)]);
        command.env("WAVESCHED_PLUGIN", "off").env("TMPDIR", self.path("tmp"));
        command
    }

    fn sh(&self, line: &str) -> Run {
        Run::of(&mut self.shell(line))
    }

    fn write_script(&self, name: &str, body: &str) {
        self.write(name, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// What the summary has on the functions in `output`.
    #[track_caller]
    fn functions_in(&self, output: &str) -> Vec<Value> {
        let text = self.sh("wavesched-cc --summary --json").succeeds().out;
        let summary: Value = serde_json::from_str(&text).unwrap();
        let found =
            summary["outputs"].as_array().unwrap().iter().find(|each| each["output"] == output);
        found.unwrap_or_else(|| panic!("{text}"))["functions"].as_array().unwrap().clone()
    }

    /// Asserts that the binary `output` holds the kernels that the summary says, and that some are ours.
    #[track_caller]
    fn assert_scheduled(&self, output: &str, kernels: usize) {
        const KEY: &[u8] = b".vgpr_count";
        let bytes = fs::read(self.path(output)).unwrap();
        // MessagePack puts a marker before a number above 127.
        let count = |rest: &[u8]| u64::from(if rest[0] < 128 { rest[0] } else { rest[1] });
        let mut real: Vec<_> = memchr::memmem::find_iter(&bytes, KEY)
            .map(|at| count(&bytes[at + KEY.len()..]))
            .collect();
        let mut functions = self.functions_in(output);
        functions.retain(|function| function["name"].as_str().unwrap().starts_with("_Z4blur"));
        let told = |side| {
            let mut counts: Vec<_> =
                functions.iter().map(|each| each[side]["vgprs"].as_u64().unwrap()).collect();
            counts.sort_unstable();
            counts
        };
        real.sort_unstable();
        assert_eq!((&real, real.len()), (&told("built"), kernels));
        assert_ne!(real, told("llvm"));
        assert_eq!(fs::read_dir(self.path("tmp")).unwrap().count(), 0);
    }
}
