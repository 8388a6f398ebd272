//! A function body under construction: its text, its random choices and the values in scope.

use std::fmt;

use rand_pcg::Pcg32;
use rand_pcg::rand_core::{Rng, SeedableRng};

use super::gpu::Gpu;

/// A scalar or vector type.
#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    pub float: bool,
    pub element_bits: u32,
    pub elements: u32,
}

impl Type {
    pub const I32: Type = Type::int(32, 1);
    pub const F32: Type = Type::float(32, 1);
    pub const COMMON: [Type; 13] = [
        Type::I32,
        Type::I32,
        Type::F32,
        Type::F32,
        Type::int(16, 1),
        Type::int(64, 1),
        Type::int(16, 2),
        Type::int(32, 3),
        Type::float(16, 1),
        Type::float(64, 1),
        Type::float(16, 2),
        Type::float(32, 2),
        Type::float(32, 4),
    ];

    pub const fn int(element_bits: u32, elements: u32) -> Type {
        Type { float: false, element_bits, elements }
    }

    pub const fn float(element_bits: u32, elements: u32) -> Type {
        Type { float: true, element_bits, elements }
    }

    pub fn bits(self) -> u32 {
        self.element_bits * self.elements
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.elements, self.float, self.element_bits) {
            (1, true, 16) => write!(f, "half"),
            (1, true, 32) => write!(f, "float"),
            (1, true, _) => write!(f, "double"),
            (1, false, bits) => write!(f, "i{bits}"),
            (elements, ..) => write!(f, "<{elements} x {}>", Type { elements: 1, ..*self }),
        }
    }
}

struct Value {
    ty: Type,
    name: String,
    read: bool,
}

/// Writes instructions whose operands dominate them and whose results are all used.
pub struct Writer {
    pub gpu: &'static Gpu,
    pub wave_size: u32,
    /// The label of the block being written.
    pub block: String,
    rng: Pcg32,
    text: String,
    names: u32,
    values: Vec<Value>,
}

impl Writer {
    pub fn new(seed: u64, gpu: &'static Gpu) -> Writer {
        let mut rng = Pcg32::seed_from_u64(seed);
        let wide =
            gpu.generation < 10 || (gpu.has_both_wave_sizes() && rng.next_u32().is_multiple_of(4));
        let wave_size = if wide { 64 } else { 32 };
        let block = "entry".into();
        Writer { gpu, wave_size, block, rng, text: String::new(), names: 0, values: Vec::new() }
    }

    pub fn finish(self) -> String {
        self.text
    }

    /// A number from `low` to `high`, both included.
    pub fn between(&mut self, low: u32, high: u32) -> u32 {
        low + self.rng.next_u32() % (high - low + 1)
    }

    pub fn one_in(&mut self, n: u32) -> bool {
        self.between(1, n) == 1
    }

    pub fn choose<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.between(0, items.len() as u32 - 1) as usize]
    }

    pub fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    pub fn line(&mut self, instruction: impl fmt::Display) {
        self.text += &format!("  {instruction}\n");
    }

    pub fn start_block(&mut self, label: &str) {
        self.text += &format!("\n{label}:\n");
        self.block = label.into();
    }

    /// Writes an instruction and returns the name of its result.
    pub fn temp(&mut self, instruction: impl fmt::Display) -> String {
        let name = self.fresh("%v");
        self.line(format!("{name} = {instruction}"));
        name
    }

    /// Writes an instruction whose result later statements may read.
    pub fn define(&mut self, ty: Type, instruction: impl fmt::Display) {
        let name = self.temp(instruction);
        self.offer(ty, name);
    }

    /// Puts a value in scope.
    pub fn offer(&mut self, ty: Type, name: String) {
        self.values.push(Value { ty, name, read: false });
    }

    /// Some value of type `ty`, by preference one that nothing has read yet.
    pub fn operand(&mut self, ty: Type) -> String {
        let mut fitting: Vec<_> =
            (0..self.values.len()).filter(|&i| self.values[i].ty == ty).collect();
        if fitting.is_empty() {
            super::memory::load_input(self, ty);
            fitting.push(self.values.len() - 1);
        }
        let unread = fitting.iter().copied().find(|&i| !self.values[i].read);
        let index = unread.unwrap_or_else(|| self.choose(&fitting));
        self.values[index].read = true;
        self.values[index].name.clone()
    }

    /// The type of some value in scope.
    pub fn type_in_scope(&mut self) -> Type {
        let narrow: Vec<_> = self.values.iter().map(|v| v.ty).filter(|t| t.bits() <= 128).collect();
        self.choose(&narrow)
    }

    /// An `i32` that is the same in all lanes.
    pub fn uniform(&mut self) -> String {
        let operation = self.choose(&["add", "xor", "mul", "lshr"]);
        let source = self.choose(&["%n", "%group"]);
        let constant = self.between(2, 23);
        self.temp(format!("{operation} i32 {source}, {constant}"))
    }

    /// Runs `body`, then stores the values that it left unread and takes all of its values out
    /// of scope.
    pub fn scoped<T>(&mut self, body: impl FnOnce(&mut Writer) -> T) -> T {
        let start = self.values.len();
        let result = body(self);
        self.store_unread(start);
        result
    }

    /// Ends the scope of all values but the first `keep`, storing those that would be dead.
    pub fn store_unread(&mut self, keep: usize) {
        for value in self.values.split_off(keep) {
            if !value.read {
                self.store_output(value.ty, &value.name);
            }
        }
    }

    /// Stores a value where no other store overwrites it.
    pub fn store_output(&mut self, ty: Type, value: &str) {
        let offset = self.names * 16;
        let row = self.temp("getelementptr inbounds [64 x i32], ptr addrspace(1) %out, i32 %lane");
        let at =
            self.temp(format!("getelementptr inbounds i8, ptr addrspace(1) {row}, i32 {offset}"));
        self.line(format!("store {ty} {value}, ptr addrspace(1) {at}, align 16"));
    }
}
