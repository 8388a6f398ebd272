//! Final code, and how it came about.

use std::fmt;

use wavesched_mir::MirFunction;
use wavesched_scheduler::Outcome;

use super::{Assembly, AssemblyFunction, Code, Mismatch, Usage, barriers};

/// A module's final code.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finished {
    /// The code to use.
    pub assembly: Assembly,
    /// Where it comes from.
    pub origin: Origin,
    /// Why the whole module has LLVM's code, if our route failed or could not be verified.
    pub fallback: Option<Why>,
    /// The functions, in the input's order.
    pub functions: Vec<FunctionReport>,
}

/// The run of the compiler that gives the final code. It can give an object file as well.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Origin {
    /// [`Compiler::compile`](super::Compiler::compile).
    Plain,
    /// [`Compiler::resume`](super::Compiler::resume) with this MIR.
    Resumed(String),
    /// None does: the text was mended or put together, so an object file needs an assembler.
    Edited,
}

/// What became of one function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FunctionReport {
    /// Its symbol.
    pub name: String,
    /// Its GPU. Empty if there was no MIR to read.
    pub gpu: &'static str,
    /// Whose code it has.
    pub kept: Kept,
    /// The figures of LLVM's own code, if that was made.
    pub llvm: Option<Measured>,
    /// The figures of ours, if that was made.
    pub ours: Option<Measured>,
    /// Our schedule and its forecast, if it was scheduled.
    pub outcome: Option<Outcome>,
    /// The opcodes that our tables lack.
    pub unknown_opcodes: Vec<String>,
    /// Whether it uses dynamic LDS of unknown size, so that fewer waves may run than are counted.
    pub has_unknown_lds: bool,
    /// Its figures, if both orders were compiled together in a run of their own.
    pub(super) mixed: Option<Measured>,
}

/// The figures of one function's final code.
#[derive(Clone, Copy, PartialEq, Debug)]
#[non_exhaustive]
pub struct Measured {
    /// Registers and spills, and the waves that LLVM reports.
    pub usage: Usage,
    /// The waves on each SIMD that can run: whole work-groups, with their LDS at launch.
    pub waves: u32,
    /// Modelled cycles of a SIMD for each wave that it finishes. Zero if there was no MIR to read.
    pub cycles: f64,
}

/// Whose code a function has.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Kept {
    /// wavesched's.
    Ours,
    /// LLVM's own, for this reason.
    Llvm(Why),
}

/// Why LLVM's code was kept.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Why {
    /// The function was not to be scheduled.
    NotSelected,
    /// Ours spills more registers.
    MoreSpills,
    /// Ours runs fewer waves, and gains too little for them.
    FewerWaves,
    /// Ours takes more modelled cycles.
    Slower,
    /// Ours flushes caches more often, since MIR cannot hold what a fence leaves out.
    StrongerFences,
    /// It cannot be parted from this other function, which keeps LLVM's code.
    TiedTo(String),
    /// Ours does not promise the same as the plain compile.
    Unverified(Mismatch),
    /// Our route gave no code, with this message.
    Failed(String),
}

impl Kept {
    /// Why LLVM's code was kept, if it was.
    pub fn why(&self) -> Option<&Why> {
        match self {
            Self::Ours => None,
            Self::Llvm(why) => Some(why),
        }
    }
}

impl Why {
    /// Whether our route went wrong, as opposed to losing a comparison.
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Unverified(_) | Self::Failed(_))
    }
}

impl fmt::Display for Why {
    /// One line.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotSelected => f.write_str("it was not selected"),
            Self::MoreSpills => f.write_str("ours spills more"),
            Self::FewerWaves => f.write_str("ours runs fewer waves"),
            Self::Slower => f.write_str("ours takes more modelled cycles"),
            Self::StrongerFences => f.write_str("its fences get stronger on the way through MIR"),
            Self::TiedTo(other) => {
                write!(f, "it cannot be parted from `{other}`, which keeps LLVM's")
            }
            Self::Unverified(mismatch) => write!(f, "by way of MIR, {mismatch}"),
            Self::Failed(message) => {
                write!(f, "the way through MIR failed: {}", message.lines().next().unwrap_or(""))
            }
        }
    }
}

impl fmt::Display for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ours => f.write_str("kept our code"),
            Self::Llvm(why) => write!(f, "kept LLVM's code, since {why}"),
        }
    }
}

impl Measured {
    /// The figures of `code`, which was compiled from `source` in any order. The cycles are those
    /// with at most `most_waves` running.
    pub fn new(
        source: &MirFunction<'_>,
        code: AssemblyFunction<'_>,
        most_waves: Option<u32>,
    ) -> Self {
        let (usage, machine) = (code.usage(), source.function().machine());
        // LLVM states no waves for a callable function, nor for a kernel before its callees.
        let scalars = usage.sgprs.saturating_sub(machine.scalar.overhead);
        let vectors = machine.vector_registers(usage.vgprs, usage.agprs);
        let stated =
            usage.waves.map(|waves| machine.waves.running(waves).min(machine.waves.ceiling));
        let waves = stated.unwrap_or_else(|| machine.occupancy(scalars, vectors).0);
        Self { usage, waves, cycles: code.cycles(source, waves.min(most_waves.unwrap_or(waves))) }
    }
}

impl FunctionReport {
    pub(super) fn new(function: &MirFunction<'_>, kept: Kept) -> Self {
        Self {
            gpu: function.gpu().name(),
            unknown_opcodes: function.unknown_opcodes().iter().map(|&name| name.into()).collect(),
            has_unknown_lds: function.kernel().has_unknown_lds(),
            ..Self::named(function.name(), kept)
        }
    }

    fn named(name: &str, kept: Kept) -> Self {
        Self {
            name: name.to_owned(),
            gpu: "",
            kept,
            llvm: None,
            ours: None,
            outcome: None,
            unknown_opcodes: Vec::new(),
            has_unknown_lds: false,
            mixed: None,
        }
    }

    /// The figures of the code that was kept.
    pub fn measured(&self) -> Option<Measured> {
        self.mixed.or(if self.kept == Kept::Ours { self.ours } else { self.llvm })
    }
}

impl Finished {
    /// LLVM's code for the whole module. There are no `functions` if the MIR could not be read.
    pub(super) fn plain(functions: &[MirFunction<'_>], plain: Code, why: Why) -> Self {
        let (assembly, origin) = barriers::mend(functions, plain);
        let kept = || Kept::Llvm(why.clone());
        let known = functions.iter().map(|function| FunctionReport {
            llvm: assembly
                .function(function.name())
                .map(|code| Measured::new(function, code, None)),
            ..FunctionReport::new(function, kept())
        });
        let unknown = assembly.functions().filter(|_| functions.is_empty()).map(|code| {
            let usage = code.usage();
            let llvm = Some(Measured { usage, waves: usage.waves.unwrap_or(1), cycles: 0.0 });
            FunctionReport { llvm, ..FunctionReport::named(code.name(), kept()) }
        });
        Self {
            functions: known.chain(unknown).collect(),
            assembly,
            origin,
            fallback: Some(why).filter(Why::is_failure),
        }
    }
}
