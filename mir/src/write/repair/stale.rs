//! Notes on memory operands whose numbers have gone stale.
//!
//! llc prints each function as it is done, and the IR last. A type that a merged access shares only
//! with a later function has its number from before that function was compiled.

use memchr::memmem;
use rustc_hash::FxHashSet;

use crate::Module;

const NOTE: &str = ", !tbaa !";

/// The numbers that the functions' notes have, and no access of the IR.
pub(crate) fn stale_types<'a>(module: &Module<'a>) -> FxHashSet<&'a [u8]> {
    let printed = || module.functions.iter().filter(|function| function.document.printed);
    let Some(first) = printed().next() else { return FxHashSet::default() };
    let numbers = |text: &'a str| notes(text.as_bytes()).map(|(_, number)| number);
    let known: FxHashSet<_> = numbers(first.source.ir).collect();
    let bodies = printed().filter_map(|function| Some(function.document.body?.of(module.text)));
    bodies.flat_map(numbers).filter(|number| !known.contains(number)).collect()
}

/// `text` without the notes of these types. They only allow optimisations.
pub(crate) fn without_types(text: &[u8], types: &FxHashSet<&[u8]>) -> Vec<u8> {
    let (mut kept, mut done) = (Vec::with_capacity(text.len()), 0);
    for (at, number) in notes(text).filter(|(_, number)| types.contains(number)) {
        kept.extend(&text[done..at]);
        done = at + NOTE.len() + number.len();
    }
    kept.extend(&text[done..]);
    kept
}

/// Where each note starts, and its number.
fn notes(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let all = memmem::find_iter(text, NOTE).map(|at| {
        let rest = &text[at + NOTE.len()..];
        (at, &rest[..rest.iter().take_while(|c| c.is_ascii_digit()).count()])
    });
    all.filter(|(_, number)| !number.is_empty())
}
