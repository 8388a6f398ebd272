//! Calls, inline assembly, cross-lane and matrix operations, and scheduling hints.

use super::arithmetic::comparison;
use super::gpu::Matrix;
use super::writer::{Type, Writer};

pub fn call(w: &mut Writer) {
    let (a, b) = (w.operand(Type::I32), w.operand(Type::F32));
    w.define(Type::I32, format!("call i32 @callee(i32 {a}, float {b}, ptr addrspace(1) %out)"));
}

/// Assembly with a tie, an early clobber, physical registers or side effects.
pub fn inline_assembly(w: &mut Writer) {
    let (text, constraints) = w.choose(&[
        (r"v_xor_b32 $0, $2, $1", "=v,v,s"),
        (r"v_or_b32 $0, $2, $0", "=v,0,s"),
        (r"v_mov_b32 $0, $2\0Av_and_b32 $0, $1, $0", "=&v,v,s"),
        (r"v_mov_b32 v7, $2\0Av_or_b32 $0, $1, v7", "=v,v,s,~{v7},~{vcc}"),
        (r"v_and_b32 $0, $2, $1", "={v3},{v5},s"),
        (r"v_xor_b32 $0, $2, $1", "=v,v,s,~{memory}"),
    ]);
    let effect = w.choose(&["", "sideeffect "]);
    let a = w.operand(Type::I32);
    w.define(
        Type::I32,
        format!(r#"call i32 asm {effect}"{text}", "{constraints}"(i32 {a}, i32 %n)"#),
    );
}

pub fn cross_lane(w: &mut Writer) {
    if w.one_in(6) {
        let (condition, ty) = (comparison(w), Type::int(w.wave_size, 1));
        return w.define(ty, format!("call {ty} @llvm.amdgcn.ballot(i1 {condition})"));
    }
    let a = w.operand(Type::I32);
    let operation = match w.between(0, 6) {
        0 => format!("readlane(i32 {a}, i32 {})", w.uniform()),
        1 => format!("ds.swizzle(i32 {a}, i32 1055)"),
        2 if w.gpu.generation >= 8 => format!("ds.bpermute(i32 %lane, i32 {a})"),
        3 | 4 if w.gpu.generation >= 8 => {
            // Always a step of a scan: LLVM 22 folds a bare DPP move into a conversion to
            // double on gfx12, and its own verifier rejects the result.
            let shift = format!("update.dpp(i32 0, i32 {a}, i32 273, i32 15, i32 15, i1 false)");
            let neighbour = w.temp(format!("call i32 @llvm.amdgcn.{shift}"));
            return w.define(Type::I32, format!("add i32 {a}, {neighbour}"));
        }
        5 if w.gpu.generation >= 10 => {
            format!("permlanex16(i32 {a}, i32 {a}, i32 %n, i32 %group, i1 false, i1 false)")
        }
        _ => format!("readfirstlane(i32 {a})"),
    };
    w.define(Type::I32, format!("call i32 @llvm.amdgcn.{operation}"));
}

/// A chain of matrix products, or nothing on a GPU without them.
pub fn matrix(w: &mut Writer) {
    let per_lane = 256 / w.wave_size;
    let (name, halves, sums) = match w.gpu.matrix {
        Matrix::None => return,
        Matrix::Mfma => w.choose(&[("mfma.f32.16x16x16f16", 4, 4), ("mfma.f32.32x32x8f16", 4, 16)]),
        Matrix::Wmma11 => ("wmma.f32.16x16x16.f16", 16, per_lane),
        Matrix::Wmma12 => ("wmma.f32.16x16x16.f16", per_lane, per_lane),
        Matrix::Wmma1250 => ("wmma.f32.16x16x32.f16", 16, per_lane),
    };
    let (input, sum) = (Type::float(16, halves), Type::float(32, sums));
    for _ in 0..w.between(1, 4) {
        super::memory::load_input(w, input);
        let (a, b, c) = (w.operand(input), w.operand(input), w.operand(sum));
        let arguments = match w.gpu.matrix {
            Matrix::Mfma => format!("{input} {a}, {input} {b}, {sum} {c}, i32 0, i32 0, i32 0"),
            Matrix::Wmma1250 => {
                format!("i1 0, {input} {a}, i1 0, {input} {b}, i16 0, {sum} {c}, i1 0, i1 0")
            }
            _ => format!("{input} {a}, {input} {b}, {sum} {c}"),
        };
        w.define(sum, format!("call {sum} @llvm.amdgcn.{name}({arguments})"));
    }
}

pub fn hint(w: &mut Writer) {
    let mask = w.choose(&[0, 0x1, 0x2, 0x4, 0x8, 0x10, 0x20, 0x80, 0x100, 0x6]);
    let intrinsic = match w.between(0, 5) {
        0 => "s.setprio(i16 1)".into(),
        1 => "wave.barrier()".into(),
        2 => format!("sched.group.barrier(i32 {mask}, i32 {}, i32 0)", w.between(1, 3)),
        _ => format!("sched.barrier(i32 {mask})"),
    };
    w.line(format!("call void @llvm.amdgcn.{intrinsic}"));
}
