//! Makes a failing kernel small.

use std::collections::BTreeSet;
use std::mem;

use crate::kernel::{Array, Expr, Kernel, Stmt, host, statements};

/// Cuts the kernel down for as long as it stays valid and `fails` holds.
pub fn shrink(kernel: Kernel, fails: impl FnMut(&Kernel) -> bool) -> Kernel {
    let mut shrinker = Shrinker { kernel, fails };
    loop {
        let before = shrinker.kernel.clone();
        shrinker.each_block(Shrinker::delete_statements);
        shrinker.each_block(Shrinker::open_blocks);
        shrinker.attempt(drop_unused);
        if shrinker.kernel == before {
            break;
        }
    }
    shrinker.each_block(Shrinker::simplify_expressions);
    shrinker.each_block(Shrinker::delete_statements);
    shrinker.attempt(drop_unused);
    for key in shrinker.kernel.attributes.clone().keys() {
        shrinker.attempt(|kernel| drop(kernel.attributes.remove(key)));
    }
    shrinker.kernel
}

struct Shrinker<F> {
    kernel: Kernel,
    fails: F,
}

impl<F: FnMut(&Kernel) -> bool> Shrinker<F> {
    /// Keeps the edit if it changes the kernel and the fault remains.
    fn attempt(&mut self, edit: impl FnOnce(&mut Kernel)) -> bool {
        let mut edited = self.kernel.clone();
        edit(&mut edited);
        let is_kept = edited != self.kernel && host::run(&edited).is_ok() && (self.fails)(&edited);
        if is_kept {
            self.kernel = edited;
        }
        is_kept
    }

    fn attempt_in(&mut self, block: usize, edit: impl FnOnce(&mut Vec<Stmt>)) -> bool {
        self.attempt(|kernel| edit(nth_block(&mut kernel.body, &mut { block }).expect("it exists")))
    }

    /// Gives `pass` the number and the length of each block, outer ones first.
    fn each_block(&mut self, pass: fn(&mut Self, usize, usize)) {
        for block in 0.. {
            let Some(found) = nth_block(&mut self.kernel.body, &mut { block }) else { break };
            let length = found.len();
            pass(self, block, length);
        }
    }

    /// Tries long runs first, from the end, where nothing reads what they set.
    fn delete_statements(&mut self, block: usize, mut length: usize) {
        let mut run = length;
        while run > 0 {
            let mut end = length;
            while end > 0 {
                let start = end.saturating_sub(run);
                if self.attempt_in(block, |block| drop(block.drain(start..end))) {
                    length -= end - start;
                }
                end = start;
            }
            run = run.min(length + 1) / 2;
        }
    }

    /// Replaces a branch, a loop or a call with what it holds.
    fn open_blocks(&mut self, block: usize, length: usize) {
        for at in (0..length).rev() {
            self.attempt_in(block, |block| {
                if let Some(inner) = block[at].blocks_mut().into_iter().next().map(mem::take) {
                    block.splice(at..=at, inner);
                }
            });
        }
    }

    /// Replaces an operation with one of its first two operands.
    fn simplify_expressions(&mut self, block: usize, length: usize) {
        for (at, operand) in (0..length).flat_map(|at| [(at, 0), (at, 1)]) {
            self.attempt_in(block, |block| {
                for expr in block[at].exprs_mut() {
                    if let Expr::Apply(_, operands) = expr
                        && operand < operands.len()
                    {
                        *expr = operands.swap_remove(operand);
                    }
                }
            });
        }
    }
}

/// Counts `skipped` down over `block` and the blocks within it, and gives the one at which it is 0.
fn nth_block<'b>(block: &'b mut Vec<Stmt>, skipped: &mut usize) -> Option<&'b mut Vec<Stmt>> {
    if *skipped == 0 {
        return Some(block);
    }
    *skipped -= 1;
    block.iter_mut().flat_map(Stmt::blocks_mut).find_map(|inner| nth_block(inner, skipped))
}

/// Drops the arrays, arguments and tuples that no statement names.
fn drop_unused(kernel: &mut Kernel) {
    let (mut arrays, mut scalars, mut vars) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for stmt in statements(&kernel.body) {
        arrays.extend(stmt.array());
        if let Some(Array::Alias { of, .. }) = stmt.array().map(|id| kernel.arrays[&id]) {
            arrays.insert(of);
        }
        vars.extend(stmt.target());
        if let Stmt::Matrix(_, a, b) = *stmt {
            vars.extend([a, b]);
        }
        let mut exprs: Vec<_> = stmt.clone().exprs_mut().into_iter().map(|it| it.clone()).collect();
        while let Some(expr) = exprs.pop() {
            match expr {
                Expr::Scalar(id) => scalars.extend([id]),
                Expr::Word(var, _) => vars.extend([var]),
                Expr::Apply(_, operands) => exprs.extend(operands),
                _ => {}
            }
        }
    }
    kernel.arrays.retain(|id, _| arrays.contains(id));
    kernel.scalars.retain(|id, _| scalars.contains(id));
    kernel.tuples.retain(|var, _| vars.contains(var));
}
