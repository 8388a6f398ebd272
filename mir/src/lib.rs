//! Reads LLVM's machine IR (MIR) for AMD GPUs, and writes it back with a new schedule.
//!
//! A [`Module`] borrows the text, and writes all that an [`Edit`] does not change byte for byte.
//!
//! ```
//! use wavesched_ir::Block;
//! use wavesched_mir::{Edit, Module, TargetOptions};
//!
//! let text = "\
//! name: swap
//! body: |
//!   bb.0:
//!     %one:sreg_32 = S_MOV_B32 1
//!     %two:sreg_32 = S_MOV_B32 2
//!     S_ENDPGM 0, implicit %one, implicit %two
//! ";
//! let options = TargetOptions { mcpu: Some("gfx942".into()), ..TargetOptions::default() };
//! let module = Module::parse(text, &options)?;
//!
//! let mut function = module.functions()[0].function().clone();
//! function.insts_mut(Block::new(0)).swap(0, 1);
//!
//! let mut out = Vec::new();
//! module.write(&[Edit::new(&function)], &mut out)?;
//! assert!(String::from_utf8(out)?.contains("S_MOV_B32 2\n    %one"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod error;
mod extract;
mod form;
mod function;
mod read;
mod source;
mod syntax;
mod write;

use std::io;

pub use error::{Cause, Error, MAX_FILE_SIZE};
pub use function::MirFunction;
pub use read::TargetOptions;
pub use source::SourceLocation;
pub use syntax::document::is_llvm_ir;
pub use syntax::yaml::unquote;
pub use write::Edit;
pub use write::repair::{Loss, StackObject};

use syntax::cursor::Span;

/// Applies the fields of a `machineFunctionInfo` mapping, such as `ldsSize`, to `kernel`.
pub fn read_function_info(yaml: &str, kernel: &mut wavesched_amdgpu::Kernel) -> Result<(), Error> {
    read::apply_function_info(yaml, yaml, kernel)
        .map(drop)
        .map_err(|fault| Error::new(yaml, *fault))
}

/// A MIR file that has been read.
#[derive(Debug)]
pub struct Module<'a> {
    text: &'a str,
    functions: Vec<MirFunction<'a>>,
    /// Where the MIR ends, and any trailer starts.
    end: usize,
}

impl<'a> Module<'a> {
    /// Reads MIR as it stands before LLVM's machine scheduler.
    pub fn parse(text: &'a str, options: &TargetOptions) -> Result<Self, Error> {
        Self::parse_with_launch_lds(text, options, &|_| None)
    }

    /// Like [`parse`](Self::parse). `launch_lds` can give a kernel, by its symbol, other bytes of
    /// LDS at launch than the options do.
    pub fn parse_with_launch_lds(
        text: &'a str,
        options: &TargetOptions,
        launch_lds: &dyn Fn(&str) -> Option<u32>,
    ) -> Result<Self, Error> {
        let read = || {
            if text.len() > MAX_FILE_SIZE {
                return Err(Cause::FileTooLarge.at(Span::point(0)));
            }
            let outline = syntax::document::outline(text)?;
            Ok(Self {
                text,
                functions: read::functions(text, &outline, options, launch_lds)?,
                end: outline.end,
            })
        };
        read().map_err(|fault| Error::new(text, *fault))
    }

    /// The functions in the file's order. There is at least one.
    pub fn functions(&self) -> &[MirFunction<'a>] {
        &self.functions
    }

    /// Writes the file with one edit for each function, in order. `out` needs no buffer.
    ///
    /// What llc would misread is repaired. [`losses`](Self::losses) says what cannot be.
    /// Edits that do not fit the functions give [`io::ErrorKind::InvalidInput`].
    pub fn write(&self, edits: &[Edit<'_>], out: &mut impl io::Write) -> io::Result<()> {
        let stale = write::repair::stale_types(self);
        if stale.is_empty() && memchr::memmem::find(self.text.as_bytes(), b" <0x").is_none() {
            return write::module(self, edits, out);
        }
        let mut text = Vec::new();
        write::module(self, edits, &mut text)?;
        let text = write::repair::without_types(&text, &stale);
        write::repair::without_addresses(&text).try_for_each(|piece| out.write_all(piece))
    }

    /// The file with the functions at the indices that are `taken` from `other`, another compile of
    /// the same IR. `None` if the two differ in more than their functions' code.
    pub fn with_functions_of(&self, other: &Self, taken: impl Fn(usize) -> bool) -> Option<String> {
        let names = [self, other].map(|module| module.functions.iter().map(MirFunction::name));
        let [own_ir, other_ir] = [self, other].map(|module| module.functions[0].source.ir);
        let [own_names, other_names] = names;
        if own_ir != other_ir || !own_names.eq(other_names) {
            return None;
        }
        let (mut text, mut done) = (String::with_capacity(self.end), 0);
        for (at, (own, new)) in self.functions.iter().zip(&other.functions).enumerate() {
            if taken(at) {
                let span = own.document.span;
                text.extend([&self.text[done..span.start()], new.document.span.of(other.text)]);
                done = span.end();
            }
        }
        Some(text + &self.text[done..self.end])
    }
}
