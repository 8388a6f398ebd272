//! How a contender fared against the baseline.

use super::measure::{Entry, Score};

/// A difference in cycles below this share is a tie.
pub const TIE: f64 = 0.01;
const REGRESSIONS: usize = 3;

/// One function that both scheduled.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub entry: &'a Entry,
    pub baseline: Score,
    pub score: Score,
}

impl<'a> Pair<'a> {
    pub fn new(entry: &'a Entry, contender: usize) -> Option<Self> {
        let score = |index: usize| entry.scores[index].as_ref().ok().copied();
        Some(Self { entry, baseline: score(0)?, score: score(contender)? })
    }

    /// Above one where the contender is faster.
    pub fn speed(&self) -> f64 {
        self.baseline.cycles.max(1.0) / self.score.cycles.max(1.0)
    }

    fn waves(&self) -> f64 {
        f64::from(self.score.waves) / f64::from(self.baseline.waves)
    }
}

/// The totals over the functions that both scheduled.
pub struct Tally<'a> {
    pub functions: usize,
    /// Geometric means of the ratios, if there is any function.
    pub speed: Option<f64>,
    pub waves: Option<f64>,
    pub faster: usize,
    pub slower: usize,
    pub more_waves: usize,
    pub fewer_waves: usize,
    pub spilled_vgprs: u32,
    pub baseline_spilled_vgprs: u32,
    /// The slowest of those that are slower, run fewer waves or spill more.
    pub regressions: Vec<Pair<'a>>,
}

impl<'a> Tally<'a> {
    pub fn new(entries: &'a [Entry], contender: usize) -> Self {
        let pairs: Vec<_> =
            entries.iter().filter_map(|entry| Pair::new(entry, contender)).collect();
        let count = |wanted: fn(&&Pair<'a>) -> bool| pairs.iter().filter(wanted).count();
        let mean = |ratio: fn(&Pair<'a>) -> f64| {
            let logs: f64 = pairs.iter().map(|pair| libm::log(ratio(pair))).sum();
            (!pairs.is_empty()).then(|| libm::exp(logs / pairs.len() as f64))
        };
        let is_slower = |pair: &&Pair<'a>| pair.speed() < 1.0 / (1.0 + TIE);
        let is_worse = |pair: &&Pair<'a>| {
            is_slower(pair)
                || pair.waves() < 1.0
                || pair.score.spilled_vgprs > pair.baseline.spilled_vgprs
        };
        let mut regressions: Vec<_> = pairs.iter().filter(is_worse).copied().collect();
        regressions.sort_by(|a, b| a.speed().total_cmp(&b.speed()));
        regressions.truncate(REGRESSIONS);
        Self {
            functions: pairs.len(),
            speed: mean(Pair::speed),
            waves: mean(Pair::waves),
            faster: count(|pair| pair.speed() > 1.0 + TIE),
            slower: count(is_slower),
            more_waves: count(|pair| pair.waves() > 1.0),
            fewer_waves: count(|pair| pair.waves() < 1.0),
            spilled_vgprs: pairs.iter().map(|pair| pair.score.spilled_vgprs).sum(),
            baseline_spilled_vgprs: pairs.iter().map(|pair| pair.baseline.spilled_vgprs).sum(),
            regressions,
        }
    }
}
