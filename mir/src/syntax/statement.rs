//! Lexes one instruction. The reader and the writer both see a line through this.

use wavesched_ir::OperandFlags;

use crate::error::{Cause, Fault};
use crate::syntax::cursor::{Cursor, Span};

/// A register operand: `flags %name.subreg:class`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Register {
    /// Where the flags start, or the name if there are none.
    pub start: u32,
    pub flags: OperandFlags,
    /// With its `%` or `$`.
    pub name: Span,
    /// The value of a name that is a short number, so that it need not be read twice.
    pub number: Option<u32>,
    /// Without the dot. If there is none, the empty span where it would go.
    pub subreg: Span,
    /// Without the colon. If there is none, the empty span where it would go.
    pub class: Span,
}

/// One operand.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Token {
    Virtual(Register),
    Physical(Register),
    Immediate(i64),

    /// Fixed slots are negative.
    StackSlot(i32),
    RegisterMask,
    /// An external symbol or an assembly template, with any quotes, or the named counts of a wait.
    Symbol(Span),
    Other,
}

/// An instruction. It is reused from line to line, so lexing does not allocate.
#[derive(Default, Debug)]
pub(crate) struct Statement {
    pub opcode: Span,
    pub no_fp_except: bool,
    /// In LLVM's order, results first.
    pub operands: Vec<Token>,
    /// The number of each block among them.
    pub blocks: Vec<Span>,
    /// `mmra !N`, with the comma that goes when it goes.
    pub mmra: Option<Span>,
    /// `debug-instr-number N`, with the comma that goes when it goes.
    pub instr_number: Option<Span>,
    /// The value of `debug-location`.
    pub location: Option<Span>,
    /// What stands within the parentheses of each memory operand.
    pub memory: Vec<Span>,
    /// Where its last token ends.
    pub end: usize,
}

impl Statement {
    /// Reads the instruction at `cursor`, and stops at a line end, a comment or a brace.
    pub fn lex(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Fault> {
        on_copy(
            cursor,
            #[inline(always)]
            |cursor| self.parts(cursor),
        )
    }

    #[inline(always)]
    fn parts(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Fault> {
        self.operands.clear();
        self.blocks.clear();
        self.memory.clear();
        (self.mmra, self.instr_number, self.location) = (None, None, None);
        self.results(cursor)?;
        self.opcode(cursor)?;
        self.end = cursor.at;
        let mut next = cursor.blanks();
        while !ends_operands(next) {
            self.operand(cursor, next)?;
            self.end = cursor.at;
            if cursor.eat(b", ") {
                next = cursor.blanks();
                continue;
            }
            next = cursor.blanks();
            if next == b',' {
                cursor.at += 1;
                next = cursor.blanks();
            } else if !ends_operands(next) {
                return Err(cursor.expected("`,` before the next operand"));
            }
        }
        if next == b':' { self.memory_operands(cursor) } else { Ok(()) }
    }

    #[inline(always)]
    fn results(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Fault> {
        loop {
            let start = cursor.at;
            let flags = register_flags(cursor);
            if !matches!(cursor.peek(), b'%' | b'$' | b'_') {
                let none = cursor.at == start && self.operands.is_empty();
                return if none { Ok(()) } else { Err(cursor.expected("a register")) };
            }
            self.register(cursor, start, flags | OperandFlags::DEF)?;
            let next = cursor.blanks();
            if next != b',' && next != b'=' {
                return Err(cursor.expected("`=` after the results"));
            }
            cursor.at += 1;
            cursor.blanks();
            if next == b'=' {
                return Ok(());
            }
        }
    }

    /// Opcodes start with a capital, and the flags before them never do.
    #[inline(always)]
    fn opcode(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Fault> {
        let first = *cursor;
        self.no_fp_except = false;
        while cursor.peek().is_ascii_lowercase() {
            if cursor.eat(b"nofpexcept ") {
                self.no_fp_except = true;
            } else {
                let flag = cursor.identifier();
                self.no_fp_except |= cursor.slice(flag) == b"nofpexcept";
            }
            cursor.blanks();
        }
        if !cursor.peek().is_ascii_uppercase() {
            return Err(first.expected("an opcode, such as `V_MOV_B32_e32`"));
        }
        self.opcode = cursor.identifier();
        Ok(())
    }

    #[inline(always)]
    fn operand(&mut self, cursor: &mut Cursor<'_>, first: u8) -> Result<(), Fault> {
        let start = cursor.at;
        let flags = match first {
            b'0'..=b'9' | b'-' => return self.immediate(cursor),
            b'%' if is_reference(&cursor.rest()[1..]) => {
                return on_copy(cursor, |cursor| self.reference(cursor));
            }
            b'%' | b'$' => OperandFlags::empty(),
            b'i' if self.common_implicit(cursor) => return Ok(()),
            _ => {
                let flags = register_flags(cursor);
                let lone_underscore = || { *cursor }.identifier() == Span::new(start, start + 1);
                if cursor.at == start && !(first == b'_' && lone_underscore()) {
                    return on_copy(cursor, |cursor| self.other(cursor));
                }
                flags
            }
        };
        self.register(cursor, start, flags)
    }

    /// A short way through the two operands that most instructions end with.
    #[inline(always)]
    fn common_implicit(&mut self, cursor: &mut Cursor<'_>) -> bool {
        let start = cursor.at;
        let Some([text @ .., b',' | b'\n']) = cursor.ahead::<15>() else {
            return false;
        };
        if text != b"implicit $exec" && text != b"implicit $mode" {
            return false;
        }
        cursor.at += text.len();
        let (name, none) = (cursor.since(start + "implicit ".len()), Span::point(cursor.at));
        let (start, flags) = (start as u32, OperandFlags::IMPLICIT);
        self.operands.push(Token::Physical(Register {
            start,
            flags,
            name,
            number: None,
            subreg: none,
            class: none,
        }));
        true
    }

    #[inline(always)]
    fn immediate(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Fault> {
        let negative = cursor.eat(b"-");
        let value = cursor.number().ok_or_else(|| cursor.expected("a number"))? as i64;
        self.operands.push(Token::Immediate(if negative { value.wrapping_neg() } else { value }));
        Ok(())
    }

    #[inline(always)]
    fn register(
        &mut self,
        cursor: &mut Cursor<'_>,
        start: usize,
        mut flags: OperandFlags,
    ) -> Result<(), Fault> {
        let (sigil, name_start) = (cursor.peek(), cursor.at);
        if !matches!(sigil, b'%' | b'$' | b'_') {
            return Err(cursor.expected("a register"));
        }
        cursor.at += 1;
        let number = cursor.numbered_name();
        if cursor.at == name_start + 1 && sigil != b'_' {
            return Err(cursor.expected("a register's name"));
        }
        let name = cursor.since(name_start);
        let none = Span::point(cursor.at);
        let (mut subreg, mut class) = (none, none);
        if cursor.peek() != b',' {
            subreg = suffix(cursor, b'.', "a sub-register")?;
            class = if cursor.ahead() == Some(b"::") {
                Span::point(cursor.at)
            } else {
                suffix(cursor, b':', "a register class")?
            };
            if cursor.eat(b"(") || cursor.eat(b" (") {
                flags.set(OperandFlags::TIED, cursor.eat(b"tied-def"));
                cursor.close_group()?;
            }
        }
        let register = Register { start: start as u32, flags, name, number, subreg, class };
        self.operands.push(match sigil {
            b'%' => Token::Virtual(register),
            _ => Token::Physical(register),
        });
        Ok(())
    }

    /// An operand that starts with `%` and is no register.
    fn reference(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Fault> {
        let token = if cursor.eat(b"%bb.") {
            self.blocks.push(cursor.take_while(|byte| byte.is_ascii_digit()));
            Token::Other
        } else if cursor.eat(b"%stack.") {
            Token::StackSlot(cursor.number().unwrap_or(0) as i32)
        } else if cursor.eat(b"%fixed-stack.") {
            Token::StackSlot(!(cursor.number().unwrap_or(0) as i32))
        } else {
            Token::Other
        };
        self.operands.push(token);
        skip_operand(cursor)
    }

    /// The rarer operands, and the remarks that follow the last one.
    fn other(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Fault> {
        let start = cursor.at;
        if cursor.eat(b"target-flags(") {
            cursor.close_group()?;
            if matches!(cursor.blanks(), b'0'..=b'9' | b'-') {
                return self.immediate(cursor);
            }
        }
        let first = cursor.peek();
        let word = cursor.identifier();
        let mut value = *cursor;
        value.blanks();
        skip_operand(cursor)?;
        // From LLVM 23 on, inline assembly has operands such as `regdef:VGPR_32` and `reguse tiedto:$0`.
        if ASM_OPERAND_KINDS.contains(&cursor.slice(word))
            && !cursor.rest().starts_with(b"::")
            && cursor.eat(b":")
        {
            skip_operand(cursor)?;
        }
        if cursor.at == start {
            return Err(cursor.expected("an operand"));
        }
        match cursor.slice(word) {
            b"debug-location" => self.location = Some(cursor.since(value.at.min(cursor.at))),
            b"debug-instr-number" => self.instr_number = Some(self.removable(cursor)),
            b"mmra" => self.mmra = Some(self.removable(cursor)),
            b"pcsections"
            | b"cfi-type"
            | b"pre-instr-symbol"
            | b"post-instr-symbol"
            | b"heap-alloc-marker"
            | b"deactivation-symbol" => {}
            word if word.starts_with(b"csr_") || word == b"CustomRegMask" => {
                self.operands.push(Token::RegisterMask);
            }
            word if word.starts_with(b"amdgpu_all") => self.operands.push(Token::RegisterMask),
            _ if first == b'.' => self.operands.push(Token::Symbol(cursor.since(start))),
            _ if first == b'&' => self.operands.push(Token::Symbol(cursor.since(word.end() + 1))),
            _ => {
                let extra_info = asm_extra_info(cursor.slice(cursor.since(start)));
                self.operands.push(extra_info.map_or(Token::Other, Token::Immediate));
            }
        }
        Ok(())
    }

    /// The item that ends at `cursor`, with the comma before it or, if it is the first, after it.
    fn removable(&self, cursor: &Cursor<'_>) -> Span {
        let mut after = *cursor;
        let first = self.end == self.opcode.end();
        let takes_comma = first && after.blanks() == b',';
        Span::new(self.end, if takes_comma { after.at + 1 } else { cursor.at })
    }

    #[inline(always)]
    fn memory_operands(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Fault> {
        if !cursor.eat(b"::") {
            return Err(cursor.expected("`::` before memory operands"));
        }
        loop {
            cursor.blanks();
            if !cursor.eat(b"(") {
                return Err(cursor.expected("a memory operand, such as `(load (s32))`"));
            }
            let start = cursor.at;
            cursor.close_group()?;
            self.memory.push(Span::new(start, cursor.at - 1));
            self.end = cursor.at;
            cursor.blanks();
            if !cursor.eat(b",") {
                return Ok(());
            }
        }
    }
}

const ASM_OPERAND_KINDS: [&[u8]; 7] =
    [b"regdef", b"regdef-ec", b"reguse", b"clobber", b"imm", b"mem", b"func"];

/// The bits of inline assembly's second operand, which LLVM 23 spells out.
fn asm_extra_info(words: &[u8]) -> Option<i64> {
    let bit = |word: &[u8]| match word {
        b"" | b"attdialect" => Some(0),
        b"sideeffect" => Some(1),
        b"alignstack" => Some(2),
        b"inteldialect" => Some(4),
        b"mayload" => Some(8),
        b"maystore" => Some(16),
        b"isconvergent" => Some(32),
        b"unwind" => Some(64),
        _ => None,
    };
    words.split(|&byte| byte == b' ').try_fold(0, |bits, word| Some(bits | bit(word)?))
}

/// Runs `step` on a copy. A cursor whose address no call takes can stay in registers.
#[inline(always)]
fn on_copy<'a>(
    cursor: &mut Cursor<'a>,
    step: impl FnOnce(&mut Cursor<'a>) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let mut copy = *cursor;
    step(&mut copy)?;
    cursor.at = copy.at;
    Ok(())
}

#[inline]
fn ends_operands(next: u8) -> bool {
    const ENDS: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0);
        while byte < table.len() {
            table[byte] = matches!(byte as u8, b'\n' | b'\r' | b';' | b':' | b'{' | b'}');
            byte += 1;
        }
        table
    };
    ENDS[usize::from(next)]
}

#[inline]
fn is_reference(name: &[u8]) -> bool {
    const PREFIXES: [&str; 8] =
        ["bb.", "stack.", "fixed-stack.", "subreg.", "const.", "jump-table.", "ir.", "ir-block."];
    name.first().is_some_and(u8::is_ascii_lowercase)
        && PREFIXES.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
}

#[inline(always)]
fn suffix(cursor: &mut Cursor<'_>, mark: u8, what: &'static str) -> Result<Span, Fault> {
    if !cursor.eat(&[mark]) {
        return Ok(Span::point(cursor.at));
    }
    if cursor.peek() == b' ' {
        cursor.blanks();
    }
    let word = cursor.name();
    if word.is_empty() { Err(Cause::Expected(what).at(word)) } else { Ok(word) }
}

/// Goes to the end of an operand whose parts do not matter.
fn skip_operand(cursor: &mut Cursor<'_>) -> Result<(), Fault> {
    let start = cursor.at;
    cursor.skip_to(b",;:{}")?;
    cursor.at = start + cursor.slice(cursor.since(start)).trim_ascii_end().len();
    Ok(())
}

/// What a word before a register says, if it is a register flag.
pub(crate) fn register_flag(word: &[u8]) -> Option<OperandFlags> {
    Some(match word {
        b"implicit" => OperandFlags::IMPLICIT,
        b"implicit-def" => OperandFlags::IMPLICIT | OperandFlags::DEF,
        b"def" => OperandFlags::DEF,
        b"dead" => OperandFlags::DEAD,
        b"killed" => OperandFlags::KILLED,
        b"undef" => OperandFlags::UNDEF,
        b"internal" => OperandFlags::INTERNAL,
        b"early-clobber" => OperandFlags::EARLY_CLOBBER,
        b"debug-use" => OperandFlags::DEBUG,
        b"renamable" => OperandFlags::empty(),
        _ => return None,
    })
}

#[inline(always)]
fn register_flags(cursor: &mut Cursor<'_>) -> OperandFlags {
    let mut flags = OperandFlags::empty();
    while cursor.peek().is_ascii_lowercase() {
        if cursor.eat(b"implicit ") {
            flags |= OperandFlags::IMPLICIT;
        } else {
            let mut ahead = *cursor;
            let word = ahead.identifier();
            let Some(flag) = register_flag(ahead.slice(word)) else { break };
            flags |= flag;
            *cursor = ahead;
        }
        cursor.blanks();
    }
    flags
}
