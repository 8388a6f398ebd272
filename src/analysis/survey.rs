//! The pressure along a function, and of each of its regions.

use std::cmp::Reverse;
use std::ops::Range;

use wavesched_ir::{
    Bank, ControlFlow, Dag, Dwords, Function, Lanes, Layout, Limiter, Liveness, Machine, Reg,
    Region,
};
use wavesched_pressure::{Direction, LiveLanes, LiveRanges, Pressure, report};

/// One of the two register files.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Registers {
    /// VGPRs, with AGPRs as far as they count against waves.
    Vector,
    /// SGPRs.
    Scalar,
}

impl Registers {
    /// What `pressure` takes of this file.
    pub fn count(self, pressure: Pressure, machine: &Machine) -> u32 {
        match self {
            Self::Vector => pressure.vector_registers(machine),
            Self::Scalar => pressure.sgprs(),
        }
    }

    /// Whether `bank` is part of this file.
    pub fn holds(self, bank: Bank) -> bool {
        (bank == Bank::Scalar) == (self == Self::Scalar)
    }
}

/// A region, and the most registers that are live in it. The allocator may need more.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct RegionSummary {
    /// Where it lies in its block.
    pub region: Region,
    /// Its positions in the survey's layout.
    pub span: Range<usize>,
    /// The loops around it.
    pub loop_depth: u32,
    /// Registers of the first vector bank.
    pub vgprs: u32,
    /// Accumulators.
    pub agprs: u32,
    /// Scalar registers.
    pub sgprs: u32,
    /// The waves that the function could run if all its regions were like this one.
    pub waves: u32,
    /// What keeps them from being more.
    pub limiter: Limiter,
    /// Whether the function has to keep more vector registers live here than it may use.
    pub spills: bool,
    /// Whether its registers cost waves, and no other region's cost more.
    pub sets_occupancy: bool,
}

/// The pressure of a function in its present order, as LLVM's upward tracker counts it.
#[derive(Debug)]
pub struct Survey<'a> {
    pub(super) function: &'a Function,
    pub(super) liveness: Liveness,
    pub(super) flow: ControlFlow,
    pub(super) layout: Layout,
    pub(super) profile: Vec<Pressure>,
    pub(super) regions: Vec<RegionSummary>,
}

impl<'a> Survey<'a> {
    /// Analyses `function`.
    pub fn new(function: &'a Function) -> Self {
        let (liveness, flow) = (Liveness::new(function), ControlFlow::new(function));
        let (layout, regions) = (Layout::new(function), function.regions());
        let rows = report(function, &liveness, Direction::Upward).flat_map(|block| block.insts);
        let profile: Vec<Pressure> = rows.map(|row| row.at).collect();
        let machine = function.machine();
        let summarize = |(span, region): (Range<usize>, Region)| {
            let most = |count: &dyn Fn(&Pressure) -> u32| {
                profile[span.clone()].iter().map(count).max().unwrap_or(0)
            };
            let (sgprs, vectors) =
                (most(&Pressure::sgprs), most(&|at| at.vector_registers(machine)));
            let (waves, limiter) = machine
                .occupancy(sgprs.min(machine.scalar.budget), vectors.min(machine.vector.budget));
            RegionSummary {
                loop_depth: flow.loop_depth(region.block),
                vgprs: most(&Pressure::vgprs),
                agprs: most(&Pressure::agprs),
                sgprs,
                waves,
                limiter,
                spills: vectors > machine.vector.budget,
                sets_occupancy: false,
                region,
                span,
            }
        };
        let spans = layout.spans(function, &regions);
        let mut regions: Vec<_> = spans.into_iter().zip(regions).map(summarize).collect();
        let fewest = regions.iter().map(|region| region.waves).min();
        for region in &mut regions {
            region.sets_occupancy =
                Some(region.waves) == fewest && region.waves < machine.waves.ceiling;
        }
        Self { function, liveness, flow, layout, profile, regions }
    }

    /// The function.
    pub fn function(&self) -> &'a Function {
        self.function
    }

    /// Its loops and dominators.
    pub fn flow(&self) -> &ControlFlow {
        &self.flow
    }

    /// Its instructions end to end.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Its regions, in the order that gives them their numbers.
    pub fn regions(&self) -> &[RegionSummary] {
        &self.regions
    }

    /// The live registers of one file at a position of the layout.
    pub fn live(&self, position: usize, registers: Registers) -> u32 {
        registers.count(self.profile[position], self.function.machine())
    }

    /// Where in the layout each register is live.
    pub fn live_ranges(&self) -> LiveRanges {
        LiveRanges::new(self.function, &self.liveness, &Dwords::new(self.function), &self.layout)
    }

    /// The dependences of region `index`.
    pub fn dag(&self, index: usize) -> Dag {
        Dag::new(self.function, &self.liveness, &self.regions[index].region)
    }

    /// The region with the most live registers, of all or of those in `among`. A tie goes to the
    /// deeper loop, and then to the longer region.
    pub fn highest(&self, registers: Registers, among: Option<&[usize]>) -> Option<usize> {
        let indices = 0..self.regions.len();
        indices.filter(|index| among.is_none_or(|among| among.contains(index))).max_by_key(
            |&index| {
                let RegionSummary { loop_depth, span, .. } = &self.regions[index];
                let live = self.live(self.summit(index, registers), registers);
                (live, loop_depth, span.len(), Reverse(index))
            },
        )
    }

    /// The first position of region `index` with the most live registers.
    pub(super) fn summit(&self, index: usize, registers: Registers) -> usize {
        let positions = self.regions[index].span.clone();
        positions.min_by_key(|&at| Reverse(self.live(at, registers))).expect("no region is empty")
    }

    /// What is live above `position` in the block of `region`.
    pub(super) fn live_at(&self, region: &Region, position: usize) -> Vec<(Reg, Lanes)> {
        LiveLanes::at(self.function, &self.liveness, region.block, position).to_vec()
    }
}
