//! A guard as one node, so that the regions around it can be ordered as one.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::edges::Edges;
use super::{DependenceKind, Item};
use crate::{
    Around, Function, Guard, Inst, InstFlags, Lanes, Liveness, Node, Operand, OperandFlags,
    PhysOperand, Queues, Reg, Region, Timing, Unit,
};

/// How a function uses physical registers, as far as that limits moves between blocks. A block
/// lists those that are live into it, and no move may change that list.
#[derive(Clone, Debug, Default)]
pub struct PhysUse {
    /// The units that something writes, may write, or names as an operand of its own.
    variable: EntitySet<PhysUnit>,
    /// The units that a block other than the entry reads before it writes them.
    live_in: EntitySet<PhysUnit>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct PhysUnit(u32);
cranelift_entity::entity_impl!(PhysUnit, "unit");

fn units(operand: &PhysOperand) -> impl Iterator<Item = PhysUnit> + use<> {
    operand.units().map(|unit| PhysUnit(unit as u32))
}

impl PhysUse {
    /// Analyses `function`.
    pub fn new(function: &Function) -> Self {
        let (mut uses, mut written) = (Self::default(), EntitySet::new());
        let mut code = function.blocks().flat_map(|block| function.insts(block));
        let has_opaque = code.any(|&inst| function.is(inst, InstFlags::OPAQUE));
        for block in function.blocks() {
            written.clear();
            for &inst in function.insts(block) {
                let operands = function.phys_operands(inst);
                // A call may write any unit. What a pure instruction reads is on no list even then.
                let may_be_written = has_opaque && !function.is(inst, InstFlags::PURE);
                for read in operands.iter().filter(|operand| !operand.flags.is_def()) {
                    if may_be_written || !read.flags.contains(OperandFlags::IMPLICIT) {
                        uses.variable.extend(units(read));
                    }
                    if !function.predecessors(block).is_empty() {
                        uses.live_in.extend(units(read).filter(|&unit| !written.contains(unit)));
                    }
                }
                for def in operands.iter().filter(|operand| operand.flags.is_def()) {
                    written.extend(units(def));
                    uses.variable.extend(units(def));
                }
            }
        }
        uses
    }

    /// Whether a block other than the entry reads `unit` before it writes it.
    pub fn is_live_into_a_block(&self, unit: usize) -> bool {
        self.live_in.contains(PhysUnit(unit as u32))
    }
}

/// What a [`Guard`] does, seen from outside.
#[derive(Clone, Debug)]
pub struct GuardNode {
    members: Vec<Inst>,
    operands: Vec<Operand>,
    arounds: Vec<Around>,
    phys: Vec<PhysOperand>,
    timing: Timing,
}

/// What the members of a guard do to one register.
#[derive(Clone, Copy)]
struct Touch {
    reg: Reg,
    around: Around,
    read: Lanes,
    written: Lanes,
    cuts: bool,
    /// The member that has loaded into it, until another waits for that.
    loading: Option<Timing>,
}

impl GuardNode {
    /// Sums up `guard`, which lies between `regions`, unless it has no instruction to stand for it.
    pub fn new(
        function: &Function,
        liveness: &Liveness,
        phys_use: &PhysUse,
        guard: &Guard,
        regions: [&Region; 2],
    ) -> Option<Self> {
        let members: Vec<Inst> =
            guard.members(function).filter(|&inst| !function.is(inst, InstFlags::DEBUG)).collect();
        members.first()?;
        let (touches, timing) = touches(function, liveness, guard, &members);
        let (mut operands, mut arounds) = (Vec::new(), Vec::new());
        for Touch { reg, around, read, written, cuts, .. } in touches {
            // The `undef` flags inside stay as they are, so they must go on to hold. And whatever
            // names the other half of a dword waits for a load into it.
            let is_whole = written.any() && (cuts || !around.before.overlaps(written));
            let written = if is_whole { Lanes::ALL } else { written.whole_dwords() }
                & function.class(reg).lanes;
            // A write may be jumped over, and then what was there before goes through.
            for (lanes, flags) in
                [(read | written, OperandFlags::empty()), (written, OperandFlags::DEF)]
            {
                if lanes.any() {
                    operands.push(Operand { lanes, reg, flags, tag: 0 });
                    arounds.push(around);
                }
            }
        }
        let beside = regions.into_iter().flat_map(|region| region.code(function));
        let phys = phys_operands(function, phys_use, &members, beside);
        Some(Self { members, operands, arounds, phys, timing })
    }

    /// The instruction that stands for it in a graph: its first.
    pub fn inst(&self) -> Inst {
        self.members[0]
    }

    /// Its instructions, without those for debugging.
    pub fn members(&self) -> &[Inst] {
        &self.members
    }

    /// What it costs if it is not jumped over.
    pub fn timing(&self) -> Timing {
        self.timing
    }

    /// Each register that it reads or writes.
    pub fn operands(&self) -> &[Operand] {
        &self.operands
    }

    /// For each of those, what is live around the whole guard.
    pub fn arounds(&self) -> &[Around] {
        &self.arounds
    }

    pub(super) fn item(&self) -> Item<'_> {
        Item {
            operands: &self.operands,
            arounds: &self.arounds,
            phys: &self.phys,
            guard: Some(self),
        }
    }
}

fn touches(
    function: &Function,
    liveness: &Liveness,
    guard: &Guard,
    members: &[Inst],
) -> (Vec<Touch>, Timing) {
    let (mut touches, mut places) = (Vec::<Touch>::new(), FxHashMap::default());
    let (mut timing, mut longest_wait) = (Timing::alu(Unit::Scalar, 0, 0), 0);
    // Only the head's own instructions tell what is live before, and only the join's what is after.
    let (head, join) = (function.insts(guard.head), function.insts(guard.join));
    let (opening, closing) = (&head[head.len() - guard.opening..], &join[..guard.closing]);
    for &inst in members {
        let own = function.timing(inst);
        timing.issue = timing.issue.saturating_add(own.issue);
        timing.drains |= own.drains;
        for (operand, around) in liveness.operands(function, inst) {
            let reg = operand.reg;
            let place = *places.entry(reg).or_insert_with(|| {
                let opens = opening.contains(&inst);
                let before =
                    if opens { around.before } else { liveness.live_out(guard.head).get(reg) };
                let around = Around { before, after: liveness.live_in(guard.join).get(reg) };
                let (read, written) = (Lanes::NONE, Lanes::NONE);
                touches.push(Touch { reg, around, read, written, cuts: false, loading: None });
                touches.len() - 1
            });
            let touch = &mut touches[place];
            if closing.contains(&inst) {
                touch.around.after = around.after;
            }
            if operand.is_def() {
                touch.written |= operand.lanes;
                touch.cuts |= operand.flags.contains(OperandFlags::UNDEF);
                touch.loading = (!own.joins.is_empty()).then_some(own);
            } else if operand.is_read() {
                touch.read |= operand.lanes;
                if let Some(load) = touch.loading.take() {
                    longest_wait = longest_wait.max(load.latency);
                    timing.drains |= load.joins;
                }
            }
        }
    }
    timing.issue = timing.issue.saturating_add(longest_wait);
    timing.latency = timing.issue;
    for load in touches.iter().filter_map(|touch| touch.loading) {
        timing.latency = timing.latency.max(timing.issue.saturating_add(load.latency));
        timing.joins |= load.joins;
    }
    // No wait can count on loads that may have been jumped over.
    timing.unordered = timing.joins != Queues::empty();
    (touches, timing)
}

/// The guard reads what its members may read from before it. It clobbers every unit that they or
/// the instructions `beside` it name, so that no value comes to cross it, while dead writes may.
fn phys_operands(
    function: &Function,
    phys_use: &PhysUse,
    members: &[Inst],
    beside: impl Iterator<Item = Inst>,
) -> Vec<PhysOperand> {
    let operand =
        |unit: PhysUnit, flags| PhysOperand { first: unit.0 as u16, count: 1, flags, tag: 0 };
    let (mut operands, mut named) = (Vec::new(), SmallVec::<[PhysUnit; 8]>::new());
    let inside = members.iter().map(|&inst| (inst, true));
    for (inst, is_member) in inside.chain(beside.map(|inst| (inst, false))) {
        let own = function.phys_operands(inst).iter();
        let reads_first = own.clone().filter(|phys| !phys.flags.is_def());
        for phys in reads_first.chain(own.filter(|phys| phys.flags.is_def())) {
            for unit in units(phys).filter(|&unit| phys_use.variable.contains(unit)) {
                if named.contains(&unit) {
                    continue;
                }
                named.push(unit);
                let crosses = phys_use.live_in.contains(unit);
                if crosses || (is_member && !phys.flags.is_def()) {
                    operands.push(operand(unit, OperandFlags::empty()));
                }
                let dead = if crosses { OperandFlags::empty() } else { OperandFlags::DEAD };
                operands.push(operand(unit, OperandFlags::DEF | dead));
            }
        }
    }
    operands
}

/// Keeps the guards in order, and with them what must stay in its block.
#[derive(Default)]
pub(super) struct Anchors {
    last_guard: Option<Node>,
    since: Vec<Node>,
}

impl Anchors {
    pub(super) fn visit_guard(&mut self, edges: &mut Edges<'_>) {
        let earlier = self.since.drain(..).chain(self.last_guard.replace(edges.node()));
        earlier.for_each(|earlier| edges.add(earlier, DependenceKind::Control));
    }

    pub(super) fn visit(&mut self, function: &Function, inst: Inst, edges: &mut Edges<'_>) {
        let has_effects = function.is(inst, InstFlags::BARRIER) && function.fence(inst).is_none();
        if has_effects || function.is(inst, InstFlags::BUNDLE) {
            self.last_guard.into_iter().for_each(|guard| edges.add(guard, DependenceKind::Control));
            self.since.push(edges.node());
        }
    }
}
