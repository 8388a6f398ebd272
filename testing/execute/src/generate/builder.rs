//! What patterns write their statements with.

use std::mem;
use std::ops::RangeInclusive;

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::kernel::{Address, Array, ArrayId, Compare, Expr, Fenced, Kernel, Op, Stmt, Test, Var};

/// Everything that a pattern computes is folded into this, so that any wrong value shows.
pub const SUM: Var = Var(0);
/// The thread's number in the whole launch.
pub const ID: Var = Var(1);

pub struct Builder {
    pub kernel: Kernel,
    pub rng: Pcg64Mcg,
    /// The variables in scope that any statement may read.
    pub pool: Vec<Var>,
    /// The vector registers that a pattern can fill before the kernel spills.
    pub room: u32,
    /// Whether some threads of the work-group may be elsewhere.
    pub divergent: bool,
    /// How many patterns enclose this one.
    pub depth: u32,
    vars: u16,
}

pub fn at(array: ArrayId, index: impl Into<Expr>, offset: u32) -> Address {
    Address { array, index: index.into(), offset }
}

/// A float made of the high bits of a word: small enough for sums of products to stay finite.
pub fn float(word: impl Into<Expr>) -> Expr {
    Expr::Apply(Op::ToFloat, vec![word.into() >> 21])
}

impl Builder {
    pub fn new(kernel: Kernel) -> Self {
        let rng = Pcg64Mcg::seed_from_u64(kernel.seed);
        Self { kernel, rng, pool: vec![SUM, ID], room: 24, divergent: false, depth: 0, vars: 2 }
    }

    pub fn between(&mut self, range: RangeInclusive<u32>) -> u32 {
        self.rng.random_range(range)
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.random_ratio(1, count)
    }

    pub fn choose<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.rng).expect("there is a choice")
    }

    pub fn word(&mut self) -> u32 {
        self.rng.next_u32()
    }

    /// A trip count, often 0 or 1.
    pub fn trips(&mut self) -> u32 {
        self.choose(&[0, 1, 2, 3, 3, 4, 5])
    }

    pub fn threads(&self) -> u32 {
        self.kernel.groups * self.kernel.group_size
    }

    pub fn attribute(&mut self, key: &str, value: impl ToString) {
        self.kernel.attributes.insert(key.into(), value.to_string());
    }

    pub fn array(&mut self, array: Array) -> ArrayId {
        let id = ArrayId(self.kernel.arrays.len() as u16);
        self.kernel.arrays.insert(id, array);
        id
    }

    /// An LDS array with so many words for each thread.
    pub fn tile(&mut self, rows: u32) -> ArrayId {
        self.array(Array::Lds { words: rows * self.kernel.group_size })
    }

    /// Passes `value` as an argument, which hides it from the compiler.
    pub fn scalar(&mut self, value: u32) -> Var {
        let id = self.kernel.scalars.len() as u16;
        self.kernel.scalars.insert(id, value);
        self.set(Expr::Scalar(id))
    }

    pub fn var(&mut self, width: u32) -> Var {
        let var = Var(self.vars);
        self.vars += 1;
        if width > 1 {
            self.kernel.tuples.insert(var, width as usize);
        }
        var
    }

    pub fn words(&self, var: Var) -> Vec<Expr> {
        (0..self.kernel.width(var)).map(|word| Expr::Word(var, word)).collect()
    }

    pub fn push(&mut self, stmt: Stmt) {
        self.kernel.body.push(stmt);
    }

    pub fn assign(&mut self, var: Var, value: impl Into<Expr>) {
        self.push(Stmt::Set(var, vec![value.into()]));
    }

    pub fn set(&mut self, value: impl Into<Expr>) -> Var {
        let var = self.var(1);
        self.assign(var, value);
        var
    }

    pub fn load(&mut self, address: Address, width: u32) -> Var {
        let var = self.var(width);
        self.push(Stmt::Load(var, address));
        var
    }

    /// Loads so many words for each thread from an input of their own.
    pub fn input(&mut self, width: u32) -> Var {
        let input = self.array(Array::Input { words: self.threads() * width });
        self.load(at(input, ID * width, 0), width)
    }

    pub fn store(&mut self, address: Address, value: impl Into<Expr>) {
        self.push(Stmt::Store(address, vec![value.into()]));
    }

    pub fn lds_barrier(&mut self) {
        let fenced = self.choose(&[Fenced::All, Fenced::All, Fenced::Lds]);
        self.push(Stmt::Barrier(fenced));
    }

    /// Makes the sum depend on `value`. Adding and xoring in turn keeps LLVM from regrouping them.
    pub fn fold(&mut self, value: impl Into<Expr>) {
        let is_even = self.kernel.body.iter().filter(|stmt| stmt.target() == Some(SUM)).count() % 2;
        self.assign(SUM, if is_even == 0 { SUM + value } else { SUM ^ value });
    }

    pub fn fold_all(&mut self, var: Var) {
        self.words(var).into_iter().for_each(|word| self.fold(word));
    }

    pub fn any(&mut self) -> Var {
        *self.pool.choose(&mut self.rng).expect("the pool has the sum")
    }

    /// One cheap operation that keeps what `value` knows.
    pub fn scramble(&mut self, value: impl Into<Expr>) -> Expr {
        let (value, word) = (value.into(), self.word());
        match self.between(0..=3) {
            0 => value + word,
            1 => value ^ word,
            2 => value * (word | 1),
            _ => value.clone() ^ (value >> (word % 15 + 1)),
        }
    }

    /// Any operation on values of the pool.
    pub fn operation(&mut self) -> Expr {
        use Op::{Add, And, Min, Mul, Or, Shl, Shr, SignedMax, SignedShr, Sub, Xor};
        let [a, b, c] = [(); 3].map(|()| Expr::from(self.any()));
        let op = self.choose(&[Add, Sub, Mul, And, Or, Xor, Shl, Shr, SignedShr, Min, SignedMax]);
        match self.between(0..=7) {
            0 => Expr::Apply(Op::MulAddHigh, vec![a, b, c]),
            1 => {
                let Test(compare, left, right) = self.divergent_test();
                Expr::Apply(Op::Select(compare), vec![left, right, a, b])
            }
            2 => Expr::Apply(self.choose(&[Op::FloatAdd, Op::FloatMul]), vec![float(a), float(b)]),
            3 | 4 => Expr::Apply(op, vec![a, self.word().into()]),
            _ => Expr::Apply(op, vec![a, b]),
        }
    }

    /// A test that holds for some threads, for whole waves, or for none.
    pub fn divergent_test(&mut self) -> Test {
        match self.between(0..=3) {
            0 => Test::below(Expr::Thread, self.between(1..=self.kernel.group_size - 1)),
            1 => Test::equal(self.any() & 3, self.between(0..=3)),
            2 => Test(Compare::SignedBelow, self.any().into(), self.word().into()),
            _ => Test::below(self.any(), self.word()),
        }
    }

    /// The statements that `write` adds, as a block of their own.
    pub fn block(&mut self, divergent: bool, write: impl FnOnce(&mut Self)) -> Vec<Stmt> {
        let outer = (mem::take(&mut self.kernel.body), self.pool.clone(), self.divergent);
        self.divergent |= divergent;
        write(self);
        (self.pool, self.divergent) = (outer.1, outer.2);
        mem::replace(&mut self.kernel.body, outer.0)
    }

    pub fn when(&mut self, test: Test, write: impl FnOnce(&mut Self)) {
        let then = self.block(true, write);
        self.push(Stmt::If(test, then, Vec::new()));
    }

    /// A loop that all threads run `trips` times. `write` gets the counter.
    pub fn repeat(&mut self, trips: u32, write: impl FnOnce(&mut Self, Var)) {
        let (counter, trips) = (self.var(1), self.scalar(trips).into());
        let body = self.block(false, |b| write(b, counter));
        self.push(Stmt::Loop { counter, trips, body, until: None });
    }

    /// A loop that each thread leaves in its own time. Returns the counter.
    pub fn repeat_divergently(
        &mut self,
        trips: Expr,
        until: Option<Test>,
        write: impl FnOnce(&mut Self, Var),
    ) -> Var {
        let counter = self.var(1);
        let body = self.block(true, |b| write(b, counter));
        self.push(Stmt::Loop { counter, trips, body, until });
        counter
    }
}
