//! Dependences through virtual registers.
//!
//! Each register is cut into slots: runs of lanes that no operand of the region separates.

use super::edges::Edges;
use super::{DependenceKind, Item, Lists, ValueInfo};
use crate::{Bank, Function, Lanes, Node, Operand, OperandFlags, Reg, Value};

const NONE: u32 = u32::MAX;

#[derive(Debug)]
struct Local {
    reg: Reg,
    /// Bit `i` is set where a slot starts at lane `i`, or the last one ends.
    cuts: u64,
    live_out: Lanes,
    slots: (u32, u32),
}

#[derive(Debug)]
struct Slot {
    lanes: Lanes,
    value: u32,
    writer: u32,
    /// The head of a list in `Registers::links` of the readers since the last write.
    readers: u32,
}

pub(super) struct Flow {
    pub(super) values: Vec<ValueInfo>,
    pub(super) reads: Lists<Value>,
    pub(super) writes: Lists<Value>,
}

#[derive(Debug, Default)]
pub(super) struct Registers {
    local_of: Vec<u32>,
    locals: Vec<Local>,
    slots: Vec<Slot>,
    links: Vec<(Node, u32)>,
    pub(super) whole_up_to: u32,
}

fn ends(lanes: Lanes) -> u64 {
    lanes.0 ^ lanes.0 << 1
}

fn is_whole(function: &Function, reg: Reg, most: u32) -> bool {
    let class = function.class(reg);
    class.bank != Bank::Scalar && class.dwords() <= most
}

impl Registers {
    pub(super) fn start<'a>(
        &mut self,
        function: &Function,
        items: impl Iterator<Item = Item<'a>>,
        count: usize,
    ) -> Flow {
        self.links.reserve(count * 3);
        self.local_of.resize(function.reg_count().max(self.local_of.len()), NONE);
        for item in items {
            for (operand, around) in item.live_operands() {
                let local = &mut self.local_of[operand.reg.index()];
                if *local == NONE {
                    *local = self.locals.len() as u32;
                    self.locals.push(Local {
                        reg: operand.reg,
                        cuts: 1,
                        live_out: Lanes::NONE,
                        slots: (0, 0),
                    });
                }
                let local = &mut self.locals[*local as usize];
                local.cuts |= ends(operand.lanes) | ends(around.before) | ends(around.after);
                local.live_out = around.after;
            }
        }
        for local in &mut self.locals {
            let first = self.slots.len() as u32;
            let mut rest = function.class(local.reg).lanes.0;
            if self.whole_up_to > 0 && is_whole(function, local.reg, self.whole_up_to) {
                local.cuts = 1;
            }
            while rest != 0 {
                let later_cuts = local.cuts & rest & (rest - 1);
                let lanes = rest & (later_cuts & later_cuts.wrapping_neg()).wrapping_sub(1);
                self.slots.push(Slot {
                    lanes: Lanes(lanes),
                    value: NONE,
                    writer: NONE,
                    readers: NONE,
                });
                rest &= !lanes;
            }
            local.slots = (first, self.slots.len() as u32);
        }
        Flow {
            values: Vec::with_capacity(self.slots.len() + count / 4),
            reads: Lists::with_capacity(count, count * 3),
            writes: Lists::with_capacity(count, count * 3 / 2),
        }
    }

    #[inline]
    fn slots_of(&self, operand: &Operand) -> std::ops::Range<usize> {
        let (first, end) = self.locals[self.local_of[operand.reg.index()] as usize].slots;
        first as usize..end as usize
    }

    pub(super) fn read(
        &mut self,
        function: &Function,
        item: Item<'_>,
        flow: &mut Flow,
        edges: &mut Edges<'_>,
    ) {
        let node = edges.node();
        for (operand, around) in item.live_operands() {
            // A write of part of a whole slot carries the rest on.
            let carries = || {
                operand.flags.contains(OperandFlags::DEF | OperandFlags::PARTIAL)
                    && (around.before & !operand.lanes).any()
                    && is_whole(function, operand.reg, self.whole_up_to)
            };
            if !operand.is_read() && !carries() {
                continue;
            }
            let slots = self.slots_of(operand);
            for slot in
                self.slots[slots].iter_mut().filter(|slot| slot.lanes.overlaps(operand.lanes))
            {
                if self.links.get(slot.readers as usize).is_some_and(|link| link.0 == node) {
                    continue;
                }
                self.links.push((node, slot.readers));
                slot.readers = self.links.len() as u32 - 1;
                if slot.writer != NONE {
                    edges.add(Node::new(slot.writer as usize), DependenceKind::Data);
                }
                if slot.lanes.overlaps(around.before) {
                    if slot.value == NONE {
                        slot.value = flow.add(function, operand, slot.lanes, None);
                    }
                    flow.reads.items.push(Value::new(slot.value as usize));
                }
            }
        }
        flow.reads.close();
    }

    pub(super) fn write(
        &mut self,
        function: &Function,
        item: Item<'_>,
        flow: &mut Flow,
        edges: &mut Edges<'_>,
    ) {
        let node = edges.node();
        for operand in item.operands.iter().filter(|operand| operand.is_def()) {
            let slots = self.slots_of(operand);
            for slot in
                self.slots[slots].iter_mut().filter(|slot| slot.lanes.overlaps(operand.lanes))
            {
                if slot.writer == node.index() as u32 {
                    continue;
                }
                if slot.readers == NONE && slot.writer != NONE {
                    edges.add(Node::new(slot.writer as usize), DependenceKind::Output);
                }
                while let Some(&(reader, next)) = self.links.get(slot.readers as usize) {
                    edges.add(reader, DependenceKind::Anti);
                    slot.readers = next;
                }
                slot.writer = node.index() as u32;
                slot.value = flow.add(function, operand, slot.lanes, Some(node));
                flow.writes.items.push(Value::new(slot.value as usize));
            }
        }
        flow.writes.close();
    }

    /// Marks what is live out, and lists each value's readers.
    pub(super) fn finish(&mut self, flow: &mut Flow) -> Lists<Node> {
        for local in self.locals.drain(..) {
            self.local_of[local.reg.index()] = NONE;
            for slot in &self.slots[local.slots.0 as usize..local.slots.1 as usize] {
                if let Some(value) = flow.values.get_mut(slot.value as usize) {
                    value.live_out = slot.lanes.overlaps(local.live_out);
                }
            }
        }
        self.slots.clear();
        self.links.clear();

        let mut starts = vec![0; flow.values.len() + 1];
        flow.reads.items.iter().for_each(|value| starts[value.index()] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut items = vec![Node::new(0); flow.reads.items.len()];
        for node in (0..flow.reads.starts.len() - 1).rev() {
            for value in flow.reads.get(node) {
                starts[value.index()] -= 1;
                items[starts[value.index()] as usize] = Node::new(node);
            }
        }
        Lists { starts, items }
    }
}

impl Flow {
    #[inline]
    fn add(
        &mut self,
        function: &Function,
        operand: &Operand,
        lanes: Lanes,
        writer: Option<Node>,
    ) -> u32 {
        self.values.push(ValueInfo {
            lanes,
            reg: operand.reg,
            writer,
            bank: function.class(operand.reg).bank,
            live_out: false,
            early_clobber: operand.flags.contains(OperandFlags::EARLY_CLOBBER),
        });
        self.values.len() as u32 - 1
    }
}
