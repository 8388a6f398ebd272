//! The settings of one call.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, OnceLock};

use pyo3::prelude::*;
use wavesched::heuristics::Direction;
use wavesched::{Options, set_option};

use crate::heuristic::PythonHeuristic;
use crate::{error, threads};

/// Checked options, and perhaps a heuristic.
#[pyclass(frozen, module = "wavesched._native")]
pub struct Scheduler {
    pub options: Options,
    /// The function, its name, and whether it fills a region from the bottom.
    heuristic: Option<(Py<PyAny>, String, bool)>,
}

#[pymethods]
impl Scheduler {
    #[new]
    #[pyo3(signature = (options, regions=None, heuristic=None))]
    fn new(
        options: BTreeMap<String, String>,
        regions: Option<Vec<usize>>,
        heuristic: Option<(Py<PyAny>, String, bool)>,
    ) -> PyResult<Self> {
        let mut checked = Options { regions, ..Options::default() };
        for (name, value) in &options {
            set_option(&mut checked, name, value).map_err(error)?;
        }
        Ok(Self { options: checked, heuristic })
    }
}

impl Scheduler {
    /// Does `work` without the GIL. The heuristic's first exception comes before any other result.
    pub fn run<T: Send, E: Display + Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&wavesched::Scheduler) -> Result<T, E> + Send,
    ) -> PyResult<T> {
        let raised = Arc::new(OnceLock::new());
        let mut scheduler = wavesched::Scheduler::new(self.options.clone());
        let own_pool;
        let pool = if let Some((function, name, bottom_up)) = &self.heuristic {
            let heuristic = PythonHeuristic {
                function: function.clone_ref(py),
                name: name.clone(),
                raised: Arc::clone(&raised),
            };
            let direction = if *bottom_up { Direction::BottomUp } else { Direction::TopDown };
            scheduler = scheduler.with_heuristic(heuristic, direction);
            // More threads would only fight for the GIL, and call the function in no fixed order.
            own_pool = threads::new_pool(1)?;
            &own_pool
        } else {
            threads::shared_pool(py)?
        };
        let work = || match self.heuristic {
            // The thread stays known to Python. Making it so costs more than a heuristic's call.
            Some(_) => Python::attach(|py| py.detach(|| work(&scheduler))),
            None => work(&scheduler),
        };
        let result = threads::run(py, pool, work, |cause| drop(raised.set(cause)));
        match raised.get() {
            Some(cause) => Err(cause.clone_ref(py)),
            None => result.map_err(error),
        }
    }
}
