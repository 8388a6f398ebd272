//! Partial-register rewriting.

use wavesched::rewrite_partial_regs;

use crate::{mir, run};

#[track_caller]
fn rewrites(before: &str, after: &str) {
    assert_eq!(run(rewrite_partial_regs, &mir(before), "gfx90a"), mir(after));
}

#[test]
fn a_piece_that_covers_the_rest_becomes_whole_and_its_write_loses_undef() {
    rewrites(
        "undef %0.sub2_sub3:vreg_128 = IMPLICIT_DEF
        S_ENDPGM 0, implicit %0.sub3, implicit undef %0.sub2_sub3",
        "%1:vreg_64 = IMPLICIT_DEF
        S_ENDPGM 0, implicit %1.sub1, implicit undef %1",
    );
}

#[test]
fn gaps_and_the_undef_of_a_partial_write_stay() {
    rewrites(
        "undef %0.sub3:areg_256 = IMPLICIT_DEF
        %0.sub5:areg_256 = IMPLICIT_DEF",
        "undef %1.sub0:areg_96 = IMPLICIT_DEF
        %1.sub2:areg_96 = IMPLICIT_DEF",
    );
}

#[test]
fn scalar_pieces_keep_their_alignment() {
    rewrites(
        "undef %0.sub5:sgpr_256 = IMPLICIT_DEF
        %0.sub6_sub7:sgpr_256 = IMPLICIT_DEF",
        "undef %1.sub1:sgpr_128 = IMPLICIT_DEF
        %1.sub2_sub3:sgpr_128 = IMPLICIT_DEF",
    );
}

#[test]
fn debug_operands_follow_without_keeping_the_register_wide() {
    rewrites(
        "undef %0.sub2:vreg_128 = IMPLICIT_DEF
        %0.sub3:vreg_128 = IMPLICIT_DEF
        DBG_VALUE %0.sub3, $noreg
        DBG_VALUE %0.sub0, $noreg
        DBG_VALUE %0, $noreg",
        "undef %1.sub0:vreg_64 = IMPLICIT_DEF
        %1.sub1:vreg_64 = IMPLICIT_DEF
        DBG_VALUE %1.sub1, $noreg
        DBG_VALUE %1, $noreg
        DBG_VALUE %1, $noreg",
    );
}

#[test]
fn some_registers_stay() {
    let named_whole = "undef %0.sub1:vreg_128 = IMPLICIT_DEF\nS_ENDPGM 0, implicit undef %0";
    let one_aligned_dword = "undef %0.sub1:vreg_128_align2 = IMPLICIT_DEF";
    for body in [named_whole, one_aligned_dword] {
        rewrites(body, body);
    }
}
