//! The writer changes what an edit calls for, and nothing else.

mod common;

use common::{block, edited, function, gpu, parse, write};
use wavesched_ir::{Block, Function, Inst, OperandFlags as Flags, Reg};
use wavesched_mir::{Edit, Module};

const ENTRY: Block = Block::new(0);

fn reverse(function: &mut Function) {
    function.insts_mut(ENTRY).reverse();
}

/// Copies the first instruction with a new result, just before the last, which then reads that.
fn recompute(function: &mut Function) {
    let copy = function.copy_inst(Inst::new(0));
    let reg = function.copy_reg(Reg::new(0));
    function.operands_mut(copy)[0].reg = reg;
    let last = function.insts(ENTRY).len() - 1;
    function.insts_mut(ENTRY).insert(last, copy);
    function.operands_mut(Inst::new(last))[0].reg = reg;
}

#[test]
fn comments_move_with_the_instruction_below() {
    let text = block("; stays\nliveins: $vgpr0\n\n; a\nS_NOP 1 ; one\n; b\n  S_NOP  2\n; end");
    let expected = block("; stays\nliveins: $vgpr0\n\n; b\n  S_NOP  2\n; a\nS_NOP 1 ; one\n; end");
    assert_eq!(edited(&text, reverse), expected);
    assert_eq!(edited(&text.replace('\n', "\r\n"), reverse), expected.replace('\n', "\r\n"));
}

#[test]
fn the_last_line_moves_without_a_final_newline() {
    let text = "name: f\nbody: |\n bb.0:\n  S_NOP 1\n  S_NOP 2";
    assert_eq!(edited(text, reverse), "name: f\nbody: |\n bb.0:\n  S_NOP 2\n  S_NOP 1");
}

#[test]
fn an_instruction_moves_into_an_empty_block() {
    let text = function("", "bb.0:\nS_NOP 1\n\nbb.1:\nliveins: $vgpr0\n\nbb.2:");
    let moved = edited(&text, |function| {
        *function.insts_mut(Block::new(1)) = std::mem::take(function.insts_mut(ENTRY));
    });
    assert_eq!(moved, function("", "bb.0:\n\nbb.1:\nliveins: $vgpr0\nS_NOP 1\n\nbb.2:"));
}

#[test]
fn flags_change_in_place_and_in_order() {
    let text = block(
        "early-clobber %0.sub0:vreg_64 = COPY killed %1:vgpr_32(s32), \
         implicit-def dead $scc, implicit renamable $sgpr0",
    );
    let flipped = edited(&text, |function| {
        let inst = Inst::new(0);
        function.operands_mut(inst)[0].flags |= Flags::UNDEF | Flags::DEAD;
        function.operands_mut(inst)[1].flags -= Flags::KILLED;
        for operand in function.phys_operands_mut(inst) {
            operand.flags ^= if operand.flags.is_def() { Flags::DEAD } else { Flags::KILLED };
        }
    });
    let expected = "dead undef early-clobber %0.sub0:vreg_64 = COPY %1:vgpr_32(s32), \
                    implicit-def $scc, implicit killed renamable $sgpr0";
    assert_eq!(flipped, block(expected));
}

#[test]
fn flags_change_within_a_bundle() {
    let bundle = "BUNDLE implicit killed %0:vgpr_32 {\n; c\nS_NOP 0, implicit killed %0\n}";
    let cleared = edited(&block(bundle), |function| {
        function.operands_mut(Inst::new(0)).iter_mut().for_each(|o| o.flags -= Flags::KILLED);
    });
    assert_eq!(cleared, block(&bundle.replace("killed ", "")));
}

#[test]
fn a_copy_has_a_fresh_register_with_its_class_and_no_instruction_number() {
    let list = "registers:\n  - { id: 0, class: sreg_32 }\n  - { id: 8, class: vgpr_32 }\n";
    let first = "bb.0:\n; c\n%0 = S_MOV_B32 1, debug-instr-number 3, debug-location !5 ; d";
    assert_eq!(
        edited(&function(list, &format!("{first}\nS_ENDPGM 0, implicit %0")), recompute),
        function(
            list,
            &format!(
                "{first}\n%9:sreg_32 = S_MOV_B32 1, debug-location !5\nS_ENDPGM 0, implicit %9"
            )
        )
    );
}

#[test]
fn a_copy_drops_remarks_that_are_its_only_operands() {
    let cases = [
        ("debug-instr-number 3", ""),
        ("debug-instr-number 3, debug-location !5", " debug-location !5"),
        ("mmra !1, debug-instr-number 3, debug-location !5", " debug-location !5"),
    ];
    for (remarks, left) in cases {
        let text = block(&format!("%a:sreg_32 = IMPLICIT_DEF {remarks}\nS_ENDPGM 0, implicit %a"));
        let out = edited(&text, recompute);
        assert!(out.contains(&format!("%0:sreg_32 = IMPLICIT_DEF{left}\n")), "{out}");
    }
}

#[test]
fn a_class_outlives_the_line_that_spelled_it() {
    let text = block("%0:sreg_32 = S_MOV_B32 1\nDBG_VALUE %0, 0\nDBG_VALUE %0, 1");
    let dropped = edited(&text, |function| _ = function.insts_mut(ENTRY).remove(0));
    assert_eq!(dropped, block("DBG_VALUE %0:sreg_32, 0\nDBG_VALUE %0, 1"));

    let text = block("%0 = S_MOV_B32 1\nS_ENDPGM 0, implicit %0:sreg_32");
    let expected =
        "%0:sreg_32 = S_MOV_B32 1\n%1:sreg_32 = S_MOV_B32 1\nS_ENDPGM 0, implicit %1:sreg_32";
    assert_eq!(edited(&text, recompute), block(expected));
}

#[test]
fn what_llc_cannot_read_back_is_repaired() {
    let before = "%0:vgpr_32 = V_CNDMASK_B32_e32 0, undef %1:vgpr_32, implicit killed $vcc_lo, implicit $exec\n\
                  $vcc_lo = S_MOV_B32 0\n\
                  INLINEASM &\"\", 0, 12, implicit-def $vcc_lo\n\
                  ATOMIC_FENCE 5, 2, mmra !3, debug-location !4";
    let after = before.replacen("$vcc_lo", "$vcc", 1).replace(", mmra !3", "");
    assert_eq!(edited(&block(before), |_| {}), block(&after));

    let wave64 = block("S_NOP 0, implicit $vcc_lo");
    let module = Module::parse(&wave64, &gpu("gfx900")).unwrap();
    assert_eq!(write(&module, &[Edit::new(module.functions()[0].function())]), wave64);
}

#[test]
fn a_trailer_from_triton_is_dropped() {
    let text = block("S_ENDPGM 0");
    let dump = format!("{text}---\n========== SCHEDULING DAG ==========\nname: x\n");
    assert_eq!(edited(&dump, |_| {}), text);
    assert_eq!(common::error(&dump.replace("...\n---\n", "")).line, 6);
}

#[test]
fn occupancy_is_rewritten_only_where_it_stands() {
    let info = "machineFunctionInfo:\n  occupancy:       16 # most\n";
    let below = format!("name: g\nbody: |\n  bb.0:\n    S_NOP 0\n{info}");
    let text = function(info, "bb.0:") + &function("", "bb.0:") + &below;
    let module = parse(&text);
    let edits =
        module.functions().iter().map(|f| Edit { occupancy: Some(9), ..Edit::new(f.function()) });
    assert_eq!(write(&module, &edits.collect::<Vec<_>>()), text.replace("16", "9"));
}

#[test]
fn edits_must_fit_the_module() {
    let (text, other) = (block("S_NOP 0"), function("", "bb.0:\nbb.1:"));
    let (module, other) = (parse(&text), parse(&other));
    for edits in [&[][..], &[Edit::new(other.functions()[0].function())]] {
        let error = module.write(edits, &mut Vec::new()).unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::InvalidInput);
    }
}

#[test]
fn preferred_registers_go_into_the_list() {
    let list = "registers:\n  - { id: 0, class: vreg_64, preferred-register: '' }\n  \
                - { id: 1, class: vgpr_32 }\n  - id: 2\n    class: sreg_32\n";
    let hinted = "registers:\n  - { id: 0, class: vreg_64, preferred-register: '$vgpr4_vgpr5' }\n  \
                  - { id: 1, preferred-register: '$vgpr0', class: vgpr_32 }\n  \
                  - id: 2\n    preferred-register: '$sgpr7'\n    class: sreg_32\n  \
                  - { id: 3, class: vgpr_32, preferred-register: '$vgpr9' }\n";
    let body = "bb.0:\nS_NOP 0, implicit %0, implicit %1, implicit %2, implicit %3:vgpr_32, \
                implicit %named:vgpr_32, implicit %4:sreg_64";
    let text = function(list, body);
    let module = parse(&text);
    let code = module.functions()[0].function();
    let (v, s) =
        (code.machine().vector.first_unit.unwrap(), code.machine().scalar.first_unit.unwrap());
    let units = [v + 4, v, s + 7, v + 9, v + 10, s + 1];
    let preferred: Vec<_> = (0..).map(Reg::new).zip(units).collect();
    let out = write(&module, &[Edit { preferred: Some(&preferred), ..Edit::new(code) }]);
    assert_eq!(out, function(hinted, body));
}

#[test]
fn new_hints_replace_the_old_ones_to_vector_registers() {
    let with = |[first, second]: [&str; 2]| {
        let list = format!(
            "registers:\n  - {{ id: 0, class: vgpr_32, preferred-register: '{first}' }}\n  \
             - {{ id: 1, class: vgpr_32, preferred-register: '{second}' }}\n  \
             - {{ id: 2, class: sreg_64, preferred-register: '$vcc' }}\n"
        );
        function(&list, "  bb.0:\n    %0 = IMPLICIT_DEF\n    %1 = COPY %0\n")
    };
    let text = with(["$vgpr3", "$vgpr4"]);
    let module = parse(&text);
    let code = module.functions()[0].function();
    let hinted = |preferred| write(&module, &[Edit { preferred, ..Edit::new(code) }]);
    let one = [(Reg::new(0), code.machine().vector.first_unit.unwrap() + 9)];
    assert_eq!(hinted(None), text);
    assert_eq!(hinted(Some(&[])), with(["", ""]));
    assert_eq!(hinted(Some(&one)), with(["$vgpr9", ""]));
}

#[test]
#[ignore = "needs llc-22"]
fn llc_compiles_a_copy_and_follows_its_hint() {
    let module = parse(include_str!("data/kernel.mir"));
    let mir = &module.functions()[0];
    let mut code = mir.function().clone();
    let find = |opcode| code.insts(ENTRY).iter().position(|&inst| mir.opcode_name(inst) == opcode);
    let place = find("V_AND_B32_e64").unwrap();
    let (original, reader) = (code.insts(ENTRY)[place], code.insts(ENTRY)[place + 1]);
    let copy = code.copy_inst(original);
    let reg = code.copy_reg(code.operands(original)[0].reg);
    code.operands_mut(copy)[0].reg = reg;
    code.operands_mut(reader)[1].reg = reg;
    code.insts_mut(ENTRY)[place] = copy;
    let preferred = [(reg, code.machine().vector.first_unit.unwrap() + 17)];
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("hinted.mir");
    let text = write(&module, &[Edit { preferred: Some(&preferred), ..Edit::new(&code) }]);
    std::fs::write(&path, text).unwrap();

    let resume = ["-start-before=machine-scheduler", "-enable-misched=false"];
    let mut llc = std::process::Command::new("llc-22");
    llc.args(resume).args(["-mcpu=gfx1100", "-verify-machineinstrs", "-o", "-"]).arg(path);
    let output = llc.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let assembly = String::from_utf8(output.stdout).unwrap();
    assert!(assembly.contains("v_and_b32_e32 v17,"), "{assembly}");
}

#[test]
fn lds_offsets_are_written_unsigned_where_an_access_crosses_their_sign() {
    let written = |offset: u32| {
        let text = common::block(&format!(
            "DS_WRITE_B64_gfx9 undef %0:vgpr_32, undef %1:vreg_64, {offset}, 0 :: (store (s64), addrspace 3)\n\
             %2:vgpr_32 = DS_READ_B32_gfx9 undef %0, -32768, 0 :: (load (s32), addrspace 3)\n\
             %3:vgpr_32 = V_MOV_B32_e32 -7"
        ));
        let module = common::parse(&text);
        let out = write(&module, &[Edit::new(module.functions()[0].function())]);
        let forms = |text| common::parse(text).functions()[0].inst_forms().collect::<Vec<_>>();
        assert_eq!(forms(&out), forms(&text));
        (text, out)
    };
    let (text, out) = written(32764);
    assert_eq!(out, text.replace("-32768", "32768"));
    let (text, out) = written(32760);
    assert_eq!(out, text);
}

#[test]
fn a_type_that_no_access_of_the_ir_has_is_dropped() {
    let ir = "--- |\n  define void @f(ptr %p) {\n    store i32 0, ptr %p, !tbaa !1\n    ret void\n  }\n...\n";
    let load = |note: &str| {
        format!(
            "%0:vgpr_32 = GLOBAL_LOAD_DWORD undef %1:vreg_64, 0, 0, implicit $exec :: (load (s32){note}, addrspace 1)\n"
        )
    };
    let body = format!("bb.0:\n{}{}", load(", !tbaa !1"), load(", !tbaa !12"));
    let out = edited(&(ir.to_owned() + &function("hasEHFunclets: false\n", &body)), |_| ());
    assert!(out.contains(&load(", !tbaa !1")) && out.contains(&load("")), "{out}");
    assert!(!out.contains("!12"), "{out}");
}
