//! The dataflow between blocks.

use super::bits::{Packing, Words, merge, zip};
use crate::{Block, Function, Lanes, OperandFlags, Reg};

/// What a block does to the lanes that cross blocks.
#[derive(Default)]
struct Effect {
    /// Read before any write.
    exposed: Words,
    /// Written or cut off.
    overwritten: Words,
    /// Holding a write of this block at its end.
    written: Words,
}

/// What the backward pass finds: the lanes that some path from each point reads.
struct Needs {
    packing: Packing,
    effects: Vec<Effect>,
    needed_in: Vec<Words>,
    needed_out: Vec<Words>,
}

/// `visit` hears of the size of each set, and may end the pass by returning `false`.
fn needs(function: &Function, mut visit: impl FnMut(usize) -> bool) -> Needs {
    let packing = pack_crossing_registers(function);
    let mut dense = vec![[0; 3]; packing.words()];
    let effects: Vec<Effect> =
        function.blocks().map(|block| effect(function, block, &packing, &mut dense)).collect();
    let backward =
        Direction { from: Function::successors, to: Function::predecessors, reversed: true };
    let (needed_out, needed_in) = backward.settle(function, &[], |block, set, spare| {
        let effect = &effects[block.index()];
        merge(set, &effect.overwritten, spare, |a, b| a & !b);
        merge(set, &effect.exposed, spare, |a, b| a | b);
        visit(set.len())
    });
    Needs { packing, effects, needed_in, needed_out }
}

/// Whether the live sets take more than about four million words of 32 registers to work out. That
/// needs thousands of registers live across thousands of blocks, and would take gigabytes.
pub(crate) fn is_too_dense(function: &Function) -> bool {
    const MOST_WORDS: usize = 4 << 20;
    let mut words = 0;
    if function.blocks().len().saturating_mul(function.reg_count()) > MOST_WORDS {
        needs(function, |size| {
            words += size;
            words <= MOST_WORDS
        });
    }
    words > MOST_WORDS
}

/// The packing, and the live-in and live-out lanes of each block.
pub(super) fn solve(function: &Function) -> (Packing, Vec<Words>, Vec<Words>) {
    let Needs { packing, effects, needed_in, needed_out } = needs(function, |_| true);
    let forward =
        Direction { from: Function::predecessors, to: Function::successors, reversed: false };
    let is_root = |block: &Block| function.predecessors(*block).is_empty();
    let reads_unwritten =
        function.blocks().filter(is_root).any(|root| !needed_in[root.index()].is_empty());
    let assumed = if reads_unwritten {
        lone_values(function, &packing, &effects, &needed_out)
    } else {
        Words::new()
    };
    let (mut live_in, live_out) = forward.settle(function, &assumed, |block, set, spare| {
        let effect = &effects[block.index()];
        merge(set, &effect.overwritten, spare, |a, b| a & !b);
        merge(set, &effect.written, spare, |a, b| a | b);
        merge(set, &needed_out[block.index()], spare, |a, b| a & b);
        true
    });
    let mut spare = Words::new();
    for (written, needed) in live_in.iter_mut().zip(&needed_in) {
        merge(written, needed, &mut spare, |a, b| a & b);
    }
    (packing, live_in, live_out)
}

/// The lanes that count as written where control starts. When a read can get only one value, LLVM
/// keeps that value live on all paths to the read, even on those that never pass its write.
fn lone_values(
    function: &Function,
    packing: &Packing,
    effects: &[Effect],
    needed_out: &[Words],
) -> Words {
    let mut ends = vec![0_u32; function.reg_count()];
    let insts = function.blocks().flat_map(|block| function.insts(block));
    for def in insts.flat_map(|&inst| function.operands(inst)).filter(|operand| operand.is_def()) {
        // A write that cuts lanes off tells LLVM that some paths have no value.
        let cuts = def.flags.contains(OperandFlags::UNDEF | OperandFlags::PARTIAL);
        ends[def.reg.index()] += 1 + u32::from(cuts);
    }
    let mut lone = vec![0; packing.words()];
    let regs = (0..ends.len()).filter(|&index| ends[index] == 1).map(Reg::new);
    regs.filter_map(|reg| packing.pack(reg, Lanes::ALL))
        .for_each(|(word, bits)| lone[word] |= bits);
    let mut assumed = vec![0; packing.words()];
    for (effect, needed) in effects.iter().zip(needed_out) {
        for (word, written, needed) in zip(&effect.written, needed) {
            assumed[word as usize] |= written & needed & lone[word as usize];
        }
    }
    (0..).zip(assumed).filter(|word| word.1 != 0).collect()
}

/// Gives a place to each register that some block reads before writing, in order of first mention.
fn pack_crossing_registers(function: &Function) -> Packing {
    #[derive(Clone, Copy, Default)]
    struct Seen {
        overwritten: Lanes,
        block: u32,
        crosses: bool,
    }
    let mut seen = vec![Seen::default(); function.reg_count()];
    let mut mentioned: Vec<Reg> = Vec::with_capacity(seen.len());
    for block in function.blocks() {
        let stamp = block.index() as u32 + 1;
        for &inst in function.insts(block) {
            let operands = function.operands(inst);
            for operand in operands {
                let seen = &mut seen[operand.reg.index()];
                if seen.block != stamp {
                    mentioned.extend((seen.block == 0).then_some(operand.reg));
                    (seen.block, seen.overwritten) = (stamp, Lanes::NONE);
                }
                seen.crosses |= operand.is_read() && !seen.overwritten.contains(operand.lanes);
            }
            for operand in operands.iter().filter(|operand| operand.is_def()) {
                seen[operand.reg.index()].overwritten |= operand.overwrites();
            }
        }
    }
    let mut packing = Packing::new(seen.len());
    for reg in mentioned.into_iter().filter(|reg| seen[reg.index()].crosses) {
        packing.place(reg, function.class(reg).lanes);
    }
    packing
}

fn effect(function: &Function, block: Block, packing: &Packing, dense: &mut [[u64; 3]]) -> Effect {
    let mut touched: Vec<usize> = Vec::new();
    for &inst in function.insts(block) {
        let operands = function.operands(inst);
        let mut writes = false;
        for operand in operands.iter().filter(|operand| operand.is_read() || operand.is_def()) {
            let Some((word, bits)) = packing.pack(operand.reg, operand.lanes) else { continue };
            if dense[word] == [0; 3] {
                touched.push(word);
            }
            let [exposed, overwritten, _] = &mut dense[word];
            *exposed |= if operand.is_read() { bits & !*overwritten } else { 0 };
            writes |= operand.is_def();
        }
        if !writes {
            continue;
        }
        let defs = operands.iter().filter(|operand| operand.is_def());
        for (word, bits) in defs.clone().filter_map(|def| packing.pack(def.reg, def.overwrites())) {
            dense[word][1] |= bits;
            dense[word][2] &= !bits;
        }
        for (word, bits) in defs.filter_map(|def| packing.pack(def.reg, def.lanes)) {
            dense[word][2] |= bits;
        }
    }
    touched.sort_unstable();
    let mut effect = Effect::default();
    for word in touched {
        let sets = [&mut effect.exposed, &mut effect.overwritten, &mut effect.written];
        for (set, bits) in sets.into_iter().zip(std::mem::take(&mut dense[word])) {
            set.extend((bits != 0).then_some((word as u32, bits)));
        }
    }
    effect
}

struct Direction {
    from: fn(&Function, Block) -> &[Block],
    to: fn(&Function, Block) -> &[Block],
    reversed: bool,
}

impl Direction {
    /// The least sets that enter and leave each block, where `cross` takes a set through a block
    /// and `start` enters those that nothing leads to. It stops short once `cross` returns `false`.
    fn settle(
        &self,
        function: &Function,
        start: &[(u32, u64)],
        mut cross: impl FnMut(Block, &mut Words, &mut Words) -> bool,
    ) -> (Vec<Words>, Vec<Words>) {
        let count = function.blocks().len();
        let (mut entering, mut leaving) = (vec![Words::new(); count], vec![Words::new(); count]);
        let (mut set, mut spare) = (Words::new(), Words::new());
        let turn = |index: usize| if self.reversed { count - 1 - index } else { index };
        let mut stale = vec![true; count];
        let mut work: std::collections::BinaryHeap<_> = (0..count).map(std::cmp::Reverse).collect();
        while let Some(std::cmp::Reverse(next)) = work.pop() {
            let block = Block::new(turn(next));
            stale[block.index()] = false;
            set.clear();
            if (self.from)(function, block).is_empty() {
                set.extend(start);
            }
            for from in (self.from)(function, block) {
                merge(&mut set, &leaving[from.index()], &mut spare, |a, b| a | b);
            }
            entering[block.index()].clone_from(&set);
            if !cross(block, &mut set, &mut spare) {
                break;
            }
            if set != leaving[block.index()] {
                leaving[block.index()].clone_from(&set);
                for to in (self.to)(function, block) {
                    if !std::mem::replace(&mut stale[to.index()], true) {
                        work.push(std::cmp::Reverse(turn(to.index())));
                    }
                }
            }
        }
        (entering, leaving)
    }
}
