//! What the IR behind memory operands tells of accesses and fences.

use wavesched_ir::{Function, Inst, Queues, Writers};
use wavesched_mir::{Module, TargetOptions};

const GLOBALS: &str = "
  %pair = type { i8, <3 x float> }
  @one = addrspace(1) global [9 x i32] zeroinitializer
  @two = addrspace(1) global [9 x i32] zeroinitializer
  @table = addrspace(1) constant [9 x i32] zeroinitializer
  @same = alias [9 x i32], P @one
  @left = external addrspace(1) global [0 x i32]
  @right = external addrspace(1) global [0 x i32]";
const PARAMETERS: &str = "P %a, P readonly %b, P noalias captures(none) %own, P noalias %escapes, \
                          P noalias readonly %weights, i64 %i, i32 %n, i1 %c";

/// A kernel with these lines of IR and MIR. `P` is a global pointer, and `load X` and `store X`
/// stand for accesses of four bytes through `X`.
fn kernel(ir: &str, code: &str) -> Function {
    let line = |line: &str| match line.trim().split_once(' ') {
        Some(("load", from)) => format!(
            "    %1:vgpr_32 = GLOBAL_LOAD_DWORD undef %0:vreg_64, 0, 0 :: (load (s32) from {from}, addrspace 1)\n"
        ),
        Some(("store", into)) => format!(
            "    GLOBAL_STORE_DWORD undef %0:vreg_64, undef %1:vgpr_32, 0, 0 :: (store (s32) into {into}, addrspace 1)\n"
        ),
        _ => format!("    {}\n", line.trim()),
    };
    let (ir, code) = (ir.replace("; ", "\n    "), code.split("; ").map(line).collect::<String>());
    let text = format!(
        "--- |{GLOBALS}\n  define amdgpu_kernel void @k({PARAMETERS}) {{\n    {ir}\n    ret void\n  }}\n  \
         !0 = !{{!\"amdgpu-synchronize-as\", !\"local\"}}\n  !1 = !{{!\"amdgpu-as\", !\"global\"}}\n  \
         !2 = !{{!0, !1}}\n  !3 = !{{!\"other\", !\"local\"}}\n...\n---\nname: k\nbody: |\n  bb.0:\n{code}"
    );
    let text = text.replace("P ", "ptr addrspace(1) ");
    let options = TargetOptions { mcpu: Some("gfx1100".into()), ..TargetOptions::default() };
    Module::parse(&text, &options).unwrap().functions()[0].function().clone()
}

/// Whether stores through `first` and `second` conflict in one trip, and in different trips.
fn conflicts(ir: &str, first: &str, second: &str) -> (bool, bool) {
    let function = kernel(ir, &format!("store {first}; store {second}"));
    let [a, b] = [0, 1].map(|index| function.access(Inst::new(index)).unwrap());
    let domains = &function.machine().domains;
    (domains.conflict(a, b), domains.conflict_across_trips(a, b))
}

#[test]
fn offsets_from_one_sum_separate_accesses_of_one_trip() {
    let x = "%x = getelementptr float, P %a, i64 %i";
    for (y, overlap) in [
        ("%y = getelementptr inbounds nuw i8, P %x, i64 16384, !amdgpu.uniform !0", false),
        ("%y = getelementptr i8, P %x, i64 -4", false),
        ("%y = getelementptr i8, P %x, i64 3", true),
        ("%y = getelementptr i8, P %x, i64 -3", true),
        ("%j = add i64 %i, 1; %y = getelementptr float, P %a, i64 %j", false),
        ("%j = add i64 %i, 1; %y = getelementptr double, P %a, i64 %j", true),
        ("%j = or disjoint i64 %i, 1; %y = getelementptr float, P %a, i64 %j", false),
        ("%j = or i64 %i, 1; %y = getelementptr float, P %a, i64 %j", true),
        ("%j = shl i64 %i, 2; %y = getelementptr [4 x i8], P %a, i64 1, i64 %j", false),
        (
            "%z = getelementptr %pair, P %x, i64 1, i32 1; %y = getelementptr i8, P %z, i64 -48",
            true,
        ),
        (
            "%z = getelementptr %pair, P %x, i64 1, i32 1; %y = getelementptr i8, P %z, i64 -44",
            false,
        ),
        (
            "%z = getelementptr <{ i8, i64 }>, P %x, i64 4; %y = getelementptr i8, P %z, i64 -36",
            true,
        ),
        ("%y = getelementptr %unknown, P %x, i64 1", true),
        ("%y = getelementptr [4 x i8], P %x, i64 1; , i64 -4", true),
        ("%y = getelementptr i8, P %y, i64 4", true),
    ] {
        assert_eq!(conflicts(&format!("{x}; {y}"), "%ir.x", "%ir.y"), (overlap, true), "{y}");
    }
    assert!(conflicts(&format!("{x}; %y = getelementptr i8, P %x, i64 8"), "%ir.x + 8", "%ir.y").0);
}

#[test]
fn an_index_that_may_wrap_before_it_is_widened_separates_nothing() {
    for (extend, flags, overlap) in [
        ("zext", "nuw", false),
        ("zext", "nsw", true),
        ("sext", "nsw", false),
        ("sext", "nuw", true),
    ] {
        let ir = format!(
            "%m = add {flags} i32 %n, 1; %u = {extend} i32 %n to i64; %v = {extend} i32 %m to i64; \
             %x = getelementptr float, P %a, i64 %u; %y = getelementptr float, P %a, i64 %v"
        );
        assert_eq!(conflicts(&ir, "%ir.x", "%ir.y").0, overlap, "{extend} {flags}");
    }
}

#[test]
fn unnamed_values_count_only_where_their_numbers_have_no_gaps() {
    let ir = |first: u32| {
        format!(
            "%{first} = getelementptr i8, P %a, i64 4; %{} = getelementptr i8, P %a, i64 8",
            first + 1
        )
    };
    assert!(!conflicts(&ir(1), "%ir.a", "%ir.2").0);
    assert!(conflicts(&ir(2), "%ir.a", "%ir.2").0);
}

#[test]
fn distinct_objects_never_overlap() {
    let ir = "%loaded = load P , P %a; %next = getelementptr i8, P %walk, i64 4; \
              %walk = phi P [ %own, %0 ], [ %next, %0 ]; %either = select i1 %c, P %own, P %a; \
              %made = inttoptr i64 %i to P ";
    for (first, second, overlap) in [
        ("%ir.a", "%ir.b", true),
        ("%ir.a", "%ir.own", false),
        ("%ir.a", "@one", true),
        ("@one", "@two", false),
        ("@one", "@same", true),
        ("@left", "@right", true),
        ("@one", "`P getelementptr inbounds (i8, P @two, i64 4)`", false),
        ("%ir.loaded", "%ir.own", false),
        ("%ir.loaded", "%ir.escapes", true),
        ("%ir.next", "%ir.a", false),
        ("%ir.next", "%ir.own", true),
        ("%ir.either", "%ir.b", true),
        ("%ir.either", "%ir.escapes", false),
        ("%ir.made", "%ir.own", true),
    ] {
        assert_eq!(conflicts(ir, first, second), (overlap, overlap), "{first} and {second}");
    }
}

#[test]
fn a_load_sees_other_threads_only_where_a_write_can_precede_a_barrier() {
    let atomic = "GLOBAL_ATOMIC_ADD undef %0:vreg_64, undef %1, 0, 0 :: (load store monotonic (s32), addrspace 1)";
    let poll = "%9:vgpr_32 = BUFFER_LOAD_DWORD_OFFSET undef %8:sgpr_128, 0, 0, 1, 0 :: (load (s32), addrspace 8)";
    let writers = |code: &str| {
        let function = kernel("", &code.replace("atomic", atomic).replace("poll", poll));
        function.access(Inst::new(0)).unwrap().writers
    };
    for (code, expected) in [
        ("load %ir.weights; store %ir.a; S_BARRIER", Writers::ThisThread),
        ("load %ir.weights; atomic; S_BARRIER", Writers::Any),
        ("load %ir.weights; ATOMIC_FENCE 4, 1", Writers::Any),
        ("load %ir.weights; ATOMIC_FENCE 5, 2; S_BARRIER; ATOMIC_FENCE 4, 2", Writers::ThisThread),
        ("load %ir.weights; poll; S_BARRIER", Writers::Any),
        ("load @table; store %ir.a; S_BARRIER", Writers::Nobody),
        ("load %ir.b; store %ir.a; S_BARRIER", Writers::Any),
        ("load %ir.b; store %ir.own; S_BARRIER", Writers::ThisThread),
        ("load %ir.b; S_BARRIER; store %ir.a; atomic; S_ENDPGM 0", Writers::ThisThread),
        ("load %ir.b; S_BARRIER; store %ir.a; S_BRANCH %bb.0", Writers::Any),
        ("load %ir.b; store %ir.a; bb.1:; bb.2:; WAVE_BARRIER", Writers::Any),
        ("load %ir.own; atomic; ATOMIC_FENCE 4, 1", Writers::Any),
        ("load %ir.b; S_BARRIER; INLINEASM &\"s_nop 0\", 1", Writers::Any),
    ] {
        assert_eq!(writers(code), expected, "{code}");
    }
}

#[test]
fn a_fence_orders_the_memory_that_it_names_and_so_does_its_barrier() {
    let holds_global = |before: &str| {
        let function = kernel("", &format!("load %ir.a; {before}; S_BARRIER"));
        let load = function.access(Inst::new(0)).unwrap();
        [1, 2].map(|at| function.fence(Inst::new(at)).is_none_or(|fence| !fence.lets_sink(load)))
    };
    assert_eq!(holds_global("ATOMIC_FENCE 5, 2, mmra !0"), [false; 2]);
    let both = kernel("", "load %ir.a; ATOMIC_FENCE 5, 2; ATOMIC_FENCE 5, 2, mmra !0; S_BARRIER");
    assert!(!both.fence(Inst::new(3)).unwrap().lets_sink(both.access(Inst::new(0)).unwrap()));
    for other in ["", ", mmra !1", ", mmra !2", ", mmra !3"] {
        assert_eq!(holds_global(&format!("ATOMIC_FENCE 5, 2{other}")), [true; 2], "{other}");
    }
    assert_eq!(holds_global("S_WAITCNT 0"), [true; 2]);
    let drains = |fence| kernel("", fence).timing(Inst::new(0)).drains;
    assert_eq!(drains("ATOMIC_FENCE 5, 2, mmra !0"), Queues::LOCAL);
    assert_eq!(drains("ATOMIC_FENCE 5, 2"), Queues::LOCAL | Queues::MEMORY);
}

#[test]
fn indices_into_lds_are_bounded_by_their_known_bits() {
    let conflict = |index: &str, distance: u32| {
        let ir = format!(
            "%lds = inttoptr i32 %n to ptr addrspace(3); %id = call i32 @llvm.amdgcn.workitem.id.x(); \
             %row = shl i32 %id, 2; {index}; %x = getelementptr i8, ptr addrspace(3) %lds, i32 %k; \
             %y = getelementptr i8, ptr addrspace(3) %lds, i32 {distance}"
        );
        let write = |to| {
            format!(
                "DS_WRITE_B32_gfx9 undef %{to}:vgpr_32, undef %{to}, 0, 0 :: (store (s32) into %ir.{to}, addrspace 3)"
            )
        };
        let function = kernel(&ir, &format!("{}; {}", write("x"), write("y")));
        let [a, b] = [0, 1].map(|index| function.access(Inst::new(index)).unwrap());
        function.machine().domains.conflict(a, b)
    };
    // Each index, and the first and the last byte that it may reach.
    for (index, first, last) in [
        ("%k = xor i32 %row, 8", 0, 4095),
        ("%k = or i32 %row, 8192", 8192, 12287),
        ("%m = and i32 %n, 240; %k = lshr exact i32 %m, 2", 0, 63),
        ("%m = and i32 %row, -256; %k = xor i32 %m, 4100", 4100, 7943),
    ] {
        assert!(conflict(index, first) && conflict(index, last), "{index}");
        assert!(
            !conflict(index, last + 1) && (first == 0 || !conflict(index, first - 4)),
            "{index}"
        );
    }
    for index in [
        "%k = xor i32 %n, 8",
        "%k = xor i32 %row, -1",
        "%k = lshr i32 %n, 4",
        "%k = xor i32 %k, %k",
    ] {
        assert!(conflict(index, 1 << 20), "{index}");
    }
}
