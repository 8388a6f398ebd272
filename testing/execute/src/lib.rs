//! Tests that execute the final code of generated kernels. See `docs/testing.md`.

pub mod case;
pub mod check;
pub mod generate;
pub mod kernel;
pub mod route;
pub mod shrink;
pub mod survey;
pub mod transforms;
