//! One input's way from its file to its result.

use wavesched::ScheduledModule;
use wavesched::finish::{Comparison, Finish, Finished};
use wavesched::llc::{self, Llc};
use wavesched::mir::{MirFunction, Module};
use wavesched::scheduler::Scheduler;

use super::Args;
use super::jobs::{Format, Job};
use super::summary::FunctionSummary;
use crate::failure::{Failure, Result};
use crate::input::{self, Content, Input};
use crate::{names, output};

/// Schedules the job's input, and writes the result.
pub fn schedule(args: &Args, scheduler: &Scheduler, job: &Job<'_>) -> Result<Vec<FunctionSummary>> {
    let content = Content::read(job.input)?;
    let format = job.format.unwrap_or(Format::usual(matches!(content, Content::Ir(_))));
    let work = Work { args, scheduler, job, format };
    match content {
        Content::Mir(input) if format == Format::Mir => work.to_mir(&input),
        Content::Mir(input) => {
            let (module, llc) = (work.parse(&input)?, args.llc.llc(&args.target)?);
            Failure::refuse_losses(&module)?;
            work.finish(&llc, &llc.for_mir(&module).map_err(Failure::llc)?)
        }
        Content::Ir(ir) => {
            let llc = args.llc.llc(&args.target)?;
            let compiler = ir.job(&llc)?;
            if format == Format::Mir {
                let input = ir.to_mir(&compiler)?;
                compiler.warnings().iter().try_for_each(|warning| work.warn(warning))?;
                return work.to_mir(&input);
            }
            if !args.selection.function.is_empty() || !args.selection.region.is_empty() {
                work.parse(&ir.to_mir(&compiler)?)?;
            }
            work.finish(&llc, &compiler)
        }
    }
}

struct Work<'a> {
    args: &'a Args,
    scheduler: &'a Scheduler,
    job: &'a Job<'a>,
    format: Format,
}

impl Work<'_> {
    /// The module, once it is sure to have all that was selected.
    fn parse<'t>(&self, input: &'t Input) -> Result<Module<'t>> {
        let module = input.parse(&self.args.target)?;
        self.args.selection.functions(&module).map_err(|failure| failure.in_file(input.name()))?;
        Ok(module)
    }

    fn to_mir(&self, input: &Input) -> Result<Vec<FunctionSummary>> {
        let (Self { args, scheduler, job, .. }, module) = (self, self.parse(input)?);
        if job.output.is_some() {
            Failure::refuse_losses(&module)?;
        }
        let llc = args.with_llc.then(|| args.llc.llc(&args.target)).transpose()?;
        let selected = |function: &MirFunction<'_>| args.selection.has_function(function);
        let scheduled = ScheduledModule::with_llc(&module, scheduler, selected, llc.as_ref())
            .map_err(|error| Failure::scheduling(error, &module, llc.as_ref()))?;
        for (function, _) in scheduled.outcomes().filter(|(f, _)| f.kernel().has_unknown_lds()) {
            self.warn_of_unknown_lds(function.name())?;
        }
        if let Some(path) = &job.output {
            output::write_from(Some(job.input), path, |mut out| scheduled.write(&mut out))?;
        }
        Ok(scheduled.outcomes().map(FunctionSummary::scheduled).collect())
    }

    fn finish(&self, llc: &Llc, compiler: &llc::Job<'_>) -> Result<Vec<FunctionSummary>> {
        let Self { args, scheduler, .. } = *self;
        let finish = Finish::by_function(|function| {
            args.selection.has_function(function).then(|| scheduler.clone())
        });
        let Finished { assembly, origin, fallback, mut functions, .. } = finish
            .with_target(args.target.options())
            .with_comparison(if args.no_compare {
                Comparison::Skipped
            } else {
                Comparison::Decides
            })
            .compiling_finalists(args.with_llc)
            .run(compiler)
            .map_err(Failure::llc)?;
        if let Some(path) = &self.job.output {
            let binary = match self.format {
                Format::Mir | Format::Asm => None,
                Format::Obj => Some(compiler.object(&assembly, &origin)),
                Format::Hsaco => {
                    Some(compiler.object(&assembly, &origin).and_then(|object| llc.link(&object)))
                }
            };
            let binary = binary.transpose().map_err(Failure::llc)?;
            output::write(path, |out| {
                out.write_all(binary.as_deref().unwrap_or(assembly.text().as_bytes()))
            })?;
        }

        let early = compiler.warnings();
        let late = assembly.warnings().iter().filter(|warning| !early.contains(warning));
        early.iter().chain(late).try_for_each(|warning| self.warn(warning))?;
        if let Some(why) = &fallback {
            self.warn(&format!("kept LLVM's code, since {why}"))?;
        }
        functions.retain(|function| function.outcome.is_some() || fallback.is_some());
        for function in &functions {
            if fallback.is_none() && function.kept.why().is_some_and(|why| why.is_failure()) {
                self.warn(&function.kept.to_string())?;
            }
            if function.has_unknown_lds {
                self.warn_of_unknown_lds(&function.name)?;
            }
        }
        Ok(functions.into_iter().map(FunctionSummary::finished).collect())
    }

    fn warn_of_unknown_lds(&self, symbol: &str) -> Result {
        let advice =
            "uses dynamic LDS of unknown size, so fewer waves may run; give `--launch-lds`";
        self.warn(&format!("`{}` {advice}", names::short(symbol)))
    }

    fn warn(&self, warning: &str) -> Result {
        output::warn(format_args!("{}: {warning}", input::name_of(self.job.input)))
    }
}
