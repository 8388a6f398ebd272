//! What the reader makes of MIR as llc prints it and as people write it.

mod common;

use common::{block, edited, function, gpu, meaning, parse};
use wavesched_ir::{Block, Hint, Inst, InstFlags, Lanes, OperandFlags as Flags, Reg};
use wavesched_mir::{Module, TargetOptions};

const KERNEL: &str = include_str!("data/kernel.mir");

fn operands(text: &str, inst: usize) -> Vec<(String, u64, Flags)> {
    let module = parse(text);
    let mir = &module.functions()[0];
    let operands = mir.function().operands(Inst::new(inst)).iter();
    operands.map(|o| (mir.reg_name(o.reg).to_owned(), o.lanes.0, o.flags)).collect()
}

fn successors(body: &str) -> Vec<Vec<usize>> {
    let text = function("", body);
    let module = parse(&text);
    let function = module.functions()[0].function();
    let indices = |block| function.successors(block).iter().map(|to| to.index()).collect();
    function.blocks().map(indices).collect()
}

#[test]
fn operands_have_their_lanes_and_flags() {
    let text = block(
        "undef %pair.sub1:vreg_64 = COPY killed %7.sub2:vreg_128\n\
         dead %h:vgpr_16 = COPY undef %pair.sub1_hi16",
    );
    assert_eq!(
        operands(&text, 0),
        [
            ("%pair".into(), 0xc, Flags::DEF | Flags::UNDEF | Flags::PARTIAL),
            ("%7".into(), 0x30, Flags::KILLED | Flags::PARTIAL)
        ]
    );
    assert_eq!(
        operands(&text, 1),
        [
            ("%h".into(), 0x1, Flags::DEF | Flags::DEAD),
            ("%pair".into(), 0x8, Flags::UNDEF | Flags::PARTIAL)
        ]
    );
}

#[test]
fn a_class_may_come_from_a_later_mention_or_any_style_of_list() {
    let body = "bb.0:\n%3 = IMPLICIT_DEF\nS_NOP 0, implicit %3";
    let texts = [
        function("", &format!("{body}:vreg_96")),
        function("registers:\n  - { id: 3, class: vreg_96, preferred-register: '' }\n", body),
        function(
            "registers:\n- id: 1\n  class: sreg_32\n# three\n- class: 'vreg_96'\n  id: 3\n",
            body,
        ),
        function("registers: [{id: 1, class: sreg_32},\n  {id: 3,\n class: vreg_96}\n]\n", body),
    ];
    for text in texts {
        let class = parse(&text).functions()[0].function().class(Reg::new(0));
        assert_eq!(class.lanes, Lanes::dwords(0, 3), "{text}");
    }
}

#[test]
fn registers_are_numbered_as_llc_does() {
    let fields = "registers:\n  - { id: 9, class: vgpr_32, preferred-register: '%4' }\n  \
                  - { id: 2, class: vgpr_32 }\nliveins:\n  - { reg: '$vgpr0', virtual-reg: '%6' }\n";
    let body = "bb.0:\nS_NOP 0, implicit %x:vgpr_32, implicit %2, implicit %4:vgpr_32, \
                implicit %6:vgpr_32, implicit %002, implicit %4000000000:vgpr_32";
    let text = function(fields, body);
    let module = parse(&text);
    let mir = &module.functions()[0];
    let regs = (0..mir.function().reg_count()).map(Reg::new);
    let found: Vec<_> = regs.map(|reg| (mir.reg_name(reg), mir.reg_number(reg))).collect();
    assert_eq!(found, [("%x", 4), ("%2", 2), ("%4", 1), ("%6", 3), ("%4000000000", 5)]);
}

#[test]
fn omitted_successors_follow_from_branches_and_fall_through() {
    let body = "bb.0:\nS_CBRANCH_SCC1 %bb.7.exit, implicit undef $scc\n\
                bb.3:\nS_BRANCH %bb.3\nDBG_VALUE\n\
                bb.4:\n\
                bb.5:\nsuccessors:\nS_NOP 0\n\
                bb.6:\nsuccessors: %bb.0(0x80000000)\nS_NOP 0\n\
                bb.7.exit (%ir-block.\"a: b\", align 4):\nS_ENDPGM 0\n\
                bb.8:";
    let expected: [&[usize]; 7] = [&[1, 5], &[1], &[3], &[], &[0], &[], &[]];
    assert_eq!(successors(body), expected);
}

#[test]
fn a_bundle_is_one_instruction() {
    let bundle = "BUNDLE implicit-def %0:vgpr_32, implicit $exec {\n  \
                  ; first\n  %0 = V_MOV_B32_e32 0, implicit $exec ; }\n  S_NOP 0\n  }";
    let text = block(&format!("{}\nS_ENDPGM 0", bundle.replace("\n  ", "\n")));
    let module = parse(&text);
    let mir = &module.functions()[0];
    let first = Inst::new(0);
    assert_eq!((mir.inst_text(first), mir.opcode_name(first)), (bundle, "BUNDLE"));
    assert!(mir.function().is(first, InstFlags::BUNDLE));
    assert_eq!((mir.function().inst_count(), mir.inst_line(Inst::new(1))), (2, 10));
}

#[test]
fn text_in_strings_and_comments_is_not_code() {
    let text = block(
        "INLINEASM &\"; %1, (\\22 :: {\", 0 /* %2, */, 10 /* regdef */, def %0:vgpr_32, \
         9, %0(tied-def 3), !4 ; %3",
    );
    let tied: Vec<_> =
        operands(&text, 0).into_iter().map(|(name, _, f)| (name, f.is_def())).collect();
    assert_eq!(tied, [("%0".into(), true), ("%0".into(), false)]);
    assert!(operands(&text, 0)[1].2.contains(Flags::TIED));
}

#[test]
fn immediates_reach_the_lowering() {
    let text = block("SCHED_GROUP_BARRIER 8, 3, 2");
    let hint = parse(&text).functions()[0].function().hint(Inst::new(0));
    assert!(matches!(hint, Some(Hint::Group { size: 3, pipeline: 2, .. })), "{hint:?}");
}

#[test]
fn memory_operands_say_what_may_be_reordered() {
    let load = |memory: &str| {
        let text = block(&format!(
            "%0:vgpr_32 = GLOBAL_LOAD_DWORD undef %1:vreg_64, 0, 0, implicit $exec :: ({memory})"
        ));
        let module = parse(&text);
        let function = module.functions()[0].function();
        (function.is(Inst::new(0), InstFlags::BARRIER), function.access(Inst::new(0)).copied())
    };
    let (barrier, access) =
        load("\"amdgpu-noclobber\" load (<2 x s16>) from %ir.\"a, b\" - 12, !tbaa !3, addrspace 1");
    let span = access.unwrap().pointer.unwrap();
    assert_eq!((barrier, span.offset, span.size), (false, -12, 4));
    assert_eq!(load("load (s32) from `ptr addrspace(1) poison`").1.unwrap().pointer, None);
    assert_eq!(load("dereferenceable invariant load (s32)"), (false, None));
    assert!(load("volatile load (s32)").0);
    assert!(load("load syncscope(\"agent one\") acquire (s32) from @g").0);
    assert!(!load("load unordered (s32) from @g").0);
}

#[test]
fn an_unknown_opcode_is_a_boundary_and_is_named() {
    let text = block("%0:vgpr_32 = V_NEW_B32 1\nS_NOP 0\n%1:vgpr_32 = newflag V_NEW_B32 %0");
    let module = parse(&text);
    let mir = &module.functions()[0];
    assert_eq!(mir.unknown_opcodes(), ["V_NEW_B32"]);
    assert!(mir.function().is(Inst::new(2), InstFlags::BOUNDARY));
    assert_eq!(mir.opcode_name(Inst::new(2)), "V_NEW_B32");
}

#[test]
fn a_printed_kernel_has_its_names_and_places() {
    let module = Module::parse(KERNEL, &TargetOptions::default()).unwrap();
    let mir = &module.functions()[0];
    assert_eq!((mir.name(), mir.gpu().name()), ("größe", "gfx1100"));
    assert_eq!(mir.block_label(Block::new(0)), "bb.0.entry");
    let insts = || (0..mir.function().inst_count()).map(Inst::new);
    for inst in insts() {
        assert_eq!(
            KERNEL.lines().nth(mir.inst_line(inst) - 1).unwrap().trim(),
            mir.inst_text(inst)
        );
    }
    let store = insts().find(|&inst| mir.opcode_name(inst).starts_with("GLOBAL_STORE")).unwrap();
    assert_eq!(mir.source_location(store).unwrap().to_string(), "scale.cl:4");
    assert_eq!(mir.source_location(Inst::new(0)), None);
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let (module, function) = KERNEL.split_once("\n---\n").unwrap();
    let indented = function.replace('\n', "\n   ").replace("   ...\n   ", "...\n");
    let variants = [
        KERNEL.replace('\n', "\r\n"),
        format!("\u{feff}{KERNEL}"),
        KERNEL.trim_end().to_owned(),
        KERNEL.replace("\n...\n", "\n"),
        KERNEL.replace("\n  ", "\n      "),
        KERNEL.replace('\n', "  \n"),
        format!("# a note\n\n{}\n# the end", KERNEL.replace("\nbody:", "\n# code\nbody:")),
        format!("{module}\n---\n   {indented}"),
    ];
    for variant in variants {
        assert_eq!(meaning(&variant), meaning(KERNEL), "{variant}");
        assert_eq!(edited(&variant, |_| {}), variant);
    }
}

#[test]
fn the_gpu_is_chosen_as_llc_does() {
    let chosen = |attributes: &str, options: TargetOptions| {
        let text = format!(
            "--- |\n  define void @f(ptr \"target-cpu\"=\"x\" %p)\n    #1 {{ ret void }}\n  \
             attributes #1 = {{ nounwind {attributes} }}\n  attributes #10 = {{ }}\n...\n{}",
            block("S_ENDPGM 0")
        );
        let module = Module::parse(&text, &options).unwrap();
        let gpu = module.functions()[0].gpu();
        (gpu.name(), gpu.wave_size())
    };
    let own = r#""target-cpu"="gfx1030" "target-features"="+wavefrontsize64""#;
    assert_eq!(chosen("", gpu("gfx90a")), ("gfx90a", 64));
    assert_eq!(chosen(own, gpu("gfx90a")), ("gfx1030", 64));
    let mattr = Some("-wavefrontsize64,+wavefrontsize32".into());
    assert_eq!(chosen(own, TargetOptions { mattr, ..gpu("gfx90a") }), ("gfx1030", 32));
    let triple = TargetOptions { mtriple: Some("amdgcn".into()), ..TargetOptions::default() };
    assert_eq!(chosen("", triple).1, 64);
}

#[test]
fn function_info_limits_waves_in_either_style() {
    for info in ["\n  mode:\n    ieee: true\n  ldsSize: 65536 # all\n", " { ldsSize: 65536 }\n"] {
        let ceiling = |fields: &str| {
            let text = function(fields, "bb.0:");
            let module = Module::parse(&text, &gpu("gfx900")).unwrap();
            module.functions()[0].function().machine().waves.ceiling
        };
        assert_eq!((ceiling(""), ceiling(&format!("machineFunctionInfo:{info}"))), (10, 4));
    }
}

#[test]
fn large_functions_are_read_in_order() {
    let large = |count| block(&"%0:sreg_32 = S_MOV_B32 1234567890\n".repeat(count));
    let text = large(20_000) + &large(20_001) + &large(3);
    let module = parse(&text);
    let counts: Vec<_> = module.functions().iter().map(|f| f.function().inst_count()).collect();
    assert_eq!(counts, [20_000, 20_001, 3]);
    assert_eq!(common::error(&text.replace("sreg_32", "sreg")).line, 5);
}

#[test]
fn where_a_class_is_given_does_not_change_what_a_copy_costs() {
    let at_the_def = block("%0:sreg_64 = COPY $vcc\nS_NOP 0, implicit %0");
    assert_eq!(
        meaning(&block("%0 = COPY $vcc\nS_NOP 0, implicit %0:sreg_64")),
        meaning(&at_the_def)
    );
}

#[test]
fn dynamic_lds_is_found_and_the_attribute_gives_its_size() {
    let read = |parameter: &str, pointer: &str, attribute: &str, launch_lds| {
        let text = format!(
            "--- |\n  @dyn = external addrspace(3) global [0 x i8], align 1\n  \
             @dynamo = addrspace(3) global [4 x i8] poison\n  \
             define amdgpu_kernel void @f({parameter}) {attribute} {{\n    \
             store i8 0, ptr addrspace(3) {pointer}, align 1\n    ret void\n  }}\n  \
             define void @g() {{\n    store i8 0, ptr addrspace(3) @dyn\n    ret void\n  }}\n\
             ...\n---\nname: f\nbody: |\n  bb.0:\n    S_ENDPGM 0\n"
        );
        let module = Module::parse(&text, &TargetOptions { launch_lds, ..gpu("gfx942") }).unwrap();
        let kernel = module.functions()[0].kernel();
        (kernel.has_unknown_lds(), kernel.total_lds())
    };
    assert_eq!(read("", "@dynamo", "", None), (false, 0));
    assert_eq!(read("", "@dyn", "", None), (true, 0));
    assert_eq!(read("ptr addrspace(3) %p", "%p", "", None), (true, 0));
    assert_eq!(read("", "@dyn", "", Some(64)), (false, 64));
    assert_eq!(read("", "@dyn", r#""wavesched-launch-lds"="512""#, Some(64)), (false, 512));
}

#[test]
fn inline_assembly_may_spell_out_its_flags() {
    let flags = |extra: &str| {
        let text = block(&format!(
            "INLINEASM &\"v_nop\", {extra}, regdef-ec:VGPR_32, def early-clobber %0:vgpr_32, \
             reguse tiedto:$0, undef %0(tied-def 3), imm, 7, clobber, implicit-def dead $vgpr9"
        ));
        assert_eq!(operands(&text, 0).len(), 2);
        parse(&text).functions()[0].function().flags(Inst::new(0))
    };
    assert_eq!(flags("isconvergent attdialect"), flags("32"));
    assert_eq!(flags("sideeffect attdialect"), flags("1"));
    assert_eq!(flags("maystore attdialect"), flags("16"));
    assert_ne!(flags("attdialect"), flags("newer attdialect"));
}
