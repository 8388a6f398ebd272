//! What the allocator has to place, and in which order it does so.

use std::ops::Range;

use wavesched_ir::{Bank, Function, InstFlags, Layout, Machine, Reg};
use wavesched_pressure::{LiveRanges, Segment};

/// The register that a copy would like another to share.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wish {
    None,
    Virtual(Reg),
    /// A register of the first vector bank.
    Physical(u16),
    /// It is copied from or to something that it cannot share with.
    Futile,
}

pub(super) struct Queue<'a> {
    pub(super) function: &'a Function,
    pub(super) ranges: &'a LiveRanges,
    pub(super) gaps: usize,
    /// The registers of the first bank that may be handed out.
    pub(super) room: u32,
    /// The most dwords of a bank that are live at once.
    pub(super) live: u32,
    /// Vector registers in the order of their placement.
    pub(super) order: Vec<Reg>,
    pub(super) wishes: Vec<Wish>,
    /// Physical vector registers that instructions name, each with its bank and first register.
    pub(super) fixed: Vec<(Segment, usize, u32)>,
}

impl<'a> Queue<'a> {
    pub(super) fn new(
        function: &'a Function,
        layout: &Layout,
        ranges: &'a LiveRanges,
        room: u32,
        live: u32,
    ) -> Self {
        let (gaps, wishes) = (layout.insts.len() + 2, vec![Wish::None; function.reg_count()]);
        let mut queue = Self {
            function,
            ranges,
            gaps,
            room,
            live,
            order: Vec::new(),
            wishes,
            fixed: Vec::new(),
        };
        let mut block_ends = Vec::with_capacity(gaps);
        for block in function.blocks() {
            let span = layout.span(block);
            queue.note_copies(layout, span.clone());
            block_ends.resize(span.end, span.end as u32);
        }
        let key = |reg: Reg| {
            let (class, segments) = (function.class(reg), ranges.of(reg));
            let start = segments.first().filter(|_| class.bank != Bank::Scalar)?.start;
            let (length, end) =
                segments.iter().fold((0, 0), |(length, end): (u32, u32), segment| {
                    (
                        length + segment.end.saturating_sub(segment.start.max(end)),
                        end.max(segment.end),
                    )
                });
            // Long values go first, longest first. Those within one block follow in program order.
            let local = start > 0
                && block_ends.get(start as usize - 1).is_some_and(|&block_end| end <= block_end);
            let local = local
                && length <= 2 * (room.saturating_sub(class.dwords()) / u32::from(class.align) + 1)
                && class.dwords() < 16;
            let within = if local { 1 << 23 | start } else { (1 << 23) - 1 - length };
            let rank =
                if matches!(queue.wishes[reg.index()], Wish::Physical(_)) { 0 } else { 1 << 8 }
                    | u64::from(!class.priority);
            Some(rank << 55 | u64::from(within) << 31 | reg.index() as u64)
        };
        let mut keys: Vec<u64> = (0..function.reg_count()).map(Reg::new).filter_map(key).collect();
        keys.sort_unstable();
        queue.order = keys.into_iter().map(|key| Reg::new(key as usize & 0x7FFF_FFFF)).collect();
        queue
    }

    /// Whether the allocator would follow a hint for `reg`. A copy's wish replaces any hint.
    pub(super) fn takes_hint(&self, reg: Reg) -> bool {
        self.wishes[reg.index()] == Wish::None && self.function.class(reg).lanes.0 > 1
    }

    fn wish(&mut self, reg: Reg, wish: Wish) {
        let old = &mut self.wishes[reg.index()];
        if !matches!((*old, wish), (Wish::Physical(_), _) | (Wish::Virtual(_), Wish::Futile)) {
            *old = wish;
        }
    }

    fn note_copies(&mut self, layout: &Layout, span: Range<usize>) {
        let (function, block_start) = (self.function, span.start as u32);
        for position in span {
            let inst = layout.insts[position];
            let copied =
                if function.is(inst, InstFlags::COPY) { function.operands(inst) } else { &[] };
            match copied {
                [to, from] if to.lanes == from.lanes && to.reg != from.reg => {
                    let (a, b) = (function.class(to.reg), function.class(from.reg));
                    if (a.lanes == to.lanes) == (b.lanes == from.lanes) {
                        let alike =
                            a.lanes == b.lanes && a.bank != Bank::Scalar && b.bank != Bank::Scalar;
                        self.wish(
                            to.reg,
                            if alike { Wish::Virtual(from.reg) } else { Wish::Futile },
                        );
                        self.wish(
                            from.reg,
                            if alike { Wish::Virtual(to.reg) } else { Wish::Futile },
                        );
                    }
                }

                _ => {}
            }
            for phys in function.phys_operands(inst) {
                let Some((bank, first)) = vector_register(function.machine(), phys.first) else {
                    continue;
                };
                let (position, count) = (position as u32, phys.count.min(32) as u8);
                let written = self
                    .fixed
                    .iter()
                    .rev()
                    .take(64)
                    .find(|fixed| (fixed.1, fixed.2) == (bank, first));
                let since = written.map_or(0, |fixed| fixed.0.end).max(block_start).min(position);
                let (start, end) = if phys.flags.is_def() {
                    (position + 1, position + 2)
                } else {
                    (since, position + 1)
                };
                self.fixed.push((
                    Segment { reg: Reg::new(0), start, end, first: 0, count },
                    bank,
                    first,
                ));
                if let ([only], 0) = (copied, bank)
                    && let Some(first) = first.checked_sub(only.lanes.span().start)
                {
                    self.wish(only.reg, Wish::Physical(first as u16));
                }
            }
        }
    }
}

/// The bank and number of the vector register that is physical unit `unit`.
fn vector_register(machine: &Machine, unit: u16) -> Option<(usize, u32)> {
    let firsts =
        [machine.vector.first_unit, machine.first_accumulator_unit].into_iter().enumerate();
    let numbers =
        firsts.filter_map(|(bank, first)| Some((bank, u32::from(unit.checked_sub(first?)?))));
    numbers.filter(|&(_, number)| number < machine.bank_limit).min_by_key(|&(_, number)| number)
}
