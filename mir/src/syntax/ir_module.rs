//! Finds the few facts that we need in the IR module, and looks at as little of it as it can.

use std::borrow::Cow;

use memchr::memmem;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::syntax::cursor::{line_end, line_start};

/// The symbol of a module's first global without a name. A function without one is called so.
pub(crate) const UNNAMED: &str = "__unnamed_1";

/// A string attribute of a function. Both parts are slices of the file.
pub(crate) type Attribute<'a> = (&'a str, &'a str);

/// The head of a function in the IR.
pub(crate) struct Header<'a> {
    /// The linkage, calling convention and result type.
    pub prefix: &'a str,
    /// Its string attributes, those of its groups included.
    pub attributes: Vec<Attribute<'a>>,
    /// The rest of the module, from the bracket before its parameters.
    rest: &'a str,
}

impl<'a> Header<'a> {
    /// Its parameters and what follows them on their line.
    pub fn signature(&self) -> &'a str {
        &self.rest[..line_end(self.rest, 0)]
    }

    /// The lines of its body.
    pub fn body(&self) -> &'a str {
        let signature = self.signature();
        if !signature.contains('{') || signature.trim_ascii_end().ends_with('}') {
            return "";
        }
        let body = &self.rest[signature.len()..];
        let is_last = |&at: &usize| body[..at].trim_end_matches([' ', '\t']).ends_with('\n');
        &body[..memchr::memchr_iter(b'}', body.as_bytes()).find(is_last).unwrap_or(body.len())]
    }
}

/// Two searches that go only as far as they must, and never over the same text again: functions
/// from the start, and attribute groups from the end.
pub(crate) struct IrModule<'a> {
    text: &'a str,
    headers: Box<dyn Iterator<Item = &'a str> + 'a>,
    found_headers: FxHashMap<Cow<'a, [u8]>, (&'a str, &'a str)>,
    unsearched: &'a str,
    found_groups: FxHashMap<&'a str, &'a str>,
    /// The LDS arrays of no length, each with its `@`.
    dynamic_lds: FxHashSet<&'a str>,
}

impl<'a> IrModule<'a> {
    pub fn new(text: &'a str) -> Self {
        let end = statements(text, "define").next().map_or(text.len(), |f| text.len() - f.len());
        let arrays = memmem::find_iter(&text.as_bytes()[..end], "addrspace(3) global [0 x");
        let names = arrays.filter_map(|at| text[line_start(text, at)..at].rsplit_once(" = "));
        Self {
            text,
            dynamic_lds: names.map(|(name, _)| name.trim_ascii()).collect(),
            headers: Box::new(statements(text, "define").chain(statements(text, "declare"))),
            found_headers: FxHashMap::default(),
            unsearched: text,
            found_groups: FxHashMap::default(),
        }
    }

    pub fn triple(&self) -> Option<&'a str> {
        statements(self.text, "target triple").next()?.split('"').nth(1)
    }

    pub fn header(&mut self, name: &str) -> Option<Header<'a>> {
        while !self.found_headers.contains_key(name.as_bytes()) {
            let statement = self.headers.next()?;
            if let Some(at) = statement[..line_end(statement, 0)].find('@') {
                let (name, rest) = global_name(&statement[at + 1..]);
                let is_unnamed = statement[at + 1..].starts_with(|c: char| c.is_ascii_digit());
                let name = if is_unnamed { UNNAMED.as_bytes().into() } else { name };
                self.found_headers.insert(name, (&statement[..at], rest));
            }
        }
        let (prefix, rest) = self.found_headers[name.as_bytes()];
        let mut attributes = Vec::new();
        for group in read_attributes(rest, &mut attributes) {
            read_attributes(self.group(group).unwrap_or_default(), &mut attributes);
        }
        Some(Header { prefix, attributes, rest })
    }

    /// Whether a function takes a pointer to LDS, or names an LDS array of no length.
    pub fn uses_dynamic_lds(&self, header: &Header<'a>) -> bool {
        header.signature().contains("ptr addrspace(3)") || self.names_dynamic_lds(header)
    }

    /// Whether a function names an LDS array of no length.
    pub fn names_dynamic_lds(&self, header: &Header<'a>) -> bool {
        let names_array = |body: &str| {
            memchr::memchr_iter(b'@', body.as_bytes()).any(|at| {
                let after = global_name(&body[at + 1..]).1;
                self.dynamic_lds.contains(&body[at..body.len() - after.len()])
            })
        };
        !self.dynamic_lds.is_empty() && names_array(header.body())
    }

    /// The text from just within the braces of attribute group `number`.
    fn group(&mut self, number: &str) -> Option<&'a str> {
        while !self.found_groups.contains_key(number) && !self.unsearched.is_empty() {
            let start = line_start(self.unsearched, self.unsearched.len());
            let line = self.unsearched[start..].trim_ascii_start();
            if let Some((head, rest)) =
                line.strip_prefix("attributes").and_then(|l| l.split_once('{'))
            {
                let contents = &self.text[self.unsearched.len() - rest.len()..];
                self.found_groups.insert(head.trim_matches([' ', '\t', '#', '=']), contents);
            }
            self.unsearched = &self.unsearched[..start.saturating_sub(1)];
        }
        self.found_groups.get(number).copied()
    }
}

/// For each line that starts with `keyword`, the rest of the module.
pub(crate) fn statements<'a>(
    text: &'a str,
    keyword: &'static str,
) -> impl Iterator<Item = &'a str> {
    memmem::find_iter(text.as_bytes(), keyword).filter_map(move |at| {
        let rest = &text[at + keyword.len()..];
        let first = text[..at].trim_end_matches([' ', '\t']).ends_with('\n');
        (first && rest.starts_with([' ', '\t', '='])).then_some(rest)
    })
}

/// The name that follows an `@`, and the text after it.
pub(crate) fn global_name(text: &str) -> (Cow<'_, [u8]>, &str) {
    match text.strip_prefix('"').and_then(|quoted| quoted.split_once('"')) {
        Some((name, rest)) => (unescape(name.as_bytes()), rest),
        None => {
            let (name, rest) =
                text.split_at(text.find(['(', ')', ',', ' ', '\r', '\n']).unwrap_or(text.len()));
            (name.as_bytes().into(), rest)
        }
    }
}

/// The bytes of an LLVM string, in which `\5C` and `\\` each stand for one.
pub(crate) fn unescape(mut rest: &[u8]) -> Cow<'_, [u8]> {
    if !rest.contains(&b'\\') {
        return rest.into();
    }
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let mut bytes = Vec::with_capacity(rest.len());
    while let [first, after @ ..] = rest {
        let code = after.first().and_then(digit).zip(after.get(1).and_then(digit));
        let (byte, length) = match code {
            Some((high, low)) if *first == b'\\' => ((high * 16 + low) as u8, 3),
            _ if rest.starts_with(b"\\\\") => (b'\\', 2),
            _ => (*first, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    bytes.into()
}

/// Collects `"key"="value"` up to the next brace, and returns the groups named on the way.
/// What stands in parentheses belongs to parameters.
fn read_attributes<'a>(mut rest: &'a str, attributes: &mut Vec<Attribute<'a>>) -> Vec<&'a str> {
    let mut groups = Vec::new();
    let mut depth = 0usize;
    while let Some(at) = rest.bytes().position(|byte| b"\"#(){};\n".contains(&byte)) {
        let mark = rest.as_bytes()[at];
        rest = &rest[at + 1..];
        match mark {
            b'"' => {
                let Some((key, after)) = rest.split_once('"') else { break };
                let quoted = after.trim_ascii_start().strip_prefix('=').map(str::trim_ascii_start);
                let value = quoted.and_then(|quoted| quoted.strip_prefix('"')?.split_once('"'));
                let (value, after) = value.unwrap_or(after.split_at(0));
                attributes.extend((depth == 0).then_some((key, value)));
                rest = after;
            }
            b'#' => groups.push(&rest[..rest.bytes().take_while(u8::is_ascii_digit).count()]),
            b'(' => depth += 1,
            b')' => depth = depth.saturating_sub(1),
            b';' => rest = &rest[line_end(rest, 0)..],
            b'\n' if is_next_statement(rest.trim_start_matches([' ', '\t'])) => break,
            b'{' | b'}' if depth == 0 => break,
            _ => {}
        }
    }
    groups
}

fn is_next_statement(line: &str) -> bool {
    ["define", "declare", "attributes", "!", "@"].iter().any(|word| line.starts_with(word))
}
