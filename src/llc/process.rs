//! One run of `llc`, from standard input to standard output.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, thread};

use super::Error;

/// The lines of llc's complaint that are kept.
const MESSAGE_LINES: usize = 8;

/// What a run printed.
pub(super) struct Printed {
    pub output: Vec<u8>,
    messages: String,
}

impl Printed {
    /// The output, and the messages on standard error.
    pub fn into_text(self) -> (String, String) {
        (String::from_utf8_lossy(&self.output).into_owned(), self.messages)
    }
}

pub(super) fn on_path(name: &str) -> Option<PathBuf> {
    let name = format!("{name}{}", env::consts::EXE_SUFFIX);
    let folders = env::var_os("PATH")?;
    env::split_paths(&folders).map(|folder| folder.join(&name)).find(|path| path.is_file())
}

pub(super) fn run<'a>(
    program: &Path,
    flags: impl IntoIterator<Item = &'a str>,
    input: &[u8],
) -> Result<Printed, Error> {
    let start = |error| Error::Start { program: program.to_owned(), error };
    let mut command = Command::new(program);
    command.arg("-O3").args(flags).args(["-o", "-"]);
    tracing::debug!(?command, "running llc");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(start)?;
    let mut stdin = child.stdin.take().expect("it is piped");
    let input = input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input);
    let done = thread::scope(|scope| {
        // If llc stops reading, its exit status says why.
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().map_err(start)
    })?;
    let messages = String::from_utf8_lossy(&done.stderr).into_owned();
    if done.status.success() {
        return Ok(Printed { output: done.stdout, messages });
    }
    let lines = messages.lines().take_while(|line| !line.starts_with("PLEASE submit"));
    let lines = lines.filter(|line| !line.is_empty() && !line.starts_with("remark: "));
    let message = lines.take(MESSAGE_LINES).collect::<Vec<_>>().join("\n");
    let own_name = format!("{}: ", program.display());
    let message = message.trim_start_matches(&own_name).trim_start_matches("error: ");
    let message = message.trim_start_matches(&own_name);
    let message = if message.is_empty() { done.status.to_string() } else { message.to_owned() };
    Err(failure(program.to_owned(), message))
}

fn failure(program: PathBuf, message: String) -> Error {
    let unknown = message.split_once("unable to get target for '");
    match unknown.and_then(|(_, rest)| rest.split('\'').next()) {
        Some(triple) if triple.starts_with("amdgpu") => {
            Error::NewerTriple { program, triple: triple.to_owned() }
        }
        // llc's parsers begin with the place of the fault.
        _ if message.starts_with("<stdin>:") || message.starts_with("YAML:") => {
            Error::Unreadable { program, message }
        }
        _ => Error::Failed { program, message },
    }
}
