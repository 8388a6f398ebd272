//! Expressions over 32-bit words, with operators to write them.

use std::ops;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Var(pub u16);

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub enum Expr {
    Const(u32),
    /// One word of a variable.
    Word(Var, usize),
    /// A kernel argument.
    Scalar(u16),
    /// The thread's number in its work-group.
    Thread,
    Group,
    /// The count of work-groups, from a hidden argument.
    Groups,
    /// The bytes of LDS that the launch asked for, from a hidden argument.
    LaunchLds,
    Apply(Op, Vec<Expr>),
}

/// Shifts take their count modulo 32, and floats are passed as their bits.
#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
pub enum Op {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    SignedShr,
    Min,
    SignedMax,
    /// The high word of `a * b + c`.
    MulAddHigh,
    /// Compares two operands, and gives the third if that holds or else the fourth.
    Select(Compare),
    ToFloat,
    FloatAdd,
    FloatMul,
    Fma,
}

#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
pub enum Compare {
    Below,
    SignedBelow,
    Equal,
}

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct Test(pub Compare, pub Expr, pub Expr);

impl Test {
    pub fn below(left: impl Into<Expr>, right: impl Into<Expr>) -> Self {
        Self(Compare::Below, left.into(), right.into())
    }

    pub fn equal(left: impl Into<Expr>, right: impl Into<Expr>) -> Self {
        Self(Compare::Equal, left.into(), right.into())
    }
}

impl From<u32> for Expr {
    fn from(value: u32) -> Self {
        Self::Const(value)
    }
}

impl From<Var> for Expr {
    fn from(var: Var) -> Self {
        Self::Word(var, 0)
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $op:ident),*) => {$(
        impl<T: Into<Expr>> ops::$name<T> for Expr {
            type Output = Expr;
            fn $method(self, right: T) -> Expr {
                Expr::Apply(Op::$op, vec![self, right.into()])
            }
        }

        impl<T: Into<Expr>> ops::$name<T> for Var {
            type Output = Expr;
            fn $method(self, right: T) -> Expr {
                Expr::from(self).$method(right)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, BitAnd bitand And, BitXor bitxor Xor, Shr shr Shr);
