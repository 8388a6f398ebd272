//! The instructions of an extracted region.

use rustc_hash::{FxHashMap, FxHashSet};
use wavesched_amdgpu::{Class, SubReg};
use wavesched_ir::{Inst, Lanes, Operand, OperandFlags, Reg};

use super::symbols::Symbols;
use crate::MirFunction;
use crate::syntax::cursor::{Cursor, Span};
use crate::syntax::statement::{Register, Statement, Token};
use crate::write::repair;

const OPERANDS_PER_LINE: usize = 4;

pub(super) struct Code<'a> {
    parsed: &'a MirFunction<'a>,
    /// The lines so far.
    pub text: String,
    pub symbols: Symbols<'a>,
    /// The physical registers that are read before they are written.
    pub physical_inputs: Vec<&'a str>,
    physical_seen: FxHashSet<&'a str>,
    written: FxHashSet<Reg>,
    spelled: FxHashSet<Reg>,
    /// The present name of each register that has had more than one life.
    renamed: FxHashMap<Reg, String>,
    unused_numbers: std::vec::IntoIter<u32>,
}

impl<'a> Code<'a> {
    pub fn new(parsed: &'a MirFunction<'a>) -> Self {
        Self {
            parsed,
            text: String::new(),
            symbols: Symbols::new(parsed),
            physical_inputs: Vec::new(),
            physical_seen: ["$noreg", "_", "$exec", "$mode"].into_iter().collect(),
            written: FxHashSet::default(),
            spelled: FxHashSet::default(),
            renamed: FxHashMap::default(),
            unused_numbers: parsed
                .registers
                .unused_numbers(parsed.function.operand_count())
                .into_iter(),
        }
    }

    /// Writes or reads exactly the lanes of `live`, by instructions that belong to no region.
    pub fn boundary(&mut self, live: &[(Reg, Lanes)], writes: bool) {
        let mut operands = Vec::new();
        for &(reg, lanes) in live {
            let (name, class) = (self.name(reg).to_owned(), self.class(reg));
            let is_whole = lanes == class.reg_class().lanes;
            for part in if is_whole { vec![SubReg::WHOLE] } else { class.cover(lanes) } {
                let (dot, part) = (if is_whole { "" } else { "." }, part.name());
                let undef =
                    if writes && self.written.insert(reg) && !is_whole { "undef " } else { "" };
                let flag = if writes { "implicit-def" } else { "implicit" };
                let class = self.spell(reg);
                operands.push(format!(", {flag} {undef}{name}{dot}{part}{class}"));
            }
        }
        for line in operands.chunks(OPERANDS_PER_LINE) {
            self.text.extend(["    SCHED_BARRIER 0", &line.concat(), "\n"]);
        }
    }

    /// Copies an instruction or a bundle.
    pub fn instruction(&mut self, inst: Inst) {
        let parsed = self.parsed;
        let operands = parsed.function.operands(inst);
        self.rename_new_lives(operands);
        let regs: FxHashMap<usize, Reg> =
            operands.iter().map(|operand| (operand.tag.into(), operand.reg)).collect();
        let mut cursor = Cursor::new(parsed.source.text, parsed.insts[inst.index()].code);
        let (mut statement, mut first_tag, mut in_bundle) = (Statement::default(), 0, false);
        loop {
            let start = cursor.at;
            statement.lex(&mut cursor).expect("the reader has lexed this text");
            if !statement.opcode.of(parsed.source.text).starts_with("DBG_") {
                self.text.push_str(if in_bundle { "      " } else { "    " });
                self.statement(&statement, start, |tag| regs.get(&(first_tag + tag)).copied());
                let opens = cursor.eat(b"{");
                self.text.push_str(if opens { " {\n" } else { "\n" });
                in_bundle |= opens;
            }
            first_tag += statement.operands.len();
            if cursor.is_done() || !cursor.next_member() {
                break;
            }
        }
        self.text.push_str(if in_bundle { "    }\n" } else { "" });
        self.written.extend(operands.iter().filter(|def| def.is_def()).map(|def| def.reg));
    }

    /// LLVM wants a register's live range in one piece. Without the loop or branch around the region,
    /// a write that needs nothing of the old value starts a second piece.
    fn rename_new_lives(&mut self, operands: &[Operand]) {
        let keeps_old = |operand: &&Operand| operand.is_read() || is_update(operand.flags);
        let kept: FxHashSet<Reg> = operands.iter().filter(keeps_old).map(|each| each.reg).collect();
        for def in operands.iter().filter(|def| def.is_def() && !kept.contains(&def.reg)) {
            if self.written.remove(&def.reg) {
                let number = self.unused_numbers.next().expect("there is one for each operand");
                self.renamed.insert(def.reg, format!("%{number}"));
                self.spelled.remove(&def.reg);
            }
        }
    }

    fn name(&self, reg: Reg) -> &str {
        self.renamed.get(&reg).map_or(self.parsed.reg_name(reg), String::as_str)
    }

    fn statement(
        &mut self,
        statement: &Statement,
        start: usize,
        reg: impl Fn(usize) -> Option<Reg>,
    ) {
        let text = self.parsed.source.text;
        let (mut position, mut physical) = (start, Vec::new());
        for (tag, token) in statement.operands.iter().enumerate() {
            let (Token::Virtual(register) | Token::Physical(register)) = token else { continue };
            self.symbols.copy(&text[position..register.name.start()], &mut self.text);
            position = register.class.end();
            if let Some(reg) = reg(tag) {
                self.virtual_operand(register, reg);
            } else {
                let is_vcc =
                    self.parsed.wave32 && repair::is_narrowed_vcc(text, statement, register);
                let name = if is_vcc { "$vcc" } else { register.name.of(text) };
                self.text.extend([name, &text[register.name.end()..position]]);
                physical.push((register.flags, name));
            }
        }
        physical.sort_by_key(|(flags, _)| flags.is_def());
        for (flags, name) in physical {
            if (flags.is_read() || flags.is_def()) && self.physical_seen.insert(name) {
                self.physical_inputs.extend(flags.is_read().then_some(name));
            }
        }

        // Remarks follow the last operand, and none of these has a meaning here.
        let keyword = |value: Span, word: &str| text[..value.start()].rfind(word);
        let ends = [
            statement.mmra.map(Span::start),
            statement.instr_number.map(Span::start),
            statement.location.and_then(|value| keyword(value, "debug-location")),
            statement.memory.first().and_then(|&first| keyword(first, "::")),
        ];
        let end = ends.into_iter().flatten().fold(statement.end, usize::min).max(position);
        self.symbols.copy(text[position..end].trim_end_matches([' ', '\t', ',']), &mut self.text);
        for (index, &operand) in statement.memory.iter().enumerate() {
            self.text.push_str(if index == 0 { " :: (" } else { ", (" });
            self.symbols.copy_memory_operand(operand, &mut self.text);
            self.text.push(')');
        }
    }

    fn virtual_operand(&mut self, register: &Register, reg: Reg) {
        let (text, mut flags) = (self.parsed.source.text, register.flags);
        flags.set(OperandFlags::PARTIAL, !register.subreg.is_empty());
        let is_unwritten = (flags.is_read() || is_update(flags)) && !self.written.contains(&reg);
        let (name, class) = (self.name(reg).to_owned(), self.spell(reg));
        let suffixes = &text[register.name.end()..register.class.end()];
        let class = if register.class.is_empty() { &class } else { "" };
        self.text.extend([if is_unwritten { "undef " } else { "" }, &name, suffixes, class]);
    }

    /// The suffix that names the class of `reg`, unless an earlier mention has it.
    fn spell(&mut self, reg: Reg) -> String {
        let class = self.class(reg).name();
        if self.spelled.insert(reg) { format!(":{class}") } else { String::new() }
    }

    fn class(&self, reg: Reg) -> Class {
        Class::of(self.parsed.function.class(reg)).expect("the reader gave it a MIR class")
    }
}

/// Whether an operand writes a part and keeps the rest. To LLVM that reads the register.
fn is_update(flags: OperandFlags) -> bool {
    flags.contains(OperandFlags::DEF | OperandFlags::PARTIAL)
        && !flags.contains(OperandFlags::UNDEF)
}
