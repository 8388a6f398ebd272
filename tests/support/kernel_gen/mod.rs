//! Seeded, varied LLVM IR kernels for every GPU generation.
//!
//! The kernels are made to be compiled, not run: their addresses and trip counts are arbitrary.

mod arithmetic;
mod control;
mod gpu;
mod memory;
mod special;
mod writer;

use gpu::GPUS;
use writer::{Type, Writer};

/// An IR module for `amdgcn-amd-amdhsa`, whose first function is its only kernel.
pub struct Kernel {
    /// The value for `-mcpu`, which the kernel also carries as its `target-cpu`.
    pub gpu: &'static str,
    /// The module's text.
    pub ir: String,
}

/// The kernel for `seed`, the same on every platform. Consecutive seeds take the GPUs in turn.
pub fn kernel(seed: u64) -> Kernel {
    let gpu = &GPUS[(seed % GPUS.len() as u64) as usize];
    let mut w = Writer::new(seed, gpu);
    let crowded = w.one_in(3);
    let group_size = w.choose(&[64, 256, 256, 1024]);
    let lds_words = w.choose(&[512, 512, 2048, 7168]);

    let mut attributes =
        format!(r#""target-cpu"="{}" "amdgpu-flat-work-group-size"="1,{group_size}""#, gpu.name);
    if gpu.has_both_wave_sizes() && w.wave_size == 64 {
        attributes += r#" "target-features"="+wavefrontsize64""#;
    }
    let callee_attributes = attributes.clone();
    if w.one_in(2) {
        let waves = gpu.max_waves / w.choose(&[1, 1, 2, 4]);
        attributes += &format!(r#" "amdgpu-waves-per-eu"="{waves},{waves}""#);
    }

    prologue(&mut w);
    let mut held = Vec::new();
    if crowded {
        held.extend(arithmetic::cheap_values(&mut w));
        held.extend(memory::wide_loads(&mut w));
    }
    let statements = if crowded { w.between(20, 40) } else { w.between(36, 72) };
    control::statements(&mut w, statements, 0);
    // A reader in a block of its own keeps the held values alive through all of the above.
    control::epilogue(&mut w, &held);

    let body = w.finish();
    let ir = format!(
        r#"target triple = "amdgcn-amd-amdhsa"

@tile = internal addrspace(3) global [{lds_words} x i32] poison, align 16

define amdgpu_kernel void @generated_{seed}(ptr addrspace(1) noalias %in, ptr addrspace(1) %out, ptr addrspace(4) %table, ptr %flat, i32 %n, float %scale) #0 {{
entry:
{body}  ret void
}}

declare hidden i32 @callee(i32, float, ptr addrspace(1)) #1

attributes #0 = {{ nounwind {attributes} }}
attributes #1 = {{ nounwind {callee_attributes} }}
"#
    );
    Kernel { gpu: gpu.name, ir }
}

/// Defines the names that any statement may use, and the first values.
fn prologue(w: &mut Writer) {
    w.line("%stack = alloca [80 x i32], align 16, addrspace(5)");
    w.line("%lane = call i32 @llvm.amdgcn.workitem.id.x()");
    w.line("%group = call i32 @llvm.amdgcn.workgroup.id.x()");
    w.offer(Type::I32, "%lane".into());
    w.offer(Type::F32, "%scale".into());
    for _ in 0..3 {
        memory::load(w);
    }
}
