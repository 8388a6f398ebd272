//! The values live at a region's peak, and which of them another order could avoid.

use std::collections::BTreeMap;

use wavesched_ir::{Bank, Dag, Inst, Lanes, Node, Reg, RegClass, Value};
use wavesched_pressure::Pressure;

use super::definers::Definers;
use super::reach::{Reach, Side, Strands};
use super::{Registers, Survey};

/// The most instructions of a region that are probed for a lower bound.
const PROBES: usize = 1024;

/// What keeps a value live at the peak.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Hold {
    /// It is live from the top of the region to the bottom, perhaps updated in place.
    Through,
    /// Dependences keep it live at that instruction in every order.
    Dependences,
    /// Only the present order: it could be written later or read earlier.
    Order,
}

/// Lanes of one register that are live at the peak.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct PeakValue {
    /// The register.
    pub reg: Reg,
    /// The lanes.
    pub lanes: Lanes,
    /// The registers that they take. Of two halves of one, the first counts.
    pub dwords: u32,
    /// The nearest instruction that computes them, looking through copies and around loops.
    pub definer: Inst,
    /// What keeps them live.
    pub hold: Hold,
}

/// The instruction of a region at which most registers of one file are live.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Peak {
    /// The region's index.
    pub region: usize,
    /// The instruction.
    pub inst: Inst,
    /// Its position in the survey's layout.
    pub position: usize,
    /// The registers live there, as LLVM counts them.
    pub live: u32,
    /// Those that `values` occupy. LLVM counts more where a result is a tied early clobber,
    /// or takes the place of an input of another class.
    pub occupied: u32,
    /// Those that are live throughout the region.
    pub through: u32,
    /// No order of the region has a lower peak than this. The best one may have a higher.
    pub least: u32,
    /// What is live, by rising register id.
    pub values: Vec<PeakValue>,
}

/// Live lanes of a register, and what holds them.
type Part = (Reg, Hold, Lanes);

impl Survey<'_> {
    /// The peak of region `index`.
    pub fn peak(&self, index: usize, registers: Registers) -> Peak {
        let position = self.summit(index, registers);
        let summit = Summit::new(self, index, position, registers);
        let parts = summit.live_here();
        let through: Vec<Part> =
            parts.iter().copied().filter(|part| part.1 == Hold::Through).collect();
        Peak {
            region: index,
            inst: self.layout.insts[position],
            position,
            live: self.live(position, registers),
            occupied: summit.count(&parts),
            through: summit.count(&through),
            least: summit.least(),
            values: summit.name_definers(&parts, position),
        }
    }
}

/// A region as seen from the instruction at its peak.
struct Summit<'a> {
    survey: &'a Survey<'a>,
    registers: Registers,
    node: Node,
    reach: Reach,
    strands: Strands,
    dag: Dag,
    /// The live lanes that the region leaves alone. The graph has no values for them.
    untouched: Vec<Part>,
}

impl<'a> Summit<'a> {
    fn new(survey: &'a Survey<'a>, index: usize, position: usize, registers: Registers) -> Self {
        let (summary, dag) = (&survey.regions[index], survey.dag(index));
        let node = Node::new(position - summary.span.start);
        let live_in = survey.live_at(&summary.region, summary.region.range.start);
        let mut untouched = BTreeMap::from_iter(live_in);
        for value in dag.values().iter().filter(|value| value.writer.is_none()) {
            untouched.entry(value.reg).and_modify(|lanes| *lanes &= !value.lanes);
        }
        let untouched =
            untouched.into_iter().map(|(reg, lanes)| (reg, Hold::Through, lanes)).collect();
        let (reach, strands) = (Reach::new(&dag, &[node], Side::Below), Strands::new(&dag));
        Self { survey, registers, node, reach, strands, dag, untouched }
    }

    /// What is live while the instruction reads or while it writes, whichever is more.
    fn live_here(&self) -> Vec<Part> {
        let (dag, node) = (&self.dag, self.node);
        let lasts_to = |value: Value, end: usize| {
            let is_read = dag.readers(value).last().is_some_and(|last| last.index() >= end);
            dag.value(value).writer < Some(node) && (is_read || dag.value(value).live_out)
        };
        let is_result = |value: Value| dag.value(value).writer == Some(node);
        let reading = self.parts(|value| {
            lasts_to(value, node.index()) || (is_result(value) && dag.value(value).early_clobber)
        });
        let writing = self.parts(|value| lasts_to(value, node.index() + 1) || is_result(value));
        if self.count(&reading) > self.count(&writing) { reading } else { writing }
    }

    /// The lanes in our file that are untouched or whose value `is_live`, sorted.
    fn parts(&self, is_live: impl Fn(Value) -> bool) -> Vec<Part> {
        let dag = &self.dag;
        let mut parts = self.untouched.clone();
        for value in (0..dag.values().len()).map(Value::new).filter(|&value| is_live(value)) {
            let info = dag.value(value);
            let is_own = info.writer == Some(self.node) || dag.reads(self.node).contains(&value);
            parts.extend(self.strands.of(value).iter().map(|&(lane, strand)| {
                let strand = self.strands.all[strand];
                let hold = match strand.first {
                    None if dag.value(strand.last).live_out => Hold::Through,
                    _ if is_own || self.reach.held(strand) != 0 => Hold::Dependences,
                    _ => Hold::Order,
                };
                (info.reg, hold, lane)
            }));
        }
        parts.retain(|&(reg, _, lanes)| lanes.any() && self.registers.holds(self.class(reg).bank));
        parts.sort_unstable();
        parts
    }

    fn class(&self, reg: Reg) -> RegClass {
        self.survey.function.class(reg)
    }

    fn total(&self, pressures: impl Iterator<Item = Pressure>) -> u32 {
        let sum = pressures.fold(Pressure::default(), |sum, each| sum + each);
        self.registers.count(sum, self.survey.function.machine())
    }

    /// What `parts`, which are sorted, take of the file.
    fn count(&self, parts: &[Part]) -> u32 {
        self.total(parts.chunk_by(|a, b| a.0 == b.0).map(|same| {
            let lanes = same.iter().fold(Lanes::NONE, |all, part| all | part.2);
            Pressure::of(self.class(same[0].0), lanes)
        }))
    }

    /// The most registers that an end of the region, or some instruction, has live in every order.
    fn least(&self) -> u32 {
        const BANKS: [Bank; 4] = [Bank::Scalar, Bank::Vector, Bank::Accumulator, Bank::Either];
        let dag = &self.dag;
        let mut base = [0; BANKS.len()];
        for &(reg, _, lanes) in &self.untouched {
            base[self.class(reg).bank as usize] += lanes.0.count_ones();
        }
        let total = |halves: &[u32; BANKS.len()]| {
            let dwords = |bank: Bank| Pressure::of_dwords(bank, halves[bank as usize].div_ceil(2));
            self.total(BANKS.into_iter().map(dwords))
        };
        let probes: Vec<Node> =
            dag.nodes().step_by(dag.len().div_ceil(PROBES)).chain([self.node]).collect();
        let rounds = probes
            .chunks(Reach::PROBES)
            .flat_map(|probes| [(probes, Side::Above), (probes, Side::Below)]);
        let inside = rounds.flat_map(|(probes, side)| {
            let (reach, mut halves) = (Reach::new(dag, probes, side), vec![base; probes.len()]);
            for &strand in &self.strands.all {
                for probe in Lanes(reach.held(strand)).bits() {
                    halves[probe as usize][dag.value(strand.last).bank as usize] += 1;
                }
            }
            halves.iter().map(total).max()
        });
        let above = self.count(&self.parts(|value| dag.value(value).writer.is_none()));
        let below = self.count(&self.parts(|value| dag.value(value).live_out));
        inside.fold(above.max(below), u32::max)
    }

    /// Gathers `parts` by what defines them.
    fn name_definers(&self, parts: &[Part], position: usize) -> Vec<PeakValue> {
        let definers = Definers::new(self.survey);
        let mut merged: BTreeMap<(Reg, Hold, Inst), Lanes> = BTreeMap::new();
        for &(reg, hold, lanes) in parts {
            for (definer, lanes) in definers.of(reg, lanes, position) {
                *merged.entry((reg, hold, definer)).or_default() |= lanes;
            }
        }
        let mut counted = (Reg::default(), Lanes::NONE);
        let value = |((reg, hold, definer), lanes)| {
            let before = if counted.0 == reg { counted.1 } else { Lanes::NONE };
            counted = (reg, before | lanes);
            PeakValue { reg, lanes, dwords: counted.1.covered() - before.covered(), definer, hold }
        };
        merged.into_iter().map(value).collect()
    }
}
