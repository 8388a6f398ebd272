//! Scheduling MIR text.

use std::ffi::c_char;

use wavesched::MirError;
use wavesched::mir::TargetOptions;

use crate::call::{Failure, WaveschedStatus, WaveschedText, array, create, given, string};
use crate::scheduler::WaveschedScheduler;

/// Schedules every function in the `size` bytes of MIR at `mir`, and gives the new text.
/// `gpu` is for functions that name none, and may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesched_schedule_mir(
    scheduler: Option<&WaveschedScheduler>,
    mir: *const c_char,
    size: usize,
    gpu: *const c_char,
    result: *mut *mut WaveschedText,
    error: *mut *mut WaveschedText,
) -> WaveschedStatus {
    use WaveschedStatus::{BadInput, Bug};
    unsafe {
        create(result, error, || {
            let text = str::from_utf8(array(mir.cast(), size, "mir")?)
                .map_err(|cause| Failure(BadInput, format!("the MIR is not UTF-8: {cause}")))?;
            let mcpu =
                (!gpu.is_null()).then(|| string(gpu, "gpu").map(String::from)).transpose()?;
            let WaveschedScheduler { scheduler, launch_lds } = given(scheduler, "scheduler")?;
            let target =
                TargetOptions { mcpu, launch_lds: *launch_lds, ..TargetOptions::default() };
            match wavesched::schedule_mir(text, &target, scheduler) {
                Ok(text) => Ok(WaveschedText::new(text)),
                Err(MirError::Read(cause)) => Err(Failure(BadInput, cause.to_string())),
                Err(cause) => Err(Failure(Bug, cause.to_string())),
            }
        })
    }
}
