//! The `KILL`s of a clause, spelled and ordered as LLVM 22 has them.

use wavesched_amdgpu::{Class, Opcode, PhysReg};
use wavesched_ir::{Function, Inst, InstDesc, InstFlags, Lanes, OperandFlags, Reg, RegClass};
use wavesched_mir::MirFunction;
use wavesched_passes::ClauseTarget;

pub(super) struct LlvmClauses<'a>(pub &'a MirFunction<'a>);

/// A register by LLVM's number, and its id if it is virtual.
type Key = (u32, Option<Reg>);

impl LlvmClauses<'_> {
    fn virtual_key(&self, reg: Reg) -> Key {
        let number = match reg.index().checked_sub(self.0.function().reg_count()) {
            Some(added) => self.0.next_reg_number() + added as u32,
            None => self.0.reg_number(reg),
        };
        (number, Some(reg))
    }

    /// The registers that `inst` reads, in the order of its operands.
    fn reads(&self, function: &Function, inst: Inst) -> impl Iterator<Item = Key> + use<> {
        let place =
            |flags: OperandFlags, tag: u16| (flags.contains(OperandFlags::IMPLICIT), Some(tag));
        let virtuals = (function.operands(inst).iter().filter(|operand| !operand.is_def()))
            .map(|read| (place(read.flags, read.tag), self.virtual_key(read.reg)));
        let physicals = function.phys_operands(inst).iter().filter(|read| !read.flags.is_def());
        let physicals = physicals
            .map(|read| (place(read.flags, read.tag), read.first..read.first + read.count));
        // `$exec` is a flag to us, and the first implicit operand to LLVM.
        let exec = PhysReg::named("exec").filter(|_| function.is(inst, InstFlags::MASKED));
        let physicals = physicals
            .chain(exec.map(|exec| ((true, None), exec.units())))
            .filter_map(|(place, units)| Some((place, (PhysReg::number_of(units)?, None))));
        let mut reads: Vec<_> = virtuals.chain(physicals).collect();
        reads.sort_unstable();
        reads.into_iter().map(|read| read.1)
    }
}

impl ClauseTarget for LlvmClauses<'_> {
    fn kill(&self) -> InstDesc {
        self.0.gpu().describe(Opcode::named("KILL").expect("the tables have `KILL`"))
    }

    fn cover(&self, class: RegClass, lanes: Lanes) -> Vec<Lanes> {
        let class = Class::of(class).expect("MIR has only LLVM's classes");
        class.cover(lanes).into_iter().map(|sub| sub.lanes()).collect()
    }

    /// LLVM keeps the reads in a hash table, and its `KILL`s come out from the last slot to the first.
    fn kill_order(&self, function: &Function, members: &[Inst]) -> Vec<Reg> {
        let (mut slots, mut used) = (vec![None; 64], 0);
        for key in members.iter().flat_map(|&member| self.reads(function, member)) {
            if slot(&mut slots, key).is_some() {
                continue;
            }
            used += 1;
            if used * 4 >= slots.len() * 3 {
                let doubled = vec![None; slots.len() * 2];
                for old in std::mem::replace(&mut slots, doubled).into_iter().flatten() {
                    *slot(&mut slots, old) = Some(old);
                }
            }
            *slot(&mut slots, key) = Some(key);
        }
        slots.into_iter().rev().filter_map(|key| key?.1).collect()
    }
}

/// The slot that holds `key`, or the one where it goes. After a collision it steps on by 1, 2, 3, …
fn slot(slots: &mut [Option<Key>], key: Key) -> &mut Option<Key> {
    let (mut at, mut step) = (key.0 as usize * 37 % slots.len(), 0);
    while slots[at].is_some_and(|other| other != key) {
        step += 1;
        at = (at + step) % slots.len();
    }
    &mut slots[at]
}
