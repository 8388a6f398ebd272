//! Output is written whole or not at all.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::{Folder, PROGRAM, Run};

fn expected(folder: &Folder) -> String {
    folder.schedule("k.mir -o -").succeeds().out
}

#[test]
fn an_old_file_is_replaced_and_keeps_its_permissions() {
    let folder = Folder::new();
    let expected = expected(&folder);
    folder.write("old.mir", "old");
    for name in ["old.mir", "k.mir"] {
        fs::set_permissions(folder.path(name), Permissions::from_mode(0o640)).unwrap();
        folder.schedule(&format!("k.mir -o {name}")).succeeds();
        assert_eq!(folder.read(name), expected);
        assert_eq!(folder.path(name).metadata().unwrap().permissions().mode() & 0o777, 0o640);
    }
    assert_eq!(folder.names(), ["k.mir", "old.mir"]);
}

#[test]
fn a_new_file_has_the_usual_permissions() {
    let folder = Folder::new();
    folder.schedule("k.mir -o new.mir").succeeds();
    let [new, usual] = ["new.mir", "k.mir"].map(|name| folder.path(name).metadata().unwrap());
    assert_eq!(new.permissions(), usual.permissions());
}

#[test]
fn links_are_followed_even_to_a_file_that_is_yet_to_be() {
    let folder = Folder::new();
    folder.write("real/old.mir", "old");
    for name in ["old.mir", "new.mir"] {
        symlink(name, folder.path(format!("real/to-{name}"))).unwrap();
        folder.schedule(&format!("k.mir -o real/to-{name}")).succeeds();
        assert!(folder.path(format!("real/to-{name}")).is_symlink());
        assert_eq!(folder.read(&format!("real/{name}")), expected(&folder));
    }
}

#[test]
fn places_that_cannot_be_written_are_named() {
    let folder = Folder::new();
    folder.write("locked.mir", "old");
    fs::set_permissions(folder.path("locked.mir"), Permissions::from_mode(0o444)).unwrap();
    folder.schedule("k.mir -o locked.mir").fails_with(&["locked.mir: cannot write", "read-only"]);
    folder.schedule("k.mir -o absent/out.mir").fails_with(&["absent/out.mir: cannot write"]);
    folder.schedule("k.mir -o .").fails_with(&[".: cannot write"]);
    assert_eq!(folder.read("locked.mir"), "old");
}

#[test]
#[cfg(target_os = "linux")]
fn devices_are_written_to_and_not_replaced() {
    let folder = Folder::new();
    folder.schedule("k.mir -o /dev/null").succeeds();
    folder.schedule("k.mir -o /dev/full").fails_with(&["No space left"]);
    folder.schedule("k.mir --log /dev/full").fails_with(&["No space left"]);
}

/// A limit on file size fails the write as a full disk does or, by its signal, kills the writer.
#[test]
fn a_failed_or_killed_write_leaves_the_old_file_whole() {
    let folder = Folder::new();
    let input = folder.read("k.mir");
    folder.write("old.mir", "old");
    let limited = |prelude: &str, output: &str| {
        let script = format!("{prelude}; ulimit -f 2; exec \"$0\" k.mir --mcpu gfx906 -o {output}");
        Run::of(&mut folder.command("sh", &["-c", &script, PROGRAM]))
    };
    for output in ["old.mir", "k.mir", "new.mir"] {
        limited("trap '' XFSZ", output).fails_with(&["cannot write"]);
    }
    assert_eq!(folder.names(), ["k.mir", "old.mir"]);
    for output in ["old.mir", "k.mir", "new.mir"] {
        assert_eq!(limited("ulimit -c 0", output).code, None);
    }
    assert_eq!((folder.read("old.mir").as_str(), folder.read("k.mir")), ("old", input));
    assert!(!folder.path("new.mir").exists());
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let folder = Folder::new();
    for words in ["k.mir", "k.mir --json", "k.mir -o -"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let run = Run::of(folder.for_gfx906(words).stdout(writer)).succeeds();
        assert!(!run.err.contains("error"), "{}", run.err);
    }
}
