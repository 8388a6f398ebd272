//! How hard, and in which ways, each effort tries.

use crate::Effort;
use crate::order::Hiding;

/// One way to go about a plan.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tuning {
    /// Registers kept free for the gaps that tuples leave, until a trial allocation asks for more.
    pub(super) margin: u32,
    /// Registers below the limit that recomputing aims at, to leave room for gaps and for loads.
    pub(super) slack: u32,
    /// Tuples of up to this many dwords count whole while any lane is live.
    pub(super) whole_tuples: u32,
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
    pub(super) styles: &'static [Hiding],
}

const fn style(by_arrival: bool, matrix_first: bool, caution: u32) -> Hiding {
    Hiding { by_arrival, matrix_first, caution }
}

const DEFAULT: Tuning = Tuning {
    margin: 2,
    slack: 4,
    whole_tuples: 0,
    levels: 3,
    rounds: 3,
    packings: 4,
    negligible: 0.001,
    least_gain: 0.003,
    styles: &[style(false, true, 4), style(true, true, 4)],
};

const FAST: Tuning = Tuning {
    margin: 4,
    levels: 1,
    rounds: 1,
    packings: 0,
    negligible: 0.02,
    least_gain: 0.025,
    styles: &[style(false, true, 4)],
    ..DEFAULT
};

const THOROUGH: Tuning = Tuning {
    levels: 5,
    rounds: 6,
    packings: 24,
    negligible: 0.00005,
    styles: &[
        style(false, true, 4),
        style(true, true, 4),
        style(false, false, 4),
        style(true, false, 4),
    ],
    ..DEFAULT
};

const MAX: [Tuning; 9] = [
    THOROUGH,
    DEFAULT,
    Tuning { whole_tuples: 8, ..THOROUGH },
    Tuning { whole_tuples: 4, margin: 0, slack: 0, styles: &[style(true, true, 6)], ..THOROUGH },
    Tuning {
        margin: 0,
        slack: 10,
        styles: &[style(false, true, 6), style(true, true, 6)],
        ..THOROUGH
    },
    Tuning {
        margin: 6,
        slack: 24,
        styles: &[style(false, false, 8), style(true, true, 8)],
        ..THOROUGH
    },
    Tuning { margin: 4, slack: 1, styles: &[style(true, false, 5)], ..THOROUGH },
    Tuning {
        margin: 10,
        slack: 40,
        styles: &[style(false, true, 3), style(true, true, 3)],
        ..THOROUGH
    },
    Tuning { margin: 1, slack: 16, styles: &[style(true, true, 12)], ..THOROUGH },
];

const SINGLE_STYLES: [Hiding; 8] = [
    style(false, true, 4),
    style(true, true, 5),
    style(false, false, 7),
    style(true, false, 4),
    style(false, true, 10),
    style(true, true, 2),
    style(false, true, 1),
    style(true, false, 8),
];

impl Tuning {
    /// Further ways, whose results only a real allocator can tell apart: once values spill, small
    /// changes have large effects.
    pub(super) fn variations() -> impl Iterator<Item = Self> {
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
