//! The marks that LLVM's liveness analysis leaves on a function.

mod order;
mod split;

use smallvec::SmallVec;
use wavesched_ir::{Function, Inst, InstDesc, Liveness, Operand, OperandFlags, Reg};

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
