//! What the page's script draws. `page.js` declares the same shapes.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::{Value, json};
use wavesched::analysis::{Limits, PeakValue, Registers, Survey};
use wavesched::ir::{Block, Inst, InstFlags, Lanes, RegisterFile};
use wavesched::mir::MirFunction;
use wavesched::pressure::Segment;
use wavesched::scheduler::{Figures, Outcome, Scheduler};

use crate::commands::explain::{Listing, advice, groups, moves, verdict};
use crate::commands::schedule::figures_json;
use crate::names;

/// A run of code that starts on the same row in both orders.
struct Part {
    block: Block,
    /// Its positions before and after.
    spans: [Range<usize>; 2],
}

impl Part {
    fn rows(&self) -> usize {
        self.spans[0].len().max(self.spans[1].len())
    }
}

pub fn function(
    parsed: &MirFunction<'_>,
    outcome: &Outcome,
    scheduler: &Scheduler,
    among: Option<&[usize]>,
) -> Value {
    let code = parsed.function();
    let surveys = [Survey::new(code), Survey::new(&outcome.function)];
    let parts = parts(&surveys, among);
    let mut first = 0;
    let blocks = parts.iter().map(|part| {
        let start = first;
        first += part.rows();
        let depth = surveys[0].flow().loop_depth(part.block);
        json!({"label": parsed.block_label(part.block), "start": start, "end": first, "depth": depth})
    });
    let blocks: Value = blocks.collect();
    let order = |side: usize, figures| {
        let rows = parts.iter().flat_map(|part| {
            part.spans[side].clone().map(Some).chain(std::iter::repeat(None)).take(part.rows())
        });
        let listing = Listing { parsed, code: surveys[side].function() };
        Order { listing, survey: &surveys[side], rows: rows.collect(), among }.to_json(figures)
    };
    let listing = Listing { parsed, code: &outcome.function };
    let insts = || (0..listing.code.inst_count()).map(Inst::new);
    let source = |inst| listing.source(inst).map(|place| place.to_string());
    let (machine, ceiling) = (code.machine(), code.machine().waves.ceiling);
    let steps = |file: &RegisterFile| {
        let steps =
            (1..=ceiling).map(|waves| (waves, file.step_at(waves).saturating_sub(file.overhead)));
        json!({"steps": steps.collect::<Vec<_>>(), "budget": file.budget})
    };
    let advice = advice::of(parsed, outcome, scheduler).into_iter().flat_map(|remedy| {
        [advice::action(remedy.change), advice::gain(&remedy.figures, &outcome.after)]
    });
    json!({
        "name": names::readable(parsed.name()),
        "advice": advice.collect::<Vec<_>>().join(" "),
        "moves": moves::sentences(outcome).collect::<Vec<_>>(),
        "gpu": parsed.gpu().name(),
        "texts": insts().map(|inst| listing.text(inst)).collect::<Value>(),
        "lines": insts().map(|inst| listing.line(inst)).collect::<Value>(),
        "sources": insts().map(source).collect::<Value>(),
        "blocks": blocks,
        "files": [steps(&machine.vector), steps(&machine.scalar)],
        "orders": [order(0, &outcome.before), order(1, &outcome.after)],
    })
}

/// The blocks, or only the regions in `among`. When regions are chosen, no instruction leaves its own.
fn parts(surveys: &[Survey<'_>; 2], among: Option<&[usize]>) -> Vec<Part> {
    let Some(among) = among else {
        let spans = |block| surveys.each_ref().map(|survey| survey.layout().span(block));
        return surveys[0]
            .function()
            .blocks()
            .map(|block| Part { block, spans: spans(block) })
            .collect();
    };
    let pairs = surveys[0].regions().iter().zip(surveys[1].regions()).enumerate();
    let chosen = pairs.filter(|(index, _)| among.contains(index)).map(|(_, pair)| pair);
    chosen
        .map(|(old, new)| Part {
            block: old.region.block,
            spans: [old.span.clone(), new.span.clone()],
        })
        .collect()
}

struct Order<'a> {
    listing: Listing<'a>,
    survey: &'a Survey<'a>,
    /// The position on each row. Rows are blank where the other order is longer.
    rows: Vec<Option<usize>>,
    among: Option<&'a [usize]>,
}

impl Order<'_> {
    fn to_json(&self, figures: &Figures) -> Value {
        const FILES: [Registers; 2] = [Registers::Vector, Registers::Scalar];
        let (code, layout) = (self.survey.function(), self.survey.layout());
        let inst = |row: &Option<usize>| row.map(|position| layout.insts[position]);
        let origins = self.rows.iter().map(|row| inst(row).map(|inst| code.origin(inst).index()));
        let live = |registers| -> Value {
            self.rows.iter().map(|row| row.map(|at| self.survey.live(at, registers))).collect()
        };
        let limits = Limits::new(self.listing.parsed.gpu(), self.listing.parsed.kernel());
        json!({
            "figures": figures_json(figures),
            "verdict": verdict::sentences(&limits, figures).join(" "),
            "insts": origins.collect::<Value>(),
            "notes": self.notes(),
            "live": FILES.map(live),
            "peaks": FILES.map(|registers| self.peak(registers)),
        })
    }

    /// By row, what sets an instruction apart from those that only changed places in their block.
    fn notes(&self) -> Value {
        let (Listing { parsed, code }, layout) = (self.listing, self.survey.layout());
        let input = parsed.function();
        let homes: HashMap<Inst, Block> = input
            .blocks()
            .flat_map(|block| input.insts(block).iter().map(move |&inst| (inst, block)))
            .collect();
        let note = |position: usize| {
            let inst = layout.insts[position];
            match self.listing.original(inst)? {
                original if original != inst && code.is(inst, InstFlags::PURE) => {
                    Some("recomputed".to_owned())
                }
                original if original != inst => Some("copied".to_owned()),
                _ if homes[&inst] == layout.block_at(position) => None,
                _ => Some(format!("from {}", parsed.block_label(homes[&inst]))),
            }
        };
        let rows = self.rows.iter().enumerate();
        rows.filter_map(|(row, position)| Some((row.to_string(), note((*position)?)?))).collect()
    }

    fn peak(&self, registers: Registers) -> Option<Value> {
        let peak = self.survey.peak(self.survey.highest(registers, self.among)?, registers);
        let (code, ranges) = (self.survey.function(), self.survey.live_ranges());
        let filled: Vec<(usize, usize)> =
            self.rows.iter().enumerate().filter_map(|(row, at)| Some(((*at)?, row))).collect();
        let row = |position: usize| {
            let next = filled.get(filled.partition_point(|&(at, _)| at < position));
            next.map_or(self.rows.len(), |&(_, row)| row)
        };
        let value = |value: &PeakValue| {
            let gaps = life(ranges.of(value.reg), value.lanes, peak.position);
            json!({
                "name": self.listing.value(value),
                "size": value.dwords,
                "hold": groups::hold_name(value.hold),
                "definer": code.origin(value.definer).index(),
                "start": row(gaps.start.saturating_sub(1)),
                "end": row(gaps.end),
            })
        };
        Some(json!({
            "row": row(peak.position),
            "region": peak.region,
            "live": peak.live,
            "least": peak.least,
            "values": peak.values.iter().map(value).collect::<Value>(),
        }))
    }
}

/// The gaps around `position` over which `lanes` are live without a break, updates in place included.
fn life(segments: &[Segment], lanes: Lanes, position: usize) -> Range<usize> {
    let holds = |segment: &&Segment| {
        Lanes::dwords(segment.first.into(), segment.count.into()).overlaps(lanes)
    };
    let mut life = 0..0;
    for gaps in segments.iter().filter(holds).map(Segment::gaps) {
        if gaps.start <= life.end {
            life.end = life.end.max(gaps.end);
        } else if gaps.start <= position + 1 {
            life = gaps;
        }
    }
    life
}
