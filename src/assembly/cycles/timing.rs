//! Finds the scheduler's own timing for each mnemonic.

use rustc_hash::FxHashMap;
use wavesched_amdgpu::{Gpu, Opcode};
use wavesched_ir::{Inst, Timing, Unit};
use wavesched_mir::MirFunction;

/// The timings of one function's assembly.
pub(super) struct Timings<'a> {
    pub gpu: &'a Gpu,
    /// The function's own matrix instructions, by their shape, which MIR and assembly spell alike.
    matrix: FxHashMap<String, Timing>,
    known: FxHashMap<&'a str, Timing>,
}

impl<'a> Timings<'a> {
    pub fn new(source: &'a MirFunction<'_>) -> Self {
        let function = source.function();
        let matrix = (0..function.inst_count())
            .map(Inst::new)
            .filter(|&inst| function.timing(inst).unit == Unit::Matrix)
            .map(|inst| (shape(source.opcode_name(inst)), function.timing(inst)));
        Self { gpu: source.gpu(), matrix: matrix.collect(), known: FxHashMap::default() }
    }

    pub fn of(&mut self, mnemonic: &'a str) -> Timing {
        let timing = self.known.get(mnemonic).copied().unwrap_or_else(|| self.find(mnemonic));
        self.known.insert(mnemonic, timing);
        timing
    }

    fn named(&self, opcode: &str) -> Option<Timing> {
        Opcode::named(opcode).map(|opcode| self.gpu.describe(opcode).timing)
    }

    fn find(&self, mnemonic: &str) -> Timing {
        let moving = |opcode| {
            self.named(opcode).map(|one| Timing { busy: one.busy * dwords(mnemonic), ..one })
        };
        let (kind, name) = mnemonic.split_once('_').unwrap_or_default();
        let is_access = !["inv", "wb"].iter().any(|word| name.contains(word));
        let found = match kind {
            "v" if name.contains("mfma") || name.contains("wmma") => {
                self.matrix.get(&shape(mnemonic)).copied()
            }
            "v" => self.arithmetic(mnemonic),
            "ds" => moving("DS_READ_B32"),
            "flat" => moving("FLAT_LOAD_DWORD"),
            "global" | "buffer" | "tbuffer" | "scratch" | "image" if is_access => {
                moving("GLOBAL_LOAD_DWORD")
            }
            "s" if name.contains("load_") => self.named("S_LOAD_DWORD_IMM"),
            _ => self.named("S_MOV_B32"),
        };
        found.or_else(|| self.named("V_MOV_B32_e32")).unwrap_or_default()
    }

    /// The timing of the opcode from which LLVM makes `mnemonic`.
    fn arithmetic(&self, mnemonic: &str) -> Option<Timing> {
        let endings = ["_dpp", "_sdwa", "_e32", "_e64"];
        let stem = endings.iter().fold(mnemonic, |stem, ending| stem.trim_end_matches(ending));
        let stem = stem.replace("_co_u64", "_u64").replace("_co_i64", "_i64").to_uppercase();
        let mut spellings = ["_e64", "_e32", "_pseudo_e64", "_fake16_e64", ""].iter();
        spellings.find_map(|ending| self.named(&format!("{stem}{ending}")))
    }
}

/// The type of the result and the sizes in a matrix instruction's name, such as `f32_32x32x8`.
fn shape(name: &str) -> String {
    let name = name.to_lowercase();
    let is_sizes = |part: &&str| part.starts_with(|c: char| c.is_ascii_digit());
    let result = name.split('_').take_while(|part| !is_sizes(part)).last().unwrap_or_default();
    let sizes = name.split('_').find(is_sizes).unwrap_or_default();
    let sizes = sizes.split(|c: char| !c.is_ascii_digit() && c != 'x').next().unwrap_or_default();
    format!("{result}_{}", sizes.trim_end_matches('x'))
}

/// The dwords that a memory instruction moves for each thread.
fn dwords(mnemonic: &str) -> u16 {
    let width = |part: &str| part.strip_prefix("dwordx")?.parse().ok();
    let bits = |part: &str| Some(part.strip_prefix('b')?.parse::<u16>().ok()?.div_ceil(32));
    let pair = ["read2", "write2", "2addr"].iter().any(|name| mnemonic.contains(name));
    mnemonic.split('_').find_map(|part| width(part).or_else(|| bits(part))).unwrap_or(1).min(16)
        * if pair { 2 } else { 1 }
}
