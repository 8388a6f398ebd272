//! Instructions that move values between lanes or registers, and the matrix instructions.

use anyhow::{Result, ensure};

use super::{Operand, Statement};
use crate::wave::{Wave, active};

pub enum CrossLane {
    ReadFirst([Operand; 2]),
    Read([Operand; 3]),
    Write([Operand; 3]),
    Swap([Operand; 2]),
    Matrix(Layout, [Operand; 4]),
}

/// Where the elements of `D = A * B + C` are. `A` and `B` hold signed bytes, and `D` is 16 by 16.
#[derive(Clone, Copy)]
pub struct Layout {
    /// The length of a row of `A`.
    depth: usize,
    /// The lane and the byte of `A[i][k]`, and of `B[k][i]`.
    factor: fn(usize, usize) -> (usize, usize),
    /// The lane and the word of `C[i][j]` and `D[i][j]`.
    sum: fn(usize, usize) -> (usize, usize),
}

const MFMA: Layout = Layout {
    depth: 32,
    factor: |i, k| (i + k / 8 * 16, k % 8),
    sum: |i, j| (j + i / 4 * 16, i % 4),
};
const WMMA: Layout =
    Layout { depth: 16, factor: |i, k| (i, k), sum: |i, j| (j + i % 2 * 16, i / 2) };

impl CrossLane {
    pub(super) fn decode(statement: &mut Statement<'_>) -> Result<Option<Self>> {
        Ok(Some(match statement.name {
            "v_readfirstlane_b32" => Self::ReadFirst(statement.exactly()?),
            "v_readlane_b32" => Self::Read(statement.exactly()?),
            "v_writelane_b32" => Self::Write(statement.exactly()?),
            "v_swap_b32" => Self::Swap(statement.exactly()?),
            "v_mfma_i32_16x16x32_i8" => Self::Matrix(MFMA, statement.exactly()?),
            "v_wmma_i32_16x16x16_iu8" => {
                let are_signed = statement.take_flags("neg_lo", false);
                ensure!(are_signed == [true, true, false], "unsigned bytes are not emulated");
                Self::Matrix(WMMA, statement.exactly()?)
            }
            _ => return Ok(None),
        }))
    }

    pub fn execute(&self, wave: &mut Wave) {
        let lane_at = |operand| wave.scalar(operand) as usize % wave.lanes;
        match *self {
            Self::ReadFirst([result, source]) => {
                let lane = active(wave.exec()).next().unwrap_or(0);
                wave.set_scalar(result, wave.lane(source, lane));
            }
            Self::Read([result, source, lane]) => {
                wave.set_scalar(result, wave.lane(source, lane_at(lane)));
            }
            Self::Write([result, source, lane]) => {
                wave.set_lane(result, lane_at(lane), wave.scalar(source));
            }
            Self::Swap([a, b]) => {
                let (old_a, old_b) = (wave.vector(a), wave.vector(b));
                wave.set_vector(a, wave.exec(), &old_b);
                wave.set_vector(b, wave.exec(), &old_a);
            }
            Self::Matrix(layout, operands) => layout.multiply(operands, wave),
        }
    }
}

impl Layout {
    fn multiply(self, [d, a, b, c]: [Operand; 4], wave: &mut Wave) {
        let [a, b] = [a, b].map(|matrix| {
            let element = |index: usize| {
                let (lane, byte) = (self.factor)(index / self.depth, index % self.depth);
                i32::from(wave.word(matrix, byte / 4, lane).to_le_bytes()[byte % 4] as i8)
            };
            (0..16 * self.depth).map(element).collect::<Vec<_>>()
        });
        let mut results = Vec::new();
        for (i, row) in a.chunks(self.depth).enumerate() {
            for (j, column) in b.chunks(self.depth).enumerate() {
                let (lane, word) = (self.sum)(i, j);
                let product = row.iter().zip(column).map(|(a, b)| a * b).sum();
                results.push((word, lane, wave.word(c, word, lane).wrapping_add_signed(product)));
            }
        }
        results.into_iter().for_each(|(word, lane, value)| wave.set_word(d, word, lane, value));
    }
}
