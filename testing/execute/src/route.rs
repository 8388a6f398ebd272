//! The ways from LLVM IR to assembly.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};

use crate::kernel::{Gpu, Kernel, llvm};
use crate::transforms::{self, Changed};

/// Makes `llc` write the MIR that is scheduled.
pub const STOP: &str = "-stop-before=machine-scheduler";
/// Makes `llc` go on from scheduled MIR.
pub const RESUME: [&str; 2] = ["-start-before=machine-scheduler", "-enable-misched=false"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize, ValueEnum)]
pub enum Route {
    /// llc alone, which tests the emulator
    Plain,
    /// llc with the plug-in
    Plugin,
    /// schedule-region from LLVM IR to assembly
    Command,
    /// schedule-region from MIR to MIR, between two runs of llc
    Mir,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize, ValueEnum)]
pub enum Effort {
    Fast,
    Default,
    Max,
}

/// A route at an effort.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
pub struct Build(pub Route, pub Effort);

impl Build {
    pub const PLAIN: Self = Self(Route::Plain, Effort::Default);
}

impl fmt::Display for Build {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let effort =
            if self.0 == Route::Plain { String::new() } else { format!("-{}", name(self.1)) };
        formatter.pad(&(name(self.0) + &effort))
    }
}

fn name(value: impl fmt::Debug) -> String {
    format!("{value:?}").to_lowercase()
}

/// The programs under test.
#[derive(Clone, Debug, Args)]
pub struct Tools {
    /// The built schedule-region
    #[arg(long, global = true, default_value = "target/debug/schedule-region")]
    pub command: PathBuf,
    /// The built plug-in
    #[arg(long, global = true, default_value = "target/debug/libwavesched_llvm.so")]
    pub plugin: PathBuf,
    /// LLVM 22's llc
    #[arg(long, global = true, default_value = "llc-22")]
    pub llc: PathBuf,
}

/// Kernels for one GPU in one file, so that they share each process.
pub struct Module<'a> {
    tools: &'a Tools,
    gpu: Gpu,
    folder: &'a Path,
    has_mir: bool,
}

pub struct Compiled {
    pub assembly: String,
    pub warnings: Vec<String>,
    pub changed: Changed,
}

impl<'a> Module<'a> {
    /// Its files go to `folder`, named after their builds.
    pub fn write(tools: &'a Tools, kernels: &[Kernel], folder: &'a Path) -> Result<Self> {
        fs::write(folder.join("input.ll"), llvm::module(kernels))?;
        Ok(Self { tools, gpu: kernels[0].gpu, folder, has_mir: false })
    }

    /// With `counts_transforms`, the route from MIR to MIR says what changed.
    pub fn compile(&mut self, build: Build, counts_transforms: bool) -> Result<Compiled> {
        let Build(route, effort) = build;
        let (assembly, scheduled) = (format!("{build}.s"), format!("{build}.mir"));
        let messages = match route {
            Route::Plain => {
                // LLVM 22's schedulers read LDS offsets as signed. A side effect holds them back.
                let input = fs::read_to_string(self.folder.join("input.ll"))?;
                let pinned = input.replace(r#"asm """#, r#"asm sideeffect """#);
                fs::write(self.folder.join("plain.ll"), pinned)?;
                run(&mut self.llc("plain.ll", &assembly))?
            }
            Route::Plugin => {
                let mut llc = self.llc("input.ll", &assembly);
                llc.arg("-load").arg(&self.tools.plugin).arg("-misched=wavesched");
                run(llc.arg(format!("-wavesched-effort={}", name(effort))))?
            }
            Route::Command => {
                run(self.schedule("input.ll", &assembly, effort).arg("--llc").arg(&self.tools.llc))?
            }
            Route::Mir => {
                if !self.has_mir {
                    run(self.llc("input.ll", "input.mir").arg(STOP))?;
                    self.has_mir = true;
                }
                let mut schedule = self.schedule("input.mir", &scheduled, effort);
                let log = run(schedule.args(counts_transforms.then_some("-v")))?;
                log + &run(self.llc(&scheduled, &assembly).args(RESUME))?
            }
        };
        let warnings = messages.lines().filter(|line| line.contains("warning:"));
        Ok(Compiled {
            assembly: fs::read_to_string(self.folder.join(assembly))?,
            warnings: warnings.map(String::from).collect(),
            changed: transforms::read_log(&messages),
        })
    }

    /// `llc` from one file of the folder to another.
    pub fn llc(&self, input: &str, output: &str) -> Command {
        let mut llc = self.program(&self.tools.llc, input, output);
        llc.arg("-O3");
        llc
    }

    fn schedule(&self, input: &str, output: &str, effort: Effort) -> Command {
        let mut command = self.program(&self.tools.command, input, output);
        command.args(["--jobs=1", "--effort", &name(effort)]);
        command
    }

    fn program(&self, path: &Path, input: &str, output: &str) -> Command {
        let mut program = Command::new(path);
        program.arg(format!("--mcpu={}", self.gpu.name())).arg(self.folder.join(input));
        program.arg("-o").arg(self.folder.join(output));
        program
    }
}

/// What the program printed to standard error.
pub fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot start {program}"))?;
    let messages = String::from_utf8_lossy(&output.stderr).into_owned();
    let error = || messages.find("error").map_or(&*messages, |at| &messages[at..]);
    ensure!(output.status.success(), "{program} failed ({}): {:.600}", output.status, error());
    Ok(messages)
}
