use crate::{Scheduled, kernel, load, store, times, uniform_loop};

/// 32 registers in each bank.
const SMALL_BANKS: &str = r#""amdgpu-num-vgpr"="32""#;

/// Ten tuples that a loop multiplies into. It also scales the first `scaled` of them.
fn multiplies(scaled: u32) -> Scheduled {
    let scale =
        |i| format!("%c{i}.sub0:vreg_128_align2 = V_LSHLREV_B32_e32 1, %c{i}.sub0, implicit $exec");
    let multiply = |i| {
        format!(
            "%c{i}:vreg_128_align2 = V_MFMA_F32_16X16X16F16_vgprcd_e64 %a, %a, %c{i}, 0, 0, 0, implicit $mode, implicit $exec"
        )
    };
    let within = load("%a:vreg_64_align2", 2) + "\n" + &times(scaled, scale) + &times(10, multiply);
    let before = times(10, |i| load(&format!("%c{i}:vreg_128_align2"), 4));
    let after = times(10, |i| store(&format!("%c{i}"), 4));
    Scheduled::new(&kernel("gfx942", SMALL_BANKS, &(before + &uniform_loop(&within) + &after)))
}

#[test]
fn what_only_multiplies_touch_moves_without_a_copy() {
    let result = multiplies(5);
    result.assert_ends_spills("accumulate");
    assert!(result.count(1, "areg_128_align2 = V_MFMA_F32_16X16X16F16_e64") >= 4);
    assert_eq!(result.count(1, "COPY"), 0);
}

#[test]
fn vector_work_gets_its_operands_through_copies() {
    let result = multiplies(10);
    result.assert_ends_spills("accumulate");
    assert_eq!(result.count(1, "COPY"), 2 * result.count(1, "V_MFMA_F32_16X16X16F16_e64"));
}

#[test]
fn what_passes_through_a_loop_is_parked_outside_it() {
    let sum =
        |name: &str, i| format!("%{name}{i}:vgpr_32 = V_ADD_U32_e32 1, %{name}{i}, implicit $exec");
    let touch = |name: &str| times(20, |i| sum(name, i) + "\n" + &store(&format!("%{name}{i}"), 1));
    let fetch = |name: &str| times(20, |i| load(&format!("%{name}{i}:vgpr_32"), 1));
    let body = fetch("idle") + &uniform_loop(&(fetch("busy") + &touch("busy"))) + &touch("idle");
    let result = Scheduled::new(&kernel("gfx942", SMALL_BANKS, &body));
    result.assert_ends_spills("accumulate");
    assert_eq!(result.count(1, "COPY") + result.count(1, "agpr"), 0);
}
