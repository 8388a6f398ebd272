//! Checks where each instruction has gone.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;
use wavesched_ir::{Block, ControlFlow, Form, Function, Guards, Inst, InstFlags, Primitive};

use super::{Fault, FaultKind};

/// Where an instruction is.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) block: Block,
    /// Counts up at each boundary and block, so both functions agree on it. A boundary belongs to
    /// the region that it ends.
    pub(super) region: u32,
    /// Its index in [`Side::code`].
    pub(super) position: u32,
}

const NOWHERE: Place = Place { block: Block::new(0), region: u32::MAX, position: u32::MAX };

/// One of the two functions.
pub(super) struct Side<'a> {
    pub(super) function: &'a Function,
    /// All but its debug instructions, in the order of [`Placement::blocks`].
    pub(super) code: Vec<Inst>,
    places: Vec<Place>,
}

impl<'a> Side<'a> {
    /// Also gives the first and last region of each block.
    fn new(function: &'a Function, blocks: &[Block]) -> Result<(Self, Vec<[u32; 2]>), Fault> {
        let mut code = Vec::with_capacity(function.inst_count());
        let mut places = vec![NOWHERE; function.inst_count()];
        let (mut regions, mut region) = (vec![[0; 2]; blocks.len()], 0);
        for &block in blocks {
            let first = region;
            for &inst in function.insts(block) {
                if function.is(inst, InstFlags::DEBUG) {
                    continue;
                }
                let place = Place { block, region, position: code.len() as u32 };
                if std::mem::replace(&mut places[inst.index()], place).region != NOWHERE.region {
                    return Err(Fault { block, kind: FaultKind::Extra(function.origin(inst)) });
                }
                code.push(inst);
                region += u32::from(function.is(inst, InstFlags::IMMOVABLE));
            }
            regions[block.index()] = [first, region];
            region += 1;
        }
        Ok((Self { function, code, places }, regions))
    }

    /// The place of `inst`, which must be there.
    #[inline]
    pub(super) fn place(&self, inst: Inst) -> Place {
        self.places[inst.index()]
    }

    #[inline]
    pub(super) fn has(&self, inst: Inst) -> bool {
        self.places.get(inst.index()).is_some_and(|place| place.region != NOWHERE.region)
    }
}

/// How an instruction of the result stands to the input.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Standing {
    /// It is in its own region.
    Stayed,
    /// It has crossed guards, so it runs as often as it did and for the same threads.
    Crossed,
    /// It is a clone, or has gone further. Only its value can justify it.
    Displaced,
    /// It is a primitive that the input lacks.
    Added,
}

pub(super) struct Placement<'a> {
    pub(super) flow: &'a ControlFlow,
    /// The blocks in reverse postorder, where those of a guard lie together, then the unreachable.
    pub(super) blocks: Vec<Block>,
    pub(super) before: Side<'a>,
    pub(super) after: Side<'a>,
    regions: Vec<[u32; 2]>,
    standings: Vec<Standing>,
    traces: OnceCell<Vec<u32>>,
}

impl<'a> Placement<'a> {
    pub(super) fn new(
        before: &'a Function,
        after: &'a Function,
        flow: &'a ControlFlow,
    ) -> Result<Self, Fault> {
        let blocks: Vec<_> = flow.all_blocks().collect();
        let (before, regions) = Side::new(before, &blocks)?;
        let (after, _) = Side::new(after, &blocks)?;
        let (standings, traces) = (Vec::new(), OnceCell::new());
        let mut placement = Self { flow, blocks, before, after, regions, standings, traces };
        placement.find_lost()?;
        placement.standings = placement.find_standings()?;
        Ok(placement)
    }

    #[inline]
    pub(super) fn standing(&self, inst: Inst) -> Standing {
        self.standings[inst.index()]
    }

    /// Whether `inst` of the result runs just when it did in the input.
    #[inline]
    pub(super) fn is_anchored(&self, inst: Inst) -> bool {
        matches!(self.standing(inst), Standing::Stayed | Standing::Crossed)
    }

    /// The instruction of the input that `inst` of the result stands for, unless it was added.
    #[inline]
    pub(super) fn origin(&self, inst: Inst) -> Inst {
        if self.before.has(inst) { inst } else { self.after.function.origin(inst) }
    }

    /// The first and last region of `block`.
    pub(super) fn regions(&self, block: Block) -> [u32; 2] {
        self.regions[block.index()]
    }

    /// Whether guards join these regions, so that they run together and for the same threads.
    pub(super) fn share_trace(&self, one: u32, other: u32) -> bool {
        let traces = self.traces.get_or_init(|| self.find_traces());
        traces.get(one as usize) == traces.get(other as usize)
    }

    /// A fault at `inst` of the result.
    pub(super) fn fault(&self, inst: Inst, kind: FaultKind) -> Fault {
        Fault { block: self.after.place(inst).block, kind }
    }

    fn find_lost(&self) -> Result<(), Fault> {
        let (before, after) = (self.before.function, self.after.function);
        let clones = (before.inst_count()..after.inst_count()).map(Inst::new);
        let loads = clones.filter(|&inst| self.after.has(inst) && is_plain_load(after, inst));
        let prefetched: FxHashSet<Inst> = loads.map(|inst| after.origin(inst)).collect();
        let is_lost = |&&inst: &&Inst| {
            !self.after.has(inst) && !is_repeatable(before, inst) && !prefetched.contains(&inst)
        };
        self.before.code.iter().find(is_lost).map_or(Ok(()), |&lost| {
            Err(Fault { block: self.before.place(lost).block, kind: FaultKind::Lost(lost) })
        })
    }

    fn find_standings(&self) -> Result<Vec<Standing>, Fault> {
        let (before, after) = (self.before.function, self.after.function);
        let mut standings = vec![Standing::Added; after.inst_count()];
        let mut ended = None;
        for &inst in &self.after.code {
            let (origin, to) = (self.origin(inst), self.after.place(inst));
            let is_original = self.before.has(inst);
            let is_whole = is_original && !matches!(after.form(inst), Form::Slice { .. });
            let from = if is_whole { self.before.place(inst) } else { NOWHERE };
            let standing = if (from.region, from.block) == (to.region, to.block) {
                Some(Standing::Stayed)
            } else if ended == Some(to.block) {
                None
            } else if is_whole
                && may_cross(before, inst)
                && self.share_trace(from.region, to.region)
            {
                Some(Standing::Crossed)
            } else if !self.flow.is_reducible() {
                None
            } else if self.before.has(origin) {
                let is_prefetch = is_plain_load(before, origin) && !self.after.has(origin);
                (is_prefetch || is_repeatable(before, origin)).then_some(Standing::Displaced)
            } else {
                after.primitive(inst).map(|_| Standing::Added)
            };
            let kind =
                if is_original { FaultKind::LeftRegion(inst) } else { FaultKind::Extra(origin) };
            standings[inst.index()] = standing.ok_or_else(|| self.fault(inst, kind))?;
            if after.is(inst, InstFlags::TERMINATOR) {
                ended = Some(to.block);
            }
        }
        Ok(standings)
    }

    /// For each region, the first of those that guards join it to.
    fn find_traces(&self) -> Vec<u32> {
        let function = self.before.function;
        let count = self.blocks.last().map_or(0, |&last| self.regions(last)[1] + 1);
        let mut traces: Vec<u32> = (0..count).collect();
        let boundaries = |insts: &[Inst]| {
            insts.iter().filter(|&&inst| function.is(inst, InstFlags::IMMOVABLE)).count() as u32
        };
        for guard in Guards::new(function, self.flow).all() {
            let (head, join) = (function.insts(guard.head), function.insts(guard.join));
            let above =
                self.regions(guard.head)[1] - boundaries(&head[head.len() - guard.opening..]);
            let below = self.regions(guard.join)[0] + boundaries(&join[..guard.closing]);
            traces[below as usize] = traces[above as usize];
        }
        traces
    }
}

/// Whether `inst` has no effect but its results, so that it may be cloned or dropped.
pub(super) fn is_repeatable(function: &Function, inst: Inst) -> bool {
    function.is(inst, InstFlags::PURE | InstFlags::REPEATABLE)
        || function.primitive(inst) == Some(Primitive::Copy)
}

fn is_plain_load(function: &Function, inst: Inst) -> bool {
    let binding = InstFlags::BARRIER | InstFlags::MAY_TRAP | InstFlags::CROSS_LANE;
    function.access(inst).is_some_and(|access| !access.stores)
        && !function.is(inst, binding | InstFlags::SEQUENCED)
        && may_cross(function, inst)
}

fn may_cross(function: &Function, inst: Inst) -> bool {
    !function.is(inst, InstFlags::IMMOVABLE | InstFlags::BUNDLE)
        && function.hint(inst).is_none()
        && (!function.is(inst, InstFlags::BARRIER) || function.fence(inst).is_some())
}
