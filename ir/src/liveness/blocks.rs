//! The dataflow between blocks.

use super::bits::{Packing, Words, merge, zip};
use crate::{Block, Function, Lanes, OperandFlags, Reg};

/// What a block does to one register that it names.
struct Mention {
    reg: Reg,
    exposed: Lanes,
    overwritten: Lanes,
    written: Lanes,
}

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
    let (mentions, starts) = mentions(function);
    let packing = pack_crossing_registers(function, &mentions);
    let mut dense = vec![[0; 3]; packing.words()];
    let effect = |ends: &[usize]| effect(&mentions[ends[0]..ends[1]], &packing, &mut dense);
    let effects: Vec<Effect> = starts.windows(2).map(effect).collect();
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

/// The mentions of all blocks end to end, and where those of each start and the last end.
fn mentions(function: &Function) -> (Vec<Mention>, Vec<usize>) {
    let mut mentions: Vec<Mention> = Vec::with_capacity(function.reg_count() * 3 / 2);
    let mut starts = vec![0];
    // For each register, one more than the index of its last mention.
    let mut ends = vec![0_u32; function.reg_count()];
    for block in function.blocks() {
        let start = mentions.len();
        for &inst in function.insts(block) {
            let (operands, mut defs_end) = (function.operands(inst), 0);
            for (index, operand) in operands.iter().enumerate() {
                let end = &mut ends[operand.reg.index()];
                if *end as usize <= start {
                    let [exposed, overwritten, written] = [Lanes::NONE; 3];
                    mentions.push(Mention { reg: operand.reg, exposed, overwritten, written });
                    *end = mentions.len() as u32;
                }
                if operand.is_read() {
                    let mention = &mut mentions[*end as usize - 1];
                    mention.exposed |= operand.lanes & !mention.overwritten;
                } else if operand.is_def() {
                    defs_end = index + 1;
                }
            }
            let defs = operands[..defs_end].iter().filter(|operand| operand.is_def());
            for def in defs.clone() {
                let mention = &mut mentions[ends[def.reg.index()] as usize - 1];
                mention.overwritten |= def.overwrites();
                mention.written &= !def.overwrites();
            }
            for def in defs {
                mentions[ends[def.reg.index()] as usize - 1].written |= def.lanes;
            }
        }
        starts.push(mentions.len());
    }
    (mentions, starts)
}

/// Gives a place to each register that some block reads before writing, in order of first mention.
fn pack_crossing_registers(function: &Function, mentions: &[Mention]) -> Packing {
    let mut waits = vec![false; function.reg_count()];
    mentions.iter().for_each(|mention| waits[mention.reg.index()] |= mention.exposed.any());
    let mut packing = Packing::new(waits.len());
    for &Mention { reg, .. } in mentions {
        if std::mem::take(&mut waits[reg.index()]) {
            packing.place(reg, function.class(reg).lanes);
        }
    }
    packing
}

fn effect(mentions: &[Mention], packing: &Packing, dense: &mut [[u64; 3]]) -> Effect {
    let mut touched: Vec<usize> = Vec::new();
    for &Mention { reg, exposed, overwritten, written } in mentions {
        let Some((word, field)) = packing.pack(reg, Lanes::ALL) else { continue };
        if dense[word] == [0; 3] {
            touched.push(word);
        }
        for (bits, lanes) in dense[word].iter_mut().zip([exposed, overwritten, written]) {
            *bits |= lanes.0 << field.trailing_zeros() & field;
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
