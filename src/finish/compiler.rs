//! What the finish needs of a compiler.

use std::fmt::Display;

use super::Assembly;

/// An LLVM with one module to compile, such as [`Llc::for_ir`](crate::llc::Llc::for_ir).
///
/// All runs must use the same target and flags, and print assembly with its comments. They may be
/// asked for from several threads at once.
pub trait Compiler: Sync {
    /// Why a run gave no result.
    type Error: Display + Send;

    /// Compiles the module as if wavesched were not there.
    fn compile(&self) -> Result<Assembly, Self::Error>;

    /// Compiles the module with `-stop-before=machine-scheduler`.
    fn to_mir(&self) -> Result<String, Self::Error>;

    /// Compiles MIR that wavesched has written, with [`RESUME`](crate::llc::RESUME) or the like.
    fn resume(&self, mir: &str) -> Result<Assembly, Self::Error>;

    /// Compiles the module with `-enable-misched=false`. That is quicker, and enough to verify by.
    fn compile_unscheduled(&self) -> Result<Assembly, Self::Error> {
        self.compile()
    }

    /// Compiles the module with `-stop-before=amdgpu-pre-ra-optimizations`, or gives `None`.
    ///
    /// Assembly with debug information cannot be taken apart. There, this lets some functions have
    /// LLVM's order and others ours. Without it, one that is worse makes all keep LLVM's code.
    fn to_scheduled_mir(&self) -> Option<String> {
        None
    }
}
