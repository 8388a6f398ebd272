//! Registers and constants.

use super::{ones, signed};

pub const VCC: usize = 106;
pub const M0: usize = 124;
pub const EXEC: usize = 126;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Place {
    Scalar(usize),
    /// A VGPR or an accumulator, by its number in the file that they share.
    Vector(usize),
    Constant(u64),
    /// `off` or `null`, which reads as 0.
    Off,
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub place: Place,
    pub words: usize,
    pub part: Part,
}

impl Operand {
    pub const OFF: Self = Self::new(Place::Off, 1);

    pub const fn new(place: Place, words: usize) -> Self {
        Self { place, words, part: Part::WHOLE }
    }

    /// A bit for each of so many lanes.
    pub fn mask(sgpr: usize, lanes: usize) -> Self {
        Self::new(Place::Scalar(sgpr), lanes / 32)
    }
}

/// The bits of a register that SDWA or a 16-bit name selects.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub shift: u8,
    /// 0 stands for all.
    pub bits: u8,
    pub is_signed: bool,
    /// Whether a write keeps the other bits, rather than clearing them.
    pub preserves: bool,
}

impl Part {
    pub const WHOLE: Self = Self { shift: 0, bits: 0, is_signed: false, preserves: true };
    pub const LOW: Self = Self { bits: 16, ..Self::WHOLE };
    pub const HIGH: Self = Self { shift: 16, ..Self::LOW };

    pub fn extract(self, value: u64) -> u64 {
        match self.bits.into() {
            0 => value,
            bits if self.is_signed => signed(value >> self.shift, bits) as u64 & ones(32),
            bits => (value >> self.shift) & ones(bits),
        }
    }

    pub fn insert(self, old: u32, value: u32) -> u32 {
        if self.bits == 0 {
            return value;
        }
        let mask = (ones(self.bits.into()) << self.shift) as u32;
        (value << self.shift) & mask | if self.preserves { old & !mask } else { 0 }
    }
}

/// A decimal or hexadecimal number.
pub fn integer(text: &str) -> Option<i64> {
    match text.split_once("0x") {
        Some(("", digits)) => u64::from_str_radix(digits, 16).ok().map(|value| value as i64),
        Some(("-", digits)) => i64::from_str_radix(digits, 16).ok().map(|value| -value),
        _ => text.parse().ok(),
    }
}
