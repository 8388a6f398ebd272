//! Walks the dominator tree with the present version of each cell.

use super::phis::Phis;
use super::{Cells, Phi, Ssa, Version};
use crate::{Block, ControlFlow, Function, Inst, InstFlags, OperandFlags, Reg};

pub(super) fn build<'a>(function: &'a Function, flow: &ControlFlow, cells: &Cells) -> Ssa<'a> {
    let mut walk = Walk::new(function, cells, Phis::new(function, flow, cells));
    let count = function.blocks().len();
    // The dominator tree, in which each unreachable block is a root.
    let (mut first_child, mut next_sibling) = (vec![None; count + 1], vec![None; count]);
    for block in function.blocks().rev() {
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

struct Walk<'a, 'c> {
    function: &'a Function,
    cells: &'c Cells,
    ssa: Ssa<'a>,
    is_settled: Vec<bool>,
    /// Where the cells of each variable start.
    starts: Vec<u32>,
    versions: Vec<Version>,
    /// What cells held before the blocks on the way down the dominator tree wrote them.
    log: Vec<(u32, Version)>,
    /// The cell of each phi.
    phi_cells: Vec<u32>,
}

impl<'a, 'c> Walk<'a, 'c> {
    fn new(function: &'a Function, cells: &'c Cells, phis: Phis) -> Self {
        let mut starts: Vec<u32> = (0..=cells.unit_count as u32).collect();
        let mut end = cells.unit_count as u32;
        starts.extend((0..function.reg_count()).map(|reg| {
            end += cells.count(function.class(Reg::new(reg)).dwords());
            end
        }));
        let mut versions: Vec<Version> =
            (0..cells.unit_count).map(|unit| Version::Entry(unit as u16)).collect();
        versions.resize(end as usize, Version::Undefined);
        let mut ssa = Ssa {
            function,
            phi_starts: vec![0],
            reads: Vec::with_capacity(function.operand_count() * 2),
            read_ranges: vec![[0; 2]; function.inst_count()],
            phis: Vec::new(),
            inputs: Vec::new(),
        };
        let mut phi_cells = Vec::new();
        let mut sites = phis.sites.iter().peekable();
        for block in function.blocks() {
            while let Some(&(_, variable)) = sites.next_if(|site| site.0 == block) {
                for cell in starts[variable as usize]..starts[variable as usize + 1] {
                    phi_cells.push(cell);
                    ssa.phis.push(Phi { block, inputs: ssa.inputs.len() as u32 });
                    let edges = function.predecessors(block).len() + 1;
                    ssa.inputs.extend(std::iter::repeat_n(versions[cell as usize], edges));
                }
            }
            ssa.phi_starts.push(phi_cells.len() as u32);
        }
        let (is_settled, log) = (phis.is_settled, Vec::new());
        Self { function, cells, ssa, is_settled, starts, versions, log, phi_cells }
    }

    fn undo(&mut self, mark: usize) {
        self.log
            .drain(mark..)
            .rev()
            .for_each(|(cell, version)| self.versions[cell as usize] = version);
    }

    fn block(&mut self, block: Block) {
        let function = self.function;
        for phi in self.ssa.phis(block) {
            let cell = self.phi_cells[phi as usize];
            let old = std::mem::replace(&mut self.versions[cell as usize], Version::Phi(phi));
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
            for phi in self.ssa.phis(to) {
                let input = self.ssa.input_index(phi, Some(block));
                self.ssa.inputs[input] = self.versions[self.phi_cells[phi as usize] as usize];
            }
        }
    }

    #[inline]
    fn read(&mut self, inst: Inst) {
        let (reads, start) = (&mut self.ssa.reads, self.cells.unit_count);
        let first = reads.len() as u32;
        for read in self.function.operands(inst).iter().filter(|operand| operand.is_read()) {
            let versions = &self.versions[self.starts[start + read.reg.index()] as usize..];
            self.cells.of(read.lanes).for_each(|cell| reads.push(versions[cell]));
        }
        for read in self.function.phys_operands(inst).iter().filter(|phys| phys.flags.is_read()) {
            read.units().for_each(|unit| reads.push(self.versions[unit]));
        }
        self.ssa.read_ranges[inst.index()] = [first, reads.len() as u32];
    }

    #[inline]
    fn set(&mut self, variable: usize, cell: usize, version: Version) {
        let cell = self.starts[variable] + cell as u32;
        let old = std::mem::replace(&mut self.versions[cell as usize], version);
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
                self.cells.of(cut).for_each(|cell| self.set(variable, cell, Version::Cut(inst)));
            }
            for (part, cell) in (0..).zip(self.cells.of(def.lanes)) {
                self.set(variable, cell, Version::Write { inst, operand, part });
            }
        }
    }

    #[inline]
    fn write_physical(&mut self, inst: Inst) {
        let (function, cells) = (self.function, self.cells);
        let written = |unit: usize| Version::Unit { inst, unit: unit as u16 };
        if function.is(inst, InstFlags::OPAQUE) {
            for &unit in &cells.read_units {
                self.ssa.reads.push(self.versions[unit]);
                self.set(unit, 0, written(unit));
            }
            return;
        }
        let defs = function.phys_operands(inst).iter().filter(|phys| phys.flags.is_def());
        for unit in defs.flat_map(|def| def.units()) {
            let is_live = function.leaves_value(inst, unit);
            self.set(unit, 0, if is_live { written(unit) } else { Version::Cut(inst) });
        }
    }
}
