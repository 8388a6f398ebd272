//! Where each dword is live, along a layout.

use wavesched_ir::{Block, Dwords, Function, Lanes, Layout, Liveness, OperandFlags, Reg};

/// Adjacent dwords of a register that are live over a run of gaps between instructions. Gap `i`
/// lies just before position `i`, so a result may take the place of an input that dies.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Segment {
    /// The register.
    pub reg: Reg,
    /// The first gap.
    pub start: u32,
    /// The gap after the last.
    pub end: u32,
    /// The first dword.
    pub first: u8,
    /// The number of dwords.
    pub count: u8,
}

impl Segment {
    /// The gaps that it covers.
    #[inline]
    pub fn gaps(&self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// The segments of all registers.
#[derive(Clone, Debug)]
pub struct LiveRanges {
    segments: Vec<Segment>,
    starts: Vec<u32>,
}

impl LiveRanges {
    /// The ranges under `layout`, which is any legal order of `function`.
    pub fn new(function: &Function, liveness: &Liveness, dwords: &Dwords, layout: &Layout) -> Self {
        Self::along(function, liveness, dwords, layout, function.blocks())
    }

    /// As [`new`](Self::new), with the gaps numbered as if all blocks stood in the order of `blocks`.
    pub fn along(
        function: &Function,
        liveness: &Liveness,
        dwords: &Dwords,
        layout: &Layout,
        blocks: impl DoubleEndedIterator<Item = Block>,
    ) -> Self {
        let mut walk = Walk {
            dwords,
            live: vec![Lanes::NONE; function.reg_count()],
            ends: vec![0; dwords.count()],
            found: Vec::with_capacity(layout.insts.len() * 3 / 2),
        };
        let (mut next_live_in, mut position) = (None, layout.insts.len() as u32);
        for block in blocks.rev() {
            let (live_in, live_out, span) =
                (liveness.live_in(block), liveness.live_out(block), layout.span(block));
            let known = next_live_in.replace(live_in).unwrap_or(live_out.emptied());
            for (reg, _, lanes) in known.changes_to(live_out) {
                walk.close(reg, !lanes, position + 1);
                walk.open(reg, lanes, position + 1);
            }
            for &inst in layout.insts[span].iter().rev() {
                let (operands, below) = (liveness.operands(function, inst), position);
                position -= 1;
                for (def, _) in operands.clone().filter(|(operand, _)| operand.is_def()) {
                    walk.open(def.reg, def.lanes, below + 1);
                    walk.close(
                        def.reg,
                        def.lanes,
                        below - u32::from(def.flags.contains(OperandFlags::EARLY_CLOBBER)),
                    );
                }
                operands.for_each(|(operand, around)| {
                    walk.open(operand.reg, around.read_by(operand), below)
                });
            }
        }
        next_live_in
            .into_iter()
            .flat_map(|set| set.iter())
            .for_each(|(reg, lanes)| walk.close(reg, lanes, 0));
        Self::by_register(&walk.found, function.reg_count())
    }

    fn by_register(found: &[Segment], registers: usize) -> Self {
        let mut starts = vec![0; registers + 1];
        found.iter().for_each(|segment| starts[segment.reg.index()] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut segments = vec![Segment::default(); found.len()];
        for segment in found {
            starts[segment.reg.index()] -= 1;
            segments[starts[segment.reg.index()] as usize] = *segment;
        }
        Self { segments, starts }
    }

    /// The segments of `reg`, by rising start.
    #[inline]
    pub fn of(&self, reg: Reg) -> &[Segment] {
        &self.segments[self.starts[reg.index()] as usize..self.starts[reg.index() + 1] as usize]
    }

    /// The live dwords of each [`Bank`](wavesched_ir::Bank) at each gap of `layout`.
    pub fn profile(
        &self,
        function: &Function,
        layout: &Layout,
    ) -> impl Iterator<Item = [i32; 4]> + use<> {
        let mut changes = vec![[0_i32; 4]; layout.insts.len() + 2];
        for segment in &self.segments {
            let bank = function.class(segment.reg).bank as usize;
            changes[segment.start as usize][bank] += i32::from(segment.count);
            changes[segment.end as usize][bank] -= i32::from(segment.count);
        }
        let mut live = [0; 4];
        changes.into_iter().map(move |change| {
            live = std::array::from_fn(|bank| live[bank] + change[bank]);
            live
        })
    }

    /// Makes each segment of `reg` that ends within `ends` last until their end.
    pub fn prolong(&mut self, reg: Reg, ends: std::ops::Range<u32>) {
        let segments = &mut self.segments
            [self.starts[reg.index()] as usize..self.starts[reg.index() + 1] as usize];
        segments
            .iter_mut()
            .filter(|segment| ends.contains(&segment.end))
            .for_each(|segment| segment.end = ends.end);
    }

    /// All segments.
    pub fn all(&self) -> &[Segment] {
        &self.segments
    }
}

/// A walk from the bottom up.
struct Walk<'a> {
    dwords: &'a Dwords,
    live: Vec<Lanes>,
    /// For each live dword, the end of its segment.
    ends: Vec<u32>,
    found: Vec<Segment>,
}

/// The low lane of each dword that has a lane in the set.
fn dwords_of(lanes: Lanes) -> u64 {
    (lanes.0 | lanes.0 >> 1) & 0x5555_5555_5555_5555
}

impl Walk<'_> {
    #[inline(always)]
    fn open(&mut self, reg: Reg, lanes: Lanes, end: u32) {
        let live = &mut self.live[reg.index()];
        if live.contains(lanes) {
            return;
        }
        let fresh = Lanes(dwords_of(lanes) & !dwords_of(*live));
        *live |= lanes;
        let first = self.dwords.first(reg);
        fresh.bits().for_each(|bit| self.ends[first + bit as usize / 2] = end);
    }

    #[inline(always)]
    fn close(&mut self, reg: Reg, lanes: Lanes, start: u32) {
        let live = &mut self.live[reg.index()];
        let mut gone = dwords_of(*live) & !dwords_of(*live & !lanes);
        *live &= !lanes;
        let ends = &self.ends[self.dwords.first(reg)..];
        while gone != 0 {
            let first = gone.trailing_zeros() as usize / 2;
            let mut count = 1;
            gone &= gone - 1;
            while gone.trailing_zeros() as usize / 2 == first + count
                && gone != 0
                && ends[first + count] == ends[first]
            {
                (gone, count) = (gone & (gone - 1), count + 1);
            }
            if start < ends[first] {
                self.found.push(Segment {
                    reg,
                    start,
                    end: ends[first],
                    first: first as u8,
                    count: count as u8,
                });
            }
        }
    }
}
