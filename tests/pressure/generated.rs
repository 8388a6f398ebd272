//! Random MIR for gfx908: all banks, sub-registers and halves, ties, early clobbers, dead and
//! `undef` writes, loads, bundles, debug instructions, branches and loops.

use proptest::prelude::*;
use proptest::sample::Index;

/// Each class with its dwords. Every function has one register of each, numbered by position.
const CLASSES: [(&str, usize); 11] = [
    ("vgpr_32", 1),
    ("vgpr_32", 1),
    ("vreg_64", 2),
    ("vreg_64", 2),
    ("vreg_128", 4),
    ("vreg_192_align2", 6),
    ("areg_128", 4),
    ("av_96", 3),
    ("sreg_32_xm0_xexec", 1),
    ("sreg_64_xexec", 2),
    ("sgpr_256", 8),
];

/// Dwords of a register, or one half of its first.
#[derive(Clone, Copy)]
struct Piece {
    reg: usize,
    first: usize,
    count: usize,
    half: &'static str,
}

impl Piece {
    fn all() -> impl Iterator<Item = Self> {
        CLASSES.iter().enumerate().flat_map(|(reg, &(class, dwords))| {
            let runs = (0..dwords).flat_map(move |first| {
                let aligned = move |count: usize| match class {
                    "vreg_192_align2" => count == 1 || first % 2 == 0,
                    _ => !class.starts_with('s') || (count.is_power_of_two() && first % count == 0),
                };
                (1..=dwords - first)
                    .filter(move |&count| aligned(count))
                    .map(move |count| (first, count, ""))
            });
            let halves = ["lo16", "hi16"]
                .into_iter()
                .filter(move |_| matches!(class, "vgpr_32" | "vreg_64"));
            let pieces = runs.chain(halves.map(|half| (0, 0, half)));
            pieces.map(move |(first, count, half)| Self { reg, first, count, half })
        })
    }

    fn is_whole(&self) -> bool {
        self.count == CLASSES[self.reg].1
    }

    fn name(&self) -> String {
        let subs: Vec<_> =
            (self.first..self.first + self.count).map(|at| format!("sub{at}")).collect();
        let suffix = if self.is_whole() {
            String::new()
        } else {
            format!(".{}{}", subs.join("_"), self.half)
        };
        format!("%{}{suffix}:{}", self.reg, CLASSES[self.reg].0)
    }

    /// Two bits for each dword.
    fn lanes(&self) -> u32 {
        match self.half {
            "lo16" => 1,
            "hi16" => 2,
            _ => ((1 << (2 * self.count)) - 1) << (2 * self.first),
        }
    }

    /// Whether it is `count` dwords of a class whose name has one of these starts.
    fn is(&self, starts: &[&str], count: usize) -> bool {
        self.count == count && starts.iter().any(|start| CLASSES[self.reg].0.starts_with(start))
    }
}

/// A register, and then a piece of it, so that wide registers are no likelier than narrow ones.
type Choice = (Index, Index);

fn pick((reg, part): Choice, suits: impl Fn(&Piece) -> bool) -> Option<Piece> {
    let pieces: Vec<_> = Piece::all().filter(suits).collect();
    let by_reg: Vec<_> = pieces.chunk_by(|a, b| a.reg == b.reg).collect();
    (!by_reg.is_empty()).then(|| *part.get(by_reg[reg.index(by_reg.len())]))
}

/// Follows what surely has been written. LLVM refuses a read of which no lane has. For a lane that is
/// written on only some paths, its answer depends on the order in which it visits the reads.
#[derive(Clone)]
struct Written {
    /// For each register, the lanes of its first write. No `undef` write cuts them off.
    always: [u32; CLASSES.len()],
    here: [u32; CLASSES.len()],
    /// Whether the lanes outside `here` are surely not written.
    is_exact: [bool; CLASSES.len()],
}

/// Every other register is never written outside the lanes of its first write.
fn is_confined(reg: usize) -> bool {
    reg % 2 == 1
}

impl Written {
    fn read(&self, choice: Choice, suits: impl Fn(&Piece) -> bool) -> Option<Piece> {
        pick(choice, |piece| {
            let (lanes, here) = (piece.lanes(), self.here[piece.reg]);
            suits(piece) && lanes & here != 0 && (self.is_exact[piece.reg] || lanes & !here == 0)
        })
    }

    fn may_write(&self, piece: &Piece) -> bool {
        !is_confined(piece.reg) || piece.lanes() & !self.always[piece.reg] == 0
    }

    fn writable(&self, choice: Choice, suits: impl Fn(&Piece) -> bool) -> Option<Piece> {
        pick(choice, |piece| suits(piece) && self.may_write(piece))
    }

    fn write(&mut self, piece: Piece, undef: bool) -> String {
        let undef = undef && !piece.is_whole() && self.always[piece.reg] & !piece.lanes() == 0;
        self.here[piece.reg] = piece.lanes() | if undef { 0 } else { self.here[piece.reg] };
        self.is_exact[piece.reg] |= undef;
        format!("{}{}", if undef { "undef " } else { "" }, piece.name())
    }

    fn instruction(&mut self, (kind, [a, b, c], undef): (u8, [Choice; 3], bool)) -> Option<String> {
        const VECTOR: &[&str] = &["vgpr", "vreg"];
        let (def, input) = (self.writable(a, |_| true)?, self.read(b, |_| true)?);
        let (read, other) = (input.name(), self.read(c, |_| true)?.name());
        let mut load = |bank: &[&str], opcode: &str, end: &str| {
            let address = self.read(b, |piece| piece.is(bank, 2))?.name();
            let def = self.write(self.writable(a, |piece| piece.is(bank, 1))?, undef);
            Some(format!("{def} = {opcode} {address}, 0, 0{end}"))
        };
        Some(match kind {
            0 => format!("{} = IMPLICIT_DEF", self.write(def, undef)),
            1 | 2 => format!(
                "S_NOP 0, implicit-def {}, implicit {read}, implicit {other}",
                self.write(def, undef)
            ),
            3 => format!("S_NOP 0, implicit {read}, implicit undef {}", def.name()),
            4 if def.reg != input.reg => {
                format!(
                    "S_NOP 0, implicit-def early-clobber {}, implicit {read}",
                    self.write(def, undef)
                )
            }
            5 => format!("DBG_VALUE {}, $noreg", def.name()),
            6 => {
                let input = self.read(b, |piece| piece.is(VECTOR, 1));
                let sum = self.read(a, |piece| piece.is(VECTOR, 1) && self.may_write(piece));
                let (sum, input) = (self.write(sum?, false), input?.name());
                format!(
                    "{sum} = V_MAC_F32_e32 {input}, {input}, {sum}, implicit $mode, implicit $exec"
                )
            }
            7 => {
                let def = self.write(self.writable(a, Piece::is_whole)?, false);
                let members = format!("      S_NOP 0, implicit {read}\n      {def} = IMPLICIT_DEF");
                format!("BUNDLE implicit-def {def}, implicit {read} {{\n{members}\n    }}")
            }
            8 | 9 => load(&["s"], "S_LOAD_DWORD_IMM", "")?,
            _ => load(VECTOR, "GLOBAL_LOAD_DWORD", ", implicit $exec")?,
        })
    }
}

/// A body in which a write of each register, often of a part, comes before all else.
fn body() -> impl Strategy<Value = String> {
    let instruction = (0..14_u8, any::<[Choice; 3]>(), any::<bool>());
    let block = (prop::collection::vec(instruction, 0..10), any::<Option<Index>>());
    (any::<[Choice; CLASSES.len()]>(), prop::collection::vec(block, 1..5)).prop_map(
        |(firsts, blocks)| {
            let firsts: [Piece; CLASSES.len()] =
                std::array::from_fn(|reg| pick(firsts[reg], |piece| piece.reg == reg).unwrap());
            let always = firsts.map(|piece| piece.lanes());
            let start =
                Written { always, here: always, is_exact: std::array::from_fn(is_confined) };
            let mut lines = vec!["  bb.0:".to_owned()];
            lines.extend(
                firsts.map(|piece| {
                    format!("    {} = IMPLICIT_DEF", start.clone().write(piece, true))
                }),
            );
            let count = blocks.len();
            for (number, (insts, target)) in (1..).zip(blocks) {
                lines.push(format!("  bb.{number}:"));
                let mut written = start.clone();
                lines.extend(
                    insts
                        .into_iter()
                        .filter_map(|inst| Some(format!("    {}", written.instruction(inst)?))),
                );
                let target = target.map(|target| 1 + target.index(count + 1));
                lines.extend(
                    target.map(|target| {
                        format!("    S_CBRANCH_SCC1 %bb.{target}, implicit undef $scc")
                    }),
                );
            }
            format!("{}\n  bb.{}:\n    S_ENDPGM 0", lines.join("\n"), count + 1)
        },
    )
}

/// A file of up to `most` functions.
pub fn module(most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec((body(), any::<bool>()), 1..=most).prop_map(|functions| {
        let function = |(number, (body, bound)): (usize, &(String, bool))| {
            format!(
                "---\nname: f{number}\ntracksRegLiveness: true\n\
                 machineFunctionInfo:\n  memoryBound: {bound}\nbody: |\n{body}\n...\n"
            )
        };
        functions.iter().enumerate().map(function).collect()
    })
}
