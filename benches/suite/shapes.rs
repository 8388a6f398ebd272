//! Functions of any size, in the shapes that make simple algorithms quadratic.

use std::fmt::{Arguments, Display, Write};

use rand_pcg::Pcg32;
use rand_pcg::rand_core::Rng;

pub struct Shape {
    pub name: &'static str,
    /// Appends about this many instructions.
    fill: fn(&mut Code, u32),
}

pub const SHAPES: [Shape; 10] = [
    Shape { name: "independent", fill: independent },
    Shape { name: "chain", fill: chain },
    Shape { name: "memory", fill: memory },
    Shape { name: "loads-first", fill: loads_first },
    Shape { name: "readers", fill: readers },
    Shape { name: "reduction", fill: reduction },
    Shape { name: "random", fill: random },
    Shape { name: "blocks", fill: |code, size| blocks(code, size, false) },
    Shape { name: "loops", fill: |code, size| blocks(code, size, true) },
    Shape { name: "recomputed", fill: recomputed },
];

const HEAD: &str = r#"--- |
  target triple = "amdgcn-amd-amdhsa"
  define void @shape() "target-cpu"="gfx942" { ret void }
...
---
name: shape
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $vgpr0, $vgpr2_vgpr3
    %0:vgpr_32 = COPY $vgpr0
    %1:vreg_64_align2 = COPY $vgpr2_vgpr3
"#;

/// The registers that `HEAD` writes.
const SEED: Value = Value(0);
const ADDRESS: Value = Value(1);

impl Shape {
    pub fn mir(&self, size: u32) -> String {
        let mut code = Code { text: HEAD.to_owned(), last: ADDRESS, random: Pcg32::new(1, 1) };
        (self.fill)(&mut code, size);
        code.text + "    S_ENDPGM 0\n...\n"
    }
}

#[derive(Clone, Copy)]
struct Value(u32);

impl Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "%{}", self.0)
    }
}

struct Code {
    text: String,
    last: Value,
    random: Pcg32,
}

impl Code {
    fn line(&mut self, line: Arguments<'_>) {
        writeln!(self.text, "    {line}").expect("a string takes any text");
    }

    fn define(&mut self, instruction: Arguments<'_>) -> Value {
        let value = Value(self.last.0 + 1);
        self.line(format_args!("{value}:vgpr_32 = {instruction}"));
        self.last = value;
        value
    }

    fn add(&mut self, a: impl Display, b: Value) -> Value {
        self.define(format_args!("V_ADD_U32_e32 {a}, {b}, implicit $exec"))
    }

    fn load(&mut self, offset: u32) -> Value {
        let tail = "0, implicit $exec :: (load (s32), addrspace 1)";
        self.define(format_args!("GLOBAL_LOAD_DWORD {ADDRESS}, {offset}, {tail}"))
    }

    fn store(&mut self, value: Value, offset: u32) {
        let tail = "0, implicit $exec :: (store (s32), addrspace 1)";
        self.line(format_args!("GLOBAL_STORE_DWORD {ADDRESS}, {value}, {offset}, {tail}"));
    }

    /// One of the last `window` values.
    fn recent(&mut self, window: u32) -> Value {
        Value(self.last.0 - self.random.next_u32() % window.min(self.last.0 - ADDRESS.0))
    }
}

fn independent(code: &mut Code, size: u32) {
    for constant in 0..size {
        code.define(format_args!("V_MOV_B32_e32 {constant}, implicit $exec"));
    }
}

fn chain(code: &mut Code, size: u32) {
    let sum = (0..size).fold(SEED, |sum, _| code.add(1, sum));
    code.store(sum, 0);
}

/// Loads and stores in turn, over a few hundred addresses.
fn memory(code: &mut Code, size: u32) {
    for offset in (0..size / 2).map(|index| index * 8 % 4000) {
        let value = code.load(offset);
        code.store(value, offset + 4);
    }
}

fn loads_first(code: &mut Code, size: u32) {
    let values: Vec<_> = (0..size / 2).map(|index| code.load(index * 4)).collect();
    (size..).zip(values).for_each(|(index, value)| code.store(value, index * 4));
}

/// Half of the instructions read one value.
fn readers(code: &mut Code, size: u32) {
    let values: Vec<_> = (0..size / 2).map(|index| code.add(index, SEED)).collect();
    (0..).zip(values).for_each(|(index, value)| code.store(value, index * 4));
}

/// All terms come first, and are summed in another order.
fn reduction(code: &mut Code, size: u32) {
    let mut terms: Vec<_> = (0..size / 2).map(|index| code.add(index, SEED)).collect();
    terms.sort_by_cached_key(|_| code.random.next_u32());
    let sum = terms.into_iter().fold(SEED, |sum, term| code.add(sum, term));
    code.store(sum, 0);
}

fn random(code: &mut Code, size: u32) {
    for index in 0..size {
        if index % 9 == 0 {
            code.load(index % 999 * 4);
        } else if index % 50 == 49 {
            code.store(code.last, 0);
        } else {
            let (far, near) = (code.recent(300), code.recent(20));
            code.add(far, near);
        }
    }
}

/// Blocks of ten instructions. Each is a loop, or else may skip all the rest.
fn blocks(code: &mut Code, size: u32, loops: bool) {
    let (exit, mut carried) = (size / 10 + 1, SEED);
    for block in 1..exit {
        code.text += &format!("  bb.{block}:\n");
        let loaded = code.load(0);
        carried = (0..7).fold(loaded, |sum, _| code.add(carried, sum));
        code.store(carried, 0);
        let target = if loops { block } else { exit };
        code.line(format_args!("S_CBRANCH_SCC1 %bb.{target}, implicit undef $scc"));
    }
    code.text += &format!("  bb.{exit}:\n");
}

/// Blocks of ten instructions, which read more cheap values than fit.
fn recomputed(code: &mut Code, size: u32) {
    let cheap: Vec<Value> = (0..300).map(|constant| code.add(constant, SEED)).collect();
    let mut cheap = cheap.into_iter().cycle();
    for block in 1..=size / 10 {
        code.text += &format!("  bb.{block}:\n");
        let loaded = code.load(0);
        let sum = cheap.by_ref().take(8).fold(loaded, |sum, value| code.add(value, sum));
        code.store(sum, 0);
    }
}
