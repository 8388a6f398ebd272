//! Final assembly, as LLVM prints it with its comments: what it uses, promises and costs.

mod code;
mod contract;
mod cycles;
mod edit;
mod frame;
mod lds;
mod usage;

use std::collections::HashMap;
use std::ops::Range;

use wavesched_mir::MirFunction;

pub use contract::Mismatch;
use frame::Frame;
use usage::Symbols;
pub use usage::Usage;

const BEGIN: &str = "; -- Begin function ";
const END: &str = "; -- End function";
const KERNEL_LIST: &str = "\namdhsa.kernels:";

/// A module that LLVM has compiled to assembly.
#[derive(Clone, Debug)]
pub struct Assembly {
    text: String,
    messages: String,
    functions: Vec<Entry>,
    by_name: HashMap<String, usize>,
    warnings: Vec<String>,
}

#[derive(Clone, Debug)]
struct Entry {
    name: String,
    /// From its first directive to the end of the symbols and comments that follow it.
    whole: Range<usize>,
    code: Range<usize>,
    /// A kernel's item in the HSA metadata.
    metadata: Option<Range<usize>>,
    usage: Usage,
    frame: Option<Frame>,
}

/// One function of an [`Assembly`].
#[derive(Clone, Copy, Debug)]
pub struct AssemblyFunction<'a> {
    module: &'a str,
    entry: &'a Entry,
}

impl Assembly {
    /// Reads a compiler's output, and the `messages` that it printed on standard error.
    ///
    /// They may be empty. If they hold the remarks that [`REMARKS`](Self::REMARKS) asks for, the
    /// spills of shaders are exact, and the place of each stack object can be verified.
    pub fn new(text: String, messages: &str) -> Self {
        let (remarks, mut frames) = (usage::remarks(messages), frame::remarks(messages));
        let (symbols, items) = (Symbols::new(&text), metadata_items(&text));
        let marks: Vec<usize> = text.match_indices(BEGIN).map(|(at, _)| at).collect();
        let ends = marks.iter().skip(1).copied().chain([text.len()]);
        let functions = marks.iter().zip(ends).filter_map(|(&mark, end)| {
            let (name, rest) = text[mark + BEGIN.len()..end].split_once('\n')?;
            let (code, after) = rest.split_once(END)?;
            // A function without a name has only its label.
            let label = || code.lines().find_map(|line| Some(line.split_once(':')?.0));
            let given = name.trim_end_matches('\r');
            let name = Some(given).filter(|name| !name.is_empty()).or_else(label)?;
            let notes = notes(after);
            let (first, metadata) = (end - rest.len(), items.get(given).cloned());
            let item = metadata.clone().map_or("", |item| &text[item]);
            let remarks = remarks.get(name).copied().unwrap_or_default();
            Some(Entry {
                name: name.to_owned(),
                whole: text[..mark].rfind('\n').map_or(0, |at| at + 1)
                    ..end - after.len() + notes.len(),
                code: first..first + code.trim_end_matches(' ').len(),
                metadata,
                usage: Usage::new(code, notes, item, remarks, &symbols),
                frame: frames.remove(name),
            })
        });
        let functions: Vec<Entry> = functions.collect();
        let by_name = functions.iter().enumerate().map(|(at, entry)| (entry.name.clone(), at));
        let (by_name, warnings) = (by_name.collect(), warnings(messages));
        Self { text, messages: messages.to_owned(), functions, by_name, warnings }
    }

    /// The flag that has LLVM print the remarks which [`new`](Self::new) reads.
    pub const REMARKS: &str = "-pass-remarks-analysis=kernel-resource-usage|stack-frame-layout";

    /// The whole file.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The functions in the file's order, which need not be the input's.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = AssemblyFunction<'_>> {
        self.functions.iter().map(|entry| AssemblyFunction { module: &self.text, entry })
    }

    /// The function of this name.
    pub fn function(&self, name: &str) -> Option<AssemblyFunction<'_>> {
        let entry = &self.functions[*self.by_name.get(name)?];
        Some(AssemblyFunction { module: &self.text, entry })
    }

    /// What the compiler warned of, each once.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl<'a> AssemblyFunction<'a> {
    /// Its name, without quotes.
    pub fn name(&self) -> &'a str {
        &self.entry.name
    }

    /// Its labels, instructions and directives.
    pub fn text(&self) -> &'a str {
        &self.module[self.entry.code.clone()]
    }

    /// Its modelled cycles at `waves` waves. It was compiled from `source`, in any order.
    pub fn cycles(&self, source: &MirFunction<'_>, waves: u32) -> f64 {
        cycles::per_wave(source, self.text(), waves)
    }

    /// Its waves, registers and spills, as LLVM counts them.
    pub fn usage(&self) -> Usage {
        self.entry.usage
    }

    fn whole(&self) -> &'a str {
        &self.module[self.entry.whole.clone()]
    }

    fn metadata(&self) -> Option<&'a str> {
        Some(&self.module[self.entry.metadata.clone()?])
    }
}

/// The start of `after`, the text behind a function's end, that still belongs to the function.
fn notes(after: &str) -> &str {
    let mut lines = after.split_inclusive('\n');
    let rest_of_line = lines.next().map_or(0, str::len);
    let is_note = |line: &&str| {
        let is_own_symbol = line.starts_with("\t.set ") && !line.starts_with("\t.set amdgpu.");
        is_own_symbol || line.starts_with(';') || line.contains(".AMDGPU.csdata")
    };
    &after[..rest_of_line + lines.take_while(is_note).map(str::len).sum::<usize>()]
}

/// Where each kernel's item stands in the HSA metadata.
fn metadata_items(text: &str) -> HashMap<String, Range<usize>> {
    let Some(list) = text.rfind(KERNEL_LIST) else { return HashMap::new() };
    let (mut items, mut at) = (Vec::<(&str, Range<usize>)>::new(), list + 1);
    let mut lines = text[at..].split_inclusive('\n');
    at += lines.next().map_or(0, str::len);
    for line in lines.take_while(|line| line.starts_with(' ')) {
        if line.starts_with("  - ") {
            items.push(("", at..at));
        }
        at += line.len();
        if let Some((name, item)) = items.last_mut() {
            item.end = at;
            *name = line.strip_prefix("    .symbol:").map_or(name, str::trim_ascii);
        }
    }
    let name = |symbol| Some(wavesched_mir::unquote(symbol).strip_suffix(".kd")?.to_owned());
    items.into_iter().filter_map(|(symbol, item)| Some((name(symbol)?, item))).collect()
}

/// The warnings among a compiler's messages, each once.
pub(crate) fn warnings(messages: &str) -> Vec<String> {
    let mut warnings: Vec<String> = Vec::new();
    for line in messages.lines() {
        let labelled = line.split_once("warning: ").filter(|_| !line.starts_with("remark: "));
        // The notes on unknown features and processors have no label.
        let ignored = line.contains("(ignoring ").then_some(line);
        let warning = labelled.map(|(_, text)| text).or(ignored);
        warnings
            .extend(warning.filter(|&new| warnings.iter().all(|old| old != new)).map(Into::into));
    }
    warnings
}
