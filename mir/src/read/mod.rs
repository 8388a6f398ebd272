//! Turns the parts of a file into functions.

mod body;
mod instruction;
pub(crate) mod registers;
mod target;

use std::sync::Arc;

use rayon::prelude::*;

pub use target::TargetOptions;
pub(crate) use target::apply_function_info;

use crate::error::{Cause, Fault};
use crate::function::MirFunction;
use crate::source::Source;
use crate::syntax::cursor::Span;
use crate::syntax::document::{Document, Outline, blame_cut};
use target::{Target, Targets};

/// The bytes of code that other threads must be able to take over to pay for starting them.
const PARALLEL_BYTES: usize = 1 << 19;

pub(crate) fn functions<'a>(
    text: &'a str,
    outline: &Outline<'a>,
    options: &TargetOptions,
    launch_lds: &dyn Fn(&str) -> Option<u32>,
) -> Result<Vec<MirFunction<'a>>, Fault> {
    let source = Arc::new(Source::new(text, outline.ir));
    let mut targets = Targets::new(text, outline.ir, options);
    let jobs = outline
        .functions
        .iter()
        .map(|document| Ok((document, targets.of(document, launch_lds(&document.symbol()))?)));
    let mut jobs: Vec<(&Document<'a>, Target<'a>)> = jobs.collect::<Result<_, Fault>>()?;
    // llc prints callees before their callers.
    let mut topmost = usize::MAX;
    for (_, Target { ir, .. }) in jobs.iter_mut().rev() {
        let place = ir.signature.as_ptr().addr();
        ir.has_stale_numbers = topmost < place;
        topmost = topmost.min(place);
    }
    if let Some(field) = sign_of_allocation(&outline.functions) {
        return Err(Cause::TooLate.at(field));
    }
    let read = |(document, target): (&Document<'a>, Target<'a>)| {
        body::read(&source, document, target).map_err(|fault| {
            if document.open && document.printed { blame_cut(text, fault) } else { fault }
        })
    };
    let sizes = outline.functions.iter().flat_map(|document| document.body).map(Span::len);
    if sizes.clone().sum::<usize>() - sizes.max().unwrap_or(0) < PARALLEL_BYTES {
        return jobs.into_iter().map(read).collect();
    }
    // Collected twice, so that the error is the first in the file on any number of threads.
    jobs.into_par_iter().map(read).collect::<Vec<_>>().into_iter().collect()
}

/// A function that never had a virtual register says `noVRegs` too, so one alone is no sign.
fn sign_of_allocation(documents: &[Document<'_>]) -> Option<Span> {
    let all_physical = documents.iter().all(|document| document.no_vregs.is_some());
    documents.iter().find_map(|each| each.no_vregs.filter(|_| all_physical).or(each.allocating))
}
