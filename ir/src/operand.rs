//! Register classes, and the ways in which an instruction names a register.

use std::ops::Range;

use crate::{Lanes, Reg};

/// Where a register lives.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Bank {
    /// One value for the whole wave: SGPRs.
    Scalar,
    /// One value for each thread: VGPRs.
    Vector,
    /// The matrix unit's vector registers: AGPRs.
    Accumulator,
    /// Either vector bank, as the allocator likes.
    Either,
}

/// The shape of a virtual register.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct RegClass {
    /// The lanes of the whole register.
    pub lanes: Lanes,
    /// Where it lives.
    pub bank: Bank,
    /// What it adds to the tuple weight while any lane is live. Zero for one-dword classes.
    pub weight: u8,
    /// Its first physical register is a multiple of this.
    pub align: u8,
    /// The allocator places classes of higher priority first.
    pub priority: u8,
    /// The front end's own number for the class.
    pub tag: u16,
}

impl RegClass {
    /// An unaligned class of 1 to 32 dwords. Wider classes are allocated first.
    pub const fn new(bank: Bank, dwords: u8) -> Self {
        Self {
            lanes: Lanes::dwords(0, dwords as u32),
            bank,
            weight: if dwords == 1 { 0 } else { dwords },
            align: 1,
            priority: dwords,
            tag: 0,
        }
    }

    /// The size in dwords, rounded up.
    #[inline]
    pub const fn dwords(self) -> u32 {
        self.lanes.covered()
    }
}

bitflags::bitflags! {
    /// What an operand does to its register. Without `DEF` it is a read.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
    pub struct OperandFlags: u16 {
        /// It writes.
        const DEF = 1;
        /// A read that does not care for the value, or a partial write that cuts off all other lanes.
        const UNDEF = 1 << 1;
        /// A write that nothing reads.
        const DEAD = 1 << 2;
        /// The last read.
        const KILLED = 1 << 3;
        /// A write that happens before the instruction has read its inputs.
        const EARLY_CLOBBER = 1 << 4;
        /// It must share its register with another operand.
        const TIED = 1 << 5;
        /// It names a sub-register.
        const PARTIAL = 1 << 6;
        /// A read of what an earlier member of the same bundle wrote.
        const INTERNAL = 1 << 7;
        /// It belongs to a bundle's member and not to its header.
        const MEMBER = 1 << 8;
        /// It is not part of the encoding.
        const IMPLICIT = 1 << 9;
        /// It only tells a debugger where a value is.
        const DEBUG = 1 << 10;
        /// A scalar read of which each thread sees only its own bit.
        const PER_THREAD = 1 << 13;
        /// It may name a register of either vector bank.
        const EITHER_BANK = 1 << 14;
        /// The result or addend of a rebankable multiply. Both lie in the bank that its form says.
        const ADDEND_BANK = 1 << 15;
    }
}

impl OperandFlags {
    /// Whether the operand writes.
    #[inline]
    pub const fn is_def(self) -> bool {
        self.contains(Self::DEF)
    }

    /// Whether the operand needs a value from before its instruction.
    #[inline]
    pub const fn is_read(self) -> bool {
        let no_read = Self::DEF.union(Self::UNDEF).union(Self::INTERNAL).union(Self::DEBUG);
        !self.intersects(no_read)
    }
}

/// A mention of a virtual register.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Operand {
    /// The lanes named. The builder cuts them down to those of the register's class.
    pub lanes: Lanes,
    /// The register.
    pub reg: Reg,
    /// What is done to it.
    pub flags: OperandFlags,
    /// The front end's own number for the operand within its instruction.
    pub tag: u16,
}

impl Operand {
    /// A plain read of these lanes of `reg`.
    pub const fn new(reg: Reg, lanes: Lanes) -> Self {
        Self { lanes, reg, flags: OperandFlags::empty(), tag: 0 }
    }

    /// Whether the operand writes.
    #[inline]
    pub const fn is_def(&self) -> bool {
        self.flags.is_def()
    }

    /// Whether the operand needs a value from before its instruction.
    #[inline]
    pub const fn is_read(&self) -> bool {
        self.flags.is_read()
    }

    /// Its lanes, counted from its first dword.
    #[inline]
    pub const fn extent(&self) -> Lanes {
        Lanes(self.lanes.0 >> (2 * self.lanes.span().start))
    }

    /// The lanes whose earlier values end here.
    #[inline]
    pub const fn overwrites(&self) -> Lanes {
        if !self.is_def() {
            Lanes::NONE
        } else if self.flags.contains(OperandFlags::UNDEF) {
            Lanes::ALL
        } else {
            self.lanes
        }
    }
}

/// A mention of physical registers, as a run of units. Registers overlap where they share a unit.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct PhysOperand {
    /// The first unit.
    pub first: u16,
    /// The number of units.
    pub count: u16,
    /// What is done to them.
    pub flags: OperandFlags,
    /// The front end's own number for the operand within its instruction.
    pub tag: u16,
}

impl PhysOperand {
    /// The units named.
    #[inline]
    pub fn units(&self) -> Range<usize> {
        self.first as usize..self.first as usize + self.count as usize
    }
}
