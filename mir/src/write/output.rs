//! Writes slices of the input with few copies and few calls.

use std::io::{self, BufWriter, Write};
use std::iter::Peekable;
use std::vec::IntoIter;

use crate::syntax::cursor::Span;

/// Runs of unchanged text that are longer than this go straight to the output.
const BUFFER: usize = 32 << 10;

pub(super) struct Output<'a, W: Write> {
    text: &'a str,
    out: BufWriter<W>,
    /// Input that is due, and may yet grow at its end.
    pending: Span,
    /// How far the input has been dealt with.
    position: usize,
    /// What replaces parts of the input that are still to come, in order.
    repairs: Peekable<IntoIter<(Span, String)>>,
}

impl<'a, W: Write> Output<'a, W> {
    pub fn new(text: &'a str, repairs: Vec<(Span, String)>, out: W) -> Self {
        let out = BufWriter::with_capacity(BUFFER, out);
        Self {
            text,
            out,
            pending: Span::default(),
            position: 0,
            repairs: repairs.into_iter().peekable(),
        }
    }

    /// Copies the input up to `span`, and passes over that. The caller writes what replaces it.
    pub fn cut(&mut self, span: Span) -> io::Result<()> {
        while let Some((old, new)) = self.repairs.next_if(|(old, _)| old.start() < span.start()) {
            self.copy(Span::new(self.position, old.start()))?;
            self.put(&new)?;
            self.position = old.end();
        }
        self.copy(Span::new(self.position, span.start()))?;
        self.position = span.end();
        Ok(())
    }

    /// Copies any part of the input.
    #[inline]
    pub fn copy(&mut self, span: Span) -> io::Result<()> {
        if span.start() == self.pending.end() {
            self.pending = Span::new(self.pending.start(), span.end());
            return Ok(());
        }
        self.out.write_all(std::mem::replace(&mut self.pending, span).bytes(self.text))
    }

    /// Writes new text.
    pub fn put(&mut self, text: &str) -> io::Result<()> {
        self.out.write_all(std::mem::take(&mut self.pending).bytes(self.text))?;
        self.out.write_all(text.as_bytes())
    }

    /// Copies the rest of the input, up to `end`.
    pub fn finish(mut self, end: usize) -> io::Result<()> {
        self.cut(Span::point(end))?;
        self.put("")?;
        self.out.flush()
    }
}
