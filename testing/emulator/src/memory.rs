//! Global memory, LDS and scratch, with their bounds.

use std::ops::Range;

use anyhow::{Context, Result};

/// Each buffer has a range of addresses of this many bits to itself.
const BUFFER_BITS: u32 = 36;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Space {
    Global,
    Lds,
    /// The stacks of a work-group's threads, one after another.
    Scratch,
}

/// Global memory. Each buffer lies across a multiple of 4 GiB, so that a lost carry shows.
pub struct Buffers(Vec<Vec<u8>>);

impl Buffers {
    pub fn new(buffers: &[Vec<u32>]) -> Self {
        let bytes = |words: &Vec<u32>| words.iter().flat_map(|word| word.to_le_bytes()).collect();
        Self(buffers.iter().map(bytes).collect())
    }

    pub fn add(&mut self, bytes: Vec<u8>) -> usize {
        self.0.push(bytes);
        self.0.len() - 1
    }

    pub fn address(&self, buffer: usize) -> u64 {
        let middle = (2 * buffer as u64 + 1) << (BUFFER_BITS - 1);
        middle - (self.0[buffer].len() as u64 / 2).next_multiple_of(16)
    }

    pub fn words(&self, buffer: usize) -> Vec<u32> {
        self.0[buffer].as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
    }
}

/// What one work-group can reach.
pub struct Memory<'b> {
    pub buffers: &'b mut Buffers,
    pub lds: Vec<u8>,
    pub scratch: Vec<u8>,
}

impl Memory<'_> {
    pub fn bytes(&mut self, space: Space, address: u64, count: usize) -> Result<&mut [u8]> {
        let (bytes, start) = match space {
            Space::Lds => (&mut self.lds, 0),
            Space::Scratch => (&mut self.scratch, 0),
            Space::Global => {
                let buffer = ((address >> BUFFER_BITS) as usize).min(self.buffers.0.len() - 1);
                let start = self.buffers.address(buffer);
                (&mut self.buffers.0[buffer], start)
            }
        };
        let range = within(address.wrapping_sub(start), count, bytes.len(), space)?;
        Ok(&mut bytes[range])
    }
}

/// `count` bytes from `offset` on, if memory of `size` bytes has them.
pub fn within(offset: u64, count: usize, size: usize, space: Space) -> Result<Range<usize>> {
    let start = offset as usize;
    let end = start.checked_add(count).filter(|&end| end <= size).with_context(|| {
        format!("out of bounds: {count} bytes at {} of {size} ({space:?})", offset as i64)
    })?;
    Ok(start..end)
}
