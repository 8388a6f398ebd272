//! The threads that work while Python's own go on.

use std::process;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use wavesched::rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error;

/// As much as a main thread has, since a Python heuristic runs on it too.
const STACK_SIZE: usize = 8 << 20;
/// How long Ctrl-C may go unnoticed.
const SIGNAL_PERIOD: Duration = Duration::from_millis(50);

/// A pool of `threads` threads. Zero means one for each core.
pub fn new_pool(threads: usize) -> PyResult<ThreadPool> {
    ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_SIZE).build().map_err(error)
}

/// This process's pool. Rayon's global one would hang in a forked child, which lacks its threads.
pub fn shared_pool(_: Python<'_>) -> PyResult<&'static ThreadPool> {
    // Python forks with the GIL held, so never while this is locked.
    static POOL: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);
    let mut known = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    match *known {
        Some((owner, pool)) if owner == process::id() => Ok(pool),
        _ => Ok(known.insert((process::id(), Box::leak(Box::new(new_pool(0)?)))).1),
    }
}

/// Runs `work` in `pool` without the GIL. `interrupt` gets what Python's signal handlers raise.
pub fn run<T: Send>(
    py: Python<'_>,
    pool: &ThreadPool,
    work: impl FnOnce() -> T + Send,
    interrupt: impl Fn(PyErr) + Send,
) -> T {
    let result = py.detach(move || {
        pool.in_place_scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            scope.spawn(move |_| drop(sender.send(work())));
            loop {
                match receiver.recv_timeout(SIGNAL_PERIOD) {
                    Err(RecvTimeoutError::Timeout) => {
                        Python::attach(|py| py.check_signals()).unwrap_or_else(&interrupt);
                    }
                    result => return result,
                }
            }
        })
    });
    result.expect("the scope passes on a panic of the work")
}
