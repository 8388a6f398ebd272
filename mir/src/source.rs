//! Line numbers of the file and of the program that it was compiled from. Both are made on demand.

use std::sync::OnceLock;

use memchr::memmem;
use rustc_hash::FxHashMap;

use crate::syntax::cursor::{Span, line_end};
use crate::syntax::ir_module::{statements, unescape};

/// Lines are counted ahead for every this many bytes.
const PAGE: usize = 1024;
/// Metadata may refer to itself, so only this many links are followed.
const LONGEST_CHAIN: usize = 256;

/// A place in the program that the MIR was compiled from.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct SourceLocation {
    /// The file's name, as the debug information gives it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
}

impl std::fmt::Display for SourceLocation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// The text that all functions of a module share.
#[derive(Debug)]
pub(crate) struct Source<'a> {
    pub text: &'a str,
    pub ir: &'a str,
    lines_before_page: OnceLock<Vec<usize>>,
    /// The text of each numbered metadata node.
    metadata: OnceLock<FxHashMap<u32, Span>>,
    /// What follows the `=` of each global and named type.
    globals: OnceLock<FxHashMap<String, Span>>,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str, ir: &'a str) -> Self {
        let (lines_before_page, metadata, globals) = Default::default();
        Self { text, ir, lines_before_page, metadata, globals }
    }

    /// Whether the module's triple names this `system`, such as `amdhsa`.
    pub fn is_for(&self, system: &str) -> bool {
        let mut head =
            self.ir.lines().map(str::trim_ascii).take_while(|line| !line.starts_with("define"));
        head.find(|line| line.starts_with("target triple"))
            .is_some_and(|line| line.contains(system))
    }

    /// The line of byte `position`, from 1.
    pub fn line(&self, position: usize) -> usize {
        let count = |bytes: &[u8]| memchr::memchr_iter(b'\n', bytes).count();
        let bytes = self.text.as_bytes();
        let before = self.lines_before_page.get_or_init(|| {
            let totals = bytes.chunks(PAGE).scan(0, |total, page| {
                *total += count(page);
                Some(*total)
            });
            [0].into_iter().chain(totals).collect()
        });
        before[position / PAGE] + count(&bytes[position / PAGE * PAGE..position]) + 1
    }

    /// Resolves the value of a `debug-location`: `!12`, or a `!DILocation(…)` in place.
    ///
    /// Code that was inlined from a header gets the place of its call: the innermost one that lies
    /// in the file of the function itself, or in the file that was compiled.
    pub fn location(&self, value: &'a str) -> Option<SourceLocation> {
        let calls = self.chain(self.node(value), "inlinedAt: ");
        let calls: Vec<_> = calls.map(|call| (call, self.linked(call, "scope: "))).collect();
        let function = calls.last()?.1;
        let unit = self.chain(function, "scope: ").find_map(|scope| self.linked(scope, "unit: "));
        let own = [function, unit].map(|scope| self.file_name(scope?));
        calls.into_iter().find_map(|(call, scope)| {
            let name = self.file_name(scope?).filter(|&name| own.contains(&Some(name)))?;
            let line = field(call, "line: ")?.parse().ok().filter(|&line| line > 0)?;
            let file = String::from_utf8_lossy(&unescape(name.as_bytes())).into();
            Some(SourceLocation { file, line })
        })
    }

    /// The node that the field `key` of `node` refers to, or holds in place as its last.
    fn linked(&self, node: &'a str, key: &str) -> Option<&'a str> {
        match field(node, key)? {
            "!DILocation" => Some(node.split_once(key)?.1),
            number => self.node(number),
        }
    }

    /// `first` and the nodes that follow from it by the field `key`.
    fn chain(&self, first: Option<&'a str>, key: &str) -> impl Iterator<Item = &'a str> {
        std::iter::successors(first, move |node| self.linked(node, key)).take(LONGEST_CHAIN)
    }

    fn file_name(&self, scope: &'a str) -> Option<&'a str> {
        let file = self.linked(scope, "file: ")?;
        Some(file.split_once("filename: \"")?.1.split_once('"')?.0)
    }

    /// The definition of `@global` or `%type`, if it stands before the first function.
    pub fn global(&self, name: &str) -> Option<&'a str> {
        let globals = self.globals.get_or_init(|| {
            let functions = statements(self.ir, "define").next().unwrap_or_default();
            let lines = self.ir[..self.ir.len() - functions.len()].lines().map(str::trim_ascii);
            let named = lines.filter(|line| line.starts_with(['@', '%']));
            let definitions = named.filter_map(|line| line.split_once(" = "));
            definitions.map(|(name, text)| (name.into(), Span::locate(self.text, text))).collect()
        });
        Some(globals.get(name)?.of(self.text))
    }

    /// The text of the metadata node that `value` refers to, or is.
    pub fn node(&self, value: &'a str) -> Option<&'a str> {
        if value.contains('(') {
            return Some(value);
        }
        let metadata = self.metadata.get_or_init(|| {
            // Searching for the module's indentation and a `!` passes over functions without a stop.
            let first =
                self.ir.lines().find(|line| !line.trim_ascii().is_empty()).unwrap_or_default();
            let start = format!("\n{}!", &first[..first.len() - first.trim_ascii_start().len()]);
            let nodes = memmem::find_iter(self.ir.as_bytes(), &start).filter_map(|at| {
                let line = &self.ir[at + start.len()..line_end(self.ir, at + 1)];
                let (number, node) = line.split_once('=')?;
                let (number, node) = (number.trim_ascii(), node.trim_ascii());
                Some((number.parse().ok()?, Span::locate(self.text, node)))
            });
            nodes.collect()
        });
        Some(metadata.get(&value.strip_prefix('!')?.parse().ok()?)?.of(self.text))
    }
}

fn field<'a>(node: &'a str, key: &str) -> Option<&'a str> {
    node.split([',', '(', ')']).find_map(|part| part.trim_ascii().strip_prefix(key))
}
