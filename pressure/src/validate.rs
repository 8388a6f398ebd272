//! Holds a tracker's live set against liveness.

use wavesched_ir::{Block, Function, InstFlags, Lanes, Liveness, Reg};

use crate::{LiveLanes, Pressure};

/// A register on whose lanes a tracker and liveness disagree.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Mismatch {
    /// The register.
    pub reg: Reg,
    /// Its lanes in the tracker.
    pub tracked: Lanes,
    /// Its lanes by liveness.
    pub live: Lanes,
}

impl Mismatch {
    /// The mismatch in the words of LLVM's report, for a register called `name`.
    pub fn describe(&self, name: impl std::fmt::Display) -> String {
        let Self { tracked, live, .. } = self;
        if live.is_empty() {
            format!("{name}:L{tracked} isn't found in LIS reported set")
        } else if tracked.is_empty() {
            format!("{name}:L{live} isn't found in tracked set")
        } else {
            format!("{name} masks doesn't match: LIS reported {live}, tracked {tracked}")
        }
    }
}

/// How a tracker differs from liveness.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Invalid {
    /// The registers that differ, by rising id.
    pub mismatches: Vec<Mismatch>,
    /// The tracker's pressure.
    pub tracked: Pressure,
    /// The pressure by liveness.
    pub live: Pressure,
}

impl std::fmt::Display for Invalid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let figures = |pressure: Pressure| {
            format!(
                "{} SGPRs, {} VGPRs and {} AGPRs",
                pressure.sgprs(),
                pressure.vgprs(),
                pressure.agprs()
            )
        };
        write!(
            f,
            "the tracker has {}; liveness has {}",
            figures(self.tracked),
            figures(self.live)
        )?;
        self.mismatches.iter().try_for_each(|found| write!(f, "\n{}", found.describe(found.reg)))
    }
}

impl std::error::Error for Invalid {}

impl<'a> LiveLanes<'a> {
    /// What `liveness` has live above `position` in `block`. The block's length stands for its end.
    pub fn at(function: &'a Function, liveness: &Liveness, block: Block, position: usize) -> Self {
        let mut live = Self::new(function);
        live.reset(liveness.live_in(block).iter());
        for &inst in &function.insts(block)[..position] {
            if !function.is(inst, InstFlags::DEBUG) {
                liveness
                    .operands(function, inst)
                    .for_each(|(operand, around)| live.set(operand.reg, around.after));
            }
        }
        live
    }

    /// Checks that this set has the lanes and the pressure of `expected`. A tracker that was reset
    /// to a region answers only for the registers that the region names.
    pub fn validate(&self, expected: &Self) -> Result<(), Invalid> {
        let both = self.to_vec().into_iter().chain(expected.to_vec());
        let mut mismatches: Vec<_> = both
            .map(|(reg, _)| Mismatch { reg, tracked: self.get(reg), live: expected.get(reg) })
            .filter(|found| found.tracked != found.live && self.knows(found.reg))
            .collect();
        mismatches.sort_unstable_by_key(|found| found.reg);
        mismatches.dedup();
        let (tracked, live) = (self.pressure(), expected.pressure());
        if mismatches.is_empty() && tracked == live {
            return Ok(());
        }
        Err(Invalid { mismatches, tracked, live })
    }
}
