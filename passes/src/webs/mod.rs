//! The marks that LLVM's liveness analysis leaves on a function.

mod order;
mod split;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavesched_ir::{Editor, Function, Inst, InstDesc, Liveness, Operand, OperandFlags, Reg};

/// Does to `function` what LLVM does when it computes live intervals:
///
/// - `KILLED` vanishes from virtual registers;
/// - a write after which nothing of its register is live gains `DEAD`;
/// - a partial write before which nothing of its register is live gains `UNDEF`;
/// - a register with such a dead write is split into its unconnected webs.
///
/// Registers are split by rising `number`, which fixes the order of the new ones.
pub fn settle_liveness(function: &mut Function, number: impl Fn(Reg) -> u32) {
    let whole = WholeRegisters::new(function);
    let mut has_dead_write = vec![false; function.reg_count()];
    for (inst, stand_in) in whole.pairs(function).collect::<Vec<_>>() {
        let arounds = whole.liveness.operands(&whole.function, stand_in).map(|pair| pair.1);
        for (operand, around) in function.operands_mut(inst).iter_mut().zip(arounds) {
            operand.flags -= OperandFlags::KILLED;
            has_dead_write[operand.reg.index()] |= operand.is_def() && around.after.is_empty();
            if operand.is_def() && !operand.flags.contains(OperandFlags::MEMBER) {
                if around.after.is_empty() {
                    operand.flags |= OperandFlags::DEAD;
                }
                if around.before.is_empty() && operand.flags.contains(OperandFlags::PARTIAL) {
                    operand.flags |= OperandFlags::UNDEF;
                }
            }
        }
    }
    split::split(function, &whole, &has_dead_write, number);
}

/// Makes the flags of `touched` registers fit their lanes' new live ranges, and gives each of their
/// unconnected webs a register of its own, as LLVM's verifier demands.
pub(crate) fn mend(editor: &mut Editor<'_>, touched: &[Reg]) {
    if touched.is_empty() {
        return;
    }
    let mut function = Function::clone(editor);
    let liveness = Liveness::new(&function);
    let mut is_touched = vec![false; function.reg_count()];
    touched.iter().for_each(|reg| is_touched[reg.index()] = true);
    let insts: Vec<Inst> = editor.blocks().flat_map(|block| editor.insts(block)).copied().collect();
    for &inst in &insts {
        let arounds = liveness.operands(editor, inst).map(|(_, around)| around);
        let operands = function.operands_mut(inst).iter_mut().zip(arounds);
        for (operand, around) in operands.filter(|(operand, _)| is_touched[operand.reg.index()]) {
            operand.flags -= OperandFlags::KILLED | OperandFlags::DEAD;
            let is_unwritten = operand.is_read() && !around.before.overlaps(operand.lanes);
            if is_unwritten || (keeps_other_lanes(operand) && operand.lanes.contains(around.after))
            {
                operand.flags |= OperandFlags::UNDEF;
            }
        }
    }
    let whole = WholeRegisters::new(&function);
    split::split(&mut function, &whole, &is_touched, |reg| reg.index() as u32);
    let (known, mut names) = (editor.reg_count(), FxHashMap::default());
    for inst in insts {
        for (index, mut new) in function.operands(inst).iter().copied().enumerate() {
            if new.reg.index() >= known {
                let like = editor.operands(inst)[index].reg;
                new.reg = *names.entry(new.reg).or_insert_with(|| editor.clone_reg(like));
            }
            editor.change_operand(inst, index, |operand| *operand = new);
        }
    }
}

/// A stand-in for a function, in which every operand names a whole register. A partial write that
/// keeps the other lanes reads the register too, by an operand after the instruction's own.
struct WholeRegisters {
    function: Function,
    liveness: Liveness,
}

impl WholeRegisters {
    fn new(original: &Function) -> Self {
        let mut function = original.clone();
        let widened =
            |operand: &Operand| Operand { lanes: original.class(operand.reg).lanes, ..*operand };
        for block in original.blocks() {
            for (position, &inst) in original.insts(block).iter().enumerate() {
                let operands = original.operands(inst).iter();
                if !operands.clone().any(keeps_other_lanes) {
                    function.operands_mut(inst).iter_mut().for_each(|own| *own = widened(own));
                    continue;
                }
                let reads = (operands.clone().filter(|def| keeps_other_lanes(def)))
                    .map(|def| Operand { flags: OperandFlags::empty(), ..widened(def) });
                let all: SmallVec<[Operand; 8]> = operands.map(widened).chain(reads).collect();
                function.insts_mut(block)[position] =
                    function.add_inst(&InstDesc::default(), &all, &[]);
            }
        }
        Self { liveness: Liveness::new(&function), function }
    }

    /// Each instruction of `original` with its stand-in, in layout order.
    fn pairs<'a>(&'a self, original: &'a Function) -> impl Iterator<Item = (Inst, Inst)> + 'a {
        original.blocks().flat_map(move |block| {
            original.insts(block).iter().copied().zip(self.function.insts(block).iter().copied())
        })
    }
}

fn keeps_other_lanes(operand: &Operand) -> bool {
    operand.flags.contains(OperandFlags::DEF | OperandFlags::PARTIAL)
        && !operand.flags.intersects(OperandFlags::UNDEF | OperandFlags::INTERNAL)
}
