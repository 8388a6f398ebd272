//! What became of a command's kernels. It is kept beside the output, for the summary.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use wavesched::finish::{Finished, FunctionReport, Kept, Measured};

use crate::failure::{Failure, Result};
use crate::{names, output};

/// What a record's name adds to that of the output.
pub const SUFFIX: &str = ".wavesched.json";

/// Records, each with the output that it tells of.
pub type Records = Vec<(Option<PathBuf>, Record)>;

/// What became of the GPU code in one output.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    pub functions: Vec<Function>,
    /// Why wavesched could not help with some or all of it.
    pub problems: Vec<String>,
    /// Whether the output holds bitcode, which is scheduled only if its link runs through us.
    pub waits_for_link: bool,
    /// Whether the output comes from such a link.
    pub is_link: bool,
}

/// What became of one function on one GPU.
#[derive(Clone, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub gpu: String,
    /// Why it has LLVM's code, if it has.
    pub kept_llvm: Option<String>,
    /// The figures of LLVM's code. With the plug-in, none is made.
    pub llvm: Option<Figures>,
    /// Those of the code in the output.
    pub built: Option<Figures>,
    pub has_unknown_lds: bool,
}

/// The figures of final code.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Figures {
    pub waves: u32,
    pub vgprs: u32,
    pub spilled_vgprs: u32,
    pub spilled_sgprs: u32,
    /// Modelled, or zero where there was no MIR.
    pub cycles: u64,
}

impl Record {
    pub fn of(finished: &Finished) -> Self {
        let problem = |function: &FunctionReport| {
            let why = function.kept.why().filter(|why| why.is_failure())?;
            Some(format!("for {} on {}, {why}", names::short(&function.name), function.gpu))
        };
        let problems = match &finished.fallback {
            // The GPU's side of a file that has only host code.
            Some(_) if finished.assembly.functions().len() == 0 => Vec::new(),
            Some(why) => vec![why.to_string()],
            None => finished.functions.iter().filter_map(problem).collect(),
        };
        Self {
            functions: finished.functions.iter().map(Function::of).collect(),
            problems,
            ..Self::default()
        }
    }

    pub fn of_problem(cause: String) -> Self {
        Self { problems: vec![cause], ..Self::default() }
    }

    pub fn append(&mut self, other: Self) {
        self.functions.extend(other.functions);
        self.problems.extend(other.problems);
        self.problems.dedup();
        self.waits_for_link |= other.waits_for_link;
        self.is_link |= other.is_link;
    }

    pub fn read(path: &Path) -> Result<Self> {
        let bytes = fs::read(path).map_err(|error| Failure::io("read", path.display(), &error))?;
        serde_json::from_slice(&bytes).map_err(|error| {
            Failure::new(format!("not a record of wavesched-cc: {error}")).in_file(path.display())
        })
    }

    pub fn write(&self, path: &Path) -> Result {
        output::write(path, |out| Ok(serde_json::to_writer(out, self)?))
    }
}

/// Writes one record beside each output that is a file.
pub fn write_all(records: &Records) -> Result {
    let mut joined = BTreeMap::<_, Record>::new();
    for (output, record) in records {
        if let Some(output) = output.as_ref().filter(|output| is_own_file(output)) {
            joined.entry(output).or_default().append(record.clone());
        }
    }
    joined.into_iter().try_for_each(|(output, record)| {
        let mut path = output.clone().into_os_string();
        path.push(SUFFIX);
        record.write(path.as_ref())
    })
}

/// Whether `output` is a file, and not a device or a link such as `/dev/stdout`.
pub fn is_own_file(output: &Path) -> bool {
    output.symlink_metadata().is_ok_and(|found| found.is_file())
}

impl Function {
    pub fn by_plugin(name: &str, gpu: &str) -> Self {
        Self {
            name: name.to_owned(),
            gpu: gpu.to_owned(),
            kept_llvm: None,
            llvm: None,
            built: None,
            has_unknown_lds: false,
        }
    }

    fn of(report: &FunctionReport) -> Self {
        let figures = |Measured { usage, waves, cycles, .. }| Figures {
            waves,
            vgprs: usage.vgprs,
            spilled_vgprs: usage.spilled_vgprs,
            spilled_sgprs: usage.spilled_sgprs,
            cycles: cycles.round() as u64,
        };
        Self {
            name: report.name.clone(),
            gpu: report.gpu.to_owned(),
            kept_llvm: report.kept.why().map(ToString::to_string),
            llvm: report.llvm.map(figures),
            built: report.measured().map(figures),
            has_unknown_lds: report.has_unknown_lds && report.kept == Kept::Ours,
        }
    }
}
