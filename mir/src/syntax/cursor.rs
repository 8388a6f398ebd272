//! Places in the file, and a cursor over its bytes.

use crate::error::{Cause, Fault};

/// A range of the file's bytes. The limit on file size keeps both ends within 32 bits.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(crate) struct Span(u32, u32);

impl Span {
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self(start as u32, end as u32)
    }

    /// The empty span at `position`.
    #[inline]
    pub fn point(position: usize) -> Self {
        Self::new(position, position)
    }

    /// Where `part`, a slice of `text`, lies in it.
    pub fn locate(text: &str, part: &str) -> Self {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        Self::new(start, start + part.len())
    }

    #[inline]
    pub fn start(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub fn end(self) -> usize {
        self.1 as usize
    }

    #[inline]
    pub fn len(self) -> usize {
        self.end() - self.start()
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == self.1
    }

    #[inline]
    pub fn of(self, text: &str) -> &str {
        &text[self.start()..self.end()]
    }

    #[inline]
    pub fn bytes(self, text: &str) -> &[u8] {
        &text.as_bytes()[self.start()..self.end()]
    }
}

const NAME: u8 = 1;
const IDENTIFIER: u8 = 2;

/// Bytes beyond ASCII count as letters, so a word never ends inside a character.
const WORD_BYTES: [u8; 256] = {
    let mut table = [0; 256];
    let mut index = 0;
    while index < 256 {
        table[index] = match index as u8 {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'-' | b'$' | 0x80.. => {
                NAME | IDENTIFIER
            }
            b'.' => IDENTIFIER,
            _ => 0,
        };
        index += 1;
    }
    table
};

/// A position in a part of the file. Past the part's end it sees line ends for ever.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    bytes: &'a [u8],
    pub at: usize,
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(text: &'a str, part: Span) -> Self {
        Self { bytes: &text.as_bytes()[..part.end()], at: part.start() }
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.at >= self.bytes.len()
    }

    #[inline]
    pub fn peek(&self) -> u8 {
        self.bytes.get(self.at).copied().unwrap_or(b'\n')
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.at..).unwrap_or_default()
    }

    #[inline]
    pub fn slice(&self, span: Span) -> &'a [u8] {
        &self.bytes[span.start()..span.end()]
    }

    #[inline]
    pub fn since(&self, start: usize) -> Span {
        Span::new(start, self.at)
    }

    /// Steps over `expected` if it comes next.
    #[inline(always)]
    pub fn eat<const N: usize>(&mut self, expected: &[u8; N]) -> bool {
        let found = self.rest().first_chunk() == Some(expected);
        if found {
            self.at += N;
        }
        found
    }

    #[inline(always)]
    pub fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> Span {
        let start = self.at;
        let mut at = start;
        while at < self.bytes.len() && wanted(self.bytes[at]) {
            at += 1;
        }
        self.at = at;
        self.since(start)
    }

    /// A register's name, which ends at a dot.
    #[inline(always)]
    pub fn name(&mut self) -> Span {
        self.take_while(|byte| WORD_BYTES[byte as usize] & NAME != 0)
    }

    #[inline(always)]
    pub fn identifier(&mut self) -> Span {
        self.take_while(|byte| WORD_BYTES[byte as usize] & IDENTIFIER != 0)
    }

    /// A run of digits, modulo 2⁶⁴ as immediates are.
    #[inline(always)]
    pub fn number(&mut self) -> Option<u64> {
        let start = self.at;
        let mut value = 0u64;
        while let digit @ 0..10 = self.peek().wrapping_sub(b'0') {
            value = value.wrapping_mul(10).wrapping_add(digit.into());
            self.at += 1;
        }
        (self.at > start).then_some(value)
    }

    /// Steps over spaces and `/* */` comments, and tells what follows.
    #[inline(always)]
    pub fn blanks(&mut self) -> u8 {
        loop {
            match self.peek() {
                b' ' | b'\t' => self.at += 1,
                b'/' if self.skip_comment() => {}
                next => return next,
            }
        }
    }

    #[cold]
    fn skip_comment(&mut self) -> bool {
        if !self.eat(b"/*") {
            return false;
        }
        while self.peek() != b'\n' && !self.eat(b"*/") {
            self.at += 1;
        }
        true
    }

    /// Goes to the line's end, before any carriage return.
    #[inline]
    pub fn skip_line(&mut self) {
        if self.peek() != b'\n' {
            let rest = self.rest();
            let line = &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())];
            self.at += line.strip_suffix(b"\r").unwrap_or(line).len();
        }
    }

    /// Within a bundle, goes to the next instruction, or else past the closing brace.
    pub fn next_member(&mut self) -> bool {
        while !self.is_done() {
            match self.blanks() {
                b';' => self.skip_line(),
                b'\n' | b'\r' if !self.is_done() => self.at += 1,
                _ => break,
            }
        }
        !self.eat(b"}")
    }

    /// Steps over text up to one of `stops` or the line's end. What quotes or parentheses enclose
    /// does not count as a stop.
    pub fn skip_to(&mut self, stops: &[u8]) -> Result<(), Fault> {
        let mut depth = 0usize;
        loop {
            self.identifier();
            match self.peek() {
                byte if depth == 0 && stops.contains(&byte) => return Ok(()),
                b'\n' | b'\r' if depth == 0 => return Ok(()),
                b'\n' => return Err(self.expected("`)`")),
                b'(' => depth += 1,
                b')' if depth == 0 => return Err(self.expected("`(` before this")),
                b')' => depth -= 1,
                quote @ (b'"' | b'`') => {
                    self.at += 1;
                    self.take_while(|byte| byte != quote && byte != b'\n');
                    if self.peek() != quote {
                        return Err(self.expected("a closing quote"));
                    }
                }
                b'/' if self.skip_comment() => continue,
                _ => {}
            }
            self.at += 1;
        }
    }

    /// Steps over the rest of a group whose `(` has been passed.
    pub fn close_group(&mut self) -> Result<(), Fault> {
        self.skip_to(b")")?;
        if self.eat(b")") { Ok(()) } else { Err(self.expected("`)`")) }
    }

    /// The error that something else should have come next.
    #[cold]
    pub fn expected(&self, what: &'static str) -> Fault {
        Cause::Expected(what).at({ *self }.take_while(|byte| !byte.is_ascii_whitespace()))
    }
}

/// The end of the line that holds `position`, before its line feed.
pub(crate) fn line_end(text: &str, position: usize) -> usize {
    memchr::memchr(b'\n', &text.as_bytes()[position..]).map_or(text.len(), |at| position + at)
}

/// The start of the line that holds `position`.
pub(crate) fn line_start(text: &str, position: usize) -> usize {
    memchr::memrchr(b'\n', &text.as_bytes()[..position]).map_or(0, |at| at + 1)
}
