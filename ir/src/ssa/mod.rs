//! Says which write each read gets, as static single assignment would. The function stays as it is.

mod cells;
mod phis;
mod walk;

use std::ops::Range;

pub use cells::{Cells, Input, Source};

use crate::{Bank, Block, ControlFlow, Function, Inst, InstFlags, Operand, Primitive};

/// What a cell holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Version {
    /// Nothing has written it.
    Undefined,
    /// Nothing, since an `undef` write of other lanes or a dead write by this instruction.
    Cut(Inst),
    /// What this physical unit holds where the function starts.
    Entry(u16),
    /// Part of a virtual result.
    Write {
        /// Its instruction.
        inst: Inst,
        /// Its index in [`Function::operands`].
        operand: u16,
        /// The cell, counted from the first that the operand names.
        part: u8,
    },
    /// A physical result. A call or unknown instruction has one in every unit.
    Unit {
        /// Its instruction.
        inst: Inst,
        /// Its unit.
        unit: u16,
    },
    /// It depends on the way into a block. Phis are numbered from zero.
    Phi(u32),
}

impl Version {
    /// The instruction whose result it is.
    #[inline]
    pub fn writer(self) -> Option<Inst> {
        match self {
            Self::Write { inst, .. } | Self::Unit { inst, .. } => Some(inst),
            _ => None,
        }
    }

    /// Whether it may be a value at all.
    #[inline]
    pub fn is_defined(self) -> bool {
        !matches!(self, Self::Undefined | Self::Cut(_))
    }
}

#[derive(Clone, Debug)]
struct Phi {
    block: Block,
    /// Where its inputs start.
    inputs: u32,
}

/// The version of each cell that a function reads. Each unreachable block starts afresh.
#[derive(Clone, Debug)]
pub struct Ssa<'a> {
    function: &'a Function,
    /// After those of a call or unknown instruction comes what it finds in each unit that is ever read.
    reads: Vec<Version>,
    read_ranges: Vec<[u32; 2]>,
    phis: Vec<Phi>,
    /// Where the phis of each block start.
    phi_starts: Vec<u32>,
    /// For each phi, one for each predecessor, and one more for the way into the function.
    inputs: Vec<Version>,
}

impl<'a> Ssa<'a> {
    /// Analyses `function`, whose blocks have the shape of `flow`.
    pub fn new(function: &'a Function, flow: &ControlFlow, cells: &Cells) -> Self {
        walk::build(function, flow, cells)
    }

    /// The cells of the virtual reads of `inst`, then those of its physical reads.
    #[inline]
    pub fn reads(&self, inst: Inst) -> &[Version] {
        let [start, end] = self.read_ranges[inst.index()];
        &self.reads[start as usize..end as usize]
    }

    /// The cells that `inst` reads from `source`.
    pub fn read<'s>(
        &'s self,
        cells: &'s Cells,
        inst: Inst,
        source: Source,
    ) -> impl Iterator<Item = Version> + 's {
        let inputs = cells.inputs(self.function, inst).zip(self.reads(inst));
        inputs.filter(move |(input, _)| input.source == source).map(|(_, &version)| version)
    }

    /// If a call or unknown instruction gives `version` without saying so, what the unit held
    /// before, which it may just as well have left there.
    pub fn preserved(&self, cells: &Cells, version: Version) -> Option<Version> {
        let Version::Unit { inst, unit } = version else { return None };
        if !self.function.is(inst, InstFlags::OPAQUE)
            || self.function.leaves_value(inst, unit.into())
        {
            return None;
        }
        let index = cells.read_units.binary_search(&unit.into()).ok()?;
        Some(self.reads[self.read_ranges[inst.index()][1] as usize + index])
    }

    /// The number of phis.
    pub fn phi_count(&self) -> usize {
        self.phis.len()
    }

    /// The phis at the start of `block`.
    pub fn phis(&self, block: Block) -> Range<u32> {
        self.phi_starts[block.index()]..self.phi_starts[block.index() + 1]
    }

    /// The block at whose start `phi` is.
    pub fn phi_block(&self, phi: u32) -> Block {
        self.phis[phi as usize].block
    }

    /// What `phi` is when control comes from `from`, or with `None` from outside the function.
    pub fn input(&self, phi: u32, from: Option<Block>) -> Version {
        self.inputs[self.input_index(phi, from)]
    }

    fn input_index(&self, phi: u32, from: Option<Block>) -> usize {
        let Phi { block, inputs } = self.phis[phi as usize];
        let sorted = self.function.predecessors(block);
        inputs as usize + sorted.partition_point(|&other| from.is_none_or(|from| other < from))
    }

    /// What `version` is a copy of. A copy from a scalar to a vector does not count, since each
    /// thread keeps what the scalar was when that thread last came by.
    #[inline]
    pub fn copied(&self, version: Version) -> Option<Version> {
        let Version::Write { inst, part, .. } = version else { return None };
        let [result, source] = self.function.operands(inst) else { return None };
        let is_scalar = |operand: &Operand| self.function.class(operand.reg).bank == Bank::Scalar;
        let is_copy = self.function.primitive(inst) == Some(Primitive::Copy)
            && result.is_def()
            && source.is_read()
            && result.extent() == source.extent()
            && is_scalar(result) == is_scalar(source);
        is_copy.then(|| self.reads(inst)[usize::from(part)])
    }

    /// If a select gives `version`: the condition flag that it goes by, the instruction that reads
    /// the flag for it, and what `version` is if the flag `is_set`.
    pub fn selected(
        &self,
        cells: &Cells,
        version: Version,
        is_set: bool,
    ) -> Option<(Version, Inst, Version)> {
        let Version::Write { inst, part, .. } = version else { return None };
        let operand = |index| self.read(cells, inst, Source::Operand(index));
        let (side, tester) = match self.function.primitive(inst)? {
            Primitive::Select => (if is_set { 1 } else { 2 }, inst),
            Primitive::ThreadSelect => {
                let mask = operand(3).next()?.writer()?;
                let is_flag = self.function.primitive(mask) == Some(Primitive::ConditionMask)
                    && operand(3).all(|cell| cell.writer() == Some(mask));
                (if is_set { 2 } else { 1 }, is_flag.then_some(mask)?)
            }
            Primitive::Copy | Primitive::ConditionMask => return None,
        };
        Some((self.condition(cells, tester)?, tester, operand(side).nth(part.into())?))
    }

    /// The condition flag that `block` branches on.
    pub fn branch_condition(&self, cells: &Cells, block: Block) -> Option<Version> {
        let insts = self.function.insts(block).iter().rev();
        let ending = insts
            .take_while(|&&inst| self.function.is(inst, InstFlags::TERMINATOR | InstFlags::DEBUG));
        ending.filter_map(|&branch| self.condition(cells, branch)).last()
    }

    fn condition(&self, cells: &Cells, inst: Inst) -> Option<Version> {
        let unit = self.function.machine().primitives.as_ref()?.condition;
        self.read(cells, inst, Source::Unit(unit)).next()
    }
}
