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
pub use write::Edit;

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
        let read = || {
            if text.len() > MAX_FILE_SIZE {
                return Err(Cause::FileTooLarge.at(Span::point(0)));
            }
            let outline = syntax::document::outline(text)?;
            Ok(Self {
                text,
                functions: read::functions(text, &outline, options)?,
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
    /// Edits that do not fit the functions give [`io::ErrorKind::InvalidInput`].
    pub fn write(&self, edits: &[Edit<'_>], out: &mut impl io::Write) -> io::Result<()> {
        write::module(self, edits, out)
    }
}
