//! Compiles and runs many kernels on many builds.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rayon::prelude::*;
use wavesched_emulator::{Assembly, KernelText};

use crate::check::Check;
use crate::generate;
use crate::kernel::Kernel;
use crate::route::{Build, Effort, Module, Route, Tools};
use crate::transforms::Changed;

/// Enough to make starting `llc` cheap, and few enough to share out among the cores.
const KERNELS_IN_MODULE: usize = 50;

#[derive(Default)]
pub struct Findings {
    /// Why a kernel failed, by its seed.
    pub failures: BTreeMap<(u64, Build), String>,
    pub warnings: BTreeMap<Build, Vec<String>>,
    pub changed: Changed,
    /// How many different programs ran.
    pub programs: usize,
    pub compile_time: BTreeMap<Build, Duration>,
}

impl Findings {
    fn merge(mut self, other: Self) -> Self {
        self.failures.extend(other.failures);
        for (build, warnings) in other.warnings {
            self.warnings.entry(build).or_default().extend(warnings);
        }
        for (transform, kernels) in other.changed {
            self.changed.entry(transform).or_default().extend(kernels);
        }
        for (build, time) in other.compile_time {
            *self.compile_time.entry(build).or_default() += time;
        }
        self.programs += other.programs;
        self
    }
}

/// The build whose transforms are counted.
pub const COUNTED: Build = Build(Route::Mir, Effort::Default);

/// Tries the kernel of each seed on each build.
pub fn run(tools: &Tools, seeds: Range<u64>, builds: &[Build]) -> Result<Findings> {
    let mut kernels: Vec<_> = seeds.map(generate::kernel).collect();
    kernels.sort_by_key(|kernel| kernel.gpu);
    let modules = (kernels.chunk_by(|a, b| a.gpu == b.gpu))
        .flat_map(|kernels| kernels.chunks(KERNELS_IN_MODULE));
    (modules.par_bridge().map(|kernels| module(tools, kernels, builds)))
        .try_reduce(Findings::default, |all, more| Ok(all.merge(more)))
}

fn module(tools: &Tools, kernels: &[Kernel], builds: &[Build]) -> Result<Findings> {
    let folder = tempfile::tempdir()?;
    let mut file = Module::write(tools, kernels, folder.path())?;
    let (mut findings, mut texts) = (Findings::default(), Vec::new());
    for &build in builds {
        let start = Instant::now();
        match file.compile(build, build == COUNTED) {
            Ok(compiled) => {
                findings.compile_time.insert(build, start.elapsed());
                findings.warnings.insert(build, compiled.warnings);
                findings.changed.extend(compiled.changed);
                texts.push((build, compiled.assembly));
            }
            Err(error) => findings = findings.merge(bisect(tools, kernels, build, &error)?),
        }
    }

    let assemblies: Vec<_> =
        texts.iter().map(|(build, text)| (*build, Assembly::new(text))).collect();
    for kernel in kernels {
        let check = Check::new(kernel).with_context(|| format!("{} is invalid", kernel.name()))?;
        let mut passed: Vec<KernelText<'_>> = Vec::new();
        for (build, assembly) in &assemblies {
            let is_plain = *build == Build::PLAIN;
            let result = assembly.kernel(&kernel.name()).and_then(|text| {
                if !passed.contains(&text) {
                    findings.programs += 1;
                    check.run(&text, is_plain)?;
                    passed.extend((!is_plain).then_some(text));
                }
                Ok(())
            });
            if let Err(error) = result {
                findings.failures.insert((kernel.seed, *build), format!("{error:#}"));
            }
        }
    }
    Ok(findings)
}

/// Finds the kernels that keep a module from compiling, and tries the others.
fn bisect(
    tools: &Tools,
    kernels: &[Kernel],
    build: Build,
    error: &anyhow::Error,
) -> Result<Findings> {
    if let [kernel] = kernels {
        let failures = [((kernel.seed, build), format!("{error:#}"))].into();
        return Ok(Findings { failures, ..Findings::default() });
    }
    let (first, second) = kernels.split_at(kernels.len() / 2);
    let mut findings = module(tools, first, &[build])?.merge(module(tools, second, &[build])?);
    if findings.failures.is_empty() {
        let message = format!("only together with the kernels that follow it: {error:#}");
        findings.failures.insert((first[0].seed, build), message);
    }
    Ok(findings)
}
