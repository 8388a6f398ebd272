//! Passes that lower or shape register pressure for wavesched.

mod remat;

pub use remat::{RematPlan, Rematerializer};
