; Three bounds-checked loads, each with its reader before the next guard.
target triple = "amdgcn-amd-amdhsa"

@tile = internal addrspace(3) global [768 x float] poison

define amdgpu_kernel void @guarded(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out, i32 %n) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  br label %check0
check0:
  %at0 = add i32 %id, 0
  %inside0 = icmp ult i32 %at0, %n
  br i1 %inside0, label %load0, label %join0
load0:
  %from0 = getelementptr float, ptr addrspace(1) %in, i32 %at0
  %loaded0 = load float, ptr addrspace(1) %from0
  br label %join0
join0:
  %value0 = phi float [ %loaded0, %load0 ], [ 0.0, %check0 ]
  %to0 = getelementptr float, ptr addrspace(3) @tile, i32 %at0
  store float %value0, ptr addrspace(3) %to0
  br label %check1
check1:
  %at1 = add i32 %id, 256
  %inside1 = icmp ult i32 %at1, %n
  br i1 %inside1, label %load1, label %join1
load1:
  %from1 = getelementptr float, ptr addrspace(1) %in, i32 %at1
  %loaded1 = load float, ptr addrspace(1) %from1
  br label %join1
join1:
  %value1 = phi float [ %loaded1, %load1 ], [ 0.0, %check1 ]
  %to1 = getelementptr float, ptr addrspace(3) @tile, i32 %at1
  store float %value1, ptr addrspace(3) %to1
  br label %check2
check2:
  %at2 = add i32 %id, 512
  %inside2 = icmp ult i32 %at2, %n
  br i1 %inside2, label %load2, label %join2
load2:
  %from2 = getelementptr float, ptr addrspace(1) %in, i32 %at2
  %loaded2 = load float, ptr addrspace(1) %from2
  br label %join2
join2:
  %value2 = phi float [ %loaded2, %load2 ], [ 0.0, %check2 ]
  %to2 = getelementptr float, ptr addrspace(3) @tile, i32 %at2
  store float %value2, ptr addrspace(3) %to2
  %other = getelementptr float, ptr addrspace(3) @tile, i32 %n
  %result = load float, ptr addrspace(3) %other
  store float %result, ptr addrspace(1) %out
  ret void
}
