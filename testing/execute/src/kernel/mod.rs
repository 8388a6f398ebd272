//! A small structured language for kernels, with its meaning on the host and its LLVM IR.
//!
//! Any statement can be deleted and leave a well-formed kernel, which is what makes shrinking easy:
//! a variable that was never set reads as 0, and one first set in a block ends with that block.

mod expr;
pub mod host;
pub mod llvm;

use std::collections::BTreeMap;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use serde::{Deserialize, Serialize};

pub use expr::{Compare, Expr, Op, Test, Var};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
pub enum Gpu {
    Gfx942,
    Gfx1100,
}

impl Gpu {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gfx942 => "gfx942",
            Self::Gfx1100 => "gfx1100",
        }
    }

    pub fn wave_size(self) -> usize {
        match self {
            Self::Gfx942 => 64,
            Self::Gfx1100 => 32,
        }
    }
}

/// A kernel together with its launch.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct Kernel {
    /// Names the kernel, and fills its buffers.
    pub seed: u64,
    pub gpu: Gpu,
    pub group_size: u32,
    pub groups: u32,
    /// LLVM's function attributes, such as limits on waves and registers.
    pub attributes: BTreeMap<String, String>,
    /// Whether the code asks only for the inputs that it reads, as after LLVM's attributor.
    pub lean_inputs: bool,
    /// How many of the first arguments arrive in registers.
    pub preloaded: usize,
    pub arrays: BTreeMap<ArrayId, Array>,
    /// The values of the 32-bit arguments, which follow the pointers.
    pub scalars: BTreeMap<u16, u32>,
    /// The variables of more than one word, with their widths.
    pub tuples: BTreeMap<Var, usize>,
    pub body: Vec<Stmt>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ArrayId(pub u16);

/// Memory of 32-bit words.
#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
pub enum Array {
    /// A `noalias readonly` buffer.
    Input {
        words: u32,
    },
    /// A `noalias` buffer.
    Output {
        words: u32,
    },
    /// A buffer whose pointer promises nothing.
    Plain {
        words: u32,
    },
    /// A second pointer into a plain buffer.
    Alias {
        of: ArrayId,
        offset: u32,
    },
    Lds {
        words: u32,
    },
    /// LDS that the launch asks for, behind a pointer argument.
    LaunchLds {
        words: u32,
    },
    Stack {
        words: u32,
        align: u32,
    },
}

impl Array {
    /// LLVM's address space.
    pub fn space(self) -> u32 {
        match self {
            Self::Lds { .. } | Self::LaunchLds { .. } => 3,
            Self::Stack { .. } => 5,
            _ => 1,
        }
    }

    /// The alignment in words that an access of `width` words promises.
    pub fn alignment(self, width: usize) -> u32 {
        if self.space() == 3 { width.min(4) as u32 } else { 1 }
    }
}

/// The word `index + offset` of an array.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct Address {
    pub array: ArrayId,
    pub index: Expr,
    pub offset: u32,
}

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub enum Stmt {
    /// One expression for each word.
    Set(Var, Vec<Expr>),
    Load(Var, Address),
    Store(Address, Vec<Expr>),
    /// An atomic addition, whose old value may be read.
    AtomicAdd(Option<Var>, Address, Expr),
    If(Test, Vec<Stmt>, Vec<Stmt>),
    /// Counts from 0, and ends early after a trip that leaves `until` true.
    Loop {
        counter: Var,
        trips: Expr,
        body: Vec<Stmt>,
        until: Option<Test>,
    },
    /// A work-group barrier between a release and an acquire fence.
    Barrier(Fenced),
    /// A work-group fence alone.
    Fence,
    CrossLane(Var, CrossLane, Expr),
    /// Adds the product of two matrices of signed bytes to the first variable.
    Matrix(Var, Var, Var),
    /// Runs `body` in a function of its own, which sees only `inputs`, the ids and the arrays.
    Call {
        result: Var,
        inputs: Vec<Var>,
        body: Vec<Stmt>,
        norecurse: bool,
    },
    /// Inline assembly that overwrites `v40`, the first register that a callee must save.
    ClobberV40,
    /// Empty inline assembly. LLVM passes no stored value across it, but it binds no scheduler.
    Opaque,
}

/// The memory that a barrier orders.
#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
pub enum Fenced {
    All,
    Lds,
}

#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
pub enum CrossLane {
    /// The value of the first active lane.
    First,
    /// The count of active lanes whose value is odd.
    CountOdd,
    /// The value of one lane.
    Lane(u32),
    /// The value so many lanes down in a row of 16, or 0.
    RowShift(u32),
    /// The value of the lane whose number differs in these bits.
    Butterfly(u32),
}

impl Kernel {
    pub fn name(&self) -> String {
        format!("k{}", self.seed)
    }

    pub fn width(&self, var: Var) -> usize {
        self.tuples.get(&var).copied().unwrap_or(1)
    }

    /// What an array holds at the launch, if it is a buffer.
    pub fn contents(&self, id: ArrayId) -> Option<Vec<u32>> {
        let (Array::Input { words } | Array::Output { words } | Array::Plain { words }) =
            self.arrays[&id]
        else {
            return None;
        };
        let mut rng = Pcg64Mcg::seed_from_u64(self.seed << 16 | u64::from(id.0));
        Some((0..words).map(|_| rng.next_u32()).collect())
    }

    /// The bytes of LDS that the launch asks for.
    pub fn launch_lds(&self) -> u32 {
        let bytes = |array: &Array| match array {
            Array::LaunchLds { words } => words * 4,
            _ => 0,
        };
        self.arrays.values().map(bytes).sum()
    }
}

impl Stmt {
    /// The blocks directly within it.
    pub fn blocks_mut(&mut self) -> Vec<&mut Vec<Self>> {
        match self {
            Self::If(_, then, otherwise) => vec![then, otherwise],
            Self::Loop { body, .. } | Self::Call { body, .. } => vec![body],
            _ => Vec::new(),
        }
    }

    /// Its own expressions, without those of its blocks.
    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Set(_, values) => values.iter_mut().collect(),
            Self::Load(_, address) => vec![&mut address.index],
            Self::Store(address, values) => values.iter_mut().chain([&mut address.index]).collect(),
            Self::AtomicAdd(_, address, value) => vec![&mut address.index, value],
            Self::If(Test(_, left, right), ..) => vec![left, right],
            Self::Loop { trips, until: Some(Test(_, left, right)), .. } => vec![trips, left, right],
            Self::Loop { trips: value, .. } | Self::CrossLane(_, _, value) => vec![value],
            _ => Vec::new(),
        }
    }

    pub fn array(&self) -> Option<ArrayId> {
        match self {
            Self::Load(_, address) | Self::Store(address, _) | Self::AtomicAdd(_, address, _) => {
                Some(address.array)
            }
            _ => None,
        }
    }

    /// The variable that it sets itself.
    pub fn target(&self) -> Option<Var> {
        match *self {
            Self::Set(var, _)
            | Self::Load(var, _)
            | Self::CrossLane(var, ..)
            | Self::Matrix(var, ..)
            | Self::Loop { counter: var, .. }
            | Self::Call { result: var, .. } => Some(var),
            Self::AtomicAdd(var, ..) => var,
            _ => None,
        }
    }
}

/// The statements of `block` at every depth, each before those within it.
pub fn statements(block: &[Stmt]) -> Vec<&Stmt> {
    let mut all = Vec::new();
    for stmt in block {
        all.push(stmt);
        match stmt {
            Stmt::If(_, then, otherwise) => {
                all.extend(statements(then));
                all.extend(statements(otherwise));
            }
            Stmt::Loop { body, .. } | Stmt::Call { body, .. } => all.extend(statements(body)),
            _ => {}
        }
    }
    all
}
