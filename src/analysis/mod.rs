//! Why a function gets the waves that it does: its regions, its peak, and its limits.
//!
//! ```
//! use wavesched::analysis::{Registers, Survey};
//! use wavesched::mir::{Module, TargetOptions};
//!
//! let text = std::fs::read_to_string("kernels/gemm-gfx942.mir")?;
//! let module = Module::parse(&text, &TargetOptions::default())?;
//! let survey = Survey::new(module.functions()[0].function());
//! let region = survey.highest(Registers::Vector, None).unwrap();
//! let peak = survey.peak(region, Registers::Vector);
//! assert!(peak.through <= peak.least && peak.least <= peak.live);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod definers;
mod limits;
mod path;
mod peak;
mod reach;
mod remedy;
mod survey;

pub use limits::{Allowance, BudgetCause, Limits};
pub use path::critical_path;
pub use peak::{Hold, Peak, PeakValue};
pub use remedy::{Change, Remedy, remedies};
pub use survey::{RegionSummary, Registers, Survey};
use wavesched_mir::{MirFunction, TargetOptions};

/// A small MIR file whose only region is region `index` of `function`, with the same values live
/// into it, out of it and through it. `options` are those that the function was read with.
pub fn extract(
    function: &MirFunction<'_>,
    index: usize,
    options: &TargetOptions,
) -> Option<String> {
    let survey = Survey::new(function.function());
    let region = &survey.regions().get(index)?.region;
    let [above, below] =
        [region.range.start, region.range.end].map(|at| survey.live_at(region, at));
    Some(function.extract(region, [&above, &below], options))
}
