//! `explain`: what limits a function's waves, and what is live at its peak.

pub mod groups;
mod json;
mod text;
pub mod verdict;

use serde_json::{Value, json};
use wavesched::analysis::{Limits, Peak, Registers, Survey};
use wavesched::ir::Limiter;
use wavesched::mir::MirFunction;
use wavesched::scheduler::Outcome;

use super::subject::SubjectArgs;
use crate::args::SchedulingArgs;
use crate::failure::Result;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  schedule-region explain k.mir                    Why three waves and not four?
  schedule-region explain k.mir --scheduled        What is still live at the peak after scheduling
  schedule-region explain k.ll --region 3 --sgprs   One region's SGPRs, straight from LLVM IR")]
pub struct Args {
    /// List the peak of the new order, not that of the file's
    #[arg(long)]
    scheduled: bool,
    /// List the peak of SGPRs even where they are not the limit
    #[arg(long)]
    sgprs: bool,
    /// Print JSON in place of the text, with every value at the peak
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    subject: SubjectArgs,
    #[command(flatten)]
    scheduling: SchedulingArgs,
}

/// All that is said of one function.
struct Explanation<'a> {
    parsed: &'a MirFunction<'a>,
    outcome: &'a Outcome,
    limits: Limits<'a>,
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
        let (module, among) = (subject.schedule(&args.scheduling)?, subject.selection.regions());
        let mut all = module.outcomes().map(|pair| Explanation::new(args, pair, among.as_deref()));
        output::print(|out| {
            if args.json {
                let functions: Value = all.map(|explanation| explanation.to_json()).collect();
                return writeln!(
                    out,
                    "{:#}",
                    json!({"file": subject.name, "functions": functions})
                );
            }
            all.try_for_each(|explanation| {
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

impl<'a> Explanation<'a> {
    fn new(
        args: &Args,
        (parsed, outcome): (&'a MirFunction<'a>, &'a Outcome),
        among: Option<&[usize]>,
    ) -> Self {
        let mut orders = [(parsed.function(), outcome.before), (&outcome.function, outcome.after)];
        orders.rotate_left(args.scheduled.into());
        let scalar = args.sgprs || orders[0].1.limiter == Limiter::ScalarRegisters;
        let registers = if scalar { Registers::Scalar } else { Registers::Vector };
        let [survey, other] = orders.map(|(code, _)| Survey::new(code));
        let peak =
            |survey: &Survey<'_>| Some(survey.peak(survey.highest(registers, among)?, registers));
        Self {
            parsed,
            outcome,
            limits: Limits::new(parsed.gpu(), parsed.kernel()),
            scheduled: args.scheduled,
            registers,
            peak: peak(&survey),
            other_peak: peak(&other).map_or(0, |peak| peak.live),
            survey,
        }
    }
}
