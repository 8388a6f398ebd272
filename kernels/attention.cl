// Causal attention with a running softmax, on gfx12's matrix instructions.
// A wave owns 16 queries and walks the keys 32 at a time. Scores are kept transposed, so that
// a query's scores lie in two lanes and feed the second product without passing through LDS.
// `values` is transposed too: DIM rows of `length`. `scale` includes log2(e).
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define DIM 128
#define PARTS (DIM / 16)
#define multiply_add __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12

// The value in the lane 16 away, which holds the other half of this query's scores.
static float partner(float x) {
  uint bits = __builtin_astype(x, uint);
  bits = __builtin_amdgcn_permlanex16(bits, bits, 0x76543210, 0xfedcba98, false, false);
  return __builtin_astype(bits, float);
}

__attribute__((reqd_work_group_size(128, 1, 1)))
kernel void attention(global const half *restrict queries, global const half *restrict keys,
                      global const half *restrict values, global half *restrict output,
                      uint length, float scale) {
  uint thread = __builtin_amdgcn_workitem_id_x();
  uint lane = thread % 16, offset = thread / 16 % 2 * 8;
  uint first_query = __builtin_amdgcn_workgroup_id_x() * 64 +
                     __builtin_amdgcn_readfirstlane(thread / 32) * 16;
  uint query = first_query + lane;

  half8 q[PARTS];
#pragma unroll
  for (uint p = 0; p < PARTS; p++)
    q[p] = ((global const half8 *)&queries[query * DIM + offset])[p * 2];

  float8 sum[PARTS] = {};
  float top = -__builtin_inff(), total = 0.0f;
  for (uint key = 0; key <= first_query; key += 32) {
    float8 score[2] = {};
    float new_top = top;
#pragma unroll
    for (uint t = 0; t < 2; t++) {
      global const half8 *row = (global const half8 *)&keys[(key + t * 16 + lane) * DIM + offset];
#pragma unroll
      for (uint p = 0; p < PARTS; p++)
        score[t] = multiply_add(row[p * 2], q[p], score[t]);
#pragma unroll
      for (uint e = 0; e < 8; e++) {
        score[t][e] = key + t * 16 + offset + e <= query ? score[t][e] * scale : -__builtin_inff();
        new_top = __builtin_fmaxf(new_top, score[t][e]);
      }
    }
    new_top = __builtin_fmaxf(new_top, partner(new_top));
    float decay = __builtin_amdgcn_exp2f(top - new_top);
    top = new_top;
    total *= decay;

    half8 weight[2];
#pragma unroll
    for (uint i = 0; i < 16; i++) {
      float w = __builtin_amdgcn_exp2f(score[i / 8][i % 8] - top);
      weight[i / 8][i % 8] = (half)w;
      total += w;
    }

#pragma unroll
    for (uint p = 0; p < PARTS; p++) {
      global const half8 *row = (global const half8 *)&values[(p * 16 + lane) * length + key + offset];
      sum[p] = multiply_add(row[0], weight[0], sum[p] * decay);
      sum[p] = multiply_add(row[2], weight[1], sum[p]);
    }
  }

  float norm = __builtin_amdgcn_rcpf(total + partner(total));
#pragma unroll
  for (uint p = 0; p < PARTS; p++)
    ((global half8 *)&output[query * DIM + offset])[p * 2] = __builtin_convertvector(sum[p] * norm, half8);
}
