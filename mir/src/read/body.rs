//! Walks the lines of a function's body: blocks, their successors, instructions and bundles.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use wavesched_amdgpu::{Class, Lowering};
use wavesched_ir::{Block, BuildError, MAX_INSTRUCTIONS};

use crate::error::{Cause, Fault};
use crate::function::{BlockText, InstText, MirFunction};
use crate::read::instruction::Instructions;
use crate::read::registers::Registers;
use crate::read::target::Target;
use crate::source::Source;
use crate::syntax::cursor::{Cursor, Span};
use crate::syntax::document::Document;
use crate::syntax::statement::{Statement, Token};
use crate::write::repair;

/// How the opcodes of jumps, returns and tail calls start.
const NO_FALL_THROUGH: [&str; 9] = [
    "S_BRANCH",
    "S_ENDPGM",
    "S_SETPC_B64",
    "S_ADD_PC_I64",
    "S_CODE_END",
    "SI_RETURN",
    "SI_TCRETURN",
    "SI_CS_CHAIN_TC",
    "SI_WHOLE_WAVE_FUNC_RETURN",
];

pub(super) fn read<'a>(
    source: &Arc<Source<'a>>,
    document: &Document<'a>,
    target: Target<'a>,
) -> Result<MirFunction<'a>, Fault> {
    read_with_classes(source, document, target, Vec::new())
}

/// llc spells the class of every result. Where people have not, a first reading finds `classes`.
fn read_with_classes<'a>(
    source: &Arc<Source<'a>>,
    document: &Document<'a>,
    target: Target<'a>,
    classes: Vec<Class>,
) -> Result<MirFunction<'a>, Fault> {
    let is_first_reading = classes.is_empty();
    let text = source.text;
    let span = document.body.unwrap_or_default();
    let expected = memchr::memchr_iter(b'\n', span.bytes(text)).count().min(MAX_INSTRUCTIONS);
    let mut lowering = Lowering::new(&target.gpu, &target.kernel);
    lowering.reserve(expected);
    let registers = Registers::new(text, document, expected);
    let mut body = Body {
        text,
        wave32: target.gpu.wave_size() == 32,
        instructions: Instructions::new(
            source,
            target.ir,
            document.printed,
            lowering,
            registers,
            classes,
        ),
        statement: Statement::default(),
        insts: Vec::with_capacity(expected),
        blocks: Vec::new(),
        block_numbers: FxHashMap::default(),
        edges: Vec::new(),
        branches: Vec::new(),
        successors_given: false,
        last_opcode: Span::default(),
        in_header: false,
    };
    body.lines(Cursor::new(text, span))?;
    body.check_stage(document)?;
    body.connect_blocks(document)?;

    let Body { instructions, insts, blocks, wave32, .. } = body;
    let Instructions {
        mut lowering,
        registers,
        mut unknown_opcodes,
        unclassed,
        lowered_unclassed,
        ..
    } = instructions;
    if !unclassed.is_empty() {
        let classes = registers.classes()?;
        if lowered_unclassed && is_first_reading {
            return read_with_classes(source, document, target, classes);
        }
        for reg in unclassed {
            lowering.set_class(reg, classes[reg.index()]);
        }
    }
    let function = lowering.finish_as_is().map_err(|error| match error {
        BuildError::NoSuchLanes { inst, reg, .. } => {
            let name = registers.regs[reg.index()].name.of(text);
            let message = format!("this names a part that register `{name}` does not have");
            Cause::Malformed(message).at(insts[inst.index()].code)
        }
        error => Cause::Malformed(error.to_string()).at(Span::locate(text, document.name)),
    })?;
    unknown_opcodes.sort_unstable();
    unknown_opcodes.dedup();
    Ok(MirFunction {
        source: Arc::clone(source),
        name: document.symbol(),
        gpu: target.gpu,
        kernel: target.kernel,
        ir: target.ir,
        document: *document,
        function,
        registers,
        insts,
        blocks,
        unknown_opcodes,
        occupancy: target.occupancy,
        wave32,
    })
}

struct Body<'a> {
    text: &'a str,
    wave32: bool,
    instructions: Instructions<'a>,
    statement: Statement,
    insts: Vec<InstText>,
    blocks: Vec<BlockText>,
    block_numbers: FxHashMap<u64, Block>,
    /// Each mention of a block's number, and the block whose successor that makes it.
    edges: Vec<(Option<Block>, Span)>,
    /// Each conditional branch: its block, and the number of the one that it names.
    branches: Vec<(Block, Span)>,
    /// Whether the open block has a `successors:` line. Otherwise its instructions tell.
    successors_given: bool,
    /// The last opcode of the open block, debug instructions aside.
    last_opcode: Span,
    /// Whether the open block has no instruction yet.
    in_header: bool,
}

impl Body<'_> {
    fn lines(&mut self, mut cursor: Cursor<'_>) -> Result<(), Fault> {
        // The line break before the first comment since the last line of code.
        let mut comments = None;
        while !cursor.is_done() {
            let line_break = cursor.at;
            if !cursor.eat(b"\n    ") {
                cursor.take_while(|byte| byte == b'\r');
                if !cursor.eat(b"\n") && !cursor.is_done() {
                    return Err(cursor.expected("the end of the line"));
                }
            }
            match cursor.blanks() {
                b'\n' | b'\r' => continue,
                b';' => {
                    comments.get_or_insert(line_break);
                    cursor.skip_line();
                    continue;
                }
                b'b' if cursor.rest().starts_with(b"bb.") => self.block(&mut cursor)?,
                _ if self.blocks.is_empty() => {
                    return Err(cursor.expected("a block, as in `bb.0:`"));
                }
                b's' if self.in_header && cursor.eat(b"successors") => {
                    self.successors(&mut cursor)?
                }
                b'l' if self.in_header && cursor.eat(b"liveins") => cursor.skip_line(),
                _ => self.instruction(&mut cursor, comments.unwrap_or(line_break))?,
            }
            comments = None;
            end_line(&mut cursor);
            if let Some(block) = self.blocks.last_mut().filter(|_| self.in_header) {
                block.insts = Span::point(cursor.at);
            }
        }
        Ok(())
    }

    fn block(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Fault> {
        let start = cursor.at;
        cursor.eat(b"bb.");
        let number = cursor.number().ok_or_else(|| cursor.expected("the block's number"))?;
        cursor.identifier();
        let label = cursor.since(start);
        cursor.skip_to(b":;")?;
        if !cursor.eat(b":") {
            return Err(cursor.expected("`:` after the block's name"));
        }
        let block = self.instructions.lowering.block();
        if self.block_numbers.insert(number, block).is_some() {
            return Err(Cause::Malformed(format!("there are two blocks `bb.{number}`")).at(label));
        }
        if block.index() > 0 && !self.successors_given && self.falls_through() {
            self.instructions.lowering.edge(Block::new(block.index() - 1), block);
        }
        self.blocks.push(BlockText { label, insts: Span::point(cursor.at) });
        (self.successors_given, self.last_opcode, self.in_header) = (false, Span::default(), true);
        Ok(())
    }

    fn open_block(&self) -> Block {
        Block::new(self.blocks.len() - 1)
    }

    /// Whether control may pass the end of the open block.
    fn falls_through(&self) -> bool {
        !NO_FALL_THROUGH.iter().any(|prefix| self.last_opcode.of(self.text).starts_with(prefix))
    }

    fn successors(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Fault> {
        self.successors_given = true;
        cursor.blanks();
        if !cursor.eat(b":") {
            return Err(cursor.expected("`:`"));
        }
        while !matches!(cursor.blanks(), b'\n' | b'\r' | b';') {
            if !cursor.eat(b"%bb.") {
                return Err(cursor.expected("a block, as in `%bb.1`"));
            }
            let number = cursor.take_while(|byte| byte.is_ascii_digit());
            self.edges.push((Some(self.open_block()), number));
            cursor.skip_to(b",;%")?;
            cursor.eat(b",");
        }
        Ok(())
    }

    /// Reads an instruction or a bundle, whose comments start with the line break at `lead`.
    #[inline]
    fn instruction(&mut self, cursor: &mut Cursor<'_>, lead: usize) -> Result<(), Fault> {
        let start = cursor.at;
        if self.insts.len() == MAX_INSTRUCTIONS {
            return Err(Cause::FunctionTooLarge.at(Span::point(start)));
        }
        let mut needs_repair = self.statement(cursor)?;
        let mut end = self.statement.end;
        if cursor.peek() == b'{' {
            let brace = Span::new(cursor.at, cursor.at + 1);
            cursor.at += 1;
            while cursor.next_member() {
                if cursor.is_done() || cursor.rest().starts_with(b"bb.") {
                    return Err(Cause::Expected("a `}` to end this bundle").at(brace));
                }
                needs_repair |= self.statement(cursor)?;
            }
            end = cursor.at;
        }
        self.instructions.push();
        end_line(cursor);

        // Blank lines above a block's first instruction stay. Others go with the next instruction.
        let open = self.open_block();
        let block = &mut self.blocks[open.index()].insts;
        let first = std::mem::take(&mut self.in_header);
        let lines = Span::new(if first { lead } else { block.end() }, cursor.at);
        *block = Span::new(if first { lead } else { block.start() }, cursor.at);
        self.insts.push(InstText { lines, code: Span::new(start, end), needs_repair });
        Ok(())
    }

    /// Returns whether llc could not read the statement back as it stands.
    #[inline]
    fn statement(&mut self, cursor: &mut Cursor<'_>) -> Result<bool, Fault> {
        self.statement.lex(cursor)?;
        self.instructions.add(&self.statement)?;
        if !self.statement.opcode.bytes(self.text).starts_with(b"DBG_") {
            self.last_opcode = self.statement.opcode;
        }
        for &number in &self.statement.blocks {
            self.edges.push(((!self.successors_given).then(|| self.open_block()), number));
            if self.statement.opcode.bytes(self.text).starts_with(b"S_CBRANCH") {
                self.branches.push((self.open_block(), number));
            }
        }
        let is_narrowed = |token: &Token| matches!(token, Token::Physical(register) if repair::is_narrowed_vcc(self.text, &self.statement, register));
        Ok(self.statement.mmra.is_some()
            || (self.wave32 && self.statement.operands.iter().any(is_narrowed)))
    }

    /// Refuses what llc printed too early, or did not finish printing.
    fn check_stage(&self, document: &Document<'_>) -> Result<(), Fault> {
        let finished = !self.falls_through() && self.text.ends_with('\n');
        if document.open && document.printed && !finished {
            return Err(Cause::CutOff.at(Span::point(self.text.len())));
        }
        match document.before_phi_lowering {
            Some(field) if document.printed => {
                Err(Cause::TooEarly("noPhis: false".into()).at(field))
            }
            _ => Ok(()),
        }
    }

    fn connect_blocks(&mut self, document: &Document<'_>) -> Result<(), Fault> {
        for &(from, number) in &self.edges {
            let to = Cursor::new(self.text, number).number();
            let Some(&to) = to.and_then(|to| self.block_numbers.get(&to)) else {
                if document.open && document.printed {
                    return Err(Cause::CutOff.at(Span::point(self.text.len())));
                }
                let message = format!("the function has no block `bb.{}`", number.of(self.text));
                return Err(Cause::Malformed(message).at(number));
            };
            if let Some(from) = from {
                self.instructions.lowering.edge(from, to);
            }
        }
        for &(from, number) in &self.branches {
            let taken = Cursor::new(self.text, number).number().expect("it is among the edges");
            self.instructions.lowering.branch(from, self.block_numbers[&taken]);
        }
        Ok(())
    }
}

/// Steps over any blanks and comment after the code of a line.
#[inline]
fn end_line(cursor: &mut Cursor<'_>) {
    if cursor.blanks() == b';' {
        cursor.skip_line();
    }
}
