use crate::{Scheduled, kernel, load, store, times, uniform_loop};

const FEW_VECTORS: &str = r#""amdgpu-num-vgpr"="24""#;
const FEW_SCALARS: &str = r#""amdgpu-num-sgpr"="48""#;

/// A kernel that defines `count` values before a loop, and reads each within it.
fn hoisted(
    attributes: &str,
    count: u32,
    define: fn(u32) -> String,
    read: fn(u32) -> String,
) -> Scheduled {
    let body = times(count, define) + &uniform_loop(&times(count, read));
    Scheduled::new(&kernel("gfx906", attributes, &body))
}

#[test]
fn addresses_are_made_again_with_their_carries() {
    let address = |i| {
        format!(
            "undef %a{i}.sub0:vreg_64, %c{i}:sreg_64_xexec = V_ADD_CO_U32_e64 {i}, %0, 0, implicit $exec
            %a{i}.sub1:vreg_64, dead %d{i}:sreg_64_xexec = V_ADDC_U32_e64 0, %0, %c{i}, 0, implicit $exec"
        )
    };
    let result = hoisted(FEW_VECTORS, 16, address, |i| store(&format!("%a{i}"), 2));
    result.assert_ends_spills("recompute");
    assert!(result.count(1, "V_ADDC_U32") > 0);
    assert_eq!(result.count(1, "V_ADDC_U32"), result.count(1, "V_ADD_CO_U32"));
}

#[test]
fn a_carry_may_pass_through_vcc() {
    let address = |i| {
        format!(
            "undef %a{i}.sub0:vreg_64 = V_ADD_CO_U32_e32 {i}, %0, implicit-def $vcc, implicit $exec
            %c{i}:sreg_64_xexec = COPY killed $vcc
            %a{i}.sub1:vreg_64, dead %d{i}:sreg_64_xexec = V_ADDC_U32_e64 0, %0, %c{i}, 0, implicit $exec"
        )
    };
    hoisted(FEW_VECTORS, 16, address, |i| store(&format!("%a{i}"), 2))
        .assert_ends_spills("recompute");
}

#[test]
fn a_tied_operand_is_made_again_in_the_new_register() {
    let sum = |i| {
        format!(
            "%a{i}:vgpr_32 = V_MOV_B32_e32 {i}, implicit $exec
            %a{i}:vgpr_32 = nofpexcept V_FMAC_F32_e32 %0, %0, %a{i}, implicit $mode, implicit $exec"
        )
    };
    let result = hoisted(FEW_VECTORS, 32, sum, |i| store(&format!("%a{i}"), 1));
    result.assert_ends_spills("recompute");
    assert_eq!(result.count(1, "V_FMAC"), result.count(1, "V_MOV_B32"));
}

#[test]
fn each_link_of_a_shared_chain_is_cloned_once() {
    let link = |i: u32| format!("%p{}:vgpr_32 = V_XOR_B32_e32 {i}, %p{i}, implicit $exec", i + 1);
    let read = |i| store(&format!("%p{i}"), 1);
    let busy = times(16, |i| load(&format!("%x{i}:vgpr_32"), 1))
        + &times(16, |i| store(&format!("%x{i}"), 1));
    let body = [
        load("%p0:vgpr_32", 1) + "\n",
        times(20, link),
        times(21, read),
        uniform_loop(&busy),
        times(21, read),
    ];
    let result = Scheduled::new(&kernel("gfx906", FEW_VECTORS, &body.concat()));
    result.assert_ends_spills("recompute");
    assert_eq!(result.count(1, "V_XOR"), 0);
    assert!((1..=20).contains(&result.count(2, "V_XOR")), "{}", result.text);
}

#[test]
fn a_value_stays_if_the_loop_overwrites_its_input() {
    let before = load("%x:vgpr_32", 1)
        + "\n"
        + &times(32, |i| format!("%a{i}:vgpr_32 = V_XOR_B32_e32 {i}, %x, implicit $exec"));
    let within = times(32, |i| store(&format!("%a{i}"), 1))
        + &store("%x", 1)
        + "\n"
        + &load("%x:vgpr_32", 1);
    let result = Scheduled::new(&kernel("gfx906", FEW_VECTORS, &(before + &uniform_loop(&within))));
    assert_eq!(result.count(1, "V_XOR"), 0);
    assert!(result.spills()[1] > 0);
}

#[test]
fn scalars_are_made_again_outside_the_life_of_scc() {
    let sum = |i| format!("%s{i}:sreg_32 = S_ADD_I32 %2.sub0, {i}, implicit-def dead $scc");
    let read = |i| {
        format!(
            "S_CMP_EQ_U32 %trips, {i}, implicit-def $scc
            %t{i}:sreg_32 = S_CSELECT_B32 %s{i}, 0, implicit killed $scc
            %v{i}:vgpr_32 = COPY %t{i}\n"
        ) + &store(&format!("%v{i}"), 1)
    };
    hoisted(FEW_SCALARS, 56, sum, read).assert_ends_spills("recompute");
}

fn compare(i: u32) -> String {
    format!("%m{i}:sreg_64 = V_CMP_GT_U32_e64 {i}, %0, implicit $exec")
}

/// Reads the bits of all threads.
fn store_mask(i: u32) -> String {
    format!("%v{i}:vgpr_32 = V_ADD_U32_e32 %m{i}.sub0, %v, implicit $exec\n")
        + &store(&format!("%v{i}"), 1)
}

#[test]
fn a_mask_is_made_again_only_for_the_same_threads() {
    let within = load("%v:vgpr_32", 1) + "\n" + &times(56, store_mask);
    let uniform = times(56, compare) + &uniform_loop(&within);
    Scheduled::new(&kernel("gfx906", FEW_SCALARS, &uniform)).assert_ends_spills("recompute");

    let divergent = format!(
        "{}
        %left:sreg_64 = S_MOV_B64 0
        S_BRANCH %bb.1
        bb.1:
        successors: %bb.1, %bb.2
        {within}
        %done:sreg_64 = V_CMP_EQ_U32_e64 0, %v, implicit $exec
        %left:sreg_64 = S_OR_B64 %done, %left, implicit-def dead $scc
        $exec = S_ANDN2_B64_term $exec, %left, implicit-def $scc
        S_CBRANCH_EXECNZ %bb.1, implicit $exec
        S_BRANCH %bb.2
        bb.2:
        $exec = S_OR_B64 $exec, %left, implicit-def $scc",
        times(56, compare)
    );
    assert_eq!(Scheduled::new(&kernel("gfx906", FEW_SCALARS, &divergent)).count(1, "V_CMP_GT"), 0);
}

#[test]
fn arguments_are_loaded_again_in_pieces() {
    let tuple = |i: u32| {
        format!(
            "early-clobber %t{i}:sgpr_512 = S_LOAD_DWORDX16_IMM_ec %1, {}, 0 :: (dereferenceable invariant load (s512), align 8, addrspace 4)",
            64 + 64 * i
        )
    };
    let read = |i: u32| {
        format!("%v:vgpr_32 = V_XOR_B32_e32 %t{}.sub{}, %v, implicit $exec\n", i % 4, i / 4)
            + &store("%v", 1)
    };
    let body = load("%v:vgpr_32", 1) + "\n" + &times(4, tuple) + &uniform_loop(&times(64, read));
    let result = Scheduled::new(&kernel("gfx906", FEW_SCALARS, &body));
    result.assert_ends_spills("recompute");
    assert!(!result.text.contains("DWORDX16") && result.count(1, "S_LOAD_DWORDX4_IMM_ec") > 0);
    for offset in (64..320).step_by(16) {
        let piece = format!(
            "%1, {offset}, 0 :: (dereferenceable invariant load (s128), align 4, addrspace 4)"
        );
        assert!(result.text.contains(&piece), "nothing loads at {offset}:\n{}", result.text);
    }
}

#[test]
fn a_register_that_its_reader_writes_again_stays_one_web() {
    let define = |i| {
        format!("%a{i}:vgpr_32 = V_XOR_B32_e32 {i}, %0, implicit $exec\n")
            + &store(&format!("%a{i}"), 1)
    };
    let update = |i| {
        format!("%a{i}:vgpr_32 = V_ADD_U32_e32 %x, %a{i}, implicit $exec\n")
            + &store(&format!("%a{i}"), 1)
    };
    let body = times(32, define) + &uniform_loop(&load("%x:vgpr_32", 1)) + &times(32, update);
    Scheduled::new(&kernel("gfx906", FEW_VECTORS, &body)).assert_ends_spills("recompute");
}

#[test]
fn half_of_a_tuple_is_made_again_in_a_guard_after_the_other_half_was_rewritten() {
    let guard = |number: u32, body: String| {
        let (inner, join) = (2 * number + 1, 2 * number + 2);
        format!(
            "%test{number}:sreg_64 = V_CMP_GT_U32_e64 9, %0, implicit $exec
            %saved{number}:sreg_64 = COPY $exec, implicit-def $exec
            %on{number}:sreg_64 = S_AND_B64 %saved{number}, %test{number}, implicit-def dead $scc
            $exec = S_MOV_B64_term %on{number}
            S_CBRANCH_EXECZ %bb.{join}, implicit $exec
            bb.{inner}:
            {body}
            bb.{join}:
            $exec = S_OR_B64 $exec, %saved{number}, implicit-def $scc\n"
        )
    };
    let define = |i| {
        format!(
            "undef %t{i}.sub0:vreg_64 = V_XOR_B32_e32 {i}, %0, implicit $exec
            %t{i}.sub1:vreg_64 = V_MOV_B32_e32 0, implicit $exec"
        )
    };
    let put = |half| times(14, |i| store(&format!("%t{i}.sub{half}"), 1));
    let rewrite = times(14, |i| load(&format!("%t{i}.sub1:vreg_64"), 1));
    let body = [times(14, define), put(0), guard(0, rewrite), put(1), guard(1, put(0))];
    Scheduled::new(&kernel("gfx906", FEW_VECTORS, &body.concat())).assert_ends_spills("recompute");
}
