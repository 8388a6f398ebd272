//! Says whether one MIR file is a legal schedule of another.
//!
//! The second file is turned into an edited clone of the first, which the scheduler's checker judges.

mod labels;
mod pairing;
mod rebuild;
mod side;

use std::cell::RefCell;
use std::fmt;

use wavesched_ir::ssa::Cells;
use wavesched_ir::{Block, ControlFlow, Inst};
use wavesched_mir::{MirFunction, Module};
use wavesched_scheduler::Fault;

use pairing::Pairing;
use rebuild::Rebuilt;
use side::Side;

/// How a legal schedule of one function differs from it.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Changes {
    /// The fewest instructions that have to move to give the new order.
    pub moved: usize,
    /// The instructions that are now in another block.
    pub between_blocks: usize,
    /// The instructions that compute a value again, or in another place and register.
    pub recomputed: usize,
    /// The copies that were added.
    pub copies: usize,
    /// The loads that stand for part of a wider one.
    pub narrowed: usize,
    /// The loads that now start a trip of their loop earlier.
    pub prefetched: usize,
}

impl Changes {
    /// Like [`check_mir`], for one function.
    pub fn between(before: &MirFunction<'_>, after: &MirFunction<'_>) -> Result<Self, Illegal> {
        check_function(before, after)
    }
}

/// Why a file is not a legal schedule of another.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Illegal {
    /// The place and the cause. It calls instructions `[1]`, `[2]` and so on.
    pub cause: String,
    /// Those instructions, in that order.
    pub insts: Vec<Cited>,
}

/// An instruction that an [`Illegal`] speaks of.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Cited {
    /// Its line in the first file.
    pub before: Option<usize>,
    /// Its line in the second.
    pub after: Option<usize>,
    /// Its text, from the first file that has it. A bundle shows only its header.
    pub text: String,
}

impl fmt::Display for Illegal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)?;
        for (number, Cited { before, after, text }) in (1..).zip(&self.insts) {
            let lines = [("before", before), ("after", after)].into_iter();
            let lines: Vec<_> = lines
                .filter_map(|(file, line)| Some(format!("line {} {file}", (*line)?)))
                .collect();
            write!(f, "\n  [{number}] {}: {text}", lines.join(", "))?;
        }
        Ok(())
    }
}

impl std::error::Error for Illegal {}

impl Illegal {
    fn new(cause: String) -> Self {
        Self { cause, insts: Vec::new() }
    }
}

/// Checks that each function of `after` is a legal schedule of the one in `before`, and returns the
/// changes of each. Registers may have other names, and any of the scheduler's own moves may have been made.
///
/// ```
/// use wavesched::mir::{Module, TargetOptions};
///
/// let target = TargetOptions::default();
/// let text = std::fs::read_to_string("kernels/gemm-gfx942.mir")?;
/// let scheduled = wavesched::schedule_mir(&text, &target, &Default::default())?;
/// let changes = wavesched::check_mir(&Module::parse(&text, &target)?, &Module::parse(&scheduled, &target)?)?;
/// assert!(changes[0].moved > 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn check_mir(before: &Module<'_>, after: &Module<'_>) -> Result<Vec<Changes>, Illegal> {
    let (old, new) = (before.functions(), after.functions());
    let name = |function: Option<&MirFunction<'_>>| {
        function.map_or("no function".to_owned(), |function| format!("`{}`", function.name()))
    };
    let mut names = (0..old.len().max(new.len())).map(|at| (name(old.get(at)), name(new.get(at))));
    if let Some((old, new)) = names.find(|(old, new)| old != new) {
        return Err(Illegal::new(format!("there is {new} where there was {old}")));
    }
    old.iter().zip(new).map(|(old, new)| check_function(old, new)).collect()
}

fn check_function(old: &MirFunction<'_>, new: &MirFunction<'_>) -> Result<Changes, Illegal> {
    let (before, after) = (old.function(), new.function());
    let differs = |what: &str| Err(Illegal::new(format!("in `{}`: {what}", old.name())));
    if old.gpu().name() != new.gpu().name() {
        return differs(&format!("the GPU was {}, and is {}", old.gpu().name(), new.gpu().name()));
    }
    if before.blocks().len() != after.blocks().len()
        || before.blocks().any(|block| before.successors(block) != after.successors(block))
    {
        return differs("the blocks or their successors differ");
    }
    let (flow, cells) = (ControlFlow::new(before), Cells::new(&[before, after]));
    let [old, mut new] = [old, new].map(|parsed| Side::new(parsed, &flow, &cells));
    new.skip_additions(&old);
    let judge = |pairing| {
        let rebuilt = Rebuilt::new(pairing);
        let verdict = rebuilt.function().map(|edited| wavesched_scheduler::check(before, &edited));
        Ok(match verdict.map_err(|stranger| unpaired(&old, &new, stranger))? {
            Ok(()) => Ok(rebuilt.changes()),
            Err(fault) => Err(broken(&old, &new, &rebuilt, &fault)),
        })
    };
    // Any pairing under which the check passes proves the point.
    let pairing = || Pairing::new([&old, &new], &flow, &cells);
    let by_name = judge(pairing().by_name()).ok();
    if let Some(Ok(changes)) = by_name {
        return Ok(changes);
    }
    let by_value = judge(pairing().by_value()).and_then(|verdict| verdict);
    by_value.or_else(|illegal| by_name.unwrap_or(Err(illegal)))
}

fn place(side: &Side<'_>, block: Block) -> String {
    format!("in `{}`, {}", side.parsed.name(), side.parsed.block_label(block))
}

fn header(side: &Side<'_>, inst: Inst) -> String {
    side.parsed.inst_text(inst).lines().next().unwrap_or_default().to_owned()
}

fn unpaired(old: &Side<'_>, new: &Side<'_>, inst: Inst) -> Illegal {
    let after = Some(new.parsed.inst_line(inst));
    Illegal {
        cause: format!("{}: [1] is new or changed", place(old, new.block(inst))),
        insts: vec![Cited { before: None, after, text: header(new, inst) }],
    }
}

fn broken(old: &Side<'_>, new: &Side<'_>, rebuilt: &Rebuilt<'_>, fault: &Fault) -> Illegal {
    let cited = RefCell::new(Vec::new());
    let cite = |inst: Inst| {
        let mut cited = cited.borrow_mut();
        if !cited.contains(&inst) {
            cited.push(inst);
        }
        format!("[{}]", 1 + cited.iter().take_while(|&&other| other != inst).count())
    };
    let cause = fault.describe(cite, |reg| old.parsed.reg_name(reg).to_owned());
    let describe = |inst: Inst| {
        let was = Some(inst).filter(|inst| inst.index() < old.function.inst_count());
        let is = rebuilt.counterpart(inst);
        let text = was.map(|was| header(old, was)).or_else(|| Some(header(new, is?)));
        Cited {
            before: was.map(|was| old.parsed.inst_line(was)),
            after: is.map(|is| new.parsed.inst_line(is)),
            text: text.unwrap_or_default(),
        }
    };
    Illegal {
        cause: format!("{}: {cause}", place(old, fault.block)),
        insts: cited.into_inner().into_iter().map(describe).collect(),
    }
}
