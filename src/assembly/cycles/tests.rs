use wavesched_mir::{Module, TargetOptions};

/// The cycles of `code`, whose lines are parted by ` | `, in a function that holds `mir`.
fn cycles_with(gpu: &str, mir: &str, waves: u32, code: &str) -> f64 {
    let text = format!("name: k\nbody: |\n  bb.0:\n    {mir}\n    S_ENDPGM 0\n");
    let target = TargetOptions { mcpu: Some(gpu.into()), ..TargetOptions::default() };
    let module = Module::parse(&text, &target).unwrap();
    super::per_wave(&module.functions()[0], &code.replace(" | ", "\n"), waves)
}

fn cycles(gpu: &str, waves: u32, code: &str) -> f64 {
    cycles_with(gpu, "", waves, code)
}

const LOAD: &str = "global_load_dword v0, v[2:3], off";
const ADD: &str = "v_add_f32_e32 v8, v9, v10";

#[test]
fn more_waves_hide_a_wait() {
    let code = format!("{LOAD} | s_waitcnt vmcnt(0) | s_endpgm");
    let (alone, together) = (cycles("gfx942", 1, &code), cycles("gfx942", 8, &code));
    assert!(alone > 300.0 && together < alone / 6.0, "{alone} {together}");
}

#[test]
fn a_wait_covers_all_older_operations_and_no_younger_ones() {
    let cycles = |first, second| {
        cycles("gfx942", 1, &format!("{first} | {second} | s_waitcnt lgkmcnt(1) | s_endpgm"))
    };
    let (slow, fast) = ("flat_load_dword v0, v[2:3]", "ds_read_b32 v1, v4");
    assert!(cycles(slow, fast) > 3.0 * cycles(fast, slow));
}

#[test]
fn a_load_stays_in_flight_over_a_back_edge() {
    let work = [ADD; 100].join(" | ");
    let run = |body| cycles("gfx942", 1, &format!(".LBB0_1: | {body} | s_cbranch_scc1 .LBB0_1"));
    let ahead = run(format!("s_waitcnt vmcnt(0) | {LOAD} | {work}"));
    let in_time = run(format!("{LOAD} | s_waitcnt vmcnt(0) | {work}"));
    assert!(in_time > 1.6 * ahead, "{in_time} {ahead}");
}

#[test]
fn a_loop_counts_the_same_wherever_its_blocks_stand() {
    let straight = ".LBB0_1: | s_nop 7 | s_cbranch_scc1 .LBB0_3 | s_nop 1 | s_branch .LBB0_1 | \
                    .LBB0_3: | s_endpgm";
    let rotated = "s_branch .LBB0_2 | .LBB0_1: | s_nop 1 | .LBB0_2: | s_nop 7 | \
                   s_cbranch_scc0 .LBB0_1 | s_endpgm";
    assert_eq!(cycles("gfx942", 1, straight), 8.0 * 48.0 + 4.0);
    assert_eq!(cycles("gfx942", 1, rotated), 8.0 * 44.0 + 8.0);
}

#[test]
fn rdna_waits_for_results_and_issues_a_pair_at_once() {
    let pair = "v_dual_mov_b32 v0, 0 :: v_dual_mov_b32 v1, 0";
    assert_eq!(cycles("gfx1100", 1, &format!("{pair} | v_add_f32_e32 v2, v4, v3")), 2.0);
    assert_eq!(cycles("gfx1100", 1, &format!("{pair} | v_add_f32_e32 v2, -v1, v3")), 6.0);
}

#[test]
fn matrix_work_blocks_the_units_that_it_shares() {
    let beside = |opcode: &str, mnemonic: &str, other: &str| {
        let mir = format!(
            "%0:areg_512_align2 = {opcode} undef %1:vgpr_32, undef %1, 0, 0, 0, 0, implicit $mode, implicit $exec"
        );
        let matrix = format!("{mnemonic} a[0:15], v0, v1, 0");
        let both = format!("{matrix} | {other} | {other}");
        cycles_with("gfx942", &mir, 1, &both) - cycles_with("gfx942", &mir, 1, &matrix)
    };
    let half = ("V_MFMA_F32_32X32X8F16_e64", "v_mfma_f32_32x32x8_f16");
    assert_eq!(beside(half.0, half.1, ADD), 0.0);
    assert_eq!(beside(half.0, half.1, "v_pk_add_f32 v[8:9], v[10:11], v[12:13]"), 8.0);
    assert_eq!(beside("V_MFMA_F32_32X32X2F32_e64", "v_mfma_f32_32x32x2_f32", ADD), 8.0);
}

#[test]
fn a_barrier_keeps_the_waves_of_a_work_group_in_step() {
    let work = [ADD; 400].join(" | ");
    let run = |barrier| {
        let body = format!("{LOAD} | s_waitcnt vmcnt(0) | {barrier} | {work} | {barrier}");
        cycles("gfx1030", 2, &format!(".LBB0_1: | {body} | s_cbranch_scc1 .LBB0_1 | s_endpgm"))
    };
    assert!(run("s_barrier") > 1.2 * run("s_nop 0"));
    assert!(run("s_barrier_signal -1 | s_barrier_wait -1") > 1.2 * run("s_nop 0"));
}
