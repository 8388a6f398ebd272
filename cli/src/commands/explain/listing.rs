//! The instructions and registers of any order of a function, in the file's own terms.

use wavesched::amdgpu::SubReg;
use wavesched::analysis::PeakValue;
use wavesched::ir::{Function, Inst, Reg};
use wavesched::mir::{MirFunction, SourceLocation};

/// Stands for the text of an instruction that is neither in the file nor a copy of one there.
const ADDED: &str = "(added by scheduling)";

/// `code`, which is `parsed` as written or as scheduled.
#[derive(Clone, Copy)]
pub struct Listing<'a> {
    pub parsed: &'a MirFunction<'a>,
    pub code: &'a Function,
}

impl<'a> Listing<'a> {
    /// The instruction of the file that `inst` is, or is a copy of.
    pub fn original(&self, inst: Inst) -> Option<Inst> {
        Some(self.code.origin(inst))
            .filter(|origin| origin.index() < self.parsed.function().inst_count())
    }

    pub fn text(&self, inst: Inst) -> &'a str {
        self.original(inst).map_or(ADDED, |inst| self.parsed.inst_text(inst))
    }

    pub fn opcode(&self, inst: Inst) -> &'a str {
        self.original(inst).map_or(ADDED, |inst| self.parsed.opcode_name(inst))
    }

    pub fn line(&self, inst: Inst) -> Option<usize> {
        Some(self.parsed.inst_line(self.original(inst)?))
    }

    pub fn source(&self, inst: Inst) -> Option<SourceLocation> {
        self.parsed.source_location(self.original(inst)?)
    }

    pub fn register(&self, reg: Reg) -> &'a str {
        let origin = self.code.reg_origin(reg);
        if origin.index() < self.parsed.function().reg_count() {
            self.parsed.reg_name(origin)
        } else {
            "(new)"
        }
    }

    /// The register of `value`, with the part if that has a name.
    pub fn value(&self, value: &PeakValue) -> String {
        let name = self.register(value.reg);
        match SubReg::with_lanes(value.lanes)
            .filter(|_| value.lanes != self.code.class(value.reg).lanes)
        {
            Some(part) => format!("{name}.{}", part.name()),
            None => name.to_owned(),
        }
    }
}
