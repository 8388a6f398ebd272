//! The values live at a region's peak, and which of them another order could avoid.

use std::collections::BTreeMap;

use wavesched_ir::{Bank, Dag, Inst, Lanes, Node, Reg, Value};
use wavesched_pressure::Pressure;

use super::definers::Definers;
use super::reach::Reach;
use super::{Registers, Survey};

/// The most instructions of a region that are probed for a lower bound.
const PROBES: usize = 2048;

/// What keeps a value live at the peak.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Hold {
    /// It is live from the top of the region to the bottom.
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
    /// The registers live there.
    pub live: u32,
    /// Those that are live throughout the region.
    pub through: u32,
    /// No order of the region has a lower peak than this. The best one may have a higher.
    pub least: u32,
    /// What is live, by rising register id.
    pub values: Vec<PeakValue>,
}

impl Survey<'_> {
    /// The peak of region `index`.
    pub fn peak(&self, index: usize, registers: Registers) -> Peak {
        let (summary, dag) = (&self.regions[index], self.dag(index));
        let position = self.summit(index, registers);
        let node = Node::new(position - summary.span.start);
        let count = |parts: &[Part]| self.count(parts, registers);

        // The graph has no values for lanes that the region leaves alone.
        let mut untouched: BTreeMap<Reg, Lanes> =
            self.live_at(&summary.region, summary.region.range.start).into_iter().collect();
        for value in dag.values().iter().filter(|value| value.writer.is_none()) {
            untouched.entry(value.reg).and_modify(|lanes| *lanes &= !value.lanes);
        }
        let untouched: Vec<Part> =
            untouched.into_iter().map(|(reg, lanes)| (reg, Hold::Through, lanes)).collect();

        let reach = Reach::new(&dag, &[node]);
        let live = |is_live: &dyn Fn(Value) -> bool| {
            let parts = values(&dag).filter(|&value| is_live(value)).map(|value| {
                let info = dag.value(value);
                let is_own = info.writer == Some(node) || dag.readers(value).contains(&node);
                let hold = match info.writer {
                    None if info.live_out => Hold::Through,
                    _ if is_own || reach.held(value) != 0 => Hold::Dependences,
                    _ => Hold::Order,
                };
                (info.reg, hold, info.lanes)
            });
            let mut parts: Vec<Part> = parts.chain(untouched.iter().copied()).collect();
            parts.retain(|&(reg, _, lanes)| lanes.any() && registers.holds(self.function.class(reg).bank));
            parts.sort_unstable();
            parts
        };
        let is_needed = |value: Value, from: usize| {
            dag.value(value).live_out || dag.readers(value).last().is_some_and(|last| last.index() >= from)
        };
        let is_older = |value: Value| dag.value(value).writer < Some(node);
        let is_result = |value: Value| dag.value(value).writer == Some(node);
        let reading = live(&|value| {
            (is_older(value) && is_needed(value, node.index()))
                || (is_result(value) && dag.value(value).early_clobber)
        });
        let writing =
            live(&|value| (is_older(value) && is_needed(value, node.index() + 1)) || is_result(value));
        let parts = if count(&reading) > count(&writing) { reading } else { writing };

        let through: Vec<Part> = parts.iter().copied().filter(|part| part.1 == Hold::Through).collect();
        let ends = [
            live(&|value| dag.value(value).writer.is_none()),
            live(&|value| dag.value(value).live_out),
        ];
        let least = self.least_inside(&dag, &untouched, node, registers);
        Peak {
            region: index,
            inst: dag.inst(node),
            position,
            live: self.live(position, registers),
            through: count(&through),
            least: ends.iter().map(|end| count(end)).fold(least, u32::max),
            values: self.name_definers(&parts, position, dag.writes(node), &dag),
        }
    }

    /// What `parts`, which are sorted, take of the file.
    fn count(&self, parts: &[Part], registers: Registers) -> u32 {
        let pressures = parts.chunk_by(|a, b| a.0 == b.0).map(|same| {
            let lanes = same.iter().fold(Lanes::NONE, |all, part| all | part.2);
            Pressure::of(self.function.class(same[0].0), lanes)
        });
        registers.count(pressures.fold(Pressure::default(), |a, b| a + b), self.function.machine())
    }

    /// The most registers that some instruction has live after it in every order.
    fn least_inside(&self, dag: &Dag, untouched: &[Part], peak: Node, registers: Registers) -> u32 {
        const BANKS: [Bank; 4] = [Bank::Scalar, Bank::Vector, Bank::Accumulator, Bank::Either];
        let mut base = [0; BANKS.len()];
        for &(reg, _, lanes) in untouched {
            base[self.function.class(reg).bank as usize] += lanes.0.count_ones();
        }
        let total = |halves: &[u32; BANKS.len()]| {
            let banks = BANKS.map(|bank| Pressure::of_dwords(bank, halves[bank as usize].div_ceil(2)));
            registers.count(banks.into_iter().fold(Pressure::default(), |a, b| a + b), self.function.machine())
        };
        let probes: Vec<Node> = dag.nodes().step_by(dag.len().div_ceil(PROBES)).chain([peak]).collect();
        let bounds = probes.chunks(Reach::PROBES).flat_map(|probes| {
            let (reach, mut halves) = (Reach::new(dag, probes), vec![base; probes.len()]);
            for (value, info) in values(dag).zip(dag.values()) {
                for probe in Lanes(reach.held(value)).bits() {
                    halves[probe as usize][info.bank as usize] += info.lanes.0.count_ones();
                }
            }
            halves.iter().map(total).max()
        });
        bounds.max().unwrap_or(0)
    }

    /// Splits `parts` by what defines them. `results` are those of the instruction at `position`.
    fn name_definers(&self, parts: &[Part], position: usize, results: &[Value], dag: &Dag) -> Vec<PeakValue> {
        let definers = Definers::new(self);
        let mut merged: BTreeMap<(Reg, Hold, Inst), Lanes> = BTreeMap::new();
        for &(reg, hold, lanes) in parts {
            let is_result = results.iter().map(|&value| dag.value(value)).any(|info| (info.reg, info.lanes) == (reg, lanes));
            for (definer, lanes) in definers.of(reg, lanes, position + usize::from(is_result), position) {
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

type Part = (Reg, Hold, Lanes);

fn values(dag: &Dag) -> impl Iterator<Item = Value> + use<> {
    (0..dag.values().len()).map(Value::new)
}
