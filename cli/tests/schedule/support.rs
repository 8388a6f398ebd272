//! A folder to run the command in, and small inputs.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_schedule-region");

/// The path of one of the project's example kernels.
pub fn kernel(name: &str) -> String {
    format!("{}/../kernels/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// The path of a file in `tests/data`.
pub fn data(name: &str) -> String {
    format!("{}/tests/data/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// A function that loads `count` values of four registers before it stores any. Each store may
/// follow its load, so scheduling can free nearly all of them.
pub fn copier(name: &str, count: usize) -> String {
    let loads = (0..count).map(|n| {
        format!(
            "    %v{n}:vreg_128 = GLOBAL_LOAD_DWORDX4 %from, {n}, 0, implicit $exec \
             :: (dereferenceable invariant load (s128), addrspace 1)\n"
        )
    });
    let stores = (0..count).map(|n| {
        format!(
            "    GLOBAL_STORE_DWORDX4 %to, %v{n}, {n}, 0, implicit $exec \
             :: (store (s128), addrspace 1)\n"
        )
    });
    let body: String = loads.chain(stores).collect();
    format!(
        "---\nname: {name}\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    \
         liveins: $vgpr0_vgpr1, $vgpr2_vgpr3\n    %from:vreg_64 = COPY $vgpr0_vgpr1\n    \
         %to:vreg_64 = COPY $vgpr2_vgpr3\n{body}    S_ENDPGM 0\n...\n"
    )
}

/// A temporary working folder.
pub struct Folder(TempDir);

/// What a run printed, and its exit code unless a signal ended it.
#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Folder {
    /// A folder with `k.mir`, a [`copier`] that is short of registers on gfx906.
    pub fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("k.mir", copier("copy", 40));
        folder
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The names in the folder, hidden ones too.
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(self.0.path());
        command.env_remove("RUST_LOG").env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
        command
    }

    /// Runs `schedule-region`.
    pub fn run(&self, args: &[&str]) -> Run {
        Run::of(&mut self.command(PROGRAM, args))
    }

    /// Runs `schedule-region` for gfx906 with these words.
    pub fn schedule(&self, words: &str) -> Run {
        Run::of(&mut self.for_gfx906(words))
    }

    /// The same, with a file as standard input.
    pub fn schedule_from(&self, stdin: &str, words: &str) -> Run {
        Run::of(self.for_gfx906(words).stdin(File::open(self.path(stdin)).unwrap()))
    }

    pub fn for_gfx906(&self, words: &str) -> Command {
        let mut command = self.command(PROGRAM, &["--mcpu", "gfx906"]);
        command.args(words.split(' '));
        command
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let done = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: done.status.code(), out: text(done.stdout), err: text(done.stderr) }
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.code, Some(0), "{}", self.err);
        self
    }

    #[track_caller]
    pub fn fails_with(self, parts: &[&str]) -> Self {
        assert_eq!(self.code, Some(1), "{self:?}");
        assert_contains(&self.err, parts);
        self
    }

    #[track_caller]
    pub fn misused_with(self, parts: &[&str]) -> Self {
        assert_eq!((self.code, self.out.as_str()), (Some(2), ""), "{self:?}");
        assert_contains(&self.err, parts);
        self
    }

    /// The functions of the first file, from `--json`.
    #[track_caller]
    pub fn functions(self) -> Value {
        serde_json::from_str::<Value>(&self.succeeds().out).unwrap()["files"][0]["functions"].take()
    }
}

#[track_caller]
pub fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

/// The lines of `text` that are instructions, without their indentation.
pub fn instructions(text: &str) -> Vec<&str> {
    text.lines().map(str::trim).filter(|line| line.contains("GLOBAL_")).collect()
}
