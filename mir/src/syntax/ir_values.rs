//! Numbers the IR values that memory operands name, and reads their definitions on demand.
//!
//! Whatever is not written as LLVM prints it, one instruction to a line, is opaque.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use wavesched_amdgpu::{Bitwise, Definition, Index};

use crate::source::Source;
use crate::syntax::ir_types::{Types, fields, split_last_word};

/// The text of a function in the IR module.
#[derive(Clone, Copy, Default, Debug)]
pub(crate) struct IrFunction<'a> {
    /// From the bracket before its parameters to the end of that line.
    pub signature: &'a str,
    pub body: &'a str,
    /// Whether llc printed its machine code before it had compiled a function that stands above it.
    /// That may renumber all later metadata, so a number in the code may now mean another node.
    pub has_stale_numbers: bool,
}

#[derive(Clone, Copy)]
enum Text<'a> {
    Parameter(&'a str),
    Instruction(&'a str),
    /// A global, or a constant expression.
    Constant(&'a str),
    Missing,
}

pub(crate) struct IrValues<'a> {
    /// Until the first value is asked for.
    unread: Option<IrFunction<'a>>,
    texts: Vec<Text<'a>>,
    /// Values such as `%7`, by that number.
    numbered: Vec<Option<u32>>,
    /// By the name after the `%`.
    named: FxHashMap<&'a str, u32>,
    constants: FxHashMap<&'a str, u32>,
    types: Types<'a>,
}

impl<'a> IrValues<'a> {
    pub fn new(function: IrFunction<'a>) -> Self {
        let (texts, numbered, named, constants, types) = Default::default();
        Self { unread: Some(function), texts, numbered, named, constants, types }
    }

    /// The number of a memory operand's `%ir.name`, `@global` or constant in backticks.
    pub fn pointer(&mut self, text: &'a str) -> u32 {
        if let Some(function) = self.unread.take() {
            self.read(function);
        }
        if let Some(name) = text.strip_prefix("%ir.") {
            return self.local(name);
        }
        let constant = text.trim_matches('`');
        self.constant(pointer_operand(constant).unwrap_or(constant))
    }

    fn read(&mut self, function: IrFunction<'a>) {
        let mut in_sequence = true;
        let parameters = fields(function.signature.strip_prefix('(').unwrap_or_default());
        for parameter in parameters {
            match split_last_word(parameter).and_then(|(_, name)| name.strip_prefix('%')) {
                Some(name) => in_sequence &= self.declare(name, Text::Parameter(parameter)),
                None => self.numbered.push(None),
            }
        }
        let mut lines = lines(function.body).filter(|line| !line.starts_with(';')).peekable();
        if lines.peek().and_then(|first| label(first)).is_none() {
            self.numbered.push(None);
        }
        while let Some(line) = lines.next() {
            if let Some((name, rest)) = line.strip_prefix('%').and_then(result) {
                let continues = lines.peek().is_some_and(|next| next.starts_with(','));
                let text = if continues { Text::Missing } else { Text::Instruction(rest) };
                in_sequence &= self.declare(name, text);
            } else if line.starts_with(|first: char| first.is_ascii_digit()) {
                in_sequence &= label(line).is_some_and(|name| self.declare(name, Text::Missing));
            }
        }
        // MIR counts unnamed values without the gaps that IR may leave.
        if !in_sequence {
            self.numbered.clear();
        }
    }

    /// Returns whether `name` is no number, or the next one.
    fn declare(&mut self, name: &'a str, text: Text<'a>) -> bool {
        let value = self.texts.len() as u32;
        self.texts.push(text);
        let Ok(number) = name.parse::<usize>() else {
            self.named.insert(name, value);
            return true;
        };
        self.numbered.push(Some(value));
        number == self.numbered.len() - 1
    }

    fn local(&mut self, name: &'a str) -> u32 {
        let numbered = name.parse().ok().and_then(|number: usize| *self.numbered.get(number)?);
        numbered.unwrap_or_else(|| intern(&mut self.named, &mut self.texts, name, Text::Missing))
    }

    fn constant(&mut self, text: &'a str) -> u32 {
        intern(&mut self.constants, &mut self.texts, text, Text::Constant(text))
    }

    fn value(&mut self, text: &'a str) -> u32 {
        match text.strip_prefix('%') {
            Some(name) => self.local(name),
            None => self.constant(text),
        }
    }

    pub fn define(&mut self, value: u32, source: &Source<'a>) -> Definition {
        match self.texts[value as usize] {
            Text::Parameter(text) => Some(parameter(text)),
            Text::Constant(name) if name.starts_with('@') => source.global(name).and_then(global),
            Text::Constant(text) if !text.contains(' ') => {
                text.parse().ok().map(Definition::Constant)
            }
            Text::Instruction(text) | Text::Constant(text) => self.operation(text, source),
            Text::Missing => None,
        }
        .unwrap_or(Definition::Opaque)
    }

    fn operation(&mut self, text: &'a str, source: &Source<'a>) -> Option<Definition> {
        let (opcode, mut rest) = text.split_once(' ')?;
        let (mut nuw, mut nsw, mut disjoint) = (false, false, false);
        while let Some((flag, after)) = rest.split_once(' ') {
            match flag {
                "nuw" => nuw = true,
                "nsw" => nsw = true,
                "disjoint" => (nuw, nsw, disjoint) = (true, true, true),
                "inbounds" | "nusw" | "nneg" | "exact" => {}
                _ => break,
            }
            rest = after;
        }
        let mut operands = fields(rest.strip_prefix('(').unwrap_or(rest))
            .take_while(|field| !field.starts_with('!'));
        let cast = || Some(operands.clone().next()?.rsplit_once(" to ")?.0);
        let within = |pointer| Definition::Within(smallvec![pointer]);
        match opcode {
            "alloca" => Some(Definition::Alloca),
            "load" => Some(Definition::Loaded),
            "getelementptr" => {
                let element = operands.next()?;
                let pointer = self.value(pointer_operand(operands.next()?)?);
                Some(self.element(element, pointer, operands, source).unwrap_or(within(pointer)))
            }
            "bitcast" => {
                let pointer = self.value(pointer_operand(cast()?)?);
                Some(Definition::Element { pointer, bytes: 0, indices: SmallVec::new() })
            }
            "addrspacecast" => Some(within(self.value(pointer_operand(cast()?)?))),
            "select" => {
                let pointers = operands.skip(1).map(|arm| Some(self.value(pointer_operand(arm)?)));
                pointers
                    .collect::<Option<SmallVec<_>>>()
                    .filter(|arms| arms.len() == 2)
                    .map(Definition::Within)
            }
            "phi" if !rest.ends_with(',') => {
                let pointers = operands.map(|incoming| {
                    let pair = pointer_operand(incoming).unwrap_or(incoming).strip_prefix('[')?;
                    Some(self.value(fields(pair).next()?))
                });
                pointers.collect::<Option<_>>().map(Definition::Within)
            }
            "call" | "tail" => {
                let (callee, arguments) = rest.split_once('@')?.1.split_once('(')?;
                if callee.starts_with("llvm.amdgcn.workitem.id.") {
                    return Some(Definition::ThreadId);
                }
                callee.starts_with("llvm.amdgcn.make.buffer.rsrc").then_some(())?;
                let (_, pointer) = split_last_word(fields(arguments).next()?)?;
                Some(within(self.value(pointer)))
            }
            "zext" | "sext" => {
                let value = self.value(integer_operand(cast()?)?.1);
                Some(Definition::Extend { value, signed: opcode == "sext" })
            }
            "add" | "mul" | "shl" | "or" | "and" | "xor" | "lshr" => {
                let ((bits, left), right) = (integer_operand(operands.next()?)?, operands.next()?);
                let value = self.value(left);
                let linear =
                    |scale, addend| Some(Definition::Linear { value, scale, addend, nuw, nsw });
                let operation = match (opcode, right.parse::<i64>()) {
                    ("mul", Ok(factor)) => return linear(factor, 0),
                    ("shl", Ok(count)) if (0..i64::from(bits) - 1).contains(&count) => {
                        return linear(1 << count, 0);
                    }
                    (_, Ok(addend)) if opcode == "add" || disjoint => return linear(1, addend),
                    ("or", _) => Bitwise::Or,
                    ("and", _) => Bitwise::And,
                    ("xor", _) => Bitwise::Xor,
                    ("lshr", _) => Bitwise::ShiftRight,
                    _ => return None,
                };
                (bits >= 32).then(|| Definition::Bitwise(operation, value, self.value(right)))
            }
            _ => None,
        }
    }

    fn element(
        &mut self,
        mut element: &'a str,
        pointer: u32,
        operands: impl Iterator<Item = &'a str>,
        source: &Source<'a>,
    ) -> Option<Definition> {
        let (mut bytes, mut indices) = (0i64, SmallVec::new());
        for (position, operand) in operands.enumerate() {
            let (bits, index) = integer_operand(operand)?;
            let constant = index.parse::<i64>().ok();
            if position > 0 {
                let (inner, field_offset) = self.types.member(element, constant, source)?;
                element = inner;
                if let Some(offset) = field_offset {
                    bytes = bytes.wrapping_add(offset);
                    continue;
                }
            }
            let stride = self.types.size(element, source)?;
            match constant {
                Some(count) => bytes = bytes.wrapping_add(count.wrapping_mul(stride)),
                None => indices.push(Index { value: self.value(index), bits, stride }),
            }
        }
        Some(Definition::Element { pointer, bytes, indices })
    }
}

fn intern<'a>(
    table: &mut FxHashMap<&'a str, u32>,
    texts: &mut Vec<Text<'a>>,
    key: &'a str,
    text: Text<'a>,
) -> u32 {
    *table.entry(key).or_insert_with(|| {
        texts.push(text);
        texts.len() as u32 - 1
    })
}

/// The lines that are not empty, without the blanks around them.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
    ends.map(move |end| text[std::mem::replace(&mut start, end)..end].trim_ascii())
        .filter(|line| !line.is_empty())
}

/// The name and the operation in `name = operation`.
fn result(text: &str) -> Option<(&str, &str)> {
    let after_quotes = text.strip_prefix('"').map_or(Some(0), |quoted| quoted.find('"'))?;
    let equals = after_quotes + text.bytes().skip(after_quotes).position(|byte| byte == b'=')?;
    Some((text[..equals].trim_ascii_end(), text[equals + 1..].trim_ascii_start()))
}

fn label(line: &str) -> Option<&str> {
    line.split(';').next()?.trim_ascii_end().strip_suffix(':')
}

/// The value in `ptr addrspace(1) value`.
fn pointer_operand(text: &str) -> Option<&str> {
    let rest = text.strip_prefix("ptr ")?;
    match rest.strip_prefix("addrspace(") {
        Some(space) => Some(space.split_once(')')?.1.trim_ascii_start()),
        None => Some(rest),
    }
}

/// The width and the value in `i32 value`.
fn integer_operand(text: &str) -> Option<(u32, &str)> {
    let (bits, value) = text.strip_prefix('i')?.split_once(' ')?;
    Some((bits.parse().ok().filter(|bits| (2..=64).contains(bits))?, value))
}

fn parameter(text: &str) -> Definition {
    let unquoted = text.split('"').next().unwrap_or_default();
    let has = |attribute| unquoted.split(' ').any(|word| word == attribute);
    Definition::Argument {
        noalias: has("noalias"),
        captured: !has("nocapture") && !has("captures(none)"),
    }
}

/// Reads what follows the `=` of a global.
fn global(text: &str) -> Option<Definition> {
    let mut words = text.split(' ').peekable();
    let defined = !matches!(words.peek(), Some(&("external" | "extern_weak")));
    match words.find(|word| matches!(*word, "global" | "constant" | "alias" | "ifunc"))? {
        "global" => Some(Definition::Global { defined, constant: false }),
        "constant" => Some(Definition::Global { defined, constant: true }),
        _ => None,
    }
}
