//! Lets a real allocator judge the finalists.

use std::cmp::Ordering;

use tracing::debug;

use super::score::Candidate;
use super::tuning::Tuning;
use super::{Planner, finish};
use crate::{Allocator, Effort, Error, Figures, Finalist};

/// A candidate, whose own figures are the forecast, and what the allocator made of it.
type Judged = (Candidate, Figures);

impl Planner<'_> {
    /// The best candidate by what `allocator` finds. Where a forecast that would have won turns out
    /// wrong, its wave count is tried again with a tighter cap.
    pub(super) fn verify(&mut self, allocator: &mut dyn Allocator) -> Result<Candidate, Error> {
        let options = &self.scheduler.options;
        let (count, retries) = match options.effort {
            Effort::Fast => (2, 1),
            Effort::Default => (5, 2),
            Effort::Max => (40, 3),
        };
        let plans = options.strategy.plans_waves();
        let mut tuning = Tuning::first(options.effort);
        let mut field = self.finalists(&[], count);
        // Measured figures compare only with measured ones, so the input goes through as well.
        let (arrangement, finalists) = (self.versions[0].stage.input(), field.len());
        let input = field
            .iter()
            .position(|entry| entry.version == 0 && entry.arrangement.is_like(&arrangement));
        field.extend(input.is_none().then_some(Candidate {
            version: 0,
            arrangement,
            figures: self.before,
        }));
        let mut judged = self.measure(allocator, field)?;
        self.before = judged[input.unwrap_or(finalists)].1;
        if !plans || self.base != 0 {
            judged.truncate(finalists);
        }
        for _ in (0..retries).filter(|_| plans) {
            let Some((version, waves)) = self.broken_promise(&judged) else { break };
            tuning.margin = 2 * tuning.margin + 3;
            self.race.restart();
            self.versions[version].attempt(waves, tuning, version, &mut self.race);
            let field = self.finalists(&judged, count.div_ceil(6));
            judged.extend(self.measure(allocator, field)?);
        }
        judged.sort_by(|a, b| self.rank(&a.1, &b.1));
        let leaders = judged.iter().take(count.div_ceil(6));
        let field = leaders.filter_map(|(leader, _)| self.paired(leader)).collect();
        judged.extend(self.measure(allocator, field)?);
        let (best, figures) = self.best(&judged);
        Ok(Candidate { figures: *figures, ..best.clone() })
    }

    /// The better comes first.
    fn rank(&self, a: &Figures, b: &Figures) -> Ordering {
        self.scheduler.score(a).total_cmp(&self.scheduler.score(b))
    }

    fn best<'j>(&self, judged: &'j [Judged]) -> &'j Judged {
        judged.iter().min_by(|a, b| self.rank(&a.1, &b.1)).expect("every plan enters a candidate")
    }

    /// The version and wave count of the first finalist that took more registers than forecast, and
    /// would have won otherwise.
    fn broken_promise(&self, judged: &[Judged]) -> Option<(usize, u32)> {
        let (best, found) = self.best(judged);
        let scale = found.cycles / best.figures.cycles;
        let broken = judged.iter().find(|(Candidate { figures: forecast, .. }, figures)| {
            let promised = Figures { cycles: forecast.cycles * scale, ..*forecast };
            (figures.waves < forecast.waves || figures.spilled_vgprs > forecast.spilled_vgprs)
                && self.scheduler.score(&promised) < self.scheduler.score(found)
        });
        broken.map(|(entry, _)| (entry.version, entry.figures.waves))
    }

    fn measure(
        &self,
        allocator: &mut dyn Allocator,
        field: Vec<Candidate>,
    ) -> Result<Vec<Judged>, Error> {
        let commit = |entry: &Candidate| {
            finish::commit(&self.versions[entry.version].stage, &entry.arrangement)
        };
        let functions: Vec<_> = field.iter().map(commit).collect();
        let finalists = field.iter().zip(&functions).map(|(entry, function)| Finalist {
            function,
            preferred: &entry.arrangement.preferred,
            forecast: entry.figures,
            most_waves: self.most,
        });
        let measured =
            allocator.measure(&finalists.collect::<Vec<_>>()).map_err(Error::Allocator)?;
        if measured.len() != field.len() {
            return Err(Error::Allocator("the allocator did not measure each finalist".to_owned()));
        }
        for (Candidate { figures: forecast, .. }, found) in field.iter().zip(&measured) {
            debug!(
                forecast.waves,
                found.waves, forecast.spilled_vgprs, found.spilled_vgprs, found.cycles, "finalist"
            );
        }
        Ok(field
            .into_iter()
            .zip(measured.into_iter().map(|found| Figures { measured: true, ..found }))
            .collect())
    }

    /// The `count` most promising candidates that differ from each other and from those `judged`.
    fn finalists(&mut self, judged: &[Judged], count: usize) -> Vec<Candidate> {
        let mut field = self.race.take_field();
        field.sort_by(|a, b| self.rank(&a.figures, &b.figures));
        let mut chosen: Vec<Candidate> = Vec::new();
        for (index, mut entry) in field.into_iter().enumerate() {
            // Hints also move the registers that later passes see, so every other one runs without.
            if index % 2 == 1 {
                entry.arrangement.preferred.clear();
            }
            let mut earlier =
                judged.iter().map(|pair| &pair.0).chain(&chosen).map(|other| &other.arrangement);
            let ours = &entry.arrangement;
            if chosen.len() < count && !earlier.any(|other| other.is_like(ours)) {
                chosen.push(entry);
            }
        }
        chosen
    }
}
