//! The list scheduler of wavesched, and the ways in which it picks.
//!
//! A [`Step`] is a partly filled region. It owns legality, counts registers and runs the clock.
//! A [`ReadyList`] picks the next instruction: by a [`Heuristic`], as a [`Sweep`] for fewer
//! registers, or to [hide latency](HideLatency). The default strategy uses the last two.

mod builtin;
mod fixed;
mod headroom;
mod hide;
mod problem;
mod rank_set;
mod ranked;
mod step;
mod sweep;

use std::fmt::Debug;

pub use builtin::{Combined, LatencyFirst, PressureFirst, SourceOrder};
pub use hide::HideLatency;
pub use problem::{Crossing, Problem};
pub use ranked::Ranked;
pub use step::{Direction, ReadyList, Step};
pub use sweep::{Pick, Sweep, Sweeper};
use wavesched_ir::Node;
pub use wavesched_pressure::Budget;

/// Ranks the instructions that could be placed next.
pub trait Heuristic: Send + Sync {
    /// The lowest key wins. Ties keep the input order.
    type Key: Ord + Debug;

    /// The rank of `node` at this `step`.
    fn key(&self, step: &Step<'_>, node: Node) -> Self::Key;

    /// The name in results and logs. By default that of the type.
    fn name(&self) -> &str {
        let path = std::any::type_name::<Self>();
        path.split('<').next().and_then(|path| path.rsplit("::").next()).unwrap_or(path)
    }

    /// What made `winner` lower than `rival`, for logs.
    fn criterion(&self, _winner: &Self::Key, _rival: &Self::Key) -> &'static str {
        "key"
    }
}
