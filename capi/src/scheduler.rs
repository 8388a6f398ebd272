//! Settings.

use std::ffi::c_char;

use wavesched::Scheduler;

use crate::call::{Failure, WaveschedStatus, WaveschedText, given, guard, string};

/// The settings that regions and files are scheduled with.
pub struct WaveschedScheduler(pub(crate) Scheduler);

/// A scheduler with the default settings.
#[unsafe(no_mangle)]
pub extern "C" fn wavesched_scheduler_new() -> Box<WaveschedScheduler> {
    Box::new(WaveschedScheduler(Scheduler::default()))
}

/// Sets `effort`, `objective`, `strategy`, `waves` or `rematerialize`, such as "effort" to "fast".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesched_scheduler_set(
    scheduler: Option<&mut WaveschedScheduler>,
    name: *const c_char,
    value: *const c_char,
    error: *mut *mut WaveschedText,
) -> WaveschedStatus {
    unsafe {
        guard(error, || {
            let scheduler = &mut given(scheduler, "scheduler")?.0;
            let mut options = scheduler.options().clone();
            wavesched::set_option(&mut options, string(name, "name")?, string(value, "value")?)
                .map_err(Failure::argument)?;
            *scheduler = Scheduler::new(options);
            Ok(())
        })
    }
}

/// Frees a scheduler.
#[unsafe(no_mangle)]
pub extern "C" fn wavesched_scheduler_free(scheduler: Option<Box<WaveschedScheduler>>) {
    drop(scheduler);
}
