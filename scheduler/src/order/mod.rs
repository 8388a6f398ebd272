//! Ways to order one region.

mod demand;
mod exact;
mod headroom;
mod hide;
mod problem;
mod rank_set;
mod shrink;
mod sweep;

pub(crate) use demand::Demand;
pub(crate) use exact::{MOST_NODES, least_pressure};
pub(crate) use hide::{Hiding, hide};
use problem::Height;
pub(crate) use problem::Problem;
pub(crate) use shrink::{Progress, shrink};
