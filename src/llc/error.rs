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
    /// The program refused its input or crashed.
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
