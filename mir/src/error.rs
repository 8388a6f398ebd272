//! Why a file cannot be read, and where.

use std::fmt;
use std::ops::Range;

use wavesched_ir::MAX_INSTRUCTIONS;

use crate::syntax::cursor::Span;

/// The largest file that is read, in bytes.
pub const MAX_FILE_SIZE: usize = 1 << 30;

/// What is wrong with a file.
#[derive(Clone, PartialEq, Eq, Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its variant and fields mean")]
#[non_exhaustive]
pub enum Cause {
    #[error("the file is empty")]
    Empty,
    #[error("the file is larger than the limit of 1 GiB")]
    FileTooLarge,
    #[error("the function has more than the limit of {MAX_INSTRUCTIONS} instructions")]
    FunctionTooLarge,
    #[error("this is assembly, not MIR")]
    Assembly,
    #[error("this is LLVM IR, not MIR")]
    LlvmIr,
    #[error("this is not MIR")]
    NotMir,
    #[error("the file holds no machine function")]
    NoFunction,
    #[error("the module defines no function, so there is nothing to schedule")]
    EmptyModule,
    #[error("the file's lines end in carriage returns alone")]
    LoneCarriageReturns,
    #[error("the file is cut off")]
    CutOff,
    #[error("this MIR is from too early in the compiler: it still has `{0}`")]
    TooEarly(String),
    #[error("this MIR is from too late in the compiler: register allocation has already run")]
    TooLate,
    #[error("the target `{0}` is not an AMD GCN GPU")]
    OtherTarget(String),
    #[error("the file does not say which GPU it is for")]
    NoTarget,
    #[error("{0}")]
    BadTarget(String),
    #[error("unknown {kind} `{name}`")]
    Unknown { kind: &'static str, name: String },
    #[error("register `{0}` has no class")]
    NoClass(String),
    #[error("expected {0}")]
    Expected(&'static str),
    #[error("{0}")]
    Malformed(String),
}

impl Cause {
    /// The way out, where the cause does not make it plain.
    pub fn help(&self) -> Option<&'static str> {
        Some(match self {
            Self::Empty
            | Self::Assembly
            | Self::LlvmIr
            | Self::NotMir
            | Self::NoFunction
            | Self::TooEarly(_)
            | Self::TooLate => {
                "make the input with \
                 `llc -O3 -mcpu=GPU -stop-before=machine-scheduler kernel.ll -o kernel.mir`"
            }
            Self::EmptyModule => {
                "check that the source has a kernel, and that its templates are instantiated"
            }
            Self::FileTooLarge => "split the module, and schedule each part",
            Self::FunctionTooLarge => "unroll or inline less",
            Self::LoneCarriageReturns => "save it with LF or CRLF line ends",
            Self::CutOff => "write or copy it again; a whole file from llc ends with a line `...`",
            Self::OtherTarget(_) => "compile with `llc -mtriple=amdgcn-amd-amdhsa -mcpu=GPU`",
            Self::NoTarget => "name it with `--mcpu`, as in `--mcpu gfx942`",
            Self::NoClass(_) => "give it at one mention, as in `%0:vgpr_32`, or in `registers:`",
            Self::Unknown { .. } => "wavesched reads MIR for AMD GPUs, with the names of LLVM 22",
            Self::BadTarget(_) | Self::Expected(_) | Self::Malformed(_) => return None,
        })
    }

    pub(crate) fn at(self, span: Span) -> Fault {
        Box::new((self, span))
    }
}

/// An error whose line has not been counted yet. Boxed, so that the lexer's results stay small.
pub(crate) type Fault = Box<(Cause, Span)>;

/// A file that cannot be read. It displays as `line:column: cause`.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Error {
    /// What is wrong.
    pub cause: Cause,
    /// The bytes at fault. Empty where something is missing.
    pub span: Range<usize>,
    /// The line of the span's start, from 1.
    pub line: usize,
    /// The column of the span's start in characters, from 1.
    pub column: usize,
}

impl Error {
    pub(crate) fn new(text: &str, (cause, span): (Cause, Span)) -> Self {
        let span = text.floor_char_boundary(span.start())..text.ceil_char_boundary(span.end());
        let before = text[..span.start].trim_start_matches('\u{feff}');
        let line = memchr::memchr_iter(b'\n', before.as_bytes()).count() + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        Self { cause, span, line, column }
    }

    /// The way out, where the cause does not make it plain.
    pub fn help(&self) -> Option<&'static str> {
        self.cause.help()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.line, self.column, self.cause)
    }
}

impl std::error::Error for Error {}
