//! The pieces into which registers are cut.

use crate::{Function, Inst, Lanes, OperandFlags};

const LOW_HALVES: Lanes = Lanes(0x5555_5555_5555_5555);

/// How registers are cut into cells. A cell is a physical unit, or a dword of a virtual register.
/// If any operand names half a dword, all virtual registers are cut into halves.
#[derive(Clone, Debug)]
pub struct Cells {
    /// A cell has two to the power of this lanes.
    shift: u32,
    /// The physical units that something reads.
    pub(super) read_units: Vec<usize>,
    pub(super) unit_count: usize,
}

/// The operand through which an instruction reads a cell.
#[derive(Clone, Copy, Debug)]
pub struct Input {
    /// Which one it is.
    pub source: Source,
    /// Its flags.
    pub flags: OperandFlags,
}

/// Where an input comes from.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Source {
    /// The virtual operand at this index.
    Operand(usize),
    /// This physical unit.
    Unit(u16),
}

impl Cells {
    /// A cut that suits all of `functions`.
    pub fn new(functions: &[&Function]) -> Self {
        let operands = functions.iter().flat_map(|function| &function.operands);
        let uneven = operands.fold(0, |uneven, it| uneven | (it.lanes.0 ^ it.lanes.0 >> 1));
        let mut is_read = Vec::new();
        for phys in functions.iter().flat_map(|function| &function.phys) {
            if is_read.len() < phys.units().end {
                is_read.resize(phys.units().end, false);
            }
            phys.units().for_each(|unit| is_read[unit] |= phys.flags.is_read());
        }
        Self {
            shift: u32::from(!LOW_HALVES.overlaps(Lanes(uneven))),
            read_units: (0..is_read.len()).filter(|&unit| is_read[unit]).collect(),
            unit_count: is_read.len(),
        }
    }

    /// The number of cells in `dwords`.
    #[inline]
    pub fn count(&self, dwords: u32) -> u32 {
        dwords << (1 - self.shift)
    }

    /// The cells of a register that hold `lanes`.
    #[inline]
    pub(super) fn of(&self, lanes: Lanes) -> impl Iterator<Item = usize> + use<> {
        let (shift, starts) = (self.shift, if self.shift == 0 { Lanes::ALL } else { LOW_HALVES });
        (lanes & starts).bits().map(move |lane| (lane >> shift) as usize)
    }

    /// The operand of each cell that `inst` reads, in the order of [`Ssa::reads`](super::Ssa::reads).
    pub fn inputs<'a>(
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
