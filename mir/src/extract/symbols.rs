//! Stand-ins for what extracted instructions name in the IR module.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};

use super::pointers::StandIns;
use crate::MirFunction;
use crate::syntax::cursor::{Cursor, Span};
use crate::syntax::ir_module::global_name;
use crate::syntax::memory;

pub(super) struct Symbols<'a> {
    parsed: &'a MirFunction<'a>,
    pub pointers: StandIns<'a>,
    globals: BTreeSet<String>,
    metadata: BTreeSet<&'a str>,
}

impl<'a> Symbols<'a> {
    pub fn new(parsed: &'a MirFunction<'a>) -> Self {
        let (globals, metadata) = Default::default();
        Self { parsed, pointers: StandIns::new(parsed), globals, metadata }
    }

    /// Appends a memory operand, with a stand-in for its pointer.
    pub fn copy_memory_operand(&mut self, span: Span, out: &mut String) {
        let text = self.parsed.source.text;
        let (operand, names) =
            memory::parse(Cursor::new(text, span)).expect("the reader has parsed this text");
        let Some(pointer) = names.value else { return self.copy(span.of(text), out) };
        let number = self.pointers.number(pointer.of(text), operand.address_space);
        out.extend([&text[span.start()..pointer.start()], "%ir.p", &number.to_string()]);
        self.copy(&text[pointer.end()..span.end()], out);
    }

    /// Appends operands, and notes the globals and metadata that they name.
    pub fn copy(&mut self, mut rest: &'a str, out: &mut String) {
        let is_name = |c: char| c.is_ascii_alphanumeric() || "_-.$".contains(c);
        let length =
            |text: &str, fits: fn(char) -> bool| text.find(|c| !fits(c)).unwrap_or(text.len());
        while let Some(at) = rest.find(['"', '@', '!', '%']) {
            let (mark, after) = (&rest[at..=at], &rest[at + 1..]);
            out.push_str(&rest[..=at]);
            let digits = |text| length(text, |c| c.is_ascii_digit());
            let (kept, taken) = match (mark, after.strip_prefix("stack.")) {
                ("\"", _) => after.find('"').map_or((0, 0), |end| (end + 1, end + 1)),
                ("@", _) => {
                    let in_quotes = after.strip_prefix('"').and_then(|name| name.find('"'));
                    let end = in_quotes.map_or_else(|| length(after, is_name), |end| end + 2);
                    let name = quoted(&String::from_utf8_lossy(&global_name(&after[..end]).0));
                    out.push_str(&name);
                    self.globals.insert(name);
                    (0, end)
                }
                ("!", _) if digits(after) > 0 => {
                    self.metadata.insert(&rest[at..=at + digits(after)]);
                    (0, 0)
                }
                // A slot's name is that of an IR value.
                ("%", Some(slot)) => ("stack.".len() + digits(slot), length(after, is_name)),
                _ => (0, 0),
            };
            out.push_str(&after[..kept]);
            rest = &after[taken..];
        }
        out.push_str(rest);
    }

    pub fn write_globals(&self, out: &mut String) -> fmt::Result {
        let own = quoted(&self.parsed.name);
        let mut others = self.globals.iter().filter(|&name| *name != own);
        others.try_for_each(|name| writeln!(out, "  @{name} = external addrspace(1) global i8"))
    }

    /// Writes the nodes that were named, and all that they lead to.
    pub fn write_metadata(&self, out: &mut String) -> fmt::Result {
        let mut found = Self::new(self.parsed);
        found.metadata.extend(&self.metadata);
        found.copy(self.parsed.document.metadata, &mut String::new());
        let mut nodes = BTreeMap::new();
        while let Some(name) = found.metadata.pop_first() {
            if let Some(node) = self.parsed.source.node(name)
                && nodes.insert((name.len(), name), node).is_none()
            {
                found.copy(node, &mut String::new());
            }
        }
        nodes.iter().try_for_each(|((_, name), node)| writeln!(out, "  {name} = {node}"))
    }
}

/// `name` as LLVM spells it after an `@`.
pub(super) fn quoted(name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_.".contains(&byte);
    if name.bytes().all(is_plain) && !name.starts_with(|c: char| c.is_ascii_digit()) {
        return name.to_owned();
    }
    let spell =
        |byte| if is_plain(byte) { char::from(byte).into() } else { format!("\\{byte:02X}") };
    format!("\"{}\"", name.bytes().map(spell).collect::<String>())
}
