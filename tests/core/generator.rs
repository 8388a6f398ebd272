//! Grows a function from a list of steps, so that proptest shrinks it by leaving steps out.

use proptest::prelude::*;
use wavesched::ir::{
    Access, Bank, Block, Domains, Fence, Function, FunctionBuilder, Hint, InstDesc, InstFlags,
    Kinds, Lanes, Machine, Operand, OperandFlags, PhysOperand, Queues, Reg, RegClass, RegisterFile,
    Span, Timing, Unit, Writers,
};

use crate::interpreter::hash;
use crate::naive;

/// The physical unit of the rounding mode. Those below it are condition flags.
pub const MODE: u16 = 3;
/// A unit that only calls read, and without saying so.
const STACK: u16 = 4;
const RESTORES: InstFlags = InstFlags::WIDENS_MASK.union(InstFlags::RESTORES_MASK);

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Step {
    /// A pure value, mostly from other pure values.
    Pure,
    /// A pure tuple, built piece by piece.
    PureTuple,
    Compute,
    /// Overwrites some lanes of an old register, or begins a new one with some lanes.
    Piece,
    Tied,
    EarlyClobber,
    CrossLane,
    Load,
    Store,
    Barrier,
    Hint,
    Debug,
    Boundary,
    SetMode,
    Call,
    /// Like `Compute`, but it may run again.
    Repeatable,
    Copy,
    Fence,
    /// A load that other threads, or all, leave alone.
    QuietLoad,
    /// An `if` that saves the mask and restores it.
    Guard,
    /// A loop that all threads end together.
    UniformLoop,
    /// Switches threads off within a block.
    Narrow,
    If,
    Loop,
    /// Ends the innermost construct, or turns to its other arm.
    Close,
}

#[rustfmt::skip]
const STRAIGHT: &[(Step, usize)] = &[
    (Step::Pure, 3), (Step::Compute, 8), (Step::Piece, 8), (Step::Tied, 3), (Step::EarlyClobber, 2),
    (Step::Load, 5), (Step::Store, 4), (Step::Barrier, 1), (Step::Hint, 1), (Step::Debug, 3),
];
#[rustfmt::skip]
const CONTROL: &[(Step, usize)] = &[
    (Step::Pure, 12), (Step::PureTuple, 2), (Step::CrossLane, 1), (Step::Boundary, 1), (Step::Narrow, 1),
    (Step::If, 1), (Step::Loop, 1), (Step::Close, 3),
];
/// Mostly values that can be recomputed, and little else to fill the registers.
#[rustfmt::skip]
const CHAINS: &[(Step, usize)] = &[
    (Step::Pure, 30), (Step::PureTuple, 6), (Step::Store, 10), (Step::Load, 2), (Step::Tied, 1), (Step::Debug, 2),
];
#[rustfmt::skip]
const GUARDS: &[(Step, usize)] = &[
    (Step::Repeatable, 10), (Step::Copy, 3), (Step::Fence, 3), (Step::QuietLoad, 3), (Step::Guard, 6),
    (Step::UniformLoop, 1), (Step::Close, 8),
];
const RARE: &[(Step, usize)] = &[(Step::SetMode, 1), (Step::Call, 1)];

/// What a function is grown from: dice for the machine, and steps with their own dice.
#[derive(Clone, Debug)]
pub struct Recipe {
    pub machine: u32,
    /// Whether all vector registers are of the first bank.
    pub one_bank: bool,
    pub steps: Vec<(Step, u32)>,
}

fn recipes(menus: &[&[(Step, usize)]], most: usize) -> impl Strategy<Value = Recipe> + use<> {
    let menu: Vec<Step> =
        menus.concat().iter().flat_map(|&(step, weight)| vec![step; weight]).collect();
    let dice = || any::<u32>().no_shrink();
    let steps = prop::collection::vec((prop::sample::select(menu), dice()), 0..most);
    (dice(), steps).prop_map(|(machine, steps)| Recipe { machine, one_bank: false, steps })
}

/// One region of up to `most` instructions.
pub fn regions(most: usize) -> impl Strategy<Value = Recipe> {
    recipes(&[STRAIGHT], most)
}

/// Functions with more cheap values than registers.
pub fn chains() -> impl Strategy<Value = Recipe> {
    recipes(&[CHAINS, CONTROL], 120)
}

/// Functions in which code may move between blocks.
pub fn guarded() -> impl Strategy<Value = Recipe> {
    prop_oneof![
        recipes(&[STRAIGHT, CONTROL, GUARDS], 70),
        recipes(&[STRAIGHT, CONTROL, GUARDS, RARE], 50)
    ]
}

/// Anything.
pub fn functions() -> impl Strategy<Value = Recipe> {
    prop_oneof![
        regions(60),
        chains(),
        recipes(&[STRAIGHT, CONTROL], 120),
        recipes(&[STRAIGHT, CONTROL, RARE], 60)
    ]
}

/// A machine with few registers, and global, local and flat memory.
pub fn machine(dice: u32) -> Machine {
    let most = 8 + dice % 4 * 8;
    let vector = RegisterFile::shared(most * 2, most, 8);
    let mut machine =
        Machine::new("toy", RegisterFile::shared(256, 32, 8), vector, Timing::memory(1, 80));
    machine.domains = Domains { overlaps: vec![0b101, 0b110, 0b111] };
    (machine.wave_size, machine.unified, machine.accumulators) = (4, dice & 4 != 0, most / 2);
    machine
}

impl Recipe {
    /// The function, with every `killed` and `dead` flag that is true.
    pub fn build(&self) -> Function {
        let mut function = self.build_unflagged();
        naive::set_flags(&mut function);
        function
    }

    pub fn build_unflagged(&self) -> Function {
        self.build_for(machine(self.machine))
    }

    pub fn build_for(&self, machine: Machine) -> Function {
        let mut builder = FunctionBuilder::new(machine);
        let block = builder.block();
        let mut grower = Grower {
            builder,
            block,
            dice: 0,
            tag: 0,
            pool: Vec::new(),
            open: Vec::new(),
            flags_set: [false; 3],
            one_bank: self.one_bank,
        };
        for &(step, dice) in &self.steps {
            grower.dice = dice.into();
            grower.step(step);
        }
        grower.dice = self.machine.into();
        while !grower.open.is_empty() {
            grower.close();
        }
        for _ in 0..self.machine / 8 % 6 {
            grower.step(Step::Store);
        }
        let results = grower.reads(3, |_| true);
        grower.push(InstFlags::TERMINATOR | InstFlags::MASKED, &results);
        grower.builder.finish_as_is().unwrap()
    }

    pub fn without(&self, step: Step) -> Self {
        Self {
            steps: self.steps.iter().copied().filter(|other| other.0 != step).collect(),
            ..*self
        }
    }
}

/// A register that every active thread has a value in.
#[derive(Clone, Copy)]
struct Known {
    reg: Reg,
    class: RegClass,
    written: Lanes,
    /// It is never written again.
    constant: bool,
}

struct Construct {
    step: Step,
    /// The block that branches around it, or its loop header.
    block: Block,
    /// The pool at its start.
    outer: Vec<Known>,
    /// The register that holds the threads that it has set aside.
    saved: Option<Reg>,
}

struct Grower {
    builder: FunctionBuilder,
    block: Block,
    dice: u64,
    tag: u32,
    pool: Vec<Known>,
    open: Vec<Construct>,
    /// The condition flags whose last write is not dead.
    flags_set: [bool; 3],
    one_bank: bool,
}

impl Grower {
    fn roll(&mut self, sides: usize) -> usize {
        self.dice = hash(self.dice);
        self.dice as usize % sides
    }

    fn one_in(&mut self, sides: usize) -> bool {
        self.roll(sides) == 0
    }

    fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.roll(from.len())]
    }

    fn step(&mut self, step: Step) {
        const MASKED: InstFlags = InstFlags::MASKED;
        match step {
            Step::Pure => self.pure(1),
            Step::PureTuple => self.pure(2),
            Step::Compute
            | Step::Repeatable
            | Step::EarlyClobber
            | Step::Load
            | Step::QuietLoad => {
                let mut operands = self.reads(3, |_| true);
                let flags = if step == Step::EarlyClobber {
                    OperandFlags::EARLY_CLOBBER
                } else {
                    OperandFlags::empty()
                };
                for _ in 0..self.pick(&[1, 1, 1, 2]) {
                    operands.push(self.fresh(Lanes::ALL, flags));
                }
                match step {
                    Step::Load => self.access(false, Writers::Any, &operands),
                    Step::QuietLoad => {
                        let writers = self.pick(&[Writers::ThisThread, Writers::Nobody]);
                        self.access(false, writers, &operands);
                    }
                    _ => self.compute(step == Step::Repeatable, &operands),
                }
            }
            Step::Piece | Step::Tied => self.rewrite(step == Step::Tied),
            Step::CrossLane => {
                let mut operands = self.reads(2, |known| known.constant);
                operands.push(self.fresh(Lanes::ALL, OperandFlags::empty()));
                self.push(MASKED | InstFlags::CROSS_LANE, &operands);
            }
            Step::Store => {
                let operands = self.reads(4, |_| true);
                self.access(true, Writers::Any, &operands);
            }
            Step::Barrier => self.push(InstFlags::BARRIER, &[]),
            Step::Fence => {
                let fence = Some(Fence { domains: self.pick(&[0, 0b101, 0b110, 0b111]) });
                self.emit(
                    InstDesc { flags: InstFlags::BARRIER, fence, ..InstDesc::default() },
                    &[],
                    &[],
                );
            }
            Step::Copy => self.copy(),
            Step::Hint => {
                let kinds = self.pick(&[Kinds::VECTOR, Kinds::MATRIX, Kinds::MEMORY, Kinds::LOCAL]);
                let group =
                    Hint::Group { kinds, size: self.roll(4) as u32, pipeline: self.roll(2) as u32 };
                let hint =
                    Some(self.pick(&[Hint::Hold(kinds), group, group, Hint::Interleave(kinds)]));
                self.emit(
                    InstDesc { flags: InstFlags::META, hint, ..InstDesc::default() },
                    &[],
                    &[],
                );
            }
            Step::Debug => {
                let (operands, desc) = (
                    self.reads(1, |_| true),
                    InstDesc { flags: InstFlags::DEBUG, ..InstDesc::default() },
                );
                self.builder.push(&desc, &operands, &[]);
            }
            Step::Boundary | Step::Call => {
                let operands = self.reads(1, |_| true);
                self.push(
                    MASKED | if step == Step::Call { InstFlags::CALL } else { InstFlags::BOUNDARY },
                    &operands,
                );
            }
            Step::SetMode => {
                self.emit(InstDesc::default(), &[], &[phys(MODE, 1, OperandFlags::DEF)])
            }
            Step::Narrow | Step::If | Step::Loop | Step::Guard | Step::UniformLoop
                if self.open.len() < 3 =>
            {
                self.begin(step)
            }
            Step::Narrow
            | Step::If
            | Step::Loop
            | Step::Guard
            | Step::UniformLoop
            | Step::Close => self.close(),
        }
    }

    fn emit(&mut self, desc: InstDesc, operands: &[Operand], phys: &[PhysOperand]) {
        self.tag += 1;
        self.builder.push(&InstDesc { tag: self.tag, ..desc }, operands, phys);
    }

    fn push(&mut self, flags: InstFlags, operands: &[Operand]) {
        self.emit(
            InstDesc { flags, timing: Timing::alu(Unit::Scalar, 1, 1), ..InstDesc::default() },
            operands,
            &[],
        );
    }

    /// A whole register, a run of its dwords, or one half of a dword.
    fn part(&mut self, class: RegClass) -> Lanes {
        let first = self.roll(class.dwords() as usize) as u32;
        let run = Lanes::dwords(first, 1 + self.roll(2) as u32) & class.lanes;
        let half = Lanes(1 << (2 * first + self.roll(2) as u32));
        self.pick(&[class.lanes, run, run, half])
    }

    /// Up to `most` reads, more often of recent registers. Lanes without a value are ignored.
    fn reads(&mut self, most: usize, suits: impl Fn(&Known) -> bool) -> Vec<Operand> {
        let choices: Vec<Known> = self.pool.iter().rev().copied().filter(suits).collect();
        let count = if choices.is_empty() { 0 } else { self.roll(most + 1).max(self.roll(2)) };
        let read = |_| {
            let reach = self.pick(&[4, choices.len()]).min(choices.len());
            let known = self.pick(&choices[..reach]);
            let lanes = if self.one_in(2) { known.class.lanes } else { self.part(known.class) };
            let flags = if lanes.overlaps(known.written) {
                OperandFlags::empty()
            } else {
                OperandFlags::UNDEF
            };
            Operand { lanes, reg: known.reg, flags, tag: !known.written.0 as u16 }
        };
        (0..count).map(read).collect()
    }

    fn declare(&mut self, class: RegClass, lanes: Lanes, constant: bool) -> Reg {
        let reg = self.builder.reg(class);
        self.pool.push(Known { reg, class, written: lanes & class.lanes, constant });
        reg
    }

    fn class(&mut self) -> RegClass {
        let bank = self.pick(&[
            Bank::Scalar,
            Bank::Vector,
            Bank::Vector,
            Bank::Vector,
            Bank::Accumulator,
            Bank::Either,
        ]);
        let bank = if self.one_bank && bank != Bank::Scalar { Bank::Vector } else { bank };
        RegClass::new(bank, self.pick(&[1, 1, 2, 4]))
    }

    fn fresh(&mut self, lanes: Lanes, flags: OperandFlags) -> Operand {
        let class = self.class();
        def(self.declare(class, lanes, false), lanes, flags)
    }

    fn pure(&mut self, pieces: u32) {
        let (scalar, any_input) = (self.one_in(6), self.one_in(8));
        let suits = |known: &Known| {
            (known.constant || any_input) && (!scalar || known.class.bank == Bank::Scalar)
        };
        let inputs: Vec<_> = (0..pieces)
            .map(|_| if self.one_in(4) { Vec::new() } else { self.reads(2, suits) })
            .collect();
        let class = RegClass::new(if scalar { Bank::Scalar } else { Bank::Vector }, pieces as u8);
        let reg = self.declare(class, Lanes::ALL, true);
        for (piece, mut operands) in (0..pieces).zip(inputs) {
            let first =
                if piece == 0 && pieces > 1 { OperandFlags::UNDEF } else { OperandFlags::empty() };
            operands.push(def(reg, Lanes::dwords(piece, 1), first));
            let flags = if scalar { InstFlags::PURE } else { InstFlags::PURE | InstFlags::MASKED };
            let mode = Vec::from_iter(self.one_in(4).then(|| phys(MODE, 1, OperandFlags::empty())));
            let timing = Timing::alu(Unit::Vector, 1, 1);
            self.emit(
                InstDesc { flags, timing, kinds: Kinds::VECTOR, ..InstDesc::default() },
                &operands,
                &mode,
            );
        }
    }

    fn rewrite(&mut self, tied: bool) {
        let mut operands = self.reads(2, |_| true);
        // Without a branch around the write, liveness would not see that other threads keep theirs.
        let narrowed = self.open.iter().rfind(|open| open.step == Step::Narrow);
        let lowest = narrowed.map_or(0, |open| open.outer.len());
        let choices: Vec<usize> =
            (lowest..self.pool.len()).rev().filter(|&at| !self.pool[at].constant).take(5).collect();
        if choices.is_empty() || self.one_in(5) {
            let class = self.class();
            let lanes = self.part(class);
            let flags =
                if lanes == class.lanes { OperandFlags::empty() } else { OperandFlags::UNDEF };
            operands.push(def(self.declare(class, lanes, false), lanes, flags));
            return self.compute(false, &operands);
        }
        let at = self.pick(&choices);
        let Known { reg, class, written, .. } = self.pool[at];
        let (lanes, mut flags) = (self.part(class), OperandFlags::empty());
        if tied && lanes.overlaps(written) {
            flags = OperandFlags::TIED;
            operands.push(Operand { lanes, reg, flags, tag: !written.0 as u16 });
        } else if self.open.is_empty()
            && lanes != class.lanes
            && operands.iter().all(|read| read.reg != reg)
            && self.one_in(4)
        {
            (flags, self.pool[at].written) = (OperandFlags::UNDEF, Lanes::NONE);
        }
        self.pool[at].written |= lanes;
        operands.push(def(reg, lanes, flags));
        self.compute(false, &operands);
    }

    fn copy(&mut self) {
        let is_full = |known: &Known| known.written == known.class.lanes;
        let Some(read) = self.reads(1, is_full).pop() else { return };
        let class = self.pool.iter().find(|known| known.reg == read.reg).unwrap().class;
        let result = def(self.declare(class, Lanes::ALL, false), Lanes::ALL, OperandFlags::empty());
        self.push(copy_flags(class), &[result, Operand { lanes: Lanes::ALL, ..read }]);
    }

    fn compute(&mut self, repeatable: bool, operands: &[Operand]) {
        let mut flags = Vec::new();
        let (first, count) = self.pick(&[(0, 1), (1, 1), (2, 1), (1, 2)]);
        if self.one_in(2) && self.flags_set[first..first + count].iter().all(|&set| set) {
            flags.push(phys(first as u16, count as u16, OperandFlags::empty()));
        }
        if self.one_in(3) {
            let dead = self.one_in(2);
            self.flags_set[first..first + count].fill(!dead);
            flags.push(phys(
                first as u16,
                count as u16,
                if dead { OperandFlags::DEF | OperandFlags::DEAD } else { OperandFlags::DEF },
            ));
        }
        if self.one_in(10) && !repeatable {
            flags.push(phys(STACK, 1, OperandFlags::DEF));
        }
        let (vector, matrix) = (
            (Kinds::VECTOR, Timing::alu(Unit::Vector, 1, 4)),
            Timing { busy: 8, ..Timing::alu(Unit::Matrix, 1, 16) },
        );
        let (kinds, timing) =
            self.pick(&[vector, vector, (Kinds::MATRIX, matrix), (Kinds::empty(), Timing::FREE)]);
        let traps = if self.one_in(5) { InstFlags::MAY_TRAP } else { InstFlags::empty() };
        let nature = if repeatable { InstFlags::REPEATABLE } else { traps };
        self.emit(
            InstDesc { flags: InstFlags::MASKED | nature, kinds, timing, ..InstDesc::default() },
            operands,
            &flags,
        );
    }

    fn access(&mut self, stores: bool, writers: Writers, operands: &[Operand]) {
        let span = Some(Span {
            base: self.roll(2) as u32,
            size: 1 + self.roll(2) as u32,
            offset: self.roll(4) as i64,
        });
        let (address, pointer) =
            self.pick(&[(span, None), (None, span), (span, span), (None, None)]);
        let (domain, object) = (self.roll(3) as u8, self.pick(&[None, Some(0), Some(1)]));
        let local = Timing { joins: Queues::LOCAL, ..Timing::alu(Unit::Local, 1, 20) };
        let (kinds, timing) = if domain == 1 {
            (Kinds::LOCAL, local)
        } else {
            (Kinds::MEMORY, Timing::memory(1, 80))
        };
        let access =
            Some(Access { stores, domain, address, pointer, object, writers, ..Access::default() });
        self.emit(
            InstDesc { flags: InstFlags::MASKED, kinds, timing, access, ..InstDesc::default() },
            operands,
            &[],
        );
    }

    /// Starts the next block, which the present one falls into.
    fn next_block(&mut self) -> Block {
        let next = self.builder.block();
        self.builder.edge(self.block, next);
        self.flags_set = [false; 3];
        std::mem::replace(&mut self.block, next)
    }

    fn branch(&mut self, flags: InstFlags) -> Block {
        let condition = self.reads(1, |_| true);
        self.push(
            flags | InstFlags::MASKED | InstFlags::NARROWS_MASK | InstFlags::TERMINATOR,
            &condition,
        );
        self.next_block()
    }

    /// Sets threads aside in a new register. For an `else`, it first restores those of `restored`.
    fn save_mask(&mut self, restored: Option<Reg>) -> Reg {
        let saved = self.builder.reg(RegClass::new(Bank::Scalar, 1));
        let operands: Vec<_> = [def(saved, Lanes::ALL, OperandFlags::empty())]
            .into_iter()
            .chain(restored.map(whole))
            .collect();
        let role = if restored.is_some() { RESTORES } else { InstFlags::BOUNDARY };
        self.push(InstFlags::SAVES_MASK | role, &operands);
        saved
    }

    fn begin(&mut self, step: Step) {
        let saved = (step == Step::Guard).then(|| self.save_mask(None));
        let block = match step {
            Step::If | Step::Guard => self.branch(InstFlags::empty()),
            Step::Loop | Step::UniformLoop => {
                self.next_block();
                self.block
            }
            _ => {
                self.push(InstFlags::NARROWS_MASK, &[]);
                self.block
            }
        };
        self.open.push(Construct { step, block, outer: self.pool.clone(), saved });
    }

    fn close(&mut self) {
        let Some(Construct { step, block, outer, saved }) = self.open.pop() else { return };
        if step == Step::UniformLoop {
            self.push(InstFlags::TERMINATOR, &[]);
            let latch = self.next_block();
            return self.builder.edge(latch, block);
        }
        if step == Step::Loop {
            let latch = self.branch(InstFlags::empty());
            self.builder.edge(latch, block);
        } else {
            self.pool.clone_from(&outer);
        }
        if matches!(step, Step::If | Step::Guard | Step::Close) {
            self.next_block();
            self.builder.edge(block, self.block);
        }
        if step == Step::If && self.one_in(2) {
            let block = self.branch(InstFlags::WIDENS_MASK);
            return self.open.push(Construct { step: Step::Close, block, outer, saved });
        }
        if step == Step::Guard && self.one_in(4) {
            let (saved, block) = (Some(self.save_mask(saved)), self.branch(InstFlags::empty()));
            return self.open.push(Construct { step: Step::Close, block, outer, saved });
        }
        match saved {
            Some(saved) => self.push(RESTORES, &[whole(saved)]),
            None => self.push(InstFlags::WIDENS_MASK, &[]),
        }
    }
}

pub fn copy_flags(class: RegClass) -> InstFlags {
    if class.bank == Bank::Scalar { InstFlags::COPY } else { InstFlags::COPY | InstFlags::MASKED }
}

fn whole(reg: Reg) -> Operand {
    Operand { lanes: Lanes::ALL, reg, flags: OperandFlags::empty(), tag: 0 }
}

fn def(reg: Reg, lanes: Lanes, flags: OperandFlags) -> Operand {
    Operand { lanes, reg, flags: flags | OperandFlags::DEF, tag: 0 }
}

fn phys(first: u16, count: u16, flags: OperandFlags) -> PhysOperand {
    PhysOperand { first, count, flags, tag: 0 }
}
