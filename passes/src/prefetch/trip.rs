//! Where the values of one trip through a loop come from, and which can be had a trip early.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavesched_ir::{
    Bank, Function, Inst, InstFlags, Lanes, Liveness, Operand, OperandFlags, PhysOperand, PhysUse,
    Queues, Reg,
};

use super::shape::{Body, Shape};

/// What keeps an instruction from being run a second time, or somewhere else.
const EFFECTS: InstFlags = InstFlags::BARRIER
    .union(InstFlags::MAY_TRAP)
    .union(InstFlags::CROSS_LANE)
    .union(InstFlags::BUNDLE);

/// The place of an instruction in a trip.
pub(super) type Position = usize;

/// Where what one instruction reads comes from.
#[derive(Clone, Default, Debug)]
pub(super) struct Inputs {
    /// The instructions of the same trip that write it.
    pub writers: SmallVec<[Position; 4]>,
    /// The lanes that the trip before wrote.
    pub carried: SmallVec<[(Reg, Lanes); 1]>,
    /// Whether some of it has no value, or comes from the trip before in a physical register.
    pub is_obscure: bool,
}

#[derive(Default, Debug)]
pub(super) struct Mentions {
    pub writes: SmallVec<[(Position, Operand); 2]>,
    pub reads: SmallVec<[(Position, Lanes); 2]>,
    /// The lanes that do not keep their value through the loop.
    pub varying: Lanes,
}

pub(super) struct Trip<'a> {
    pub function: &'a Function,
    pub liveness: &'a Liveness,
    pub shape: Shape,
    pub body: Body,
    pub inputs: Vec<Inputs>,
    /// What writes the flag that the branch reads.
    pub test: Position,
    /// Of each register that the loop writes.
    mentions: FxHashMap<Reg, Mentions>,
    /// Whether an instruction's results follow, by arithmetic alone, from what the trip starts with.
    is_derived: Vec<bool>,
    /// Whether the same holds for its results of the next trip.
    is_foreseen: Vec<bool>,
}

impl<'a> Trip<'a> {
    /// `None` unless a trip can tell from its start whether it is the last.
    pub fn new(
        function: &'a Function,
        liveness: &'a Liveness,
        physical: &PhysUse,
        shape: Shape,
        body: Body,
    ) -> Option<Self> {
        let mut trip = Self {
            function,
            liveness,
            shape,
            inputs: Vec::with_capacity(body.members.len()),
            test: 0,
            mentions: FxHashMap::default(),
            is_derived: Vec::with_capacity(body.members.len()),
            is_foreseen: Vec::with_capacity(body.members.len()),
            body,
        };
        let mut units = trip.note_writes();
        for position in 0..trip.body.members.len() {
            let inputs = trip.note_reads(position, &mut units);
            let is_derived = trip.is_arithmetic(position, physical)
                && !inputs.is_obscure
                && inputs.writers.iter().all(|&writer| trip.is_derived[writer]);
            trip.inputs.push(inputs);
            trip.is_derived.push(is_derived);
        }
        for position in 0..trip.body.members.len() {
            let is_foreseen = trip.is_derived[position] && trip.foresees_inputs(position, &[]);
            trip.is_foreseen.push(is_foreseen);
        }
        let condition = function.machine().primitives.as_ref()?.condition;
        trip.test = units.get(&condition.into()).copied()??;
        trip.is_derived[trip.test].then_some(trip)
    }

    pub fn inst(&self, position: Position) -> Inst {
        self.body.members[position].inst
    }

    pub fn mentions(&self, reg: Reg) -> Option<&Mentions> {
        self.mentions.get(&reg)
    }

    pub fn varying(&self, reg: Reg) -> Lanes {
        self.mentions(reg).map_or(Lanes::NONE, |mentions| mentions.varying)
    }

    /// Whether the instruction at `position` is arithmetic that can be done a trip early.
    pub fn is_foreseen(&self, position: Position) -> bool {
        self.is_foreseen[position]
    }

    /// Whether its inputs can be had a trip early, given that the results of `given` can.
    pub fn foresees_inputs(&self, position: Position, given: &[Position]) -> bool {
        let Inputs { writers, carried, is_obscure } = &self.inputs[position];
        let advances = |&(reg, lanes): &(Reg, Lanes)| {
            let next = self.next_value(reg, lanes);
            matches!(self.function.class(reg).bank, Bank::Scalar | Bank::Vector)
                && !next.is_obscure
                && next.writers.iter().all(|&writer| self.is_derived[writer])
        };
        !is_obscure
            && writers.iter().all(|writer| self.is_foreseen[*writer] || given.contains(writer))
            && carried.iter().all(advances)
    }

    /// Where the value comes from that `lanes` of `reg` have at the end of the trip.
    pub fn next_value(&self, reg: Reg, lanes: Lanes) -> Inputs {
        let mut inputs = Inputs::default();
        self.resolve(reg, lanes, self.body.members.len(), &mut inputs);
        inputs
    }

    /// Returns the physical units that the loop writes, each without a writer so far.
    fn note_writes(&mut self) -> FxHashMap<usize, Option<Position>> {
        let mut units = FxHashMap::default();
        for (position, member) in self.body.members.iter().enumerate() {
            for def in self.function.operands(member.inst).iter().filter(|def| def.is_def()) {
                let mentions = self.mentions.entry(def.reg).or_default();
                mentions.writes.push((position, *def));
                mentions.varying |= def.overwrites();
            }
            units.extend(written_units(self.function, member.inst).map(|unit| (unit, None)));
        }
        units
    }

    fn note_reads(
        &mut self,
        position: Position,
        units: &mut FxHashMap<usize, Option<Position>>,
    ) -> Inputs {
        let (inst, mut inputs) = (self.inst(position), Inputs::default());
        for (read, around) in self.liveness.operands(self.function, inst) {
            if read.is_read() {
                inputs.is_obscure |= around.read_by(read).is_empty();
                self.resolve(read.reg, around.read_by(read), position, &mut inputs);
                if let Some(mentions) = self.mentions.get_mut(&read.reg) {
                    mentions.reads.push((position, read.lanes));
                }
            }
        }
        let reads = self.function.phys_operands(inst).iter().filter(|read| !read.flags.is_def());
        for writer in reads.flat_map(PhysOperand::units).filter_map(|unit| units.get(&unit)) {
            inputs.writers.extend(*writer);
            inputs.is_obscure |= writer.is_none();
        }
        units.extend(written_units(self.function, inst).map(|unit| (unit, Some(position))));
        inputs
    }

    fn resolve(&self, reg: Reg, mut lanes: Lanes, before: Position, inputs: &mut Inputs) {
        let Some(Mentions { writes, varying, .. }) = self.mentions(reg) else { return };
        lanes &= *varying;
        let earlier = &writes[..writes.partition_point(|write| write.0 < before)];
        for (position, def) in earlier.iter().rev() {
            if lanes.is_empty() {
                return;
            }
            inputs.writers.extend(def.lanes.overlaps(lanes).then_some(*position));
            inputs.is_obscure |= (def.overwrites() & !def.lanes).overlaps(lanes);
            lanes &= !def.overwrites();
        }
        inputs.carried.extend(lanes.any().then_some((reg, lanes)));
    }

    /// Whether the instruction runs on every trip, and does nothing but make results of its inputs.
    fn is_arithmetic(&self, position: Position, physical: &PhysUse) -> bool {
        let (function, inst) = (self.function, self.inst(position));
        let is_plain = |operand: &Operand| {
            is_whole_dwords(operand.lanes)
                && !operand.flags.intersects(OperandFlags::TIED | OperandFlags::IMPLICIT)
        };
        self.is_movable(position)
            && function.is(inst, InstFlags::REPEATABLE)
            && !function.timing(inst).joins.contains(Queues::MEMORY)
            && function.operands(inst).iter().all(is_plain)
            && written_units(function, inst).all(|unit| !physical.is_live_into_a_block(unit))
    }

    pub fn is_movable(&self, position: Position) -> bool {
        !self.body.members[position].is_fixed && !self.function.is(self.inst(position), EFFECTS)
    }
}

pub(super) fn written_units(function: &Function, inst: Inst) -> impl Iterator<Item = usize> {
    let defs = function.phys_operands(inst).iter().filter(|def| def.flags.is_def());
    defs.flat_map(PhysOperand::units)
}

/// The numbers of the dwords that `lanes` reach into.
pub(super) fn dwords(lanes: Lanes) -> impl Iterator<Item = u32> {
    lanes.span().filter(move |&dword| lanes.overlaps(Lanes::dwords(dword, 1)))
}

pub(super) fn is_whole_dwords(lanes: Lanes) -> bool {
    lanes.0.count_ones() == 2 * lanes.covered()
}
