//! What a kernel computes, worked out on the host with no compiler and no emulator.
//!
//! A work-group's threads run in step under a mask. A kernel with a race, an access out of bounds or
//! a read of unwritten memory has no one answer, and is refused.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use super::{Address, Array, ArrayId, Compare, CrossLane, Expr, Fenced, Gpu, Kernel, Op, Stmt};
use super::{Test, Var};

/// The words of each buffer.
pub type Buffers = BTreeMap<ArrayId, Vec<u32>>;

/// Keeps a kernel that shrinking has given a wild trip count from running for ever.
const MAX_TRIPS: u32 = 64;

/// The buffers after the launch.
pub fn run(kernel: &Kernel) -> Result<Buffers> {
    let cells = |words: Vec<u32>| words.into_iter().map(Cell::holding).collect();
    let buffers = kernel.arrays.keys().filter_map(|&id| Some((id, cells(kernel.contents(id)?))));
    let mut memory: BTreeMap<_, Vec<_>> = buffers.collect();
    let threads: Vec<_> = (0..kernel.group_size as usize).collect();
    for id in 0..kernel.groups {
        let (vars, private) = Default::default();
        let mut group = Group { kernel, id, vars, memory: &mut memory, private, barriers: [0; 2] };
        group.block(&kernel.body, &threads)?;
    }
    let words = |cells: Vec<Cell>| cells.iter().filter_map(|cell| cell.value).collect();
    Ok(memory.into_iter().map(|(id, cells)| (id, words(cells))).collect())
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Read,
    Write,
    /// An atomic addition whose result is unused. Any number of these commute.
    Add,
}

/// The latest accesses of one kind to a word.
#[derive(Clone, Copy)]
struct Visit {
    /// `None` stands for several.
    group: Option<u32>,
    thread: Option<usize>,
    barriers: u32,
}

#[derive(Clone, Default)]
struct Cell {
    value: Option<u32>,
    visits: [Option<Visit>; 3],
}

impl Cell {
    fn holding(value: u32) -> Self {
        Self { value: Some(value), ..Self::default() }
    }

    fn visit(&mut self, kind: Kind, mut now: Visit) -> Result<()> {
        for other in [Kind::Read, Kind::Write, Kind::Add] {
            let Some(past) = self.visits[other as usize] else { continue };
            let ordered = past.group == now.group
                && (past.thread == now.thread || past.barriers < now.barriers);
            ensure!(ordered || (kind == other && kind != Kind::Write), "two threads race");
        }
        if let Some(past) = self.visits[kind as usize] {
            now.group = now.group.filter(|_| past.group == now.group);
            now.thread =
                now.thread.filter(|_| past.thread == now.thread || past.barriers < now.barriers);
        }
        self.visits[kind as usize] = Some(now);
        Ok(())
    }
}

struct Group<'a> {
    kernel: &'a Kernel,
    id: u32,
    /// For each variable, the words of thread 0, then those of thread 1, and so on.
    vars: BTreeMap<Var, Vec<u32>>,
    memory: &'a mut BTreeMap<ArrayId, Vec<Cell>>,
    /// The words of LDS and of the stacks that were touched, by array, owning thread and index.
    private: BTreeMap<(ArrayId, usize, usize), Cell>,
    /// The barriers passed that order global memory, and those that order LDS.
    barriers: [u32; 2],
}

impl Group<'_> {
    fn block(&mut self, block: &[Stmt], active: &[usize]) -> Result<()> {
        if active.is_empty() {
            return Ok(());
        }
        let outer: Vec<_> = self.vars.keys().copied().collect();
        block.iter().try_for_each(|stmt| self.stmt(stmt, active))?;
        self.vars.retain(|var, _| outer.binary_search(var).is_ok());
        Ok(())
    }

    fn stmt(&mut self, stmt: &Stmt, active: &[usize]) -> Result<()> {
        match stmt {
            Stmt::Set(var, values) => {
                for &thread in active {
                    let words = self.words(values, thread)?;
                    self.var_mut(*var, thread).copy_from_slice(&words);
                }
            }
            Stmt::Load(var, address) => {
                for &thread in active {
                    let width = self.kernel.width(*var);
                    let start = self.start(address, width, thread)?;
                    for word in 0..width {
                        let cell = self.cell(address.array, start + word, thread, Kind::Read)?;
                        self.var_mut(*var, thread)[word] = cell.context("it was never written")?;
                    }
                }
            }
            Stmt::Store(address, values) => {
                for &thread in active {
                    let start = self.start(address, values.len(), thread)?;
                    for (index, word) in (start..).zip(self.words(values, thread)?) {
                        *self.cell(address.array, index, thread, Kind::Write)? = Some(word);
                    }
                }
            }
            Stmt::AtomicAdd(var, address, value) => {
                let kind = if var.is_some() { Kind::Write } else { Kind::Add };
                for &thread in active {
                    let (index, term) =
                        (self.start(address, 1, thread)?, self.eval(value, thread)?);
                    let cell = self.cell(address.array, index, thread, kind)?;
                    let old = cell.context("it was never written")?;
                    *cell = Some(old.wrapping_add(term));
                    var.inspect(|&var| self.var_mut(var, thread)[0] = old);
                }
            }
            Stmt::If(test, then, otherwise) => {
                let [failed, passed] = self.split(test, active)?;
                self.block(then, &passed)?;
                self.block(otherwise, &failed)?;
            }
            Stmt::Loop { counter, trips, body, until } => {
                self.repeat(*counter, trips, body, until.as_ref(), active)?;
            }
            Stmt::Barrier(fenced) => {
                ensure!(active.len() == self.kernel.group_size as usize, "a barrier diverges");
                self.barriers[0] += u32::from(*fenced == Fenced::All);
                self.barriers[1] += 1;
            }
            Stmt::CrossLane(var, how, value) => {
                self.waves(active).try_for_each(|wave| self.cross_lane(*var, *how, value, wave))?;
            }
            Stmt::Matrix(sum, a, b) => {
                self.waves(active).try_for_each(|wave| self.matrix(*sum, *a, *b, wave))?;
            }
            Stmt::Call { result, inputs, body, .. } => {
                let caller = self.vars.clone();
                self.vars.retain(|var, _| inputs.contains(var));
                body.iter().try_for_each(|stmt| self.stmt(stmt, active))?;
                let results: Vec<_> = active.iter().map(|&at| self.word(*result, 0, at)).collect();
                self.vars = caller;
                for (&thread, word) in active.iter().zip(results) {
                    self.var_mut(*result, thread)[0] = word;
                }
            }
            Stmt::Fence | Stmt::ClobberV40 | Stmt::Opaque => {}
        }
        Ok(())
    }

    fn repeat(
        &mut self,
        counter: Var,
        trips: &Expr,
        body: &[Stmt],
        until: Option<&Test>,
        active: &[usize],
    ) -> Result<()> {
        let mut limits = vec![0; self.kernel.group_size as usize];
        for &thread in active {
            limits[thread] = self.eval(trips, thread)?;
            ensure!(limits[thread] <= MAX_TRIPS, "a loop is too long");
            self.var_mut(counter, thread)[0] = 0;
        }
        let mut active = active.to_vec();
        for trip in 0..MAX_TRIPS {
            active.retain(|&thread| trip < limits[thread]);
            self.block(body, &active)?;
            active.iter().for_each(|&thread| self.var_mut(counter, thread)[0] = trip + 1);
            if let Some(until) = until {
                [active, _] = self.split(until, &active)?;
            }
        }
        Ok(())
    }

    /// The threads for which `test` fails, and those for which it holds.
    fn split(
        &self,
        Test(compare, left, right): &Test,
        active: &[usize],
    ) -> Result<[Vec<usize>; 2]> {
        let mut sides = [Vec::new(), Vec::new()];
        for &thread in active {
            let side = holds(*compare, self.eval(left, thread)?, self.eval(right, thread)?);
            sides[usize::from(side)].push(thread);
        }
        Ok(sides)
    }

    fn waves<'t>(&self, active: &'t [usize]) -> impl Iterator<Item = &'t [usize]> + use<'t> {
        let size = self.kernel.gpu.wave_size();
        active.chunk_by(move |a, b| a / size == b / size)
    }

    fn cross_lane(&mut self, var: Var, how: CrossLane, value: &Expr, wave: &[usize]) -> Result<()> {
        let values = wave.iter().map(|&at| self.eval(value, at)).collect::<Result<Vec<_>>>()?;
        let is_whole = wave.len() == self.kernel.gpu.wave_size();
        for (lane, &thread) in wave.iter().enumerate() {
            self.var_mut(var, thread)[0] = match how {
                CrossLane::First => values[0],
                CrossLane::CountOdd => values.iter().map(|value| value & 1).sum(),
                _ if !is_whole => bail!("an inactive lane may be read"),
                CrossLane::Lane(from) => values[from as usize],
                CrossLane::RowShift(by) if lane % 16 < by as usize => 0,
                CrossLane::RowShift(by) => values[lane - by as usize],
                CrossLane::Butterfly(bits) => values[lane ^ bits as usize],
            };
        }
        Ok(())
    }

    /// Lane `l` holds part of row `l % 16` of `a`, and of column `l % 16` of `b` and of the sum.
    fn matrix(&mut self, sum: Var, a: Var, b: Var, wave: &[usize]) -> Result<()> {
        let gpu = self.kernel.gpu;
        ensure!(wave.len() == gpu.wave_size(), "a matrix instruction diverges");
        let lines = |var: Var| {
            let mut lines = vec![Vec::new(); 16];
            for (lane, &thread) in wave.iter().enumerate() {
                let words = (0..self.kernel.width(var)).map(|at| self.word(var, at, thread));
                let bytes: Vec<_> = words.flat_map(u32::to_le_bytes).collect();
                if gpu == Gpu::Gfx1100 && lane >= 16 {
                    ensure!(lines[lane % 16] == bytes, "the halves of the wave differ");
                } else {
                    lines[lane % 16].extend(bytes);
                }
            }
            Ok(lines)
        };
        let (rows, columns) = (lines(a)?, lines(b)?);
        for (lane, &thread) in wave.iter().enumerate() {
            for (at, word) in self.var_mut(sum, thread).iter_mut().enumerate() {
                let row = match gpu {
                    Gpu::Gfx942 => lane / 16 * 4 + at,
                    Gpu::Gfx1100 => at * 2 + lane / 16,
                };
                let pairs = rows[row].iter().zip(&columns[lane % 16]);
                let products = pairs.map(|(&a, &b)| i32::from(a as i8) * i32::from(b as i8));
                *word = word.wrapping_add_signed(products.sum());
            }
        }
        Ok(())
    }

    /// The index of the first of `width` words.
    fn start(&self, address: &Address, width: usize, thread: usize) -> Result<usize> {
        let start = self.eval(&address.index, thread)? as usize + address.offset as usize;
        let alignment = self.kernel.arrays[&address.array].alignment(width);
        ensure!(start.is_multiple_of(alignment as usize), "an access is misaligned");
        Ok(start)
    }

    fn cell(
        &mut self,
        id: ArrayId,
        index: usize,
        thread: usize,
        kind: Kind,
    ) -> Result<&mut Option<u32>> {
        let array = self.kernel.arrays[&id];
        let cell = match array {
            Array::Alias { of, offset } => {
                return self.cell(of, index + offset as usize, thread, kind);
            }
            Array::Lds { words } | Array::LaunchLds { words } | Array::Stack { words, .. } => {
                let owner = if array.space() == 5 { thread } else { 0 };
                (index < words as usize)
                    .then(|| self.private.entry((id, owner, index)).or_default())
            }
            Array::Input { .. } if kind != Kind::Read => bail!("an input is written"),
            _ => self.memory.get_mut(&id).and_then(|cells| cells.get_mut(index)),
        };
        let cell = cell.with_context(|| format!("word {index} is outside {array:?}"))?;
        let barriers = self.barriers[usize::from(array.space() == 3)];
        cell.visit(kind, Visit { group: Some(self.id), thread: Some(thread), barriers })?;
        Ok(&mut cell.value)
    }

    fn var_mut(&mut self, var: Var, thread: usize) -> &mut [u32] {
        let width = self.kernel.width(var);
        let size = width * self.kernel.group_size as usize;
        &mut self.vars.entry(var).or_insert_with(|| vec![0; size])[thread * width..][..width]
    }

    fn word(&self, var: Var, word: usize, thread: usize) -> u32 {
        self.vars.get(&var).map_or(0, |words| words[thread * self.kernel.width(var) + word])
    }

    fn words(&self, values: &[Expr], thread: usize) -> Result<Vec<u32>> {
        values.iter().map(|value| self.eval(value, thread)).collect()
    }

    fn eval(&self, expr: &Expr, thread: usize) -> Result<u32> {
        Ok(match expr {
            Expr::Const(value) => *value,
            Expr::Word(var, word) => self.word(*var, *word, thread),
            Expr::Scalar(id) => self.kernel.scalars[id],
            Expr::Thread => thread as u32,
            Expr::Group => self.id,
            Expr::Groups => self.kernel.groups,
            Expr::LaunchLds => self.kernel.launch_lds(),
            Expr::Apply(op, operands) => {
                let mut values = [0; 4];
                for (value, operand) in values.iter_mut().zip(operands) {
                    *value = self.eval(operand, thread)?;
                }
                apply(*op, values)?
            }
        })
    }
}

fn holds(compare: Compare, left: u32, right: u32) -> bool {
    match compare {
        Compare::Below => left < right,
        Compare::SignedBelow => (left as i32) < right as i32,
        Compare::Equal => left == right,
    }
}

fn apply(op: Op, [a, b, c, d]: [u32; 4]) -> Result<u32> {
    let [x, y, z] = [a, b, c].map(f32::from_bits);
    let bits = |float: f32| {
        ensure!(!float.is_nan(), "the bits of a NaN are not defined");
        Ok(float.to_bits())
    };
    Ok(match op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl => a << (b % 32),
        Op::Shr => a >> (b % 32),
        Op::SignedShr => (a as i32 >> (b % 32)) as u32,
        Op::Min => a.min(b),
        Op::SignedMax => (a as i32).max(b as i32) as u32,
        Op::MulAddHigh => ((u64::from(a) * u64::from(b) + u64::from(c)) >> 32) as u32,
        Op::Select(compare) if holds(compare, a, b) => c,
        Op::Select(_) => d,
        Op::ToFloat => (a as f32).to_bits(),
        Op::FloatAdd => bits(x + y)?,
        Op::FloatMul => bits(x * y)?,
        Op::Fma => bits(x.mul_add(y, z))?,
    })
}
