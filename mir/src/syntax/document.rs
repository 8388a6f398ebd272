//! Splits a file into its IR module and its functions, and each function into its fields.

use std::borrow::Cow;

use crate::error::{Cause, Fault};
use crate::syntax::cursor::{Span, line_end, line_start};
use crate::syntax::ir_module::UNNAMED;
use crate::syntax::yaml;

/// Triton follows the MIR with a dependence graph, under a title between rules like this.
const TRAILER_RULE: &str = "=====";

/// How lines of LLVM IR start.
const IR: [&str; 5] = ["; ModuleID", "source_filename", "target ", "define ", "declare "];

/// The parts of a file.
pub(crate) struct Outline<'a> {
    /// The IR module, or nothing.
    pub ir: &'a str,
    pub functions: Vec<Document<'a>>,
    /// Where the MIR ends and a trailer, if any, starts.
    pub end: usize,
}

/// The fields of one function that matter to us, as slices of the file.
#[derive(Clone, Copy, Default, Debug)]
pub(crate) struct Document<'a> {
    pub span: Span,
    /// With its quotes.
    pub name: &'a str,
    pub registers: &'a str,
    pub liveins: &'a str,
    pub function_info: &'a str,
    pub stack: &'a str,
    pub fixed_stack: &'a str,
    pub metadata: &'a str,
    /// The lines below `body: |`.
    pub body: Option<Span>,
    /// The field that llc sets when it starts to allocate registers.
    pub allocating: Option<Span>,
    /// The field that says that there is no virtual register.
    pub no_vregs: Option<Span>,
    /// The field that says that phis have not been lowered yet.
    pub before_phi_lowering: Option<Span>,
    /// Whether it has bookkeeping fields that llc prints and people leave out.
    pub printed: bool,
    /// Whether the file ends within it, with no `...`.
    pub open: bool,
}

impl<'a> Document<'a> {
    /// The function's symbol.
    pub fn symbol(&self) -> Cow<'a, str> {
        Some(yaml::unquote(self.name)).filter(|name| !name.is_empty()).unwrap_or(UNNAMED.into())
    }
}

pub(crate) fn outline(text: &str) -> Result<Outline<'_>, Fault> {
    if let Some(at) = text[..line_end(text, 0)].trim_end().find('\r') {
        return Err(Cause::LoneCarriageReturns.at(Span::point(at)));
    }
    let mut outline = Outline { ir: &text[..0], functions: Vec::new(), end: text.len() };
    let mut position = text.len() - text.trim_start_matches('\u{feff}').len();
    // Where the last function's `...` ends. Only there can a trailer start.
    let mut closed = None;
    while position < text.len() {
        let line = &text[position..line_end(text, position)];
        let marker = is_marker(line);
        let content = if marker { &line[3..] } else { line }.trim_ascii_start();
        if content.starts_with('|') && outline.functions.is_empty() && outline.ir.is_empty() {
            let end = yaml::next_outer_line(text, position, 0);
            outline.ir = &text[position + line.len()..end];
            if end == text.len() {
                return Err(Cause::CutOff.at(Span::point(end)));
            }
            position = end;
        } else if marker || content.is_empty() || content.starts_with('#') || is_directive(line) {
            position += line.len() + 1;
            if line.starts_with("...") && !outline.functions.is_empty() {
                closed = Some(position);
            }
        } else if let Some(end) = closed.filter(|_| line.starts_with(TRAILER_RULE)) {
            outline.end = end;
            break;
        } else {
            let document = function(text, position).map_err(|fault| {
                let follows_marker = text[..position].contains("---");
                if follows_marker {
                    blame_cut(text, fault)
                } else if let Some(language) = other_language(text) {
                    language
                } else if text.contains("body:") {
                    fault
                } else {
                    Cause::NotMir.at(fault.1)
                }
            })?;
            position = document.span.end();
            closed = None;
            outline.functions.push(document);
        }
    }
    if outline.functions.is_empty() {
        let blank = text.trim_start_matches('\u{feff}').trim().is_empty();
        let cause = match outline.ir {
            _ if blank => Cause::Empty,
            ir if ir.contains("target ") && !ir.contains("define ") => Cause::EmptyModule,
            _ => Cause::NoFunction,
        };
        return Err(cause.at(Span::point(0)));
    }
    Ok(outline)
}

/// A fault in a last line that just stops is better explained by the missing rest.
pub(crate) fn blame_cut(text: &str, fault: Fault) -> Fault {
    let unfinished = fault.1.start() >= line_start(text, text.len());
    if unfinished { Cause::CutOff.at(Span::point(text.len())) } else { fault }
}

fn is_marker(line: &str) -> bool {
    let rest = line.strip_prefix("---").or_else(|| line.strip_prefix("..."));
    rest.is_some_and(|rest| rest.bytes().next().is_none_or(|byte| byte <= b' ' || byte == b'|'))
}

fn is_directive(line: &str) -> bool {
    line.starts_with("%YAML") || line.starts_with("%TAG")
}

/// Reads the mapping whose first line starts at `start`.
fn function(text: &str, start: usize) -> Result<Document<'_>, Fault> {
    let indent = text[start..].bytes().take_while(|&byte| byte == b' ').count();
    let nothing = &text[start..start];
    let mut document = Document { registers: nothing, liveins: nothing, ..Document::default() };
    let mut position = start;
    while position < text.len() {
        let line = &text[position..line_end(text, position)];
        if is_marker(line) {
            break;
        }
        if line.trim_ascii_start().starts_with('#') {
            position = yaml::next_outer_line(text, position, indent);
            continue;
        }
        let (key, rest) = yaml::scalar(line, b":");
        let is_key = !key.is_empty() && !key.contains([' ', '\t', ';']);
        let Some(rest) = rest.strip_prefix(':').filter(|_| is_key) else {
            let cause = Cause::Expected("a field such as `name:`");
            return Err(cause.at(Span::locate(text, line.trim_ascii())));
        };
        let key = key.trim_matches(['\'', '"']);
        let end = value_end(text, position, indent, key == "body");
        let value = &text[Span::locate(text, rest).start()..end];
        let place = Span::locate(text, line.trim_ascii());
        let says = |word| (yaml::scalar(value, b"").0 == word).then_some(place);
        match key {
            "name" if !document.name.is_empty() => {
                return Err(Cause::Expected("a line `---` before the next function").at(place));
            }
            "name" => document.name = yaml::scalar(value, b"").0,
            "registers" => document.registers = value,
            "liveins" => document.liveins = value,
            "machineFunctionInfo" => document.function_info = value,
            "stack" => document.stack = value,
            "fixedStack" => document.fixed_stack = value,
            "machineMetadataNodes" => document.metadata = value,
            "tracksDebugUserValues" => document.allocating = says("true"),
            "noVRegs" => document.no_vregs = says("true"),
            "noPhis" => document.before_phi_lowering = says("false"),
            "hasEHFunclets" => document.printed = true,
            "body" if rest.trim_ascii_start().starts_with('|') => {
                document.body = Some(Span::new(position + line.len(), end));
            }
            "body" if end < text.len() => return Err(Cause::Expected("`body: |`").at(place)),
            _ => {}
        }
        position = end;
    }
    document.span = Span::new(start, position);
    document.open = position == text.len();
    if document.name.is_empty() {
        let first = text[start..line_end(text, start)].trim_ascii();
        return Err(Cause::Expected("a function with a `name:`").at(Span::locate(text, first)));
    }
    if document.open && document.body.is_none() {
        return Err(Cause::CutOff.at(Span::point(position)));
    }
    Ok(document)
}

/// Where the value of the field at `position` ends. List items, closing brackets and comments may
/// stand as far left as their key, but not within a literal block.
fn value_end(text: &str, mut position: usize, indent: usize, literal: bool) -> usize {
    loop {
        position = yaml::next_outer_line(text, position, indent);
        let rest = &text[position..];
        if literal || is_marker(rest) || !rest.trim_ascii_start().starts_with(['-', '#', ']', '}'])
        {
            return position;
        }
    }
}

/// Whether `text` is LLVM IR and not MIR, or `None` if its first lines do not say.
pub fn is_llvm_ir(text: &str) -> Option<bool> {
    let is_mir = |line: &str| line.starts_with("---") || line.starts_with("name:");
    let mut lines = text.trim_start_matches('\u{feff}').lines();
    lines.find_map(|line| {
        let is_ir = IR.iter().any(|word| line.trim_ascii_start().starts_with(word));
        (is_ir || is_mir(line)).then_some(is_ir)
    })
}

/// Recognises the files that are most often given in place of MIR.
fn other_language(text: &str) -> Option<Fault> {
    const ASSEMBLY: [&str; 6] = [".text", ".amdgcn_", ".section", ".globl", ".file", "s_endpgm"];
    let lines = text.trim_start_matches('\u{feff}').lines();
    lines.take_while(|line| !line.starts_with("---")).find_map(|line| {
        let line = line.trim_ascii();
        let starts = |words: &[&str]| words.iter().any(|word| line.starts_with(word));
        let cause = starts(&IR).then_some(Cause::LlvmIr);
        Some(cause.or(starts(&ASSEMBLY).then_some(Cause::Assembly))?.at(Span::locate(text, line)))
    })
}
