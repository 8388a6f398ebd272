// C = alpha * A * transpose(B), with half inputs and float output, on matrix cores.
// A work-group of four waves owns a 128x128 tile of C, and each wave a 64x64 quarter.
// Both sizes of C are multiples of 128, and `k` is a multiple of 32.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#include "sync.h"

#define TILE 128
#define DEPTH 32
#define PITCH (DEPTH + 8) // The padding spreads a column over the LDS banks.
#define STRIPS 2          // Each thread copies eight halves from each 64-row strip.

__attribute__((reqd_work_group_size(256, 1, 1)))
kernel void gemm(global const half *restrict a, global const half *restrict b,
                 global float *restrict c, uint n, uint k, float alpha) {
  local half a_tile[TILE * PITCH] __attribute__((aligned(16)));
  local half b_tile[TILE * PITCH] __attribute__((aligned(16)));

  uint thread = __builtin_amdgcn_workitem_id_x();
  uint tile_row = __builtin_amdgcn_workgroup_id_y() * TILE;
  uint tile_col = __builtin_amdgcn_workgroup_id_x() * TILE;
  uint copy_row = thread / 4, copy_col = thread % 4 * 8;
  uint wave_row = thread / 128 * 64, wave_col = thread / 64 % 2 * 64;
  uint lane = thread % 32, lane_group = thread / 32 % 2;

  a += (tile_row + copy_row) * k + copy_col;
  b += (tile_col + copy_row) * k + copy_col;

  half8 a_next[STRIPS], b_next[STRIPS];
#pragma unroll
  for (uint s = 0; s < STRIPS; s++) {
    a_next[s] = *(global const half8 *)(a + s * 64 * k);
    b_next[s] = *(global const half8 *)(b + s * 64 * k);
  }

  float16 sum[2][2] = {};
  for (uint done = 0; done < k; done += DEPTH) {
    sync_group();
#pragma unroll
    for (uint s = 0; s < STRIPS; s++) {
      *(local half8 *)&a_tile[(copy_row + s * 64) * PITCH + copy_col] = a_next[s];
      *(local half8 *)&b_tile[(copy_row + s * 64) * PITCH + copy_col] = b_next[s];
    }
    sync_group();

    // Fetch the next slice while this one is multiplied. The last trip fetches its own again.
    uint ahead = done + DEPTH < k ? done + DEPTH : done;
#pragma unroll
    for (uint s = 0; s < STRIPS; s++) {
      a_next[s] = *(global const half8 *)(a + s * 64 * k + ahead);
      b_next[s] = *(global const half8 *)(b + s * 64 * k + ahead);
    }

#pragma unroll
    for (uint step = 0; step < DEPTH; step += 8) {
      half4 a_part[2], b_part[2];
#pragma unroll
      for (uint i = 0; i < 2; i++) {
        uint at = (i * 32 + lane) * PITCH + step + lane_group * 4;
        a_part[i] = *(local half4 *)&a_tile[wave_row * PITCH + at];
        b_part[i] = *(local half4 *)&b_tile[wave_col * PITCH + at];
      }
#pragma unroll
      for (uint i = 0; i < 2; i++)
#pragma unroll
        for (uint j = 0; j < 2; j++)
          sum[i][j] = __builtin_amdgcn_mfma_f32_32x32x8f16(a_part[i], b_part[j], sum[i][j], 0, 0, 0);
    }
  }

#pragma unroll
  for (uint i = 0; i < 2; i++)
#pragma unroll
    for (uint e = 0; e < 16; e++) {
      uint row = tile_row + wave_row + i * 32 + e / 4 * 8 + lane_group * 4 + e % 4;
      global float *out = c + (row * n + tile_col + wave_col + lane);
      out[0] = alpha * sum[i][0][e];
      out[32] = alpha * sum[i][1][e];
    }
}
