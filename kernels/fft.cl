// A 4,096-point complex FFT per work-group: three radix-16 Stockham passes.
// The 32 KiB that the passes exchange through LDS limit the waves, whatever the registers.
#include "sync.h"

#define THREADS 256
#define POINTS (THREADS * 16)

static float2 times(float2 a, float2 b) { return a.xx * b + a.yy * (float2)(-b.y, b.x); }

// exp(-2 pi i turns). The hardware's sine and cosine take their angle in turns.
static float2 twiddle(float turns) {
  return (float2)(__builtin_amdgcn_cosf(turns), -__builtin_amdgcn_sinf(turns));
}

// A four-point transform, in place, of the values `stride` apart.
__attribute__((always_inline)) static void radix4(float2 *v, uint stride) {
  float2 even_sum = v[0] + v[2 * stride], even_diff = v[0] - v[2 * stride];
  float2 odd_sum = v[stride] + v[3 * stride], odd_diff = v[stride] - v[3 * stride];
  float2 turned = (float2)(odd_diff.y, -odd_diff.x);
  v[0] = even_sum + odd_sum;
  v[stride] = even_diff + turned;
  v[2 * stride] = even_sum - odd_sum;
  v[3 * stride] = even_diff - turned;
}

// Leaves output 4a + b in v[4b + a].
__attribute__((always_inline)) static void radix16(float2 *v) {
#pragma unroll
  for (uint i = 0; i < 4; i++)
    radix4(v + i, 4);
#pragma unroll
  for (uint i = 0; i < 16; i++)
    if (i / 4 * (i % 4) != 0)
      v[i] = times(v[i], twiddle(i / 4 * (i % 4) / 16.0f));
#pragma unroll
  for (uint i = 0; i < 4; i++)
    radix4(v + 4 * i, 1);
}

__attribute__((reqd_work_group_size(THREADS, 1, 1)))
kernel void fft(global float2 *restrict signal) {
  local float2 exchange[POINTS];
  uint thread = __builtin_amdgcn_workitem_id_x();
  signal += (ulong)__builtin_amdgcn_workgroup_id_x() * POINTS + thread;

  float2 v[16];
#pragma unroll
  for (uint i = 0; i < 16; i++)
    v[i] = signal[i * THREADS];
  radix16(v);

#pragma unroll
  for (uint span = 1; span < THREADS; span *= 16) {
    uint first = thread / span * span * 16 + thread % span;
    sync_group();
#pragma unroll
    for (uint i = 0; i < 16; i++)
      exchange[first + i * span] = v[i % 4 * 4 + i / 4];
    sync_group();

    float turns = thread % (span * 16) / (span * 256.0f);
    v[0] = exchange[thread];
#pragma unroll
    for (uint i = 1; i < 16; i++)
      v[i] = times(exchange[thread + i * THREADS], twiddle(turns * i));
    radix16(v);
  }

#pragma unroll
  for (uint i = 0; i < 16; i++)
    signal[i * THREADS] = v[i % 4 * 4 + i / 4];
}
