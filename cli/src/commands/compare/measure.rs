//! Runs each contender on one file.

use std::path::Path;

use rayon::prelude::*;
use tracing::{Span, info_span};
use wavesched::ScheduledModule;
use wavesched::llc::{Assembly, Llc};
use wavesched::mir::{MirFunction, Module};
use wavesched::scheduler::{Figures, Options, Scheduler, Strategy};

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
    let results: Vec<_> = (contenders.par_iter())
        .map(|contender| {
            let _span =
                info_span!(parent: &caller, "contender", contender = contender.name).entered();
            heat.run(&contender.method).map_err(|failure| failure.to_string())
        })
        .collect();
    if let Some(Err(cause)) = results.first().filter(|_| results.iter().all(Result::is_err)) {
        return Err(Failure::new(cause));
    }
    let entry = |(index, function): (usize, &&MirFunction<'_>)| Entry {
        file: input::name_of(path),
        function: function.name().to_owned(),
        gpu: function.gpu().name(),
        scores: results
            .iter()
            .map(|scores| Ok(scores.as_ref()?[index]))
            .map(|score: Result<_, &String>| score.map_err(String::clone))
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
        match method {
            Method::Ours(options) => {
                let options = Options { regions: self.args.selection.regions(), ..options.clone() };
                let scheduled = self.schedule(self.module, options)?;
                let assembly = self.llc.map(|llc| llc.finish(&scheduled.to_text()));
                self.scores(&scheduled, assembly.transpose().map_err(Failure::llc)?.as_ref())
            }
            Method::Llvm(strategy) => {
                let llc = self.llc.expect("LLVM competes only with --with-llc");
                let assembly = llc.compile_mir(self.module, *strategy).map_err(Failure::llc)?;
                let text = llc.schedule_mir(self.module, *strategy).map_err(Failure::llc)?;
                let module = Module::parse(&text, &self.args.target.options())?;
                let keep = Options { strategy: Strategy::Source, ..Options::default() };
                self.scores(&self.schedule(&module, keep)?, Some(&assembly))
            }
        }
    }

    fn schedule<'m>(
        &self,
        module: &'m Module<'m>,
        options: Options,
    ) -> Result<ScheduledModule<'m>> {
        let selection = &self.args.selection;
        Ok(ScheduledModule::new(module, &Scheduler::new(options), |each| {
            selection.has_function(each)
        })?)
    }

    /// The forecasts, with the allocator's own figures in their place if there is `assembly`.
    fn scores(
        &self,
        scheduled: &ScheduledModule<'_>,
        assembly: Option<&Assembly>,
    ) -> Result<Vec<Score>> {
        let outcomes: std::collections::HashMap<_, _> =
            scheduled.outcomes().map(|(function, outcome)| (function.name(), outcome)).collect();
        let score = |function: &&MirFunction<'_>| {
            let (name, machine) = (function.name(), function.function().machine());
            let missing = || Failure::new(format!("llc printed nothing for `{name}`"));
            let Figures {
                waves, vgprs, agprs, sgprs, spilled_vgprs, spilled_sgprs, cycles, ..
            } = outcomes.get(name).ok_or_else(missing)?.after;
            let Some(assembly) = assembly else {
                return Ok(Score {
                    waves,
                    vgprs,
                    agprs,
                    sgprs,
                    spilled_vgprs,
                    spilled_sgprs,
                    cycles,
                });
            };
            let real = assembly.function(name).ok_or_else(missing)?.usage();
            let vectors = machine.vector_registers(real.vgprs, real.agprs);
            Ok(Score {
                waves: real.waves.unwrap_or_else(|| machine.occupancy(real.sgprs, vectors).0),
                vgprs: real.vgprs,
                agprs: real.agprs,
                sgprs: real.sgprs,
                spilled_vgprs: real.spilled_vgprs,
                spilled_sgprs: real.spilled_sgprs,
                cycles,
            })
        };
        self.functions.iter().map(score).collect()
    }
}
