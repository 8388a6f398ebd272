//! Stand-ins for IR pointers, which keep their constant distances and their separate objects.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use rustc_hash::{FxHashMap, FxHashSet};
use wavesched_amdgpu::{Origin, Pointers};

use crate::MirFunction;
use crate::syntax::ir_values::IrValues;

pub(super) struct StandIns<'a> {
    parsed: &'a MirFunction<'a>,
    values: IrValues<'a>,
    pointers: Pointers,
    /// The number of each pointer that memory operands name.
    numbers: FxHashMap<&'a str, usize>,
    /// The origin and the address space of each.
    origins: Vec<(Origin, u32)>,
}

impl<'a> StandIns<'a> {
    pub fn new(parsed: &'a MirFunction<'a>) -> Self {
        let (pointers, numbers, origins) = Default::default();
        Self { parsed, values: IrValues::new(parsed.ir), pointers, numbers, origins }
    }

    /// The `N` in `%pN`, which stands for `pointer`.
    pub fn number(&mut self, pointer: &'a str, space: u32) -> usize {
        *self.numbers.entry(pointer).or_insert_with(|| {
            let value = self.values.pointer(pointer);
            let mut define = |value| self.values.define(value, &self.parsed.source);
            self.origins.push((self.pointers.origin(value, space, &mut define), space));
            self.origins.len() - 1
        })
    }

    /// The sets of allocations that meet no other.
    fn separate_objects(&self) -> BTreeSet<u32> {
        let sets: BTreeSet<u32> = self.origins.iter().map(|each| each.0.allocations.0).collect();
        let is_alone = |&set: &u32| sets.iter().all(|&other| other == set || other & set == 0);
        sets.iter().copied().filter(is_alone).collect()
    }

    pub fn parameters(&self) -> String {
        let objects = self.separate_objects().into_iter();
        objects
            .map(|set| format!(", ptr noalias %object{set}"))
            .fold("ptr %rest".into(), |a, b| a + &b)
    }

    /// Writes the IR instructions that define them.
    pub fn write(&self, out: &mut String) -> fmt::Result {
        let (separate, mut written) = (self.separate_objects(), FxHashSet::default());
        for (number, &(origin, space)) in self.origins.iter().enumerate() {
            let (base, offset) = match origin.sum {
                Some((base, offset)) => (format!("%sum{base}.{space}"), offset),
                None => (format!("%own{number}"), 0),
            };
            let (set, pointer) = (origin.allocations.0, format!("ptr addrspace({space})"));
            if written.insert(base.clone()) {
                let object =
                    if separate.contains(&set) { format!("%object{set}") } else { "%rest".into() };
                let cast = if space == 0 { "bitcast" } else { "addrspacecast" };
                writeln!(out, "    {base}.start = {cast} ptr {object} to {pointer}")?;
                writeln!(out, "    {base}.index = load i64, ptr poison")?;
                writeln!(
                    out,
                    "    {base} = getelementptr i8, {pointer} {base}.start, i64 {base}.index"
                )?;
            }
            writeln!(out, "    %p{number} = getelementptr i8, {pointer} {base}, i64 {offset}")?;
        }
        Ok(())
    }
}
