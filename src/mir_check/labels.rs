//! Hashes of what each instruction computes, which no schedule changes.

use smallvec::SmallVec;
use wavesched_ir::ssa::{Cells, Version};
use wavesched_ir::{Block, ControlFlow, Form, Inst, InstFlags};

use super::side::{Side, mix};

pub(super) struct Labels {
    insts: Vec<u64>,
    /// For a copy or a sliceable load, a label for each cell of its result.
    parts: Vec<SmallVec<[u64; 1]>>,
    phis: Vec<u64>,
}

impl Labels {
    /// Without `earlier`, the labels tell of the first trip through each loop, and hold for
    /// prefetched loads too. With those, they also tell how a loop's values change.
    pub fn new(side: &Side<'_>, flow: &ControlFlow, cells: &Cells, earlier: Option<&Self>) -> Self {
        let count = side.function.inst_count();
        let phis = vec![0; side.ssa.phi_count()];
        let mut labels = Self { insts: vec![0; count], parts: vec![SmallVec::new(); count], phis };
        for block in flow.all_blocks() {
            for phi in side.ssa.phis(block) {
                labels.phis[phi as usize] = labels.of_phi(side, flow, (block, phi), earlier);
            }
            side.function.insts(block).iter().for_each(|&inst| labels.add(side, cells, inst));
        }
        labels
    }

    pub fn of_inst(&self, inst: Inst) -> u64 {
        self.insts[inst.index()]
    }

    fn of(&self, version: Version) -> u64 {
        match version {
            Version::Undefined | Version::Cut(_) => 0,
            Version::Entry(unit) => mix(unit),
            Version::Write { inst, operand, part } => {
                let own = self.parts[inst.index()].get(usize::from(part)).copied();
                own.unwrap_or_else(|| mix((self.of_inst(inst), operand, part)))
            }
            Version::Unit { inst, unit } => mix((self.of_inst(inst), unit)),
            Version::Phi(phi) => self.phis[phi as usize],
        }
    }

    /// A phi of one value has that value's label, so that splitting a live range changes none.
    fn of_phi(
        &self,
        side: &Side<'_>,
        flow: &ControlFlow,
        (block, phi): (Block, u32),
        earlier: Option<&Self>,
    ) -> u64 {
        let label = |&from: &Block| {
            let input = side.ssa.input(phi, Some(from));
            match flow.dominates(block, from) {
                false => Some(self.of(input)),
                true => earlier
                    .map(|it| it.of(input))
                    .filter(|&it| Some(it) != earlier.map(|it| it.phis[phi as usize])),
            }
        };
        let labels =
            side.function.predecessors(block).iter().filter_map(label).filter(|&it| it != 0);
        labels
            .reduce(|sum, next| if sum == next { sum } else { mix((block, sum, next)) })
            .unwrap_or(0)
    }

    fn add(&mut self, side: &Side<'_>, cells: &Cells, inst: Inst) {
        let reads = side.ssa.reads(inst).iter().map(|&read| self.of(read));
        let inputs = reads.clone().fold(0, |sum, read| mix((sum, read)));
        // Each dword of a wide load has the label that a load of it alone would have.
        let slice = |first: u32| {
            let alone = side.text_in(inst, Form::Slice { first: first as u8, dwords: 1 });
            let alone = mix((mix(alone.as_deref().unwrap_or(side.text(inst))), inputs));
            (0..cells.count(1) as u8).map(move |part| mix((alone, 0_u16, part)))
        };
        let is_copy = side.ssa.copied(Version::Write { inst, operand: 0, part: 0 }).is_some();
        self.parts[inst.index()] = match side.function.operands(inst).first() {
            _ if is_copy => reads.collect(),
            Some(result) if side.function.is(inst, InstFlags::SLICEABLE) => {
                (0..result.lanes.covered()).flat_map(slice).collect()
            }
            _ => SmallVec::new(),
        };
        self.insts[inst.index()] = mix((side.kind(inst), inputs));
    }
}
