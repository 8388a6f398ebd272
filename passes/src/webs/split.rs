//! Gives each web of a register, a set of writes joined by their readers, a register of its own.

use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;
use wavesched_ir::{Block, Function, Inst, InstFlags, Lanes, OperandFlags, Reg};

use super::{WholeRegisters, order};

/// What a write or the start of a block puts into a register.
type Value = usize;

/// How code names one register, in layout order.
#[derive(Default)]
struct Mentions {
    values: Vec<Value>,
    writes: Vec<Lanes>,
    reads: Vec<Lanes>,
}

struct Webs {
    joined: UnionFind<Value>,
    entering: FxHashMap<(Block, Reg), Value>,
    mentions: FxHashMap<Reg, Mentions>,
    /// The value that each operand names, by instruction and position.
    operands: Vec<(Inst, usize, Value)>,
}

pub(super) fn split(
    function: &mut Function,
    whole: &WholeRegisters,
    has_dead_write: &[bool],
    number: impl Fn(Reg) -> u32,
) {
    let mut writes = vec![0_u32; function.reg_count()];
    for def in whole.pairs(function).flat_map(|(inst, _)| function.operands(inst)) {
        writes[def.reg.index()] += u32::from(def.is_def() && has_dead_write[def.reg.index()]);
    }
    if writes.iter().all(|&count| count < 2) {
        return;
    }
    let mut webs = Webs {
        joined: UnionFind::new_empty(),
        entering: FxHashMap::default(),
        mentions: FxHashMap::default(),
        operands: Vec::new(),
    };
    for block in function.blocks() {
        webs.walk(function, whole, block, |reg| writes[reg.index()] > 1);
    }

    let mut registers: Vec<_> = webs.mentions.iter().collect();
    registers.sort_unstable_by_key(|(reg, _)| (number(**reg), **reg));
    let mut names: FxHashMap<Value, Reg> = FxHashMap::default();
    for (&reg, mentions) in registers {
        for (rank, write) in order::writes(&mentions.writes, &mentions.reads).enumerate() {
            let name = || if rank == 0 { reg } else { function.copy_reg(reg) };
            names.entry(webs.joined.find_mut(mentions.values[write])).or_insert_with(name);
        }
    }
    for (inst, position, value) in webs.operands {
        if let Some(&reg) = names.get(&webs.joined.find_mut(value)) {
            function.operands_mut(inst)[position].reg = reg;
        }
    }
}

impl Webs {
    fn entering(&mut self, block: Block, reg: Reg) -> Value {
        *self.entering.entry((block, reg)).or_insert_with(|| self.joined.new_set())
    }

    fn walk(
        &mut self,
        function: &Function,
        whole: &WholeRegisters,
        block: Block,
        is_suspect: impl Fn(Reg) -> bool,
    ) {
        let live_in = whole.liveness.live_in(block).iter().filter(|entry| is_suspect(entry.0));
        let mut held: FxHashMap<Reg, Value> =
            live_in.map(|(reg, _)| (reg, self.entering(block, reg))).collect();
        let mut just_written: FxHashMap<Reg, Value> = FxHashMap::default();
        for (&inst, &stand_in) in function.insts(block).iter().zip(whole.function.insts(block)) {
            let arounds = whole.liveness.operands(&whole.function, stand_in).map(|pair| pair.1);
            let suspects = (function.operands(inst).iter().zip(arounds).enumerate())
                .filter(|(_, (operand, _))| is_suspect(operand.reg));
            if function.is(inst, InstFlags::DEBUG) {
                for (position, (operand, _)) in suspects {
                    let value = held.get(&operand.reg);
                    self.operands.extend(value.map(|&value| (inst, position, value)));
                }
                continue;
            }
            just_written.clear();
            for (_, (def, _)) in suspects.clone().filter(|(_, (operand, _))| operand.is_def()) {
                let value = *just_written.entry(def.reg).or_insert_with(|| self.joined.new_set());
                if let Some(&earlier) = held.get(&def.reg) {
                    self.joined.union(earlier, value);
                }
                let mentions = self.mentions.entry(def.reg).or_default();
                mentions.values.push(value);
                mentions.writes.push(def.lanes);
            }
            for (position, (operand, _)) in suspects.clone() {
                if operand.is_read() {
                    self.mentions.entry(operand.reg).or_default().reads.push(operand.lanes);
                }
                let source = if operand.is_read() { &held } else { &just_written };
                self.operands.extend(source.get(&operand.reg).map(|&v| (inst, position, v)));
            }
            for (_, (operand, around)) in suspects {
                if operand.flags.contains(OperandFlags::DEBUG) {
                    continue;
                }
                if around.after.is_empty() {
                    held.remove(&operand.reg);
                } else if let Some(&value) = just_written.get(&operand.reg) {
                    held.insert(operand.reg, value);
                }
            }
        }
        for &next in function.successors(block) {
            for (&reg, &value) in &held {
                if whole.liveness.live_in(next).get(reg).any() {
                    let entering = self.entering(next, reg);
                    self.joined.union(value, entering);
                }
            }
        }
    }
}
