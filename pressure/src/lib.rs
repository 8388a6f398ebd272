//! Register pressure and its trackers for wavesched.

mod budget;
mod demand;
mod downward;
mod live;
mod pressure;
mod ranges;
mod report;
mod survey;
mod target;
mod upward;
mod validate;

pub use budget::Budget;
pub use demand::Demand;
pub use downward::DownwardTracker;
pub use live::LiveLanes;
pub use pressure::Pressure;
pub use ranges::{LiveRanges, Segment};
pub use report::{BlockReport, Direction, InstPressure, report};
pub use survey::{RegionPressure, region_pressures};
pub use target::PressureTarget;
pub use upward::UpwardTracker;
pub use validate::{Invalid, Mismatch};
