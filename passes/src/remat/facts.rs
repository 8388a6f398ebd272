//! Which values can be recomputed, and where.

use rustc_hash::FxHashSet;
use wavesched_ir::{Block, ControlFlow, Function, Inst, InstFlags, Lanes, Layout, Operand, Reg};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Place {
    pub(super) block: Block,
    /// Changes at every boundary.
    pub(super) run: u32,
    /// The execution mask, as a node in a tree in which children have fewer threads.
    scope: u32,
}

/// Positions, listed by register.
#[derive(Debug)]
struct Mentions {
    starts: Vec<u32>,
    positions: Vec<u32>,
}

impl Mentions {
    fn new(function: &Function, layout: &Layout, wanted: impl Fn(&Operand) -> bool) -> Self {
        let regs = |inst: Inst| {
            function
                .operands(inst)
                .iter()
                .filter(|operand| wanted(operand))
                .map(|operand| operand.reg.index())
        };
        let mut starts = vec![0; function.reg_count() + 1];
        layout.insts.iter().flat_map(|&inst| regs(inst)).for_each(|reg| starts[reg] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut positions = vec![0; starts[function.reg_count()] as usize];
        for (position, &inst) in layout.insts.iter().enumerate().rev() {
            for reg in regs(inst) {
                starts[reg] -= 1;
                positions[starts[reg] as usize] = position as u32;
            }
        }
        Self { starts, positions }
    }

    fn of(&self, reg: Reg) -> &[u32] {
        &self.positions[self.starts[reg.index()] as usize..self.starts[reg.index() + 1] as usize]
    }
}

#[derive(Debug)]
pub(super) struct Facts {
    writes: Mentions,
    reads: Mentions,
    rewritten: Vec<bool>,
    places: Vec<Place>,
    wider_scope: Vec<Option<u32>>,
    /// The physical units that something writes. `None` stands for all.
    written_units: Option<FxHashSet<usize>>,
}

impl Facts {
    pub(super) fn new(function: &Function, flow: &ControlFlow, layout: &Layout) -> Self {
        let mut places = vec![Place::default(); layout.insts.len()];
        function.blocks().for_each(|block| {
            places[layout.span(block)].iter_mut().for_each(|place| place.block = block)
        });
        let (mut wider_scope, mut run) = (vec![None], 0);
        let mut leaving = vec![0; function.blocks().len()];
        for &block in flow.reverse_postorder() {
            let mut scope = flow.dominator(block).map_or(0, |above| leaving[above.index()]);
            run += 1;
            for position in layout.span(block) {
                let flags = function.flags(layout.insts[position]);
                places[position] = Place { block, run, scope };
                run += u32::from(flags.intersects(InstFlags::IMMOVABLE));
                let widens = flags.contains(InstFlags::WIDENS_MASK);
                if let Some(wider) = wider_scope[scope as usize].filter(|_| widens) {
                    scope = wider;
                } else if widens || flags.contains(InstFlags::NARROWS_MASK) {
                    wider_scope.push((!widens).then_some(scope));
                    scope = wider_scope.len() as u32 - 1;
                }
            }
            leaving[block.index()] = scope;
        }
        let opaque = layout
            .insts
            .iter()
            .any(|&inst| function.is(inst, InstFlags::CALL | InstFlags::UNKNOWN));
        let defs = layout
            .insts
            .iter()
            .flat_map(|&inst| function.phys_operands(inst))
            .filter(|phys| phys.flags.is_def());
        Self {
            writes: Mentions::new(function, layout, Operand::is_def),
            reads: Mentions::new(function, layout, Operand::is_read),
            rewritten: rewritten(function),
            places,
            wider_scope,
            written_units: (!opaque).then(|| defs.flat_map(|def| def.units()).collect()),
        }
    }

    pub(super) fn writes(&self, reg: Reg) -> &[u32] {
        self.writes.of(reg)
    }

    pub(super) fn reads(&self, reg: Reg) -> &[u32] {
        self.reads.of(reg)
    }

    pub(super) fn place(&self, position: u32) -> Place {
        self.places[position as usize]
    }

    /// Whether every path to `later` passes `earlier`.
    pub(super) fn dominates(&self, flow: &ControlFlow, earlier: u32, later: u32) -> bool {
        let (above, below) = (self.place(earlier).block, self.place(later).block);
        flow.dominates(above, below) && (above != below || earlier < later)
    }

    /// Whether each lane of `reg` is written once, in one block.
    fn is_constant(&self, reg: Reg) -> bool {
        let block = |write: Option<&u32>| write.map(|&write| self.place(write).block);
        let (first, last) = (block(self.writes(reg).first()), block(self.writes(reg).last()));
        !self.rewritten[reg.index()] && first.is_some() && first == last
    }

    /// Whether `reg` has one value, computed by pure instructions from others that have one value.
    pub(super) fn is_pure(
        &self,
        function: &Function,
        flow: &ControlFlow,
        layout: &Layout,
        reg: Reg,
    ) -> bool {
        let steady = |unit: usize| {
            self.written_units.as_ref().is_some_and(|written| !written.contains(&unit))
        };
        let pure = |&position: &u32| {
            let inst = layout.insts[position as usize];
            let settled = |read: &Operand| {
                let overlaps = |&&write: &&u32| {
                    let mut operands = function.operands(layout.insts[write as usize]).iter();
                    operands.any(|def| {
                        def.is_def() && def.reg == read.reg && def.lanes.overlaps(read.lanes)
                    })
                };
                self.is_constant(read.reg)
                    && self
                        .writes(read.reg)
                        .iter()
                        .filter(overlaps)
                        .all(|&write| self.dominates(flow, write, position))
            };
            function.is(inst, InstFlags::PURE)
                && !function.is(inst, InstFlags::SEQUENCED)
                && function
                    .phys_operands(inst)
                    .iter()
                    .all(|phys| !phys.flags.is_def() && phys.units().all(steady))
                && function.operands(inst).iter().all(|operand| {
                    if operand.is_def() {
                        operand.reg == reg
                    } else {
                        operand.is_read() && settled(operand)
                    }
                })
        };
        flow.is_reducible() && self.writes(reg).iter().all(pure) && self.is_constant(reg)
    }

    /// Whether the instruction at `write` would give the same just before `site`, for the threads there.
    pub(super) fn may_sink(&self, flow: &ControlFlow, write: u32, site: u32, masked: bool) -> bool {
        let (from, to) = (self.place(write), self.place(site));
        let mut scopes =
            std::iter::successors(Some(to.scope), |&scope| self.wider_scope[scope as usize]);
        self.dominates(flow, write, site)
            && flow.shares_loops(from.block, to.block)
            && (!masked || scopes.any(|scope| scope == from.scope))
    }
}

/// For each register, whether a write ends the value of an earlier one. This goes by the function's
/// own order, the only one in which its `undef` flags hold.
fn rewritten(function: &Function) -> Vec<bool> {
    let mut held = vec![Lanes::NONE; function.reg_count()];
    let mut rewritten = vec![false; function.reg_count()];
    let insts = function.blocks().flat_map(|block| function.insts(block));
    for def in insts.flat_map(|&inst| function.operands(inst)).filter(|def| def.is_def()) {
        rewritten[def.reg.index()] |= held[def.reg.index()].overlaps(def.overwrites());
        held[def.reg.index()] |= def.lanes;
    }
    rewritten
}
