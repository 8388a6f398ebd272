//! Ways to order one region.

mod demand;
mod headroom;
mod hide;
mod problem;
mod rank_set;
mod shrink;

pub(crate) use demand::Demand;
pub(crate) use hide::{Hiding, hide};
pub(crate) use problem::{Height, Problem};
pub(crate) use shrink::shrink;
