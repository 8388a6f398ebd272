//! The vector ALU, where each lane works on its own values.

use std::array;

use anyhow::{Context, Result, bail, ensure};

use super::compare::Comparison;
use super::operand::{EXEC, Operand, Part, VCC};
use super::{Function, Statement, ones, signed, signed_field};
use crate::wave::{Lanes, Wave, active};

/// One operation, or the two of a VOPD pair, which both read before either writes.
pub struct Vector(Operation, Option<Box<Operation>>);

struct Operation {
    kind: Kind,
    result: Operand,
    /// Gets one bit from each lane: a carry, or the result of a comparison.
    flags: Operand,
    sources: [Operand; 3],
    /// Whether the third source has one bit for each lane.
    reads_mask: bool,
    row_shift: Option<RowShift>,
}

#[derive(Clone, Copy)]
enum Kind {
    Plain(Function),
    /// Its flag is whether the exact result is outside the range of an unsigned word.
    Carry(Function),
    /// `a * b + c` in 64 bits, with its carry.
    MultiplyAdd,
    Compare(Comparison),
    /// Counts the bits of a mask, which starts at this lane, that are below the own lane.
    CountBelow(usize),
    /// Makes a low and a high word, each from the chosen word of each source.
    Packed([Function; 2], [[bool; 3]; 2]),
}

/// The DPP control that takes the first source from a lower lane in the row of 16.
#[derive(Clone, Copy)]
struct RowShift {
    by: usize,
    /// Whether a lane with no such source reads 0, rather than doing nothing.
    fills: bool,
}

impl Vector {
    pub(super) fn decode(statement: &mut Statement<'_>) -> Result<Self> {
        Ok(Self(Operation::decode(statement)?, None))
    }

    pub(super) fn dual(mut x: Statement<'_>, mut y: Statement<'_>) -> Result<Self> {
        let pair = Self(Operation::decode(&mut x)?, Some(Operation::decode(&mut y)?.into()));
        x.finish().and(y.finish()).map(|()| pair)
    }

    pub fn execute(&self, wave: &mut Wave) {
        let first = self.0.compute(wave);
        if let Some(second) = &self.1 {
            second.commit(&second.compute(wave), wave);
        }
        self.0.commit(&first, wave);
    }
}

struct Outcome {
    values: Lanes,
    flags: u64,
    written: u64,
}

impl Operation {
    fn decode(statement: &mut Statement<'_>) -> Result<Self> {
        let name = statement.name.trim_start_matches("v_").trim_start_matches("dual_");
        let mask = |sgpr| Operand::mask(sgpr, statement.gpu.lanes());
        let mut operands = statement.operands.clone();
        if name.starts_with("cmpx_") && operands.len() == 2 {
            operands.insert(0, mask(EXEC));
        } else if name.starts_with("cmpx_") {
            bail!("unknown instruction");
        } else if name == "cndmask_b32" && operands.len() == 3 {
            operands.push(mask(VCC));
        } else if name == "fmac_f32" {
            operands.extend(operands.first().copied());
        }

        let kind = kind(name, statement).context("unknown instruction")?;
        let mut operands = operands.into_iter();
        let mut next_if = |has| if has { operands.next() } else { None }.unwrap_or(Operand::OFF);
        let mut result = next_if(!matches!(kind, Kind::Compare(_)));
        let flags = next_if(matches!(kind, Kind::Compare(_) | Kind::Carry(_) | Kind::MultiplyAdd));
        let mut sources = [true; 3].map(next_if);
        ensure!(operands.next().is_none(), "it has too many operands");

        let [a, b, _] = &mut sources;
        for (modifier, operand) in [("dst_sel", &mut result), ("src0_sel", a), ("src1_sel", b)] {
            if let Some(selection) = statement.take(modifier) {
                operand.part = select(selection, operand.part).context("unknown selection")?;
            }
        }
        match statement.take("dst_unused") {
            Some("UNUSED_PAD") => result.part.preserves = false,
            Some("UNUSED_PRESERVE") | None => {}
            Some(other) => bail!("{other} is unknown"),
        }
        let reads_mask = name.starts_with("cndmask") || matches!(kind, Kind::Carry(_));
        Ok(Self { kind, result, flags, sources, reads_mask, row_shift: row_shift(statement)? })
    }

    fn compute(&self, wave: &Wave) -> Outcome {
        let [mut a, b, mut c] = self.sources.map(|source| wave.vector(source));
        if self.reads_mask {
            c = array::from_fn(|lane| (c[0] >> lane) & 1);
        }
        let mut outcome = Outcome { values: [0; 64], flags: 0, written: wave.exec() };
        if let Some(RowShift { by, fills }) = self.row_shift {
            let has_source = |lane: usize| lane % 16 >= by && (wave.exec() >> (lane - by)) & 1 == 1;
            a = array::from_fn(|lane| if has_source(lane) { a[lane - by] } else { 0 });
            let idle = active(wave.exec()).filter(|&lane| !fills && !has_source(lane));
            idle.for_each(|lane| outcome.written ^= 1 << lane);
        }
        for lane in active(outcome.written) {
            let (value, flag) = self.lane(lane, [a[lane], b[lane], c[lane]]);
            outcome.values[lane] = value;
            outcome.flags |= u64::from(flag) << lane;
        }
        outcome
    }

    fn lane(&self, lane: usize, inputs @ [a, b, c]: [u64; 3]) -> (u64, bool) {
        match self.kind {
            Kind::Plain(function) => (function(a, b, c), false),
            Kind::Carry(function) => (function(a, b, c), function(a, b, c) >> 32 != 0),
            Kind::MultiplyAdd => ((a & ones(32)) * (b & ones(32))).overflowing_add(c),
            Kind::Compare(comparison) => (0, comparison.holds(a, b)),
            Kind::CountBelow(first) => {
                (u64::from(((a << first) & ones(lane as u64)).count_ones()) + b, false)
            }
            Kind::Packed(functions, are_high) => {
                let [low, high] = [0, 1].map(|half| {
                    let word = |at: usize| inputs[at] >> (32 * u8::from(are_high[half][at]));
                    functions[half](word(0), word(1), word(2)) & ones(32)
                });
                (low | high << 32, false)
            }
        }
    }

    fn commit(&self, outcome: &Outcome, wave: &mut Wave) {
        wave.set_vector(self.result, outcome.written, &outcome.values);
        wave.set_scalar(self.flags, outcome.flags);
    }
}

/// Narrows `part` by an SDWA selection such as `BYTE_2`.
fn select(selection: &str, part: Part) -> Option<Part> {
    let (bits, index): (u8, u8) = match selection.split_once('_') {
        Some(("BYTE", index)) => (8, index.parse().ok()?),
        Some(("WORD", index)) => (16, index.parse().ok()?),
        _ => return (selection == "DWORD").then_some(part),
    };
    Some(Part { shift: bits * index, bits, ..part })
}

fn row_shift(statement: &mut Statement<'_>) -> Result<Option<RowShift>> {
    let Some(by) = statement.take_number("row_shr")? else { return Ok(None) };
    for mask in ["row_mask", "bank_mask"] {
        ensure!(statement.take_number(mask)? == Some(15), "a partial {mask} is not emulated");
    }
    Ok(Some(RowShift { by: by as usize, fills: statement.take("bound_ctrl").is_some() }))
}

fn kind(name: &str, statement: &mut Statement<'_>) -> Option<Kind> {
    if let Some(name) = name.strip_prefix("pk_") {
        let low = statement.take_flags("op_sel", false);
        return Some(match name {
            "mov_b32" => Kind::Packed([|a, _, _| a, |_, b, _| b], [low; 2]),
            "add_f32" | "mul_f32" | "fma_f32" => {
                Kind::Packed([function(name)?; 2], [low, statement.take_flags("op_sel_hi", true)])
            }
            _ => return None,
        });
    }
    Some(match name {
        "add_co_u32" | "addc_co_u32" | "add_co_ci_u32" => Kind::Carry(|a, b, c| a + b + c),
        "sub_co_u32" | "subb_co_u32" | "sub_co_ci_u32" => {
            Kind::Carry(|a, b, c| a.wrapping_sub(b + c))
        }
        "subrev_co_u32" | "subbrev_co_u32" | "subrev_co_ci_u32" => {
            Kind::Carry(|a, b, c| b.wrapping_sub(a + c))
        }
        "mad_u64_u32" => Kind::MultiplyAdd,
        "mbcnt_lo_u32_b32" => Kind::CountBelow(0),
        "mbcnt_hi_u32_b32" => Kind::CountBelow(32),
        _ => match name.split_once('_')? {
            ("cmp" | "cmpx", comparison) => Kind::Compare(Comparison::named(comparison)?),
            _ => Kind::Plain(function(name)?),
        },
    })
}

fn function(name: &str) -> Option<Function> {
    fn float(bits: u64) -> f32 {
        f32::from_bits(bits as u32)
    }
    fn bits(float: f32) -> u64 {
        float.to_bits().into()
    }
    Some(match name {
        "mov_b16" | "mov_b32" | "mov_b64" => |a, _, _| a,
        "accvgpr_read_b32" | "accvgpr_write_b32" | "accvgpr_mov_b32" => |a, _, _| a,
        "cndmask_b16" | "cndmask_b32" => |a, b, mask| if mask == 1 { b } else { a },

        "add_u32" | "add_nc_u32" | "add3_u32" => |a, b, c| a + b + c,
        "sub_u32" | "sub_nc_u32" => |a, b, _| a.wrapping_sub(b),
        "subrev_u32" | "subrev_nc_u32" => |a, b, _| b.wrapping_sub(a),
        "add_u16" | "add_nc_u16" => |a, b, _| (a + b) & ones(16),
        "sub_u16" | "sub_nc_u16" => |a, b, _| a.wrapping_sub(b) & ones(16),
        "mul_lo_u16" | "mad_u16" | "mad_legacy_u16" => |a, b, c| (a * b + c) & ones(16),
        "xad_u32" => |a, b, c| (a ^ b) + c,
        "lshl_add_u32" => |a, b, c| (a << (b % 32)) + c,
        "lshl_add_u64" => |a, b, c| (a << (b % 8)).wrapping_add(c),
        "add_lshl_u32" => |a, b, c| (a + b) << (c % 32),
        "mul_lo_u32" => |a, b, _| a * b,
        "mul_hi_u32" => |a, b, _| (a * b) >> 32,
        "mul_u32_u24" | "mad_u32_u24" => |a, b, c| (a & ones(24)) * (b & ones(24)) + c,
        "mul_hi_u32_u24" => |a, b, _| ((a & ones(24)) * (b & ones(24))) >> 32,
        "mul_i32_i24" | "mad_i32_i24" => {
            |a, b, c| (signed(a, 24) * signed(b, 24) + c as i64) as u64
        }
        "min_u32" => |a, b, _| a.min(b),
        "min3_u32" => |a, b, c| a.min(b).min(c),
        "max_i32" => |a, b, _| signed(a, 32).max(signed(b, 32)) as u64,
        "max3_i32" => |a, b, c| signed(a, 32).max(signed(b, 32)).max(signed(c, 32)) as u64,

        "not_b32" => |a, _, _| !a,
        "and_b16" | "and_b32" => |a, b, _| a & b,
        "or_b16" | "or_b32" | "or3_b32" => |a, b, c| a | b | c,
        "xor_b16" | "xor_b32" | "xor3_b32" => |a, b, c| a ^ b ^ c,
        "xnor_b32" => |a, b, _| !(a ^ b),
        "and_or_b32" => |a, b, c| a & b | c,
        "bfi_b32" => |a, b, c| a & b | !a & c,
        "bfrev_b32" => |a, _, _| (a as u32).reverse_bits().into(),
        "bcnt_u32_b32" => |a, b, _| u64::from(a.count_ones()) + b,
        "bfe_u32" => |a, b, c| (a >> (b % 32)) & ones(c % 32),
        "bfe_i32" => |a, b, c| signed_field(a, b % 32, c % 32),
        "alignbit_b32" => |a, b, c| (a << 32 | b) >> (c % 32),
        "lshl_or_b32" => |a, b, c| a << (b % 32) | c,
        "lshlrev_b16" => |a, b, _| (b << (a % 16)) & ones(16),
        "lshrrev_b16" => |a, b, _| (b & ones(16)) >> (a % 16),
        "lshlrev_b32" => |a, b, _| b << (a % 32),
        "lshlrev_b64" => |a, b, _| b << (a % 64),
        "lshrrev_b32" => |a, b, _| b >> (a % 32),
        "lshrrev_b64" => |a, b, _| b >> (a % 64),
        "ashrrev_i32" => |a, b, _| (signed(b, 32) >> (a % 32)) as u64,

        "cvt_f32_u32" => |a, _, _| bits(a as f32),
        "cvt_f32_i32" => |a, _, _| bits(a as i32 as f32),
        "cvt_f32_ubyte0" => |a, _, _| bits((a as u8).into()),
        "cvt_f32_ubyte1" => |a, _, _| bits(((a >> 8) as u8).into()),
        "cvt_f32_ubyte2" => |a, _, _| bits(((a >> 16) as u8).into()),
        "cvt_f32_ubyte3" => |a, _, _| bits(((a >> 24) as u8).into()),
        "add_f32" => |a, b, _| bits(float(a) + float(b)),
        "mul_f32" => |a, b, _| bits(float(a) * float(b)),
        "fma_f32" | "fmac_f32" | "fmaak_f32" | "fmamk_f32" => {
            |a, b, c| bits(float(a).mul_add(float(b), float(c)))
        }
        _ => return None,
    })
}
