//! Writes chosen orders into a copy of the function, and mends the flags that they make stale.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavesched_ir::{Function, Inst, InstFlags, Lanes, Liveness, Operand, OperandFlags, Region};

const FIRST_PART: OperandFlags =
    OperandFlags::DEF.union(OperandFlags::PARTIAL).union(OperandFlags::UNDEF);

#[derive(Clone, Copy, Default)]
struct Register {
    /// Whether the region has a liveness flag on it, or a partial write that may need one.
    is_flagged: bool,
    /// Its live lanes, on the way up.
    live: Lanes,
    /// The `undef` flags that its partial writes had. No more than these are given out again.
    undefs: u32,
    /// Whether its first write had one, so that it may have no value at all before.
    starts_undef: Option<bool>,
    /// A write has lost its `undef` flag, so that older lanes may now reach a wide read.
    is_joined: bool,
}

pub(crate) struct Committer<'a> {
    input: &'a Function,
    liveness: &'a Liveness,
    function: Function,
    registers: Vec<Register>,
}

impl<'a> Committer<'a> {
    pub(crate) fn new(input: &'a Function, liveness: &'a Liveness) -> Self {
        Self {
            input,
            liveness,
            function: input.clone(),
            registers: vec![Register::default(); input.reg_count()],
        }
    }

    pub(crate) fn finish(self) -> Function {
        self.function
    }

    /// Puts `region` in `order`. A debug instruction stays behind the instruction that it followed.
    pub(crate) fn reorder(&mut self, region: &Region, order: &[Inst]) {
        let (old, new) = (
            region.insts(self.input),
            &mut self.function.insts_mut(region.block)[region.range.clone()],
        );
        if order.len() == old.len() {
            new.copy_from_slice(order);
        } else {
            let is_debug = |inst: &Inst| self.input.is(*inst, InstFlags::DEBUG);
            let leading = old.iter().take_while(|inst| is_debug(inst)).count();
            let runs: FxHashMap<Inst, &[Inst]> = old[leading..]
                .chunk_by(|_, next| is_debug(next))
                .map(|run| (run[0], run))
                .collect();
            new[leading..]
                .iter_mut()
                .zip(order.iter().flat_map(|inst| runs[inst]))
                .for_each(|(slot, &inst)| *slot = inst);
        }
        let [old, order] = self.at_stake(old, order);
        let firsts = self.repair_live_flags(&old, &order);
        self.repair_undefs(&order, firsts);
        repair_physical_kills(&mut self.function, region);
    }

    /// Of both orders, the instructions that name a register whose flags may have to change.
    fn at_stake(&mut self, old: &[Inst], order: &[Inst]) -> [Vec<Inst>; 2] {
        let mut any = false;
        for operand in order.iter().flat_map(|&inst| self.input.operands(inst)) {
            if operand.flags.intersects(OperandFlags::DEAD | OperandFlags::KILLED)
                || operand.flags.contains(OperandFlags::DEF | OperandFlags::PARTIAL)
            {
                (self.registers[operand.reg.index()].is_flagged, any) = (true, true);
            }
        }
        let names_one = |&inst: &Inst| {
            let is_flagged = |operand: &Operand| self.registers[operand.reg.index()].is_flagged;
            !self.input.is(inst, InstFlags::DEBUG)
                && self.input.operands(inst).iter().any(is_flagged)
        };
        let kept = |insts: &[Inst]| insts.iter().copied().filter(names_one).collect();
        if any { [old, order].map(kept) } else { Default::default() }
    }

    /// Drops `dead` and `killed` where they no longer hold, and `undef` from all partial writes.
    /// Returns those above which nothing of their register is live, from the bottom up.
    fn repair_live_flags(&mut self, old: &[Inst], order: &[Inst]) -> Vec<(Inst, usize)> {
        for (operand, around) in
            old.iter().flat_map(|&inst| self.liveness.operands(self.input, inst))
        {
            let register = &mut self.registers[operand.reg.index()];
            register.live = around.after;
            register.undefs += u32::from(operand.flags.contains(FIRST_PART));
            if operand.is_def() {
                register.starts_undef.get_or_insert(operand.flags.contains(FIRST_PART));
            }
        }
        let mut firsts = Vec::new();
        for &inst in order.iter().rev() {
            let operands = self.liveness.operands(self.input, inst);
            for operand in self.function.operands_mut(inst) {
                if self.registers[operand.reg.index()].live.any() {
                    operand.flags -= OperandFlags::DEAD | OperandFlags::KILLED;
                }
            }
            let defs = operands.clone().enumerate().filter(|(_, (operand, _))| operand.is_def());
            defs.clone()
                .for_each(|(_, (def, _))| self.registers[def.reg.index()].live &= !def.lanes);
            operands.for_each(|(operand, around)| {
                self.registers[operand.reg.index()].live |= around.read_by(operand)
            });
            for (index, (def, _)) in
                defs.filter(|(_, (def, _))| def.flags.contains(OperandFlags::PARTIAL))
            {
                self.function.operands_mut(inst)[index].flags -= OperandFlags::UNDEF;
                if self.registers[def.reg.index()].live.is_empty() {
                    firsts.push((inst, index));
                }
            }
        }
        firsts
    }

    fn repair_undefs(&mut self, order: &[Inst], firsts: Vec<(Inst, usize)>) {
        // The write that begins a register needs the flag most, and then those that had it.
        let claim = |(inst, index): (Inst, usize)| {
            let def = self.input.operands(inst)[index];
            let begins = self.registers[def.reg.index()].starts_undef.take() == Some(true);
            ((!begins, !def.flags.contains(FIRST_PART)), inst, index)
        };
        let mut claims: Vec<_> = firsts.into_iter().rev().map(claim).collect();
        claims.sort_by_key(|claim| claim.0);
        for (_, inst, index) in claims {
            let def = &mut self.function.operands_mut(inst)[index];
            let undefs = &mut self.registers[def.reg.index()].undefs;
            def.flags.set(OperandFlags::UNDEF, *undefs > 0);
            *undefs = undefs.saturating_sub(1);
        }
        // Such a read follows the write, and the lanes that now reach it come from above.
        for &inst in order.iter().rev() {
            for (old, new) in self.input.operands(inst).iter().zip(self.function.operands_mut(inst))
            {
                let register = &mut self.registers[old.reg.index()];
                register.is_joined |=
                    old.flags.contains(FIRST_PART) && !new.flags.contains(FIRST_PART);
                if register.is_joined {
                    new.flags -= OperandFlags::DEAD | OperandFlags::KILLED;
                }
            }
        }
        for operand in order.iter().flat_map(|&inst| self.input.operands(inst)) {
            self.registers[operand.reg.index()] = Register::default();
        }
    }
}

/// Drops `killed` from each physical read that another read of the same value now follows.
fn repair_physical_kills(function: &mut Function, region: &Region) {
    let mut operands = region.insts(function).iter().flat_map(|&inst| function.phys_operands(inst));
    if !operands.any(|operand| operand.flags.contains(OperandFlags::KILLED)) {
        return;
    }
    let mut read_below: SmallVec<[usize; 16]> = SmallVec::new();
    for position in region.range.clone().rev() {
        let inst = function.insts(region.block)[position];
        let operands = function.phys_operands_mut(inst);
        for def in operands.iter().filter(|operand| operand.flags.is_def()) {
            read_below.retain(|unit| !def.units().contains(unit));
        }
        let known = read_below.len();
        for read in operands.iter_mut().filter(|operand| !operand.flags.is_def()) {
            if read_below[..known].iter().any(|unit| read.units().contains(unit)) {
                read.flags -= OperandFlags::KILLED;
            }
            for unit in read.units() {
                if !read_below.contains(&unit) {
                    read_below.push(unit);
                }
            }
        }
    }
}
