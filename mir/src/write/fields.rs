//! New values for the fields around a function's body.

use std::io::{self, Write};
use std::ops::Range;

use crate::syntax::cursor::Span;
use crate::write::output::Output;

/// Parts of the input, and the text that replaces each.
#[derive(Default)]
pub(super) struct Fields {
    /// All new text. Many fields may share one piece of it.
    text: String,
    replacements: Vec<(Span, Range<usize>)>,
}

impl Fields {
    /// Keeps `text` for [`replace`](Self::replace).
    pub fn keep(&mut self, text: &str) -> Range<usize> {
        self.text.push_str(text);
        self.text.len() - text.len()..self.text.len()
    }

    /// Replaces `span` with text that was kept. Texts for one place stay in the order given.
    pub fn replace(&mut self, span: Span, kept: Range<usize>) {
        self.replacements.push((span, kept));
    }

    pub fn replace_with(&mut self, span: Span, text: &str) {
        let kept = self.keep(text);
        self.replace(span, kept);
    }

    /// Writes the replacements that start before `end`, and forgets them.
    pub fn write_before(&mut self, end: usize, out: &mut Output<'_, impl Write>) -> io::Result<()> {
        self.replacements.sort_by_key(|(span, _)| span.start());
        let due = self.replacements.partition_point(|(span, _)| span.start() < end);
        for (span, kept) in self.replacements.drain(..due) {
            out.cut(span)?;
            out.put(&self.text[kept])?;
        }
        Ok(())
    }
}
