; Each load is read at once, so a schedule gains by starting them together. LLVM 19 reads this too.
target triple = "amdgcn-amd-amdhsa"

define float @sum(ptr addrspace(1) %p, ptr addrspace(1) %q, ptr addrspace(1) %r) {
  %a = load float, ptr addrspace(1) %p
  %aa = fmul float %a, %a
  %b = load float, ptr addrspace(1) %q
  %ab = fadd float %aa, %b
  %c = load float, ptr addrspace(1) %r
  %abc = fadd float %ab, %c
  ret float %abc
}
