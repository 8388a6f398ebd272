//! The launcher's temporary folder.

use std::{fs, io, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;
use tempfile::TempDir;

/// A new folder, which is removed even if the build is interrupted.
pub fn folder() -> io::Result<TempDir> {
    let mut signals =
        Signals::new([SIGINT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal)))?;
    let folder = tempfile::Builder::new().prefix("wavesched-").tempdir()?;
    let path = folder.path().to_owned();
    thread::spawn(move || {
        for signal in signals.forever() {
            // The process is about to end, so there is nobody to tell of a failure.
            let _ = fs::remove_dir_all(&path);
            let _ = emulate_default_handler(signal);
        }
    });
    Ok(folder)
}

/// A shell has its background jobs ignore Ctrl-C.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: without a new action, this only fills in `old`, for which zeros are a valid value.
    unsafe {
        let mut old: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut old) == 0
            && old.sa_sigaction == libc::SIG_IGN
    }
}
