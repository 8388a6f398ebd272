//! Turns chosen orders into edits, and mends the flags that they make stale.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavesched_ir::{
    Around, Block, Editor, Function, GuardNode, Inst, InstFlags, Lanes, Liveness, Operand,
    OperandFlags, Reg, Region,
};

const FIRST_PART: OperandFlags =
    OperandFlags::DEF.union(OperandFlags::PARTIAL).union(OperandFlags::UNDEF);
const ENDS: OperandFlags = OperandFlags::DEAD.union(OperandFlags::KILLED);

#[derive(Clone, Copy, Default)]
struct Register {
    /// Whether the trace has a liveness flag on it, or a partial write that may need one.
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

/// A node of a trace, with its operands as they were.
#[derive(Clone, Copy)]
struct Item<'t> {
    /// `None` for a guard, whose flags stay.
    inst: Option<Inst>,
    operands: &'t [Operand],
    arounds: &'t [Around],
}

impl<'t> Item<'t> {
    fn live_operands(self) -> impl Iterator<Item = (&'t Operand, Around)> + Clone {
        self.operands.iter().zip(self.arounds.iter().copied())
    }
}

pub(crate) struct Committer<'a, 'e, 'f> {
    input: &'a Function,
    liveness: &'a Liveness,
    editor: &'e mut Editor<'f>,
    registers: SecondaryMap<Reg, Register>,
    /// The new contents of regions.
    runs: Vec<(Region, Vec<Inst>)>,
}

impl<'a, 'e, 'f> Committer<'a, 'e, 'f> {
    /// `editor` has no edit of `input` yet.
    pub(crate) fn new(
        input: &'a Function,
        liveness: &'a Liveness,
        editor: &'e mut Editor<'f>,
    ) -> Self {
        Self { input, liveness, editor, registers: SecondaryMap::new(), runs: Vec::new() }
    }

    /// Arranges each block that has changed.
    pub(crate) fn finish(mut self) {
        self.runs.sort_by_key(|(region, _)| (region.block, region.range.start));
        for runs in self.runs.chunk_by(|a, b| a.0.block == b.0.block) {
            let block: Block = runs[0].0.block;
            let (old, mut done) = (self.input.insts(block), 0);
            let mut insts = Vec::with_capacity(old.len());
            for (region, run) in runs {
                insts.extend(old[done..region.range.start].iter().chain(run));
                done = region.range.end;
            }
            insts.extend(&old[done..]);
            self.editor.arrange(block, insts);
        }
    }

    /// Puts `regions`, which `guards` join, in `order`. That has each guard's stand-in at its place.
    pub(crate) fn reorder(&mut self, regions: &[&Region], guards: &[GuardNode], order: &[Inst]) {
        let input = self.input;
        let mut old = Vec::with_capacity(order.len());
        for (index, region) in regions.iter().enumerate() {
            old.extend(region.code(input).chain(guards.get(index).map(GuardNode::inst)));
        }
        debug_assert_eq!(old.len(), order.len());
        let [old, new] = self.at_stake(guards, &old, order);
        let firsts = self.repair_live_flags(&old, &new);
        self.repair_undefs(&new, firsts);
        for &member in guards.iter().flat_map(GuardNode::members) {
            self.editor.change_operands(member, |operand| operand.flags -= OperandFlags::KILLED);
        }

        // A debug instruction stays behind the instruction that it followed.
        let is_debug = |inst: &Inst| input.is(*inst, InstFlags::DEBUG);
        let runs = regions
            .iter()
            .flat_map(|region| region.insts(input).chunk_by(|_, next| is_debug(next)));
        let followers: FxHashMap<Inst, &[Inst]> =
            runs.filter(|run| run.len() > 1).map(|run| (run[0], &run[1..])).collect();
        for (&region, code) in
            regions.iter().zip(order.split(|&inst| input.is(inst, InstFlags::IMMOVABLE)))
        {
            let mut run: Vec<Inst> =
                region.insts(input).iter().copied().take_while(is_debug).collect();
            if followers.is_empty() {
                run.extend(code);
            } else {
                run.extend(code.iter().flat_map(|inst| {
                    [inst].into_iter().chain(followers.get(inst).copied().unwrap_or_default())
                }));
            }
            self.repair_physical_kills(code);
            self.runs.push((region.clone(), run));
        }
    }

    /// Of both orders, the nodes that name a register whose flags may have to change.
    fn at_stake<'t>(
        &mut self,
        guards: &'t [GuardNode],
        old: &[Inst],
        order: &[Inst],
    ) -> [Vec<Item<'t>>; 2]
    where
        'a: 't,
    {
        let (input, liveness, mut any) = (self.input, self.liveness, false);
        for operand in order.iter().flat_map(|&inst| input.operands(inst)) {
            if operand.flags.intersects(ENDS)
                || operand.flags.contains(OperandFlags::DEF | OperandFlags::PARTIAL)
            {
                (self.registers[operand.reg].is_flagged, any) = (true, true);
            }
        }
        let kept = |insts: &[Inst]| {
            let mut guards = guards.iter().peekable();
            let items =
                insts.iter().map(|&inst| match guards.next_if(|guard| guard.inst() == inst) {
                    Some(guard) => {
                        Item { inst: None, operands: guard.operands(), arounds: guard.arounds() }
                    }
                    None => Item {
                        inst: Some(inst),
                        operands: input.operands(inst),
                        arounds: liveness.arounds(input, inst),
                    },
                });
            items
                .filter(|item| {
                    item.operands.iter().any(|operand| self.registers[operand.reg].is_flagged)
                })
                .collect()
        };
        if any { [old, order].map(kept) } else { Default::default() }
    }

    /// Drops `dead` and `killed` where they no longer hold. Returns the partial writes from the
    /// bottom up, each with whether nothing of its register is live above it.
    fn repair_live_flags(
        &mut self,
        old: &[Item<'_>],
        order: &[Item<'_>],
    ) -> Vec<(Inst, usize, bool)> {
        for (operand, around) in old.iter().flat_map(|item| item.live_operands()) {
            let register = &mut self.registers[operand.reg];
            register.live = around.after;
            register.undefs += u32::from(operand.flags.contains(FIRST_PART));
            if operand.is_def() {
                register.starts_undef.get_or_insert(operand.flags.contains(FIRST_PART));
            }
        }
        let mut parts = Vec::new();
        for item in order.iter().rev() {
            for (index, operand) in item.operands.iter().enumerate() {
                if let Some(inst) = item.inst.filter(|_| {
                    operand.flags.intersects(ENDS) && self.registers[operand.reg].live.any()
                }) {
                    self.editor.change_operand(inst, index, |operand| operand.flags -= ENDS);
                }
            }
            let defs = item.operands.iter().enumerate().filter(|(_, operand)| operand.is_def());
            defs.clone().for_each(|(_, def)| self.registers[def.reg].live &= !def.lanes);
            for (operand, around) in item.live_operands() {
                self.registers[operand.reg].live |= around.read_by(operand);
            }
            for (index, def) in defs.filter(|(_, def)| def.flags.contains(OperandFlags::PARTIAL)) {
                parts.extend(
                    item.inst.map(|inst| (inst, index, self.registers[def.reg].live.is_empty())),
                );
            }
        }
        parts
    }

    fn repair_undefs(&mut self, order: &[Item<'_>], parts: Vec<(Inst, usize, bool)>) {
        // The write that begins a register needs the flag most, and then those that had it.
        let claim = |(inst, index, is_first): (Inst, usize, bool)| {
            let def = self.input.operands(inst)[index];
            let begins = is_first && self.registers[def.reg].starts_undef.take() == Some(true);
            ((!begins, !def.flags.contains(FIRST_PART)), inst, index, is_first)
        };
        let mut claims: Vec<_> = parts.into_iter().rev().map(claim).collect();
        claims.sort_by_key(|claim| claim.0);
        for (_, inst, index, is_first) in claims {
            let undefs = &mut self.registers[self.input.operands(inst)[index].reg].undefs;
            let is_undef = is_first && *undefs > 0;
            *undefs -= u32::from(is_undef);
            self.editor
                .change_operand(inst, index, |def| def.flags.set(OperandFlags::UNDEF, is_undef));
        }
        // Such a read follows the write, and the lanes that now reach it come from above.
        for inst in order.iter().rev().filter_map(|item| item.inst) {
            for (index, old) in self.input.operands(inst).iter().enumerate() {
                let (register, new) =
                    (&mut self.registers[old.reg], self.editor.operands(inst)[index]);
                register.is_joined |=
                    old.flags.contains(FIRST_PART) && !new.flags.contains(FIRST_PART);
                if register.is_joined {
                    self.editor.change_operand(inst, index, |operand| operand.flags -= ENDS);
                }
            }
        }
        for operand in order.iter().flat_map(|item| item.operands) {
            self.registers[operand.reg] = Register::default();
        }
    }

    /// Drops `killed` from each physical read that another read of the same value now follows.
    fn repair_physical_kills(&mut self, code: &[Inst]) {
        let input = self.input;
        let mut operands = code.iter().flat_map(|&inst| input.phys_operands(inst));
        if !operands.any(|operand| operand.flags.contains(OperandFlags::KILLED)) {
            return;
        }
        let mut read_below: SmallVec<[usize; 16]> = SmallVec::new();
        for &inst in code.iter().rev() {
            let operands = input.phys_operands(inst);
            for def in operands.iter().filter(|operand| operand.flags.is_def()) {
                read_below.retain(|unit| !def.units().contains(unit));
            }
            let known = read_below.len();
            for (index, read) in
                operands.iter().enumerate().filter(|(_, operand)| !operand.flags.is_def())
            {
                if read_below[..known].iter().any(|unit| read.units().contains(unit)) {
                    self.editor.remove_phys_flags(inst, index, OperandFlags::KILLED);
                }
                for unit in read.units() {
                    if !read_below.contains(&unit) {
                        read_below.push(unit);
                    }
                }
            }
        }
    }
}
