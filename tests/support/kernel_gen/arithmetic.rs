//! Statements that only compute.

use super::writer::{Type, Writer};

/// A few operations on one type.
pub fn chain(w: &mut Writer) {
    let ty = if w.one_in(4) { w.choose(&Type::COMMON) } else { w.type_in_scope() };
    for _ in 0..w.between(1, 4) {
        let (a, b) = (w.operand(ty), w.operand(ty));
        let instruction = match (ty.float, w.between(0, 5)) {
            (true, 0 | 1) => {
                format!("call {ty} @llvm.fma({ty} {a}, {ty} {b}, {ty} {})", w.operand(ty))
            }
            (true, 2) => format!("call {ty} @llvm.maxnum({ty} {a}, {ty} {b})"),
            (true, _) => format!("{} {ty} {a}, {b}", w.choose(&["fadd", "fmul"])),
            (false, 0) => format!("call {ty} @llvm.umin({ty} {a}, {ty} {b})"),
            (false, _) => {
                format!("{} {ty} {a}, {b}", w.choose(&["add", "add", "mul", "or", "shl", "ashr"]))
            }
        };
        w.define(ty, instruction);
    }
}

/// A transcendental, or a division, whose expansion switches the float mode and reads `vcc`.
pub fn slow(w: &mut Writer) {
    let a = w.operand(Type::F32);
    let instruction = match w.choose(&["exp2", "rcp", "rsq", "sin", "divide"]) {
        "divide" => format!("fdiv float {a}, {}", w.operand(Type::F32)),
        function => format!("call float @llvm.amdgcn.{function}(float {a})"),
    };
    w.define(Type::F32, instruction);
}

/// An `i1` that usually differs between lanes.
pub fn comparison(w: &mut Writer) -> String {
    if w.one_in(2) {
        let (a, limit) = (w.operand(Type::F32), w.between(1, 99));
        w.temp(format!("fcmp olt float {a}, {limit}.5"))
    } else {
        let (a, limit) = (w.operand(Type::I32), w.uniform());
        w.temp(format!("icmp slt i32 {a}, {limit}"))
    }
}

pub fn select(w: &mut Writer) {
    let (condition, ty) = (comparison(w), w.type_in_scope());
    let a = w.operand(ty);
    w.define(ty, format!("select i1 {condition}, {ty} {a}, {ty} zeroinitializer"));
}

/// Moves bits from one type into another, which makes sub-register reads and writes.
pub fn convert(w: &mut Writer) {
    let (from, to) = (w.type_in_scope(), w.choose(&Type::COMMON));
    let mut value = w.operand(from);
    if from.elements > 1 {
        let index = w.between(0, from.elements - 1);
        value = w.temp(format!("extractelement {from} {value}, i32 {index}"));
    }
    let cast = match (from.float, to.float, from.element_bits.cmp(&to.element_bits)) {
        (.., std::cmp::Ordering::Equal) => "bitcast",
        (true, true, std::cmp::Ordering::Less) => "fpext",
        (true, true, _) => "fptrunc afn",
        (false, false, std::cmp::Ordering::Less) => "sext",
        (false, false, _) => "trunc",
        (true, false, _) => "fptosi",
        (false, true, _) => "sitofp",
    };
    let (source, element) = (Type { elements: 1, ..from }, Type { elements: 1, ..to });
    value = w.temp(format!("{cast} {source} {value} to {element}"));
    if to.elements > 1 {
        let (vector, index) = (w.operand(to), w.between(0, to.elements - 1));
        value = w.temp(format!("insertelement {to} {vector}, {element} {value}, i32 {index}"));
    }
    w.offer(to, value);
}

/// Reads an element chosen at run time, which indexes the register file through `m0`.
pub fn indexed_element(w: &mut Writer) {
    let ty = Type::float(32, 16);
    let vector = w.operand(ty);
    let index = if w.one_in(2) { w.uniform() } else { w.operand(Type::I32) };
    w.define(Type::F32, format!("extractelement {ty} {vector}, i32 {index}"));
}

/// Values that cost an instruction or two to recompute: candidates for rematerialisation.
/// Some have a second, early reader, and some are computed from the one before.
pub fn cheap_values(w: &mut Writer) -> Vec<(Type, String)> {
    let mut previous = String::from("%lane");
    let mut values = Vec::new();
    for _ in 0..w.between(16, 56) {
        let constant = w.between(65, 4000);
        let (ty, instruction) = match w.between(0, 4) {
            0 => (Type::F32, format!("fmul float %scale, {constant}.0")),
            1 => (Type::I32, format!("mul i32 %n, {constant}")),
            2 => (Type::I32, format!("add i32 {previous}, %group")),
            _ => (Type::I32, format!("xor i32 %lane, {constant}")),
        };
        let name = w.temp(instruction);
        if ty == Type::I32 {
            previous.clone_from(&name);
        }
        if w.one_in(4) {
            w.offer(ty, name.clone());
        }
        values.push((ty, name));
    }
    values
}
