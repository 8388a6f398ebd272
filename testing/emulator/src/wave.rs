//! The registers of one wave.

use std::array;

use rand::Rng;
use rand_pcg::Pcg64Mcg;

use crate::descriptor::Descriptor;
use crate::isa::{EXEC, Operand, Place};

/// A value of up to 64 bits in each lane.
pub type Lanes = [u64; 64];

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Running,
    AtBarrier,
    Ended,
}

pub struct Wave {
    /// Its number in the work-group.
    pub id: usize,
    pub lanes: usize,
    pub state: State,
    /// The index of the next instruction.
    pub next: usize,
    pub scc: bool,
    /// Numbered as in the encoding, so `vcc` and `exec` are among them.
    pub sgprs: [u32; 128],
    pub vgprs: Vec<[u32; 64]>,
}

impl Wave {
    /// All lanes are active, `v0` holds their thread ids, and the rest is noise.
    pub fn new(id: usize, descriptor: &Descriptor, entry: usize, rng: &mut Pcg64Mcg) -> Self {
        let lanes = descriptor.gpu.lanes();
        let mut wave = Self {
            id,
            lanes,
            state: State::Running,
            next: entry,
            scc: rng.next_u32() & 1 == 1,
            sgprs: array::from_fn(|_| rng.next_u32()),
            vgprs: (0..descriptor.vgprs).map(|_| array::from_fn(|_| rng.next_u32())).collect(),
        };
        wave.vgprs[0] = array::from_fn(|lane| (id * lanes + lane) as u32);
        wave.set_exec(u64::MAX);
        wave
    }

    /// The mask that starts at a scalar register.
    pub fn mask(&self, sgpr: usize) -> u64 {
        self.scalar(Operand::mask(sgpr, self.lanes))
    }

    pub fn exec(&self) -> u64 {
        self.mask(EXEC)
    }

    pub fn set_exec(&mut self, mask: u64) {
        self.set_scalar(Operand::mask(EXEC, self.lanes), mask);
    }

    /// The value of an operand that is the same in all lanes.
    pub fn scalar(&self, operand: Operand) -> u64 {
        self.lane(operand, 0)
    }

    pub fn lane(&self, operand: Operand, lane: usize) -> u64 {
        let high = if operand.words > 1 { self.word(operand, 1, lane) } else { 0 };
        operand.part.extract(u64::from(self.word(operand, 0, lane)) | u64::from(high) << 32)
    }

    /// One word of an operand of any width.
    pub fn word(&self, operand: Operand, word: usize, lane: usize) -> u32 {
        match operand.place {
            Place::Scalar(first) => self.sgprs[first + word],
            Place::Vector(first) => self.vgprs[first + word][lane],
            Place::Constant(value) if word < operand.words => (value >> (32 * word)) as u32,
            Place::Constant(value) => value as u32,
            Place::Off => 0,
        }
    }

    pub fn vector(&self, operand: Operand) -> Lanes {
        match operand.place {
            Place::Vector(at) if operand.words == 1 => {
                self.vgprs[at].map(|word| operand.part.extract(word.into()))
            }
            Place::Vector(_) => array::from_fn(|lane| self.lane(operand, lane)),
            _ => [self.scalar(operand); 64],
        }
    }

    pub fn set_word(&mut self, operand: Operand, word: usize, lane: usize, value: u32) {
        let register = match operand.place {
            Place::Scalar(first) => &mut self.sgprs[first + word],
            Place::Vector(first) => &mut self.vgprs[first + word][lane],
            Place::Constant(_) | Place::Off => return,
        };
        *register = operand.part.insert(*register, value);
    }

    pub fn set_scalar(&mut self, operand: Operand, value: u64) {
        self.set_lane(operand, 0, value);
    }

    pub fn set_lane(&mut self, operand: Operand, lane: usize, value: u64) {
        self.set_word(operand, 0, lane, value as u32);
        if operand.words > 1 {
            self.set_word(operand, 1, lane, (value >> 32) as u32);
        }
    }

    pub fn set_vector(&mut self, operand: Operand, mask: u64, values: &Lanes) {
        active(mask).for_each(|lane| self.set_lane(operand, lane, values[lane]));
    }
}

/// The lanes in `mask`, lowest first.
pub fn active(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lane)
    })
}
