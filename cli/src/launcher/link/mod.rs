//! Commands in which the linker generates the GPU's code, as with `-fgpu-rdc` or the new offload
//! driver. Their jobs cannot be replayed, so clang runs them, and we stand in for `lld`.

mod lto;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::driver::{self, Plan};
use super::job::{self, Job};
use super::record::Record;
use super::settings::Settings;
use super::{Built, plain};
use crate::failure::{Failure, Result};

/// The first argument of a stand-in.
const STAND_IN: &str = "--stand-in";
const LINKERS: [&str; 2] = ["lld", "ld.lld"];
const WRAPPER: &str = "clang-linker-wrapper";
/// Where clang looks first for its programs. The clang that the wrapper runs inherits it.
const SEARCH_PATH: &str = "COMPILER_PATH";
/// The file that a stand-in leaves if it got machine code for a GPU, and no bitcode.
const NO_BITCODE: &str = "no-bitcode";

/// Whether `job` is a link that compiles any bitcode for an AMD GPU.
pub fn may_generate_code(job: &Job) -> bool {
    job.name() == WRAPPER || (LINKERS.contains(&&*job.name()) && lto::is_for_gpu(job))
}

/// Runs `command` so that it finds `launcher` in the place of the linker.
pub fn with_stand_in(launcher: &OsString, command: &Job, plan: &Plan<'_>) -> Result<Built> {
    let mut driver = command.command();
    let folder = plan.scratch.join("link");
    let others = env::var_os(SEARCH_PATH);
    let search = env::join_paths(
        [folder.clone()].into_iter().chain(others.iter().flat_map(env::split_paths)),
    );
    match install(launcher, plan, &folder).and(search.map_err(io::Error::other)) {
        Ok(search) => driver.env(SEARCH_PATH, search).env("TMPDIR", plan.scratch),
        Err(error) => {
            return plain(command, Some(format!("the linker cannot be wrapped: {error}")));
        }
    };
    let code = job::run(&mut driver)?;

    let mut records = Vec::new();
    for entry in fs::read_dir(folder.join("records"))? {
        records.push(Record::read(&entry?.path())?);
    }
    records.sort_by_key(|record| record.functions.first().map(|first| first.gpu.clone()));
    let is_wrapped = plan.jobs.iter().any(|job| job.name() == WRAPPER);
    match (records.is_empty(), is_wrapped, folder.join(NO_BITCODE).exists()) {
        (true, true, true) => records.push(Record::of_problem(format!(
            "this {WRAPPER} generates the code itself: use clang 20 or later, or --no-offload-new-driver"
        ))),
        (true, false, false) => records.push(Record::of_problem("clang did not run our stand-in for lld".into())),
        _ => {}
    }
    let last = plan.jobs.iter().rposition(may_generate_code).unwrap_or_default();
    let product = plan.product_of(last);
    Ok(Built {
        code,
        records: records
            .into_iter()
            .map(|record| (product.clone(), Record { is_link: true, ..record }))
            .collect(),
    })
}

/// Writes a script for each name of the linker into `folder`.
fn install(launcher: &OsString, plan: &Plan<'_>, folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder.join("records"))?;
    let link = plan.jobs.iter().find(|job| may_generate_code(job)).expect("the plan has a link");
    let clang = plan.jobs.iter().find(|job| job.has("-cc1")).map(|job| job.program.clone());
    // The wrapper lies beside clang. A linker may lie elsewhere, but then the bundler does.
    let bundler = || plan.jobs.iter().find(|job| job.name().starts_with("clang")).unwrap_or(link);
    let clang = clang.unwrap_or_else(|| bundler().program.with_file_name("clang"));
    for name in LINKERS {
        let named = plan
            .jobs
            .iter()
            .flat_map(|job| job.joined("--linker-path=").map(Path::new).chain([&*job.program]));
        let real = named.into_iter().find(|path| path.ends_with(name)).map(Path::to_owned);
        let real = real.or_else(|| Some(clang.with_file_name(name)).filter(|path| path.is_file()));
        let words = [
            launcher.as_os_str(),
            STAND_IN.as_ref(),
            folder.as_ref(),
            clang.as_ref(),
            real.as_deref().map_or(name.as_ref(), Path::as_os_str),
        ];
        let words =
            shlex::bytes::try_join(words.map(OsStrExt::as_bytes)).map_err(io::Error::other)?;
        let script = folder.join(name);
        fs::write(&script, [b"#!/bin/sh\nexec ", &words[..], b" \"$@\"\n"].concat())?;
        fs::set_permissions(script, fs::Permissions::from_mode(0o700))?;
    }
    Ok(())
}

/// This command, as clang runs it for the linker.
pub struct StandIn {
    /// Where it reports to the launcher.
    folder: PathBuf,
    clang: PathBuf,
    link: Job,
}

impl StandIn {
    /// The stand-in that `words` start, if they start one.
    pub fn from_words(words: &[OsString]) -> Option<Self> {
        let [_, first, folder, clang, link @ ..] = words else { return None };
        (first == STAND_IN).then(|| Self {
            folder: folder.into(),
            clang: clang.into(),
            link: Job::new(link),
        })
    }

    /// Links, and returns the exit code.
    pub fn run(&self, settings: &Settings) -> Result<u8> {
        let link = self.expanded();
        if !lto::is_for_gpu(&link) {
            return self.link.run();
        }
        let scratch = tempfile::tempdir_in(&self.folder)?;
        let (code, record) = match lto::link(&link, &self.clang, settings, scratch.path()) {
            Ok(Some((printed, record))) => (printed.release().is_err().into(), record),
            Ok(None) => {
                return fs::write(self.folder.join(NO_BITCODE), "")
                    .map_err(Failure::from)
                    .and_then(|()| self.link.run());
            }
            Err(cause) => (self.link.run()?, Record::of_problem(cause)),
        };
        // Links for several GPUs may run at once.
        let name = scratch.path().file_name().unwrap_or_default();
        record.write(&self.folder.join("records").join(name))?;
        Ok(code)
    }

    /// The link with the words of each response file in its place.
    fn expanded(&self) -> Job {
        let expand = |word: &OsString| {
            let words = || driver::words(&fs::read(word.to_str()?.strip_prefix('@')?).ok()?);
            words().unwrap_or_else(|| vec![word.clone()])
        };
        Job::new([&self.link.program]).with(self.link.arguments.iter().flat_map(expand))
    }
}
