//! What is left of an instruction's text without all that may differ between two copies of it.

use rustc_hash::FxHashMap;
use wavesched_ir::OperandFlags;

use crate::MirFunction;
use crate::syntax::cursor::{Cursor, Span};
use crate::syntax::statement::{Register, Statement, Token};
use crate::write::repair;

impl MirFunction<'_> {
    /// For each instruction by id, a text that is equal for equal instructions of two files. It has
    /// no layout, comments, debug information or memory operands, and only a `%` for each virtual
    /// operand. [`function`](Self::function) knows what those two mean.
    pub fn inst_forms(&self) -> impl Iterator<Item = String> {
        let text = self.source.text;
        let labels =
            self.blocks.iter().map(|block| number(text, block.label.start() + "bb.".len()));
        let blocks: Blocks = labels.zip(0..).collect();
        let mut statement = Statement::default();
        self.insts.iter().map(move |inst| {
            let mut form = String::with_capacity(inst.code.len());
            let mut cursor = Cursor::new(text, inst.code);
            loop {
                let start = cursor.at;
                statement.lex(&mut cursor).expect("the reader has lexed this text");
                self.append_statement(&statement, start, &blocks, &mut form);
                cursor.eat(b"{");
                if cursor.is_done() || !cursor.next_member() {
                    let may_have_offset = form.contains(" -") && form.contains("DS_");
                    return if may_have_offset {
                        repair::with_unsigned_offsets(&form)
                    } else {
                        form
                    };
                }
                form.push('\n');
            }
        })
    }

    fn append_statement(
        &self,
        statement: &Statement,
        start: usize,
        blocks: &Blocks,
        form: &mut String,
    ) {
        let text = self.source.text;
        let head = &text[start..statement.opcode.start()];
        let mut flags: Vec<_> = head.rsplit('=').take(1).flat_map(str::split_whitespace).collect();
        flags.sort_unstable();
        form.extend(flags.into_iter().flat_map(|flag| [flag, " "]));

        // The operands that the lexer has understood are spelled anew. All other text stays.
        let mut parts: Vec<(Span, String)> = Vec::new();
        for token in &statement.operands {
            if let Token::Virtual(register) | Token::Physical(register) = token {
                let span = Span::new(register.start as usize, end_of(text, register));
                parts.push((span, self.register_form(statement, register)));
            }
        }
        for digits in &statement.blocks {
            let end = Cursor::new(text, Span::new(digits.end(), statement.end)).identifier().end();
            let index = blocks.get(&number(text, digits.start()));
            parts.push((Span::new(digits.start(), end), format!("{index:?} ")));
        }
        let from = |mark: &str, value: Span, end: usize| {
            Span::new(text[..value.start()].rfind(mark).unwrap_or(value.start()), end)
        };
        let location = statement.location.map(|value| from("debug-location", value, value.end()));
        let memory = statement.memory.first().map(|first| from("::", *first, statement.end));
        let end = Some(Span::point(statement.end));
        let dropped = [statement.mmra, statement.instr_number, location, memory, end];
        parts.extend(dropped.into_iter().flatten().map(|span| (span, String::new())));
        parts.sort_by_key(|(span, _)| span.start());

        let mut done = statement.opcode.start();
        for (span, part) in parts {
            append_plain(&text[done..span.start().max(done)], form);
            form.push_str(&part);
            done = done.max(span.end());
        }
    }

    fn register_form(&self, statement: &Statement, register: &Register) -> String {
        let text = self.source.text;
        let name = match register.name.of(text) {
            name if name.starts_with('%') => return "% ".to_owned(),
            _ if self.wave32 && repair::is_narrowed_vcc(text, statement, register) => "$vcc",
            name => name,
        };
        let flags = register.flags
            & (OperandFlags::DEF
                | OperandFlags::IMPLICIT
                | OperandFlags::DEAD
                | OperandFlags::UNDEF);
        format!("{name}/{:x} ", flags.bits())
    }
}

/// The position in the layout of the block with each number.
type Blocks = FxHashMap<Option<u64>, usize>;

fn number(text: &str, from: usize) -> Option<u64> {
    Cursor::new(text, Span::new(from, text.len())).number()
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
/// Metadata numbers go, since llc gives them out afresh.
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
