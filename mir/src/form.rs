//! What is left of an instruction's text without all that may differ between two copies of it.

use std::fmt::Write;

use rustc_hash::FxHashMap;
use wavesched_ir::OperandFlags;

use crate::MirFunction;
use crate::syntax::cursor::{Cursor, Span};
use crate::syntax::statement::{Register, Statement, Token};
use crate::write::repair;

impl MirFunction<'_> {
    /// For each instruction by id, a text that is equal for equal instructions of two files. It has
    /// no layout, comments, debug information or metadata numbers, and only a `%` for each virtual
    /// operand. [`function`](Self::function) knows the rest about those.
    pub fn inst_forms(&self) -> impl Iterator<Item = String> {
        let text = self.source.text;
        let number = |from: usize| Cursor::new(text, Span::new(from, text.len())).number();
        let labels = self.blocks.iter().map(|block| number(block.label.start() + "bb.".len()));
        let blocks: FxHashMap<_, usize> = labels.zip(0..).collect();
        let mut statement = Statement::default();
        self.insts.iter().map(move |inst| {
            let mut form = String::with_capacity(inst.code.len());
            let mut cursor = Cursor::new(text, inst.code);
            loop {
                let start = cursor.at;
                statement.lex(&mut cursor).expect("the reader has lexed this text");
                let mut rest = Cursor::new(text, Span::new(start, statement.end));
                let mut pass_to = |end: usize, skip_to: usize, form: &mut String| {
                    append_plain(&text[rest.at..end.max(rest.at)], form);
                    rest.at = rest.at.max(skip_to);
                };
                let mut targets = statement.blocks.iter().peekable();
                for token in statement.operands.iter().map(Some).chain([None]) {
                    let register = match token {
                        Some(Token::Virtual(register) | Token::Physical(register)) => {
                            Some(register)
                        }
                        Some(_) => continue,
                        None => None,
                    };
                    let next = register.map_or(statement.end, |register| register.start as usize);
                    while let Some(digits) = targets.next_if(|digits| digits.start() < next) {
                        let mut name = Cursor::new(text, Span::new(digits.end(), statement.end));
                        pass_to(digits.start(), name.identifier().end(), &mut form);
                        let _ = write!(form, "{:?}", blocks.get(&number(digits.start())));
                    }
                    if let Some(register) = register {
                        pass_to(next, end_of(text, register), &mut form);
                        self.append_register(&statement, register, &mut form);
                    }
                }
                let location = statement.location.map(|value| {
                    let keyword = text[..value.start()].rfind("debug-location");
                    Span::new(keyword.unwrap_or(value.start()), value.end())
                });
                let mut remarks = [statement.mmra, statement.instr_number, location];
                remarks.sort_by_key(|span| span.map(Span::start));
                for span in remarks.into_iter().flatten().chain([Span::point(statement.end)]) {
                    pass_to(span.start(), span.end(), &mut form);
                }
                cursor.eat(b"{");
                if cursor.is_done() || !cursor.next_member() {
                    return form;
                }
                form.push('\n');
            }
        })
    }

    fn append_register(&self, statement: &Statement, register: &Register, form: &mut String) {
        let text = self.source.text;
        if register.name.of(text).starts_with('%') {
            return form.push_str("% ");
        }
        let is_vcc = self.wave32 && repair::is_narrowed_vcc(text, statement, register);
        let flags = register.flags
            - (OperandFlags::KILLED | OperandFlags::TIED | OperandFlags::EARLY_CLOBBER);
        let name = if is_vcc { "$vcc" } else { register.name.of(text) };
        let _ = write!(form, "{name}/{:x} ", flags.bits());
    }
}

/// Where the operand ends, with any `(tied-def N)` or type.
fn end_of(text: &str, register: &Register) -> usize {
    let mut cursor = Cursor::new(text, Span::new(register.class.end(), text.len()));
    if cursor.eat(b"(") || cursor.eat(b" (") {
        cursor.close_group().expect("the reader has lexed this text");
    }
    cursor.at
}

/// Appends the words of `text`, each with one blank behind it. What is in quotes stays as it is.
fn append_plain(mut text: &str, form: &mut String) {
    let is_word = |c: char| c.is_alphanumeric() || "_-.$%@&".contains(c);
    let after = |text: &str, skip: usize, end: &str| {
        text[skip..].find(end).map_or(text.len(), |at| skip + at + end.len())
    };
    while let Some(first) = text.chars().next() {
        let word_end =
            |skip: usize| text[skip..].find(|c| !is_word(c)).map_or(text.len(), |at| skip + at);
        let (length, kept) = match first {
            '"' => (after(text, 1, "\""), true),
            '/' if text.starts_with("/*") => (after(text, 2, "*/"), false),
            '!' if text[1..].starts_with(|c: char| c.is_ascii_digit()) => (word_end(1), false),
            _ if is_word(first) => (word_end(0), true),
            _ => (first.len_utf8(), first != ',' && !first.is_whitespace()),
        };
        let (word, rest) = text.split_at(length);
        if kept {
            form.extend([word, " "]);
        }
        text = rest;
    }
}
