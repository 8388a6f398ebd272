//! What scheduling did beyond ordering each region, in words.

use wavesched::scheduler::Outcome;

const MEANINGS: [(&str, &str); 9] = [
    ("overlap-guards", "guarded loads start together, and their readers follow"),
    ("cross-fences", "loads cross barriers or fences that do not guard what they read"),
    ("move-pure-work", "arithmetic crosses branches"),
    ("prefetch", "a loop's loads start one trip early"),
    ("recompute", "values are sunk to their readers, or computed again there"),
    ("coalesce", "values share a register, so that copies go"),
    ("split", "long live ranges are cut in pieces"),
    ("accumulate", "matrix results are kept in AGPRs"),
    ("pipelines", "the order follows the author's hints"),
];

/// A sentence on each transform or kind of move, with the instructions or values that it concerned.
pub fn sentences(outcome: &Outcome) -> impl Iterator<Item = String> {
    outcome.transforms.iter().map(|(name, count)| {
        match MEANINGS.iter().find(|(known, _)| *known == &**name) {
            Some((_, meaning)) => format!("{name} ({count}): {meaning}."),
            None => format!("{name} ({count})."),
        }
    })
}
