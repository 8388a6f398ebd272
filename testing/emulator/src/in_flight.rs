//! Memory accesses between their issue and the wait that ends them.
//!
//! An access takes effect only when a wait needs it, or a later access that the hardware keeps in
//! order with it. A load may read earlier, but its registers change only at the wait.

use std::ops::Range;

use anyhow::Result;

use crate::descriptor::Gpu;
use crate::isa::{Access, Counter, Effect};
use crate::memory::{Memory, Space};
use crate::wave::Wave;

pub struct Transfer<'p> {
    pub access: &'p Access,
    pub wave: usize,
    pub exec: u64,
    /// The address of each piece of each active lane.
    pub addresses: Vec<u64>,
    /// The bytes of those pieces: first those to write, and once it is performed those read.
    pub data: Vec<u8>,
    pub is_performed: bool,
}

impl Transfer<'_> {
    fn span(&self) -> Range<u64> {
        let addresses = || self.addresses.iter().copied();
        let end = addresses().max().map_or(0, |last| last + self.access.bytes as u64);
        addresses().min().unwrap_or(0)..end
    }
}

/// The transfers of a work-group, oldest first.
pub struct InFlight<'p> {
    gpu: Gpu,
    transfers: Vec<Transfer<'p>>,
}

impl<'p> InFlight<'p> {
    pub fn new(gpu: Gpu) -> Self {
        Self { gpu, transfers: Vec::new() }
    }

    /// With `at_once`, it reads memory now.
    pub fn issue(
        &mut self,
        transfer: Transfer<'p>,
        at_once: bool,
        memory: &mut Memory<'_>,
    ) -> Result<()> {
        // Checked now, so that the error names the instruction.
        for &address in &transfer.addresses {
            memory.bytes(transfer.access.space, address, transfer.access.bytes)?;
        }
        self.transfers.push(transfer);
        if at_once { self.perform(self.transfers.len() - 1, memory) } else { Ok(()) }
    }

    /// Ends the oldest transfers of `wave` on `counter`, until no more than `left` remain.
    pub fn wait(
        &mut self,
        wave: &mut Wave,
        counter: Counter,
        left: usize,
        memory: &mut Memory<'_>,
    ) -> Result<()> {
        let id = wave.id;
        let counts = |it: &Transfer<'_>| it.wave == id && it.access.counter == counter;
        let count = self.transfers.iter().filter(|it| counts(it)).count();
        for _ in left..count {
            let oldest = self.transfers.iter().position(counts).expect("it was counted");
            self.perform(oldest, memory)?;
            let transfer = self.transfers.remove(oldest);
            transfer.access.deliver(wave, transfer.exec, &transfer.data);
        }
        Ok(())
    }

    /// Performs what is left when all waves have ended.
    pub fn drain(&mut self, memory: &mut Memory<'_>) -> Result<()> {
        (0..self.transfers.len()).try_for_each(|index| self.perform(index, memory))
    }

    fn perform(&mut self, index: usize, memory: &mut Memory<'_>) -> Result<()> {
        if self.transfers[index].is_performed {
            return Ok(());
        }
        for older in 0..index {
            if self.must_precede(&self.transfers[older], &self.transfers[index]) {
                self.perform(older, memory)?;
            }
        }
        let Transfer { access, addresses, data, is_performed, .. } = &mut self.transfers[index];
        *is_performed = true;
        for (&address, piece) in addresses.iter().zip(data.chunks_mut(access.bytes)) {
            let place = memory.bytes(access.space, address, access.bytes)?;
            match access.effect {
                Effect::Load | Effect::Permute => piece.copy_from_slice(place),
                Effect::Store => place.copy_from_slice(piece),
                Effect::Add => {
                    let old = u32::from_le_bytes(place.try_into()?);
                    let sum = old.wrapping_add(u32::from_le_bytes(piece.try_into()?));
                    place.copy_from_slice(&sum.to_le_bytes());
                    piece.copy_from_slice(&old.to_le_bytes());
                }
            }
        }
        Ok(())
    }

    fn must_precede(&self, older: &Transfer<'_>, newer: &Transfer<'_>) -> bool {
        let pair = [older.access, newer.access];
        // On gfx942 a work-group's vector accesses all pass through one cache, in order.
        let shares_queue = older.wave == newer.wave
            || (self.gpu == Gpu::Gfx942 && older.access.space == Space::Global);
        let overlap = |a: Range<u64>, b: Range<u64>| a.start < b.end && b.start < a.end;
        !older.is_performed
            && shares_queue
            && older.access.space == newer.access.space
            && pair.iter().all(|access| access.counter != Counter::Scalar)
            && pair.iter().any(|access| access.effect != Effect::Load)
            && overlap(older.span(), newer.span())
    }
}
