//! Where instructions may be inserted, and how physical flags link neighbours.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use wavesched_ir::{Function, InstFlags, PhysOperand};

use super::linear::{LinearOrder, Position};

/// Physical registers are told apart by their first unit, so that half of a flag is that flag.
type Flag = u16;

#[derive(Debug)]
pub(super) struct Sites {
    /// For each position, the last gap of its block, at or above it, that takes any clone.
    open: Vec<Option<Position>>,
    /// Changes at every boundary.
    runs: Vec<u32>,
    /// The write that each read of a flag sees.
    producers: FxHashMap<(Position, Flag), Position>,
    /// Flags that are live from one block into another.
    roaming: FxHashSet<Flag>,
    /// The units that something writes. `None` stands for all.
    written: Option<FxHashSet<usize>>,
}

impl Sites {
    pub(super) fn new(function: &Function, order: &LinearOrder<'_>) -> Self {
        let mut written = Some(FxHashSet::default());
        let mut flags: SmallVec<[PhysOperand; 4]> = SmallVec::new();
        for &inst in &order.insts {
            if function.is(inst, InstFlags::CALL | InstFlags::UNKNOWN) {
                written = None;
            }
            for def in function.phys_operands(inst).iter().filter(|phys| phys.flags.is_def()) {
                written.iter_mut().for_each(|written| written.extend(def.units()));
                if function.is(inst, InstFlags::REPEATABLE)
                    && flags.iter().all(|flag| (flag.first, flag.count) != (def.first, def.count))
                {
                    flags.push(*def);
                }
            }
        }
        let (producers, roaming) = Default::default();
        let mut sites = Self { open: Vec::new(), runs: Vec::new(), producers, roaming, written };
        let mut closed = vec![false; order.insts.len()];
        for &block in &order.blocks {
            sites.link_flags(function, order, order.span(block), &flags, &mut closed);
            let (mut open, mut is_ending) = (None, false);
            let mut run = sites.runs.last().map_or(0, |last| last + 1);
            for at in order.span(block) {
                let inst = function.flags(order.inst(at));
                // Nothing comes between the steps of a branch, nor before the mask is restored.
                if !is_ending && !closed[at as usize] && !inst.contains(InstFlags::WIDENS_MASK) {
                    open = Some(at);
                }
                is_ending |= inst.contains(InstFlags::TERMINATOR)
                    || inst & (InstFlags::SAVES_MASK | InstFlags::WIDENS_MASK)
                        == InstFlags::SAVES_MASK;
                sites.open.push(open);
                sites.runs.push(run);
                run += u32::from(inst.intersects(InstFlags::IMMOVABLE));
            }
        }
        sites
    }

    /// Finds the producers in one block, and closes the gaps at which one of `flags` is live.
    fn link_flags(
        &mut self,
        function: &Function,
        order: &LinearOrder<'_>,
        span: std::ops::Range<Position>,
        flags: &[PhysOperand],
        closed: &mut [bool],
    ) {
        // Each flag's last write, if that wrote it from its start, and how far it is known to live.
        let mut last: FxHashMap<Flag, (Option<Position>, Position)> = FxHashMap::default();
        for at in span {
            let operands = function.phys_operands(order.inst(at));
            let flag_of = |phys: &PhysOperand| {
                flags.iter().find(|flag| flag.units().contains(&phys.first.into())).map(|f| f.first)
            };
            for read in operands.iter().filter(|phys| phys.flags.is_read()) {
                let Some(flag) = flag_of(read) else { continue };
                let Some((write, live_to)) = last.get_mut(&flag) else {
                    self.roaming.insert(flag);
                    continue;
                };
                self.producers.extend(write.map(|write| ((at, read.first), write)));
                closed[*live_to as usize + 1..=at as usize].fill(true);
                *live_to = at;
            }
            for def in operands.iter().filter(|phys| phys.flags.is_def()) {
                let Some(flag) = flag_of(def) else { continue };
                let entry = last.entry(flag).or_insert((None, at));
                let is_whole = flags.iter().any(|f| (f.first, f.count) == (def.first, def.count));
                *entry = if is_whole { (Some(at), at) } else { (None, entry.1) };
            }
        }
    }

    /// Where clones for a reader at `at` go.
    pub(super) fn before(&self, at: Position) -> Option<Position> {
        self.open[at as usize]
    }

    /// Whether no boundary lies between the two.
    pub(super) fn in_one_region(&self, a: Position, b: Position) -> bool {
        self.runs[a as usize] == self.runs[b as usize]
    }

    /// The instruction whose flag the one at `at` reads.
    pub(super) fn producer(&self, at: Position, read: &PhysOperand) -> Option<Position> {
        self.producers.get(&(at, read.first)).copied()
    }

    /// Whether what `def` writes may be needed beyond its block.
    pub(super) fn roams(&self, def: &PhysOperand) -> bool {
        self.roaming.contains(&def.first)
    }

    /// Whether `read` sees one value throughout the function.
    pub(super) fn is_steady(&self, read: &PhysOperand) -> bool {
        self.written.as_ref().is_some_and(|written| read.units().all(|u| !written.contains(&u)))
    }
}
