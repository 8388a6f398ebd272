//! By how many registers each gap misses a target.

use std::ops::Range;

use super::linear::Position;

/// Gaps are taken in windows of this many, so that a long range takes few steps.
pub(super) const WINDOW: usize = 64;

#[derive(Clone, Debug)]
pub(super) struct Excess {
    gaps: Vec<i32>,
    /// What has been added to the whole of each window.
    windows: Vec<i32>,
    /// For each gap, how many before it were over the target at the start.
    hot_before: Vec<u32>,
}

impl Excess {
    pub(super) fn new(gaps: Vec<i32>) -> Self {
        let mut hot_before = Vec::with_capacity(gaps.len() + 1);
        hot_before.push(0);
        gaps.iter().enumerate().for_each(|(gap, &excess)| {
            hot_before.push(hot_before[gap] + u32::from(excess > 0));
        });
        Self { windows: vec![0; gaps.len().div_ceil(WINDOW)], gaps, hot_before }
    }

    pub(super) fn at(&self, gap: Position) -> i32 {
        self.gaps[gap as usize] + self.windows[gap as usize / WINDOW]
    }

    pub(super) fn add(&mut self, gaps: Range<Position>, by: i32) {
        let (start, end) = (gaps.start as usize, gaps.end as usize);
        let (first, last) = (start.div_ceil(WINDOW), end / WINDOW);
        let add = |part: &mut [i32]| part.iter_mut().for_each(|excess| *excess += by);
        if first < last {
            add(&mut self.gaps[start..first * WINDOW]);
            add(&mut self.windows[first..last]);
            add(&mut self.gaps[last * WINDOW..end]);
        } else if start < end {
            add(&mut self.gaps[start..end]);
        }
    }

    /// How many of `gaps` were over the target at the start.
    pub(super) fn hot(&self, gaps: Range<Position>) -> u32 {
        let before = |gap: Position| self.hot_before[self.gaps.len().min(gap as usize)];
        before(gaps.end).saturating_sub(before(gaps.start))
    }

    /// The worst gap of each window, with its excess.
    pub(super) fn peaks(&self) -> impl Iterator<Item = (Position, i32)> {
        (0..self.windows.len()).map(|window| self.peak(window))
    }

    pub(super) fn peak(&self, window: usize) -> (Position, i32) {
        let gaps = window * WINDOW..self.gaps.len().min((window + 1) * WINDOW);
        let peak = gaps.max_by_key(|&gap| self.gaps[gap]).unwrap_or(0) as Position;
        (peak, self.at(peak))
    }

    pub(super) fn worst(&self) -> i32 {
        self.peaks().map(|(_, excess)| excess).max().unwrap_or(0)
    }
}
