//! An instruction scheduler for AMD GPUs, driven by register pressure.

pub mod analysis;
pub mod llc;
mod mir_check;
mod mir_passes;
mod mir_text;
mod pressure_report;
mod settings;

pub use mir_check::{Changes, Cited, Illegal, check_mir};
pub use mir_passes::{Rewritten, form_clauses, rewrite_partial_regs};
pub use mir_text::{MirError, ScheduledModule, schedule_mir};
pub use pressure_report::PressureReport;
pub use settings::{OptionError, set_option};
pub use wavesched_amdgpu as amdgpu;
pub use wavesched_heuristics as heuristics;
pub use wavesched_ir as ir;
pub use wavesched_mir as mir;
pub use wavesched_passes as passes;
pub use wavesched_pressure as pressure;
pub use wavesched_scheduler as scheduler;
