//! Why `llc` gave no result.

use std::io;
use std::path::PathBuf;

/// Why `llc` gave no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no `llc` to run.
    #[error("neither `llc-22` nor `llc` is on the PATH")]
    NotFound,
    /// The program did not start.
    #[error("cannot run {}: {error}", program.display())]
    Start {
        /// The program.
        program: PathBuf,
        /// What the system said.
        error: io::Error,
    },
    /// The assembler or the linker that goes with llc did not start.
    #[error("cannot run {}: {error}", program.display())]
    Tool {
        /// The program.
        program: PathBuf,
        /// What the system said.
        error: io::Error,
    },
    /// The program could not parse its input, as happens to files of another version of LLVM.
    #[error("{} cannot read it: {message}", program.display())]
    Unreadable {
        /// The program.
        program: PathBuf,
        /// The start of what it printed. It calls its input `<stdin>`.
        message: String,
    },
    /// The program is older than the triples that name a GPU, which Triton writes.
    #[error("it needs a newer LLVM, such as Triton's: {} does not know `{triple}`", program.display())]
    NewerTriple {
        /// The program.
        program: PathBuf,
        /// The triple.
        triple: String,
    },
    /// The program refused its input for another reason, or crashed.
    #[error("{} failed: {message}", program.display())]
    Failed {
        /// The program.
        program: PathBuf,
        /// The start of what it printed. It calls its input `<stdin>`.
        message: String,
    },
    /// The input and the options name no GPU, or one that wavesched does not know.
    #[error(transparent)]
    Target(#[from] wavesched_mir::Cause),
    /// llc would label the code of one GPU as another's.
    #[error("the file is for {own}, but {asked} was asked for")]
    OtherGpu {
        /// The GPU that the input names.
        own: String,
        /// The GPU that the options name.
        asked: String,
    },
}
