//! The quick way: the compiler loads wavesched's plug-in, and runs once.

use std::env;
use std::path::{Path, PathBuf};

use super::job::{Job, Printed};
use super::record::{Function, Record};
use super::settings::{Plugin, Settings};

/// How the plug-in starts each line of its report. Its warnings come through the compiler.
const REPORT: &[u8] = b"wavesched: ";

/// Runs the job that `loading` makes of the plug-in's path and its LLVM options. Gives `None` if the
/// other way has to be taken: a plug-in for another LLVM fails at once.
pub fn attempt(
    settings: &Settings,
    gpu: &str,
    loading: impl Fn(&Path, &[String]) -> Job,
) -> Option<(Printed, Record)> {
    let plugin = match &settings.plugin {
        Plugin::Off => return None,
        Plugin::At(path) => path.clone(),
        Plugin::Installed => installed()?,
    };
    let mut options = vec!["-misched=wavesched".to_owned(), "-wavesched-report".to_owned()];
    options
        .extend(settings.for_plugin()?.map(|(name, value)| format!("-wavesched-{name}={value}")));
    let Printed { out, err } = loading(&plugin, &options).capture().ok()?;

    let (mut printed, mut record) = (Printed { out, err: Vec::new() }, Record::default());
    for line in err.split_inclusive(|&byte| byte == b'\n') {
        match line.strip_prefix(REPORT).map(String::from_utf8_lossy) {
            Some(report) => {
                record.functions.push(Function::by_plugin(report.split_once(": ")?.0, gpu))
            }
            None if memchr::memmem::find(line, REPORT).is_some() => return None,
            None => printed.err.extend(line),
        }
    }
    // The plug-in takes no settings by name.
    let has_own_settings = |function: &Function| settings.names(&function.name);
    (!record.functions.iter().any(has_own_settings)).then_some((printed, record))
}

/// The plug-in beside this program, or in the `lib` beside its folder.
fn installed() -> Option<PathBuf> {
    let program = env::current_exe().ok()?;
    [".", "../lib"]
        .iter()
        .map(|folder| program.with_file_name(folder).join("libwavesched_llvm.so"))
        .find(|path| path.is_file())
}
