//! Work on many items in parallel, with a progress bar on a terminal.

use std::io::{self, IsTerminal};

use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;
use tracing::level_filters::LevelFilter;

/// The results of `work` on each item, in the items' order. The bar counts them as `noun`.
pub fn map<T: Sync, R: Send>(items: &[T], noun: &str, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    if items.len() < 2 {
        return items.iter().map(work).collect();
    }
    // A bar would tear the lines of a log.
    let shown = io::stderr().is_terminal() && LevelFilter::current() == LevelFilter::OFF;
    let bar = shown.then(|| {
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {msg}, {eta} left");
        ProgressBar::new(items.len() as u64)
            .with_style(style.expect("the template is valid"))
            .with_message(noun.to_owned())
    });
    let step = |item| {
        let result = work(item);
        if let Some(bar) = &bar {
            bar.inc(1);
        }
        result
    };
    // Items differ much in size, so each is a task of its own.
    let results = items.par_iter().with_max_len(1).map(step).collect();
    if let Some(bar) = bar {
        bar.finish_and_clear();
    }
    results
}
