//! Finds the clauses, with the decisions of LLVM's `si-form-memory-clauses`.

use smallvec::SmallVec;
use wavesched_ir::{Block, Function, Inst, InstFlags, Lanes, Liveness, OperandFlags, Reg};
use wavesched_pressure::{DownwardTracker, Pressure};

use super::ClauseTarget;
use super::kills::{Kill, Kills};

const KINDS: InstFlags = InstFlags::VECTOR_CLAUSE.union(InstFlags::SCALAR_CLAUSE);

pub(super) struct Clause {
    pub block: Block,
    /// The positions of its first and last member.
    pub first: usize,
    pub last: usize,
    pub kills: Vec<Kill>,
    pub occupancy: u32,
}

/// The clauses of `function` in layout order.
pub(super) fn clauses(
    function: &Function,
    liveness: &Liveness,
    target: &impl ClauseTarget,
) -> Vec<Clause> {
    let kills = Kills::new(function, liveness);
    let mut scan = Scan { function, tracker: DownwardTracker::new(function, liveness), at: 0 };
    let mut found: Vec<Clause> = Vec::new();
    for block in function.blocks() {
        let insts = function.insts(block);
        let next_load = |from: usize| (from..insts.len()).find(|&at| function.is(insts[at], KINDS));
        let Some(first) = next_load(0) else { continue };
        scan.tracker.reset(liveness.live_in(block).iter());
        scan.at = 0;
        scan.advance(insts, first, &[]);
        scan.tracker.reset_max();
        let mut next = Some(first);
        while let Some(first) = next {
            scan.advance(insts, first, &[]);
            let run = scan.attempt(&insts[first..]);
            let last = first + run.last;
            if run.members.len() > 1 {
                let kills = kills.of(block, first..=last, &run.members, target);
                scan.advance(insts, last + 1, &kills);
                found.push(Clause { block, first, last, kills, occupancy: run.occupancy });
            }
            next = next_load(last + 1);
        }
    }
    found
}

struct Scan<'a> {
    function: &'a Function,
    tracker: DownwardTracker<'a>,
    /// The position above which the tracker stands.
    at: usize,
}

/// The loads that one attempt has accepted.
#[derive(Default)]
struct Run {
    members: SmallVec<[Inst; 16]>,
    /// How far the last is from the first.
    last: usize,
    occupancy: u32,
}

impl Scan<'_> {
    /// Moves the tracker down to `position`. What `kills` read stays live until there.
    fn advance(&mut self, insts: &[Inst], position: usize, kills: &[Kill]) {
        let reads = kills.iter().flatten().filter(|operand| operand.is_read());
        for &inst in &insts[std::mem::replace(&mut self.at, position)..position] {
            self.tracker.enter(inst);
            let held: SmallVec<[(Reg, Lanes); 8]> = (reads.clone())
                .map(|read| (read.reg, self.tracker.live().get(read.reg) & read.lanes))
                .collect();
            self.tracker.retire(inst);
            for (reg, lanes) in held {
                self.tracker.set(reg, self.tracker.live().get(reg) | lanes);
            }
        }
        for read in reads {
            self.tracker.set(read.reg, self.tracker.live().get(read.reg) & !read.lanes);
        }
    }

    /// Grows a clause from the first of `insts`, and puts the tracker back above that.
    fn attempt(&mut self, insts: &[Inst]) -> Run {
        let function = self.function;
        let kind = function.flags(insts[0]) & KINDS;
        let is_skipped =
            |inst| function.is(inst, InstFlags::META) && !function.is(inst, InstFlags::BUNDLE);
        // LLVM's tracker does not skip what emits no code, and so falls behind the members.
        let mut entered = insts.iter().filter(|&&inst| !function.is(inst, InstFlags::DEBUG));
        let mut undo: SmallVec<[(Reg, Lanes); 16]> = SmallVec::new();
        let mut run = Run::default();
        for (offset, &inst) in insts.iter().enumerate().filter(|(_, inst)| !is_skipped(**inst)) {
            let has_room = run.members.len() < function.machine().max_clause as usize;
            let joins = has_room && function.is(inst, kind) && self.may_join(&run.members, inst);
            let Some(&next) = entered.next().filter(|_| joins) else { break };
            let live = self.tracker.live();
            undo.extend(function.operands(next).iter().map(|def| (def.reg, live.get(def.reg))));
            let here = self.tracker.enter(next);
            // The first member also answers for every peak since the attempt before.
            let pressure = if offset == 0 { self.tracker.max() } else { here };
            let Some(occupancy) = self.occupancy(pressure) else { break };
            run.members.push(inst);
            (run.last, run.occupancy) = (offset, occupancy);
        }
        undo.into_iter().rev().for_each(|(reg, lanes)| self.tracker.set(reg, lanes));
        self.tracker.reset_max();
        run
    }

    /// Whether `inst` neither reads what `members` write nor writes what they read.
    fn may_join(&self, members: &[Inst], inst: Inst) -> bool {
        let function = self.function;
        let (operands, phys) = (function.operands(inst), function.phys_operands(inst));
        let flags = operands.iter().map(|own| own.flags).chain(phys.iter().map(|own| own.flags));
        let conflicts = |&member: &Inst| {
            let in_virtual = function.operands(member).iter().any(|other| {
                operands.iter().any(|own| {
                    own.reg == other.reg
                        && own.is_def() != other.is_def()
                        && own.lanes.overlaps(other.lanes)
                })
            });
            let in_physical = function.phys_operands(member).iter().any(|other| {
                phys.iter().any(|own| {
                    own.units() == other.units() && own.flags.is_def() != other.flags.is_def()
                })
            });
            in_virtual || in_physical
        };
        !function.is(inst, InstFlags::FRAME_INDEX)
            && !flags.collect::<OperandFlags>().contains(OperandFlags::TIED)
            && !members.iter().any(conflicts)
    }

    /// The waves at `pressure`, if a clause may take that much: never more than half the registers.
    fn occupancy(&self, pressure: Pressure) -> Option<u32> {
        let machine = self.function.machine();
        let occupancy = pressure.occupancy(machine);
        let fits = occupancy >= machine.waves.min_allowed
            && pressure.vector_registers(machine) <= machine.vector.allocatable / 2
            && pressure.sgprs() <= machine.scalar.allocatable / 2;
        fits.then_some(occupancy)
    }
}
