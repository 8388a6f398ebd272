//! Runs each contender on one file.

use std::path::Path;

use rayon::prelude::*;
use tracing::{Span, info_span};
use wavesched::ScheduledModule;
use wavesched::llc::{Assembly, Llc, Usage};
use wavesched::mir::{MirFunction, Module};
use wavesched::scheduler::{Figures, Options, Scheduler};

use super::Args;
use super::contender::{Contender, Method};
use crate::failure::{Failure, Result};
use crate::input::{self, Input};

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
    let input = Input::read_any(path, &args.llc, &args.target)?;
    let module = input.parse(&args.target)?;
    let functions: Vec<_> =
        module.functions().iter().filter(|each| args.selection.has_function(each)).collect();
    if functions.is_empty() {
        return Ok(Vec::new());
    }
    let (heat, caller) =
        (Heat { args, module: &module, functions: &functions, llc }, Span::current());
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
    llc: Option<&'a Llc>,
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
                let Some(llc) = self.llc else {
                    return Ok(scheduled
                        .outcomes()
                        .map(|(_, outcome)| forecast(outcome.after))
                        .collect());
                };
                llc.finish(&scheduled.to_text())
            }
            Method::Llvm(strategy) => {
                let llc = self.llc.expect("LLVM competes only with --with-llc");
                llc.compile_mir(self.module, *strategy)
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
    let (name, machine) = (function.name(), function.function().machine());
    let missing = || Failure::new(format!("llc printed nothing for `{name}`"));
    let compiled = assembly.function(name).ok_or_else(missing)?;
    let Usage { waves, vgprs, agprs, sgprs, spilled_vgprs, spilled_sgprs, .. } = compiled.usage();
    // llc states no waves for a function that others call.
    let by_registers = || {
        machine
            .occupancy(
                sgprs.saturating_sub(machine.scalar.overhead),
                machine.vector_registers(vgprs, agprs),
            )
            .0
    };
    let waves = waves.unwrap_or_else(by_registers);
    let cycles = compiled.cycles(function, waves);
    Ok(Score { waves, vgprs, agprs, sgprs, spilled_vgprs, spilled_sgprs, cycles })
}
