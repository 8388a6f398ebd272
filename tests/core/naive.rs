//! Liveness from its definition: dense sets at every point, iterated until nothing changes.

use wavesched::ir::{Block, Function, Inst, InstFlags, Lanes, Operand, OperandFlags, Reg};
use wavesched::pressure::Pressure;

/// The lanes of every register.
pub type Set = Vec<Lanes>;

/// For each block, the live set before each instruction and after the last.
pub fn liveness(function: &Function) -> Vec<Vec<Set>> {
    let empty =
        |block| vec![vec![Lanes::NONE; function.reg_count()]; function.insts(block).len() + 1];
    let mut written: Vec<Vec<Set>> = function.blocks().map(empty).collect();
    let mut needed = written.clone();
    loop {
        let known = (written.clone(), needed.clone());
        for block in function.blocks() {
            let (insts, at) = (function.insts(block), block.index());
            for from in function.predecessors(block) {
                written[at][0] = union(&written[at][0], written[from.index()].last().unwrap());
            }
            for (position, &inst) in insts.iter().enumerate() {
                written[at][position + 1] =
                    cross(function, inst, &written[at][position], Operand::is_def);
            }
            for to in function.successors(block) {
                needed[at][insts.len()] = union(&needed[at][insts.len()], &needed[to.index()][0]);
            }
            for (position, &inst) in insts.iter().enumerate().rev() {
                needed[at][position] =
                    cross(function, inst, &needed[at][position + 1], Operand::is_read);
            }
        }
        if known.0 == written && known.1 == needed {
            break;
        }
    }
    let lanes = needed.iter_mut().flatten().flatten();
    lanes.zip(written.iter().flatten().flatten()).for_each(|(needed, &written)| *needed &= written);
    needed
}

fn union(a: &Set, b: &Set) -> Set {
    a.iter().zip(b).map(|(&a, &b)| a | b).collect()
}

fn cross(function: &Function, inst: Inst, set: &Set, adds: fn(&Operand) -> bool) -> Set {
    let (mut set, operands) = (set.clone(), function.operands(inst));
    operands.iter().for_each(|operand| set[operand.reg.index()] &= !operand.overwrites());
    operands
        .iter()
        .filter(|operand| adds(operand))
        .for_each(|operand| set[operand.reg.index()] |= operand.lanes);
    set
}

pub fn members(set: &Set) -> Vec<(Reg, Lanes)> {
    set.iter()
        .enumerate()
        .filter(|(_, lanes)| lanes.any())
        .map(|(at, &lanes)| (Reg::new(at), lanes))
        .collect()
}

pub fn pressure(function: &Function, set: &Set) -> Pressure {
    let each =
        members(set).into_iter().map(|(reg, lanes)| Pressure::of(function.class(reg), lanes));
    each.fold(Pressure::default(), |sum, one| sum + one)
}

/// Each instruction with its block and position.
pub fn placed(function: &Function) -> Vec<(Block, usize, Inst)> {
    let of = |block| {
        function
            .insts(block)
            .iter()
            .enumerate()
            .map(move |(position, &inst)| (block, position, inst))
    };
    function.blocks().flat_map(of).collect()
}

/// Flags each operand whose register is not live afterwards, and each last read of a physical one.
pub fn set_flags(function: &mut Function) {
    let live = liveness(function);
    for (block, position, inst) in placed(function) {
        if function.is(inst, InstFlags::DEBUG) {
            continue;
        }
        for operand in function.operands_mut(inst) {
            if live[block.index()][position + 1][operand.reg.index()].is_empty() {
                operand.flags |=
                    if operand.is_def() { OperandFlags::DEAD } else { OperandFlags::KILLED };
            }
        }
        for at in 0..function.phys_operands(inst).len() {
            let read = function.phys_operands(inst)[at];
            if !read.flags.is_def()
                && read.first < crate::generator::MODE
                && !read.units().any(|unit| is_read_again(function, block, position, unit))
            {
                function.phys_operands_mut(inst)[at].flags |= OperandFlags::KILLED;
            }
        }
    }
}

/// Whether the value that the instruction at `position` finds in `unit` is read later in the block.
fn is_read_again(function: &Function, block: Block, position: usize, unit: usize) -> bool {
    let names = |inst: Inst, def: bool| {
        function
            .phys_operands(inst)
            .iter()
            .any(|phys| phys.flags.is_def() == def && phys.units().contains(&unit))
    };
    let pairs = function.insts(block)[position..].windows(2);
    pairs.take_while(|pair| !names(pair[0], true)).any(|pair| names(pair[1], false))
}

/// The first instruction with a flag that is not true, and which flag that is.
pub fn false_flag(function: &Function) -> Option<(Inst, &'static str)> {
    let live = liveness(function);
    let mut begun = vec![false; function.reg_count()];
    for (block, position, inst) in placed(function) {
        let after = &live[block.index()][position + 1];
        for operand in function.operands(inst) {
            let (has, lanes) = (|flag| operand.flags.contains(flag), after[operand.reg.index()]);
            let rewritten =
                function.operands(inst).iter().filter(|def| def.is_def() && def.reg == operand.reg);
            let kept = rewritten.fold(lanes, |lanes, def| lanes & !def.lanes);
            if has(OperandFlags::DEAD) && lanes.overlaps(operand.lanes) {
                return Some((inst, "dead"));
            } else if has(OperandFlags::KILLED) && operand.is_read() && kept.any() {
                return Some((inst, "killed"));
            } else if operand.is_def()
                && !std::mem::replace(&mut begun[operand.reg.index()], true)
                && has(OperandFlags::PARTIAL)
                && !has(OperandFlags::UNDEF)
            {
                return Some((inst, "no undef on the first write"));
            }
        }
        let killed = function
            .phys_operands(inst)
            .iter()
            .filter(|phys| phys.flags.contains(OperandFlags::KILLED));
        if killed
            .flat_map(|phys| phys.units())
            .any(|unit| is_read_again(function, block, position, unit))
        {
            return Some((inst, "killed physical register"));
        }
    }
    None
}

/// The function as text, for failure messages.
pub fn listing(function: &Function) -> String {
    let line = |(block, _, inst): (Block, usize, Inst)| {
        let operands = function
            .operands(inst)
            .iter()
            .map(|operand| (operand.reg, operand.lanes, operand.flags));
        let (origin, flags) = (function.origin(inst), function.flags(inst));
        format!(
            "{block} {origin} {flags:?} {:?} {:?}\n",
            Vec::from_iter(operands),
            function.phys_operands(inst)
        )
    };
    placed(function).into_iter().map(line).collect()
}
