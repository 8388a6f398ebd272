//! Settings.

use std::ffi::c_char;

use wavesched::Scheduler;

use crate::call::{Failure, WaveschedStatus, WaveschedText, given, guard, string};

/// The settings that regions and files are scheduled with.
#[derive(Default)]
pub struct WaveschedScheduler {
    pub(crate) scheduler: Scheduler,
    pub(crate) launch_lds: Option<u32>,
}

/// A scheduler with the default settings.
#[unsafe(no_mangle)]
pub extern "C" fn wavesched_scheduler_new() -> Box<WaveschedScheduler> {
    Box::default()
}

/// Sets `effort`, `objective`, `strategy`, `waves` or `rematerialize`, such as "effort" to "fast".
/// `launch-lds` is the bytes of LDS asked for at launch, for MIR whose kernels do not say.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesched_scheduler_set(
    scheduler: Option<&mut WaveschedScheduler>,
    name: *const c_char,
    value: *const c_char,
    error: *mut *mut WaveschedText,
) -> WaveschedStatus {
    unsafe {
        guard(error, || {
            let settings = given(scheduler, "scheduler")?;
            let (name, value) = (string(name, "name")?, string(value, "value")?);
            if name == "launch-lds" {
                let message = format!("option `{name}`: `{value}` is not a number of bytes");
                settings.launch_lds = Some(value.parse().map_err(|_| Failure::argument(message))?);
                return Ok(());
            }
            let mut options = settings.scheduler.options().clone();
            wavesched::set_option(&mut options, name, value).map_err(Failure::argument)?;
            settings.scheduler = Scheduler::new(options);
            Ok(())
        })
    }
}

/// Frees a scheduler.
#[unsafe(no_mangle)]
pub extern "C" fn wavesched_scheduler_free(scheduler: Option<Box<WaveschedScheduler>>) {
    drop(scheduler);
}
