//! Chooses whose code each function gets, and puts the module together.

use rayon::prelude::*;
use wavesched_amdgpu::Convention;
use wavesched_ir::{Inst, InstFlags};
use wavesched_mir::MirFunction;
use wavesched_scheduler::Strategy;

use super::{
    Assembly, Code, Comparison, Compiler, Finish, Finished, FunctionReport, Kept, Measured, Origin,
    Ours, Reference, Why, barriers, choice, verify,
};
use crate::ScheduledModule;

/// A module that has come through MIR.
pub(super) struct Merge<'a, 'm, C> {
    pub finish: &'a Finish<'a>,
    pub compiler: &'a C,
    pub ours: Ours<'m>,
}

impl<'m, C: Compiler> Merge<'_, 'm, C> {
    pub fn against(self, reference: Reference<C::Error>) -> Result<Finished, C::Error> {
        let functions = self.ours.module.functions();
        let ours = self.mended(self.ours.assembly.clone(), &self.ours.mir, reference.assembly());
        let whole = reference.assembly().and_then(|reference| ours.0.mismatch(reference));
        let mismatches = verify::functions(self.ours.module, &ours.0, reference.assembly());
        let is_verified = whole.is_none() && mismatches.iter().all(Option::is_none);
        let plain = match reference {
            Reference::Witness(_) | Reference::Failed(_) if is_verified => None,
            _ => Some(reference.into_plain(self.compiler)?),
        };
        let plain = match (plain, whole) {
            (Some(plain), Some(whole)) => {
                let mismatch = mismatches.into_iter().flatten().next().unwrap_or(whole);
                return Ok(Finished::plain(functions, plain, Why::Unverified(mismatch)));
            }
            (plain, _) => plain.map(|plain| barriers::mend(functions, plain)),
        };

        let llvm = plain.as_ref().map(|(assembly, _)| assembly);
        let reports =
            functions.par_iter().zip(mismatches).enumerate().map(|(at, (function, mismatch))| {
                let mut report = self.report(function, &ours.0, llvm);
                report.outcome = self.ours.scheduled.outcome(at).cloned();
                report.kept =
                    mismatch.map_or(report.kept, |found| Kept::Llvm(Why::Unverified(found)));
                report
            });
        let mut reports: Vec<_> = reports.collect();
        let (assembly, origin) = match plain {
            Some(plain) => self.combined(ours, plain, &mut reports),
            None => ours,
        };
        let failure =
            reports.iter().find_map(|report| report.kept.why().filter(|why| why.is_failure()));
        let fallback =
            failure.filter(|_| reports.iter().all(|each| each.kept != Kept::Ours)).cloned();
        Ok(Finished { assembly, origin, fallback, functions: reports })
    }

    /// What `mir` compiled to, with all put right that needs no further run.
    fn mended(&self, assembly: Assembly, mir: &str, reference: Option<&Assembly>) -> Code {
        let counted = reference.and_then(|reference| assembly.with_user_sgprs_of(reference));
        let code = match counted {
            Some(counted) => (counted, Origin::Edited),
            None => (assembly, Origin::Resumed(mir.to_owned())),
        };
        barriers::mend(self.ours.module.functions(), code)
    }

    /// The figures of both codes for `function`, and which is the better taken alone.
    fn report(
        &self,
        function: &MirFunction<'_>,
        ours: &Assembly,
        llvm: Option<&Assembly>,
    ) -> FunctionReport {
        let scheduler = (self.finish.scheduler_for)(function);
        let options = scheduler.as_ref().map(|scheduler| scheduler.options());
        let codes = [Some(ours), llvm].map(|module| module?.function(function.name()));
        let most_waves = options.and_then(|options| options.waves);
        let [ours, llvm] = codes.map(|code| Some(Measured::new(function, code?, most_waves)));
        let [our_flushes, llvm_flushes] =
            codes.map(|code| code.map(|code| code.cache_controls().count()));
        let why = match (options, ours.zip(llvm)) {
            (_, None) => None,
            (None, _) => Some(Why::NotSelected),
            (Some(options), _)
                if options.strategy != Strategy::Auto
                    || self.finish.comparison != Comparison::Decides =>
            {
                None
            }
            _ if our_flushes > llvm_flushes && function.has_narrowed_fences() => {
                Some(Why::StrongerFences)
            }
            (Some(options), Some((ours, llvm))) => choice::shortfall(&ours, &llvm, options),
        };
        FunctionReport {
            ours,
            llvm,
            ..FunctionReport::new(function, why.map_or(Kept::Ours, Kept::Llvm))
        }
    }

    /// The code that comes nearest to what `reports` want. They are changed to say what it holds.
    fn combined(&self, ours: Code, plain: Code, reports: &mut [FunctionReport]) -> Code {
        let functions = self.ours.module.functions();
        let count = reports.iter().filter(|report| report.kept == Kept::Ours).count();
        if count == reports.len() {
            return ours;
        }
        let mixed = match count {
            0 => None,
            _ if plain.0.is_separable() => spliced(functions, &ours, &plain, reports),
            _ => self.resumed_with_both_orders(&plain.0, reports),
        };
        mixed.unwrap_or_else(|| {
            tie(reports.iter_mut().collect());
            plain
        })
    }

    /// Compiles MIR in which each function has the order that its report wants.
    fn resumed_with_both_orders(
        &self,
        plain: &Assembly,
        reports: &mut [FunctionReport],
    ) -> Option<Code> {
        if reports.iter().any(|report| report.kept.why().is_some_and(Why::is_failure)) {
            return None;
        }
        let theirs = self.compiler.to_scheduled_mir()?;
        let theirs = self.finish.parse(&theirs).ok()?;
        let theirs = ScheduledModule::unchanged(&theirs).to_text();
        let [ours, theirs] = [&self.ours.mir, &theirs].map(|text| self.finish.parse(text).ok());
        let mir = ours?.with_functions_of(&theirs?, |at| reports[at].kept != Kept::Ours)?;
        let code = self.mended(self.compiler.resume(&mir).ok()?, &mir, Some(plain));
        let mismatches = verify::functions(self.ours.module, &code.0, Some(plain));
        if mismatches.iter().chain([&code.0.mismatch(plain)]).any(Option::is_some) {
            return None;
        }
        // LLVM's order has now come through MIR too, so it is held to the same tests as ours.
        let passed = |function: &MirFunction<'_>| {
            let FunctionReport { ours: mixed, llvm, kept, .. } =
                self.report(function, &code.0, Some(plain));
            let is_level =
                kept != Kept::Llvm(Why::StrongerFences) && choice::is_level(&mixed?, &llvm?);
            mixed.filter(|_| kept == Kept::Ours || is_level)
        };
        let figures: Option<Vec<_>> = self.ours.module.functions().par_iter().map(passed).collect();
        for (report, mixed) in reports.iter_mut().zip(figures?) {
            report.mixed = Some(mixed);
        }
        Some(code)
    }
}

/// One module's text with some kernels of the other. Callers and callees have agreed on their
/// registers, so all of those come from one.
fn spliced(
    functions: &[MirFunction<'_>],
    ours: &Code,
    plain: &Code,
    reports: &mut [FunctionReport],
) -> Option<Code> {
    let pairs = functions.iter().zip(reports);
    let (alone, linked): (Vec<_>, Vec<_>) = pairs.partition(|(function, _)| stands_alone(function));
    let base_is_ours =
        !linked.is_empty() && !tie(linked.into_iter().map(|(_, report)| report).collect());
    let (base, other) = if base_is_ours { (ours, plain) } else { (plain, ours) };
    let taken = alone.iter().filter(|(_, report)| (report.kept == Kept::Ours) != base_is_ours);
    let taken = taken.map(|(function, _)| other.0.function(function.name()));
    match taken.collect::<Option<Vec<_>>>()?.as_slice() {
        [] => Some(base.clone()),
        kernels => Some((base.0.with_kernels(kernels)?, Origin::Edited)),
    }
}

/// Whether it is a kernel that calls nothing.
fn stands_alone(source: &MirFunction<'_>) -> bool {
    let function = source.function();
    source.kernel().convention == Convention::Kernel
        && !(0..function.inst_count()).any(|inst| function.is(Inst::new(inst), InstFlags::CALL))
}

/// If one of `reports` keeps LLVM's code, has all do so. Says whether one does.
fn tie(reports: Vec<&mut FunctionReport>) -> bool {
    let first = reports.iter().find(|report| report.kept != Kept::Ours);
    let Some(name) = first.map(|report| report.name.clone()) else { return false };
    for report in reports.into_iter().filter(|report| report.kept == Kept::Ours) {
        report.kept = Kept::Llvm(Why::TiedTo(name.clone()));
    }
    true
}
