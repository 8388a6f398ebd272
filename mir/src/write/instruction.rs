//! Writes an instruction: as it was read if nothing differs, or else token by token.

use std::io::{self, Write};

use wavesched_amdgpu::Opcode;
use wavesched_ir::{Form, Function, Inst, Operand, OperandFlags};

use crate::MirFunction;
use crate::function::InstText;
use crate::syntax::cursor::{Cursor, Span};
use crate::syntax::statement::{Register, Statement, Token, register_flag};
use crate::write::names::Names;
use crate::write::output::Output;
use crate::write::{added, invalid, repair, subreg_suffix};

/// The flags that an edit may change, in the order in which llc prints them.
const LIVENESS: [(OperandFlags, &str); 3] = [
    (OperandFlags::DEAD, "dead "),
    (OperandFlags::KILLED, "killed "),
    (OperandFlags::UNDEF, "undef "),
];

/// What becomes of one operand.
#[derive(Clone, Copy, Default)]
struct Change {
    set: OperandFlags,
    cleared: OperandFlags,
    /// A virtual operand, as edited and as read.
    register: Option<(Operand, Operand)>,
}

pub(super) struct InstWriter<'a> {
    parsed: &'a MirFunction<'a>,
    edited: &'a Function,
    text: &'a str,
    pub names: Names<'a>,
    statement: Statement,
    unsigned_offsets: bool,
    /// The last instruction written that the input has.
    last: Option<&'a InstText>,
    /// By operand tag.
    changes: Vec<Change>,
    /// The new text, which stands for the input up to `position`.
    line: String,
    position: usize,
}

impl<'a> InstWriter<'a> {
    pub fn new(parsed: &'a MirFunction<'a>, edited: &'a Function) -> Self {
        Self {
            parsed,
            edited,
            text: parsed.source.text,
            names: Names::new(parsed, edited),
            statement: Statement::default(),
            unsigned_offsets: wavesched_amdgpu::needs_unsigned_offsets(&parsed.function),
            last: None,
            changes: Vec::new(),
            line: String::new(),
            position: 0,
        }
    }

    #[inline]
    pub fn write(&mut self, inst: Inst, out: &mut Output<'_, impl Write>) -> io::Result<()> {
        let origin = self.edited.origin(inst);
        let Some(source) = self.parsed.insts.get(origin.index()) else {
            let above = self.last.or(self.parsed.insts.first());
            let above =
                above.ok_or_else(|| invalid("an empty function has gained an instruction"))?;
            above.lead(self.text).of(self.text).clone_into(&mut self.line);
            added::append(self.edited, inst, &mut self.names, &mut self.line)?;
            return out.put(&self.line);
        };
        self.last = Some(source);
        let (before, operands) = (&self.parsed.function, self.edited.operands(inst));
        let has_offset = self.unsigned_offsets
            && wavesched_amdgpu::Opcode::from_tag(self.edited.tag(inst)).name().starts_with("DS_");
        if inst == origin
            && !has_offset
            && !source.needs_repair
            && self.edited.form(inst) == Form::Original
            && operands == before.operands(inst)
            && self.edited.phys_operands(inst) == before.phys_operands(inst)
            && !operands.iter().any(|operand| self.names.needs_class(operand))
        {
            return out.copy(source.lines);
        }
        self.find_changes(inst, origin);
        self.rewrite(source, inst != origin, self.edited.form(inst))?;
        if has_offset {
            self.line = repair::with_unsigned_offsets(&self.line);
        }
        out.put(&self.line)
    }

    fn find_changes(&mut self, inst: Inst, origin: Inst) {
        let (before, after) = (&self.parsed.function, self.edited);
        let virtuals = (after.operands(inst).iter().zip(before.operands(origin)))
            .map(|(new, old)| (old.tag, new.flags, old.flags, Some((*new, *old))));
        let physicals = (after.phys_operands(inst).iter().zip(before.phys_operands(origin)))
            .map(|(new, old)| (old.tag, new.flags, old.flags, None));
        self.changes.clear();
        // The last tag marks an operand that the opcode implies and the text does not have.
        for (tag, new, old, register) in virtuals.chain(physicals).filter(|c| c.0 != u16::MAX) {
            let tag = usize::from(tag);
            self.changes.resize(self.changes.len().max(tag + 1), Change::default());
            self.changes[tag] = Change { set: new - old, cleared: old - new, register };
        }
    }

    /// Fills `line`. A copy leaves the comments and the instruction number to its origin.
    fn rewrite(&mut self, source: &InstText, is_copy: bool, form: Form) -> io::Result<()> {
        self.line.clear();
        self.position = source.lines.start();
        if is_copy {
            self.position = source.lead(self.text).start();
        }
        let mut statement = std::mem::take(&mut self.statement);
        let mut cursor = Cursor::new(self.text, source.code);
        let mut first_tag = 0;
        loop {
            statement.lex(&mut cursor).expect("the reader has lexed this text");
            for (tag, token) in (first_tag..).zip(&statement.operands) {
                if let Token::Virtual(register) | Token::Physical(register) = token {
                    self.register(&statement, register, tag)?;
                }
                // Instructions with other forms have one result, and the opcode follows it.
                if tag == 0 && form != Form::Original {
                    self.opcode(&statement, form)?;
                }
            }
            if let Form::Slice { first, .. } = form {
                self.slice_offset(&statement, first)?;
            }
            first_tag += statement.operands.len();
            self.drop_remarks(&statement, is_copy);
            if let Form::Slice { dwords, .. } = form {
                statement.memory.iter().for_each(|&access| self.slice_access(access, dwords));
            }
            cursor.eat(b"{");
            if cursor.is_done() || !cursor.next_member() {
                break;
            }
        }
        self.statement = statement;
        self.cut(Span::point(if is_copy { source.code.end() } else { source.lines.end() }));
        Ok(())
    }

    fn opcode(&mut self, statement: &Statement, form: Form) -> io::Result<()> {
        let opcode = Opcode::named(statement.opcode.bytes(self.text));
        let opcode = opcode.and_then(|opcode| opcode.in_form(form));
        self.cut(statement.opcode);
        self.line.push_str(opcode.ok_or_else(|| invalid("an opcode has no such form"))?.name());
        Ok(())
    }

    /// Moves the offset of a scalar load, which follows its base, on by `first` dwords.
    fn slice_offset(&mut self, statement: &Statement, first: u8) -> io::Result<()> {
        let [_, Token::Virtual(base), Token::Immediate(offset), ..] = statement.operands[..] else {
            return Err(invalid("a sliced load has no base and offset"));
        };
        let after_base = self.text[base.name.end()..].split_once(',').map_or("", |(_, rest)| rest);
        let start = self.text.len() - after_base.trim_ascii_start().len();
        let length = self.text[start..].bytes().take_while(u8::is_ascii_alphanumeric).count();
        self.cut(Span::new(start, start + length));
        self.line.push_str(&(offset + 4 * i64::from(first)).to_string());
        Ok(())
    }

    /// Keeps the flags and the address space of a memory operand, and gives it the slice's size.
    fn slice_access(&mut self, access: Span, dwords: u8) {
        let text = access.of(self.text);
        let Some(size) = text.find("load ") else { return };
        self.cut(Span::new(access.start() + size, access.end()));
        self.line.push_str(&format!("load (s{}), align 4", 32 * u32::from(dwords)));
        if let Some(space) = text.split(", ").find(|part| part.starts_with("addrspace ")) {
            self.line.extend([", ", space]);
        }
    }

    fn drop_remarks(&mut self, statement: &Statement, is_copy: bool) {
        let mut remarks = [statement.mmra, statement.instr_number.filter(|_| is_copy)];
        remarks.sort_by_key(|span| span.map(Span::start));
        for span in remarks.into_iter().flatten() {
            // After a first remark, which took the comma that the two share, the next one goes too.
            let shares_comma = span.start() < self.position;
            let takes_comma = shares_comma && self.text[span.end()..].starts_with(',');
            self.cut(Span::new(span.start(), span.end() + usize::from(takes_comma)));
        }
    }

    fn register(&mut self, statement: &Statement, token: &Register, tag: usize) -> io::Result<()> {
        let change = self.changes.get(tag).copied().unwrap_or_default();
        if LIVENESS.iter().any(|(flag, _)| (change.set | change.cleared).contains(*flag)) {
            self.flags(token, (token.flags | change.set) - change.cleared);
        }
        let Some((new, old)) = change.register else {
            if self.parsed.wave32 && repair::is_narrowed_vcc(self.text, statement, token) {
                self.cut(token.name);
                self.line.push_str("$vcc");
            }
            return Ok(());
        };
        if new.reg != old.reg {
            self.cut(token.name);
            self.names.append_name(new.reg, &mut self.line);
        }
        let part = |operand: Operand| (operand.lanes, operand.flags & OperandFlags::PARTIAL);
        if part(new) != part(old) {
            self.cut(Span::new(token.name.end(), token.subreg.end()));
            self.line.extend(subreg_suffix(&new)?);
        }
        if self.names.needs_class(&new) || (new.reg != old.reg && !token.class.is_empty()) {
            self.cut(Span::new(token.subreg.end(), token.class.end()));
            self.names.append_class(self.edited, new.reg, &mut self.line)?;
        }
        Ok(())
    }

    /// Writes the flags of `token` in llc's order, with the liveness flags of `wanted`.
    fn flags(&mut self, token: &Register, wanted: OperandFlags) {
        let span = Span::new(token.start as usize, token.name.start());
        self.cut(span);
        let words = span.of(self.text).split_ascii_whitespace();
        let leads = |word: &&str| matches!(*word, "implicit" | "implicit-def" | "def" | "internal");
        let trails = |word: &&str| {
            let flag = register_flag(word.as_bytes());
            !leads(word)
                && flag.is_some_and(|flag| LIVENESS.iter().all(|(other, _)| flag != *other))
        };
        self.line.extend(words.clone().filter(leads).flat_map(|word| [word, " "]));
        self.line.extend(LIVENESS.iter().filter(|(flag, _)| wanted.contains(*flag)).map(|f| f.1));
        self.line.extend(words.filter(trails).flat_map(|word| [word, " "]));
    }

    /// Copies the input up to `span`, and passes over that.
    fn cut(&mut self, span: Span) {
        self.line.push_str(&self.text[self.position..span.start().max(self.position)]);
        self.position = self.position.max(span.end());
    }
}
