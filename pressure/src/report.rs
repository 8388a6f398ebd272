//! The pressure at every instruction, block by block.

use wavesched_ir::{Block, Function, Inst, InstFlags, Lanes, Liveness, Reg};

use crate::{DownwardTracker, LiveLanes, Mismatch, Pressure, UpwardTracker};

/// Which tracker makes a report.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Direction {
    /// The [`UpwardTracker`].
    #[default]
    Upward,
    /// The [`DownwardTracker`].
    Downward,
}

/// The pressure around one instruction.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct InstPressure {
    /// The instruction.
    pub inst: Inst,
    /// Just before it.
    pub before: Pressure,
    /// The peak at it.
    pub at: Pressure,
}

/// What a tracker finds in one block. Sets go by rising register id.
#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub struct BlockReport {
    /// The block.
    pub block: Block,
    /// Its instructions from the top down, without debug instructions.
    pub insts: Vec<InstPressure>,
    /// The pressure after the last.
    pub end: Pressure,
    /// The lanes live at its start.
    pub live_in: Vec<(Reg, Lanes)>,
    /// The lanes live at its end.
    pub live_out: Vec<(Reg, Lanes)>,
    /// The lanes that hold one value from its start to its end.
    pub live_through: Vec<(Reg, Lanes)>,
    /// Their pressure.
    pub through: Pressure,
    /// Where the tracker differs from liveness once it has crossed the block.
    pub mismatches: Vec<Mismatch>,
}

/// The report of each block in layout order, with the figures of LLVM's `amdgpu-print-rp`.
pub fn report<'a>(
    function: &'a Function,
    liveness: &'a Liveness,
    direction: Direction,
) -> impl Iterator<Item = BlockReport> + 'a {
    let mut reporter = Reporter {
        function,
        liveness,
        upward: UpwardTracker::new(function, liveness),
        downward: DownwardTracker::new(function, liveness),
        scratch: LiveLanes::new(function),
    };
    function.blocks().map(move |block| {
        let mut report = match direction {
            Direction::Upward => reporter.upward(block),
            Direction::Downward => reporter.downward(block),
        };
        reporter.add_live_through(&mut report);
        report
    })
}

struct Reporter<'a> {
    function: &'a Function,
    liveness: &'a Liveness,
    upward: UpwardTracker<'a>,
    downward: DownwardTracker<'a>,
    scratch: LiveLanes<'a>,
}

fn code(function: &Function, block: Block) -> impl DoubleEndedIterator<Item = Inst> {
    function.insts(block).iter().copied().filter(|&inst| !function.is(inst, InstFlags::DEBUG))
}

fn mismatches(tracked: &LiveLanes<'_>, live: &LiveLanes<'_>) -> Vec<Mismatch> {
    tracked.validate(live).err().map(|invalid| invalid.mismatches).unwrap_or_default()
}

impl Reporter<'_> {
    fn upward(&mut self, block: Block) -> BlockReport {
        let tracker = &mut self.upward;
        tracker.reset(self.liveness.live_out(block).iter());
        let (live_out, end) = (tracker.live().to_vec(), tracker.pressure());
        let cross = |inst| {
            let at = tracker.recede(inst);
            InstPressure { inst, before: tracker.pressure(), at }
        };
        let mut insts: Vec<_> = code(self.function, block).rev().map(cross).collect();
        insts.reverse();
        self.scratch.reset(self.liveness.live_in(block).iter());
        BlockReport {
            block,
            insts,
            end,
            live_in: tracker.live().to_vec(),
            live_out,
            mismatches: mismatches(tracker.live(), &self.scratch),
            ..BlockReport::default()
        }
    }

    fn downward(&mut self, block: Block) -> BlockReport {
        let (function, tracker) = (self.function, &mut self.downward);
        // LLVM's tracker finds no place to start among debug instructions, and reports nothing live.
        let starts = function.insts(block).is_empty() || code(function, block).next().is_some();
        tracker.reset(self.liveness.live_in(block).iter().filter(|_| starts));
        let live_in = tracker.live().to_vec();
        let cross = |inst| {
            let (before, at) = (tracker.pressure(), tracker.enter(inst));
            tracker.retire(inst);
            InstPressure { inst, before, at }
        };
        let insts = code(function, block).map(cross).collect();
        self.scratch.reset(self.liveness.live_out(block).iter());
        BlockReport {
            block,
            insts,
            end: tracker.pressure(),
            live_in,
            live_out: tracker.live().to_vec(),
            mismatches: mismatches(tracker.live(), &self.scratch),
            ..BlockReport::default()
        }
    }

    fn add_live_through(&mut self, report: &mut BlockReport) {
        let (through, live_out) = (&mut self.scratch, self.liveness.live_out(report.block));
        through.reset(report.live_in.iter().map(|&(reg, lanes)| (reg, lanes & live_out.get(reg))));
        let insts = self.function.insts(report.block).iter();
        for def in insts.flat_map(|&inst| self.function.operands(inst)).filter(|def| def.is_def()) {
            through.set(def.reg, through.get(def.reg) & !def.overwrites());
        }
        (report.live_through, report.through) = (through.to_vec(), through.pressure());
    }
}
