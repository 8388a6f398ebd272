//! Dependences through physical registers.
//!
//! Dead writes may pass each other, but none may fall between a live write and its readers.

use super::DependenceKind;
use super::edges::Edges;
use crate::{Node, OperandFlags, PhysOperand};

/// Past this many readers, dead writes follow the first of them instead of every reader.
const FEW_READERS: usize = 4;

#[derive(Debug, Default)]
struct PhysUnit {
    writer: Option<Node>,
    readers: Vec<Node>,
    dead_writers: Vec<Node>,
    touched: bool,
}

impl PhysUnit {
    #[inline]
    fn read(&mut self, edges: &mut Edges<'_>) {
        // Only an `undef` read can follow dead writes. It closes their run as a live write would.
        if !self.dead_writers.is_empty() {
            self.write(edges);
        }
        self.writer.into_iter().for_each(|writer| edges.add(writer, DependenceKind::Data));
        self.readers.push(edges.node());
    }

    fn follow_span(&self, edges: &mut Edges<'_>) {
        self.readers.iter().for_each(|&reader| edges.add(reader, DependenceKind::Anti));
        self.writer.into_iter().for_each(|writer| edges.add(writer, DependenceKind::Output));
    }

    fn write(&mut self, edges: &mut Edges<'_>) {
        self.follow_span(edges);
        self.dead_writers.drain(..).for_each(|writer| edges.add(writer, DependenceKind::Output));
        self.readers.clear();
        self.writer = Some(edges.node());
    }

    fn write_dead(&mut self, edges: &mut Edges<'_>) {
        if self.readers.len() > FEW_READERS {
            return self.write(edges);
        }
        self.follow_span(edges);
        self.dead_writers.push(edges.node());
    }
}

#[derive(Debug, Default)]
pub(super) struct Physical {
    units: Vec<PhysUnit>,
    touched: Vec<usize>,
}

impl Physical {
    pub(super) fn start(&mut self) {
        for index in self.touched.drain(..) {
            let unit = &mut self.units[index];
            (unit.writer, unit.touched) = (None, false);
            unit.readers.clear();
            unit.dead_writers.clear();
        }
    }

    #[inline]
    fn unit(&mut self, index: usize) -> &mut PhysUnit {
        if index >= self.units.len() {
            self.units.resize_with(index + 1, PhysUnit::default);
        }
        let unit = &mut self.units[index];
        if !std::mem::replace(&mut unit.touched, true) {
            self.touched.push(index);
        }
        unit
    }

    #[inline]
    pub(super) fn visit(&mut self, operands: &[PhysOperand], edges: &mut Edges<'_>) {
        // Even an `undef` read keeps its place.
        for operand in operands.iter().filter(|operand| !operand.flags.is_def()) {
            operand.units().for_each(|index| self.unit(index).read(edges));
        }
        for operand in operands.iter().filter(|operand| operand.flags.is_def()) {
            let write = if operand.flags.contains(OperandFlags::DEAD) {
                PhysUnit::write_dead
            } else {
                PhysUnit::write
            };
            operand.units().for_each(|index| write(self.unit(index), edges));
        }
    }
}
