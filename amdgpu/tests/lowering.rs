//! The rules by which instructions may move.

use wavesched_amdgpu::{
    Arg, Class, Gpu, Instruction, Kernel, Lowering, MemoryOperand, Opcode, PhysReg, Pointer, SubReg,
};
use wavesched_ir::{Function, Hint, Inst, InstFlags as Is, Kinds, OperandFlags, Queues, Reg, Unit};

/// `%0` to `%3` are VGPRs, `%4` and `%5` VGPR pairs, `%6` an SGPR and `%7` an SGPR pair.
const CLASSES: [&str; 8] =
    ["vgpr_32", "vgpr_32", "vgpr_32", "vgpr_32", "vreg_64", "vreg_64", "sreg_32", "sreg_64"];

/// An operand such as `7`, `%4.sub0` or `$vcc`, after any of `=` (def), `+` (implicit), `!` (dead).
/// `&2` is assembly of two statements.
fn arg(word: &str) -> Arg {
    let name = word.trim_start_matches(['=', '+', '!']);
    let marks =
        [('=', OperandFlags::DEF), ('+', OperandFlags::IMPLICIT), ('!', OperandFlags::DEAD)];
    let flags = marks.into_iter().filter(|mark| word.contains(mark.0)).map(|mark| mark.1).collect();
    if let Some(name) = name.strip_prefix('$') {
        Arg::Physical(PhysReg::named(name).unwrap(), flags)
    } else if let Some(name) = name.strip_prefix('%') {
        let (number, sub) = name.split_once('.').unwrap_or((name, ""));
        let sub = SubReg::named(sub).unwrap_or(SubReg::WHOLE);
        Arg::Virtual(Reg::new(number.parse().unwrap()), sub, flags)
    } else if let Some(statements) = name.strip_prefix('&') {
        Arg::Assembly(statements.parse().unwrap())
    } else {
        name.parse().map_or(Arg::Other, Arg::Immediate)
    }
}

/// Each entry is an instruction, or a bundle of several separated by `;`.
fn lower_on(gpu: &str, code: &[(&str, &[MemoryOperand])]) -> Function {
    lowering_of(gpu, code).finish_as_is().unwrap()
}

fn lowering_of(gpu: &str, code: &[(&str, &[MemoryOperand])]) -> Lowering {
    let mut lowering = Lowering::new(&Gpu::named(gpu).unwrap(), &Kernel::default());
    for class in CLASSES {
        lowering.reg(Class::named(class).unwrap());
    }
    for &(text, memory) in code {
        let parse = |text: &str| {
            let mut words = text.split_whitespace();
            let opcode = Opcode::named(words.next().unwrap()).unwrap_or(Opcode::UNKNOWN);
            (opcode, !text.ends_with("strict"), words.map(arg).collect::<Vec<_>>())
        };
        let parsed: Vec<_> = text.split(';').map(parse).collect();
        let insts = parsed.iter().map(|&(opcode, no_fp_except, ref args)| Instruction {
            opcode,
            no_fp_except,
            args,
            memory,
        });
        match insts.collect::<Vec<_>>().as_slice() {
            [inst] => lowering.push(inst),
            bundle => lowering.push_bundle(bundle),
        };
    }
    lowering
}

const FIRST: Inst = Inst::new(0);

fn one(text: &str) -> Function {
    lower_on("gfx942", &[(text, &[])])
}

fn assert_flag(flag: Is, with: &[&str], without: &[&str]) {
    for text in with.iter().chain(without) {
        assert_eq!(one(text).is(FIRST, flag), with.contains(text), "{flag:?} of {text}");
    }
}

fn bytes(address_space: u32, pointer: Pointer, offset: i64) -> MemoryOperand {
    MemoryOperand { size: Some(4), address_space, pointer, offset, ..MemoryOperand::default() }
}

fn ordered(earlier: (&str, &[MemoryOperand]), later: (&str, &[MemoryOperand])) -> bool {
    let function = lower_on("gfx942", &[earlier, later]);
    let access = |index| function.access(Inst::new(index)).unwrap();
    function.machine().domains.conflict(access(0), access(1))
}

#[test]
fn boundaries() {
    let with = [
        "S_BRANCH bb",
        "SCHED_BARRIER 0",
        "S_SETPRIO 1",
        "S_MOV_B32 =$exec_hi 0",
        "V_CMPX_EQ_U32_e32 %0 %1",
        "V_NOT_INVENTED_YET =%0",
        "BUNDLE; V_MOV_B32_e32 =%4.sub0 1",
    ];
    let without = ["SCHED_BARRIER 1", "S_SETREG_B32_mode %6 1", "BUNDLE; V_MOV_B32_e32 =%0 1"];
    assert_flag(Is::BOUNDARY, &with, &without);
}

#[test]
fn only_known_writes_of_the_mask_narrow_it() {
    let narrowing = ["S_AND_SAVEEXEC_B64 =%7 %7", "S_ANDN2_B64_term =$exec $exec %7"];
    let widening =
        ["S_OR_B64 =$exec $exec %7", "S_ANDN2_B64 =$exec %7 $exec", "S_AND_B64 =$exec %7 %7"];
    assert_flag(Is::NARROWS_MASK, &narrowing, &widening);
    assert_flag(Is::WIDENS_MASK, &widening, &narrowing);
}

#[test]
fn purity() {
    let with = [
        "V_ADD_F32_e32 =%0 %1 %2 +$mode +$exec",
        "S_ADD_I32 =%6 1 2 +=!$scc",
        "COPY =%0 %6",
        "IMPLICIT_DEF =%4",
    ];
    let without = [
        "V_ADD_F32_e32 =%0 %1 %2 strict",
        "S_ADD_I32 =%6 1 2 +=$scc",
        "S_ADD_I32 =%6 1 2",
        "COPY =%0 $vgpr0",
        "COPY =%7 $exec",
        "V_FMAC_F32_e32 =%0 %1 %2 %0",
        "V_CMP_EQ_U32_e64 =%7 %0 %1",
        "V_READFIRSTLANE_B32 =%6 %0",
        "V_ADD_CO_U32_e64 =%0 =%7 %1 %2 0",
        "S_LOAD_DWORD_IMM =%6 %7 0 0",
    ];
    assert_flag(Is::PURE, &with, &without);
}

#[test]
fn repeatable_instructions() {
    let with = [
        "COPY =%0 %6",
        "COPY =%7 $vcc",
        "S_ADD_I32 =%6 1 2 +=$scc",
        "S_CSELECT_B32 =%6 1 2 +$scc",
        "V_FMAC_F32_e32 =%0 %1 %2 %0",
        "V_CMP_EQ_U32_e64 =%7 %0 %1",
        "V_ADD_CO_U32_e64 =%0 =%7 %1 %2 0",
    ];
    let without = [
        "V_ADD_F32_e32 =%0 %1 %2 strict",
        "V_CMPX_EQ_U32_e32 %0 %1",
        "COPY =%0 $vgpr0",
        "COPY =$vcc %7",
        "COPY =%7 $exec",
        "V_READFIRSTLANE_B32 =%6 %0",
        "S_LOAD_DWORD_IMM =%6 %7 0 0",
    ];
    assert_flag(Is::REPEATABLE, &with, &without);
}

#[test]
fn work_that_reads_other_threads() {
    let with = [
        "V_CVT_SCALE_PK8_F16_FP4_e64 =%4 %0 %1 1",
        "DS_LOAD_TR8_B64 =%4 %0 0 0",
        "DS_READ_B64_TR_B16 =%4 %0 0 0",
        "GLOBAL_LOAD_TR_B64_w32 =%4 %5 0 0",
        "DS_BPERMUTE_B32 =%0 %1 %2 0",
    ];
    let without = ["V_CVT_SCALEF32_F32_FP8_e64 =%0 0 %1 0 %2 0", "V_TRUNC_F32_e32 =%0 %1"];
    assert_flag(Is::CROSS_LANE, &with, &without);
    assert!(with.iter().all(|text| !one(text).is(FIRST, Is::UNKNOWN | Is::PURE)));
}

#[test]
fn rounding_work_is_not_pure_beside_assembly_with_side_effects() {
    let pure_beside = |assembly| {
        let code = ["V_ADD_F32_e32 =%0 %1 %2", "V_ADD_U32_e32 =%3 %1 %2", assembly];
        let function = lower_on("gfx942", &code.map(|text| (text, &[][..])));
        [0, 1].map(|inst| function.is(Inst::new(inst), Is::PURE))
    };
    assert_eq!(pure_beside("INLINEASM &1 1"), [false, true]);
    assert_eq!(pure_beside("INLINEASM &1 0"), [true, true]);
    assert_eq!(pure_beside("INLINEASM &0 1"), [true, true]);
}

#[test]
fn plain_float_work_pairs_from_gfx11_on() {
    let pairs = |gpu, text| lower_on(gpu, &[(text, &[])]).is(FIRST, Is::PAIRS);
    let (plain, negated) = ("V_MUL_F32_e64 =%0 0 %1 0 %2 0 0", "V_MUL_F32_e64 =%0 1 %1 0 %2 0 0");
    assert_eq!(["gfx1030", "gfx1100", "gfx1201"].map(|gpu| pairs(gpu, plain)), [false, true, true]);
    assert!(!pairs("gfx1100", negated) && !pairs("gfx1100", "V_MUL_F32_e64_dpp =%0 %0 0 %1 0 %2"));
}

#[test]
fn masked_work_is_not_pure_beside_whole_wave_code() {
    let code = ["COPY =%0 %6", "S_MOV_B32 =%6 1", "STRICT_WWM =%1 %0"];
    let function = lower_on("gfx942", &code.map(|text| (text, &[][..])));
    assert!(!function.is(FIRST, Is::PURE) && function.is(Inst::new(1), Is::PURE));
}

#[test]
fn the_opcode_supplies_what_the_code_omits() {
    let function = one("V_ADDC_U32_e32 =%0 %1 %2");
    let vcc = usize::from(PhysReg::named("vcc").unwrap().units().start);
    let named = function.phys_operands(FIRST).iter().map(|reg| (reg.units(), reg.flags.is_def()));
    assert_eq!(named.collect::<Vec<_>>(), [(vcc..vcc + 2, false), (vcc..vcc + 2, true)]);
    assert!(function.is(FIRST, Is::MASKED));
    let wide = one("V_MFMA_F32_32X32X8F16_vgprcd_e64 =%4 %5 %5 0 0 0 0");
    assert!(wide.operands(FIRST)[0].flags.contains(OperandFlags::EARLY_CLOBBER));
}

#[test]
fn barriers() {
    let with = ["S_BARRIER", "GLOBAL_LOAD_DWORD =%0 %4 0 0", "INLINEASM s 1", "INLINEASM s 8"];
    let without = ["INLINEASM s 32", "IGLP_OPT 0", "DS_BPERMUTE_B32 =%0 %1 %2 0"];
    assert_flag(Is::BARRIER, &with, &without);

    let plain = bytes(4, Pointer::Value(0), 0);
    let load = |memory| lower_on("gfx942", &[("S_LOAD_DWORD_IMM =%6 %7 0 0", &[memory])]);
    assert!(load(MemoryOperand { ordered: true, ..plain }).is(FIRST, Is::BARRIER));
    assert!(load(MemoryOperand { invariant: true, ..plain }).access(FIRST).is_some());
    let constant = load(MemoryOperand { invariant: true, dereferenceable: true, ..plain });
    assert!(constant.access(FIRST).is_none() && constant.is(FIRST, Is::PURE));
}

#[test]
fn offsets_from_equal_bases_separate_accesses() {
    let memory = &[bytes(1, Pointer::Unknown, 0)][..];
    let store = ("GLOBAL_STORE_DWORD_SADDR %1 %0 %7 8 0", memory);
    assert!(!ordered(store, ("GLOBAL_LOAD_DWORD_SADDR =%2 %7 %1 12 0", memory)));
    assert!(ordered(store, ("GLOBAL_LOAD_DWORD_SADDR =%2 %7 %1 11 0", memory)));
    assert!(ordered(store, ("GLOBAL_LOAD_DWORD_SADDR =%2 %7 %0 12 0", memory)));
    let write = ("DS_WRITE_B32_gfx9 %1 %0 8 0", memory);
    assert!(!ordered(write, ("DS_READ_B32_gfx9 =%2 %1 4 0", memory)));
    assert!(ordered(write, ("DS_READ2_B32_gfx9 =%4 %1 0 2 0", memory)));
}

#[test]
fn offsets_have_the_sign_that_the_hardware_gives_them() {
    let wide = &[MemoryOperand { size: Some(8), ..bytes(3, Pointer::Unknown, 0) }][..];
    let write = ("DS_WRITE_B64_gfx9 %1 %4 32764 0", wide);
    assert!(ordered(write, ("DS_READ_B64_gfx9 =%5 %1 -32768 0", wide)));
    assert!(ordered(write, ("DS_READ_B64_gfx9 =%5 %1 32768 0", wide)));
    assert!(!ordered(write, ("DS_READ_B64_gfx9 =%5 %1 -32764 0", wide)));
    let memory = &[bytes(1, Pointer::Unknown, 0)][..];
    let store = ("GLOBAL_STORE_DWORD %4 %0 -4 0", memory);
    assert!(!ordered(store, ("GLOBAL_LOAD_DWORD =%2 %4 65532 0", memory)));
    assert!(ordered(store, ("GLOBAL_LOAD_DWORD =%2 %4 4294967292 0", memory)));
    let store = ("BUFFER_STORE_DWORD_OFFSET %0 %7 0 4092 0 0", memory);
    assert!(!ordered(store, ("BUFFER_LOAD_DWORD_OFFSET =%2 %7 0 0 0 0", memory)));
    assert!(ordered(store, ("BUFFER_LOAD_DWORD_OFFSET =%2 %7 0 -4 0 0", memory)));
}

#[test]
fn marks_of_asynchronous_loads_hold_accesses_and_let_arithmetic_pass() {
    let marks = ["ASYNCMARK", "WAIT_ASYNCMARK 1"];
    assert_flag(Is::BARRIER, &marks, &[]);
    assert_flag(Is::IMMOVABLE, &[], &marks);
    assert_eq!(one("WAIT_ASYNCMARK 0").timing(FIRST).drains, Queues::MEMORY);
}

#[test]
fn pointers_separate_accesses() {
    let at = |value, offset| bytes(3, Pointer::Value(value), offset);
    let (write, read) = ("DS_WRITE_B32_gfx9 %1 %0 0 0", "DS_READ2_B32_gfx9 =%4 %2 0 1 0");
    assert!(!ordered((write, &[at(0, 8)]), (read, &[at(0, 0), at(0, 4)])));
    assert!(ordered((write, &[at(0, 4)]), (read, &[at(0, 0), at(0, 4)])));
    assert!(ordered((write, &[at(0, 8)]), (read, &[at(0, 0), at(1, 0)])));
    let within = |object| MemoryOperand { object: Some(object), ..at(object, 0) };
    assert!(!ordered((write, &[within(0)]), (read, &[within(1), within(1)])));
    assert!(ordered((write, &[within(0)]), (read, &[within(1), at(2, 0)])));
}

#[test]
fn encodings_and_address_spaces_separate_accesses() {
    let (write, load) = ("DS_WRITE_B32_gfx9 %1 %0 0 0", "GLOBAL_LOAD_DWORD =%2 %4 0 0");
    let (local, global) = ([bytes(3, Pointer::Unknown, 0)], [bytes(1, Pointer::Unknown, 0)]);
    assert!(!ordered((write, &local), (load, &global)));
    assert!(ordered((load, &global), (write, &local)));
    assert!(ordered((write, &local), ("FLAT_LOAD_DWORD =%2 %4 0 0", &global)));
    let (local, global) = (bytes(3, Pointer::Value(0), 0), bytes(1, Pointer::Value(1), 0));
    assert!(!ordered((load, &[global]), (write, &[local])));
    assert!(ordered((write, &[local]), ("GLOBAL_LOAD_LDS_DWORD %4 0 0", &[global, local])));
}

#[test]
fn a_scheduling_barrier_holds_what_its_mask_leaves_out() {
    let held = |mask: u32, text: &str| {
        let Some(Hint::Hold(kinds)) = one(&format!("SCHED_BARRIER {mask}")).hint(FIRST) else {
            panic!("no hint");
        };
        kinds.intersects(one(text).kinds(FIRST))
    };
    let (add, exp) = ("V_ADD_U32_e32 =%0 %1 %2", "V_EXP_F32_e32 =%0 %1");
    let (read, write) = ("DS_READ_B32_gfx9 =%2 %1 0 0", "DS_WRITE_B32_gfx9 %1 %0 0 0");
    assert_eq!([add, exp, read].map(|text| held(0x1, text)), [false, false, true]);
    assert_eq!([add, exp, read].map(|text| held(0x2, text)), [false, true, true]);
    assert_eq!([add, read, write].map(|text| held(0x100, text)), [true, false, true]);
    let group = Hint::Group { kinds: Kinds::MATRIX, size: 2, pipeline: 1 };
    assert_eq!(one("SCHED_GROUP_BARRIER 8 2 1").hint(FIRST), Some(group));
}

#[test]
fn costs_follow_the_gpu() {
    let timing = |gpu, text| lower_on(gpu, &[(text, &[])]).timing(FIRST);
    let cycles = |gpu, text| (timing(gpu, text).issue, timing(gpu, text).latency);
    assert_eq!(cycles("gfx90a", "V_ADD_U32_e32"), (4, 4));
    assert_eq!(cycles("gfx1100", "V_ADD_U32_e32"), (1, 5));
    assert_eq!(cycles("gfx90a", "V_MUL_LO_U32_e64"), (16, 16));
    assert_eq!(cycles("gfx90a", "COPY =%4 %5"), (8, 8));
    assert_eq!(cycles("gfx90a", "V_MFMA_F32_32X32X8F16_e64"), (4, 64));
    assert_eq!(cycles("gfx942", "V_MFMA_F32_32X32X8F16_e64"), (4, 32));
    assert_eq!(timing("gfx942", "V_ACCVGPR_READ_B32_e64").unit, Unit::Vector);
    assert_eq!(
        timing("gfx942", "DS_WRITE2_B64_gfx9").busy,
        4 * timing("gfx942", "DS_READ_B32").busy
    );
    assert_eq!(timing("gfx906", "GLOBAL_STORE_DWORD").joins, Queues::MEMORY);
    assert_eq!(timing("gfx1030", "GLOBAL_STORE_DWORD").joins, Queues::empty());
    assert_eq!(timing("gfx942", "ATOMIC_FENCE 5 2").drains, Queues::LOCAL);
    assert_eq!(timing("gfx1100", "ATOMIC_FENCE 5 2").drains, Queues::LOCAL | Queues::MEMORY);
    assert_eq!(timing("gfx942", "S_WAITCNT 3952").drains, Queues::MEMORY);
}

#[test]
fn names_round_trip() {
    let table = include_str!("../tables/opcodes.txt").lines().filter(|line| line.starts_with(' '));
    for name in table.flat_map(str::split_whitespace) {
        assert_eq!(Opcode::named(name).map(Opcode::name), Some(name));
    }
    let image = Opcode::named("IMAGE_SAMPLE_V4_V2_nsa_gfx10");
    assert_eq!(image.map(Opcode::name), Some("IMAGE_SAMPLE_V4"));
    assert_eq!(PhysReg::named("vgpr4_vgpr5").map(|reg| reg.units().len()), Some(2));
    assert_eq!(["vgpr4_vgpr6", "sgpr106", "vgpr", ""].map(PhysReg::named), [None; 4]);
}

#[test]
fn an_instruction_needs_every_operand_that_may_be_a_register() {
    let error = |text| lowering_of("gfx942", &[("S_NOP 0", &[]), (text, &[])]).finish().err();
    for text in ["V_ADD_F32_e64 =%0 0 %1 0 %2 0 0", "V_MOV_B32_e32 =%0 7", "S_BARRIER", "NEWER"] {
        assert_eq!(error(text), None, "{text}");
    }
    for text in ["V_ADD_F32_e64 =%0 %1 %2", "COPY =%0", "GLOBAL_STORE_DWORD %4"] {
        assert!(error(text).is_some(), "{text}");
    }
    let message = error("V_ADD_U32_e32 =%0 %1 +$exec").unwrap().to_string();
    assert_eq!(message, "inst1 has 2 explicit operands, and V_ADD_U32_e32 needs at least 3");
}
