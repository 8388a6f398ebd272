// Gravitational accelerations of all pairs of bodies, with the host code that launches it.

// The little of HIP's runtime header that this file needs, so that it compiles without ROCm.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
struct dim3 {
  unsigned x, y, z;
};
extern "C" int __hipPushCallConfiguration(dim3 grid, dim3 block, __SIZE_TYPE__ lds = 0,
                                          void *stream = nullptr);
extern "C" int hipLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                               __SIZE_TYPE__ lds, void *stream);

using float4 = float __attribute__((ext_vector_type(4))); // Position, then mass.

constexpr unsigned threads = 256;
constexpr unsigned bodies_per_thread = 4;

__device__ static void sync_group() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// `count` is a multiple of the 1,024 bodies that a work-group owns.
extern "C" __global__ __attribute__((amdgpu_flat_work_group_size(threads, threads))) void
nbody(const float4 *__restrict bodies, float4 *__restrict accelerations, unsigned count,
      float softening) {
  __shared__ float4 tile[threads];
  unsigned thread = __builtin_amdgcn_workitem_id_x();
  unsigned first = (__builtin_amdgcn_workgroup_id_x() * threads + thread) * bodies_per_thread;

  float4 own[bodies_per_thread], pull[bodies_per_thread] = {};
  for (unsigned i = 0; i < bodies_per_thread; i++)
    own[i] = bodies[first + i];

  for (unsigned start = 0; start < count; start += threads) {
    sync_group();
    tile[thread] = bodies[start + thread];
    sync_group();
#pragma unroll 8
    for (unsigned j = 0; j < threads; j++) {
      float4 other = tile[j];
      for (unsigned i = 0; i < bodies_per_thread; i++) {
        auto d = other.xyz - own[i].xyz;
        float inverse = __builtin_amdgcn_rsqf(softening + d.x * d.x + d.y * d.y + d.z * d.z);
        pull[i].xyz += d * (other.w * inverse * inverse * inverse);
      }
    }
  }

  for (unsigned i = 0; i < bodies_per_thread; i++)
    accelerations[first + i] = pull[i];
}

// Softens by a hundredth of the bodies' root-mean-square distance from the origin.
void launch_nbody(const float4 *host_bodies, const float4 *bodies, float4 *accelerations,
                  unsigned count) {
  float squares = 0;
  for (unsigned i = 0; i < count; i++) {
    float4 body = host_bodies[i];
    squares += body.x * body.x + body.y * body.y + body.z * body.z;
  }
  dim3 grid = {count / (threads * bodies_per_thread), 1, 1}, block = {threads, 1, 1};
  nbody<<<grid, block>>>(bodies, accelerations, count, 1e-4f * squares / count);
}
