//! When accesses finish, and what the emulator refuses.

use wavesched_emulator::{Argument, Assembly, Launch, Program};

/// Runs `body` in one wave, with `s[2:3]` at the words 7 and 8. Gives `v1` of lane 0, or the error.
fn run(body: &str) -> Result<u32, String> {
    let text = format!(
        r#".amdgcn_target "amdgcn-amd-amdhsa--gfx942"
.type k,@function
k:
    s_load_dwordx2 s[2:3], s[0:1], 0x0
    s_mov_b64 exec, 1
    v_mov_b32 v1, 0
    s_waitcnt lgkmcnt(0)
    {}
    global_store_dword v0, v1, s[2:3]
    s_endpgm
.section .rodata
.amdhsa_kernel k
    .amdhsa_group_segment_fixed_size 4
    .amdhsa_user_sgpr_count 2
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
.end_amdhsa_kernel
amdhsa.kernels:
  - .args: [{{.offset: 0, .size: 8, .value_kind: global_buffer}}]
    .kernarg_segment_size: 8
    .name: k
    .private_segment_fixed_size: 4
    .uses_dynamic_stack: false
    .vgpr_count: 3
    .wavefront_size: 64
"#,
        body.replace(" / ", "\n")
    );
    let launch = Launch {
        groups: 1,
        group_size: 64,
        buffers: vec![vec![7, 8]],
        arguments: vec![Argument::Pointer { buffer: 0, word: 0 }],
        ..Launch::default()
    };
    let program = Program::decode(&Assembly::new(&text).kernel("k").unwrap());
    let buffers = program.and_then(|program| wavesched_emulator::run(&program, &launch));
    buffers.map(|buffers| buffers[0][0]).map_err(|error| format!("{error:#}"))
}

#[test]
fn a_load_ends_only_at_a_wait_that_covers_it() {
    let loads = "global_load_dword v1, v0, s[2:3] offset:4 / global_load_dword v2, v0, s[2:3]";
    for (wait, expected) in [("vmcnt(1)", 8), ("vmcnt(2)", 0), ("lgkmcnt(0)", 0)] {
        assert_eq!(run(&format!("{loads} / s_waitcnt {wait}")), Ok(expected), "{wait}");
    }
}

#[test]
fn scalar_loads_end_in_any_order() {
    let loads = "s_mov_b32 s4, 0 / s_load_dword s4, s[2:3], 0x4 / s_load_dword s5, s[2:3], 0x0";
    for (left, expected) in [(0, 8), (1, 0)] {
        let body = format!("{loads} / s_waitcnt lgkmcnt({left}) / v_mov_b32 v1, s4");
        assert_eq!(run(&body), Ok(expected));
    }
}

#[test]
fn a_wave_reads_its_own_store_without_a_wait() {
    let body = "v_mov_b32 v2, 5 / ds_write_b32 v0, v2 / ds_read_b32 v1, v0 / s_waitcnt lgkmcnt(0)";
    assert_eq!(run(body), Ok(5));
}

#[test]
fn what_was_never_written_is_noise() {
    for read in [
        "v_mov_b32 v1, v2",
        "v_mov_b32 v1, s9",
        "ds_read_b32 v1, v0 / s_waitcnt lgkmcnt(0)",
        "scratch_load_dword v1, off, off / s_waitcnt vmcnt(0)",
    ] {
        assert_ne!(run(read).unwrap(), 0, "{read}");
    }
}

#[test]
fn faults_are_errors() {
    for (body, cause) in [
        ("global_load_dword v2, v0, s[2:3] offset:8", "out of bounds"),
        ("global_load_dword v2, v0, s[2:3] offset:-4", "out of bounds"),
        ("ds_read_b32 v2, v0 offset:4", "out of bounds"),
        ("scratch_store_dword off, v1, off offset:4", "out of bounds"),
        ("v_mov_b32 v8, 0", "not allocated"),
        ("s_endpgm / v_sin_f32 v1, v1", "unknown instruction"),
        ("v_add_u32 v1, v1, v1 clamp", "unknown modifiers"),
        (".LBB0_1: / s_branch .LBB0_1", "does not end"),
    ] {
        let error = run(body).unwrap_err();
        assert!(error.contains(cause), "{body}: {error}");
    }
}
