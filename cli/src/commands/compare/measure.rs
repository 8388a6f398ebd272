//! Runs each contender on one file.

use std::path::Path;

use rayon::prelude::*;
use tracing::{Span, info_span};
use wavesched::ScheduledModule;
use wavesched::finish::{Assembly, Compiler, Measured, Usage};
use wavesched::llc::{Job, Llc};
use wavesched::mir::{MirFunction, Module};
use wavesched::scheduler::{Figures, Options, Scheduler};

use super::Args;
use super::contender::{Contender, Method};
use crate::failure::{Failure, Result};
use crate::input::{self, Content};

/// What one contender made of one function.
#[derive(Clone, Copy)]
pub struct Score {
    pub waves: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub sgprs: u32,
    pub spilled_vgprs: u32,
    pub spilled_sgprs: u32,
    pub cycles: f64,
}

/// One function, with a score or the cause of a failure for each contender.
pub struct Entry {
    pub file: String,
    pub function: String,
    pub gpu: &'static str,
    pub scores: Vec<Result<Score, String>>,
}

pub fn file(
    path: &Path,
    args: &Args,
    contenders: &[Contender],
    llc: Option<&Llc>,
) -> Result<Vec<Entry>> {
    match Content::read(path)? {
        Content::Mir(input) => {
            let module = input.parse(&args.target)?;
            let job = llc.map(|llc| llc.for_mir(&module)).transpose().map_err(Failure::llc)?;
            entries(path, args, contenders, &module, job.as_ref())
        }
        Content::Ir(ir) => {
            let own = args.llc.llc(&args.target)?;
            let job = ir.job(&own)?;
            let input = ir.to_mir(&job)?;
            entries(path, args, contenders, &input.parse(&args.target)?, llc.and(Some(&job)))
        }
    }
}

/// With `job`, the figures are those of final code, and LLVM's are of a compile from the input.
fn entries(
    path: &Path,
    args: &Args,
    contenders: &[Contender],
    module: &Module<'_>,
    job: Option<&Job<'_>>,
) -> Result<Vec<Entry>> {
    let functions: Vec<_> =
        module.functions().iter().filter(|each| args.selection.has_function(each)).collect();
    if functions.is_empty() {
        return Ok(Vec::new());
    }
    let (heat, caller) = (Heat { args, module, functions: &functions, job }, Span::current());
    let mut results: Vec<_> = (contenders.par_iter())
        .map(|contender| {
            let _span =
                info_span!(parent: &caller, "contender", contender = contender.name).entered();
            heat.run(&contender.method)
        })
        .collect();
    if results.iter().all(Result::is_err) {
        return results.swap_remove(0).map(|_| Vec::new());
    }
    let entry = |(index, function): (usize, &&MirFunction<'_>)| Entry {
        file: input::name_of(path),
        function: function.name().to_owned(),
        gpu: function.gpu().name(),
        scores: results
            .iter()
            .map(|all| all.as_ref().map(|all| all[index]).map_err(Failure::to_string))
            .collect(),
    };
    Ok(functions.iter().enumerate().map(entry).collect())
}

struct Heat<'a> {
    args: &'a Args,
    module: &'a Module<'a>,
    functions: &'a [&'a MirFunction<'a>],
    job: Option<&'a Job<'a>>,
}

impl Heat<'_> {
    /// A score for each function.
    fn run(&self, method: &Method) -> Result<Vec<Score>> {
        let Args { selection, llc, target, .. } = self.args;
        let assembly = match method {
            Method::Ours { options, with_llc } => {
                let scheduler =
                    Scheduler::new(Options { regions: selection.regions(), ..options.clone() });
                let judge = with_llc.then(|| llc.llc(target)).transpose()?;
                let selected = |function: &MirFunction<'_>| selection.has_function(function);
                let scheduled =
                    ScheduledModule::with_llc(self.module, &scheduler, selected, judge.as_ref())
                        .map_err(|error| Failure::scheduling(error, self.module, judge.as_ref()))?;
                let Some(job) = self.job else {
                    return Ok(scheduled
                        .outcomes()
                        .map(|(_, outcome)| forecast(outcome.after))
                        .collect());
                };
                job.resume(&scheduled.to_text())
            }
            Method::Llvm(strategy) => {
                self.job.expect("LLVM competes only with --with-llc").compile_with(*strategy)
            }
        };
        let assembly = assembly.map_err(Failure::llc)?;
        self.functions.iter().map(|function| allocated(function, &assembly)).collect()
    }
}

fn forecast(figures: Figures) -> Score {
    let Figures { waves, vgprs, agprs, sgprs, spilled_vgprs, spilled_sgprs, cycles, .. } = figures;
    Score { waves, vgprs, agprs, sgprs, spilled_vgprs, spilled_sgprs, cycles }
}

fn allocated(function: &MirFunction<'_>, assembly: &Assembly) -> Result<Score> {
    let missing = || Failure::new(format!("llc printed nothing for `{}`", function.name()));
    let code = assembly.function(function.name()).ok_or_else(missing)?;
    let Measured { usage, waves, cycles, .. } = Measured::new(function, code, None);
    let Usage { vgprs, agprs, sgprs, spilled_vgprs, spilled_sgprs, .. } = usage;
    Ok(Score { waves, vgprs, agprs, sgprs, spilled_vgprs, spilled_sgprs, cycles })
}
