//! One input's way from its file to its result.

use wavesched::ScheduledModule;
use wavesched::ir::{Function, Inst, InstFlags};
use wavesched::llc::{Assembly, LlvmStrategy};
use wavesched::mir::Module;
use wavesched::scheduler::Scheduler;

use super::Args;
use super::jobs::{Format, Job};
use super::summary::{Compiled, FunctionSummary};
use crate::failure::{Failure, Result};
use crate::input::{self, Input};
use crate::output;

/// Schedules the job's input, and writes the result.
pub fn schedule(args: &Args, scheduler: &Scheduler, job: &Job<'_>) -> Result<Vec<FunctionSummary>> {
    let ir = input::is_ir(job.input).then(|| input::read_bytes(job.input)).transpose()?;
    let input = match &ir {
        Some(ir) => Input::compile(job.input, ir, &args.llc.llc(&args.target)?)?,
        None => Input::read(job.input)?,
    };
    let module = input.parse(&args.target)?;
    args.selection.functions(&module).map_err(|failure| failure.in_file(input.name()))?;
    let llc = args.with_llc.then(|| args.llc.llc(&args.target)).transpose()?;
    let scheduled = ScheduledModule::with_llc(
        &module,
        scheduler,
        |function| args.selection.has_function(function),
        llc.as_ref(),
    )
    .map_err(|error| Failure::scheduling(error, &module, llc.as_ref()))?;
    for (function, _) in scheduled.outcomes().filter(|(f, _)| f.kernel().has_unknown_lds()) {
        let advice =
            "uses dynamic LDS of unknown size, so fewer waves may run; give `--launch-lds`";
        warn(job, &format!("`{}` {advice}", function.name()))?;
    }
    if job.format != Format::Mir {
        return compile(args, job, ir.as_deref(), &module, &scheduled);
    }
    if let Some(path) = &job.output {
        output::write_from(Some(job.input), path, |mut out| scheduled.write(&mut out))?;
        if has_inner_calls(&module) {
            warn(job, "it has calls, so llc needs `-enable-ipra=false` to finish it correctly")?;
        }
    }
    Ok(scheduled.outcomes().map(FunctionSummary::new).collect())
}

/// Whether one function of the module may call another.
fn has_inner_calls(module: &Module<'_>) -> bool {
    let calls = |code: &Function| {
        (0..code.inst_count()).any(|inst| code.is(Inst::new(inst), InstFlags::CALL))
    };
    module.functions().len() > 1 && module.functions().iter().any(|f| calls(f.function()))
}

fn warn(job: &Job<'_>, warning: &str) -> Result {
    output::warn(format_args!("{}: {warning}", input::name_of(job.input)))
}

/// Has llc finish our schedule, and its own for comparison.
fn compile(
    args: &Args,
    job: &Job<'_>,
    ir: Option<&[u8]>,
    module: &Module<'_>,
    scheduled: &ScheduledModule<'_>,
) -> Result<Vec<FunctionSummary>> {
    let (llc, mir) = (args.llc.llc(&args.target)?, scheduled.to_text());
    let by_llvm = || match ir {
        Some(ir) => llc.compile_ir(ir, LlvmStrategy::Default),
        None => llc.compile_mir(module, LlvmStrategy::Default),
    };
    let object = || (job.format == Format::Obj).then(|| llc.finish_object(&mir)).transpose();
    let (ours, (llvm, object)) = rayon::join(|| llc.finish(&mir), || rayon::join(by_llvm, object));
    let (ours, object) = (ours.map_err(Failure::llc)?, object.map_err(Failure::llc)?);
    if let Some(path) = &job.output {
        let bytes = object.as_deref().unwrap_or(ours.text().as_bytes());
        output::write(path, |out| out.write_all(bytes))?;
    }

    // Our result stands even where LLVM's own schedule does not compile.
    let no_rival = llvm.as_ref().err().map(|error| format!("with LLVM's own order, {error}"));
    for warning in ours.warnings().iter().chain(&no_rival) {
        warn(job, warning)?;
    }
    let summaries = scheduled.outcomes().map(|(function, outcome)| {
        let usage = |assembly: &Assembly| Some(assembly.function(function.name())?.usage());
        let mut summary = FunctionSummary::new((function, outcome));
        let usages = llvm.as_ref().ok().and_then(usage).zip(usage(&ours));
        summary.compiled = usages.map(|(llvm, mut ours)| {
            // Resuming, llc may print a kernel before its callees, and its waves as a formula.
            let machine = function.function().machine();
            let vectors = machine.vector_registers(ours.vgprs, ours.agprs);
            ours.waves =
                ours.waves.or(llvm.waves.map(|_| machine.occupancy(ours.sgprs, vectors).0));
            Compiled { llvm, ours }
        });
        summary
    });
    Ok(summaries.collect())
}
