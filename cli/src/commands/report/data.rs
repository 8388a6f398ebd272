//! What the page's script draws. `page.js` declares the same shapes.

use std::ops::Range;

use serde_json::{Value, json};
use wavesched::analysis::{Limits, PeakValue, Registers, Survey};
use wavesched::ir::{Block, Inst, Lanes, RegisterFile};
use wavesched::mir::MirFunction;
use wavesched::pressure::Segment;
use wavesched::scheduler::{Figures, Outcome, Scheduler};

use crate::commands::explain::{advice, groups, verdict};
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
        Order { parsed, survey: &surveys[side], rows: rows.collect(), among }.to_json(figures)
    };
    let insts = || (0..code.inst_count()).map(Inst::new);
    let source = |inst| parsed.source_location(inst).map(|place| place.to_string());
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
        "gpu": parsed.gpu().name(),
        "texts": insts().map(|inst| parsed.inst_text(inst)).collect::<Value>(),
        "lines": insts().map(|inst| parsed.inst_line(inst)).collect::<Value>(),
        "sources": insts().map(source).collect::<Value>(),
        "blocks": blocks,
        "files": [steps(&machine.vector), steps(&machine.scalar)],
        "orders": [order(0, &outcome.before), order(1, &outcome.after)],
    })
}

/// The blocks, or only the regions in `among`.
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
    parsed: &'a MirFunction<'a>,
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
        let is_copy =
            |&row: &usize| inst(&self.rows[row]).is_some_and(|inst| code.origin(inst) != inst);
        let live = |registers| -> Value {
            self.rows.iter().map(|row| row.map(|at| self.survey.live(at, registers))).collect()
        };
        let limits = Limits::new(self.parsed.gpu(), self.parsed.kernel());
        json!({
            "figures": figures_json(figures),
            "verdict": verdict::sentences(&limits, figures).join(" "),
            "insts": origins.collect::<Value>(),
            "recomputed": (0..self.rows.len()).filter(is_copy).collect::<Value>(),
            "live": FILES.map(live),
            "peaks": FILES.map(|registers| self.peak(registers)),
        })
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
                "name": groups::value_name(self.parsed, code, value),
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
