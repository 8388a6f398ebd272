//! Scheduling a region, and reading the result.

use std::ffi::c_char;

use wavesched::{Figures, RegionError, Schedule};

use crate::call::{Failure, WaveschedStatus, WaveschedText, create, given};
use crate::region::WaveschedRegion;
use crate::scheduler::WaveschedScheduler;

/// The forecast for one order, once registers are allocated.
#[repr(C)]
pub struct WaveschedFigures {
    /// Waves on each SIMD.
    pub waves: u32,
    /// Allocated VGPRs.
    pub vgprs: u32,
    /// Allocated AGPRs.
    pub agprs: u32,
    /// Allocated SGPRs.
    pub sgprs: u32,
    /// Vector registers that do not fit.
    pub spilled_vgprs: u32,
    /// Scalar registers that do not fit.
    pub spilled_sgprs: u32,
    /// Modelled cycles of a SIMD for each wave that it finishes.
    pub cycles: f64,
}

impl From<Figures> for WaveschedFigures {
    fn from(figures: Figures) -> Self {
        let Figures { waves, vgprs, agprs, sgprs, spilled_vgprs, spilled_sgprs, cycles, .. } =
            figures;
        Self { waves, vgprs, agprs, sgprs, spilled_vgprs, spilled_sgprs, cycles }
    }
}

/// What a schedule holds.
#[repr(C)]
pub struct WaveschedSummary {
    /// The number of each instruction once, in the new order.
    pub order: *const u32,
    /// How many there are.
    pub count: usize,
    /// The most VGPRs that are live at once.
    pub live_vgprs: u32,
    /// The most AGPRs that are live at once.
    pub live_agprs: u32,
    /// The most SGPRs that are live at once.
    pub live_sgprs: u32,
    /// The forecast for the input order.
    pub before: WaveschedFigures,
    /// The forecast for the new order.
    pub after: WaveschedFigures,
    /// Why it won, in words.
    pub reason: *const c_char,
}

/// A checked order of a region.
pub struct WaveschedSchedule {
    summary: WaveschedSummary,
    /// What the summary points into.
    _owned: (Vec<u32>, WaveschedText),
}

impl From<Schedule> for WaveschedSchedule {
    fn from(schedule: Schedule) -> Self {
        let order: Vec<u32> = schedule.order.iter().map(|inst| inst.index() as u32).collect();
        let reason = WaveschedText::new(schedule.reason.to_string());
        let summary = WaveschedSummary {
            order: order.as_ptr(),
            count: order.len(),
            live_vgprs: schedule.pressure.vgprs(),
            live_agprs: schedule.pressure.agprs(),
            live_sgprs: schedule.pressure.sgprs(),
            before: schedule.before.into(),
            after: schedule.after.into(),
            reason: reason.as_ptr(),
        };
        Self { summary, _owned: (order, reason) }
    }
}

/// Schedules `region`. Even if it is malformed it is then empty, and keeps its memory for the next.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesched_region_schedule(
    region: Option<&mut WaveschedRegion>,
    scheduler: Option<&WaveschedScheduler>,
    result: *mut *mut WaveschedSchedule,
    error: *mut *mut WaveschedText,
) -> WaveschedStatus {
    let schedule = || match given(region, "region")?
        .0
        .schedule(&given(scheduler, "scheduler")?.scheduler)
    {
        Ok(schedule) => Ok(schedule.into()),
        Err(RegionError::Schedule(cause)) => Err(Failure(WaveschedStatus::Bug, cause.to_string())),
        Err(cause) => Err(Failure(WaveschedStatus::BadInput, cause.to_string())),
    };
    unsafe { create(result, error, schedule) }
}

/// Its order and figures, which last until it is freed. Null gives null.
#[unsafe(no_mangle)]
pub extern "C" fn wavesched_schedule_summary(
    schedule: Option<&WaveschedSchedule>,
) -> Option<&WaveschedSummary> {
    schedule.map(|schedule| &schedule.summary)
}

/// Frees a schedule.
#[unsafe(no_mangle)]
pub extern "C" fn wavesched_schedule_free(schedule: Option<Box<WaveschedSchedule>>) {
    drop(schedule);
}
