//! The scalar ALU.

use anyhow::{Context, Result, bail};

use super::compare::Comparison;
use super::operand::{EXEC, Operand, Part};
use super::{Function, Statement, ones, signed, signed_field};
use crate::wave::Wave;

pub struct Scalar {
    /// Its third input is `scc`.
    function: Function,
    scc: Scc,
    result: Operand,
    sources: [Operand; 2],
    /// Gets the second source, which is `exec` in the instructions that save it.
    saved: Operand,
}

/// What an instruction leaves in `scc`.
#[derive(Clone, Copy)]
enum Scc {
    Kept,
    NonZero,
    /// Whether the exact result is outside the range of an unsigned word.
    Carry,
    /// The same for a signed word.
    Overflow,
    Compare(Comparison),
}

impl Scalar {
    pub(super) fn decode(statement: &Statement<'_>) -> Result<Self> {
        let name = statement.name.strip_prefix("s_").context("unknown instruction")?;
        let (mut operands, mut saved) = (statement.operands.clone(), Operand::OFF);
        // Each short form is rewritten as the plain instruction that does the same.
        let mut name = name.to_owned();
        if let Some((stem @ ("mov" | "add" | "mul" | "cmp"), kind)) = name.split_once("k_") {
            let [register, mut constant] = statement.exactly()?;
            constant.part = Part { is_signed: kind.ends_with("i32"), ..Part::LOW };
            operands = vec![register; if matches!(stem, "add" | "mul") { 2 } else { 1 }];
            operands.push(constant);
            name = format!("{stem}_{kind}");
        } else if name.contains("_saveexec") {
            let ([result, source], exec) =
                (statement.exactly()?, Operand::mask(EXEC, statement.gpu.lanes()));
            (operands, saved) = (vec![exec, source, exec], result);
            name = name.replace("_saveexec", "");
        } else if name.starts_with("bitset") {
            operands.extend(operands.first().copied());
        }
        if name.contains("cmp") {
            operands.insert(0, Operand::OFF);
        }
        let (result, sources) = match operands[..] {
            [result, a] => (result, [a, Operand::OFF]),
            [result, a, b] => (result, [a, b]),
            _ => bail!("unknown instruction"),
        };
        let (function, scc) = meaning(&name).context("unknown instruction")?;
        Ok(Self { function, scc, result, sources, saved })
    }

    pub fn execute(&self, wave: &mut Wave) {
        let [a, b] = self.sources.map(|source| wave.scalar(source));
        let exact = (self.function)(a, b, wave.scc.into());
        wave.set_scalar(self.saved, b);
        wave.set_scalar(self.result, exact);
        wave.scc = match self.scc {
            Scc::Kept => wave.scc,
            Scc::NonZero if self.result.words == 1 => exact as u32 != 0,
            Scc::NonZero => exact != 0,
            Scc::Carry => exact >> 32 != 0,
            Scc::Overflow => signed(exact, 32) != exact as i64,
            Scc::Compare(comparison) => comparison.holds(a, b),
        };
    }
}

fn field_width(control: u64) -> u64 {
    ((control >> 16) % 128).min(32)
}

fn meaning(name: &str) -> Option<(Function, Scc)> {
    use Scc::{Carry, Compare, Kept, NonZero, Overflow};
    let compare = |name| Comparison::named(name).map(Compare);
    Some(match name {
        "mov_b32" | "mov_i32" | "mov_b64" => (|a, _, _| a, Kept),
        "cselect_b32" | "cselect_b64" => (|a, b, scc| if scc == 1 { a } else { b }, Kept),
        "add_u32" => (|a, b, _| a + b, Carry),
        "addc_u32" => (|a, b, scc| a + b + scc, Carry),
        "sub_u32" => (|a, b, _| a.wrapping_sub(b), Carry),
        "subb_u32" => (|a, b, scc| a.wrapping_sub(b + scc), Carry),
        "add_i32" => (|a, b, _| (signed(a, 32) + signed(b, 32)) as u64, Overflow),
        "sub_i32" => (|a, b, _| (signed(a, 32) - signed(b, 32)) as u64, Overflow),
        "lshl1_add_u32" => (|a, b, _| (a << 1) + b, Carry),
        "lshl2_add_u32" => (|a, b, _| (a << 2) + b, Carry),
        "lshl3_add_u32" => (|a, b, _| (a << 3) + b, Carry),
        "lshl4_add_u32" => (|a, b, _| (a << 4) + b, Carry),
        "mul_i32" => (|a, b, _| a * b, Kept),
        "mul_hi_u32" => (|a, b, _| (a * b) >> 32, Kept),
        "min_u32" => (|a, b, _| a.min(b), compare("lt_u32")?),
        "max_i32" => (|a, b, _| signed(a, 32).max(signed(b, 32)) as u64, compare("gt_i32")?),
        "not_b32" | "not_b64" => (|a, _, _| !a, NonZero),
        "and_b32" | "and_b64" => (|a, b, _| a & b, NonZero),
        "or_b32" | "or_b64" => (|a, b, _| a | b, NonZero),
        "xor_b32" | "xor_b64" => (|a, b, _| a ^ b, NonZero),
        "nand_b32" | "nand_b64" => (|a, b, _| !(a & b), NonZero),
        "nor_b32" | "nor_b64" => (|a, b, _| !(a | b), NonZero),
        "xnor_b32" | "xnor_b64" => (|a, b, _| !(a ^ b), NonZero),
        "andn2_b32" | "andn2_b64" | "and_not1_b32" => (|a, b, _| a & !b, NonZero),
        "orn2_b32" | "orn2_b64" | "or_not1_b32" => (|a, b, _| a | !b, NonZero),
        "lshl_b32" => (|a, b, _| a << (b % 32), NonZero),
        "lshl_b64" => (|a, b, _| a << (b % 64), NonZero),
        "lshr_b32" => (|a, b, _| a >> (b % 32), NonZero),
        "lshr_b64" => (|a, b, _| a >> (b % 64), NonZero),
        "ashr_i32" => (|a, b, _| (signed(a, 32) >> (b % 32)) as u64, NonZero),
        "bfe_u32" => (|a, b, _| (a >> (b % 32)) & ones(field_width(b)), NonZero),
        "bfe_i32" => (|a, b, _| signed_field(a, b % 32, field_width(b)), NonZero),
        "sext_i32_i8" => (|a, _, _| signed(a, 8) as u64, Kept),
        "sext_i32_i16" => (|a, _, _| signed(a, 16) as u64, Kept),
        "brev_b32" => (|a, _, _| (a as u32).reverse_bits().into(), Kept),
        "bcnt1_i32_b32" | "bcnt1_i32_b64" => (|a, _, _| a.count_ones().into(), NonZero),
        "bitset0_b32" => (|bit, old, _| old & !(1 << (bit % 32)), Kept),
        "bitset1_b32" => (|bit, old, _| old | 1 << (bit % 32), Kept),
        "bitcmp0_b32" => (|a, b, _| !(a >> (b % 32)) & 1, NonZero),
        "bitcmp1_b32" => (|a, b, _| (a >> (b % 32)) & 1, NonZero),
        _ => (|_, _, _| 0, compare(name.strip_prefix("cmp_")?)?),
    })
}
