//! One kernel on one build, as a file that can be replayed.

use std::path::Path;
use std::{fs, slice};

use anyhow::{Context, Result};
use ron::ser::PrettyConfig;
use serde::{Deserialize, Serialize};
use wavesched_emulator::Assembly;

use crate::check::Check;
use crate::kernel::Kernel;
use crate::route::{Build, Module, Tools};
use crate::shrink::shrink;

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct Case {
    pub build: Build,
    pub kernel: Kernel,
}

impl Case {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || anyhow::Ok(ron::from_str(&fs::read_to_string(path)?)?);
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        // Each outermost statement gets a line.
        let text = ron::ser::to_string_pretty(self, PrettyConfig::new().depth_limit(3))?;
        fs::write(path, text + "\n").with_context(|| format!("cannot write {}", path.display()))
    }

    /// Compiles the kernel in `folder`, and runs it.
    pub fn replay(&self, tools: &Tools, folder: &Path) -> Result<()> {
        replay(&self.kernel, self.build, tools, folder)
    }

    /// The smallest kernel found that still fails, while plain `llc` fares as it does on this one.
    pub fn shrunk(&self, tools: &Tools) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let fails = |kernel: &Kernel, build| replay(kernel, build, tools, folder.path()).is_err();
        let plain_fails = fails(&self.kernel, Build::PLAIN);
        let kernel = shrink(self.kernel.clone(), |kernel| {
            fails(kernel, self.build) && fails(kernel, Build::PLAIN) == plain_fails
        });
        Ok(Self { kernel, ..*self })
    }
}

fn replay(kernel: &Kernel, build: Build, tools: &Tools, folder: &Path) -> Result<()> {
    let check = Check::new(kernel).context("the kernel is invalid")?;
    let compiled = Module::write(tools, slice::from_ref(kernel), folder)?.compile(build, false)?;
    check.run(&Assembly::new(&compiled.assembly).kernel(&kernel.name())?, build == Build::PLAIN)
}
