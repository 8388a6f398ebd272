//! The units of ordering. A trace is a region, or several that guards join.

use std::ops::Range;
use std::sync::OnceLock;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use smallvec::{SmallVec, smallvec};
use wavesched_ir::{
    Block, ControlFlow, Function, Guard, GuardNode, Guards, Inst, InstFlags, Layout, Liveness,
    PhysUse, Region,
};
use wavesched_pressure::{Budget, Demand, RegionPressure, region_pressures};

/// A longer guard hides latency by itself, and its regions deserve all the registers.
const MOST_MEMBERS: usize = 256;
/// A guard counts with the peak of its input order. One that rises by more dwords than this above
/// its ends, and past the registers for the most waves, stays apart so that it can be shrunk.
const MOST_RISE: i32 = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub(crate) struct TraceId(u32);
entity_impl!(TraceId, "trace");

/// A guard between two regions of a trace.
pub(crate) struct Joint {
    guard: Guard,
    /// The instruction that stands for it.
    pub(crate) inst: Inst,
    /// The demand just above it, and the most within it, in the input order.
    pub(crate) above: Demand,
    pub(crate) peak: Demand,
}

pub(crate) struct Trace {
    /// Indices into [`Traces::regions`], in the order in which they run.
    pub(crate) regions: SmallVec<[usize; 1]>,
    pub(crate) joints: Vec<Joint>,
    /// The innermost joint that it lies within, by its trace and its index there.
    pub(crate) within: Option<(TraceId, usize)>,
    /// The number of such joints around it.
    pub(crate) depth: u32,
    /// The number of its first region in [`Function::regions`], for logs and options.
    pub(crate) number: usize,
    /// The number of its nodes.
    pub(crate) size: usize,
    /// The peak of the input order.
    pub(crate) peak: Demand,
    guard_nodes: OnceLock<Vec<GuardNode>>,
}

pub(crate) struct Traces {
    /// The function's regions in layout order, and the empty places beside guards.
    pub(crate) regions: Vec<Region>,
    /// Each region's positions in the layout.
    pub(crate) spans: Vec<Range<usize>>,
    pub(crate) pressures: Vec<RegionPressure>,
    /// Each region's trace, and its index there.
    pub(crate) owners: Vec<(TraceId, usize)>,
    /// Each trace comes after the one that it lies within.
    pub(crate) all: PrimaryMap<TraceId, Trace>,
    /// The regions of each block.
    of_block: SecondaryMap<Block, Range<usize>>,
    phys_use: OnceLock<PhysUse>,
}

impl Traces {
    /// Without `joins`, each region is a trace of its own.
    pub(crate) fn new(
        function: &Function,
        liveness: &Liveness,
        flow: &ControlFlow,
        layout: &Layout,
        joins: bool,
    ) -> Self {
        let guards = if joins { Guards::new(function, flow) } else { Guards::default() };
        let (regions, of_block) = regions_and_places(function, &guards);
        let mut traces = Self {
            spans: layout.spans(function, &regions),
            pressures: region_pressures(function, liveness, &regions),
            owners: vec![Default::default(); regions.len()],
            all: PrimaryMap::new(),
            phys_use: OnceLock::new(),
            regions,
            of_block,
        };
        traces.assemble(function, flow, &guards);
        traces
    }

    /// The indices of the regions of `block`.
    pub(crate) fn regions_of(&self, block: Block) -> Range<usize> {
        self.of_block[block].clone()
    }

    /// `trace`, and the traces around it, each with the joint by which it holds the last.
    pub(crate) fn outward(
        &self,
        trace: TraceId,
    ) -> impl Iterator<Item = (TraceId, Option<&Joint>)> {
        std::iter::successors(Some((trace, None)), |&(inner, _)| {
            let (outer, joint) = self.all[inner].within?;
            Some((outer, Some(&self.all[outer].joints[joint])))
        })
    }

    /// The nodes of `trace` in `layout`, which is the function's own.
    pub(crate) fn insts(&self, trace: TraceId, layout: &Layout) -> Vec<Inst> {
        let trace = &self.all[trace];
        let mut insts = Vec::with_capacity(trace.size);
        for (index, &region) in trace.regions.iter().enumerate() {
            insts.extend(&layout.insts[self.spans[region].clone()]);
            insts.extend(trace.joints.get(index).map(|joint| joint.inst));
        }
        insts
    }

    pub(crate) fn guard_nodes(
        &self,
        trace: TraceId,
        function: &Function,
        liveness: &Liveness,
    ) -> &[GuardNode] {
        let Trace { regions, joints, guard_nodes, .. } = &self.all[trace];
        let node = |(joint, beside): (&Joint, &[usize])| {
            let phys_use = self.phys_use.get_or_init(|| PhysUse::new(function));
            let beside = [beside[0], beside[1]].map(|region| &self.regions[region]);
            GuardNode::new(function, liveness, phys_use, &joint.guard, beside)
                .expect("a joint has a member")
        };
        guard_nodes.get_or_init(|| joints.iter().zip(regions.windows(2)).map(node).collect())
    }

    fn assemble(&mut self, function: &Function, flow: &ControlFlow, guards: &Guards) {
        let machine = function.machine();
        let mut numbers = Vec::with_capacity(self.spans.len());
        self.spans.iter().fold(0, |number, span| {
            numbers.push(number);
            number + usize::from(!span.is_empty())
        });
        // For each region: the trace that it goes on with, and the joint that it lies within.
        let mut continues = vec![None; self.regions.len()];
        let mut within = vec![None; self.regions.len()];
        let unreachable = function.blocks().filter(|&block| !flow.dominates(block, block));
        for block in flow.reverse_postorder().iter().copied().chain(unreachable) {
            for region in self.regions_of(block) {
                let id = continues[region].unwrap_or_else(|| {
                    let within: Option<(TraceId, usize)> = within[region];
                    self.all.push(Trace {
                        regions: smallvec![],
                        joints: Vec::new(),
                        within,
                        depth: within.map_or(0, |(outer, _)| self.all[outer].depth + 1),
                        number: numbers[region],
                        size: 0,
                        peak: Demand::ZERO,
                        guard_nodes: OnceLock::new(),
                    })
                });
                let guard =
                    guards.after(block).filter(|guard| self.ends(function, guard).0 == region);
                let joint = guard.and_then(|guard| self.joint(function, guard));
                if let Some(Joint { guard, .. }) = &joint {
                    continues[self.ends(function, guard).1] = Some(id);
                    let index = self.all[id].joints.len();
                    self.inside(function, guard)
                        .for_each(|inner| within[inner] = Some((id, index)));
                }
                let trace = &mut self.all[id];
                self.owners[region] = (id, trace.regions.len());
                trace.regions.push(region);
                trace.size += self.spans[region].len() + usize::from(joint.is_some());
                let peak = Demand::of_pressure(machine, self.pressures[region].max);
                trace.peak =
                    joint.iter().fold(trace.peak.max(peak), |peak, joint| peak.max(joint.peak));
                trace.joints.extend(joint);
            }
        }
    }

    /// The regions just before and just after `guard`.
    fn ends(&self, function: &Function, guard: &Guard) -> (usize, usize) {
        let opens_at = function.insts(guard.head).len() - guard.opening;
        let before =
            self.regions_of(guard.head).rfind(|&at| self.regions[at].range.end == opens_at);
        let after =
            self.regions_of(guard.join).find(|&at| self.regions[at].range.start == guard.closing);
        before.zip(after).expect("there is a place on each side of a guard")
    }

    fn inside<'s>(
        &'s self,
        function: &Function,
        guard: &'s Guard,
    ) -> impl Iterator<Item = usize> + use<'s> {
        let (before, after) = self.ends(function, guard);
        let inner = guard.inner.iter().flat_map(|&block| self.regions_of(block));
        (before + 1..self.of_block[guard.head].end)
            .chain(inner)
            .chain(self.of_block[guard.join].start..after)
    }

    /// `guard` as a joint, if the regions beside it are to be ordered as one.
    fn joint(&self, function: &Function, guard: &Guard) -> Option<Joint> {
        let machine = function.machine();
        let mut members =
            guard.members(function).filter(|&inst| !function.is(inst, InstFlags::DEBUG));
        let inst = members.next()?;
        let (before, after) = self.ends(function, guard);
        let has_hint = |region: usize| {
            function.has_hints()
                && self.regions[region].code(function).any(|inst| function.hint(inst).is_some())
        };
        if members.nth(MOST_MEMBERS).is_some() || has_hint(before) || has_hint(after) {
            return None;
        }
        let demand = |pressure| Demand::of_pressure(machine, pressure);
        let above = demand(self.pressures[before].below);
        let ends = above.max(demand(self.pressures[after].above));
        let peak = self
            .inside(function, guard)
            .fold(ends, |peak, inner| peak.max(demand(self.pressures[inner].max)));
        let harmless = Demand::limit(machine, Budget::for_waves(machine, machine.waves.ceiling));
        let is_flat = peak.vectors_over(ends.lowered(-MOST_RISE).max(harmless)) <= 0;
        is_flat.then(|| Joint { guard: guard.clone(), inst, above, peak })
    }
}

fn regions_and_places(
    function: &Function,
    guards: &Guards,
) -> (Vec<Region>, SecondaryMap<Block, Range<usize>>) {
    let (mut regions, mut of_block) = (Vec::new(), SecondaryMap::new());
    for block in function.blocks() {
        let (first, insts, mut start) = (regions.len(), function.insts(block), 0);
        let opens_at = guards.after(block).map(|guard| insts.len() - guard.opening);
        let closes_at = guards.before(block).map(|guard| guard.closing);
        for run in insts.split(|&inst| function.is(inst, InstFlags::IMMOVABLE)) {
            let range = start..start + run.len();
            start = range.end + 1;
            let is_beside_guard = closes_at == Some(range.start) || opens_at == Some(range.end);
            if is_beside_guard || run.iter().any(|&inst| !function.is(inst, InstFlags::DEBUG)) {
                regions.push(Region { block, range });
            }
        }
        of_block[block] = first..regions.len();
    }
    (regions, of_block)
}
