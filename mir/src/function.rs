//! A function that has been read, and the text that each of its parts came from.

use std::borrow::Cow;
use std::sync::Arc;

use wavesched_amdgpu::{Gpu, Kernel};
use wavesched_ir::{Block, Function, Inst, Reg};

use crate::read::registers::Registers;
use crate::source::{Source, SourceLocation};
use crate::syntax::cursor::{Cursor, Span, line_start};
use crate::syntax::document::Document;
use crate::syntax::ir_values::IrFunction;
use crate::syntax::statement::Statement;

#[derive(Clone, Copy, Debug)]
pub(crate) struct InstText {
    /// What moves with it: from the line break before its comments to the end of its last line.
    pub lines: Span,
    /// From its first token to its last.
    pub code: Span,
    /// Whether it holds something that llc prints and cannot read.
    pub needs_repair: bool,
}

impl InstText {
    /// The line break and the indentation before its first token.
    pub fn lead(&self, text: &str) -> Span {
        let above = &text[..line_start(text, self.code.start()) - 1];
        Span::new(above.strip_suffix('\r').unwrap_or(above).len(), self.code.start())
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct BlockText {
    pub label: Span,
    /// The `lines` of all its instructions, or the place for them.
    pub insts: Span,
}

/// One function of a [`Module`](crate::Module).
///
/// Its methods take the ids of [`function`](Self::function), and panic on others. For an id that
/// a pass has added to a clone, ask about its origin.
#[derive(Debug)]
pub struct MirFunction<'a> {
    pub(crate) source: Arc<Source<'a>>,
    pub(crate) name: Cow<'a, str>,
    pub(crate) gpu: Gpu,
    pub(crate) kernel: Kernel,
    pub(crate) ir: IrFunction<'a>,
    pub(crate) document: Document<'a>,
    pub(crate) function: Function,
    pub(crate) registers: Registers<'a>,
    pub(crate) insts: Vec<InstText>,
    pub(crate) blocks: Vec<BlockText>,
    pub(crate) unknown_opcodes: Vec<&'a str>,
    /// The value of the `occupancy` field.
    pub(crate) occupancy: Option<Span>,
    pub(crate) wave32: bool,
}

impl<'a> MirFunction<'a> {
    /// Its name, without quotes.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The GPU that it is for.
    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// Its attributes and other settings that bear on waves.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// Its code. Only the registers that the body mentions exist, in order of first mention.
    pub fn function(&self) -> &Function {
        &self.function
    }

    /// The text of `inst`, without indentation or a comment after it. A bundle has several lines.
    pub fn inst_text(&self, inst: Inst) -> &'a str {
        self.insts[inst.index()].code.of(self.source.text)
    }

    /// The line of the file on which `inst` starts, from 1.
    pub fn inst_line(&self, inst: Inst) -> usize {
        self.source.line(self.insts[inst.index()].code.start())
    }

    /// The opcode of `inst` as written. For a bundle, that of its header.
    pub fn opcode_name(&self, inst: Inst) -> &'a str {
        self.statement(inst).opcode.of(self.source.text)
    }

    /// Where the debug information says that `inst` comes from. For code that was inlined from a
    /// header, that is its call in the user's own file.
    pub fn source_location(&self, inst: Inst) -> Option<SourceLocation> {
        self.source.location(self.statement(inst).location?.of(self.source.text))
    }

    /// The name of `reg` as written, such as `%12` or `%sum`.
    pub fn reg_name(&self, reg: Reg) -> &'a str {
        self.registers.regs[reg.index()].name.of(self.source.text)
    }

    /// The number that llc gives `reg`: it counts first mentions, the `registers:` list first.
    pub fn reg_number(&self, reg: Reg) -> u32 {
        self.registers.number(reg)
    }

    /// The number that llc gives the first register that a pass adds.
    pub fn next_reg_number(&self) -> u32 {
        self.registers.numbers().1
    }

    /// The label of `block` as written, such as `bb.2` or `bb.0.entry`.
    pub fn block_label(&self, block: Block) -> &'a str {
        self.blocks[block.index()].label.of(self.source.text)
    }

    /// The opcodes that our tables lack, sorted. Nothing moves across their instructions.
    pub fn unknown_opcodes(&self) -> &[&'a str] {
        &self.unknown_opcodes
    }

    pub(crate) fn statement(&self, inst: Inst) -> Statement {
        let mut statement = Statement::default();
        let mut cursor = Cursor::new(self.source.text, self.insts[inst.index()].code);
        statement.lex(&mut cursor).expect("the reader has lexed this text");
        statement
    }
}
