//! The opcodes and classes behind the scheduler's primitives, and the branches on `$scc`.

use wavesched_ir::{Block, Branch, Function, InstDesc, InstFlags, Primitive, Primitives, RegClass};

use super::Arg;
use crate::{Class, Gpu, Opcode, PhysReg};

const TUPLE_BITS: [u32; 8] = [64, 96, 128, 160, 192, 256, 512, 1024];

impl Gpu {
    pub(crate) fn primitives(&self) -> Primitives {
        let describe = |name: &str| {
            self.describe_opcode(Opcode::named(name).expect("the tables have the basic opcodes"))
        };
        let copy = |timing, flags| InstDesc { timing, flags, ..describe("COPY") };
        let select = ["S_CSELECT_B32", "S_CSELECT_B64"]
            .map(|name| InstDesc { flags: InstFlags::empty(), ..describe(name) });
        let pure = InstFlags::PURE | InstFlags::REPEATABLE;
        let wide = self.wave_size() == 64;
        Primitives {
            scalar_copy: copy(self.scalar_timing(1), pure),
            vector_copy: copy(self.vector_timing(1), pure | InstFlags::MASKED),
            select,
            condition_mask: select[usize::from(wide)],
            thread_select: describe("V_CNDMASK_B32_e64"),
            condition: PhysReg::SCC.first,
            mask: class(if wide { "sreg_64_xexec" } else { "sreg_32_xm0_xexec" }),
            classes: self.general_classes(),
        }
    }

    fn general_classes(&self) -> Vec<RegClass> {
        let singles = ["sgpr_32", "vgpr_32", "agpr_32", "av_32"].map(class);
        let aligned = if self.aligns_tuples() { "_align2" } else { "" };
        let tuples = [("sgpr", ""), ("vreg", aligned), ("areg", aligned), ("av", aligned)]
            .into_iter()
            .flat_map(|(bank, end)| TUPLE_BITS.map(|bits| class(&format!("{bank}_{bits}{end}"))));
        singles.into_iter().chain(tuples).collect()
    }

    /// Which primitive an `S_CSELECT` of `dwords` is, if any.
    pub(super) fn select_flags(&self, dwords: u8, args: &[Arg]) -> InstFlags {
        match args {
            [Arg::Virtual(..), Arg::Virtual(..), Arg::Virtual(..), ..] => InstFlags::SELECT,
            [Arg::Virtual(..), Arg::Immediate(-1), Arg::Immediate(0), ..]
                if u32::from(dwords) * 32 == self.wave_size() =>
            {
                InstFlags::CONDITION_MASK
            }
            _ => InstFlags::empty(),
        }
    }
}

/// The explicit operands of `primitive` in LLVM's order: immediates, and `None` for each register.
pub fn explicit_operands(primitive: Primitive) -> &'static [Option<i64>] {
    match primitive {
        Primitive::Copy => &[None, None],
        Primitive::Select => &[None, None, None],
        Primitive::ConditionMask => &[None, Some(-1), Some(0)],
        Primitive::ThreadSelect => &[None, Some(0), None, Some(0), None, None],
    }
}

fn class(name: &str) -> RegClass {
    Class::named(name).expect("the tables have the general classes").reg_class()
}

/// Which primitive a `V_CNDMASK_B32_e64` is, if any.
pub(super) fn thread_select_flags(args: &[Arg]) -> InstFlags {
    use Arg::{Immediate, Virtual};
    match args {
        [Virtual(..), Immediate(0), Virtual(..), Immediate(0), Virtual(..), Virtual(..), ..] => {
            InstFlags::THREAD_SELECT
        }
        _ => InstFlags::empty(),
    }
}

/// How `block` branches on `$scc`, given that a conditional branch at its end names `taken`.
pub(super) fn branch(function: &Function, block: Block, taken: Block) -> Option<Branch> {
    let other = match *function.successors(block) {
        [a, b] if a == taken => b,
        [a, b] if b == taken => a,
        _ => return None,
    };
    let name = |inst| Opcode::from_tag(function.tag(inst)).name();
    let insts = function.insts(block).iter().copied();
    let mut terminators = insts.filter(|&inst| function.is(inst, InstFlags::TERMINATOR));
    let first = terminators.next()?;
    let is_undefined = function.phys_operands(first).iter().any(|flag| !flag.flags.is_read());
    if is_undefined || terminators.any(|inst| name(inst) != "S_BRANCH") {
        return None;
    }
    match name(first) {
        "S_CBRANCH_SCC1" => Some(Branch { if_set: taken, if_clear: other }),
        "S_CBRANCH_SCC0" => Some(Branch { if_set: other, if_clear: taken }),
        _ => None,
    }
}
