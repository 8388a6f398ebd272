//! Memory clauses. Where a run of loads may be replayed, its inputs must outlive all of it.

mod kills;
mod scan;

use wavesched_ir::{Function, Inst, InstDesc, Lanes, Liveness, OperandFlags, Reg, RegClass};

/// What forming clauses needs to know beyond the [`Machine`](wavesched_ir::Machine).
pub trait ClauseTarget {
    /// An instruction that emits no code, and only keeps its operands live.
    fn kill(&self) -> InstDesc;

    /// The sub-registers of `class` that make up `lanes`.
    fn cover(&self, class: RegClass, lanes: Lanes) -> Vec<Lanes>;

    /// The registers that `members` read, each once, in the order that their kills are to have.
    fn kill_order(&self, function: &Function, members: &[Inst]) -> Vec<Reg>;
}

/// What [`form_clauses`] did.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Clauses {
    /// The clauses found.
    pub count: usize,
    /// The kills added.
    pub kills: usize,
    /// The fewest waves that any of the clauses allows.
    pub occupancy: Option<u32>,
}

/// Adds kills behind each run of loads that the pressure allows, so that no result of the run can
/// take the register of one of its inputs. Nothing moves.
///
/// A `KILLED` flag on such an input goes stale. [`settle_liveness`](crate::settle_liveness) leaves none.
pub fn form_clauses(function: &mut Function, target: &impl ClauseTarget) -> Clauses {
    if function.machine().max_clause < 2 {
        return Clauses::default();
    }
    let found = scan::clauses(function, &Liveness::new(function), target);
    let desc = target.kill();
    for in_block in found.chunk_by(|a, b| a.block == b.block) {
        let old = std::mem::take(function.insts_mut(in_block[0].block));
        let (mut new, mut done) = (Vec::with_capacity(old.len()), 0);
        for clause in in_block {
            revive(function, &old[clause.first..=clause.last], &clause.kills);
            new.extend(&old[std::mem::replace(&mut done, clause.last + 1)..=clause.last]);
            new.extend(clause.kills.iter().map(|kill| function.add_inst(&desc, kill, &[])));
        }
        new.extend(&old[done..]);
        *function.insts_mut(in_block[0].block) = new;
    }
    Clauses {
        count: found.len(),
        kills: found.iter().map(|clause| clause.kills.len()).sum(),
        occupancy: found.iter().map(|clause| clause.occupancy).min(),
    }
}

/// A write is not dead while a kill below it reads other lanes of its register. LLVM leaves the flag,
/// and then cannot read its own output.
fn revive(function: &mut Function, clause: &[Inst], kills: &[kills::Kill]) {
    for &inst in clause {
        for operand in function.operands_mut(inst) {
            if kills.iter().flatten().any(|read| read.is_read() && read.reg == operand.reg) {
                operand.flags -= OperandFlags::DEAD;
            }
        }
    }
}
