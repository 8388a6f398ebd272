//! Makes the clones, renames their readers, and drops what is no longer read.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use wavesched_ir::{Block, Editor, Inst, InstFlags, Lanes, Operand, OperandFlags, Reg};

use super::RematPlan;
use super::draft::Holder;
use super::linear::Position;
use super::values::Facts;

/// Each clone, by its site and origin.
type Clones = FxHashMap<(Position, Position), Inst>;

pub(super) fn apply(facts: &Facts<'_>, plan: &RematPlan, editor: &mut Editor<'_>) {
    // All clones are made from untouched instructions, and only then are readers renamed.
    let mut clones = Clones::default();
    let mut before: FxHashMap<Inst, Vec<Inst>> = FxHashMap::default();
    for group in plan.cloned.chunk_by(|a, b| a.0 == b.0) {
        let mut names = SmallVec::new();
        for &(site, origin) in group {
            let clone = clone(editor, facts.order.inst(origin), &mut names);
            clones.insert((site, origin), clone);
            before.entry(facts.order.inst(site)).or_default().push(clone);
        }
    }
    plan.holders.values().for_each(|holder| rename_readers(facts, holder, &clones, editor));

    let inputs = plan.cloned.iter().flat_map(|&(_, origin)| facts.inputs(origin));
    let mut inputs: Vec<Reg> = inputs.map(|read| facts.operand(read).reg).collect();
    inputs.sort_unstable();
    inputs.dedup();
    for read in inputs.into_iter().flat_map(|reg| facts.reads.of(reg)) {
        editor.change_operand(facts.order.inst(read.at), read.index as usize, |operand| {
            operand.flags -= OperandFlags::KILLED;
        });
    }

    let mut sweep = Sweep::new(facts);
    for &block in facts.order.blocks.iter().rev() {
        let old = facts.function.insts(block).iter();
        let all = old.flat_map(|&inst| before.remove(&inst).into_iter().flatten().chain([inst]));
        let kept = sweep.block(editor, block, all.collect());
        editor.arrange(block, kept);
    }

    // A reader that writes the register again no longer joins its two values into one web.
    let moved = plan.holders.values().filter(|holder| holder.site.is_some());
    let moved = moved.flat_map(|holder| &holder.readers).filter(|reader| !reader.is_clone());
    let parted = moved.map(|reader| (facts.operand(reader.origin).reg, facts.operands(reader.at)));
    let parted = parted.filter(|&(reg, all)| all.iter().any(|def| def.is_def() && def.reg == reg));
    crate::webs::mend(editor, &parted.map(|(reg, _)| reg).collect::<Vec<_>>());
}

/// A clone of `origin` that writes new registers. `names` has those of earlier clones at its site.
fn clone(editor: &mut Editor<'_>, origin: Inst, names: &mut SmallVec<[(Reg, Reg); 8]>) -> Inst {
    let clone = editor.clone_inst(origin);
    for index in 0..editor.operands(origin).len() {
        let mut operand = editor.operands(origin)[index];
        operand.flags -= OperandFlags::KILLED;
        if operand.is_def() {
            let continues = !begins(editor, &operand) || operand.flags.contains(OperandFlags::TIED);
            let known = names.iter().rfind(|name| continues && name.0 == operand.reg).map(|n| n.1);
            let new = known.unwrap_or_else(|| editor.clone_reg(operand.reg));
            names.push((operand.reg, new));
            operand.reg = new;
            if operand.flags.contains(OperandFlags::PARTIAL) {
                operand.flags.set(OperandFlags::UNDEF, known.is_none());
            }
        }
        editor.change_operand(clone, index, |old| *old = operand);
    }
    for index in 0..editor.phys_operands(clone).len() {
        editor.remove_phys_flags(clone, index, OperandFlags::KILLED);
    }
    clone
}

/// Whether `def` leaves nothing of what its register held.
fn begins(editor: &Editor<'_>, def: &Operand) -> bool {
    def.overwrites().contains(editor.class(def.reg).lanes)
}

fn rename_readers(facts: &Facts<'_>, holder: &Holder, clones: &Clones, editor: &mut Editor<'_>) {
    let (Some(site), value) = (holder.site, &facts.values[holder.value]) else { return };
    // A value that reads itself may be cloned only in part.
    let mut writes = value.writes.iter().rev();
    let Some((&write, &clone)) = writes.find_map(|at| Some((at, clones.get(&(site, *at))?))) else {
        return;
    };
    let mut defs = facts.operands(write).iter().zip(editor.operands(clone));
    let Some((_, &Operand { reg, .. })) =
        defs.find(|(old, _)| old.is_def() && old.reg == value.reg)
    else {
        return;
    };
    for reader in &holder.readers {
        let inst = match reader.is_clone() {
            true => clones[&(reader.at, reader.origin.at)],
            false => facts.order.inst(reader.at),
        };
        editor.change_operand(inst, reader.origin.index as usize, |operand| {
            operand.reg = reg;
            operand.flags -= OperandFlags::KILLED;
        });
        // An indexed read names the start of its tuple as `undef`.
        editor.change_operands(inst, |start| {
            let is_free = !start.flags.intersects(OperandFlags::DEF | OperandFlags::TIED);
            if start.reg == value.reg && is_free && start.flags.contains(OperandFlags::UNDEF) {
                start.reg = reg;
            }
        });
    }
}

/// A walk from the bottom up that drops the repeatable instructions whose results nothing reads.
struct Sweep<'a> {
    facts: &'a Facts<'a>,
    /// The lanes that are read further down, or around a loop.
    read: SecondaryMap<Reg, Lanes>,
    /// The nearest write further down that keeps other lanes, and whether another block has one too.
    continued: SecondaryMap<Reg, Option<(Block, Inst, bool)>>,
}

impl<'a> Sweep<'a> {
    fn new(facts: &'a Facts<'a>) -> Self {
        let mut read = SecondaryMap::new();
        facts.merged.iter().enumerate().for_each(|(reg, &lanes)| read[Reg::new(reg)] = lanes);
        Self { facts, read, continued: SecondaryMap::new() }
    }

    fn block(&mut self, editor: &mut Editor<'_>, block: Block, mut insts: Vec<Inst>) -> Vec<Inst> {
        let mut flags_read: FxHashSet<usize> = FxHashSet::default();
        insts.reverse();
        insts.retain(|&inst| {
            let mut flags = editor.phys_operands(inst).iter().filter(|phys| phys.flags.is_def());
            let is_needed = !editor.is(inst, InstFlags::REPEATABLE)
                || editor.is(inst, InstFlags::SEQUENCED)
                || flags.any(|def| {
                    self.facts.sites.roams(def)
                        || def.units().any(|unit| flags_read.contains(&unit))
                })
                || !self.drop(editor, block, inst);
            if is_needed {
                let phys = editor.phys_operands(inst).iter();
                let defs = phys.clone().filter(|def| def.flags.is_def());
                defs.flat_map(|def| def.units()).for_each(|unit| _ = flags_read.remove(&unit));
                flags_read.extend(phys.filter(|read| read.flags.is_read()).flat_map(|r| r.units()));
                self.keep(editor, block, inst);
            }
            is_needed
        });
        insts.reverse();
        insts
    }

    fn keep(&mut self, editor: &Editor<'_>, block: Block, inst: Inst) {
        for operand in editor.operands(inst) {
            if operand.is_read() {
                self.read[operand.reg] |= operand.lanes;
            } else if operand.is_def() {
                let below = self.continued[operand.reg];
                let elsewhere = below.is_some_and(|(other, _, more)| more || other != block);
                if elsewhere || !begins(editor, operand) {
                    self.continued[operand.reg] = Some((block, inst, elsewhere));
                } else {
                    self.continued[operand.reg] = None;
                }
            }
        }
    }

    /// Whether `inst` can go. If it began a register, the next write then does.
    fn drop(&mut self, editor: &mut Editor<'_>, block: Block, inst: Inst) -> bool {
        let mut heirs: SmallVec<[(Inst, Reg); 2]> = SmallVec::new();
        let mut defs = editor.operands(inst).iter().filter(|operand| operand.is_def()).peekable();
        if defs.peek().is_none() && !editor.phys_operands(inst).iter().any(|p| p.flags.is_def()) {
            return false;
        }
        for def in defs {
            match self.continued[def.reg].filter(|_| begins(editor, def)) {
                _ if self.read[def.reg].overlaps(def.lanes) => return false,
                Some((other, _, elsewhere)) if elsewhere || other != block => return false,
                heir => heirs.extend(heir.map(|(_, heir, _)| (heir, def.reg))),
            }
        }
        for (heir, reg) in heirs {
            self.continued[reg] = None;
            editor.change_operands(heir, |def| {
                if def.is_def() && def.reg == reg {
                    def.flags |= OperandFlags::UNDEF;
                }
            });
        }
        true
    }
}
