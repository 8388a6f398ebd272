//! wavesched as a machine scheduler for `llc` and `clang`.
//!
//! The C++ in `cpp/` turns a machine function into plain arrays and applies an edit to it. All that
//! lies between is the code that schedules MIR text.

mod bridge;
mod edit;
mod lower;
mod settings;

use std::panic::{AssertUnwindSafe, catch_unwind};

use wavesched::amdgpu::{Kernel, barriers_needing_waits, needs_unsigned_offsets};
use wavesched::ir::Pin;
use wavesched::scheduler::{Outcome, Scheduler};

use bridge::{Host, Input, Inserts, Repairs, Severity};
use edit::Changes;
use settings::Settings;

/// Why a function is left to LLVM's own scheduler.
struct Refusal(Severity, String);

impl Refusal {
    fn mistake(cause: impl ToString) -> Self {
        Self(Severity::Error, cause.to_string())
    }

    fn unable(cause: impl ToString) -> Self {
        Self(Severity::Warning, cause.to_string() + "; LLVM's scheduler runs instead")
    }
}

/// The symbols of LLVM that the C++ side uses, for `cpp/guard.cpp`.
#[unsafe(no_mangle)]
pub extern "C" fn wavesched_imports() -> *const u8 {
    include_bytes!(concat!(env!("OUT_DIR"), "/imports")).as_ptr()
}

/// Schedules `input` and has `host` apply the result. If it cannot, it tells why and returns false.
///
/// # Safety
///
/// Every slice in `input` must be valid during the call, and `host`'s functions must take its context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesched_schedule(input: &Input, host: &Host) -> bool {
    // SAFETY: the caller vouches for `host`, and the message outlives the call.
    let tell = |severity, message: &str| unsafe {
        (host.tell)(host.context, severity, message.as_bytes().into());
    };
    let result = catch_unwind(AssertUnwindSafe(|| schedule(input)))
        .unwrap_or_else(|_| Err(Refusal::unable("a bug stopped the scheduler")));
    match result {
        Ok(Scheduled { changes, inserts, unsigned_offsets, report }) => {
            // SAFETY: as for `tell`.
            unsafe { (host.apply)(host.context, &changes.as_edit()) };
            let inserts: Vec<_> =
                inserts.iter().map(|(inst, above)| Inserts::new(*inst, above)).collect();
            let repairs = Repairs { inserts: inserts[..].into(), unsigned_offsets };
            // SAFETY: as for `tell`.
            unsafe { (host.repair)(host.context, &repairs) };
            report.inspect(|report| tell(Severity::Report, report));
            true
        }
        Err(Refusal(severity, message)) => {
            tell(severity, &message);
            false
        }
    }
}

struct Scheduled {
    changes: Changes,
    /// Opcodes with their operands, and the instructions to put each above.
    inserts: Vec<((&'static str, i64), Vec<u32>)>,
    unsigned_offsets: bool,
    report: Option<String>,
}

fn schedule(input: &Input) -> Result<Scheduled, Refusal> {
    let settings = Settings::read(input)?;
    let function = lower::function(input, &settings.gpu, &settings.kernel)?;
    let outcome = Scheduler::new(settings.options).run(&function).map_err(Refusal::unable)?;
    let waiting = barriers_needing_waits(&outcome.function);
    let changes = Changes::new(&function, &outcome);
    let pinned = |kind: Pin| {
        let pins = outcome.pins.iter().filter(|&&(_, pin)| pin == kind);
        (settings.gpu.pin(kind), pins.map(|&(inst, _)| changes.number(inst)).collect())
    };
    let waits =
        (settings.gpu.local_wait(), waiting.iter().map(|&inst| changes.number(inst)).collect());
    let inserts = Pin::ALL.map(pinned).into_iter().chain([waits]).collect();
    Ok(Scheduled {
        inserts,
        changes,
        report: settings.report.then(|| report(&outcome, &settings.kernel)),
        unsigned_offsets: needs_unsigned_offsets(&function),
    })
}

fn report(outcome: &Outcome, kernel: &Kernel) -> String {
    let Outcome { before, after, reason, rematerialized, obstacle, .. } = outcome;
    let obstacle = obstacle.map(|obstacle| format!("; {obstacle}")).unwrap_or_default();
    let doubt = match kernel.has_unknown_lds() {
        true => "; dynamic LDS of unknown size may allow fewer waves: give wavesched-launch-lds",
        false => "",
    };
    format!(
        "waves {} -> {}, VGPRs {} -> {}, spilled {} -> {}, modelled cycles {:.0} -> {:.0}, \
         recomputed {rematerialized}: {reason}{obstacle}{doubt}",
        before.waves,
        after.waves,
        before.vgprs,
        after.vgprs,
        before.spilled_vgprs,
        after.spilled_vgprs,
        before.cycles,
        after.cycles,
    )
}
