//! Spreads regions over threads where that pays.

use rayon::prelude::*;

/// Below this many instructions, waking threads costs more than it saves.
const WORTHWHILE: usize = 6_000;

/// `work` on each item, in order. Each thread gets a scratch value of its own.
pub(crate) fn map<T: Send, S: Default, R: Send>(
    items: Vec<T>,
    instructions: usize,
    work: impl Fn(&mut S, T) -> R + Sync,
) -> Vec<R> {
    if items.len() < 2 || instructions < WORTHWHILE {
        let mut scratch = S::default();
        return items.into_iter().map(|item| work(&mut scratch, item)).collect();
    }
    // Events stay within the caller's span and subscriber on other threads.
    let (span, dispatch) =
        (tracing::Span::current(), tracing::dispatcher::get_default(Clone::clone));
    let work = |scratch: &mut S, item| {
        tracing::dispatcher::with_default(&dispatch, || span.in_scope(|| work(scratch, item)))
    };
    let least = (items.len() / 64).max(1);
    items.into_par_iter().with_min_len(least).map_init(S::default, work).collect()
}
