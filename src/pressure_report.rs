//! The pressure report of a MIR function, laid out like that of LLVM's `amdgpu-print-rp`.

use std::io::{self, Write};

use wavesched_ir::{Block, Inst, InstFlags, Lanes, LiveSet, Liveness, Reg};
use wavesched_mir::MirFunction;
use wavesched_pressure::{BlockReport, Direction, Mismatch, Pressure, report};

use crate::printable;

/// The pressure at each instruction of a function, under the names that its file uses.
///
/// ```
/// use wavesched::{PressureReport, mir::{Module, TargetOptions}, pressure::Direction};
///
/// let text = std::fs::read_to_string("kernels/gemm-gfx942.mir")?;
/// let module = Module::parse(&text, &TargetOptions::default())?;
/// let report = PressureReport::new(&module.functions()[0], Direction::Upward);
/// let peak = report.blocks().flat_map(|block| block.insts).map(|row| row.at.vgprs()).max();
/// assert!(peak > Some(32));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct PressureReport<'a> {
    parsed: &'a MirFunction<'a>,
    liveness: Liveness,
    direction: Direction,
    only: Option<Vec<Block>>,
}

impl<'a> PressureReport<'a> {
    /// Prepares the report of the tracker that goes in `direction`.
    pub fn new(parsed: &'a MirFunction<'a>, direction: Direction) -> Self {
        Self { parsed, liveness: Liveness::new(parsed.function()), direction, only: None }
    }

    /// Leaves out all but these blocks.
    #[must_use]
    pub fn only(self, blocks: impl IntoIterator<Item = Block>) -> Self {
        Self { only: Some(blocks.into_iter().collect()), ..self }
    }

    /// The figures of each block. Sets go by the numbers that llc gives their registers, and masks
    /// are LLVM's, in which the low half of a dword has the higher of its two bits.
    pub fn blocks(&self) -> impl Iterator<Item = BlockReport> {
        let is_wanted = |report: &BlockReport| {
            self.only.as_ref().is_none_or(|only| only.contains(&report.block))
        };
        report(self.parsed.function(), &self.liveness, self.direction).filter(is_wanted).map(
            |mut block| {
                for set in [&mut block.live_in, &mut block.live_out, &mut block.live_through] {
                    self.convert(set);
                }
                for Mismatch { reg, tracked, live } in &mut block.mismatches {
                    (*tracked, *live) = (self.mask(*reg, *tracked), self.mask(*reg, *live));
                }
                block
            },
        )
    }

    /// Writes the report as text, in many small pieces. Control characters are spelled out.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "---\nname: {}\nbody:             |", printable(self.parsed.name()))?;
        self.blocks().try_for_each(|block| self.write_block(&block, out))?;
        writeln!(out, "...")
    }

    fn mask(&self, reg: Reg, Lanes(bits): Lanes) -> Lanes {
        const LOW: u64 = 0x5555_5555_5555_5555;
        let has_halves = self.parsed.function().class(reg).lanes != Lanes(1);
        Lanes(if has_halves { (bits & LOW) << 1 | bits >> 1 & LOW } else { bits })
    }

    fn convert(&self, set: &mut [(Reg, Lanes)]) {
        set.iter_mut().for_each(|(reg, lanes)| *lanes = self.mask(*reg, *lanes));
        set.sort_by_key(|&(reg, _)| self.parsed.reg_number(reg));
    }

    fn write_block(&self, report: &BlockReport, out: &mut dyn Write) -> io::Result<()> {
        let (function, block) = (self.parsed.function(), report.block);
        writeln!(out, "  {}:", printable(self.parsed.block_label(block)))?;
        self.write_set("Live-in: ", &report.live_in, out)?;
        if self.direction == Direction::Upward {
            self.write_mismatches(&report.mismatches, self.liveness.live_in(block), out)?;
        }
        writeln!(out, "    SGPR  VGPR")?;
        let mut rows = report.insts.iter();
        for &inst in function.insts(block) {
            let text = printable(self.first_line(inst));
            match (!function.is(inst, InstFlags::DEBUG)).then(|| rows.next()).flatten() {
                Some(row) => writeln!(out, "{}\n{}  {text}", Pair(row.before), Pair(row.at))?,
                None => writeln!(out, "{:17}{text}", "")?,
            }
        }
        writeln!(out, "{}", Pair(report.end))?;
        self.write_set("Live-out:", &report.live_out, out)?;
        if self.direction == Direction::Downward {
            self.write_mismatches(&report.mismatches, self.liveness.live_out(block), out)?;
        }
        self.write_set("Live-thr:", &report.live_through, out)?;
        writeln!(out, "{}", Pair(report.through))
    }

    /// A bundle shows only its header.
    fn first_line(&self, inst: Inst) -> &str {
        self.parsed.inst_text(inst).lines().next().unwrap_or_default()
    }

    fn write_set(&self, label: &str, set: &[(Reg, Lanes)], out: &mut dyn Write) -> io::Result<()> {
        write!(out, "    {label}")?;
        for &(reg, lanes) in set {
            write!(out, " {}:{lanes}", self.parsed.reg_name(reg))?;
        }
        writeln!(out)
    }

    fn write_mismatches(
        &self,
        mismatches: &[Mismatch],
        live: LiveSet<'_>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        if mismatches.is_empty() {
            return Ok(());
        }
        let mut live: Vec<_> = live.iter().collect();
        self.convert(&mut live);
        self.write_set("mis LIS: ", &live, out)?;
        mismatches.iter().try_for_each(|mismatch| {
            writeln!(out, "      {}", mismatch.describe(self.parsed.reg_name(mismatch.reg)))
        })
    }
}

/// The scalar registers and those of the fuller vector bank, in two columns.
struct Pair(Pressure);

impl std::fmt::Display for Pair {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "    {:<5} {:<5}", self.0.sgprs(), self.0.fuller_bank())
    }
}
