//! Runs a function on a wave of four threads.
//!
//! Each result is a hash of its instruction's tag and inputs, so any wrong input spreads. An
//! operand's tag holds the lanes that its instruction ignores.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use wavesched::ir::{
    Access, Bank, Block, Function, Inst, InstFlags, Lanes, Operand, Primitive, Reg, Writers,
};

const THREADS: usize = 4;
/// The lanes of the widest register.
const LANES: usize = 8;
const DOMAINS: usize = 3;
const UNIFORM_TRIPS: u32 = 2;
const UNDEFINED: u64 = 0;

type PerThread = [u64; THREADS];
type Mask = [bool; THREADS];

/// By tag, what each run of each instruction that is not repeatable has read.
pub type Trace = BTreeMap<u32, Vec<PerThread>>;

pub fn hash(of: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    hasher.finish()
}

pub fn run(function: &Function) -> Trace {
    let mut wave = Wave {
        function,
        registers: vec![[[UNDEFINED; THREADS]; LANES]; function.reg_count()],
        units: BTreeMap::new(),
        memory: BTreeMap::new(),
        traps: 0,
        epochs: [0; DOMAINS],
        set_aside: None,
        trips: BTreeMap::new(),
        mask: [true; THREADS],
        scopes: Vec::new(),
        trace: Trace::new(),
    };
    let mut next = function.blocks().next();
    // A broken schedule may loop for ever.
    for _ in 0..10_000 {
        let Some(block) = next else { break };
        function.insts(block).iter().for_each(|&inst| wave.step(block, inst));
        let successors = function.successors(block);
        next =
            if wave.takes_first(block) { successors.first() } else { successors.last() }.copied();
    }
    wave.trace
}

struct Scope {
    opener: Inst,
    outer: Mask,
    trips: u64,
}

struct Wave<'a> {
    function: &'a Function,
    registers: Vec<[PerThread; LANES]>,
    units: BTreeMap<usize, u64>,
    memory: BTreeMap<(u8, u32, i64), u64>,
    /// The exceptions raised so far, in any order.
    traps: u64,
    /// For each domain, what the last barrier that orders it saw. Other waves change its memory there.
    epochs: [u64; DOMAINS],
    /// The threads of an `else` that is about to begin.
    set_aside: Option<Mask>,
    /// How often each latch of a uniform loop has run.
    trips: BTreeMap<Block, u32>,
    mask: Mask,
    scopes: Vec<Scope>,
    trace: Trace,
}

impl Wave<'_> {
    /// A branch that narrows the mask takes its first successor while any thread is on.
    fn takes_first(&mut self, block: Block) -> bool {
        let narrows = |&inst: &Inst| {
            self.function.flags(inst).contains(InstFlags::NARROWS_MASK | InstFlags::TERMINATOR)
        };
        if self.function.insts(block).iter().any(narrows) {
            return self.mask.contains(&true);
        }
        let trips = self.trips.entry(block).or_default();
        *trips += 1;
        !trips.is_multiple_of(UNIFORM_TRIPS)
    }

    fn copy(&mut self, result: &Operand, source: &Operand) {
        let cells = self.registers[source.reg.index()];
        self.fill(result.reg, result.lanes, self.mask, |lane, thread| cells[lane as usize][thread]);
    }

    fn step(&mut self, block: Block, inst: Inst) {
        let function = self.function;
        let is = |flags| function.is(inst, flags);
        if is(InstFlags::DEBUG) {
            return;
        }
        if let (Some(Primitive::Copy), [result, source]) =
            (function.primitive(inst), function.operands(inst))
        {
            return self.copy(result, source);
        }
        let shared = self.shared_inputs(block, inst);
        let mut seen: PerThread = std::array::from_fn(|thread| {
            let reads = function.operands(inst).iter().filter(|operand| operand.is_read());
            reads.fold(shared, |sum, read| hash((sum, self.read(read, thread))))
        });
        if is(InstFlags::CROSS_LANE) {
            seen = [hash(seen); THREADS];
        }
        let active = if is(InstFlags::MASKED) { self.mask } else { [true; THREADS] };
        seen = std::array::from_fn(|thread| if active[thread] { seen[thread] } else { UNDEFINED });
        if !is(InstFlags::PURE | InstFlags::REPEATABLE) {
            self.trace.entry(function.tag(inst)).or_default().push(seen);
        }
        self.write_registers(inst, seen, active);
        self.take_effect(inst, hash(seen));
        self.change_mask(block, inst, seen);
    }

    fn read(&self, read: &Operand, thread: usize) -> u64 {
        let lanes = read.lanes & !Lanes(read.tag.into());
        let register = &self.registers[read.reg.index()];
        lanes.bits().fold(0, |sum, lane| hash((sum, register[lane as usize][thread])))
    }

    fn shared_inputs(&self, block: Block, inst: Inst) -> u64 {
        let function = self.function;
        let reads = function.phys_operands(inst).iter().filter(|phys| phys.flags.is_read());
        let units: Vec<_> =
            reads.flat_map(|read| read.units()).map(|unit| self.units.get(&unit)).collect();
        let loaded = function.access(inst).filter(|access| !access.is_immutable()).map(|access| {
            let epoch =
                (access.writers == Writers::Any).then_some(self.epochs[usize::from(access.domain)]);
            let cells = cells(access, function.tag(inst)).filter(|_| !access.stores);
            (epoch, cells.map(|cell| self.memory.get(&cell)).collect::<Vec<_>>())
        });
        let returns =
            function.is(inst, InstFlags::TERMINATOR) && function.successors(block).is_empty();
        let world = returns || function.is(inst, InstFlags::BARRIER | InstFlags::CALL);
        hash((
            function.tag(inst),
            units,
            loaded,
            world.then_some((&self.memory, self.traps, self.epochs)),
        ))
    }

    fn write_registers(&mut self, inst: Inst, seen: PerThread, active: Mask) {
        let function = self.function;
        let defs = function.operands(inst).iter().filter(|operand| operand.is_def());
        for def in defs.clone() {
            self.fill(def.reg, def.overwrites(), active, |_, _| UNDEFINED);
        }
        for (index, def) in defs.enumerate() {
            let scalar = function.class(def.reg).bank == Bank::Scalar;
            self.fill(def.reg, def.lanes, active, |lane, thread| {
                if scalar {
                    hash((seen, index, lane))
                } else {
                    hash((seen[thread], thread, index, lane))
                }
            });
        }
    }

    fn fill(&mut self, reg: Reg, lanes: Lanes, active: Mask, value: impl Fn(u32, usize) -> u64) {
        let class = self.function.class(reg);
        for lane in (lanes & class.lanes).bits() {
            for thread in
                (0..THREADS).filter(|&thread| active[thread] || class.bank == Bank::Scalar)
            {
                self.registers[reg.index()][lane as usize][thread] = value(lane, thread);
            }
        }
    }

    fn take_effect(&mut self, inst: Inst, result: u64) {
        let function = self.function;
        for def in function.phys_operands(inst).iter().filter(|phys| phys.flags.is_def()) {
            self.units.extend(def.units().map(|unit| (unit, result)));
        }
        if let Some(access) = function.access(inst).filter(|access| access.stores) {
            self.memory.extend(cells(access, function.tag(inst)).map(|cell| (cell, result)));
        }
        if function.is(inst, InstFlags::MAY_TRAP) {
            self.traps = self.traps.wrapping_add(result);
        }
        if function.is(inst, InstFlags::BARRIER | InstFlags::CALL) {
            let domains = function.fence(inst).map_or(u64::MAX, |fence| fence.domains);
            (0..DOMAINS)
                .filter(|domain| domains >> domain & 1 != 0)
                .for_each(|domain| self.epochs[domain] = result);
        }
    }

    fn change_mask(&mut self, block: Block, inst: Inst, seen: PerThread) {
        let is = |flags| self.function.is(inst, flags);
        let mask = self.mask;
        match (is(InstFlags::NARROWS_MASK), is(InstFlags::WIDENS_MASK)) {
            (false, false) => {}
            (false, true) => {
                self.mask = self.scopes.pop().map_or(mask, |scope| scope.outer);
                self.set_aside = is(InstFlags::SAVES_MASK).then(|| mask.map(|was_on| !was_on));
            }
            // The other arm of a branch.
            (true, true) => {
                let outer = self.scopes.last().map_or(mask, |scope| scope.outer);
                self.mask = std::array::from_fn(|thread| outer[thread] && !mask[thread]);
            }
            (true, false) => {
                let mut scope = self.scopes.pop_if(|scope| scope.opener == inst).unwrap_or(Scope {
                    opener: inst,
                    outer: mask,
                    trips: 0,
                });
                scope.trips += 1;
                let loops = is(InstFlags::TERMINATOR)
                    && self.function.successors(block).iter().any(|&to| to <= block);
                let set_aside = self.set_aside.take();
                let stays = |thread: usize| {
                    if let Some(threads) = set_aside {
                        threads[thread]
                    } else if loops {
                        thread as u64 % 3 >= scope.trips
                    } else {
                        !hash((seen[thread], thread)).is_multiple_of(3)
                    }
                };
                self.mask = std::array::from_fn(|thread| mask[thread] && stays(thread));
                self.scopes.push(scope);
            }
        }
    }
}

/// The bytes that `access` reaches. Whatever it leaves open is settled by `tag`, among few choices.
fn cells(access: &Access, tag: u32) -> impl Iterator<Item = (u8, u32, i64)> + use<> {
    let space = if access.domain < 2 { access.domain } else { tag as u8 % 2 };
    let object = access.object.unwrap_or(tag / 2 % 2);
    let (start, size) = match access.address.or(access.pointer) {
        Some(span) => (i64::from(span.base) + span.offset, span.size),
        None => (i64::from(tag % 3), 2),
    };
    (start..start + i64::from(size)).map(move |byte| (space, object, byte))
}
