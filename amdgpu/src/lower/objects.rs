//! Finds accesses that never overlap from their `!alias.scope` and `!noalias` lists, into which
//! LLVM turns `restrict` arguments and separate LDS variables.

use rustc_hash::FxHashMap;

/// Each set of scopes is compared with all earlier ones, so only this many are looked at.
const MAX_SETS: usize = 64;
const GLOBAL: u32 = 1;
const LOCAL: u32 = 3;

/// What a memory operand says of its scopes. `List` is the front end's name for a list of them.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Scopes<List> {
    /// Its `!alias.scope`.
    pub within: List,
    /// Its `!noalias`.
    pub apart_from: Option<List>,
    /// LLVM's number for its address space.
    pub address_space: u32,
}

/// Numbers objects so that LLVM's alias analysis separates any two accesses with different numbers.
#[derive(Debug, Default)]
pub struct Objects<List> {
    seen: Vec<(Scopes<List>, Option<u32>)>,
    by_value: FxHashMap<u32, u32>,
}

impl<List: Copy + Eq> Objects<List> {
    /// The [object](crate::MemoryOperand::object) of an access through IR value number `value`.
    /// `members` gives the scopes in a list, if it is known.
    pub fn of<Members: Iterator<Item: PartialEq> + Clone>(
        &mut self,
        value: u32,
        scopes: Scopes<List>,
        members: impl Fn(List) -> Option<Members>,
    ) -> Option<u32> {
        let object = match self.seen.iter().find(|(known, _)| *known == scopes) {
            Some(&(_, object)) => object,
            None if self.seen.len() == MAX_SETS => None,
            None => {
                let object = self.admit(|known| are_apart(known, scopes, &members));
                self.seen.push((scopes, object));
                object
            }
        }?;
        // Between accesses through one value, LLVM goes by offsets and never asks the scopes.
        (*self.by_value.entry(value).or_insert(object) == object).then_some(object)
    }

    /// A new object for an access that is apart from all others, or the only one that it may overlap.
    fn admit(&self, is_apart: impl Fn(Scopes<List>) -> bool) -> Option<u32> {
        let overlapping = self.seen.iter().filter(|(known, _)| !is_apart(*known));
        let mut objects = overlapping.filter_map(|&(_, object)| object);
        let first = objects.next().unwrap_or(self.seen.len() as u32);
        objects.all(|other| other == first).then_some(first)
    }
}

fn are_apart<List: Copy, Members: Iterator<Item: PartialEq> + Clone>(
    a: Scopes<List>,
    b: Scopes<List>,
    members: impl Fn(List) -> Option<Members>,
) -> bool {
    let excludes = |within, apart_from: Option<List>| {
        let (Some(inner), Some(outer)) = (members(within), apart_from.and_then(&members)) else {
            return false;
        };
        let is_excluded = |scope| outer.clone().take(MAX_SETS).any(|other| other == scope);
        (1..=MAX_SETS).contains(&inner.clone().take(MAX_SETS + 1).count())
            && inner.into_iter().all(is_excluded)
    };
    matches!((a.address_space, b.address_space), (GLOBAL, LOCAL) | (LOCAL, GLOBAL))
        || excludes(a.within, b.apart_from)
        || excludes(b.within, a.apart_from)
}
