//! The instructions: how each is written, and what it does.

mod access;
mod compare;
mod cross_lane;
mod jump;
mod operand;
mod scalar;
mod syntax;
mod vector;

use anyhow::{Context, Result, bail};
use rustc_hash::FxHashMap;

pub use access::{Access, Counter, Effect};
pub use operand::{EXEC, Operand, Place};

use crate::descriptor::Descriptor;
use cross_lane::CrossLane;
use jump::Jump;
use scalar::Scalar;
use syntax::Statement;
use vector::Vector;

/// The size that every instruction is given, so that code has addresses.
const INSTRUCTION_BYTES: u64 = 8;

/// These concern only timing, hazards and caches, none of which is modelled.
const WITHOUT_EFFECT: [&str; 8] = [
    "s_nop",
    "v_nop",
    "s_clause",
    "s_delay_alu",
    "s_waitcnt_depctr",
    "s_set_inst_prefetch_distance",
    "s_setprio",
    "buffer_gl0_inv",
];

pub enum Instruction {
    Scalar(Scalar),
    Vector(Vector),
    CrossLane(CrossLane),
    Jump(Jump),
    Access(Access),
    /// The most accesses that may stay in flight on each counter.
    Wait(Vec<(Counter, usize)>),
    Barrier,
    End,
    Nothing,
}

/// The function of an ALU instruction. Narrow inputs are zero-extended, and the result is cut to size.
type Function = fn(u64, u64, u64) -> u64;

/// Decodes the instruction at `index`.
pub struct Decoder<'a> {
    pub descriptor: &'a Descriptor,
    pub labels: &'a FxHashMap<&'a str, usize>,
    pub index: usize,
}

impl Decoder<'_> {
    pub fn decode(&self, line: &str) -> Result<Instruction> {
        let (name, rest) = line.split_once(' ').unwrap_or((line, ""));
        Ok(match (name, rest) {
            _ if WITHOUT_EFFECT.contains(&name) => Instruction::Nothing,
            ("s_sendmsg", "sendmsg(MSG_DEALLOC_VGPRS)") => Instruction::Nothing,
            ("s_barrier", _) => Instruction::Barrier,
            ("s_endpgm", _) => Instruction::End,
            ("s_waitcnt", _) => Instruction::Wait(limits(rest)?),
            ("s_waitcnt_vscnt", _) => {
                let left = rest.strip_prefix("null, ").and_then(operand::integer);
                Instruction::Wait(vec![(Counter::Store, left.context("unknown count")? as usize)])
            }
            _ => match line.split_once(" :: ") {
                Some((x, y)) => {
                    Instruction::Vector(Vector::dual(self.statement(x)?, self.statement(y)?)?)
                }
                None => decode(self.statement(line)?)?,
            },
        })
    }
}

fn decode(mut statement: Statement<'_>) -> Result<Instruction> {
    let instruction = if let Some(jump) = Jump::decode(&statement)? {
        Instruction::Jump(jump)
    } else if let Some(access) = Access::decode(&mut statement)? {
        Instruction::Access(access)
    } else if let Some(cross_lane) = CrossLane::decode(&mut statement)? {
        Instruction::CrossLane(cross_lane)
    } else if statement.name.starts_with("v_") {
        Instruction::Vector(Vector::decode(&mut statement)?)
    } else {
        Instruction::Scalar(Scalar::decode(&statement)?)
    };
    statement.finish()?;
    Ok(instruction)
}

/// Reads `vmcnt(1) lgkmcnt(0)`.
fn limits(text: &str) -> Result<Vec<(Counter, usize)>> {
    let mut limits = Vec::new();
    for limit in text.split(' ') {
        let (name, left) = limit.trim_end_matches(')').split_once('(').context("unknown count")?;
        match (name, left.parse()?) {
            ("vmcnt", left) => limits.push((Counter::Vector, left)),
            // Scalar loads return in any order, so only a wait for all is sure to end one.
            ("lgkmcnt", 0) => limits.extend([(Counter::Lds, 0), (Counter::Scalar, 0)]),
            ("lgkmcnt", left) => limits.push((Counter::Lds, left)),
            ("expcnt", _) => {}
            _ => bail!("unknown counter"),
        }
    }
    Ok(limits)
}

/// The low `bits` of `value`, sign-extended.
fn signed(value: u64, bits: u64) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

/// So many bits of a word from `start` on, sign-extended.
fn signed_field(word: u64, start: u64, bits: u64) -> u64 {
    if bits == 0 { 0 } else { signed((signed(word, 32) >> start) as u64, bits) as u64 }
}

/// A mask of the low `bits`, of which there are fewer than 64.
fn ones(bits: u64) -> u64 {
    (1 << bits) - 1
}
