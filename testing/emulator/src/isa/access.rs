//! Loads, stores and atomic additions: what they send to memory, and what they bring back.

use anyhow::{Context, Result, bail, ensure};

use super::operand::{Operand, Part, Place};
use super::{Statement, ones, signed};
use crate::descriptor::Gpu;
use crate::in_flight::Transfer;
use crate::memory::{Space, within};
use crate::wave::{Wave, active};

/// What a wait names to end an access. LDS and scalar accesses share `lgkmcnt`.
#[derive(Clone, Copy, PartialEq)]
pub enum Counter {
    Vector,
    Store,
    Lds,
    Scalar,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Load,
    Store,
    Add,
    /// Reads another lane's value through the LDS unit, and touches no memory.
    Permute,
}

pub struct Access {
    pub space: Space,
    pub effect: Effect,
    pub counter: Counter,
    /// The size of one piece. An LDS access may have two.
    pub bytes: usize,
    is_signed: bool,
    /// Their sum and an offset give the address of a piece.
    address: [Operand; 2],
    /// The offset of each piece, with the data to write there.
    pieces: Vec<(i64, Operand)>,
    result: Operand,
}

impl Access {
    pub(super) fn decode(statement: &mut Statement<'_>) -> Result<Option<Self>> {
        let words: Vec<_> = statement.name.split('_').collect();
        let (space, verb, rest) = match words[..] {
            ["s", verb @ "load", ref rest @ ..] => (Space::Global, verb, rest),
            ["global", "atomic", verb, ref rest @ ..] | ["global", verb, ref rest @ ..] => {
                (Space::Global, verb, rest)
            }
            ["scratch", verb, ref rest @ ..] => (Space::Scratch, verb, rest),
            ["ds", verb, ref rest @ ..] => (Space::Lds, verb, rest),
            _ => return Ok(None),
        };
        let effect = match verb {
            "load" | "read" | "read2" | "read2st64" => Effect::Load,
            "store" | "write" | "write2" | "write2st64" => Effect::Store,
            "add" => Effect::Add,
            "bpermute" => Effect::Permute,
            _ => bail!("unknown instruction"),
        };
        let (mut bytes, mut is_signed, mut half) = (4, false, None);
        let (mut is_pair, mut stride) =
            (verb.contains('2'), if verb.ends_with("64") { 64 } else { 1 });
        for &word in rest {
            match word {
                "rtn" => {}
                "2addr" => is_pair = true,
                "stride64" => stride = 64,
                "d16" => half = Some(Part::LOW),
                "hi" => half = Some(Part::HIGH),
                _ => (bytes, is_signed) = size(word).context("unknown instruction")?,
            }
        }
        ensure!(effect != Effect::Add || bytes == 4, "unknown instruction");
        let offsets = if is_pair {
            let mut offset = |name| anyhow::Ok(statement.take_number(name)?.unwrap_or(0));
            [offset("offset0")?, offset("offset1")?].map(|at| at * stride * bytes as i64).to_vec()
        } else {
            vec![statement.take_number("offset")?.unwrap_or(0)]
        };

        // The operands are the result, an address, the data of each piece, and a scalar address.
        let (has_data, has_base) = (effect != Effect::Load, space != Space::Lds);
        let inputs = 1 + usize::from(has_data) * offsets.len() + usize::from(has_base);
        let has_result = statement.operands.len() > inputs;
        let mut operands = statement.operands.iter().copied();
        let mut next_if = |has| {
            if has { operands.next().context("it has too few operands") } else { Ok(Operand::OFF) }
        };
        let in_half = |operand: Operand| Operand { part: half.unwrap_or(operand.part), ..operand };
        let (result, address) = (in_half(next_if(has_result)?), next_if(true)?);
        let pieces = offsets.into_iter().map(|offset| Ok((offset, in_half(next_if(has_data)?))));
        let pieces = pieces.collect::<Result<_>>()?;
        let address = [address, next_if(has_base)?];

        let counter = match space {
            Space::Lds => Counter::Lds,
            _ if words[0] == "s" => Counter::Scalar,
            _ if !has_result && statement.gpu == Gpu::Gfx1100 => Counter::Store,
            _ => Counter::Vector,
        };
        Ok(Some(Self { space, effect, counter, bytes, is_signed, address, pieces, result }))
    }

    /// Reads the registers. Each thread has `stack` bytes of scratch.
    pub fn issue(&self, wave: &Wave, stack: usize) -> Result<Transfer<'_>> {
        let exec = if self.counter == Counter::Scalar { 1 } else { wave.exec() };
        let (mut addresses, mut data) = (Vec::new(), Vec::new());
        for lane in active(exec) {
            for &(offset, source) in &self.pieces {
                let address = self.address(wave, lane, offset);
                match self.space {
                    _ if self.effect == Effect::Permute => {
                        let from = address as usize / 4 % wave.lanes;
                        let value = wave.word(source, 0, from) * ((exec >> from) & 1) as u32;
                        data.extend(value.to_le_bytes());
                        continue;
                    }
                    Space::Scratch => {
                        let start = within(address, self.bytes, stack, self.space)?.start;
                        addresses.push(((wave.id * wave.lanes + lane) * stack + start) as u64);
                    }
                    Space::Global | Space::Lds => addresses.push(address),
                }
                for word in 0..self.bytes.div_ceil(4) {
                    let value = source.part.extract(wave.word(source, word, lane).into());
                    data.extend(&value.to_le_bytes()[..self.bytes.min(4)]);
                }
            }
        }
        Ok(Transfer { access: self, wave: wave.id, exec, addresses, data, is_performed: false })
    }

    fn address(&self, wave: &Wave, lane: usize, offset: i64) -> u64 {
        let [first, second] = self.address.map(|operand| match operand.place {
            Place::Constant(offset) => offset,
            _ => wave.lane(operand, lane),
        });
        let sum = first.wrapping_add(second).wrapping_add_signed(offset);
        if self.space == Space::Global { sum } else { sum & ones(32) }
    }

    /// Writes what was read to the result's registers, in the lanes that asked for it.
    pub fn deliver(&self, wave: &mut Wave, exec: u64, data: &[u8]) {
        for (lane, bytes) in active(exec).zip(data.chunks(self.bytes * self.pieces.len())) {
            for (word, bytes) in bytes.chunks(4).enumerate() {
                let mut value = bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
                if self.is_signed {
                    value = signed(value, 8 * bytes.len() as u64) as u64;
                }
                wave.set_word(self.result, word, lane, value as u32);
            }
        }
    }
}

/// The bytes of a type such as `dwordx2` or `i16`, and whether it is signed.
fn size(name: &str) -> Option<(usize, bool)> {
    let bytes = match name {
        "byte" | "ubyte" | "sbyte" => 1,
        "short" | "ushort" | "sshort" => 2,
        "dword" => 4,
        _ => match name.strip_prefix("dwordx") {
            Some(words) => 4 * words.parse::<usize>().ok()?,
            None => name.strip_prefix(['b', 'i', 'u'])?.parse::<usize>().ok()? / 8,
        },
    };
    Some((bytes, matches!(name, "sbyte" | "sshort" | "i8" | "i16")))
}
