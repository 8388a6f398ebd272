// A direct 3x3 convolution with bias and ReLU over planar channels.
// A thread keeps 4x4 pixels of four output channels in registers, so VGPRs limit the waves.
// `width` and `height` are those of the output; input planes are two pixels larger each way.
#define BLOCK 4
#define FILTERS 4
#define WINDOW (BLOCK + 2)

__attribute__((reqd_work_group_size(16, 16, 1)))
kernel void conv(global const float *restrict input, constant float *restrict weights,
                 constant float *restrict bias, global float *restrict output, uint width,
                 uint height, uint channels) {
  uint x = (__builtin_amdgcn_workgroup_id_x() * 16 + __builtin_amdgcn_workitem_id_x()) * BLOCK;
  uint y = (__builtin_amdgcn_workgroup_id_y() * 16 + __builtin_amdgcn_workitem_id_y()) * BLOCK;
  uint first_filter = __builtin_amdgcn_workgroup_id_z() * FILTERS;
  if (x >= width || y >= height)
    return;

  uint pitch = width + 2;
  input += y * pitch + x;
  weights += first_filter * channels * 9;

  float4 sum[FILTERS][BLOCK] = {};
  for (uint channel = 0; channel < channels; channel++) {
    float window[WINDOW][WINDOW];
#pragma unroll
    for (uint row = 0; row < WINDOW; row++)
#pragma unroll
      for (uint col = 0; col < WINDOW; col++)
        window[row][col] = (input + row * pitch)[col];

#pragma unroll
    for (uint filter = 0; filter < FILTERS; filter++)
#pragma unroll
      for (uint tap = 0; tap < 9; tap++)
#pragma unroll
        for (uint row = 0; row < BLOCK; row++) {
          const float *w = &window[row + tap / 3][tap % 3];
          sum[filter][row] += weights[filter * 9 + tap] * (float4)(w[0], w[1], w[2], w[3]);
        }

    input += pitch * (height + 2);
    weights += FILTERS * 9;
  }

#pragma unroll
  for (uint filter = 0; filter < FILTERS; filter++)
#pragma unroll
    for (uint row = 0; row < BLOCK; row++) {
      uint plane = first_filter + filter;
      *(global float4 *)&output[(plane * height + y + row) * width + x] =
          __builtin_elementwise_maxnum(sum[filter][row] + bias[plane], (float4)0.0f);
    }
}
