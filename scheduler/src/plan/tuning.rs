//! How hard, and in which ways, each effort tries.

use wavesched_heuristics::HideLatency;

use crate::Effort;

/// Real latencies vary more than modelled ones, and waves absorb that. So twice the waves count as
/// 4% faster, and a wave is given up only for a clear gain.
pub(super) const WAVE_WORTH: f64 = 0.06;
/// Spills also cost scratch memory and its bandwidth, which the cycles of one SIMD leave out.
/// The first eight count as 4% slower, and those that stay in registers as half of that.
pub(super) const SPILL_WORTH: f64 = 0.06;
/// Even one spill makes every launch set up scratch memory, which counts as 2% slower.
pub(super) const SCRATCH_WORTH: f64 = 0.02;

/// One way to go about a plan.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tuning {
    /// Registers kept free for the gaps that tuples leave, until a trial allocation asks for more.
    pub(super) margin: u32,
    /// Registers below the limit that recomputing aims at, to leave room for gaps and for loads.
    pub(super) slack: u32,
    /// Tuples of up to this many dwords count whole while any lane is live.
    pub(super) whole_tuples: u32,
    /// Whether instructions may cross guards and fences, where the options allow it.
    pub(super) motion: bool,
    /// The most wave counts that a transform is offered to reach.
    pub(super) targets: usize,
    /// The most wave counts tried.
    pub(super) levels: u32,
    /// The most trial allocations at each.
    pub(super) rounds: u32,
    /// The most other packings tried where the allocator's own is too loose.
    pub(super) packings: u32,
    /// The share of the time below which a region's stalls are left alone.
    pub(super) negligible: f64,
    /// A candidate that cannot win by this share is not worth making.
    pub(super) least_gain: f64,
    /// What that share grows by with each candidate that has been made, unless the leader spills.
    pub(super) impatience: f64,
    pub(super) styles: &'static [HideLatency],
}

const fn style(by_arrival: bool, matrix_first: bool, latency_percent: u32) -> HideLatency {
    HideLatency { by_arrival, matrix_first, latency_percent }
}

const DEFAULT: Tuning = Tuning {
    margin: 2,
    slack: 4,
    whole_tuples: 0,
    motion: true,
    targets: usize::MAX,
    levels: 3,
    rounds: 3,
    packings: 4,
    negligible: 0.001,
    least_gain: 0.003,
    impatience: 0.01,
    styles: &[style(false, true, 100), style(true, true, 100)],
};

const FAST: Tuning = Tuning {
    margin: 4,
    targets: 1,
    levels: 1,
    rounds: 1,
    packings: 0,
    negligible: 0.02,
    least_gain: 0.025,
    styles: &[style(false, true, 100)],
    ..DEFAULT
};

const THOROUGH: Tuning = Tuning {
    levels: 5,
    rounds: 6,
    packings: 24,
    negligible: 0.00005,
    impatience: 0.0,
    styles: &[
        style(false, true, 100),
        style(true, true, 100),
        style(false, false, 100),
        style(true, false, 100),
    ],
    ..DEFAULT
};

const MAX: [Tuning; 10] = [
    THOROUGH,
    DEFAULT,
    Tuning { motion: false, ..DEFAULT },
    Tuning { whole_tuples: 8, ..THOROUGH },
    Tuning { whole_tuples: 4, margin: 0, slack: 0, styles: &[style(true, true, 150)], ..THOROUGH },
    Tuning {
        margin: 0,
        slack: 10,
        styles: &[style(false, true, 150), style(true, true, 150)],
        ..THOROUGH
    },
    Tuning {
        margin: 6,
        slack: 24,
        styles: &[style(false, false, 200), style(true, true, 200)],
        ..THOROUGH
    },
    Tuning { margin: 4, slack: 1, styles: &[style(true, false, 125)], ..THOROUGH },
    Tuning {
        margin: 10,
        slack: 40,
        styles: &[style(false, true, 75), style(true, true, 75)],
        ..THOROUGH
    },
    Tuning { margin: 1, slack: 16, styles: &[style(true, true, 300)], ..THOROUGH },
];

const SINGLE_STYLES: [HideLatency; 8] = [
    style(false, true, 100),
    style(true, true, 125),
    style(false, false, 175),
    style(true, false, 100),
    style(false, true, 250),
    style(true, true, 50),
    style(false, true, 25),
    style(true, false, 200),
];

impl Tuning {
    /// Further ways, whose results only a real allocator can tell apart: once values spill, small
    /// changes have large effects.
    fn variations() -> impl Iterator<Item = Self> {
        (0..16).map(|index: u32| Self {
            margin: index * 5 % 14,
            slack: index * 7 % 20,
            whole_tuples: if index % 4 == 3 { 4 } else { 0 },
            levels: 2,
            packings: 12,
            negligible: 0.0,
            styles: std::slice::from_ref(&SINGLE_STYLES[index as usize % SINGLE_STYLES.len()]),
            ..DEFAULT
        })
    }

    /// The ways that `effort` tries, with further ones where a real allocator is to judge them.
    pub(super) fn all(effort: Effort, measured: bool) -> impl Iterator<Item = Self> {
        let further = Self::variations().filter(move |_| measured && effort == Effort::Max);
        Self::of(effort).iter().copied().chain(further)
    }

    /// The most promising way at `effort`.
    pub(super) fn first(effort: Effort) -> Self {
        Self::of(effort)[0]
    }

    /// The ways that `effort` tries, the most promising first.
    pub(super) fn of(effort: Effort) -> &'static [Self] {
        match effort {
            Effort::Fast => &[FAST],
            Effort::Default => &[DEFAULT],
            Effort::Max => &MAX,
        }
    }
}
