//! Chooses what to recompute: at the worst point, the values that free the most for the least.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tracing::debug;
use wavesched_ir::{Bank, InstFlags, Operand, OperandFlags, Reg};
use wavesched_pressure::{Pressure, PressureTarget, Segment};

use super::{Choice, Groups, RematPlan, Rematerializer};

/// The most instructions copied for one value at one place.
const LONGEST_CHAIN: usize = 8;
/// The part of a register that each further copied instruction has to be worth.
const PER_COPY: f64 = 0.1;
/// Readers this close share a copy: a scheduler can bring them together anyway.
const NEAR: u32 = 24;
/// The most peaks that are worked on.
const PEAKS: usize = 24;
/// The most values chosen. No file has room for more, so further ones would be local to a peak.
const MOST_VALUES: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq, Default)]
enum Fate {
    #[default]
    Open,
    Recomputed,
    /// Copies read it, so it stays.
    Input,
}

struct Planner<'a> {
    remat: &'a Rematerializer<'a>,
    /// Scalar and vector excess at each gap.
    excess: [Vec<i32>; 2],
    /// For each gap, how many before it were over the target at the start.
    hot_before: Vec<u32>,
    fates: Vec<Fate>,
    purity: Vec<Option<bool>>,
    /// Gaps over which an input now lives, beyond its own segments.
    extended: FxHashMap<Reg, Vec<(u32, u32)>>,
}

/// A value's chain, and the registers that the chain reads.
#[derive(Default, Clone)]
struct Recipe {
    chain: SmallVec<[Reg; 4]>,
    inputs: SmallVec<[Operand; 4]>,
    /// The vector registers that its inputs add at the peak, where sharers split the bill.
    price: f64,
    length: usize,
}

pub(super) fn plan(
    remat: &Rematerializer<'_>,
    target: PressureTarget,
    tolerance: u32,
) -> RematPlan {
    let at_gap = |live: [i32; 4]| {
        let banks = [Bank::Scalar, Bank::Vector, Bank::Accumulator, Bank::Either];
        let pressure = banks.into_iter().fold(Pressure::default(), |sum, bank| {
            sum + Pressure::of_dwords(bank, live[bank as usize] as u32)
        });
        let target = target.with_pressure(pressure);
        (target.scalar_excess(), target.vector_excess())
    };
    let (scalars, vectors): (Vec<i32>, Vec<i32>) =
        remat.ranges.profile(remat.function, remat.layout).map(at_gap).unzip();
    let mut hot_before = vec![0];
    vectors.iter().for_each(|&excess| {
        hot_before.push(hot_before[hot_before.len() - 1] + u32::from(excess > 0))
    });
    let registers = remat.function.reg_count();
    let (fates, purity) = (vec![Fate::Open; registers], vec![None; registers]);
    let mut planner = Planner {
        remat,
        excess: [scalars, vectors],
        hot_before,
        fates,
        purity,
        extended: FxHashMap::default(),
    };

    let mut plan = RematPlan::default();
    let mut tried = vec![false; planner.excess[1].len()];
    for _ in 0..PEAKS {
        let open = planner.excess[1]
            .iter()
            .enumerate()
            .filter(|&(gap, &excess)| excess > 0 && !tried[gap]);
        let Some((peak, _)) = open.max_by_key(|&(_, &excess)| excess) else { break };
        planner.relieve(peak as u32, &mut plan);
        if i64::from(planner.excess[1][peak]) > i64::from(tolerance) {
            break;
        }
        if planner.excess[1][peak] > 0 {
            let reach = tried.len() / PEAKS + 1;
            tried
                .iter_mut()
                .take(peak + reach)
                .skip(peak.saturating_sub(reach))
                .for_each(|tried| *tried = true);
        }
    }
    plan.excess = planner.excess[1].iter().copied().max().unwrap_or(0);
    plan
}

impl Planner<'_> {
    fn relieve(&mut self, peak: u32, plan: &mut RematPlan) {
        let remat = self.remat;
        let mut live: Vec<Reg> = remat
            .ranges
            .all()
            .iter()
            .filter(|segment| segment.gaps().contains(&(peak as usize)))
            .map(|segment| segment.reg)
            .collect();
        live.dedup();
        live.truncate(2 * MOST_VALUES);
        live.retain(|&reg| {
            remat.function.class(reg).bank != Bank::Scalar
                && self.fates[reg.index()] == Fate::Open
                && self.is_pure(reg)
        });
        // Ties go by the input's order. Register numbers would let debug instructions decide them.
        live.sort_by_cached_key(|&reg| {
            remat.facts.writes(reg).iter().map(|&write| remat.layout.insts[write as usize]).min()
        });
        let mut sharers: FxHashMap<Reg, u32> = FxHashMap::default();
        live.iter().for_each(|&reg| self.count_sharers(reg, peak, 2, &mut sharers));
        let rate =
            |(_, _, cycles, gain): (Choice, Recipe, f64, f64)| cycles.max(0.0) / gain + 1.0 / gain;
        let mut ranked: Vec<(f64, Reg)> = live
            .iter()
            .filter_map(|&reg| Some((rate(self.offer(reg, peak, &sharers)?), reg)))
            .collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (_, reg) in ranked {
            if self.excess[1][peak as usize] <= 0 || plan.choices.len() >= MOST_VALUES {
                break;
            }
            if let Some((choice, recipe, cycles, _)) = self.offer(reg, peak, &sharers) {
                let first_write = remat.layout.insts[remat.facts.writes(reg)[0] as usize];
                debug!(
                    inst = remat.function.origin(first_write).index(),
                    chain = choice.chain.len(),
                    copies = choice.groups.len(),
                    cycles,
                    "recompute"
                );
                self.accept(reg, &choice, &recipe);
                plan.cycles += cycles;
                plan.choices.push(choice);
            }
        }
    }

    fn is_pure(&mut self, reg: Reg) -> bool {
        let Rematerializer { function, flow, layout, facts, .. } = self.remat;
        *self.purity[reg.index()].get_or_insert_with(|| facts.is_pure(function, flow, layout, reg))
    }

    fn inputs(&self, reg: Reg) -> SmallVec<[Operand; 4]> {
        let Rematerializer { function, layout, facts, .. } = self.remat;
        let operands = facts
            .writes(reg)
            .iter()
            .flat_map(|&write| function.operands(layout.insts[write as usize]));
        operands.filter(|operand| operand.is_read() && operand.reg != reg).copied().collect()
    }

    fn count_sharers(
        &mut self,
        reg: Reg,
        peak: u32,
        depth: u32,
        sharers: &mut FxHashMap<Reg, u32>,
    ) {
        for input in self.inputs(reg) {
            *sharers.entry(input.reg).or_default() += 1;
            if depth > 0 && !self.is_live(&input, peak) && self.is_pure(input.reg) {
                self.count_sharers(input.reg, peak, depth - 1, sharers);
            }
        }
    }

    fn own_spans<'s>(&'s self, read: &Operand) -> impl Iterator<Item = (u32, u32)> + use<'s> {
        let dword = read.lanes.span().start as u8;
        let gone = self.fates[read.reg.index()] == Fate::Recomputed;
        let segments = self.remat.ranges.of(read.reg).iter().filter(move |segment| {
            !gone && (segment.first..segment.first + segment.count).contains(&dword)
        });
        segments
            .map(|segment| (segment.start, segment.end))
            .chain(self.extended.get(&read.reg).into_iter().flatten().copied())
    }

    fn is_live(&self, read: &Operand, gap: u32) -> bool {
        self.own_spans(read).any(|(start, end)| (start..end).contains(&gap))
    }

    /// How to recompute `reg`, the cycles that this adds, and the registers that it frees at `peak`.
    fn offer(
        &mut self,
        reg: Reg,
        peak: u32,
        sharers: &FxHashMap<Reg, u32>,
    ) -> Option<(Choice, Recipe, f64, f64)> {
        let Rematerializer { function, flow, layout, facts, ranges } = self.remat;
        if self.fates[reg.index()] != Fate::Open {
            return None;
        }
        let (groups, original_stays) = self.groups(reg)?;
        if groups.iter().any(|&(first, last)| (first..=last).contains(&peak)) {
            return None;
        }
        let recipe = self.recipe(
            reg,
            &groups,
            peak,
            sharers,
            (
                LONGEST_CHAIN.max(facts.writes(reg).len()),
                f64::from(function.class(reg).dwords()) + 1.0,
            ),
        )?;
        let freed: u8 = ranges
            .of(reg)
            .iter()
            .filter(|segment| segment.gaps().contains(&(peak as usize)))
            .map(|segment| segment.count)
            .sum();
        let gain = f64::from(freed) - recipe.price;
        let issue = |reg: Reg| {
            facts
                .writes(reg)
                .iter()
                .map(|&write| f64::from(function.timing(layout.insts[write as usize]).issue))
                .sum::<f64>()
        };
        let weight = |position: u32| flow.weight(facts.place(position).block);
        let added = recipe.chain.iter().map(|&reg| issue(reg)).sum::<f64>()
            * groups.iter().map(|group| weight(group.0)).sum::<f64>();
        let saved = if original_stays { 0.0 } else { issue(reg) * weight(facts.writes(reg)[0]) };
        (gain > 0.25)
            .then(|| (Choice { chain: recipe.chain.clone(), groups }, recipe, added - saved, gain))
    }

    /// The groups of readers that need a copy, and whether any reader keeps the original.
    fn groups(&self, reg: Reg) -> Option<(Groups, bool)> {
        let Rematerializer { function, flow, layout, facts, .. } = self.remat;
        let (writes, mut original_stays) = (facts.writes(reg), false);
        let written = *writes.last()?;
        let is_cool = |from: u32, to: u32| {
            self.hot_before[to as usize + 1] == self.hot_before[from as usize + 1]
        };
        let mut groups: Groups = SmallVec::new();
        for &read in facts.reads(reg).iter().filter(|read| !writes.contains(read)) {
            let (inst, place) = (layout.insts[read as usize], facts.place(read));
            let beside = place.run == facts.place(written).run && read <= written + NEAR;
            if beside
                || (read > written
                    && is_cool(written, read)
                    && flow.shares_loops(place.block, facts.place(written).block))
            {
                original_stays = true;
                continue;
            }
            let fixed = |operand: &Operand| {
                operand.reg == reg && operand.flags.contains(OperandFlags::TIED)
            };
            if function.is(inst, InstFlags::IMMOVABLE | InstFlags::CROSS_LANE | InstFlags::BUNDLE)
                || function.operands(inst).iter().any(fixed)
            {
                return None;
            }
            match groups.last_mut() {
                Some((_, last))
                    if facts.place(*last).run == place.run
                        && (read <= *last + NEAR || is_cool(*last, read)) =>
                {
                    *last = read
                }
                _ => groups.push((read, read)),
            }
        }
        (!groups.is_empty()).then_some((groups, original_stays))
    }

    /// The cheapest way to have `reg` at the head of each group, in at most `room` instructions and
    /// for less than `most` registers.
    fn recipe(
        &mut self,
        reg: Reg,
        groups: &[(u32, u32)],
        peak: u32,
        sharers: &FxHashMap<Reg, u32>,
        (room, most): (usize, f64),
    ) -> Option<Recipe> {
        let Rematerializer { function, flow, layout, facts, .. } = self.remat;
        let writes = facts.writes(reg);
        let sinks = |&write: &u32| {
            let masked = function.is(layout.insts[write as usize], InstFlags::MASKED);
            groups.iter().all(|group| facts.may_sink(flow, write, group.0, masked))
        };

        if writes.len() > room || most <= 0.0 || !self.is_pure(reg) || !writes.iter().all(sinks) {
            return None;
        }
        let mut recipe = Recipe { length: writes.len(), ..Recipe::default() };
        for input in self.inputs(reg) {
            if recipe.chain.contains(&input.reg)
                || recipe
                    .inputs
                    .iter()
                    .any(|known| (known.reg, known.lanes) == (input.reg, input.lanes))
            {
                continue;
            }
            let dwords = input.lanes.covered();
            let price = if self.is_live(&input, peak) {
                0.0
            } else if function.class(input.reg).bank != Bank::Scalar {
                f64::from(dwords) / f64::from(sharers.get(&input.reg).copied().unwrap_or(1))
            } else if self.excess[0][peak as usize] + dwords as i32 <= 0 {
                0.0
            } else {
                f64::INFINITY
            };
            let left = most - recipe.price;
            let deeper = self.recipe(
                input.reg,
                groups,
                peak,
                sharers,
                (room - recipe.length, price.min(left) - PER_COPY),
            );
            match deeper.filter(|deeper| deeper.price + PER_COPY * (deeper.length as f64) < price) {
                Some(deeper) => {
                    let fresh: SmallVec<[Reg; 4]> = deeper
                        .chain
                        .into_iter()
                        .filter(|reg| !recipe.chain.contains(reg))
                        .collect();
                    recipe.chain.extend(fresh);
                    recipe.inputs.extend(deeper.inputs);
                    (recipe.price, recipe.length) =
                        (recipe.price + deeper.price, recipe.length + deeper.length);
                }
                None => {
                    recipe.inputs.push(input);
                    recipe.price += price;
                }
            }
            if recipe.price >= most {
                return None;
            }
        }
        recipe.chain.push(reg);
        Some(recipe)
    }

    /// Moves the value's share of each gap to its inputs.
    fn accept(&mut self, reg: Reg, choice: &Choice, recipe: &Recipe) {
        let Rematerializer { function, ranges, .. } = self.remat;
        let segments: &[Segment] = ranges.of(reg);
        for input in &recipe.inputs {
            for segment in segments {
                let mut covered: SmallVec<[(u32, u32); 4]> = self.own_spans(input).collect();
                covered.push((segment.end, segment.end));
                covered.sort_unstable();
                let bank = usize::from(function.class(input.reg).bank != Bank::Scalar);
                let mut from = segment.start;
                for (start, end) in covered {
                    if from < start.min(segment.end) {
                        self.shift(
                            bank,
                            from,
                            start.min(segment.end),
                            input.lanes.covered() as i32,
                        );
                        self.extended
                            .entry(input.reg)
                            .or_default()
                            .push((from, start.min(segment.end)));
                    }
                    from = from.max(end);
                }
            }
            if self.fates[input.reg.index()] == Fate::Open {
                self.fates[input.reg.index()] = Fate::Input;
            }
        }
        segments.iter().for_each(|segment| {
            self.shift(1, segment.start, segment.end, -i32::from(segment.count))
        });
        choice.groups.iter().for_each(|&(first, last)| {
            self.shift(1, first, last + 1, function.class(reg).dwords() as i32)
        });
        self.fates[reg.index()] = Fate::Recomputed;
    }

    fn shift(&mut self, bank: usize, start: u32, end: u32, by: i32) {
        self.excess[bank][start as usize..end as usize].iter_mut().for_each(|excess| *excess += by);
    }
}
