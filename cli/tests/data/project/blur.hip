#include "runtime.h"

#ifdef RDC
__device__ float weight(int tap);
#else
__device__ static float weight(int tap) { return 1.0f / (1 + tap); }
#endif

using float4 = float __attribute__((ext_vector_type(4)));

template <int taps> __global__ void blur(const float4 *__restrict in, float4 *__restrict out) {
  const unsigned at = __builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x();
  float4 rows[taps];
#pragma unroll
  for (int tap = 0; tap < taps; tap++)
    rows[tap] = in[at + 4096 * tap];
#pragma unroll
  for (int tap = 0; tap < taps; tap++)
    out[at + 4096 * tap] = rows[tap] * weight(tap) + rows[(tap + 1) % taps];
}

template __global__ void blur<8>(const float4 *, float4 *);
template __global__ void blur<40>(const float4 *, float4 *);
