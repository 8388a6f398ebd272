//! The C interface of wavesched. `include/wavesched.h` is made from it.

#![expect(clippy::missing_safety_doc, reason = "the header states one contract for all functions")]

mod call;
mod machine;
mod mir;
mod region;
mod schedule;
mod scheduler;

pub use call::*;
pub use machine::*;
pub use mir::*;
pub use region::*;
pub use schedule::*;
pub use scheduler::*;
