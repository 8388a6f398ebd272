//! A heuristic that is a Python function.

use std::sync::{Arc, OnceLock};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use wavesched::heuristics::{Heuristic, Step};
use wavesched::ir::Node;

use crate::region::UNITS;

/// Counts of live registers.
#[pyclass(frozen, get_all, module = "wavesched")]
#[derive(Clone, Copy, Debug)]
pub struct Pressure {
    sgprs: u32,
    vgprs: u32,
    agprs: u32,
}

#[pymethods]
impl Pressure {
    fn __repr__(&self) -> String {
        format!("{self:?}")
    }
}

impl From<wavesched::pressure::Pressure> for Pressure {
    fn from(live: wavesched::pressure::Pressure) -> Self {
        Self { sgprs: live.sgprs(), vgprs: live.vgprs(), agprs: live.agprs() }
    }
}

/// An instruction that could be placed next. It is a copy, which a heuristic may keep.
#[pyclass(frozen, get_all, module = "wavesched")]
#[derive(Debug)]
pub struct Candidate {
    /// Its number in the function or the `Region`.
    instruction: usize,
    /// How soon it would be placed if the input order were kept. The first is 0.
    source_rank: usize,
    /// The part of the machine that it keeps busy.
    unit: &'static str,
    /// The cycles until its results may be read.
    latency: u16,
    /// The cycles lost if it came next.
    stall: u32,
    /// The cycles of the longest chain from it through what is still to be placed.
    critical_path: u32,
    /// The cycles used so far.
    cycle: u32,
    /// The registers that are live now.
    pressure: Pressure,
    /// The registers that would be live if it came next.
    pressure_after: Pressure,
    /// The SGPRs that the wave count allows.
    sgpr_budget: u32,
    /// The registers of the vector file that the wave count allows.
    vgpr_budget: u32,
}

#[pymethods]
impl Candidate {
    fn __repr__(&self) -> String {
        format!("{self:?}")
    }
}

impl Candidate {
    fn new(step: &Step<'_>, node: Node) -> Self {
        let timing = step.dag().timing(node);
        let unit = UNITS.iter().find(|(_, unit)| *unit == timing.unit);
        Self {
            instruction: step.dag().inst(node).index(),
            source_rank: step.source_rank(node),
            unit: unit.map_or("vector", |(name, _)| name),
            latency: timing.latency,
            stall: step.stall(node),
            critical_path: step.critical_path(node),
            cycle: step.cycle(),
            pressure: step.pressure().into(),
            pressure_after: step.pressure_after(node).into(),
            sgpr_budget: step.budget().sgprs,
            vgpr_budget: step.budget().vgprs,
        }
    }
}

/// One number of a key. Keys are copied out of Python, so that comparing them cannot fail.
#[derive(Debug, PartialEq)]
pub struct Number(f64);

impl Eq for Number {}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.0.partial_cmp(&other.0).expect("NaN is refused")
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

pub struct PythonHeuristic {
    pub function: Py<PyAny>,
    pub name: String,
    /// The first exception. After it all keys tie, so the scheduler soon ends.
    pub raised: Arc<OnceLock<PyErr>>,
}

impl PythonHeuristic {
    fn call(&self, py: Python<'_>, candidate: Candidate) -> PyResult<Vec<Number>> {
        let key = self.function.bind(py).call1((candidate,))?;
        let number = |part: Bound<'_, PyAny>| {
            part.extract().ok().filter(|number: &f64| !number.is_nan()).map(Number)
        };
        let numbers = match key.cast::<PyTuple>() {
            Ok(parts) => parts.iter().map(number).collect(),
            Err(_) => number(key.clone()).map(|only| vec![only]),
        };
        numbers.ok_or_else(|| {
            let name = &self.name;
            PyTypeError::new_err(format!(
                "the heuristic `{name}` returned {key:?}, not a number or a tuple of numbers"
            ))
        })
    }
}

impl Heuristic for PythonHeuristic {
    type Key = Vec<Number>;

    fn key(&self, step: &Step<'_>, node: Node) -> Self::Key {
        if self.raised.get().is_some() {
            return Vec::new();
        }
        let candidate = Candidate::new(step, node);
        let key = Python::attach(|py| self.call(py, candidate));
        key.map_err(|cause| self.raised.set(cause)).unwrap_or_default()
    }

    fn name(&self) -> &str {
        &self.name
    }
}
