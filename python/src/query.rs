//! Questions about MIR. Answers are JSON text, which Python reads faster than we could build it.

use std::path::PathBuf;

use pyo3::prelude::*;
use wavesched::mir::TargetOptions;
use wavesched::pressure::Direction;
use wavesched_cli::query::{self, Source};

use crate::scheduler::Scheduler;

#[derive(FromPyObject)]
enum Code {
    Text(String),
    File(PathBuf),
}

/// Code, and the part of it to work on.
#[pyclass(frozen, module = "wavesched._native")]
pub struct Query {
    source: Source,
    query: query::Query,
}

#[pymethods]
impl Query {
    #[new]
    #[pyo3(signature = (
        code, *, functions=vec![], regions=vec![], mtriple=None, mcpu=None, mattr=None,
        launch_lds=None, llc=None
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        code: Code,
        functions: Vec<String>,
        regions: Vec<usize>,
        mtriple: Option<String>,
        mcpu: Option<String>,
        mattr: Option<String>,
        launch_lds: Option<u32>,
        llc: Option<PathBuf>,
    ) -> Self {
        let source = match code {
            Code::Text(text) => Source::Text(text),
            Code::File(path) => Source::File(path),
        };
        let target = TargetOptions { mtriple, mcpu, mattr, launch_lds };
        Self { source, query: query::Query::new(target, functions, regions, llc) }
    }

    /// The new MIR, and each function's figures.
    fn schedule(&self, py: Python<'_>, scheduler: &Scheduler) -> PyResult<(String, String)> {
        let (text, functions) = scheduler.run(py, |it| self.query.schedule(&self.source, it))?;
        Ok((text, functions.to_string()))
    }

    fn explain(
        &self,
        py: Python<'_>,
        scheduler: &Scheduler,
        scheduled: bool,
        sgprs: bool,
    ) -> PyResult<String> {
        scheduler.run(py, |it| {
            self.query.explain(&self.source, it, scheduled, sgprs).map(|json| json.to_string())
        })
    }

    fn pressure(&self, py: Python<'_>, scheduler: &Scheduler, downward: bool) -> PyResult<String> {
        let direction = if downward { Direction::Downward } else { Direction::Upward };
        scheduler.run(py, |_| self.query.pressure(&self.source, direction))
    }

    fn report(&self, py: Python<'_>, scheduler: &Scheduler) -> PyResult<String> {
        scheduler.run(py, |it| self.query.report(&self.source, it))
    }
}
