//! Reading an input file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use wavesched::amdgpu::Gpu;
use wavesched::llc::Llc;
use wavesched::mir::{Cause, MAX_FILE_SIZE, Module};

use crate::args::{LlcArgs, TargetArgs};
use crate::failure::{Failure, Result};
use crate::output;

/// The text of an input, and the name by which messages call it.
pub struct Input {
    name: String,
    text: String,
}

impl Input {
    /// Reads the file at `path`, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        Self::from_bytes(name_of(path), read_bytes(path)?)
    }

    /// Reads MIR, or has llc make it if the name of `path` says that it holds LLVM IR.
    pub fn read_any(path: &Path, llc: &LlcArgs, target: &TargetArgs) -> Result<Self> {
        if !is_ir(path) {
            return Self::read(path);
        }
        Self::compile(path, &read_bytes(path)?, &llc.llc(target)?)
    }

    /// The MIR that `llc` makes of `ir`, the LLVM IR that was read from `path`.
    pub fn compile(path: &Path, ir: &[u8], llc: &Llc) -> Result<Self> {
        let name = name_of(path);
        let text = llc.to_mir(ir).map_err(|error| Failure::llc(error).in_file(&name))?;
        Ok(Self { name: format!("{name} (as MIR)"), text })
    }

    /// Takes bytes that have been read already.
    pub fn from_bytes(name: String, bytes: Vec<u8>) -> Result<Self> {
        match String::from_utf8(bytes) {
            Ok(text) => Ok(Self { name, text }),
            Err(error) => {
                let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
                let line = valid.iter().filter(|&&byte| byte == b'\n').count() + 1;
                Err(Failure::new("this is not UTF-8 text")
                    .in_file(format!("{name}:{line}"))
                    .help("MIR is text as llc writes it; if an editor saved it, save it as UTF-8"))
            }
        }
    }

    /// The path as the user gave it, or `<stdin>`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Reads the text as MIR, and warns if it overrules `--mcpu`.
    pub fn parse(&self, target: &TargetArgs) -> Result<Module<'_>> {
        let module = Module::parse(&self.text, &target.options())
            .map_err(|error| Failure::mir(&self.name, &self.text, &error))?;
        if let Some(asked) = target.mcpu.as_deref().filter(|name| !name.is_empty()) {
            let asked = Gpu::named(asked)?.name();
            if let Some(other) = module.functions().iter().find(|f| f.gpu().name() != asked) {
                let (file, function, own) = (&self.name, other.name(), other.gpu().name());
                output::warn(format_args!(
                    "{file}: `{function}` is compiled for {own}, and `--mcpu` does not change that"
                ))?;
            }
        }
        Ok(module)
    }
}

/// Whether `path` is `-`, which stands for standard input or output.
pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Whether the name of `path` says that it holds LLVM IR, as text or bitcode.
pub fn is_ir(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "ll" || extension == "bc")
}

/// The name by which messages call the input at `path`.
pub fn name_of(path: &Path) -> String {
    if is_standard_stream(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}

/// The bytes of the file at `path`, or of standard input for `-`, up to the size limit.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        let mut bytes = Vec::new();
        let beyond = MAX_FILE_SIZE as u64 + 1;
        let size = if is_standard_stream(path) {
            io::stdin().take(beyond).read_to_end(&mut bytes)?
        } else {
            let mut file = File::open(path)?;
            match file.metadata()?.len() {
                // Pipes and devices do not tell their size.
                0 => file.take(beyond).read_to_end(&mut bytes)?,
                size if size < beyond => file.read_to_end(&mut bytes)?,
                _ => usize::MAX,
            }
        };
        if size <= MAX_FILE_SIZE { Ok(bytes) } else { Err(io::ErrorKind::FileTooLarge.into()) }
    };
    read().map_err(|error: io::Error| match error.kind() {
        io::ErrorKind::IsADirectory => Failure::new("this is a folder, not a file")
            .in_file(path.display())
            .help(format!("name the files in it, as in `{}`", path.join("*.mir").display())),
        io::ErrorKind::FileTooLarge => {
            Failure::because(&Cause::FileTooLarge).in_file(name_of(path))
        }
        _ => Failure::io("read", name_of(path), &error),
    })
}
