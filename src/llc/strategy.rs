//! LLVM's own schedulers for AMD GPUs.

use std::fmt;

/// One of LLVM's own schedulers for AMD GPUs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Default)]
pub enum LlvmStrategy {
    /// What llc does unless told otherwise.
    #[default]
    Default,
    /// `max-ilp`.
    MaxIlp,
    /// `max-memory-clause`.
    MaxMemoryClause,
    /// `iterative-ilp`.
    IterativeIlp,
    /// `iterative-minreg`.
    IterativeMinReg,
    /// `iterative-maxocc`.
    IterativeMaxOcc,
}

impl LlvmStrategy {
    /// All six, the default first.
    pub const ALL: [Self; 6] = [
        Self::Default,
        Self::MaxIlp,
        Self::MaxMemoryClause,
        Self::IterativeIlp,
        Self::IterativeMinReg,
        Self::IterativeMaxOcc,
    ];

    /// Its name in llc's `-amdgpu-sched-strategy`, or `default`.
    pub fn name(self) -> &'static str {
        self.flag().and_then(|flag| flag.split_once('=')).map_or("default", |(_, name)| name)
    }

    pub(super) fn flag(self) -> Option<&'static str> {
        Some(match self {
            Self::Default => return None,
            Self::MaxIlp => "-amdgpu-sched-strategy=max-ilp",
            Self::MaxMemoryClause => "-amdgpu-sched-strategy=max-memory-clause",
            Self::IterativeIlp => "-amdgpu-sched-strategy=iterative-ilp",
            Self::IterativeMinReg => "-amdgpu-sched-strategy=iterative-minreg",
            Self::IterativeMaxOcc => "-amdgpu-sched-strategy=iterative-maxocc",
        })
    }
}

impl fmt::Display for LlvmStrategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
