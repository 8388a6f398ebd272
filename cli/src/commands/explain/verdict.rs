//! What limits a schedule's waves and how far off the next one is, in words.

use wavesched::analysis::{Allowance, BudgetCause, Limits};
use wavesched::ir::Limiter;
use wavesched::scheduler::Figures;

/// `count` and `noun`, in the plural where that is due.
pub fn counted(count: u32, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The resources that would each have to give for one more wave.
pub fn obstacles(limits: &Limits<'_>, figures: &Figures) -> Vec<Allowance> {
    let mut all = limits.allowances(figures);
    // The LDS limit counts whole work-groups, so a small LDS just repeats their limit.
    let by_groups =
        all.iter().find(|each| each.limiter == Limiter::WorkGroupSize).map(|each| each.waves);
    all.retain(|each| {
        each.waves <= figures.waves
            && !(each.limiter == Limiter::LocalMemory && Some(each.waves) == by_groups)
    });
    all
}

/// The waves, the way to one more, and any spills, a sentence each.
pub fn sentences(limits: &Limits<'_>, figures: &Figures) -> Vec<String> {
    let (waves, next) = (counted(figures.waves, "wave"), limits.next_waves(figures.waves));
    let need = |&Allowance { limiter, taken, .. }: &Allowance| {
        let unit = if limiter == Limiter::LocalMemory { "bytes of " } else { "" };
        match (limits.most_for(limiter, next).zip(taken), limiter) {
            (Some((most, taken)), _) => {
                format!("at most {most} {unit}{limiter} ({} fewer)", taken.saturating_sub(most))
            }
            (_, Limiter::Attribute) => "a higher maximum in amdgpu-waves-per-eu".to_owned(),
            (_, Limiter::LocalMemory) => "less LDS".to_owned(),
            _ => "another work-group size".to_owned(),
        }
    };
    let mut all = if figures.waves >= limits.hardware_waves() {
        vec![format!("{waves}, the most that the hardware runs.")]
    } else {
        let needs: Vec<String> = obstacles(limits, figures).iter().map(need).collect();
        vec![
            format!("{waves}, limited by {}.", figures.limiter),
            format!("{next} waves need {}.", needs.join(" and ")),
        ]
    };
    if figures.spilled_vgprs > 0 {
        let (budget, cause) = limits.budget();
        let cause = match cause {
            BudgetCause::Hardware => "all that instructions can name",
            BudgetCause::WorkGroupSize => "so that its largest work-group fits",
            BudgetCause::WavesPerEu => "to keep the waves that amdgpu-waves-per-eu asks for",
            BudgetCause::NumVgpr => "by amdgpu-num-vgpr",
        };
        let spilled = counted(figures.spilled_vgprs, "VGPR");
        all.push(format!("It spills about {spilled}: it may use {budget}, {cause}."));
    }
    if figures.spilled_sgprs > 0 {
        all.push(format!("It spills about {} into VGPRs.", counted(figures.spilled_sgprs, "SGPR")));
    }
    all
}
