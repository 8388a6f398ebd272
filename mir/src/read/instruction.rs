//! Gives meaning to the tokens of an instruction, and hands it to the lowering.

use std::sync::Arc;

use smallvec::SmallVec;
use wavesched_amdgpu::{
    Arg, Class, Instruction, Lowering, MemoryOperand, Objects, Opcode, PhysReg, Pointer, Pointers,
    Scopes, SubReg, asm_statements,
};
use wavesched_ir::{Inst, Reg};

use crate::error::{Cause, Fault};
use crate::read::registers::{Registers, class_named};
use crate::source::Source;
use crate::syntax::cursor::{Cursor, Span};
use crate::syntax::ir_values::{IrFunction, IrValues};
use crate::syntax::statement::{Register, Statement, Token};
use crate::syntax::{ir_module, memory};

/// Tags are 16 bits wide, and the last is taken.
const MAX_OPERANDS: usize = u16::MAX as usize;

/// One instruction of a bundle, and where its operands end.
struct Member {
    opcode: Opcode,
    no_fp_except: bool,
    args_end: usize,
    memory_end: usize,
}

/// Gathers one instruction or bundle at a time.
pub(super) struct Instructions<'a> {
    text: &'a str,
    /// Whether llc wrote the text, so that a name we do not know is new and not mistyped.
    printed: bool,
    /// Whether references to metadata can be followed.
    trusts_numbers: bool,
    pub lowering: Lowering,
    pub registers: Registers<'a>,
    pub unknown_opcodes: Vec<&'a str>,
    /// The class of each register, if an earlier reading has found them.
    classes: Vec<Class>,
    /// The registers that were given a stand-in class, because their first mention has none.
    pub unclassed: Vec<Reg>,
    /// Whether a result had a stand-in class when it was lowered, which depends on its bank.
    pub lowered_unclassed: bool,
    values: IrValues<'a>,
    pointers: Pointers,
    source: Arc<Source<'a>>,
    /// Lists of scopes are references such as `!7`.
    objects: Objects<&'a str>,
    next: Inst,
    members: Vec<Member>,
    args: Vec<Arg>,
    memory: Vec<MemoryOperand>,
}

impl<'a> Instructions<'a> {
    pub fn new(
        source: &Arc<Source<'a>>,
        ir: IrFunction<'a>,
        printed: bool,
        lowering: Lowering,
        registers: Registers<'a>,
        classes: Vec<Class>,
    ) -> Self {
        Self {
            text: source.text,
            printed,
            trusts_numbers: !ir.has_stale_numbers,
            lowering,
            registers,
            unknown_opcodes: Vec::new(),
            classes,
            unclassed: Vec::new(),
            lowered_unclassed: false,
            values: IrValues::new(ir),
            pointers: Pointers::default(),
            source: Arc::clone(source),
            objects: Objects::default(),
            next: Inst::new(0),
            members: Vec::new(),
            args: Vec::new(),
            memory: Vec::new(),
        }
    }

    /// Adds `statement` to the instruction under way.
    #[inline]
    pub fn add(&mut self, statement: &Statement) -> Result<(), Fault> {
        let opcode = self.opcode(statement.opcode)?;
        if self.args.len() + statement.operands.len() > MAX_OPERANDS {
            let message = format!("an instruction may have at most {MAX_OPERANDS} operands");
            return Err(Cause::Malformed(message).at(statement.opcode));
        }
        for (index, token) in statement.operands.iter().enumerate() {
            let arg = match token {
                Token::Virtual(register) => self.virtual_register(register, index == 0)?,
                Token::Physical(register) => self.physical_register(register)?,
                Token::Immediate(value) => Arg::Immediate(*value),
                Token::StackSlot(slot) => Arg::FrameIndex(*slot),
                Token::RegisterMask => Arg::Clobbers,
                Token::Symbol(template)
                    if statement.opcode.of(self.text).starts_with("INLINEASM") =>
                {
                    let template = template.of(self.text).trim_matches('"');
                    Arg::Assembly(asm_statements(&ir_module::unescape(template.as_bytes())))
                }
                Token::Symbol(counts) if statement.opcode.of(self.text) == "S_WAITCNT" => {
                    Arg::Immediate(self.lowering.gpu().named_wait(counts.of(self.text)))
                }
                Token::Symbol(_) | Token::Other => Arg::Other,
            };
            self.args.push(arg);
        }
        if let Some(mmra) = statement.mmra.filter(|_| self.trusts_numbers) {
            self.args.extend(fence_tags(&self.source, mmra.of(self.text)));
        }
        for &span in &statement.memory {
            let (mut operand, names) = memory::parse(Cursor::new(self.text, span))?;
            if let Some(value) = names.value {
                let number = self.values.pointer(value.of(self.text));
                let mut define = |value| self.values.define(value, &self.source);
                operand.pointer = Pointer::Value(number);
                operand.origin = self.pointers.origin(number, operand.address_space, &mut define);
                operand.object =
                    names.alias_scope.filter(|_| self.trusts_numbers).and_then(|within| {
                        let scopes = Scopes {
                            within: within.of(self.text),
                            apart_from: names.noalias.map(|list| list.of(self.text)),
                            address_space: operand.address_space,
                        };
                        self.objects.of(number, scopes, |list| members_of(&self.source, list))
                    });
            }
            self.memory.push(operand);
        }
        self.members.push(Member {
            opcode,
            no_fp_except: statement.no_fp_except,
            args_end: self.args.len(),
            memory_end: self.memory.len(),
        });
        Ok(())
    }

    /// Ends the instruction under way, which is a bundle if it has several statements.
    #[inline]
    pub fn push(&mut self) {
        let (mut args_start, mut memory_start) = (0, 0);
        let mut instruction = |member: &Member| Instruction {
            opcode: member.opcode,
            no_fp_except: member.no_fp_except,
            args: &self.args[std::mem::replace(&mut args_start, member.args_end)..member.args_end],
            memory: &self.memory
                [std::mem::replace(&mut memory_start, member.memory_end)..member.memory_end],
        };
        let inst = match &self.members[..] {
            [only] => self.lowering.push(&instruction(only)),
            members => {
                let bundle: SmallVec<[_; 8]> = members.iter().map(instruction).collect();
                self.lowering.push_bundle(&bundle)
            }
        };
        self.next = Inst::new(inst.index() + 1);
        self.members.clear();
        self.args.clear();
        self.memory.clear();
    }

    #[inline]
    fn opcode(&mut self, name: Span) -> Result<Opcode, Fault> {
        match Opcode::named(name.bytes(self.text)) {
            Some(opcode) if !opcode.is_unlowered() => Ok(opcode),
            None if !name.of(self.text).starts_with("G_") => {
                self.unknown_opcodes.push(name.of(self.text));
                Ok(Opcode::UNKNOWN)
            }
            _ => Err(Cause::TooEarly(name.of(self.text).to_owned()).at(name)),
        }
    }

    #[inline]
    fn virtual_register(&mut self, register: &Register, is_first: bool) -> Result<Arg, Fault> {
        let class = match register.class {
            name if name.is_empty() => None,
            name => Some(class_named(self.text, name)?),
        };
        let (reg, is_new) = self.registers.mention(register);
        if is_new {
            let class = class.or(self.classes.get(reg.index()).copied()).unwrap_or_else(|| {
                self.unclassed.push(reg);
                Class::named("vgpr_32").expect("the tables have the commonest class")
            });
            self.lowering.reg(class);
        }
        if let Some(class) = class {
            self.note_class(reg, class, is_new, register)?;
        } else if is_first && register.flags.is_def() {
            self.lowered_unclassed |= self.registers.regs[reg.index()].spelled.is_none();
        }
        let subreg = match register.subreg {
            name if name.is_empty() => SubReg::WHOLE,
            name => SubReg::named(name.bytes(self.text))
                .ok_or_else(|| self.unknown("sub-register", name))?,
        };
        Ok(Arg::Virtual(reg, subreg, register.flags))
    }

    #[inline]
    fn note_class(
        &mut self,
        reg: Reg,
        class: Class,
        is_new: bool,
        register: &Register,
    ) -> Result<(), Fault> {
        match &mut self.registers.regs[reg.index()].spelled {
            Some((_, _, earlier)) if *earlier != class => {
                let (name, earlier) = (register.name.of(self.text), earlier.name());
                let message = format!("register `{name}` already has the class `{earlier}`");
                return Err(Cause::Malformed(message).at(register.class));
            }
            Some(_) => {}
            spelled @ None => {
                *spelled = Some((self.next, self.args.len() as u16, class));
                if !is_new {
                    self.lowering.set_class(reg, class);
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn physical_register(&self, register: &Register) -> Result<Arg, Fault> {
        let name = register.name.bytes(self.text).strip_prefix(b"$").unwrap_or(b"noreg");
        match PhysReg::named(name) {
            Some(reg) => Ok(Arg::Physical(reg, register.flags)),
            None if self.printed => Ok(Arg::Clobbers),
            None => Err(self.unknown("physical register", register.name)),
        }
    }

    #[cold]
    fn unknown(&self, kind: &'static str, name: Span) -> Fault {
        Cause::Unknown { kind, name: name.of(self.text).to_owned() }.at(name)
    }
}

fn members_of<'a>(
    source: &Source<'a>,
    list: &'a str,
) -> Option<impl Iterator<Item = &'a str> + Clone + use<'a>> {
    let members = source.node(list)?.trim_ascii().strip_prefix("!{")?.strip_suffix('}')?;
    Some(members.split(',').map(str::trim_ascii).filter(|scope| !scope.is_empty()))
}

/// What `mmra !7` says. The node is one tag, such as `!{!"amdgpu-as", !"local"}`, or a list of them.
fn fence_tags<'a>(source: &Source<'a>, mmra: &'a str) -> Vec<Arg> {
    let tag = |node: &'a str| {
        let mut parts = members_of(source, node)?;
        let mut part = || Some(parts.next()?.strip_prefix("!\"")?.strip_suffix('"')?.as_bytes());
        Arg::fence_tag(part()?, part()?)
    };
    let node = mmra.trim_matches([',', ' ', '\t']).trim_start_matches("mmra").trim_ascii_start();
    members_of(source, node).into_iter().flatten().chain([node]).filter_map(tag).collect()
}
