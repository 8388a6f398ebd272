//! Writing results. A file is written whole or not at all.

use std::fmt::Display;
use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::failure::{Failure, Result};
use crate::input::is_standard_stream;
use crate::table::printable;

/// Bytes gathered for each write call.
const BUFFER: usize = 128 << 10;

/// Writes `content` to standard output, through a buffer.
pub fn print(content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result {
    buffered(io::stdout().lock(), content).map_err(|error| Failure::io("write", "<stdout>", &error))
}

/// Writes `content` to standard error, through a buffer.
pub fn eprint(content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result {
    buffered(io::stderr().lock(), content).map_err(|error| Failure::io("write", "<stderr>", &error))
}

/// Prints a warning on standard error.
pub fn warn(warning: impl Display) -> Result {
    eprint(|out| writeln!(out, "warning: {}", printable(&warning.to_string())))
}

/// Writes `content` to `path`, or to standard output for `-`, through a buffer.
///
/// An old file stays as it was until the new one is complete, so it may be the input.
pub fn write(path: &Path, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result {
    write_from(None, path, content)
}

/// As [`write()`], for a result that can be made again from the file `source`.
///
/// Unless it replaces `source`, the disk is not waited for.
pub fn write_from(
    source: Option<&Path>,
    path: &Path,
    content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result {
    if is_standard_stream(path) {
        return print(content);
    }
    write_file(source, path, content).map_err(|error| Failure::io("write", path.display(), &error))
}

fn buffered(
    sink: impl Write,
    content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER, sink);
    content(&mut out)?;
    out.flush()
}

fn write_file(
    source: Option<&Path>,
    path: &Path,
    content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let (path, old) = match destination(path)? {
        Destination::Stream => return buffered(File::options().append(true).open(path)?, content),
        Destination::File { path, old } => (path, old),
    };
    let folder = path.parent().unwrap_or(Path::new("."));
    let draft = draft(folder, |file| {
        old.iter().try_for_each(|old| file.set_permissions(old.permissions()))?;
        buffered(file, content)
    })?;
    if !source.zip(old).is_some_and(|(source, old)| swap(&draft, &path, &old, source)) {
        draft.persist(path)?;
    }
    Ok(())
}

/// A file in `folder` that `fill` has filled. Where the system allows, it gets its name only then,
/// so that a signal leaves nothing behind.
fn draft(folder: &Path, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<TempPath> {
    let mut names = tempfile::Builder::new();
    names.prefix(".schedule-region-");
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};
        use std::os::fd::AsRawFd;

        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let unnamed =
            open(folder.join("."), flags, Mode::from_raw_mode(0o666)).ok().map(File::from);
        let place = |file: &File| PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
        if let Some(file) = unnamed.filter(|file| place(file).exists()) {
            fill(&file)?;
            let link =
                |name: &Path| Ok(linkat(CWD, place(&file), CWD, name, AtFlags::SYMLINK_FOLLOW)?);
            return Ok(names.make_in(folder, link)?.into_temp_path());
        }
    }
    // Opened here, so that it gets the permissions of any new file and errors omit its name.
    let draft = names.make_in(folder, |name| File::create_new(name))?;
    fill(draft.as_file())?;
    Ok(draft.into_temp_path())
}

/// Exchanges the draft with the `old` file at `path`, unless that is the source. Says if it did.
///
/// This is as atomic as a rename. But to guard against power loss, ext4 starts writing to the disk
/// within a rename over a file, and that takes a quarter of a typical run.
#[cfg(target_os = "linux")]
fn swap(draft: &Path, path: &Path, old: &Metadata, source: &Path) -> bool {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    use std::os::unix::fs::MetadataExt;

    let is_other = |source: Metadata| (source.dev(), source.ino()) != (old.dev(), old.ino());
    fs::metadata(source).is_ok_and(is_other)
        && renameat_with(CWD, draft, CWD, path, RenameFlags::EXCHANGE).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn swap(_draft: &Path, _path: &Path, _old: &Metadata, _source: &Path) -> bool {
    false
}

enum Destination {
    /// A device, a pipe or an open descriptor. It cannot be replaced, only written to.
    Stream,
    /// The file at the end of any links, and what is there now.
    File { path: PathBuf, old: Option<Metadata> },
}

fn destination(path: &Path) -> io::Result<Destination> {
    const MOST_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        // `/dev/stdout` leads here. Behind it may be a file that the shell holds open.
        if path.starts_with("/proc/self/fd") || path.starts_with("/dev/fd") {
            return Ok(Destination::Stream);
        }
        let old = match fs::symlink_metadata(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error),
            Ok(found) if found.is_symlink() => {
                path = path.with_file_name(fs::read_link(&path)?);
                continue;
            }
            Ok(found) if !found.is_file() => return Ok(Destination::Stream),
            Ok(found) if found.permissions().readonly() => {
                return Err(io::Error::other("the file is read-only"));
            }
            Ok(found) => Some(found),
        };
        return Ok(Destination::File { path, old });
    }
    Err(io::Error::other("too many levels of symbolic links"))
}
