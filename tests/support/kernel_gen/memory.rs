//! Loads, stores, atomics and synchronisation, in every address space.

use super::writer::{Type, Writer};

#[derive(Clone, Copy, PartialEq)]
enum Space {
    Input,
    Constant,
    Global,
    Lds,
    Private,
    Flat,
}

const WRITABLE: [Space; 6] =
    [Space::Global, Space::Global, Space::Lds, Space::Lds, Space::Private, Space::Flat];

/// A pointer with its type, aligned to 16 bytes.
fn address(w: &mut Writer, space: Space) -> String {
    let (pointer, base, slots) = match space {
        Space::Input => ("ptr addrspace(1)", "%in", 1024),
        Space::Constant => ("ptr addrspace(4)", "%table", 64),
        Space::Lds => ("ptr addrspace(3)", "@tile", 64),
        Space::Private => ("ptr addrspace(5)", "%stack", 8),
        Space::Flat if w.gpu.generation > 6 => ("ptr", "%flat", 1024),
        Space::Global | Space::Flat => ("ptr addrspace(1)", "%out", 1024),
    };
    let index = match w.between(0, 3) {
        _ if space == Space::Constant => "%group".into(),
        0 => w.operand(Type::I32),
        _ => "%lane".into(),
    };
    let slot = w.temp(format!("and i32 {index}, {}", slots - 1));
    let offset = w.between(0, slots.min(64) - 1);
    let row = w.temp(format!("getelementptr inbounds [4 x i32], {pointer} {base}, i32 {slot}"));
    let at = w.temp(format!("getelementptr inbounds [4 x i32], {pointer} {row}, i32 {offset}"));
    format!("{pointer} {at}")
}

fn volatility(w: &mut Writer) -> &'static str {
    if w.one_in(10) { "volatile " } else { "" }
}

/// Puts a new value of type `ty` in scope without reading any other.
pub fn load_input(w: &mut Writer, ty: Type) {
    let offset = w.between(0, 255);
    let row = w.temp("getelementptr inbounds [4 x i32], ptr addrspace(1) %in, i32 %lane");
    let at =
        w.temp(format!("getelementptr inbounds [4 x i32], ptr addrspace(1) {row}, i32 {offset}"));
    w.define(ty, format!("load {ty}, ptr addrspace(1) {at}, align 16"));
}

pub fn load(w: &mut Writer) {
    let space =
        if w.one_in(3) { w.choose(&[Space::Input, Space::Constant]) } else { w.choose(&WRITABLE) };
    let (at, ty, volatile) = (address(w, space), w.choose(&Type::COMMON), volatility(w));
    w.define(ty, format!("load {volatile}{ty}, {at}, align 16"));
}

pub fn store(w: &mut Writer) {
    let (space, ty) = (w.choose(&WRITABLE), w.type_in_scope());
    let (at, value, volatile) = (address(w, space), w.operand(ty), volatility(w));
    w.line(format!("store {volatile}{ty} {value}, {at}, align 16"));
}

/// Register tuples that cannot be recomputed. They come from writable memory, so LLVM does not
/// sink them to their readers.
pub fn wide_loads(w: &mut Writer) -> Vec<(Type, String)> {
    let load_one = |w: &mut Writer| {
        let (ty, at) = (Type::float(32, w.choose(&[2, 4, 4, 8])), address(w, Space::Global));
        (ty, w.temp(format!("load {ty}, {at}, align 16")))
    };
    (0..w.between(2, 14)).map(|_| load_one(w)).collect()
}

pub fn atomic(w: &mut Writer) {
    let space = w.choose(&[Space::Global, Space::Lds, Space::Flat]);
    let (at, value) = (address(w, space), w.operand(Type::I32));
    let scope = w.choose(&[r#"syncscope("workgroup")"#, r#"syncscope("agent")"#]);
    match w.between(0, 5) {
        0 => w.define(Type::I32, format!("load atomic i32, {at} {scope} acquire, align 4")),
        1 => w.line(format!("store atomic i32 {value}, {at} {scope} release, align 4")),
        2 => {
            let pair =
                w.temp(format!("cmpxchg {at}, i32 %n, i32 {value} {scope} acq_rel monotonic"));
            w.define(Type::I32, format!("extractvalue {{ i32, i1 }} {pair}, 0"));
        }
        _ => {
            let operation = w.choose(&["add", "umax", "xchg", "or"]);
            let order = w.choose(&["monotonic", "monotonic", "seq_cst"]);
            let old = w.temp(format!("atomicrmw {operation} {at}, i32 {value} {scope} {order}"));
            if w.one_in(2) {
                w.offer(Type::I32, old);
            }
        }
    }
}

pub fn fence(w: &mut Writer) {
    let scope = w.choose(&["wavefront", "workgroup", "agent"]);
    let order = w.choose(&["acquire", "release", "seq_cst"]);
    w.line(format!(r#"fence syncscope("{scope}") {order}"#));
}

pub fn barrier(w: &mut Writer) {
    w.line(r#"fence syncscope("workgroup") release"#);
    w.line("call void @llvm.amdgcn.s.barrier()");
    w.line(r#"fence syncscope("workgroup") acquire"#);
}
