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

/// Bytes beyond ASCII count as letters, so a word never ends inside a character.
///
/// It has no branch, so that [`Cursor::take_run`] can test many bytes at once.
#[inline(always)]
fn is_name(byte: u8) -> bool {
    let is_letter = ((byte | 0x20).wrapping_sub(b'a') < 26) | !byte.is_ascii();
    is_letter | byte.is_ascii_digit() | is_among(byte, b"_-$")
}

#[inline(always)]
fn is_among<const N: usize>(byte: u8, set: &[u8; N]) -> bool {
    set.iter().fold(false, |found, &member| found | (byte == member))
}

/// A position in a part of the file. Past the part's end it sees line ends for ever.
///
/// What is not inlined takes it by value, so that a lexer can keep it in registers.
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

    /// The next bytes, if there are so many.
    #[inline(always)]
    pub fn ahead<const N: usize>(&self) -> Option<&'a [u8; N]> {
        self.bytes.get(self.at..)?.first_chunk()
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
        let found = self.ahead() == Some(expected);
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

    /// As [`take_while`](Self::take_while), but quicker for more than a few bytes.
    #[inline(always)]
    fn take_run(&mut self, wanted: impl Fn(u8) -> bool) -> Span {
        let start = self.at;
        while let Some(chunk) = self.ahead::<16>() {
            let mut stops = [0; 16];
            for (stop, &byte) in stops.iter_mut().zip(chunk) {
                *stop = if wanted(byte) { 0 } else { u8::MAX };
            }
            let stops = u128::from_le_bytes(stops);
            if stops != 0 {
                self.at += stops.trailing_zeros() as usize / 8;
                return self.since(start);
            }
            self.at += chunk.len();
        }
        self.take_while(wanted);
        self.since(start)
    }

    /// A register's name, which ends at a dot.
    #[inline(always)]
    pub fn name(&mut self) -> Span {
        self.take_run(is_name)
    }

    /// Steps over a register's name, and tells its value if it is a number of up to nine digits.
    #[inline(always)]
    pub fn numbered_name(&mut self) -> Option<u32> {
        let (start, number) = (self.at, self.number());
        if !matches!(self.peek(), b',' | b':' | b'.') && !self.name().is_empty() {
            return None;
        }
        number.filter(|_| self.at - start <= 9).map(|number| number as u32)
    }

    #[inline(always)]
    pub fn identifier(&mut self) -> Span {
        self.take_run(|byte| is_name(byte) | (byte == b'.'))
    }

    /// A run of digits, modulo 2⁶⁴ as immediates are.
    #[inline(always)]
    pub fn number(&mut self) -> Option<u64> {
        let (start, mut at, mut value) = (self.at, self.at, 0u64);
        while let Some(digit @ 0..10) = self.bytes.get(at).map(|byte| byte.wrapping_sub(b'0')) {
            value = value.wrapping_mul(10).wrapping_add(digit.into());
            at += 1;
        }
        self.at = at;
        (self.at > start).then_some(value)
    }

    /// Steps over spaces and `/* */` comments, and tells what follows.
    #[inline(always)]
    pub fn blanks(&mut self) -> u8 {
        loop {
            let next = self.peek();
            if next == b' ' || next == b'\t' {
                self.at += 1;
            } else if next == b'/' && self.ahead() == Some(b"/*") {
                self.at = self.comment_end();
            } else {
                return next;
            }
        }
    }

    #[cold]
    fn comment_end(mut self) -> usize {
        self.at += "/*".len();
        loop {
            self.take_run(|byte| !is_among(byte, b"*\n"));
            if self.peek() == b'\n' || self.eat(b"*/") {
                return self.at;
            }
            self.at += 1;
        }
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
    #[inline(always)]
    pub fn skip_to<const N: usize>(&mut self, stops: &[u8; N]) -> Result<(), Fault> {
        self.at = self.next_stop(stops)?;
        Ok(())
    }

    fn next_stop<const N: usize>(mut self, stops: &[u8; N]) -> Result<usize, Fault> {
        let mut depth = 0usize;
        loop {
            self.take_run(|byte| !(is_among(byte, stops) | is_among(byte, b"\n\r()\"`/")));
            match self.peek() {
                byte if depth == 0 && is_among(byte, stops) => return Ok(self.at),
                b'\n' | b'\r' if depth == 0 => return Ok(self.at),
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
                b'/' if self.ahead() == Some(b"/*") => self.at = self.comment_end() - 1,
                _ => {}
            }
            self.at += 1;
        }
    }

    /// Steps over the rest of a group whose `(` has been passed.
    #[inline(always)]
    pub fn close_group(&mut self) -> Result<(), Fault> {
        self.skip_to(b")")?;
        if self.eat(b")") { Ok(()) } else { Err(self.expected("`)`")) }
    }

    /// The error that something else should have come next.
    #[cold]
    pub fn expected(mut self, what: &'static str) -> Fault {
        Cause::Expected(what).at(self.take_while(|byte| !byte.is_ascii_whitespace()))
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
