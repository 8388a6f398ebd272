//! The scopes of fences, which MIR gives as numbers.
//!
//! LLVM numbers scopes as it first meets them. The compiler may have met them in code that is gone
//! or has moved, so the llc that reads the IR back may number them otherwise, and weaken a fence.

use std::collections::BTreeMap;

use memchr::memmem;

use super::Loss;
use crate::MirFunction;
use crate::syntax::cursor::line_end;

/// The numbers below this stand for one thread and for the whole system, in every module.
const FIRST_NAMED: usize = 2;
/// LLVM keeps the number in a byte.
const MOST_SCOPES: usize = 256;
const SCOPE: &str = "syncscope(\"";
/// LLVM's numbers for the orderings of fences.
const ORDERINGS: [(&str, u32); 4] =
    [("acquire", 4), ("release", 5), ("acq_rel", 6), ("seq_cst", 7)];

/// For each number, the names that it can stand for, and the functions that use it.
#[derive(Default)]
pub(super) struct Scopes<'a>(BTreeMap<usize, (Vec<&'a str>, Vec<usize>)>);

impl<'a> Scopes<'a> {
    /// The ordering and the scope of each fence whose scope has a name.
    pub fn fences(function: &MirFunction<'_>) -> Vec<(u32, usize)> {
        let body = function.document.body.map_or("", |body| body.of(function.source.text));
        let fences = after_each(body, "ATOMIC_FENCE ").filter_map(|operands| {
            let mut numbers = operands.split([',', ';']).map(str::trim_ascii);
            Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
        });
        fences.filter(|(_, scope)| (FIRST_NAMED..MOST_SCOPES).contains(scope)).collect()
    }

    /// Matches the `fences` of one function with those of its `ir`.
    pub fn learn(&mut self, function: usize, fences: &[(u32, usize)], ir: &'a str) {
        if fences.is_empty() {
            return;
        }
        let sources = after_each(ir, "fence syncscope(\"").filter_map(|rest| {
            let (name, rest) =
                rest.split_once("\") ").filter(|(name, _)| *name != "singlethread")?;
            Some((ORDERINGS.iter().find(|(word, _)| rest.starts_with(word))?.1, name))
        });
        let mut sources: Vec<(u32, &str)> = sources.collect();
        // They stand in the same order, unless blocks were copied or dropped.
        let is_aligned = sources.iter().map(|each| each.0).eq(fences.iter().map(|each| each.0));
        if !is_aligned {
            sources.sort_unstable();
            sources.dedup();
        }
        for (at, &(ordering, number)) in fences.iter().enumerate() {
            let possible = if is_aligned { &sources[at..=at] } else { &sources };
            let possible = possible.iter().filter(|each| each.0 == ordering).map(|each| each.1);
            let possible: Vec<&str> = possible.collect();
            // Nothing in the IR stands for a fence that a later pass made.
            if !possible.is_empty() {
                let (names, users) =
                    self.0.entry(number).or_insert_with(|| (possible.clone(), Vec::new()));
                names.retain(|name| possible.contains(name));
                users.extend((users.last() != Some(&function)).then_some(function));
            }
        }
    }

    /// The lines for the start of the first function of `ir` that have llc meet the scopes in the
    /// right order. It has selected its instructions, so it makes no code for them.
    pub fn mentions(self, ir: &str, losses: &mut Vec<(usize, Loss)>) -> Vec<String> {
        let Some((&last, _)) = self.0.last_key_value() else { return Vec::new() };
        let mut as_read = vec!["singlethread", ""];
        for name in after_each(ir, SCOPE).filter_map(|rest| Some(rest.split_once('"')?.0)) {
            if !as_read.contains(&name) && as_read.len() <= last {
                as_read.push(name);
            }
        }
        let mut meant = BTreeMap::new();
        for (number, (names, users)) in self.0 {
            match (as_read.get(number).filter(|name| names.contains(name)), names.as_slice()) {
                (Some(name), _) | (None, [name]) => drop(meant.insert(number, *name)),
                _ => losses.extend(users.into_iter().map(|user| (user, Loss::FenceScopes))),
            }
        }
        if meant.iter().all(|(&number, name)| as_read.get(number) == Some(name)) {
            return Vec::new();
        }
        let mention = |number| {
            let name =
                meant.get(&number).map_or_else(|| format!("unused.{number}"), |&name| name.into());
            format!(
                "  store atomic i8 0, ptr poison {SCOPE}{name}\") unordered, align 1 ; numbers the scope"
            )
        };
        (FIRST_NAMED..=last).map(mention).collect()
    }
}

/// The rest of the line after each `word`.
fn after_each<'t>(text: &'t str, word: &'static str) -> impl Iterator<Item = &'t str> {
    memmem::find_iter(text.as_bytes(), word)
        .map(move |at| &text[at + word.len()..line_end(text, at)])
}
