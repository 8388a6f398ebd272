//! Finds accesses that never overlap from their `!alias.scope` and `!noalias` lists, into which
//! LLVM turns `restrict` arguments and separate LDS variables.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::source::Source;

/// Each set of scopes is compared with all earlier ones, so only this many are looked at.
const MAX_SETS: usize = 64;
const GLOBAL: u32 = 1;
const LOCAL: u32 = 3;

/// What a memory operand says of its scopes. Lists are references such as `!7`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Scopes<'a> {
    pub within: &'a str,
    pub apart_from: &'a str,
    pub address_space: u32,
}

/// Numbers objects so that LLVM's alias analysis separates any two accesses with different numbers.
pub(super) struct Objects<'a> {
    source: Arc<Source<'a>>,
    seen: Vec<(Scopes<'a>, Option<u32>)>,
    by_value: FxHashMap<u32, u32>,
}

impl<'a> Objects<'a> {
    pub fn new(source: Arc<Source<'a>>) -> Self {
        Self { source, seen: Vec::new(), by_value: FxHashMap::default() }
    }

    /// The object of an access through IR value number `value`.
    pub fn of(&mut self, value: u32, scopes: Scopes<'a>) -> Option<u32> {
        let object = match self.seen.iter().find(|(known, _)| *known == scopes) {
            Some(&(_, object)) => object,
            None if self.seen.len() == MAX_SETS => None,
            None => {
                let object = self.admit(scopes);
                self.seen.push((scopes, object));
                object
            }
        }?;
        // Between accesses through one value, LLVM goes by offsets and never asks the scopes.
        (*self.by_value.entry(value).or_insert(object) == object).then_some(object)
    }

    /// A new object if `scopes` is apart from all others, or the only one that it may overlap.
    fn admit(&self, scopes: Scopes<'a>) -> Option<u32> {
        let overlapping = self.seen.iter().filter(|(known, _)| !self.are_apart(*known, scopes));
        let mut objects = overlapping.filter_map(|&(_, object)| object);
        let first = objects.next().unwrap_or(self.seen.len() as u32);
        objects.all(|other| other == first).then_some(first)
    }

    fn are_apart(&self, a: Scopes<'a>, b: Scopes<'a>) -> bool {
        let excludes = |within, apart_from| {
            let (Some(mut inner), Some(outer)) = (self.list(within), self.list(apart_from)) else {
                return false;
            };
            inner.all(|scope| !scope.is_empty() && outer.clone().any(|other| other == scope))
        };
        matches!((a.address_space, b.address_space), (GLOBAL, LOCAL) | (LOCAL, GLOBAL))
            || excludes(a.within, b.apart_from)
            || excludes(b.within, a.apart_from)
    }

    fn list(&self, name: &'a str) -> Option<impl Iterator<Item = &'a str> + Clone> {
        let node = self.source.node(name)?.trim_ascii();
        Some(node.strip_prefix("!{")?.strip_suffix('}')?.splitn(MAX_SETS, ',').map(str::trim_ascii))
    }
}
