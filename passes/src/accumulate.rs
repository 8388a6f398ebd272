//! Moves registers from the first vector bank to accumulators, where the first is too small.
//!
//! Matrix multiplies, copies and most loads and stores work on either bank. Any other instruction
//! gets its operand through a copy, so the registers that move are those that such instructions
//! name least: first what only multiplies touch, then what only passes through the loops.

use cranelift_entity::SecondaryMap;
use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tracing::debug;
use wavesched_ir::{
    Bank, Edit, Editor, Form, Function, Inst, InstFlags, Lanes, Operand, OperandFlags, Primitive,
    Primitives, Reg, RegClass,
};
use wavesched_pressure::{LiveRanges, Segment};

use crate::{Basis, FunctionView, Proposal, Transform};

/// The registers to leave free in the first bank, for gaps between tuples and for copies on their
/// way. A small bank can spare only an eighth.
const SPARE: i32 = 8;
/// What moves at no cost goes on moving until this part of the first bank is free for loads in flight.
const ROOMY_SHARE: i32 = 4;
/// The most peaks that are worked on.
const PEAKS: usize = 16;

/// Registers that must lie in one bank, as a multiply's result and addend must.
#[derive(Default)]
struct Web {
    regs: SmallVec<[Reg; 2]>,
    /// The dwords copied for instructions that need the first bank, weighted by how often they run.
    copies: f64,
    is_settled: bool,
}

/// Chooses between the two vector banks, by which instructions name each register.
#[derive(Clone, Copy, Debug, Default)]
pub struct Accumulate;

impl Transform for Accumulate {
    fn name(&self) -> &str {
        "accumulate"
    }

    fn basis(&self) -> Basis {
        Basis::LeastPressure
    }

    fn propose(&self, view: &FunctionView<'_>, editor: &mut Editor<'_>) -> Option<Proposal> {
        let (function, machine) = (view.function, view.function.machine());
        let primitives = machine.primitives.as_ref().filter(|_| machine.accumulators > 0)?;
        let target = view.targets.first().filter(|target| target.spills_otherwise)?;
        let ranges = view.live_ranges();
        let mut banks = Banks::new(view, &ranges);
        if banks.worst().1 <= 0 {
            return None;
        }
        let mut webs = webs(view, primitives)?;
        let mut moved = banks.relieve(&mut webs, 0, f64::INFINITY);
        moved.extend(banks.relieve(
            &mut webs,
            machine.vector.allocatable as i32 / ROOMY_SHARE,
            0.0,
        ));
        debug!(registers = moved.len(), excess = banks.worst().1, "moved to accumulators");
        if moved.is_empty() {
            return None;
        }
        rewrite(function, primitives, &moved, editor);
        Some(Proposal { waves: target.waves, values: moved.len() })
    }
}

/// Whether `operand` of `inst` may name an accumulator, if need be in another form of `inst`.
fn takes_accumulator(function: &Function, inst: Inst, operand: &Operand) -> bool {
    operand
        .flags
        .intersects(OperandFlags::EITHER_BANK | OperandFlags::ADDEND_BANK | OperandFlags::DEBUG)
        || function.is_plain_copy(inst)
        || function.leaves_undefined(inst)
}

/// The class of a register of the first bank that could stand in for `operand`.
fn stand_in(primitives: &Primitives, operand: &Operand) -> Option<RegClass> {
    let dwords = operand.lanes.span();
    let is_whole = operand.lanes == Lanes::dwords(dwords.start, dwords.len() as u32);
    primitives.class(Bank::Vector, dwords.len() as u32).filter(|_| is_whole)
}

fn webs(view: &FunctionView<'_>, primitives: &Primitives) -> Option<Vec<Web>> {
    let function = view.function;
    let mut joined = UnionFind::new(function.reg_count());
    for &inst in &view.layout.insts {
        if function.is(inst, InstFlags::CALL | InstFlags::UNKNOWN | InstFlags::WHOLE_WAVE) {
            return None;
        }
        let operands = function.operands(inst).iter();
        let mut addends = operands.filter(|each| each.flags.contains(OperandFlags::ADDEND_BANK));
        if let (Some(result), Some(addend)) = (addends.next(), addends.next()) {
            joined.union(result.reg.index(), addend.reg.index());
        }
    }
    // Webs are numbered as the code meets them, so that the numbers of registers decide nothing.
    let (mut webs, mut numbers) = (Vec::<Web>::new(), FxHashMap::default());
    let mut is_listed: SecondaryMap<Reg, bool> = SecondaryMap::new();
    for block in function.blocks() {
        for &inst in &view.layout.insts[view.layout.span(block)] {
            for operand in function.operands(inst) {
                let class = function.class(operand.reg);
                if class.bank != Bank::Vector {
                    continue;
                }
                let number =
                    *numbers.entry(joined.find_mut(operand.reg.index())).or_insert(webs.len());
                webs.resize_with(webs.len().max(number + 1), Web::default);
                let web = &mut webs[number];
                if !std::mem::replace(&mut is_listed[operand.reg], true) {
                    web.regs.push(operand.reg);
                    web.is_settled |= primitives.class(Bank::Vector, class.dwords()) != Some(class);
                }
                web.is_settled |= function.is(inst, InstFlags::BUNDLE | InstFlags::IMMOVABLE)
                    || operand.flags.contains(OperandFlags::IMPLICIT)
                    || stand_in(primitives, operand).is_none();
                if !takes_accumulator(function, inst, operand) {
                    // A copy leaves out the threads that are switched off.
                    web.is_settled |= function.is(inst, InstFlags::CROSS_LANE);
                    web.copies += view.flow.weight(block) * f64::from(operand.lanes.covered());
                }
            }
        }
    }
    Some(webs)
}

/// How full the two banks are at each gap.
struct Banks<'a> {
    ranges: &'a LiveRanges,
    /// What needs the first bank, less the room in it.
    excess: Vec<i32>,
    /// The accumulators that are left.
    free: Vec<i32>,
}

impl<'a> Banks<'a> {
    fn new(view: &FunctionView<'_>, ranges: &'a LiveRanges) -> Self {
        let machine = view.function.machine();
        let rooms = [machine.vector.allocatable, machine.accumulators].map(|room| room as i32);
        let spare = SPARE.min(rooms[0] / 8);
        let at_gap = |live: [i32; 4]| {
            let [first, second] = [Bank::Vector, Bank::Accumulator].map(|bank| live[bank as usize]);
            (first + spare - rooms[0], rooms[1] - second)
        };
        let (excess, free) = ranges.profile(view.function, view.layout).map(at_gap).unzip();
        Self { ranges, excess, free }
    }

    fn worst(&self) -> (usize, i32) {
        self.excess
            .iter()
            .copied()
            .enumerate()
            .max_by_key(|&(_, excess)| excess)
            .unwrap_or_default()
    }

    fn segments<'w>(
        &self,
        web: &'w Web,
    ) -> impl Iterator<Item = &'a Segment> + Clone + use<'a, 'w> {
        let ranges = self.ranges;
        web.regs.iter().flat_map(move |&reg| ranges.of(reg))
    }

    /// Moves webs of at most `dearest` copies until `room` more registers are free. Returns their registers.
    fn relieve(&mut self, webs: &mut [Web], room: i32, dearest: f64) -> Vec<Reg> {
        let mut moved = Vec::new();
        for _ in 0..PEAKS {
            let (peak, before) = (self.worst().0, moved.len());
            let rate = |(number, web): (usize, &Web)| {
                let live = self.segments(web).filter(|segment| segment.gaps().contains(&peak));
                let (dwords, length) = live.fold((0, 0), |(dwords, length), segment| {
                    (dwords + segment.count, segment.gaps().len().max(length))
                });
                // Of equal ones, those that stay for longest spare most others.
                let rate = (web.copies + 1.0) / f64::from(dwords) / (length as f64).sqrt();
                (dwords > 0 && !web.is_settled && web.copies <= dearest).then_some((rate, number))
            };
            let mut ranked: Vec<(f64, usize)> = webs.iter().enumerate().filter_map(rate).collect();
            ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
            for (_, number) in ranked {
                if self.excess[peak] + room <= 0 || self.free[peak] <= 0 {
                    break;
                }
                if self.take(&webs[number]) {
                    moved.extend(&webs[number].regs);
                }
                webs[number].is_settled = true;
            }
            if moved.len() == before {
                break;
            }
        }
        moved
    }

    /// Counts `web` among the accumulators, if they have room for it.
    fn take(&mut self, web: &Web) -> bool {
        self.shift(web, -1);
        let mut gaps = self.segments(web).flat_map(Segment::gaps);
        let fits = gaps.all(|gap| self.free[gap] >= 0);
        if !fits {
            self.shift(web, 1);
        }
        fits
    }

    fn shift(&mut self, web: &Web, sign: i32) {
        for segment in self.segments(web) {
            for counts in [&mut self.excess, &mut self.free] {
                counts[segment.gaps()]
                    .iter_mut()
                    .for_each(|n| *n += sign * i32::from(segment.count));
            }
        }
    }
}

fn rewrite(function: &Function, primitives: &Primitives, moved: &[Reg], editor: &mut Editor<'_>) {
    let mut homes: SecondaryMap<Reg, Option<Reg>> = SecondaryMap::new();
    for &reg in moved {
        let class = primitives.class(Bank::Accumulator, function.class(reg).dwords());
        homes[reg] = Some(editor.add_reg(class.expect("both banks have the same sizes")));
    }
    for block in function.blocks() {
        let mut arranged = Vec::with_capacity(function.insts(block).len());
        for &inst in function.insts(block) {
            let mut copies_out: SmallVec<[Inst; 2]> = SmallVec::new();
            let mut tied = None;
            for (index, old) in function.operands(inst).iter().enumerate() {
                let Some(home) = homes[old.reg] else { continue };
                if takes_accumulator(function, inst, old) {
                    editor.change_operand(inst, index, |operand| operand.reg = home);
                    if old.flags.contains(OperandFlags::ADDEND_BANK | OperandFlags::DEF) {
                        editor.push(Edit::Reform { inst, form: Form::Accumulating });
                    }
                    continue;
                }
                let class = stand_in(primitives, old).expect("the web would not have moved");
                let is_tied = old.flags.contains(OperandFlags::TIED);
                let shared = tied.filter(|&(named, _)| is_tied && named == (old.reg, old.lanes));
                let reg = shared.map_or_else(|| editor.add_reg(class), |(_, reg)| reg);
                tied = if is_tied { Some(((old.reg, old.lanes), reg)) } else { tied };
                let (near, mut far) =
                    (Operand::new(reg, class.lanes), Operand::new(home, old.lanes));
                let mut stale = OperandFlags::PARTIAL | OperandFlags::KILLED;
                if old.is_def() {
                    far.flags = old.flags & (OperandFlags::UNDEF | OperandFlags::DEAD);
                    stale |= far.flags;
                    copies_out.push(editor.add_inst(Primitive::Copy, &[far, near]));
                } else if old.is_read() {
                    arranged.push(editor.add_inst(Primitive::Copy, &[near, far]));
                }
                let new = Operand { reg, lanes: class.lanes, flags: old.flags - stale, ..*old };
                editor.change_operand(inst, index, |operand| *operand = new);
            }
            arranged.push(inst);
            arranged.extend(copies_out);
        }
        editor.arrange(block, arranged);
    }
    // An instruction that read and wrote one register held its webs together, and copies do not.
    crate::webs::mend(editor, &homes.values().flatten().copied().collect::<Vec<_>>());
}
