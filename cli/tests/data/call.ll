; A value is live across a call that overwrites the first two callee-saved VGPRs.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @caller(ptr addrspace(1) %p) #0 {
  %v = load volatile i32, ptr addrspace(1) %p
  call void @callee()
  store volatile i32 %v, ptr addrspace(1) %p
  ret void
}
define internal void @callee() noinline norecurse nounwind #0 {
  call void asm sideeffect "v_mov_b32 v40, 0\0Av_mov_b32 v41, 0", "~{v40},~{v41}"()
  ret void
}
attributes #0 = { "target-cpu"="gfx942" }
