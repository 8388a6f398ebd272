//! Pairs each new instruction with the old one that it is, or is a copy of.

use rustc_hash::FxHashMap;
use wavesched_ir::{Block, Function, Inst, Operand, Reg};

use super::names::Names;
use super::side::{LIVENESS, Side};
use super::{Changes, values};

pub(super) struct Pairing<'a> {
    old: &'a Side<'a>,
    new: &'a Side<'a>,
    /// The new registers that are old ones. The others hold recomputed values.
    names: Names,
    /// For each new register, the old one that it is or whose value it recomputes.
    origins: Vec<Option<Reg>>,
    /// For each new instruction, the old one.
    sources: Vec<Option<Inst>>,
}

impl<'a> Pairing<'a> {
    pub fn new(old: &'a Side<'a>, new: &'a Side<'a>, origins: Names) -> Self {
        // A value that was sunk under its own name is a copy whose original was dropped.
        let stays = |(is, was): (Reg, &Option<Reg>)| {
            let regions = |was| old.pure_region(was).zip(new.pure_region(is));
            was.filter(|&was| regions(was).is_none_or(|(from, to)| to <= from))
        };
        let names = new.regs().zip(&origins).map(stays).collect();
        let sources = vec![None; new.function.inst_count()];
        let mut pairing = Self { old, new, names, origins, sources };
        let (old_labels, new_labels) = values::labels(old, new, &pairing.names);
        pairing.pair_originals(&old_labels, &new_labels);
        pairing.pair_copies(&old_labels, &new_labels);
        pairing
    }

    /// The old function in the new one's order, or the first new instruction that has no pair.
    pub fn edited(&self) -> Result<Function, (Block, Inst)> {
        if let Some(&stranger) =
            self.new.code.iter().find(|at| self.sources[at.1.index()].is_none())
        {
            return Err(stranger);
        }
        let mut edited = self.old.function.clone();
        let regs: Vec<Option<Reg>> = (self.names.iter().zip(&self.origins))
            .map(|(name, origin)| name.or_else(|| Some(edited.copy_reg((*origin)?))))
            .collect();
        edited.blocks().for_each(|block| edited.insts_mut(block).clear());
        // Copies are made first, while their sources are as they were.
        let placed = |&(block, inst): &(Block, Inst)| {
            let source = self.sources[inst.index()]?;
            Some((block, inst, if self.is_copy(inst) { edited.copy_inst(source) } else { source }))
        };
        for (block, inst, own) in self.new.code.iter().filter_map(placed).collect::<Vec<_>>() {
            edited.insts_mut(block).push(own);
            for (operand, is) in
                edited.operands_mut(own).iter_mut().zip(self.new.function.operands(inst))
            {
                operand.reg = regs[is.reg.index()].expect("pairing gives each operand an origin");
                operand.flags = (operand.flags - LIVENESS) | (is.flags & LIVENESS);
            }
        }
        Ok(edited)
    }

    /// How many instructions were found again, copies aside.
    pub fn paired(&self) -> usize {
        self.originals().count()
    }

    /// The new instruction that is the old `inst`, or else a copy of it.
    pub fn counterpart(&self, inst: Inst) -> Option<Inst> {
        let all = self.new.code.iter().map(|at| at.1);
        all.filter(|new| self.sources[new.index()] == Some(inst))
            .min_by_key(|&new| self.is_copy(new))
    }

    pub fn changes(&self) -> Changes {
        // Entry `n` is the earliest end of `n + 1` instructions that have kept their order.
        let mut ends: Vec<Inst> = Vec::new();
        for inst in self.originals() {
            match ends.partition_point(|&end| end < inst) {
                length if length == ends.len() => ends.push(inst),
                length => ends[length] = inst,
            }
        }
        let copies = self.names.iter().zip(&self.origins).filter(|(name, origin)| name != origin);
        Changes { moved: self.paired() - ends.len(), recomputed: copies.count() }
    }

    fn originals(&self) -> impl Iterator<Item = Inst> {
        let originals = self.new.code.iter().filter(|at| !self.is_copy(at.1));
        originals.filter_map(|at| self.sources[at.1.index()])
    }

    fn is_copy(&self, inst: Inst) -> bool {
        let mut defs = self.new.function.operands(inst).iter().filter(|operand| operand.is_def());
        defs.any(|def| self.names[def.reg.index()].is_none())
    }

    /// Equal instructions of a block are paired in order.
    fn pair_originals(&mut self, old_labels: &[u64], new_labels: &[u64]) {
        let (old, new) = (self.old, self.new);
        let key = |side: &Side<'_>, labels: &[u64], (block, inst): (Block, Inst)| {
            (block, side.signature(inst, |operand| labels[operand.reg.index()]))
        };
        // Lists of the equal instructions that have no pair yet: the first of each, and the next.
        let mut firsts = FxHashMap::with_capacity_and_hasher(old.code.len(), Default::default());
        let mut next = vec![None; old.function.inst_count()];
        for &at in old.code.iter().rev() {
            next[at.1.index()] = firsts.insert(key(old, old_labels, at), Some(at.1)).flatten();
        }
        for &at @ (_, inst) in &new.code {
            let first = firsts.get_mut(&key(new, new_labels, at)).filter(|_| !self.is_copy(inst));
            let Some(first) = first else { continue };
            let (mut passed, mut found) = (None, *first);
            while let Some(source) = found.filter(|&source| !self.fits(source, inst)) {
                (passed, found) = (found, next[source.index()]);
            }
            let Some(source) = found else { continue };
            let rest = next[source.index()];
            *passed.map_or(first, |passed| &mut next[passed.index()]) = rest;
            self.pair(source, inst);
        }
    }

    /// From the bottom up, since the readers of a copy tell which value it is.
    fn pair_copies(&mut self, old_labels: &[u64], new_labels: &[u64]) {
        let (old, new) = (self.old, self.new);
        let labelled: FxHashMap<u64, Reg> = old_labels.iter().copied().zip(old.regs()).collect();
        for &(_, inst) in new.code.iter().rev() {
            let def = new.function.operands(inst).iter().find(|operand| operand.is_def());
            let Some(def) = def.filter(|_| self.is_copy(inst)).map(|def| def.reg.index()) else {
                continue;
            };
            let origin = self.origins[def].or_else(|| labelled.get(&new_labels[def]).copied());
            let mut writers = origin.iter().flat_map(|origin| &old.writers[origin.index()]);
            if let Some(&source) = writers.find(|&&source| self.fits(source, inst)) {
                self.pair(source, inst);
            }
        }
    }

    fn operands(
        &self,
        source: Inst,
        inst: Inst,
    ) -> impl Iterator<Item = (&'a Operand, &'a Operand)> + use<'a> {
        self.old.function.operands(source).iter().zip(self.new.function.operands(inst))
    }

    fn fits(&self, source: Inst, inst: Inst) -> bool {
        self.old.form(source) == self.new.form(inst)
            && (self.operands(source, inst)).all(|(was, is)| {
                self.origins[is.reg.index()].is_none_or(|origin| origin == was.reg)
            })
    }

    fn pair(&mut self, source: Inst, inst: Inst) {
        self.sources[inst.index()] = Some(source);
        for (was, is) in self.operands(source, inst) {
            self.origins[is.reg.index()] = Some(was.reg);
        }
    }
}
