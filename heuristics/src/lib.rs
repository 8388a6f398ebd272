//! Rankings of ready instructions for wavesched.
//!
//! A [`Heuristic`] only ranks. The list scheduler owns legality and tie-breaks, so no heuristic can
//! make a wrong schedule. The built-in ones see nothing that yours cannot.

mod builtin;
mod step;

use std::fmt::Debug;

pub use builtin::{Combined, LatencyFirst, PressureFirst, SourceOrder};
pub use step::{Direction, Step};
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
