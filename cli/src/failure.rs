//! Why a command stopped, in words for the user.

use std::fmt::{self, Display, Write as _};
use std::io::{self, Write as _};

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;
use wavesched::MirError;
use wavesched::llc::{self, Llc, LlvmStrategy};
use wavesched::mir::{Cause, Module};
use wavesched::scheduler::Error::Allocator;

use crate::table::printable;

/// What commands return.
pub type Result<T = (), E = Failure> = std::result::Result<T, E>;

/// An error with its place and the way out. It displays as one line, `file:line:column: cause`.
#[derive(Debug)]
pub struct Failure(Box<Kind>);

#[derive(Debug)]
enum Kind {
    /// Whoever read our output has all they wanted.
    ClosedPipe,
    Message {
        place: Option<String>,
        cause: String,
        excerpt: Option<Excerpt>,
        help: Option<String>,
        code: u8,
    },
}

/// The line at fault, cut into the parts before, at and after the fault.
#[derive(Debug)]
struct Excerpt {
    line: usize,
    parts: [String; 3],
}

impl Failure {
    /// A failure with this cause.
    pub fn new(cause: impl Display) -> Self {
        Self::with_code(cause, 1)
    }

    /// A command line that is wrong whatever the files hold. It has the exit code of clap's errors.
    pub fn usage(cause: impl Display) -> Self {
        Self::with_code(cause, 2)
    }

    fn with_code(cause: impl Display, code: u8) -> Self {
        let cause = cause.to_string();
        Self(Box::new(Kind::Message { place: None, cause, excerpt: None, help: None, code }))
    }

    /// A failure to do `action`, such as "read", with the file `name`.
    pub fn io(action: &str, name: impl Display, error: &io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe {
            return Self(Box::new(Kind::ClosedPipe));
        }
        Self::new(format!("cannot {action}: {error}")).in_file(name)
    }

    /// A fault in `text`, the MIR of the file `name`.
    pub fn mir(name: &str, text: &str, error: &wavesched::mir::Error) -> Self {
        Self(Box::new(Kind::Message {
            place: Some(format!("{name}:{}:{}", error.line, error.column)),
            cause: error.cause.to_string(),
            excerpt: Excerpt::new(text, error),
            help: error.help().map(str::to_owned),
            code: 1,
        }))
    }

    /// A fault of a whole input, with the reader's own advice.
    pub fn because(cause: &Cause) -> Self {
        cause.help().into_iter().fold(Self::new(cause), Self::help)
    }

    /// A run of llc that gave no result.
    pub fn llc(error: llc::Error) -> Self {
        // llc reads a pipe, and the place names the file.
        let failure = Self::new(error.to_string().replace("<stdin>:", "line "));
        match error {
            llc::Error::Tool { .. } => failure
                .help("install it beside llc (Debian's `llvm-22` and `lld-22`), or write assembly"),
            llc::Error::NotFound | llc::Error::Start { .. } => failure
                .help("install LLVM 22 (Debian's `llvm-22`), or give its llc with `--llc PATH`"),
            llc::Error::Unreadable { .. } => failure
                .help("if another version of LLVM wrote the file, give its llc with `--llc PATH`"),
            llc::Error::NewerTriple { .. } => failure.help(
                "give the llc of that LLVM with `--llc PATH`; scheduling MIR to MIR needs none",
            ),
            llc::Error::Target(cause) => Self::because(&cause),
            llc::Error::OtherGpu { .. } => {
                failure.help("leave out `--mcpu`, or compile the source for that GPU")
            }
            _ => failure,
        }
    }

    /// Fails if MIR that is written from `module` would give wrong code.
    pub fn refuse_losses(module: &Module<'_>) -> Result {
        MirError::refuse_losses(module).map_err(|error| {
            Self::new(error).help(
                "compile from LLVM IR in one step, as in `schedule-region k.ll -o k.s`, or use the plug-in",
            )
        })
    }

    /// A failure to schedule `module`, with `llc` judging the finalists if there is one.
    pub fn scheduling(error: MirError, module: &Module<'_>, llc: Option<&Llc>) -> Self {
        // The scheduler keeps only the words of llc's error. If the input is at fault, another run
        // gives the error itself, and so the way out.
        let is_llcs = matches!(error, MirError::Schedule { error: Allocator(_), .. });
        let again = |llc: &Llc| llc.compile_mir(module, LlvmStrategy::Default).err();
        llc.filter(|_| is_llcs).and_then(again).map_or_else(|| Self::new(error), Self::llc)
    }

    /// Names the file at fault, unless a place is known already.
    #[must_use]
    pub fn in_file(mut self, name: impl Display) -> Self {
        if let Kind::Message { place: place @ None, .. } = &mut *self.0 {
            *place = Some(name.to_string());
        }
        self
    }

    /// Adds the way out.
    #[must_use]
    pub fn help(mut self, text: impl Display) -> Self {
        if let Kind::Message { help, .. } = &mut *self.0 {
            *help = Some(text.to_string());
        }
        self
    }

    /// Prints it on standard error, and returns the exit code that goes with it.
    pub fn report(&self) -> u8 {
        let Kind::Message { excerpt, help, code, .. } = &*self.0 else { return 0 };
        let (red, bold) = (AnsiColor::Red.on_default().bold(), Style::new().bold());
        let mut text = format!("{red}error:{red:#} ");
        for line in self.to_string().lines() {
            let _ = writeln!(text, "{}", printable(line));
        }
        if let Some(Excerpt { line, parts: [before, at, after] }) = excerpt {
            let (gutter, marks) =
                (" ".repeat(line.to_string().len()), "^".repeat(at.width().max(1)));
            let _ = writeln!(text, " {line} | {before}{at}{after}");
            let _ = writeln!(text, " {gutter} | {}{red}{marks}{red:#}", " ".repeat(before.width()));
        }
        if let Some(help) = help {
            let _ = writeln!(text, "{bold}help:{bold:#} {}", printable(help));
        }
        // If standard error is gone too, the exit code is all that is left.
        let _ = anstream::stderr().write_all(text.as_bytes());
        *code
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Kind::ClosedPipe => f.write_str("the pipe was closed"),
            Kind::Message { place: Some(place), cause, .. } => write!(f, "{place}: {cause}"),
            Kind::Message { cause, .. } => f.write_str(cause),
        }
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}

impl Excerpt {
    fn new(text: &str, error: &wavesched::mir::Error) -> Option<Self> {
        /// Bytes shown of each part. Lines of MIR can be very long.
        const SHOWN: usize = 48;
        let (above, below) = text.split_at_checked(error.span.start)?;
        let before = above.rsplit('\n').next()?.trim_start_matches('\u{feff}');
        let rest = below.lines().next().unwrap_or_default();
        let (at, after) = rest.split_at(rest.floor_char_boundary(error.span.len().min(SHOWN)));
        let start = before.ceil_char_boundary(before.len().saturating_sub(SHOWN));
        let end = after.floor_char_boundary(SHOWN);
        let dots = |cut: bool| if cut { "..." } else { "" };
        let parts = [
            format!("{}{}", dots(start > 0), printable(&before[start..])),
            printable(at).into_owned(),
            format!("{}{}", printable(&after[..end]), dots(end < after.len())),
        ];
        let blank = parts.iter().all(|part| part.trim().is_empty());
        (!blank).then_some(Self { line: error.line, parts })
    }
}
