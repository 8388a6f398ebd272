//! The values at a peak, under the names of the file and grouped by what defines them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use wavesched::analysis::{Hold, Peak, PeakValue};
use wavesched::ir::Bank;

use super::Listing;

/// The values that one opcode defines on one line of the source.
pub struct Group<'a> {
    pub opcode: &'a str,
    pub source: Option<String>,
    pub bank: &'static str,
    pub values: Vec<PeakValue>,
}

impl Group<'_> {
    /// The registers that its values take, of all or of those with `hold`.
    pub fn registers(&self, hold: Option<Hold>) -> u32 {
        let chosen = self.values.iter().filter(|value| hold.is_none_or(|hold| hold == value.hold));
        chosen.map(|value| value.dwords).sum()
    }
}

/// The groups of a peak of `listing`. The largest comes first.
pub fn of<'a>(listing: Listing<'a>, peak: &Peak) -> Vec<Group<'a>> {
    let mut groups = BTreeMap::<_, Vec<PeakValue>>::new();
    for value in &peak.values {
        let source = listing.source(value.definer).map(|place| (place.file, place.line));
        let bank = match listing.code.class(value.reg).bank {
            Bank::Scalar => "SGPRs",
            Bank::Accumulator => "AGPRs",
            Bank::Vector | Bank::Either => "VGPRs",
        };
        groups.entry((source, listing.opcode(value.definer), bank)).or_default().push(*value);
    }
    let groups = groups.into_iter().map(|((source, opcode, bank), values)| Group {
        opcode,
        source: source.map(|(file, line)| format!("{file}:{line}")),
        bank,
        values,
    });
    let mut groups: Vec<_> = groups.collect();
    groups.sort_by_key(|group| Reverse(group.registers(None)));
    groups
}

/// The word for `hold` in tables and JSON.
pub fn hold_name(hold: Hold) -> &'static str {
    match hold {
        Hold::Through => "through",
        Hold::Dependences => "forced",
        Hold::Order => "movable",
    }
}
