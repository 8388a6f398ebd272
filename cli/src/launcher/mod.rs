//! `wavesched-cc`: a compiler launcher.

use std::ffi::OsString;
use std::process::Command;

use crate::failure::{Failure, Result};

/// Runs the compiler that `words` name, and returns its exit code.
pub fn run(words: Vec<OsString>) -> Result<u8> {
    let [_, compiler, arguments @ ..] = words.as_slice() else {
        return Err(Failure::usage("name a compiler, as in `wavesched-cc clang++ -c kernel.hip`"));
    };
    let status = Command::new(compiler).args(arguments).status();
    let status = status.map_err(|error| Failure::io("run", compiler.display(), &error))?;
    Ok(status.code().map_or(1, |code| code as u8))
}
