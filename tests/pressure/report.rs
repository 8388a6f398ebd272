//! The text of the report.

use wavesched::PressureReport;
use wavesched::pressure::Direction;

use crate::{mir, parse};

pub fn report(text: &str, gpu: &str, direction: Direction) -> String {
    let mut out = Vec::new();
    for function in parse(text, gpu).functions() {
        PressureReport::new(function, direction).write(&mut out).unwrap();
    }
    String::from_utf8(out).unwrap()
}

#[test]
fn it_keeps_names_and_text_and_shows_what_passes_through() {
    let text = mir("%kept:sgpr_32 = S_MOV_B32 7
        %pair:vreg_64 = IMPLICIT_DEF
        bb.1:
        %pair.sub0:vreg_64 = V_NOT_B32_e32 %pair.sub0, implicit $exec
        DBG_VALUE %kept, $noreg
        bb.2:
        S_ENDPGM 0, implicit %kept, implicit %pair");
    let expected = "  bb.1:
    Live-in:  %kept:0000000000000003 %pair:000000000000000F
    SGPR  VGPR
    1     2····
    1     2      %pair.sub0:vreg_64 = V_NOT_B32_e32 %pair.sub0, implicit $exec
                 DBG_VALUE %kept, $noreg
    1     2····
    Live-out: %kept:0000000000000003 %pair:000000000000000F
    Live-thr: %kept:0000000000000003 %pair:000000000000000C
    1     1····
  bb.2:";
    let found = report(&text, "gfx900", Direction::Upward);
    assert!(found.contains(&expected.replace('·', " ")), "{found}");
}

#[test]
fn a_low_half_has_the_higher_bit_as_in_llvm() {
    let text = mir("%0:vreg_64 = IMPLICIT_DEF
        %1:vgpr_16 = IMPLICIT_DEF
        bb.1:
        S_ENDPGM 0, implicit %0.sub1_lo16, implicit %1");
    let found = report(&text, "gfx1100", Direction::Upward);
    assert!(found.contains("Live-out: %0:0000000000000008 %1:0000000000000001\n"), "{found}");
}

#[test]
fn a_lone_value_is_live_on_a_path_that_misses_its_write() {
    let text = mir("S_CBRANCH_SCC1 %bb.2, implicit undef $scc
        bb.1:
        %0:vgpr_32 = IMPLICIT_DEF
        bb.2:
        S_ENDPGM 0, implicit %0");
    let found = report(&text, "gfx900", Direction::Upward);
    assert!(found.contains("bb.0:\n    Live-in:  %0:0000000000000003\n"), "{found}");
}

#[test]
fn a_block_of_debug_instructions_is_a_mismatch_downward_as_in_llvm() {
    let text = mir("%x:vgpr_32 = IMPLICIT_DEF
        bb.1:
        DBG_VALUE %x, $noreg
        bb.2:
        S_ENDPGM 0, implicit %x");
    let expected = "    Live-out:
    mis LIS:  %x:0000000000000003
      %x:L0000000000000003 isn't found in tracked set\n";
    assert!(report(&text, "gfx900", Direction::Downward).contains(expected));
    assert!(!report(&text, "gfx900", Direction::Upward).contains("mis LIS"));
}
