//! Splits a line into its name, operands and modifiers.

use anyhow::{Context, Result, ensure};

use super::operand::{EXEC, M0, Operand, Part, Place, VCC, integer};
use super::{Decoder, INSTRUCTION_BYTES, ones};
use crate::descriptor::Gpu;

/// Hints to the caches, which are not modelled.
const CACHE_POLICIES: [&str; 6] = ["glc", "slc", "dlc", "sc0", "sc1", "nt"];
const ENCODINGS: [&str; 4] = ["_dpp", "_sdwa", "_e32", "_e64"];

pub struct Statement<'t> {
    pub gpu: Gpu,
    /// The mnemonic, without its encoding.
    pub name: &'t str,
    pub operands: Vec<Operand>,
    /// Those that decoding has not yet taken, with their values.
    modifiers: Vec<(&'t str, &'t str)>,
}

impl<'t> Statement<'t> {
    /// The operands, of which there must be `N`.
    pub fn exactly<const N: usize>(&self) -> Result<[Operand; N]> {
        self.operands[..].try_into().with_context(|| format!("it should have {N} operands"))
    }

    pub fn take(&mut self, modifier: &str) -> Option<&'t str> {
        let at = self.modifiers.iter().position(|&(name, _)| name == modifier)?;
        Some(self.modifiers.swap_remove(at).1)
    }

    pub fn take_number(&mut self, modifier: &str) -> Result<Option<i64>> {
        self.take(modifier).map(|value| integer(value).context("unknown number")).transpose()
    }

    /// Takes a list such as `op_sel:[0,1]`, as one flag for each source.
    pub fn take_flags(&mut self, modifier: &str, default: bool) -> [bool; 3] {
        let mut flags = [default; 3];
        let digits = self.take(modifier).unwrap_or_default().bytes().filter(u8::is_ascii_digit);
        flags.iter_mut().zip(digits).for_each(|(flag, digit)| *flag = digit == b'1');
        flags
    }

    /// Fails if a modifier was not understood.
    pub fn finish(self) -> Result<()> {
        ensure!(self.modifiers.is_empty(), "unknown modifiers {:?}", self.modifiers);
        Ok(())
    }
}

impl Decoder<'_> {
    pub(super) fn statement<'t>(&self, line: &'t str) -> Result<Statement<'t>> {
        let (name, rest) = line.split_once(' ').unwrap_or((line, ""));
        let name = ENCODINGS.iter().fold(name, |name, end| name.strip_suffix(end).unwrap_or(name));
        // Its constants are as wide as its widest operand.
        let constant_words = if name.contains("64") { 2 } else { 1 };
        let (mut operands, mut words) = (Vec::new(), rest.split_ascii_whitespace());
        for word in words.by_ref() {
            let operand = self.operand(word.trim_end_matches(','), constant_words);
            operands.push(operand.with_context(|| format!("{word} is unknown or not allocated"))?);
            if !word.ends_with(',') {
                break;
            }
        }
        let modifiers = (words.filter(|word| !CACHE_POLICIES.contains(word)))
            .map(|word| word.split_once(':').unwrap_or((word, "")));
        Ok(Statement { gpu: self.descriptor.gpu, name, operands, modifiers: modifiers.collect() })
    }

    fn operand(&self, text: &str, constant_words: usize) -> Option<Operand> {
        let scalar = |first, words| Some(Operand::new(Place::Scalar(first), words));
        match text {
            "off" | "null" => return Some(Operand::OFF),
            "vcc" => return scalar(VCC, 2),
            "vcc_lo" => return scalar(VCC, 1),
            "vcc_hi" => return scalar(VCC + 1, 1),
            "exec" => return scalar(EXEC, 2),
            "exec_lo" => return scalar(EXEC, 1),
            "exec_hi" => return scalar(EXEC + 1, 1),
            "m0" => return scalar(M0, 1),
            _ => {}
        }
        let signed = Part { is_signed: true, ..Part::WHOLE };
        let parts = [("sext(", ")", signed), ("", ".l", Part::LOW), ("", ".h", Part::HIGH)];
        for (start, end, part) in parts {
            if let Some(inner) = text.strip_prefix(start).and_then(|text| text.strip_suffix(end)) {
                return Some(Operand { part, ..self.operand(inner, constant_words)? });
            }
        }
        self.register(text)
            .or_else(|| Some(Operand::new(Place::Constant(self.constant(text)?), constant_words)))
    }

    fn register(&self, text: &str) -> Option<Operand> {
        let (file, numbers) = text.split_at_checked(1)?;
        let numbers = numbers.trim_matches(['[', ']']);
        let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
        let (first, last): (usize, usize) = (first.parse().ok()?, last.parse().ok()?);
        let (accumulators, vgprs) = (self.descriptor.accumulators, self.descriptor.vgprs);
        let (place, count) = match file {
            "s" => (Place::Scalar(first), VCC),
            "v" => (Place::Vector(first), accumulators),
            "a" => (Place::Vector(accumulators + first), vgprs - accumulators),
            _ => return None,
        };
        (first <= last && last < count).then(|| Operand::new(place, last - first + 1))
    }

    /// A number, the address of a label, or half of the distance to a function.
    fn constant(&self, text: &str) -> Option<u64> {
        let address = |label| self.labels.get(label).map(|&at| at as u64 * INSTRUCTION_BYTES);
        if let Some((function, relocation)) = text.split_once("@rel32@") {
            let (half, addend) = relocation.split_once('+')?;
            let literal = self.index as u64 * INSTRUCTION_BYTES + 4;
            let distance = (address(function)? + addend.parse::<u64>().ok()?).wrapping_sub(literal);
            return Some(if half == "hi" { distance >> 32 } else { distance & ones(32) });
        }
        let float = || text.parse::<f32>().ok().map(|float| float.to_bits().into());
        integer(text).map(|value| value as u64).or_else(|| address(text)).or_else(float)
    }
}
