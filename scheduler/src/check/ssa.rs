//! Says which write each read gets, as static single assignment would.
//!
//! The unit is a cell: a physical unit, or a dword of a virtual register. Where an operand names
//! half a dword, all virtual registers are cut into halves.

use std::ops::Range;

use wavesched_ir::{Block, Function, Inst, InstFlags, Lanes, Operand, OperandFlags, Reg};

use super::phis::{Frontiers, Phis};
use super::physical::is_opaque;
use super::placement::{Placement, Side};

const LOW_HALVES: Lanes = Lanes(0x5555_5555_5555_5555);

/// What a cell holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(super) enum Value {
    /// Nothing has written it.
    Undefined,
    /// Nothing, since an `undef` write of other lanes or a dead write by this instruction.
    Cut(Inst),
    /// What a physical unit holds where the function starts.
    Entry(u16),
    /// One of the cells that a virtual operand writes, counted from its first.
    Write { inst: Inst, operand: u16, part: u8 },
    /// What an instruction leaves in a physical unit.
    Unit { inst: Inst, unit: u16 },
    /// It depends on the way into a block.
    Phi(u32),
}

impl Value {
    #[inline]
    pub(super) fn writer(self) -> Option<Inst> {
        match self {
            Self::Write { inst, .. } | Self::Unit { inst, .. } => Some(inst),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn is_defined(self) -> bool {
        !matches!(self, Self::Undefined | Self::Cut(_))
    }
}

/// How both functions are cut into cells.
pub(super) struct Cells {
    /// A cell has two to the power of this lanes.
    shift: u32,
    /// The physical units that something reads.
    read_units: Vec<usize>,
    unit_count: usize,
}

impl Cells {
    pub(super) fn new(placement: &Placement<'_>) -> Self {
        let (mut uneven, mut is_read) = (0, Vec::new());
        for Side { function, code, .. } in [&placement.before, &placement.after] {
            for &inst in code {
                for Operand { lanes, .. } in function.operands(inst) {
                    uneven |= lanes.0 ^ lanes.0 >> 1;
                }
                for phys in function.phys_operands(inst) {
                    is_read.resize(is_read.len().max(phys.units().end), false);
                    if phys.flags.is_read() {
                        is_read[phys.units()].fill(true);
                    }
                }
            }
        }
        Self {
            shift: u32::from(!LOW_HALVES.overlaps(Lanes(uneven))),
            read_units: (0..is_read.len()).filter(|&unit| is_read[unit]).collect(),
            unit_count: is_read.len(),
        }
    }

    /// The number of cells in `dwords`.
    #[inline]
    pub(super) fn count(&self, dwords: u32) -> u32 {
        dwords << (1 - self.shift)
    }

    /// The cells of a register that hold `lanes`.
    #[inline]
    pub(super) fn of(&self, lanes: Lanes) -> impl Iterator<Item = usize> + use<> {
        let (shift, starts) = (self.shift, if self.shift == 0 { Lanes::ALL } else { LOW_HALVES });
        (lanes & starts).bits().map(move |lane| (lane >> shift) as usize)
    }

    /// For each cell that `inst` reads, in the order of [`Ssa::reads`], its operand.
    pub(super) fn inputs<'a>(
        &'a self,
        function: &'a Function,
        inst: Inst,
    ) -> impl Iterator<Item = Input> + 'a {
        let reads = function.operands(inst).iter().enumerate().filter(|it| it.1.is_read());
        let cells = reads.flat_map(|(index, read)| {
            self.of(read.lanes).map(move |_| (Source::Operand(index), read.flags))
        });
        let reads = function.phys_operands(inst).iter().filter(|phys| phys.flags.is_read());
        let units =
            reads.flat_map(|read| read.units().map(|unit| (Source::Unit(unit as u16), read.flags)));
        cells.chain(units).map(|(source, flags)| Input { source, flags })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Input {
    pub(super) source: Source,
    pub(super) flags: OperandFlags,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    /// The virtual operand at this index.
    Operand(usize),
    Unit(u16),
}

struct Phi {
    block: Block,
    /// Where its inputs start.
    inputs: u32,
}

pub(super) struct Ssa {
    /// The cells of each instruction's virtual reads, then those of its physical reads.
    reads: Vec<Value>,
    read_ranges: Vec<[u32; 2]>,
    phis: Vec<Phi>,
    /// One for each predecessor, and one more for the way into the function.
    inputs: Vec<Value>,
}

impl Ssa {
    pub(super) fn new(
        placement: &Placement<'_>,
        side: &Side<'_>,
        frontiers: &Frontiers,
        cells: &Cells,
    ) -> Self {
        let phis = Phis::new(placement, side, frontiers, (&cells.read_units, cells.unit_count));
        let mut walk = Walk::new(side.function, cells, phis);
        let (flow, count) = (placement.flow, placement.blocks.len());
        // The dominator tree, in which each unreachable block is a root.
        let (mut first_child, mut next_sibling) = (vec![None; count + 1], vec![None; count]);
        for &block in placement.blocks.iter().rev() {
            let parent = flow.dominator(block).map_or(count, Block::index);
            next_sibling[block.index()] = first_child[parent].replace(block);
        }
        let mut stack = Vec::from_iter(first_child[count].map(|root| (root, 0)));
        while let Some((block, mark)) = stack.pop() {
            walk.undo(mark);
            walk.block(block);
            stack.extend(next_sibling[block.index()].map(|sibling| (sibling, mark)));
            stack.extend(first_child[block.index()].map(|child| (child, walk.log.len())));
        }
        walk.ssa
    }

    #[inline]
    pub(super) fn reads(&self, inst: Inst) -> &[Value] {
        let [start, end] = self.read_ranges[inst.index()];
        &self.reads[start as usize..end as usize]
    }

    pub(super) fn phi_block(&self, phi: u32) -> Block {
        self.phis[phi as usize].block
    }

    /// What `phi` is when control comes from the predecessor at index `edge`.
    pub(super) fn input(&self, phi: u32, edge: usize) -> Value {
        self.inputs[self.phis[phi as usize].inputs as usize + edge]
    }
}

struct Walk<'a> {
    function: &'a Function,
    cells: &'a Cells,
    ssa: Ssa,
    is_settled: Vec<bool>,
    /// Where the cells of each variable start.
    starts: Vec<u32>,
    values: Vec<Value>,
    /// What cells held before the blocks on the way down the dominator tree wrote them.
    log: Vec<(u32, Value)>,
    /// The cell of each phi, and where the phis of each block start.
    phi_cells: Vec<u32>,
    phi_starts: Vec<u32>,
}

impl<'a> Walk<'a> {
    fn new(function: &'a Function, cells: &'a Cells, phis: Phis) -> Self {
        let mut starts: Vec<u32> = (0..=cells.unit_count as u32).collect();
        let mut end = cells.unit_count as u32;
        starts.extend((0..function.reg_count()).map(|reg| {
            end += cells.count(function.class(Reg::new(reg)).dwords());
            end
        }));
        let mut values: Vec<Value> =
            (0..cells.unit_count).map(|unit| Value::Entry(unit as u16)).collect();
        values.resize(end as usize, Value::Undefined);
        let mut ssa = Ssa {
            reads: Vec::with_capacity(function.operand_count() * 2),
            read_ranges: vec![[0; 2]; function.inst_count()],
            phis: Vec::new(),
            inputs: Vec::new(),
        };
        let (mut phi_cells, mut phi_starts) = (Vec::new(), vec![0]);
        let mut sites = phis.sites.iter().peekable();
        for block in function.blocks() {
            while let Some(&(_, variable)) = sites.next_if(|site| site.0 == block) {
                for cell in starts[variable as usize]..starts[variable as usize + 1] {
                    phi_cells.push(cell);
                    ssa.phis.push(Phi { block, inputs: ssa.inputs.len() as u32 });
                    let edges = function.predecessors(block).len() + 1;
                    ssa.inputs.extend(std::iter::repeat_n(values[cell as usize], edges));
                }
            }
            phi_starts.push(phi_cells.len() as u32);
        }
        let (is_settled, log) = (phis.is_settled, Vec::new());
        Self { function, cells, ssa, is_settled, starts, values, log, phi_cells, phi_starts }
    }

    fn undo(&mut self, mark: usize) {
        self.log.drain(mark..).rev().for_each(|(cell, value)| self.values[cell as usize] = value);
    }

    fn phis(&self, block: Block) -> Range<usize> {
        self.phi_starts[block.index()] as usize..self.phi_starts[block.index() + 1] as usize
    }

    fn block(&mut self, block: Block) {
        let function = self.function;
        for phi in self.phis(block) {
            let cell = self.phi_cells[phi];
            let old = std::mem::replace(&mut self.values[cell as usize], Value::Phi(phi as u32));
            self.log.push((cell, old));
        }
        for &inst in function.insts(block) {
            if !function.is(inst, InstFlags::DEBUG) {
                self.read(inst);
                self.write(inst);
                self.write_physical(inst);
            }
        }
        for &to in function.successors(block) {
            let edge = edge_index(function, block, to);
            for phi in self.phis(to) {
                let input = self.ssa.phis[phi].inputs as usize + edge;
                self.ssa.inputs[input] = self.values[self.phi_cells[phi] as usize];
            }
        }
    }

    #[inline]
    fn read(&mut self, inst: Inst) {
        let (reads, start) = (&mut self.ssa.reads, self.cells.unit_count);
        let first = reads.len() as u32;
        for read in self.function.operands(inst).iter().filter(|operand| operand.is_read()) {
            let values = &self.values[self.starts[start + read.reg.index()] as usize..];
            self.cells.of(read.lanes).for_each(|cell| reads.push(values[cell]));
        }
        for read in self.function.phys_operands(inst).iter().filter(|phys| phys.flags.is_read()) {
            read.units().for_each(|unit| reads.push(self.values[unit]));
        }
        self.ssa.read_ranges[inst.index()] = [first, reads.len() as u32];
    }

    #[inline]
    fn set(&mut self, variable: usize, cell: usize, value: Value) {
        let cell = self.starts[variable] + cell as u32;
        let old = std::mem::replace(&mut self.values[cell as usize], value);
        if !self.is_settled[variable] {
            self.log.push((cell, old));
        }
    }

    #[inline]
    fn write(&mut self, inst: Inst) {
        let operands = self.function.operands(inst);
        for (operand, def) in (0..).zip(operands).filter(|(_, operand)| operand.is_def()) {
            let variable = self.cells.unit_count + def.reg.index();
            if def.flags.contains(OperandFlags::UNDEF) {
                // Another operand may write the lanes that this one cuts off.
                let defs = operands.iter().filter(|other| other.is_def() && other.reg == def.reg);
                let cut = defs.fold(self.function.class(def.reg).lanes, |cut, it| cut & !it.lanes);
                self.cells.of(cut).for_each(|cell| self.set(variable, cell, Value::Cut(inst)));
            }
            for (part, cell) in (0..).zip(self.cells.of(def.lanes)) {
                self.set(variable, cell, Value::Write { inst, operand, part });
            }
        }
    }

    #[inline]
    fn write_physical(&mut self, inst: Inst) {
        let (function, cells) = (self.function, self.cells);
        let written = |unit: usize| Value::Unit { inst, unit: unit as u16 };
        if is_opaque(function, inst) {
            cells.read_units.iter().for_each(|&unit| self.set(unit, 0, written(unit)));
            return;
        }
        let defs = function.phys_operands(inst).iter().filter(|phys| phys.flags.is_def());
        for unit in defs.flat_map(|def| def.units()) {
            let is_live = super::physical::leaves_value(function, inst, unit);
            self.set(unit, 0, if is_live { written(unit) } else { Value::Cut(inst) });
        }
    }
}

/// The index of `from` among the predecessors of `to`, which are sorted.
pub(super) fn edge_index(function: &Function, from: Block, to: Block) -> usize {
    function.predecessors(to).partition_point(|&other| other < from)
}
