//! What llc prints and cannot read back, or reads back with another meaning.

mod arguments;
mod frame;
mod globals;
mod operands;
mod scopes;
mod stale;

use std::fmt;

pub use frame::StackObject;
pub(crate) use operands::{is_narrowed_vcc, with_unsigned_offsets, without_addresses};
pub(crate) use stale::{stale_types, without_types};

use crate::syntax::cursor::Span;
use crate::{MirFunction, Module};

/// Something that the compiler knew, and that this MIR cannot be made to hold. Code that llc makes
/// from it would be wrong.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Loss {
    /// Before LLVM 22, MIR has no field for preloaded arguments or the padding after them.
    UserSgprs,
    /// MIR has no field for the count of named barriers.
    NamedBarriers,
    /// Stack objects would move away from offsets that the code has fixed.
    StackLayout,
    /// MIR numbers the scopes of fences, and the IR does not show what each number means.
    FenceScopes,
    /// llc finds a function by its name, and the symbol of this one cannot be known.
    Name,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::UserSgprs => "its count of user SGPRs",
            Self::NamedBarriers => "its count of named barriers",
            Self::StackLayout => "the layout of its stack",
            Self::FenceScopes => "the scopes of its fences",
            Self::Name => "its name",
        })
    }
}

/// The changes to a file outside its instructions, and what no change makes up for.
#[derive(Default)]
pub(crate) struct Repairs {
    /// Parts of the input, and the text that replaces each.
    pub replacements: Vec<(Span, String)>,
    /// Each with the index of its function.
    losses: Vec<(usize, Loss)>,
}

impl Repairs {
    pub fn of(module: &Module<'_>) -> Self {
        let mut repairs = Self::default();
        // A file that people wrote means just what llc reads in it.
        let printed = module.functions.iter().enumerate().filter(|(_, each)| each.document.printed);
        let printed: Vec<_> = printed.collect();
        for &(index, function) in &printed {
            let mended = [arguments::repair, frame::repair]
                .map(|repair| repair(function, &mut repairs.replacements));
            repairs
                .losses
                .extend(mended.into_iter().filter_map(Result::err).map(|loss| (index, loss)));
        }
        if let Some((_, first)) = printed.first().filter(|(_, first)| !first.source.ir.is_empty()) {
            globals::repair(&first.source, &printed, &mut repairs);
        }
        repairs.replacements.sort_by_key(|(span, _)| span.start());
        repairs
    }
}

impl<'a> Module<'a> {
    /// What [`write`](Self::write) cannot put right, each with its function.
    pub fn losses(&self) -> Vec<(&MirFunction<'a>, Loss)> {
        let losses = Repairs::of(self).losses.into_iter();
        losses.map(|(index, loss)| (&self.functions[index], loss)).collect()
    }
}
