//! The compile that never leaves the compiler.

use super::{Assembly, Code, Comparison, Compiler, Origin};

/// What our code is held against.
pub(super) enum Reference<E> {
    /// LLVM's own code.
    Plain(Assembly),
    /// Code that serves only to verify ours.
    Witness(Assembly),
    Failed(E),
}

impl<E> Reference<E> {
    pub fn new(compiler: &impl Compiler<Error = E>, comparison: Comparison) -> Self {
        let plain = || compiler.compile().map(Self::Plain);
        let unscheduled = || compiler.compile_unscheduled().ok().map(Self::Witness);
        let reference = match comparison {
            Comparison::Skipped => unscheduled().map_or_else(plain, Ok),
            _ => plain().or_else(|error| unscheduled().ok_or(error)),
        };
        match reference {
            // Code that may be wrong is no rival, but its promises hold.
            Ok(Self::Plain(plain)) if plain.misleads_llvms_scheduler() => Self::Witness(plain),
            other => other.unwrap_or_else(Self::Failed),
        }
    }

    pub fn assembly(&self) -> Option<&Assembly> {
        match self {
            Self::Plain(assembly) | Self::Witness(assembly) => Some(assembly),
            Self::Failed(_) => None,
        }
    }

    /// The code to use in the place of ours.
    pub fn into_plain(self, compiler: &impl Compiler<Error = E>) -> Result<Code, E> {
        match self {
            Self::Plain(assembly) => Ok((assembly, Origin::Plain)),
            Self::Witness(assembly) if assembly.misleads_llvms_scheduler() => {
                Ok((compiler.compile_unscheduled()?, Origin::Edited))
            }
            Self::Witness(_) => Ok((compiler.compile()?, Origin::Plain)),
            Self::Failed(error) => Err(error),
        }
    }
}
