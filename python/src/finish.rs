//! The finish of a compile, with a compiler that Python code drives.

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use serde_json::{Value, json};
use wavesched::finish::{Assembly, Comparison, Compiler, Finish, Finished, Origin};
use wavesched::mir::TargetOptions;
use wavesched_cli::query::measured_json;

use crate::scheduler::Scheduler;
use crate::{error, threads};

/// An object with the methods `compile()`, `to_mir()` and `resume(mir)`, which return text.
struct PythonCompiler(Py<PyAny>);

impl PythonCompiler {
    fn call(&self, method: &str, arguments: impl for<'py> PyCallArgs<'py>) -> PyResult<String> {
        Python::attach(|py| self.0.call_method1(py, method, arguments)?.extract(py))
    }
}

impl Compiler for PythonCompiler {
    type Error = PyErr;

    fn compile(&self) -> PyResult<Assembly> {
        Ok(Assembly::new(self.call("compile", ())?, ""))
    }

    fn to_mir(&self) -> PyResult<String> {
        self.call("to_mir", ())
    }

    fn resume(&self, mir: &str) -> PyResult<Assembly> {
        Ok(Assembly::new(self.call("resume", (mir,))?, ""))
    }
}

/// The final assembly, unless it is the plain compile's, and what became of `kernel`, as JSON.
#[pyfunction]
pub fn finish(
    py: Python<'_>,
    compiler: Py<PyAny>,
    scheduler: &Scheduler,
    kernel: &str,
    target: (String, String, Option<u32>),
    compares: bool,
) -> PyResult<(Option<String>, String)> {
    let (mcpu, mattr, launch_lds) = target;
    let target = TargetOptions { mtriple: None, mcpu: Some(mcpu), mattr: Some(mattr), launch_lds };
    let finish = Finish::new(wavesched::Scheduler::new(scheduler.options.clone()))
        .with_target(target)
        .with_comparison(if compares { Comparison::Decides } else { Comparison::Reported });
    // Programs compile many kernels at once. And one thread asks for the plain code last, by when
    // another process has made it.
    let pool = threads::new_pool(1)?;
    let finished = py.detach(|| pool.install(|| finish.run(&PythonCompiler(compiler))))?;
    let record = record(&finished, kernel)?.to_string();
    Ok(((finished.origin != Origin::Plain).then(|| finished.assembly.text().to_owned()), record))
}

fn record(finished: &Finished, kernel: &str) -> PyResult<Value> {
    let report = finished.functions.iter().find(|function| function.name == kernel);
    let report = report.ok_or_else(|| error(format!("the assembly lacks `{kernel}`")))?;
    let why = report.kept.why();
    let reason = match why {
        None => report.outcome.as_ref().map(|it| it.reason.to_string()).unwrap_or_default(),
        Some(why) if finished.origin == Origin::Plain => why.to_string(),
        Some(why) => format!("{why}; a wait that Triton's code lacked was added"),
    };
    Ok(json!({
        "kept": if why.is_none() { "wavesched" } else { "triton" },
        "reason": reason,
        "failed": why.is_some_and(|why| why.is_failure()),
        // Without MIR there is no model of it.
        "triton": report.llvm.filter(|llvm| llvm.cycles > 0.0).as_ref().map(measured_json),
        "wavesched": report.ours.as_ref().map(measured_json),
        "unknown_opcodes": report.unknown_opcodes,
    }))
}
