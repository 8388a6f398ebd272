//! One run of `llc`, from standard input to standard output.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::{env, thread};

use super::Error;

/// The lines of llc's complaint that are kept.
const MESSAGE_LINES: usize = 8;
/// What the first of them has.
const ERROR_MARKS: [&str; 4] = ["error: ", "LLVM ERROR", "*** Bad machine code", "Assertion "];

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

/// The tool `name` that was installed with `llc`. Debian links to it, or adds the version to both.
pub(super) fn beside(llc: &Path, name: &str) -> PathBuf {
    let found = llc.to_str().filter(|_| llc.components().count() == 1).and_then(on_path);
    let llc = found.unwrap_or_else(|| llc.to_owned());
    let llc = llc.canonicalize().unwrap_or(llc);
    let ending = llc.file_name().and_then(|own| own.to_str()?.strip_prefix("llc"));
    llc.with_file_name(format!("{name}{}", ending.unwrap_or(env::consts::EXE_SUFFIX)))
}

/// Has the program that `command` starts end if the thread that starts it does, as when a signal
/// ends this process. Only Linux can do so.
pub fn end_with_parent(command: &mut Command) -> &mut Command {
    #[cfg(target_os = "linux")]
    // SAFETY: the closure makes one system call, and allocates nothing.
    unsafe {
        use rustix::process::{Signal, set_parent_process_death_signal};
        use std::os::unix::process::CommandExt;
        command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::TERM))?));
    }
    command
}

pub(super) fn run<'a>(
    program: &Path,
    flags: impl IntoIterator<Item = &'a str>,
    input: &[u8],
) -> Result<Printed, Error> {
    let start = |error| Error::Start { program: program.to_owned(), error };
    let mut command = Command::new(program);
    command.args(flags).args(["-o", "-"]);
    tracing::debug!(?command, "running llc");
    end_with_parent(&mut command)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().map_err(start)?;
    let mut stdin = child.stdin.take().expect("it is piped");
    let input = input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input);
    let done = thread::scope(|scope| {
        // If llc stops reading, its exit status says why.
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().map_err(start)
    })?;
    let messages = String::from_utf8_lossy(&done.stderr).into_owned();
    let program = program.to_owned();
    match (done.status.success(), done.stdout.is_empty()) {
        (true, false) => Ok(Printed { output: done.stdout, messages }),
        (true, true) => Err(Error::Failed { program, message: "it printed nothing".to_owned() }),
        (false, _) => {
            let message = complaint(&program, &messages, done.status);
            Err(failure(program, message))
        }
    }
}

/// What a failed run says of its failure. Warnings and dumps of the code may come before that.
fn complaint(program: &Path, messages: &str, status: ExitStatus) -> String {
    let lines = messages.lines().take_while(|line| !line.starts_with("PLEASE submit"));
    let is_chatter =
        |line: &str| line.is_empty() || line.starts_with("remark: ") || line.contains("warning: ");
    let lines: Vec<&str> = lines.filter(|line| !is_chatter(line)).collect();
    let is_error = |line: &&str| ERROR_MARKS.iter().any(|mark| line.contains(mark));
    let first = lines.iter().position(is_error);
    // Without a mark, only what is said before any remark can be a complaint.
    let said =
        first.map(|first| &lines[first..]).or((!messages.contains("remark: ")).then_some(&lines));
    let kept = said.unwrap_or_default().iter().take_while(|line| !line.starts_with("Function: "));
    let message = kept.take(MESSAGE_LINES).copied().collect::<Vec<_>>().join("\n");
    let own_name = format!("{}: ", program.display());
    let message = message.trim_start_matches(&own_name).trim_start_matches("error: ");
    match message.trim_start_matches(&own_name) {
        "" => status.to_string(),
        message if first.is_none() && status.code().is_none() => format!("{status}\n{message}"),
        message => message.to_owned(),
    }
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
