//! Each bad input gets its cause and its place.

mod common;

use common::{block, error, function, gpu};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use wavesched_mir::{Cause, Edit, Module, TargetOptions};

const KERNEL: &str = include_str!("data/kernel.mir");

#[test]
fn other_kinds_of_file_are_recognised() {
    let cases = [
        ("", Cause::Empty),
        ("\u{feff}\r\n", Cause::Empty),
        ("# nothing\n---\n...\n", Cause::NoFunction),
        ("\t.amdgcn_target \"amdgcn-amd-amdhsa--gfx942\"\n\t.text\nk:\n", Cause::Assembly),
        ("k:\n  s_endpgm\n", Cause::Assembly),
        ("; ModuleID = 'k.cl'\nsource_filename = \"k.cl\"\n", Cause::LlvmIr),
        ("define void @k() {\nentry:\n  ret void\n}\n", Cause::LlvmIr),
    ];
    for (text, cause) in cases {
        assert_eq!(error(text).cause, cause);
        assert!(error(text).help().unwrap().contains("-stop-before=machine-scheduler"));
    }
}

#[test]
fn lines_need_line_feeds() {
    assert_eq!(error(&KERNEL.replace('\n', "\r")).cause, Cause::LoneCarriageReturns);
}

#[test]
fn other_stages_are_refused() {
    let early = |what: &str| Cause::TooEarly(what.into());
    assert_eq!(error(&block("%0:vgpr_32 = PHI %0, %bb.0")).cause, early("PHI"));
    assert_eq!(error(&block("%0:_(s32) = G_CONSTANT i32 1")).cause, early("G_CONSTANT"));
    let selected = KERNEL.replace("noPhis:          true", "noPhis: false");
    assert_eq!(error(&selected).cause, early("noPhis: false"));
    let physical = "bb.0:\n$vgpr0 = V_MOV_B32_e32 0, implicit $exec";
    assert_eq!(error(&function("noVRegs: true\n", physical)).cause, Cause::TooLate);
    assert_eq!(error(&function("tracksDebugUserValues: true\n", physical)).cause, Cause::TooLate);
    common::parse(&(function("noVRegs: true\n", physical) + &function("", physical)));
}

#[test]
fn the_target_must_be_a_known_amd_gpu() {
    let x86 = error(&KERNEL.replace("amdgcn-amd-amdhsa", "x86_64-linux"));
    assert_eq!(x86.cause, Cause::OtherTarget("x86_64-linux".into()));
    let text = KERNEL.replace("gfx1100", "gfx9999");
    assert_eq!(&text[error(&text).span], "gfx9999");
    let bare = block("S_ENDPGM 0");
    assert_eq!(Module::parse(&bare, &TargetOptions::default()).unwrap_err().cause, Cause::NoTarget);
}

#[test]
fn mistakes_in_the_body_have_line_and_column() {
    let cases = [
        ("%0:gr32 = COPY $vgpr0", "5:6: unknown register class `gr32`"),
        ("%0:vgpr_32 = COPY $eax", "5:21: unknown physical register `$eax`"),
        ("%é:vgpr_32 = COPY %é.low", "5:24: unknown sub-register `low`"),
        ("%0 = IMPLICIT_DEF", "5:3: register `%0` has no class"),
        ("%0:vgpr_32 = COPY %0:sreg_32", "5:24: register `%0` already has the class `vgpr_32`"),
        (
            "%0.sub2:vreg_64 = IMPLICIT_DEF",
            "5:3: this names a part that register `%0` does not have",
        ),
        ("%0:vgpr_32 COPY $vgpr0", "5:14: expected `=` after the results"),
        ("s_nop 0", "5:3: expected an opcode, such as `V_MOV_B32_e32`"),
        ("S_NOP 0 1", "5:11: expected `,` before the next operand"),
        ("S_NOP 0 :: (load (s32)", "5:25: expected `)`"),
        ("INLINEASM &\"x, 0", "5:19: expected a closing quote"),
        ("S_BRANCH %bb.4", "5:16: the function has no block `bb.4`"),
        ("bb.0:", "5:3: there are two blocks `bb.0`"),
        ("BUNDLE {\nS_NOP 0", "5:10: expected a `}` to end this bundle"),
        ("S_NOP 0 }", "5:11: expected the end of the line"),
    ];
    for (insts, message) in cases {
        assert_eq!(error(&block(insts)).to_string(), message);
    }
}

#[test]
fn a_file_from_llc_is_refused_wherever_it_is_cut() {
    let last_line_end = KERNEL.len() - "\n...\n".len();
    for end in (5..=last_line_end).filter(|&end| KERNEL.is_char_boundary(end)) {
        let cause = error(&KERNEL[..end]).cause;
        assert!(matches!(cause, Cause::CutOff | Cause::NoFunction), "{cause}\n{}", &KERNEL[..end]);
    }
}

const PIECES: [&str; 22] = [
    "",
    "\n",
    "\r",
    " ",
    ",",
    "{",
    "}",
    "(",
    ")",
    "\"",
    "'",
    "%",
    "é",
    ":",
    "::",
    ";",
    "#",
    "/*",
    "\n---\n",
    "\n  bb.1:",
    ", mmra !1",
    "99999999999999999999",
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_file_is_refused_or_written_readably(
        damage in prop::collection::vec((0..KERNEL.len(), 0..4usize, 0..PIECES.len()), 1..4),
    ) {
        let mut text = KERNEL.to_owned();
        for (at, length, piece) in damage {
            let range = text.floor_char_boundary(at)..text.floor_char_boundary(at + length);
            text.replace_range(range, PIECES[piece]);
        }
        match Module::parse(&text, &gpu("gfx1100")) {
            Err(error) => prop_assert!(text.get(error.span).is_some()),
            Ok(module) => {
                let edits: Vec<_> = module.functions().iter().map(|f| Edit::new(f.function())).collect();
                common::parse(&common::write(&module, &edits));
            }
        }
    }
}
