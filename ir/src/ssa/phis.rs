//! Finds where the values of a register from different paths meet.

use smallvec::SmallVec;

use super::Cells;
use crate::{Block, ControlFlow, Function, InstFlags, Lanes};

/// For each block, the joins at which its dominance ends.
struct Frontiers(Vec<SmallVec<[Block; 2]>>);

impl Frontiers {
    fn new(function: &Function, flow: &ControlFlow) -> Self {
        let mut frontiers = vec![SmallVec::<[Block; 2]>::new(); function.blocks().len()];
        for &join in flow.reverse_postorder() {
            for &from in function.predecessors(join) {
                let mut runner = Some(from).filter(|&from| flow.is_reachable(from));
                while let Some(block) = runner.filter(|_| runner != flow.dominator(join))
                    && frontiers[block.index()].last() != Some(&join)
                {
                    frontiers[block.index()].push(join);
                    runner = flow.dominator(block);
                }
            }
        }
        Self(frontiers)
    }
}

/// What the blocks so far do to one variable: a physical unit, or after those a virtual register.
#[derive(Clone, Copy)]
struct Usage {
    /// The first block that names it, and the lanes that this block overwrites.
    home: Block,
    overwritten_at_home: Lanes,
    /// The last block that names it, and the same.
    block: Option<Block>,
    overwritten: Lanes,
    /// Some block reads it before writing it.
    is_exposed: bool,
    /// Every read gets what was written since control last entered `home`.
    is_confined: bool,
    is_written_elsewhere: bool,
}

/// The variables that need a phi at the start of each block.
pub(super) struct Phis {
    /// Sorted by block.
    pub(super) sites: Vec<(Block, u32)>,
    /// For each variable, whether one block writes all that is ever read of it.
    pub(super) is_settled: Vec<bool>,
}

struct Survey<'a> {
    flow: &'a ControlFlow,
    usages: Vec<Usage>,
    /// Each variable with the blocks besides its home that write it.
    writers: Vec<(u32, Block)>,
}

impl<'a> Survey<'a> {
    fn new(function: &Function, flow: &'a ControlFlow, cells: &Cells) -> Self {
        let (units, unit_count) = (&cells.read_units, cells.unit_count);
        let unused = Usage {
            home: Block::new(0),
            overwritten_at_home: Lanes::NONE,
            block: None,
            overwritten: Lanes::NONE,
            is_exposed: false,
            is_confined: true,
            is_written_elsewhere: false,
        };
        let usages = vec![unused; unit_count + function.reg_count()];
        let mut survey = Survey { flow, usages, writers: Vec::new() };
        let code = |block| function.insts(block).iter().map(move |&inst| (block, inst));
        for (block, inst) in flow.all_blocks().flat_map(code) {
            let (operands, phys) = (function.operands(inst), function.phys_operands(inst));
            for read in operands.iter().filter(|operand| operand.is_read()) {
                survey.read(unit_count + read.reg.index(), read.lanes, block);
            }
            for def in operands.iter().filter(|operand| operand.is_def()) {
                survey.write(unit_count + def.reg.index(), def.overwrites(), block);
            }
            for read in phys.iter().filter(|phys| phys.flags.is_read()) {
                read.units().for_each(|unit| survey.read(unit, Lanes::ALL, block));
            }
            for def in phys.iter().filter(|phys| phys.flags.is_def()) {
                def.units().for_each(|unit| survey.write(unit, Lanes::ALL, block));
            }
            if function.is(inst, InstFlags::OPAQUE) {
                for &unit in units {
                    survey.read(unit, Lanes::ALL, block);
                    survey.write(unit, Lanes::ALL, block);
                }
            }
        }
        survey
    }

    #[inline]
    fn visit(&mut self, variable: usize, block: Block) -> &mut Usage {
        let usage = &mut self.usages[variable];
        if usage.block != Some(block) {
            if usage.block.is_none() {
                usage.home = block;
            } else {
                usage.is_confined &= self.flow.dominates(usage.home, block);
            }
            (usage.block, usage.overwritten) = (Some(block), Lanes::NONE);
        }
        usage
    }

    #[inline]
    fn read(&mut self, variable: usize, lanes: Lanes, block: Block) {
        let usage = self.visit(variable, block);
        if !usage.overwritten.contains(lanes) {
            usage.is_exposed = true;
            usage.is_confined &= usage.overwritten_at_home.contains(lanes);
        }
    }

    #[inline]
    fn write(&mut self, variable: usize, lanes: Lanes, block: Block) {
        let usage = self.visit(variable, block);
        let is_first = usage.overwritten.is_empty();
        usage.overwritten |= lanes;
        if block == usage.home {
            usage.overwritten_at_home |= lanes;
        } else if is_first {
            usage.is_written_elsewhere = true;
            self.writers.push((variable as u32, block));
        }
    }
}

impl Phis {
    pub(super) fn new(function: &Function, flow: &ControlFlow, cells: &Cells) -> Self {
        let Survey { usages, mut writers, .. } = Survey::new(function, flow, cells);
        let frontiers = Frontiers::new(function, flow);
        let is_settled: Vec<bool> =
            usages.iter().map(|usage| usage.is_confined && !usage.is_written_elsewhere).collect();
        writers.retain(|writer| usages[writer.0 as usize].is_exposed);
        let at_home = (0..).zip(&usages).filter(|(_, usage)| {
            usage.is_exposed && !usage.is_confined && usage.overwritten_at_home.any()
        });
        writers.extend(at_home.map(|(variable, usage)| (variable, usage.home)));
        writers.sort_unstable();

        let (mut sites, mut work) = (Vec::new(), Vec::new());
        let mut last_placed = vec![u32::MAX; function.blocks().len()];
        for writers in writers.chunk_by(|one, next| one.0 == next.0) {
            let variable = writers[0].0;
            let Usage { home, is_confined, .. } = usages[variable as usize];
            work.extend(writers.iter().map(|writer| writer.1));
            while let Some(block) = work.pop() {
                for &join in &frontiers.0[block.index()] {
                    if (!is_confined || (join != home && flow.dominates(home, join)))
                        && std::mem::replace(&mut last_placed[join.index()], variable) != variable
                    {
                        sites.push((join, variable));
                        work.push(join);
                    }
                }
            }
        }
        sites.sort_unstable();
        Self { sites, is_settled }
    }
}
