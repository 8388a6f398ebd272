//! The registers of a loop that loads can fill a trip early.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use wavesched_ir::{Access, Function, Inst, InstFlags, Lanes, Operand, Queues, Reg};

use super::trip::{Position, Trip, is_whole_dwords, written_units};

/// The first writes of a register in a trip, which end with a load.
#[derive(Clone, Debug)]
pub(super) struct Fetch {
    pub reg: Reg,
    pub lanes: Lanes,
    pub writes: SmallVec<[Position; 2]>,
    /// Where the trip first needs it.
    pub first_read: Position,
    /// The first trace after which the trip is done with it.
    pub trace: usize,
}

pub(super) fn is_load(function: &Function, inst: Inst) -> bool {
    function.timing(inst).joins.contains(Queues::MEMORY)
        && function.access(inst).is_none_or(|access| !access.stores)
}

/// All of them, in the order in which a trip needs them.
pub(super) fn fetches(trip: &Trip<'_>) -> Vec<Fetch> {
    let (function, memory) = (trip.function, LoopMemory::new(trip));
    let loads = trip.body.members.iter().filter(|member| is_load(function, member.inst));
    let results = loads.flat_map(|load| function.operands(load.inst)).filter(|def| def.is_def());
    let mut seen = FxHashSet::default();
    let regs = results.map(|def| def.reg).filter(|&reg| seen.insert(reg));
    let mut fetches: Vec<Fetch> = regs.filter_map(|reg| fetch(trip, &memory, reg)).collect();
    fetches.sort_by_key(|fetch| fetch.first_read);
    fetches
}

fn fetch(trip: &Trip<'_>, memory: &LoopMemory<'_>, reg: Reg) -> Option<Fetch> {
    let (function, mentions) = (trip.function, trip.mentions(reg)?);
    let kept = trip.liveness.live_out(trip.shape.latch).get(reg);
    let (mut writes, mut complete) = (SmallVec::<[Position; 2]>::new(), 0);
    for &(position, def) in &mentions.writes {
        let inst = trip.inst(position);
        let earlier = mentions.reads.iter().take_while(|read| read.0 < position);
        let mut by_others = earlier.filter(|read| !writes.contains(&read.0));
        let is_simple = |operand: &Operand| {
            operand.reg == reg || (!operand.is_def() && is_whole_dwords(operand.lanes))
        };
        let loads = is_load(function, inst)
            && trip.is_movable(position)
            && memory.lets_rise(inst)
            && trip.foresees_inputs(position, &writes);
        if !(loads || trip.is_foreseen(position))
            || def.overwrites().overlaps(kept)
            || by_others.any(|read| def.overwrites().overlaps(read.1))
            || !function.operands(inst).iter().all(is_simple)
            || written_units(function, inst).next().is_some()
        {
            break;
        }
        writes.push(position);
        if loads {
            complete = writes.len();
        }
    }
    writes.truncate(complete);
    let first_read = mentions.reads.iter().find(|read| !writes.contains(&read.0))?.0;
    let lanes = mentions.writes[..complete].iter().map(|write| write.1.lanes);
    let named = mentions.reads.iter().map(|read| read.0);
    let named = named.chain(mentions.writes.iter().map(|write| write.0));
    let trace = named.map(|position| trip.body.members[position].trace).max()?;
    Some(Fetch { reg, lanes: lanes.reduce(|a, b| a | b)?, writes, first_read, trace })
}

/// What in a loop could change what a load reads.
struct LoopMemory<'a> {
    function: &'a Function,
    /// One of each sort.
    stores: Vec<&'a Access>,
    barriers: Vec<Inst>,
}

impl<'a> LoopMemory<'a> {
    fn new(trip: &Trip<'a>) -> Self {
        let (function, insts) = (trip.function, trip.body.members.iter().map(|member| member.inst));
        let accesses = insts.clone().filter_map(|inst| function.access(inst));
        let mut stores: Vec<&Access> = accesses.filter(|access| access.stores).collect();
        let mut sorts = FxHashSet::default();
        stores.retain(|store| sorts.insert((store.domain, store.allocations)));
        let mut sorts = FxHashSet::default();
        let barriers = insts.filter(|&inst| {
            function.is(inst, InstFlags::BARRIER) && sorts.insert(function.fence(inst))
        });
        Self { function, stores, barriers: barriers.collect() }
    }

    /// Whether `load` may pass everything in the loop. Passing less would do for the scheduler. But
    /// later passes tell accesses apart by their pointers, as if both belonged to one trip.
    fn lets_rise(&self, load: Inst) -> bool {
        let (access, domains) = (self.function.access(load), &self.function.machine().domains);
        let may_change = |load: &Access| {
            !load.is_immutable()
                && self.stores.iter().any(|store| domains.conflict_across_trips(store, load))
        };
        let opens = |&barrier: &Inst| {
            let fence = self.function.fence(barrier);
            fence.is_some_and(|fence| access.is_none_or(|load| fence.lets_rise(load)))
        };
        !access.is_some_and(may_change) && self.barriers.iter().all(opens)
    }
}
