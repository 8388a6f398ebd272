//! What the scheduler knows of an instruction besides its operands.

use crate::{Access, Fence, Timing};

bitflags::bitflags! {
    /// Facts that limit where an instruction may go.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
    pub struct InstFlags: u32 {
        /// It never moves, and nothing moves across it.
        const BOUNDARY = 1;
        /// It only serves a debugger, and follows the instruction before it.
        const DEBUG = 1 << 1;
        /// It emits no code.
        const META = 1 << 2;
        /// It keeps its order with other barriers, memory accesses and instructions that may trap.
        const BARRIER = 1 << 3;
        /// It may raise a floating-point exception.
        const MAY_TRAP = 1 << 4;
        /// It has one result that depends on its inputs alone, so it may be computed again elsewhere.
        /// The builder takes this flag from an instruction that has any other effect.
        const PURE = 1 << 5;
        /// It acts only for the threads that the execution mask has switched on.
        const MASKED = 1 << 6;
        /// It may read the registers of other threads, even of those switched off.
        const CROSS_LANE = 1 << 7;
        /// It switches threads off, and none on. Also a boundary.
        const NARROWS_MASK = 1 << 8;
        /// It may switch threads on. Also a boundary.
        const WIDENS_MASK = 1 << 9;
        /// It copies its one input, and vanishes if both sides get the same register.
        const COPY = 1 << 10;
        /// It calls a function. Also a boundary.
        const CALL = 1 << 11;
        /// It ends its block, alone or with others. Also a boundary.
        const TERMINATOR = 1 << 12;
        /// Several instructions that move as one.
        const BUNDLE = 1 << 13;
        /// The front end does not know it. Also a boundary.
        const UNKNOWN = 1 << 14;
        /// A load that may be part of a vector memory clause.
        const VECTOR_CLAUSE = 1 << 15;
        /// A load that may be part of a scalar memory clause.
        const SCALAR_CLAUSE = 1 << 16;
        /// It names a stack slot.
        const FRAME_INDEX = 1 << 17;
        /// It may issue together with another that has this flag, if their inputs' numbers differ
        /// modulo four and their results' modulo two.
        const PAIRS = 1 << 18;
        /// Its result keeps the execution mask for a later [`RESTORES_MASK`](Self::RESTORES_MASK).
        const SAVES_MASK = 1 << 19;
        /// It switches on the threads that its one virtual input names, and no others. Goes with
        /// `WIDENS_MASK`.
        const RESTORES_MASK = 1 << 20;
        /// A later pass may run it for more threads than the mask now shows.
        const WHOLE_WAVE = 1 << 21;
        /// It waits for the other waves of its work-group.
        const JOINS_WAVES = 1 << 22;
        /// It keeps its order with others that have this flag, as the members of a pipeline do.
        const SEQUENCED = 1 << 24;
        /// Where it has already run on the same inputs, it may run again: it gives the same results
        /// and has no effect. Unlike a `PURE` one, which has this flag too, it may have several
        /// results, tied operands and physical flags, or load what nothing writes. A scalar result
        /// of a `MASKED` one depends on the mask.
        const REPEATABLE = 1 << 26;
        /// A repeatable load of adjacent dwords, which has a [`Form::Slice`](crate::Form::Slice).
        const SLICEABLE = 1 << 27;
        /// A multiply that has a [`Form::Accumulating`](crate::Form::Accumulating).
        const REBANKABLE = 1 << 28;
        /// It is a [`Primitive::Select`](crate::Primitive::Select).
        const SELECT = 1 << 29;
        /// It is a [`Primitive::ConditionMask`](crate::Primitive::ConditionMask).
        const CONDITION_MASK = 1 << 30;
        /// It is a [`Primitive::ThreadSelect`](crate::Primitive::ThreadSelect).
        const THREAD_SELECT = 1 << 31;
    }
}

bitflags::bitflags! {
    /// The kinds by which an author's [`Hint`] names instructions. An instruction has every kind
    /// that fits it, general and special: a local load is `LOCAL | LOCAL_READ`.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
    pub struct Kinds: u16 {
        /// Any arithmetic.
        const ALU = 1;
        /// Vector arithmetic other than matrix and transcendental work.
        const VECTOR = 1 << 1;
        /// Scalar arithmetic.
        const SCALAR = 1 << 2;
        /// Matrix multiplies.
        const MATRIX = 1 << 3;
        /// Vector memory.
        const MEMORY = 1 << 4;
        /// Vector memory reads.
        const MEMORY_READ = 1 << 5;
        /// Vector memory writes.
        const MEMORY_WRITE = 1 << 6;
        /// Local memory.
        const LOCAL = 1 << 7;
        /// Local memory reads.
        const LOCAL_READ = 1 << 8;
        /// Local memory writes.
        const LOCAL_WRITE = 1 << 9;
        /// Transcendental functions.
        const TRANSCENDENTAL = 1 << 10;
    }
}

/// A wish of the kernel's author, carried by an instruction that emits no code.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Hint {
    /// Instructions with any of these kinds stay on their side.
    Hold(Kinds),
    /// One stage of a pipeline. Stages of one pipeline run in program order, where dependences allow.
    Group {
        /// What belongs to the stage.
        kinds: Kinds,
        /// The most instructions that it takes. Those above it come first.
        size: u32,
        /// The pipeline that it is part of.
        pipeline: u32,
    },
    /// Interleave the region's matrix work with work of these kinds.
    Interleave(Kinds),
}

/// What a schedule asks of the passes after it, at one point.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Pin {
    /// A scheduler after allocation moves nothing across it.
    Order,
    /// All loads from vector memory have arrived here.
    Loads,
}

impl Pin {
    /// Every kind.
    pub const ALL: [Self; 2] = [Self::Order, Self::Loads];
}

/// An instruction without its operands, as a front end describes it.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct InstDesc {
    /// Where it may go.
    pub flags: InstFlags,
    /// How hints name it.
    pub kinds: Kinds,
    /// What it costs.
    pub timing: Timing,
    /// The memory that it reaches, unless it is a barrier.
    pub access: Option<Access>,
    /// For a barrier that only orders memory, which. The builder makes it a barrier.
    pub fence: Option<Fence>,
    /// The wish that it carries.
    pub hint: Option<Hint>,
    /// The front end's own number for it, such as an opcode.
    pub tag: u32,
}
