//! Register pressure and its trackers for wavesched.

mod downward;
mod live;
mod pressure;
mod ranges;
mod survey;
mod target;
mod upward;

pub use downward::DownwardTracker;
pub use live::LiveLanes;
pub use pressure::Pressure;
pub use ranges::{LiveRanges, Segment};
pub use survey::{RegionPressure, region_pressures};
pub use target::PressureTarget;
pub use upward::UpwardTracker;
