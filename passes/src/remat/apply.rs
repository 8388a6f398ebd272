//! Makes the copies, renames their readers, and drops what is no longer read.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use wavesched_ir::{Block, Editor, Function, Inst, OperandFlags, Reg};

use super::{RematPlan, Rematerializer};

pub(super) fn apply(remat: &Rematerializer<'_>, plan: &RematPlan, function: &mut Editor<'_>) {
    let Rematerializer { function: original, layout, facts, .. } = remat;
    let inst_at = |position: u32| layout.insts[position as usize];
    let mut before: FxHashMap<Inst, Vec<Inst>> = FxHashMap::default();
    let mut blocks: Vec<Block> = Vec::new();
    // All copies are made from untouched instructions, and only then are readers renamed.
    let mut renames = Vec::new();
    for choice in &plan.choices {
        for &(first, last) in &choice.groups {
            let names: SmallVec<[(Reg, Reg); 4]> =
                choice.chain.iter().map(|&reg| (reg, function.clone_reg(reg))).collect();
            for &write in choice.chain.iter().flat_map(|&reg| facts.writes(reg)) {
                let copy = function.clone_inst(inst_at(write));
                names.iter().for_each(|&(old, new)| function.rename(copy, old, new));
                let is_first = choice.chain.iter().any(|&reg| facts.writes(reg)[0] == write);
                function.change_operands(copy, |operand| {
                    operand.flags -= OperandFlags::KILLED | OperandFlags::DEAD;
                    if operand.flags.contains(OperandFlags::DEF | OperandFlags::PARTIAL) {
                        operand.flags.set(OperandFlags::UNDEF, is_first);
                    }
                });
                for index in 0..function.phys_operands(copy).len() {
                    function.remove_phys_flags(copy, index, OperandFlags::KILLED);
                }
                before.entry(inst_at(first)).or_default().push(copy);
            }
            let name = names[names.len() - 1];
            let reads = facts.reads(name.0);
            let from_first = reads[reads.partition_point(|&read| read < first)..].iter();
            let group = from_first.take_while(|&&read| read <= last);
            renames.extend(group.map(|&read| (inst_at(read), name)));
            blocks.push(facts.place(first).block);
        }
    }
    renames.into_iter().for_each(|(inst, (old, new))| function.rename(inst, old, new));

    let copies = before.values().flatten();
    let inputs: FxHashSet<Reg> = copies
        .clone()
        .flat_map(|&copy| function.operands(copy))
        .map(|operand| operand.reg)
        .collect();
    for &read in inputs
        .iter()
        .filter(|reg| reg.index() < original.reg_count())
        .flat_map(|&reg| facts.reads(reg))
    {
        function.change_operands(inst_at(read), |operand| operand.flags -= OperandFlags::KILLED);
    }
    let dropped = unread(remat, plan, function, layout.insts.iter().chain(copies).copied());
    blocks.extend(dropped.values());
    blocks.sort_unstable();
    blocks.dedup();
    for block in blocks {
        let old = function.insts(block).iter();
        let with_copies =
            old.flat_map(|&inst| before.remove(&inst).into_iter().flatten().chain([inst]));
        function.arrange(block, with_copies.filter(|inst| !dropped.contains_key(inst)).collect());
    }
}

/// The instructions of the plan's chains, originals and copies, whose results nothing names any more.
fn unread(
    remat: &Rematerializer<'_>,
    plan: &RematPlan,
    function: &Function,
    all: impl Iterator<Item = Inst>,
) -> FxHashMap<Inst, Block> {
    let inputs = |inst: Inst| {
        let operands = function.operands(inst);
        operands
            .iter()
            .filter(|read| {
                !read.is_def() && !operands.iter().any(|def| def.is_def() && def.reg == read.reg)
            })
            .map(|read| read.reg)
    };
    let chains: FxHashSet<Reg> =
        plan.choices.iter().flat_map(|choice| choice.chain.iter().copied()).collect();
    let mut writers: FxHashMap<Reg, SmallVec<[Inst; 2]>> = FxHashMap::default();
    let mut readers = vec![0_u32; function.reg_count()];
    for inst in all {
        let operands = function.operands(inst).iter();
        match operands
            .clone()
            .find(|def| def.is_def() && chains.contains(&function.reg_origin(def.reg)))
        {
            Some(def) => {
                writers.entry(def.reg).or_default().push(inst);
                inputs(inst).for_each(|reg| readers[reg.index()] += 1);
            }
            None => operands
                .filter(|read| !read.is_def())
                .for_each(|read| readers[read.reg.index()] += 1),
        }
    }
    let mut work: Vec<Reg> =
        writers.keys().copied().filter(|reg| readers[reg.index()] == 0).collect();
    let mut dropped = FxHashMap::default();
    while let Some(reg) = work.pop() {
        let block = remat.facts.place(remat.facts.writes(function.reg_origin(reg))[0]).block;
        for &inst in &writers[&reg] {
            dropped.insert(inst, block);
            for input in inputs(inst) {
                readers[input.index()] -= 1;
                work.extend(
                    (readers[input.index()] == 0 && writers.contains_key(&input)).then_some(input),
                );
            }
        }
    }
    dropped
}
