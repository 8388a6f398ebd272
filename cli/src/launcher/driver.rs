//! Asks clang's driver for the jobs of a command.

use std::ffi::OsString;
use std::fs;
use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::job::{self, Job};
use super::record::{Record, Records};

const DRY_RUN: &str = "-fdriver-only";
/// The options of `clang -cc1` whose value is the driver's command line.
const COMMAND_LINES: [&str; 2] = ["-record-command-line", "-dwarf-debug-flags"];
/// What the driver logs before each job.
const HEADING: &str = "[Logging clang options]\n";
/// What it logs before a job that it would run without starting a process.
const IN_PROCESS: &str = " (in-process)\n";

/// What a command would do.
pub struct Plan<'a> {
    pub jobs: Vec<Job>,
    /// What the driver itself has to say.
    pub messages: Vec<u8>,
    /// The folder for temporary files, those of the jobs included.
    pub scratch: &'a Path,
}

/// Why the driver cannot be asked about `command`, if it cannot.
pub fn obstacle(command: &Job) -> Option<String> {
    let is_known = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.contains("clang") || name.contains("hipcc")
    };
    let target = || fs::canonicalize(&command.program).is_ok_and(|real| is_known(&real));
    if !is_known(&command.program) && !target() {
        return Some(format!("`{}` is neither clang nor hipcc", command.name()));
    }
    // A pipe can be read only once, and the plain compiler may still need it.
    let is_pipe = |word: &&OsString| {
        *word == "-" || Path::new(word).starts_with("/dev/fd") || *word == "/dev/stdin"
    };
    let inputs = command.without(&[], &["-o", "-MF"]).arguments;
    inputs.iter().find(is_pipe).map(|_| "the source comes from a pipe".to_owned())
}

/// Whether the arguments suggest an AMD GPU. For other commands there is nothing to explain.
pub fn may_be_for_gpu(command: &Job) -> bool {
    let signs = ["arch=gfx", "target=gfx", "amdgcn", "--hip-link"];
    let is_sign =
        |word: &str| signs.iter().any(|sign| word.contains(sign)) || word.ends_with(".hip");
    let makes_no_code = ["-E", "-M", "-MM", "-fsyntax-only"].iter().any(|flag| command.has(flag));
    !makes_no_code
        && (command.words().any(is_sign) || command.values("-x").any(|language| language == "hip"))
}

impl<'a> Plan<'a> {
    /// Has the driver do all of `command` but run its jobs. That works through `hipcc` too.
    pub fn new(command: &Job, scratch: &'a Path) -> Result<Self, String> {
        if command.has("-###") || command.has(DRY_RUN) {
            return Ok(Self { jobs: Vec::new(), messages: Vec::new(), scratch });
        }
        let log = scratch.join("jobs");
        let mut ask =
            Job::new([&command.program]).with([DRY_RUN]).with(&command.arguments).command();
        ask.env("CC_PRINT_OPTIONS", "1").env("CC_PRINT_OPTIONS_FILE", &log).env("TMPDIR", scratch);
        let answer = job::capture(&mut ask)?;
        if !answer.status.success() {
            let complaint = job::complaint(answer.status, &answer.stderr);
            return Err(format!("{} does not list its jobs: {complaint}", command.name()));
        }
        // Without jobs there is no log.
        let mut jobs =
            parse(&fs::read(log).unwrap_or_default()).ok_or("the driver's jobs cannot be read")?;
        forget_dry_run(command, &mut jobs).map_err(|error| error.to_string())?;
        if wants_colour(command) {
            let compilers = jobs.iter_mut().filter(|job| job.has("-cc1"));
            compilers.for_each(|job| job.arguments.insert(1, "-fcolor-diagnostics".into()));
        }
        Ok(Self { jobs, messages: answer.stderr, scratch })
    }

    /// `record` for the product of each job that `is_meant`.
    pub fn records_for(&self, is_meant: fn(&Job) -> bool, record: &Record) -> Records {
        let meant = (0..self.jobs.len()).filter(|&at| is_meant(&self.jobs[at]));
        meant.map(|at| (self.product_of(at), record.clone())).collect()
    }

    /// The file that the work of job `index` ends up in: the next output that no job reads.
    pub fn product_of(&self, index: usize) -> Option<PathBuf> {
        let product = |at: usize| {
            let output = self.jobs[at].output().filter(|path| !path.starts_with(self.scratch))?;
            let is_input = |word: &str| Path::new(word.trim_start_matches("-input=")) == output;
            (!self.jobs[at + 1..].iter().flat_map(Job::words).any(is_input)).then_some(output)
        };
        (index..self.jobs.len()).find_map(product)
    }
}

/// Takes our flag out of the command lines that the driver has recorded.
fn forget_dry_run(command: &Job, jobs: &mut [Job]) -> io::Result<()> {
    for Job { arguments, .. } in jobs {
        for at in 1..arguments.len() {
            if COMMAND_LINES.iter().any(|option| arguments[at - 1] == *option) {
                let line = arguments[at].to_string_lossy().replacen(&format!(" {DRY_RUN}"), "", 1);
                arguments[at] = line.into();
            }
        }
    }
    let database = command.values("-MJ").chain(command.joined("-MJ")).map(Path::new);
    database.filter(|path| path.is_file()).try_for_each(|path| {
        fs::write(path, fs::read_to_string(path)?.replace(&format!(", \"{DRY_RUN}\""), ""))
    })
}

/// Whether the driver would have chosen colour, had it seen our terminal.
fn wants_colour(command: &Job) -> bool {
    let is_choice =
        |word: &str| word.contains("color-diagnostics") || word.contains("diagnostics-color");
    io::stderr().is_terminal()
        && anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never
        && !command.words().any(is_choice)
}

fn parse(log: &[u8]) -> Option<Vec<Job>> {
    let starts: Vec<_> = memmem::find_iter(log, HEADING).chain([log.len()]).collect();
    let job = |bounds: &[usize]| {
        let text = &log[bounds[0] + HEADING.len()..bounds[1]];
        words(text.strip_prefix(IN_PROCESS.as_bytes()).unwrap_or(text)).map(Job::new)
    };
    starts.windows(2).map(job).collect()
}

/// The words of `text`, which is quoted as for a shell.
pub fn words(text: &[u8]) -> Option<Vec<OsString>> {
    Some(shlex::bytes::split(text)?.into_iter().map(OsString::from_vec).collect())
}
