//! One run of a program.

use std::borrow::Cow;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output, Stdio};

use crate::failure::{Failure, Result};

/// A program and its arguments.
#[derive(Clone, Debug)]
pub struct Job {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
}

/// What jobs printed, held back until it is sure that their work stands.
#[derive(Default)]
pub struct Printed {
    pub out: Vec<u8>,
    pub err: Vec<u8>,
}

impl Job {
    /// The program that the first of `words` names, with the others as its arguments.
    pub fn new(words: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let mut words = words.into_iter().map(Into::into);
        Self { program: words.next().unwrap_or_default().into(), arguments: words.collect() }
    }

    /// The program's name without its folder.
    pub fn name(&self) -> Cow<'_, str> {
        self.program.file_name().unwrap_or_default().to_string_lossy()
    }

    /// The arguments that are text, as all options are.
    pub fn words(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.arguments.iter().filter_map(|word| word.to_str())
    }

    pub fn has(&self, flag: &str) -> bool {
        self.words().any(|word| word == flag)
    }

    /// The argument after each `flag`.
    pub fn values<'a>(&'a self, flag: &'a str) -> impl Iterator<Item = &'a str> {
        let pairs = self.arguments.windows(2).filter(move |pair| pair[0] == flag);
        pairs.filter_map(|pair| pair[1].to_str())
    }

    /// The rest of each argument that starts with `prefix`.
    pub fn joined<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        self.words().filter_map(move |word| word.strip_prefix(prefix))
    }

    /// The file that it writes.
    pub fn output(&self) -> Option<PathBuf> {
        let named = self.arguments.windows(2).rfind(|pair| pair[0] == "-o");
        named.map(|pair| (&pair[1]).into()).or_else(|| Some(self.joined("-output=").last()?.into()))
    }

    /// The same job with further arguments.
    #[must_use]
    pub fn with(&self, more: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let mut job = self.clone();
        job.arguments.extend(more.into_iter().map(Into::into));
        job
    }

    /// The same job writing to `path`. The last `-o` counts.
    #[must_use]
    pub fn writing(&self, path: &Path) -> Self {
        self.with([Path::new("-o"), path])
    }

    /// The same job without these `flags`, and without the `options` and their values.
    #[must_use]
    pub fn without(&self, flags: &[&str], options: &[&str]) -> Self {
        let (mut arguments, mut rest) = (Vec::new(), self.arguments.iter());
        while let Some(word) = rest.next() {
            let is_joined =
                |flag: &str| flag.ends_with('=') && word.to_string_lossy().starts_with(flag);
            if options.iter().any(|option| word == option) {
                rest.next();
            } else if !flags.iter().any(|flag| word == flag || is_joined(flag)) {
                arguments.push(word.clone());
            }
        }
        Self { program: self.program.clone(), arguments }
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments);
        wavesched::llc::end_with_parent(&mut command);
        command
    }

    /// Runs it on our own streams, and returns its exit code.
    pub fn run(&self) -> Result<u8> {
        run(&mut self.command())
    }

    /// Runs it for what it prints. A failure comes back as one line.
    pub fn capture(&self) -> Result<Printed, String> {
        let Output { status, stdout, stderr } = capture(&mut self.command())?;
        match status.success() {
            true => Ok(Printed { out: stdout, err: stderr }),
            false => Err(format!("{} failed: {}", self.name(), complaint(status, &stderr))),
        }
    }
}

/// Runs `command` on our own streams, and returns its exit code.
pub fn run(command: &mut Command) -> Result<u8> {
    let status = command.status();
    let status =
        status.map_err(|error| Failure::io("run", command.get_program().display(), &error))?;
    if let Some(signal) = status.signal() {
        // As a shell reports it.
        return Ok(128 + signal as u8);
    }
    Ok(status.code().map_or(1, |code| code as u8))
}

/// Runs `command` without input, and keeps what it prints.
pub fn capture(command: &mut Command) -> Result<Output, String> {
    let output = command.stdin(Stdio::null()).output();
    output.map_err(|error| format!("{} cannot be run: {error}", command.get_program().display()))
}

/// The line that says why a program failed.
pub fn complaint(status: ExitStatus, stderr: &[u8]) -> String {
    let text = String::from_utf8_lossy(stderr);
    let text = anstream::adapter::strip_str(&text).to_string();
    let error = text.lines().find(|line| line.contains("error: ") || line.contains("ERROR: "));
    let first = || text.lines().next().filter(|_| status.code().is_some());
    error.or_else(first).map_or_else(|| status.to_string(), str::to_owned)
}

impl Printed {
    pub fn append(&mut self, more: Self) {
        self.out.extend(more.out);
        self.err.extend(more.err);
    }

    /// Passes it on to our own streams.
    pub fn release(&self) -> io::Result<()> {
        io::stderr().write_all(&self.err)?;
        io::stdout().write_all(&self.out)?;
        io::stdout().flush()
    }
}
