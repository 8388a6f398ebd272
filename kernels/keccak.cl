// SHA3-256 (FIPS 202) of one padded message per thread.
// The state alone takes 50 of the 64 VGPRs that 16 waves leave, so the round loop spills.
#define RATE 17 // 64-bit words absorbed from each block.

static constant uchar rotation[25] = {0,  1,  62, 28, 27, 36, 44, 6,  55, 20, 3,  10, 43,
                                      25, 39, 41, 45, 15, 21, 8,  18, 2,  61, 56, 14};

__attribute__((always_inline)) static void round_of(ulong *state, ulong round_constant) {
  ulong parity[5], moved[25];
#pragma unroll
  for (uint x = 0; x < 5; x++)
    parity[x] = state[x] ^ state[x + 5] ^ state[x + 10] ^ state[x + 15] ^ state[x + 20];
#pragma unroll
  for (uint i = 0; i < 25; i++) {
    uint x = i % 5, y = i / 5;
    ulong mixed = state[i] ^ parity[(x + 4) % 5] ^ __builtin_rotateleft64(parity[(x + 1) % 5], 1);
    moved[y + (2 * x + 3 * y) % 5 * 5] = __builtin_rotateleft64(mixed, rotation[i]);
  }
#pragma unroll
  for (uint i = 0; i < 25; i++) {
    uint row = i / 5 * 5;
    state[i] = moved[i] ^ (~moved[row + (i + 1) % 5] & moved[row + (i + 2) % 5]);
  }
  state[0] ^= round_constant;
}

__attribute__((reqd_work_group_size(256, 1, 1), amdgpu_waves_per_eu(16, 16)))
kernel void keccak(global const ulong *restrict messages, constant ulong *restrict round_constants,
                   global ulong4 *restrict digests, uint blocks) {
  uint id = __builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x();
  messages += (ulong)id * blocks * RATE;

  ulong state[25] = {};
  for (uint block = 0; block < blocks; block++, messages += RATE) {
#pragma unroll
    for (uint i = 0; i < RATE; i++)
      state[i] ^= messages[i];
#pragma unroll 2
    for (uint round = 0; round < 24; round++)
      round_of(state, round_constants[round]);
  }
  digests[id] = (ulong4)(state[0], state[1], state[2], state[3]);
}
