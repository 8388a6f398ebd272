//! Where a function's stack objects ended up.

use std::collections::{HashMap, HashSet};

use wavesched_mir::StackObject;

use super::AssemblyFunction;
use super::usage::number_after;

/// The objects of a final frame, with their offsets from the stack pointer.
pub(super) type Frame = HashSet<StackObject>;

/// Reads the `stack-frame-layout` remarks.
pub(super) fn remarks(messages: &str) -> HashMap<&str, Frame> {
    let object = |line: &str| {
        let offset = line.strip_prefix("Offset: [SP")?.split_once(']')?.0.parse().ok()?;
        Some(StackObject { offset, size: number_after(line, "Size: ")?.into() })
    };
    let functions = messages.split("\nFunction: ").skip(1).filter_map(|part| part.split_once('\n'));
    let frames = functions.map(|(name, rest)| {
        let lines = rest.lines().take_while(|line| line.starts_with(['O', ' ']));
        (name, lines.filter_map(object).collect())
    });
    frames.collect()
}

impl AssemblyFunction<'_> {
    /// Whether the objects of `block` still lie as they do there. Code that was made before the
    /// scheduler reaches one from the address of another. True if the compiler did not say.
    pub(crate) fn keeps_together(&self, block: &[StackObject]) -> bool {
        let (Some(frame), Some(first)) = (&self.entry.frame, block.first()) else { return true };
        frame.iter().filter(|placed| placed.size == first.size).any(|placed| {
            let shift = placed.offset - first.offset;
            block.iter().all(|at| frame.contains(&StackObject { offset: at.offset + shift, ..*at }))
        })
    }
}
