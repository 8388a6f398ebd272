//! Lets a real allocator judge the finalists.

use tracing::debug;

use super::score::Candidate;
use super::tuning::Tuning;
use super::{Planner, finish};
use crate::{Allocator, Effort, Error, Finalist};

impl Planner<'_> {
    /// The best candidate by what `allocator` finds. Where the most promising forecast turns out
    /// wrong, that wave count is tried again with a tighter cap.
    pub(super) fn verify(&mut self, allocator: &mut dyn Allocator) -> Result<Candidate, Error> {
        let effort = self.scheduler.options.effort;
        let (finalists, retries) = match effort {
            Effort::Fast => (2, 1),
            Effort::Default => (5, 2),
            Effort::Max => (40, 3),
        };
        let mut judged: Vec<Candidate> = Vec::new();
        let mut tuning = Tuning::of(effort)[0];
        for retry in 0..=retries {
            let field =
                self.finalists(&judged, if retry == 0 { finalists } else { finalists.div_ceil(6) });
            let functions: Vec<_> = field
                .iter()
                .map(|entry| {
                    finish::commit(&self.versions[entry.version].stage, &entry.arrangement)
                })
                .collect();
            let offered = field.iter().zip(&functions).map(|(entry, function)| Finalist {
                function,
                preferred: &entry.arrangement.preferred,
                forecast: entry.figures,
            });
            let measured =
                allocator.measure(&offered.collect::<Vec<_>>()).map_err(Error::Allocator)?;
            let mut missed = None;
            for (entry, figures) in field.into_iter().zip(measured) {
                let forecast = entry.figures;
                debug!(
                    forecast.waves,
                    figures.waves,
                    forecast.spilled_vgprs,
                    figures.spilled_vgprs,
                    figures.cycles,
                    "finalist"
                );
                if figures.waves < forecast.waves || figures.spilled_vgprs > forecast.spilled_vgprs
                {
                    missed = missed.or(Some((entry.version, forecast)));
                }
                judged.push(Candidate { figures, ..entry });
            }
            let Some((version, forecast)) = missed.filter(|_| retry < retries) else { break };
            let promised = self.scheduler.score(&crate::Figures { cycles: 1.0, ..forecast });
            if judged.iter().any(|entry| {
                self.scheduler.score(&crate::Figures { cycles: 1.0, ..entry.figures }) <= promised
            }) {
                break;
            }
            tuning.margin = 2 * tuning.margin + 3;
            self.versions[version].attempt(forecast.waves, tuning, version, &mut self.race);
        }
        let best = judged.into_iter().min_by(|a, b| {
            self.scheduler.score(&a.figures).total_cmp(&self.scheduler.score(&b.figures))
        });
        Ok(best.unwrap_or_else(|| self.race.take_best()))
    }

    /// The `count` most promising candidates that differ from each other and from those `judged`.
    fn finalists(&mut self, judged: &[Candidate], count: usize) -> Vec<Candidate> {
        let mut field = self.race.take_field();
        field.sort_by(|a, b| {
            self.scheduler.score(&a.figures).total_cmp(&self.scheduler.score(&b.figures))
        });
        let mut chosen: Vec<Candidate> = Vec::new();
        // Hints also move the registers that later passes see, so every other schedule runs without.
        for (index, mut entry) in field.into_iter().enumerate() {
            if index % 2 == 1 {
                entry.arrangement.preferred.clear();
            }
            let same = |other: &Candidate| {
                (&other.arrangement.layout, &other.arrangement.preferred)
                    == (&entry.arrangement.layout, &entry.arrangement.preferred)
            };
            if chosen.len() < count && !judged.iter().chain(&chosen).any(same) {
                chosen.push(entry);
            }
        }
        chosen
    }
}
