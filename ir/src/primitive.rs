//! The few instructions whose meaning the scheduler knows, and which an edit may therefore add.

use smallvec::{SmallVec, smallvec};

use crate::{
    Bank, Block, Function, Inst, InstDesc, InstFlags, Operand, OperandFlags, PhysOperand, RegClass,
};

/// What an instruction computes. Its first virtual operand is the result.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Primitive {
    /// `[result, source]`, of one size. A scalar result needs a scalar source.
    Copy,
    /// `[result, if_set, if_clear]`: one or two scalar dwords, chosen by the condition flag.
    Select,
    /// `[mask]`: a bit for every thread if the condition flag is set, and else for none.
    ConditionMask,
    /// `[result, if_clear, if_set, mask]`: one dword of [`Bank::Vector`], chosen by the thread's bit.
    ThreadSelect,
}

/// How a machine carries out the [`Primitive`]s.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Primitives {
    /// A copy into one or two scalar dwords. Wider ones take longer in proportion.
    pub scalar_copy: InstDesc,
    /// A copy into one dword of a vector bank. Wider ones take longer in proportion.
    pub vector_copy: InstDesc,
    /// A select of one dword, and one of two.
    pub select: [InstDesc; 2],
    /// What makes a mask of the condition flag.
    pub condition_mask: InstDesc,
    /// A select for each thread.
    pub thread_select: InstDesc,
    /// The physical unit of the condition flag.
    pub condition: u16,
    /// The class of a mask with a bit for each thread.
    pub mask: RegClass,
    /// Classes that every instruction accepts where it takes their bank and size.
    pub classes: Vec<RegClass>,
}

impl Primitives {
    /// The class for a new register of `dwords` in `bank`, if the machine has one.
    pub fn class(&self, bank: Bank, dwords: u32) -> Option<RegClass> {
        self.classes.iter().copied().find(|class| class.bank == bank && class.dwords() == dwords)
    }

    fn describe(&self, primitive: Primitive, bank: Bank, dwords: u16) -> InstDesc {
        let (mut desc, count) = match primitive {
            Primitive::Copy if bank == Bank::Scalar => (self.scalar_copy, dwords.div_ceil(2)),
            Primitive::Copy => (self.vector_copy, dwords),
            Primitive::Select => (self.select[usize::from(dwords) - 1], 1),
            Primitive::ConditionMask => (self.condition_mask, 1),
            Primitive::ThreadSelect => (self.thread_select, 1),
        };
        let further = desc.timing.issue * (count - 1);
        desc.timing.issue += further;
        desc.timing.latency += further;
        desc.timing.busy *= count;
        desc.flags |= primitive.flag();
        desc
    }
}

impl Primitive {
    const ALL: [Self; 4] = [Self::Copy, Self::Select, Self::ConditionMask, Self::ThreadSelect];

    const fn flag(self) -> InstFlags {
        match self {
            Self::Copy => InstFlags::COPY,
            Self::Select => InstFlags::SELECT,
            Self::ConditionMask => InstFlags::CONDITION_MASK,
            Self::ThreadSelect => InstFlags::THREAD_SELECT,
        }
    }

    const fn operand_count(self) -> usize {
        match self {
            Self::ConditionMask => 1,
            Self::Copy => 2,
            Self::Select => 3,
            Self::ThreadSelect => 4,
        }
    }

    const fn reads_condition(self) -> bool {
        matches!(self, Self::Select | Self::ConditionMask)
    }
}

/// Where the condition flag sends control at the end of a block.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Branch {
    /// The successor if the flag is set when the block's first terminator is reached.
    pub if_set: Block,
    /// The other successor.
    pub if_clear: Block,
}

impl Function {
    /// What `inst` computes, if it is a primitive on virtual registers alone. The input may have
    /// such instructions too.
    pub fn primitive(&self, inst: Inst) -> Option<Primitive> {
        Primitive::ALL.into_iter().find(|primitive| {
            self.is(inst, primitive.flag())
                && !self.is(inst, InstFlags::BUNDLE | InstFlags::IMMOVABLE)
                && self.operands(inst).len() == primitive.operand_count()
                && self.phys_operands(inst).len() == usize::from(primitive.reads_condition())
        })
    }

    /// Whether `inst` is the machine's own copy, which takes registers of any vector bank. Other
    /// instructions that copy may be bound to the banks that they name.
    pub fn is_plain_copy(&self, inst: Inst) -> bool {
        let own = self.machine().primitives.as_ref().map(|primitives| primitives.vector_copy.tag);
        self.primitive(inst) == Some(Primitive::Copy) && own == Some(self.tag(inst))
    }

    /// A new instruction, in no block yet.
    pub(crate) fn add_primitive(&mut self, primitive: Primitive, operands: &[Operand]) -> Inst {
        assert_eq!(operands.len(), primitive.operand_count(), "the operands of {primitive:?}");
        let primitives = self.machine().primitives.as_ref().expect("a machine with primitives");
        let mut operands: SmallVec<[Operand; 4]> = operands.into();
        for (index, operand) in operands.iter_mut().enumerate() {
            let whole = self.class(operand.reg).lanes;
            operand.lanes &= whole;
            operand.tag = index as u16;
            operand.flags.set(OperandFlags::DEF, index == 0);
            operand.flags.set(OperandFlags::PARTIAL, operand.lanes != whole);
        }
        let (bank, dwords) = (self.class(operands[0].reg).bank, operands[0].lanes.covered());
        let desc = primitives.describe(primitive, bank, dwords as u16);
        let (first, flags, tag) = (primitives.condition, OperandFlags::IMPLICIT, u16::MAX);
        let mut phys: SmallVec<[PhysOperand; 1]> = smallvec![];
        phys.extend(primitive.reads_condition().then_some(PhysOperand {
            first,
            count: 1,
            flags,
            tag,
        }));
        self.add_inst(&desc, &operands, &phys)
    }
}
