//! The values at a peak, under the names of the file and grouped by what defines them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use wavesched::amdgpu::SubReg;
use wavesched::analysis::{Hold, Peak, PeakValue};
use wavesched::ir::{Bank, Function};
use wavesched::mir::MirFunction;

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

/// The groups of a peak of `code`, which is `parsed` in any order. The largest comes first.
pub fn of<'a>(parsed: &MirFunction<'a>, code: &Function, peak: &Peak) -> Vec<Group<'a>> {
    let mut groups = BTreeMap::<_, Vec<PeakValue>>::new();
    for value in &peak.values {
        let definer = code.origin(value.definer);
        let source = parsed.source_location(definer).map(|place| (place.file, place.line));
        let bank = match code.class(value.reg).bank {
            Bank::Scalar => "SGPRs",
            Bank::Accumulator => "AGPRs",
            Bank::Vector | Bank::Either => "VGPRs",
        };
        groups.entry((source, parsed.opcode_name(definer), bank)).or_default().push(*value);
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

/// The register of `value` as the file names it, with the part if that has a name.
pub fn value_name(parsed: &MirFunction<'_>, code: &Function, value: &PeakValue) -> String {
    let name = parsed.reg_name(code.reg_origin(value.reg));
    match SubReg::with_lanes(value.lanes).filter(|_| value.lanes != code.class(value.reg).lanes) {
        Some(part) => format!("{name}.{}", part.name()),
        None => name.to_owned(),
    }
}

/// The word for `hold` in tables and JSON.
pub fn hold_name(hold: Hold) -> &'static str {
    match hold {
        Hold::Through => "through",
        Hold::Dependences => "forced",
        Hold::Order => "movable",
    }
}
