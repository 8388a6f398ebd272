//! The block of local stack objects. Code reaches one of them from the address of another.
//!
//! MIR holds their offsets in the block, but not that the block is in use. So llc lays them out
//! again, one after the other, from wherever the frame has got to.

use super::Loss;
use crate::MirFunction;
use crate::syntax::cursor::Span;
use crate::syntax::yaml::{self, Event};

/// An object on a function's stack.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct StackObject {
    /// Where it starts, in bytes.
    pub offset: i64,
    /// Its bytes.
    pub size: i64,
}

/// An object in the block, with its alignment as a number and as text.
struct Local<'a>(StackObject, u32, &'a str);

fn locals(stack: &str) -> Vec<Local<'_>> {
    let mut items: Vec<[Option<&str>; 3]> = Vec::new();
    for event in yaml::events(stack) {
        match (event, items.last_mut()) {
            (Event::Item, _) => items.push([None; 3]),
            (Event::Field("local-offset", value), Some(item)) => item[0] = Some(value),
            (Event::Field("size", value), Some(item)) => item[1] = Some(value),
            (Event::Field("alignment", value), Some(item)) => item[2] = Some(value),
            _ => {}
        }
    }
    let number = |text: Option<&str>| text?.parse::<u32>().ok();
    let locals = items.into_iter().filter_map(|[offset, size, alignment]| {
        let object = StackObject { offset: number(offset)?.into(), size: number(size)?.into() };
        Some(Local(object, number(alignment)?.max(1), alignment?))
    });
    locals.collect()
}

/// If the first object starts as aligned as the block did, the others fall where they were.
pub(super) fn repair(
    function: &MirFunction<'_>,
    out: &mut Vec<(Span, String)>,
) -> Result<(), Loss> {
    let locals = locals(function.document.stack);
    let [Local(_, own, place), _, ..] = locals.as_slice() else { return Ok(()) };
    let mut end = 0_u64;
    for Local(object, alignment, _) in &locals {
        if end.next_multiple_of((*alignment).into()) != object.offset.cast_unsigned() {
            return Err(Loss::StackLayout);
        }
        end = (object.offset + object.size).cast_unsigned();
    }
    let largest = locals.iter().map(|Local(_, alignment, _)| alignment).fold(own, Ord::max);
    if largest > own {
        out.push((Span::locate(function.source.text, place), largest.to_string()));
    }
    Ok(())
}

impl MirFunction<'_> {
    /// The stack objects whose distances from each other are fixed in the code.
    pub fn local_block(&self) -> Vec<StackObject> {
        locals(self.document.stack).into_iter().map(|Local(object, ..)| object).collect()
    }
}
