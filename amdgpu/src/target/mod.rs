//! GPUs, and what one function may use of them.

mod budget;
mod gpu;
mod kernel;
mod occupancy;

pub(crate) use gpu::Family;
pub use gpu::{Gpu, TargetError};
pub use kernel::{AttributeError, Convention, Kernel};
