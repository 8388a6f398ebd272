//! Reading an input file.

mod foreign;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use wavesched::amdgpu::Gpu;
use wavesched::finish::Compiler;
use wavesched::llc::{self, Job, Llc};
use wavesched::mir::{self, Cause, MAX_FILE_SIZE, Module};

use crate::args::{LlcArgs, TargetArgs};
use crate::failure::{Failure, Result};
use crate::output;

/// What a file holds. Its content decides, and its name only where that leaves a doubt.
pub enum Content {
    Mir(Input),
    Ir(Ir),
}

/// LLVM IR, as text or bitcode, and the name by which messages call it.
pub struct Ir {
    name: String,
    bytes: Vec<u8>,
}

/// MIR, and the name by which messages call it.
pub struct Input {
    name: String,
    text: String,
    is_compiled: bool,
}

impl Content {
    /// Reads the file at `path`, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        Self::new(name_of(path), read_bytes(path)?, is_ir(path))
    }

    fn new(name: String, mut bytes: Vec<u8>, is_named_ir: bool) -> Result<Self> {
        if let Some((encoding, _)) = Encoding::for_bom(&bytes).filter(|found| found.0 != UTF_8) {
            bytes = encoding.decode(&bytes).0.into_owned().into_bytes();
        }
        if let Some(failure) = foreign::recognize(&bytes) {
            return Err(failure.in_file(name));
        }
        let text = match String::from_utf8(bytes) {
            Ok(text) if mir::is_llvm_ir(&text).unwrap_or(is_named_ir) => text.into_bytes(),
            Ok(text) if text.as_bytes().get(1) != Some(&0) => {
                return Ok(Self::Mir(Input { name, text, is_compiled: false }));
            }
            Ok(_) => return Err(not_text(&name, &[])),
            // llc takes any bytes in comments and strings.
            Err(error) if is_named_ir || llc::is_bitcode(error.as_bytes()) => error.into_bytes(),
            Err(error) => {
                return Err(not_text(&name, &error.as_bytes()[..error.utf8_error().valid_up_to()]));
            }
        };
        Ok(Self::Ir(Ir { name, bytes: text }))
    }

    /// The MIR, if that is what it is.
    fn into_mir(self) -> Result<Input> {
        match self {
            Self::Mir(input) => Ok(input),
            Self::Ir(ir) => Err(Failure::because(&Cause::LlvmIr).in_file(ir.name)),
        }
    }
}

/// The fault of a file in which only `valid` is UTF-8.
fn not_text(name: &str, valid: &[u8]) -> Failure {
    let line = valid.iter().filter(|&&byte| byte == b'\n').count() + 1;
    Failure::new("this is not UTF-8 text")
        .in_file(format!("{name}:{line}"))
        .help("MIR is text as llc writes it; if an editor saved it, save it as UTF-8")
}

impl Ir {
    /// Its compiler.
    pub fn job<'a>(&'a self, llc: &'a Llc) -> Result<Job<'a>> {
        // To llc it is a valid module, but more likely an earlier step has failed.
        if self.bytes.trim_ascii().is_empty() {
            output::warn(format_args!("{}: {}", self.name, Cause::Empty))?;
        }
        llc.for_ir(&self.bytes).map_err(|error| Failure::llc(error).in_file(&self.name))
    }

    /// The MIR that `job`, its compiler, makes of it.
    pub fn to_mir(&self, job: &Job<'_>) -> Result<Input> {
        let text = job.to_mir().map_err(|error| Failure::llc(error).in_file(&self.name))?;
        Ok(Input { name: format!("{} (as MIR)", self.name), text, is_compiled: true })
    }
}

impl Input {
    /// Reads MIR from the file at `path`, or from standard input for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        Content::read(path)?.into_mir()
    }

    /// Reads MIR, or has llc make it of LLVM IR.
    pub fn read_any(path: &Path, llc: &LlcArgs, target: &TargetArgs) -> Result<Self> {
        let ir = match Content::read(path)? {
            Content::Mir(input) => return Ok(input),
            Content::Ir(ir) => ir,
        };
        let llc = llc.llc(target)?;
        let job = ir.job(&llc)?;
        let input = ir.to_mir(&job)?;
        job.warnings()
            .iter()
            .try_for_each(|text| output::warn(format_args!("{}: {text}", ir.name)))?;
        Ok(input)
    }

    /// Takes MIR that has been read already.
    pub fn from_bytes(name: String, bytes: Vec<u8>) -> Result<Self> {
        Content::new(name, bytes, false)?.into_mir()
    }

    /// Whether llc has just made it of LLVM IR.
    pub fn is_compiled(&self) -> bool {
        self.is_compiled
    }

    /// The path as the user gave it, or `<stdin>`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Reads the text as MIR, and warns if it overrules `--mcpu`.
    pub fn parse(&self, target: &TargetArgs) -> Result<Module<'_>> {
        // Where llc has run, it has said which features it does not know.
        for feature in target.unread_features().filter(|_| !self.is_compiled) {
            let known = Gpu::FEATURES.join(", ");
            output::warn(format_args!(
                "`{feature}` has no bearing on scheduling; these have: {known}"
            ))?;
        }
        let module = Module::parse(&self.text, &target.options())
            .map_err(|error| Failure::mir(&self.name, &self.text, &error))?;
        if let Some(asked) = target.mcpu.as_deref().filter(|name| !name.is_empty()) {
            let asked = Gpu::named(asked)?.processor();
            if let Some(other) = module.functions().iter().find(|f| f.gpu().processor() != asked) {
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
    has_ending(path, &["ll", "bc"])
}

/// Whether the name of `path` has one of these endings, in capitals or not.
pub fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension()
        .is_some_and(|own| endings.iter().any(|ending| own.eq_ignore_ascii_case(ending)))
}

/// The name by which messages call the input at `path`.
pub fn name_of(path: &Path) -> String {
    if is_standard_stream(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}

/// The bytes of the file at `path`, or of standard input for `-`, up to the size limit.
fn read_bytes(path: &Path) -> Result<Vec<u8>> {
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
