//! Reads the `registers:` list. It is as large as the body, and seldom needed.

use crate::syntax::cursor::{Cursor, Span};
use crate::syntax::yaml::{self, Event};

/// One item of the list. Scalars keep their quotes, and a missing one is empty.
#[derive(Clone, Copy, Default, Debug)]
pub(crate) struct Entry {
    pub id: Span,
    /// The value of `id`, if that was at hand.
    pub number: Option<u32>,
    pub class: Span,
    pub preferred: Span,
}

/// The items of `list`, a slice of `text`, in order.
pub(crate) fn entries(text: &str, list: &str) -> Vec<Entry> {
    let span = Span::locate(text, list);
    let mut cursor = Cursor::new(text, span);
    let mut entries = Vec::with_capacity(list.len() / 64);
    let mut done = span.start();
    while let Some(entry) = printed_entry(&mut cursor) {
        entries.push(entry);
        done = cursor.at;
    }
    let mut open = Entry::default();
    for event in yaml::events(&text[done..span.end()]).chain([Event::Item]) {
        match event {
            Event::Item if !open.id.is_empty() => entries.push(std::mem::take(&mut open)),
            Event::Field("id", value) => open.id = Span::locate(text, value),
            Event::Field("class", value) => open.class = Span::locate(text, value),
            Event::Field("preferred-register", value) => open.preferred = Span::locate(text, value),
            _ => {}
        }
    }
    entries
}

/// The next line, if it is laid out as llc prints it.
#[inline]
fn printed_entry(cursor: &mut Cursor<'_>) -> Option<Entry> {
    cursor.eat(b"\n  - { id: ").then_some(())?;
    let (start, number) = (cursor.at, Some(cursor.numbered_name()?));
    let id = cursor.since(start);
    cursor.eat(b", class: ").then_some(())?;
    let class = cursor.name();
    cursor.eat(b", preferred-register: '").then_some(())?;
    let start = cursor.at - 1;
    if cursor.eat(b"', flags: [  ] }") {
        return Some(Entry { id, number, class, preferred: Span::new(start, start + "''".len()) });
    }
    cursor.take_while(|byte| byte != b'\'');
    cursor.eat(b"'").then_some(())?;
    let preferred = cursor.since(start);
    if cursor.eat(b", \n      ") || cursor.eat(b", ") {
        cursor.eat(b"flags: [").then_some(())?;
        cursor.take_while(|byte| byte != b']');
        cursor.eat(b"]").then_some(())?;
    }
    cursor.eat(b" }").then_some(Entry { id, number, class, preferred })
}
