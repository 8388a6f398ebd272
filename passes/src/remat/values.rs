//! Which writes each read sees, where that is certain.

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;
use wavesched_ir::{Bank, Function, InstFlags, Lanes, Operand, Reg};

use super::linear::{LinearOrder, Position};
use super::masks::Masks;
use super::mentions::{Mention, Mentions};
use super::sites::Sites;

/// A register that is written more often than this is left as it is.
const MOST_WRITES: usize = 32;

/// Some of a register's writes, as bits in their order.
type WriteSet = u32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub(super) struct ValueId(u32);
entity_impl!(ValueId);

/// Lanes of a register that repeatable instructions fill, and that are read together.
#[derive(Debug)]
pub(super) struct Value {
    pub(super) reg: Reg,
    pub(super) lanes: Lanes,
    pub(super) writes: SmallVec<[Position; 2]>,
    /// The reads that see just this value, but for those by its own writes.
    pub(super) reads: SmallVec<[Mention; 2]>,
    /// Whether a read that may see other values too needs it to stay.
    pub(super) is_pinned: bool,
    /// Whether nothing overwrites it later.
    pub(super) is_lasting: bool,
    /// Whether a vector instruction wrote it, for the threads that ran.
    pub(super) is_masked: bool,
}

impl Value {
    pub(super) fn written(&self) -> Position {
        self.writes[self.writes.len() - 1]
    }
}

/// What is known of a function's values and of the places between its instructions.
#[derive(Debug)]
pub(super) struct Facts<'a> {
    pub(super) function: &'a Function,
    pub(super) order: LinearOrder<'a>,
    pub(super) masks: Masks,
    pub(super) sites: Sites,
    pub(super) values: PrimaryMap<ValueId, Value>,
    pub(super) reads: Mentions,
    writes: Mentions,
    /// For each operand of the function, the value that it reads.
    sources: Vec<Option<ValueId>>,
    /// For each register, the lanes that are read where no single write is sure to have been the last.
    pub(super) merged: Vec<Lanes>,
}

impl<'a> Facts<'a> {
    pub(super) fn new(function: &'a Function, order: LinearOrder<'a>) -> Self {
        let writes = Mentions::new(function, &order.insts, Operand::is_def);
        let mut facts = Self {
            function,
            masks: Masks::new(function, &order, &writes),
            sites: Sites::new(function, &order),
            values: PrimaryMap::new(),
            reads: Mentions::new(function, &order.insts, Operand::is_read),
            writes,
            sources: vec![None; function.operand_count()],
            merged: vec![Lanes::NONE; function.reg_count()],
            order,
        };
        // By position, so that the numbers of registers, which debug instructions affect, decide nothing.
        for at in 0..facts.order.insts.len() as Position {
            for (index, def) in facts.operands(at).iter().enumerate() {
                let mention = Mention { at, index: index as u32 };
                if def.is_def() && facts.writes.of(def.reg)[0] == mention {
                    facts.find_values(def.reg);
                }
            }
        }
        facts
    }

    #[inline]
    pub(super) fn operands(&self, at: Position) -> &'a [Operand] {
        self.function.operands(self.order.inst(at))
    }

    #[inline]
    pub(super) fn operand(&self, mention: Mention) -> &'a Operand {
        &self.operands(mention.at)[mention.index as usize]
    }

    #[inline]
    pub(super) fn is(&self, at: Position, flags: InstFlags) -> bool {
        self.function.is(self.order.inst(at), flags)
    }

    pub(super) fn is_scalar(&self, reg: Reg) -> bool {
        self.function.class(reg).bank == Bank::Scalar
    }

    /// The value that `read` sees.
    #[inline]
    pub(super) fn source(&self, read: Mention) -> Option<ValueId> {
        self.sources[self.slot(read)]
    }

    /// The reads of the instruction at `at`.
    pub(super) fn inputs(&self, at: Position) -> impl Iterator<Item = Mention> + use<'a> {
        let reads = self.operands(at).iter().enumerate().filter(|(_, operand)| operand.is_read());
        reads.map(move |(index, _)| Mention { at, index: index as u32 })
    }

    /// Whether the register of `read` still holds at `site` what was read.
    pub(super) fn survives(&self, read: Mention, site: Position) -> bool {
        let Operand { reg, lanes, .. } = *self.operand(read);
        let rewrites_itself = |def: &Operand| def.reg == reg && def.overwrites().overlaps(lanes);
        self.writes.of(reg).len() <= MOST_WRITES
            && !self.operands(read.at).iter().any(rewrites_itself)
            && self.is_untouched(reg, lanes, read.at, site)
    }

    /// The gap after the last at which the input needs `value`.
    pub(super) fn end_of(&self, value: &Value) -> Position {
        let written = value.written();
        value.reads.last().map_or(0, |last| self.order.reach(written, last.at)).max(written + 1)
    }

    fn slot(&self, mention: Mention) -> usize {
        self.function.operand_range(self.order.inst(mention.at)).start + mention.index as usize
    }

    /// Whether no write of `lanes` runs between `from` and `to`, which it dominates. A write that
    /// `from` does not dominate cannot reach `to` without passing `from` again. Nor can one that
    /// follows `to`, if both are in one loop.
    fn is_untouched(&self, reg: Reg, lanes: Lanes, from: Position, to: Position) -> bool {
        let order = &self.order;
        self.writes.of(reg).iter().all(|&write| {
            !order.dominates(from, write.at)
                || !self.operand(write).overwrites().overlaps(lanes)
                || ((write.at == to || order.dominates(to, write.at))
                    && order.in_same_loop(from, to))
        })
    }

    /// The writes whose results `read` sees, if they are always the same.
    fn seen_by(&self, read: Mention) -> Option<WriteSet> {
        let Operand { reg, mut lanes, .. } = *self.operand(read);
        let writes = self.writes.of(reg);
        if let [only] = writes {
            return self.order.dominates(only.at, read.at).then_some(1);
        }
        let mut seen = 0;
        for (bit, &write) in writes.iter().enumerate().rev() {
            let taken = self.operand(write).lanes & lanes;
            if taken.is_empty() || !self.order.dominates(write.at, read.at) {
                continue;
            }
            // Threads that the write leaves out keep what an earlier one gave them.
            let is_sole = || {
                let mut others = writes.iter().filter(|&&other| other != write);
                others.all(|&other| !self.operand(other).lanes.overlaps(taken))
            };
            let covers = if self.is(read.at, InstFlags::CROSS_LANE) {
                self.masks.is_full(write.at)
            } else {
                self.masks.covers(write.at, read.at)
            };
            if !self.is_untouched(reg, taken, write.at, read.at)
                || (!self.is_scalar(reg) && !covers && !is_sole())
            {
                return None;
            }
            (seen, lanes) = (seen | 1 << bit, lanes & !taken);
        }
        let is_written = writes.iter().any(|&write| self.operand(write).lanes.overlaps(lanes));
        (seen != 0 && !is_written).then_some(seen)
    }

    fn find_values(&mut self, reg: Reg) {
        let writes = self.writes.of(reg);
        if writes.len() > MOST_WRITES
            || !writes.iter().any(|write| self.is(write.at, InstFlags::REPEATABLE))
        {
            self.merged[reg.index()] = Lanes::ALL;
            return;
        }
        // Writes that one operand reads belong to one value.
        let mut sets: SmallVec<[WriteSet; 4]> = SmallVec::new();
        let mut reads: SmallVec<[(Mention, WriteSet); 8]> = SmallVec::new();
        for &read in self.reads.of(reg) {
            let Some(seen) = self.seen_by(read) else {
                let lanes = self.operand(read).lanes;
                self.merged[reg.index()] |= lanes;
                continue;
            };
            reads.push((read, seen));
            let joined =
                sets.iter().filter(|&set| set & seen != 0).fold(seen, |all, set| all | set);
            sets.retain(|set| *set & seen == 0);
            sets.push(joined);
        }
        for set in sets {
            let Some(mut value) = self.value_of(reg, set) else { continue };
            for &(read, _) in reads.iter().filter(|(_, seen)| seen & set != 0) {
                let slot = self.slot(read);
                self.sources[slot] = Some(self.values.next_key());
                value.reads.extend((!value.writes.contains(&read.at)).then_some(read));
            }
            self.values.push(value);
        }
    }

    /// The value that `set` makes, without its reads, if it can be made again.
    fn value_of(&self, reg: Reg, set: WriteSet) -> Option<Value> {
        let all = self.writes.of(reg);
        let (mut lanes, mut writes, mut is_masked) = (Lanes::NONE, SmallVec::new(), false);
        for (_, &write) in all.iter().enumerate().filter(|(bit, _)| set >> bit & 1 != 0) {
            let def = self.operand(write);
            let follows = writes.last().is_none_or(|&last| self.order.dominates(last, write.at));
            if !self.is(write.at, InstFlags::REPEATABLE)
                || def.overwrites().overlaps(lanes)
                || !follows
            {
                return None;
            }
            let inst = self.order.inst(write.at);
            let copies_flag =
                self.is(write.at, InstFlags::COPY) && !self.function.phys_operands(inst).is_empty();
            is_masked |= self.is(write.at, InstFlags::MASKED) || copies_flag;
            lanes |= def.lanes;
            writes.push(write.at);
        }
        let overwrites = |other: &Mention| {
            other.at > writes[0]
                && !writes.contains(&other.at)
                && self.operand(*other).overwrites().overlaps(lanes)
        };
        let is_lasting = !all.iter().any(overwrites);
        let is_pinned = self.merged[reg.index()].overlaps(lanes);
        Some(Value { reg, lanes, writes, reads: SmallVec::new(), is_pinned, is_lasting, is_masked })
    }
}
