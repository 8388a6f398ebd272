//! The part of YAML that MIR uses. Values are slices of the file, so that they can be replaced.

use std::borrow::Cow;

use crate::syntax::cursor::line_end;

/// The start of the first line after `position` that is not blank and is indented by at most
/// `indent`, or the end of `text`.
pub(crate) fn next_outer_line(text: &str, mut position: usize, indent: usize) -> usize {
    if indent == 0 {
        return next_unindented_line(text.as_bytes(), position);
    }
    loop {
        position = (line_end(text, position) + 1).min(text.len());
        let mut start = text.as_bytes()[position..].iter().take(indent + 1);
        match start.find(|&&byte| byte != b' ') {
            Some(&byte) if byte > b' ' => return position,
            None if position == text.len() => return position,
            _ => {}
        }
    }
}

/// Most of a file's bytes are seen by this loop alone, which is written so that it vectorises.
fn next_unindented_line(bytes: &[u8], mut position: usize) -> usize {
    const STRIDE: usize = 128;
    let starts_line = |before: u8, byte: u8| (before == b'\n') & (byte > b' ');
    while let Some(window) = bytes[position..].first_chunk::<{ STRIDE + 1 }>() {
        if (0..STRIDE).fold(false, |found, at| found | starts_line(window[at], window[at + 1])) {
            break;
        }
        position += STRIDE;
    }
    let found = bytes[position..].windows(2).position(|pair| starts_line(pair[0], pair[1]));
    found.map_or(bytes.len(), |at| position + at + 1)
}

/// The scalar that `text` starts with, quotes included, and what follows it.
pub(crate) fn scalar<'a>(text: &'a str, stops: &[u8]) -> (&'a str, &'a str) {
    let text = text.trim_ascii_start();
    let bytes = text.as_bytes();
    let mut end = 0;
    if let Some(&quote @ (b'\'' | b'"')) = bytes.first() {
        end = 1;
        while end < bytes.len() {
            match bytes[end..] {
                [b'\'', b'\'', ..] if quote == b'\'' => end += 2,
                [b'\\', _, ..] if quote == b'"' => end += 2,
                [byte, ..] if byte == quote => return text.split_at(end + 1),
                _ => end += 1,
            }
        }
    }
    let ends = |at: usize| match bytes[at] {
        b'\n' => true,
        b'#' => at == 0 || bytes[at - 1].is_ascii_whitespace(),
        byte => stops.contains(&byte),
    };
    while end < bytes.len() && !ends(end) {
        end += 1;
    }
    (text[..end].trim_ascii_end(), &text[end..])
}

/// What a YAML scalar says, without its quotes and escapes.
pub fn unquote(scalar: &str) -> Cow<'_, str> {
    let within = |quote| scalar.strip_prefix(quote)?.strip_suffix(quote);
    match (within('\''), within('"')) {
        (Some(text), _) if text.contains('\'') => text.replace("''", "'").into(),
        (_, Some(text)) if text.contains('\\') => unescape(text).into(),
        (single, double) => single.or(double).unwrap_or(scalar).into(),
    }
}

/// The escapes that stand for another character than their letter.
const ESCAPES: [(char, char); 13] = [
    ('0', '\0'),
    ('a', '\x07'),
    ('b', '\x08'),
    ('t', '\t'),
    ('n', '\n'),
    ('v', '\x0B'),
    ('f', '\x0C'),
    ('r', '\r'),
    ('e', '\x1B'),
    ('N', '\u{85}'),
    ('_', '\u{A0}'),
    ('L', '\u{2028}'),
    ('P', '\u{2029}'),
];

fn unescape(mut rest: &str) -> String {
    let mut text = String::new();
    while let Some((plain, escape)) = rest.split_once('\\') {
        text.push_str(plain);
        let mut chars = escape.chars();
        let letter = chars.next();
        let digits = match letter {
            Some('x') => 2,
            Some('u') => 4,
            Some('U') => 8,
            _ => 0,
        };
        let (code, after) = chars.as_str().split_at_checked(digits).unwrap_or_default();
        let named = letter.map(|letter| {
            ESCAPES.iter().find(|(name, _)| *name == letter).map_or(letter, |pair| pair.1)
        });
        text.extend(u32::from_str_radix(code, 16).map_or(named, char::from_u32));
        rest = after;
    }
    text + rest
}

/// The indentation and the line break of `line`, for a new line that is to stand beside it.
pub(crate) fn margins(line: &str) -> (&str, &'static str) {
    let end = if line.ends_with("\r\n") { "\r\n" } else { "\n" };
    (&line[..line.len() - line.trim_ascii_start().len()], end)
}

/// A piece of a nested value, in block or flow style.
pub(crate) enum Event<'a> {
    /// The start of a list's item, or of a mapping in braces.
    Item,
    /// A key and its scalar, which is empty if a nested value follows.
    Field(&'a str, &'a str),
}

/// The pieces of a nested value in order, whatever their depth.
pub(crate) fn events(mut rest: &str) -> impl Iterator<Item = Event<'_>> {
    std::iter::from_fn(move || {
        loop {
            rest = rest.trim_ascii_start();
            match rest.as_bytes().first()? {
                b'#' => rest = &rest[line_end(rest, 0)..],
                b'[' | b']' | b'}' | b',' | b':' => rest = &rest[1..],
                b'-' | b'{' => {
                    rest = &rest[1..];
                    return Some(Event::Item);
                }
                _ => {
                    let (key, after) = scalar(rest, b":,]}");
                    rest = after;
                    if let Some(after) = after.trim_ascii_start().strip_prefix(':') {
                        let after = after.trim_start_matches([' ', '\t']);
                        let nested = after.starts_with(['\r', '\n', '[', '{']);
                        let (value, after) =
                            if nested { after.split_at(0) } else { scalar(after, b",]}") };
                        rest = after;
                        return Some(Event::Field(key.trim_matches(['\'', '"']), value));
                    }
                }
            }
        }
    })
}

/// The keys and scalars of a nested value, whatever their depth.
pub(crate) fn fields(value: &str) -> impl Iterator<Item = (&str, &str)> {
    events(value).filter_map(|event| match event {
        Event::Field(key, value) => Some((key, value)),
        Event::Item => None,
    })
}
