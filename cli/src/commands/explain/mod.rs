//! `explain`: what limits a function's waves, and what is live at its peak.

pub mod advice;
pub mod groups;
mod json;
mod listing;
pub mod moves;
mod text;
pub mod verdict;

use serde_json::{Value, json};
use wavesched::ScheduledModule;
use wavesched::analysis::{Limits, Peak, Registers, Remedy, Survey};
use wavesched::ir::Limiter;
use wavesched::mir::MirFunction;
use wavesched::scheduler::{Outcome, Scheduler};

use super::subject::{Subject, SubjectArgs};
use crate::args::SchedulingArgs;
use crate::failure::Result;
use crate::output;
pub use listing::Listing;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  schedule-region explain k.mir                    Why three waves and not four?
  schedule-region explain k.mir --scheduled        What is still live at the peak after scheduling
  schedule-region explain k.ll --region 3 --sgprs   One region's SGPRs, straight from LLVM IR")]
pub struct Args {
    #[command(flatten)]
    peak: PeakChoice,
    /// Print JSON in place of the text, with every value at the peak
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    subject: SubjectArgs,
    #[command(flatten)]
    scheduling: SchedulingArgs,
}

// Which peak to list.
#[derive(clap::Args, Clone, Copy)]
pub struct PeakChoice {
    /// List the peak of the new order, not that of the file's
    #[arg(long)]
    pub scheduled: bool,
    /// List the peak of SGPRs even where they are not the limit
    #[arg(long)]
    pub sgprs: bool,
}

/// All that is said of one function.
struct Explanation<'a> {
    parsed: &'a MirFunction<'a>,
    outcome: &'a Outcome,
    limits: Limits<'a>,
    remedies: Vec<Remedy>,
    /// Whether `survey` is of the new order.
    scheduled: bool,
    survey: Survey<'a>,
    registers: Registers,
    /// A function without a region has none.
    peak: Option<Peak>,
    /// The highest peak of the order that is not listed.
    other_peak: u32,
}

pub fn run(args: &Args) -> Result {
    args.subject.read(|subject| {
        let scheduler = subject.scheduler(&args.scheduling);
        let module = subject.schedule(&scheduler)?;
        output::print(|out| {
            if args.json {
                let all = explanations(subject, &module, &scheduler, args.peak);
                return subject.write_json(all.map(|each| each.to_json()), out);
            }
            explanations(subject, &module, &scheduler, args.peak).try_for_each(|explanation| {
                writeln!(out, "{}\n", subject.title(explanation.parsed))?;
                explanation.print(out)
            })?;
            writeln!(
                out,
                "Waves and spills forecast LLVM's allocator. The peak is counted as LLVM counts it."
            )
        })
    })
}

/// What `--json` prints.
pub fn to_json(
    subject: &Subject<'_>,
    module: &ScheduledModule<'_>,
    scheduler: &Scheduler,
    peak: PeakChoice,
) -> Value {
    let functions: Value =
        explanations(subject, module, scheduler, peak).map(|each| each.to_json()).collect();
    json!({"file": subject.name, "functions": functions})
}

fn explanations<'a>(
    subject: &Subject<'_>,
    module: &'a ScheduledModule<'a>,
    scheduler: &'a Scheduler,
    peak: PeakChoice,
) -> impl Iterator<Item = Explanation<'a>> {
    let among = subject.selection.regions();
    module.outcomes().map(move |pair| Explanation::new(peak, pair, scheduler, among.as_deref()))
}

impl<'a> Explanation<'a> {
    /// The order whose peak is listed.
    fn listing(&self) -> Listing<'a> {
        Listing { parsed: self.parsed, code: self.survey.function() }
    }

    fn new(
        choice: PeakChoice,
        (parsed, outcome): (&'a MirFunction<'a>, &'a Outcome),
        scheduler: &Scheduler,
        among: Option<&[usize]>,
    ) -> Self {
        let mut orders = [(parsed.function(), outcome.before), (&outcome.function, outcome.after)];
        orders.rotate_left(choice.scheduled.into());
        let scalar = choice.sgprs || orders[0].1.limiter == Limiter::ScalarRegisters;
        let registers = if scalar { Registers::Scalar } else { Registers::Vector };
        let [survey, other] = orders.map(|(code, _)| Survey::new(code));
        let peak =
            |survey: &Survey<'_>| Some(survey.peak(survey.highest(registers, among)?, registers));
        Self {
            parsed,
            outcome,
            limits: Limits::new(parsed.gpu(), parsed.kernel()),
            remedies: advice::of(parsed, outcome, scheduler),
            scheduled: choice.scheduled,
            registers,
            peak: peak(&survey),
            other_peak: peak(&other).map_or(0, |peak| peak.live),
            survey,
        }
    }
}
