//! `wavesched._native`. The package's Python code has the signatures and docs that users see.

mod finish;
mod heuristic;
mod query;
mod region;
mod scheduler;
mod threads;

use std::ffi::OsString;
use std::fmt::Display;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

pyo3::create_exception!(
    wavesched,
    Error,
    PyValueError,
    "Code or an option that wavesched cannot take. The message names the place and the cause."
);

fn error(cause: impl Display) -> PyErr {
    Error::new_err(cause.to_string())
}

#[pyfunction]
fn schedule_region(py: Python<'_>, words: Vec<OsString>) -> u8 {
    py.detach(|| wavesched_cli::schedule_region(words))
}

#[pyfunction]
fn wavesched_cc(py: Python<'_>, words: Vec<OsString>) -> u8 {
    py.detach(|| wavesched_cli::wavesched_cc(words))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        Error,
        finish::finish,
        heuristic::{Candidate, Pressure},
        query::Query,
        region::schedule_built,
        schedule_region,
        scheduler::Scheduler,
        wavesched_cc,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
