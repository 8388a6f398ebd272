//! What scheduling a function gives.

use std::fmt;
use std::sync::Arc;

use wavesched_ir::{Edit, Function, Inst, Limiter, Pin, Reg};

use crate::Figures;

/// A checked schedule of one function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The function in its new order, with its liveness flags repaired.
    pub function: Function,
    /// The edits that make it from the input, for a front end to apply to its own code.
    pub edits: Vec<Edit>,
    /// The transforms and the kinds of move that shaped it, each with the number of values or
    /// instructions that it concerned.
    pub transforms: Vec<(Arc<str>, usize)>,
    /// The forecast for the input, or what an [`Allocator`](crate::Allocator) made of it.
    pub before: Figures,
    /// The same for the result.
    pub after: Figures,
    /// What the objective makes of them. Of two results for one function, the lower is better.
    pub score: Score,
    /// Why it won.
    pub reason: Reason,
    /// What became of each region of the result, in layout order.
    pub regions: Vec<RegionOutcome>,
    /// The number of values that were sunk or recomputed.
    pub rematerialized: usize,
    /// Hints that hold LLVM's allocator to the forecast: registers, each with the first physical unit
    /// that it should get. There are none unless a few more registers would cost a wave or a spill,
    /// or other banks let more instructions issue in pairs.
    pub preferred: Vec<(Reg, u16)>,
    /// What later passes should keep to, each just above an instruction, by rising id. Leaving them
    /// out costs only speed.
    pub pins: Vec<(Inst, Pin)>,
    /// What stands in the way, if a wave count was asked for and missed.
    pub obstacle: Option<Obstacle>,
}

/// How good a schedule is by the objective. Lower is better.
#[derive(Clone, Copy, PartialEq, PartialOrd, Debug)]
pub struct Score {
    pub(crate) missing_waves: u32,
    /// About the logarithm of the time.
    pub(crate) cost: f64,
}

/// What became of one region.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RegionOutcome {
    /// What made its order: `input`, a built-in step, or the name of a caller's strategy.
    pub source: Arc<str>,
    /// The fewest vector registers that any order of it needs, where a search has proved that.
    pub proved_least: Option<u32>,
}

/// Why a schedule won against the input order.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Reason {
    /// Nothing better was found, so the input order stays.
    InputKept,
    /// It runs more waves.
    MoreWaves,
    /// It spills less.
    FewerSpills,
    /// It takes fewer estimated cycles.
    FewerCycles,
    /// It follows the author's hints.
    Hints,
    /// The chosen strategy or objective prefers it.
    Preferred,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::InputKept => "the input order was kept",
            Self::MoreWaves => "more waves",
            Self::FewerSpills => "fewer spills",
            Self::FewerCycles => "fewer estimated cycles",
            Self::Hints => "the author's hints",
            Self::Preferred => "preferred by the strategy or objective",
        })
    }
}

/// Why a wave count is out of reach.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Obstacle {
    /// The count asked for.
    pub asked: u32,
    /// The count reached.
    pub reached: u32,
    /// What limits it.
    pub limiter: Limiter,
    /// If registers do: how many the schedule needs, how many that count allows, and the region
    /// that needs the most.
    pub registers: Option<(u32, u32, usize)>,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { asked, reached, limiter, registers } = self;
        write!(f, "{asked} waves are out of reach: ")?;
        match registers {
            Some((needed, allowed, region)) => write!(
                f,
                "they allow {allowed} {limiter}, and the best schedule found needs {needed} (most in region {region}), which gives {reached}"
            ),
            None => write!(f, "the {limiter} limit comes first, whatever the order; {reached} run"),
        }
    }
}
