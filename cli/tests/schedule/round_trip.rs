//! All that MIR text loses is repaired, refused, or made up for by the plain compile.

use serde_json::Value;

use crate::support::{Folder, assert_contains, data};
use crate::tools::{by_hand, code, figure, plain, tool};

const HSA: &str = "target triple = \"amdgcn-amd-amdhsa\"\n";

/// One module for one GPU, in `k.ll`.
struct Case {
    folder: Folder,
    gpu: &'static str,
    llc: &'static str,
}

impl Case {
    fn new(gpu: &'static str, ir: &str) -> Self {
        let folder = Folder::new();
        folder.write(
            "k.ll",
            if ir.contains("target triple") { ir.into() } else { format!("{HSA}{ir}") },
        );
        Self { folder, gpu, llc: "llc-22" }
    }

    fn run(&self, words: &str) -> crate::support::Run {
        self.folder.schedule(&format!("{words} --mcpu {} --llc {}", self.gpu, self.llc))
    }

    fn plain(&self) -> String {
        plain(&self.folder, self.llc, self.gpu, "k.ll")
    }

    /// The final code under default settings, and how each function came by it.
    fn one_step(&self) -> (String, Value) {
        let functions = self.run("k.ll -o k.s --json").functions();
        (self.folder.read("k.s"), functions)
    }

    /// Our own code by both routes: in one step, and through MIR that is finished by hand.
    #[track_caller]
    fn ours(&self, input: &str) -> [String; 2] {
        let functions = self.run(&format!("{input} -o k.s --strategy list --json")).functions();
        for function in functions.as_array().unwrap() {
            assert_eq!(function["compiled"]["kept"], "wavesched", "{function}");
        }
        self.run(&format!("{input} -o out.mir")).succeeds();
        let once = self.folder.read("out.mir");
        self.run("out.mir -o again.mir --strategy source --no-remat").succeeds();
        let head = |mir: &str| mir.split_once("\n...").unwrap().0.to_owned();
        assert_eq!(head(&self.folder.read("again.mir")), head(&once), "repaired twice");
        [self.folder.read("k.s"), by_hand(&self.folder, self.llc, self.gpu, "out.mir")]
    }
}

const GROUP_IDS: &str = "define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  %y = call i32 @llvm.amdgcn.workgroup.id.y()
  store i32 %y, ptr addrspace(1) %p
  ret void
}";

#[test]
#[ignore = "needs llc-22"]
fn the_padding_before_work_group_ids_survives_every_subcommand() {
    const COUNT: &str = ".amdhsa_user_sgpr_count";
    for gpu in ["gfx1100", "gfx1102", "gfx11-generic"] {
        let case = Case::new(gpu, GROUP_IDS);
        assert_eq!(figure(&case.plain(), COUNT), 13);
        assert_eq!(case.ours("k.ll").map(|text| figure(&text, COUNT)), [13, 13]);
    }
    let Case { folder, gpu, llc } = Case::new("gfx1100", GROUP_IDS);
    tool(&folder, llc, &["-mcpu=gfx1100", "-stop-before=machine-scheduler", "k.ll", "-o", "k.mir"]);
    for pass in ["form-clauses", "rewrite-partial-regs"] {
        folder.run(&[pass, "k.mir", "-o", "out.mir"]).succeeds();
        assert_eq!(figure(&by_hand(&folder, llc, gpu, "out.mir"), COUNT), 13);
    }
}

#[test]
#[ignore = "needs llc-19"]
fn user_sgprs_that_older_mir_cannot_hold_are_refused_or_mended() {
    let case = Case { llc: "llc-19", ..Case::new("gfx1100", GROUP_IDS) };
    case.run("k.ll -o out.mir").fails_with(&["`k`", "user SGPRs", "k.ll -o k.s"]);
    assert!(!case.folder.path("out.mir").exists());
    let functions = case.run("k.ll -o k.s --strategy list --json").functions();
    assert_eq!(functions[0]["compiled"]["kept"], "wavesched");
    assert_eq!(figure(&case.folder.read("k.s"), ".amdhsa_user_sgpr_count"), 13);

    let preloads =
        Case { llc: "llc-19", ..Case::new("gfx942", &GROUP_IDS.replace(") %p)", ") inreg %p)")) };
    preloads.run("k.ll -o out.mir").fails_with(&["user SGPRs"]);
    assert_eq!(figure(&preloads.one_step().0, "kernarg_preload_length"), 2);
}

#[test]
#[ignore = "needs llc-22"]
fn stack_objects_keep_their_distances() {
    let case = Case::new(
        "gfx942",
        "define amdgpu_kernel void @k(i32 %i) {
  %far = alloca [1201 x i32], align 4, addrspace(5)
  %odd = alloca [3 x i32], align 4, addrspace(5)
  %wide = alloca [32 x i32], align 32, addrspace(5)
  %a = getelementptr i32, ptr addrspace(5) %far, i32 %i
  %b = getelementptr i32, ptr addrspace(5) %wide, i32 %i
  store volatile i32 1, ptr addrspace(5) %a
  store volatile i32 2, ptr addrspace(5) %odd
  store volatile i32 3, ptr addrspace(5) %wide
  store volatile i32 4, ptr addrspace(5) %b
  ret void
}",
    );
    let addresses = |text: &str| {
        let mut constants: Vec<_> = text
            .split_whitespace()
            .filter(|word| word.starts_with("offset:") || word.starts_with("0x1"))
            .map(str::to_owned)
            .collect();
        constants.sort();
        constants
    };
    let right = addresses(&case.plain());
    assert!(right.len() >= 3, "{right:?}");
    assert_eq!(case.ours("k.ll").map(|text| addresses(&text)), [right.clone(), right]);
}

#[test]
#[ignore = "needs llc-22"]
fn a_kernel_with_dynamic_lds_gets_its_size() {
    for (name, element) in [("k", "i8"), ("\"a \\22b\\22\"", "double")] {
        let ir = format!(
            "@tile = external addrspace(3) global [0 x {element}]
define amdgpu_kernel void @{name}() {{
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %at = getelementptr i32, ptr addrspace(4) %hidden, i64 30
  %bytes = load i8, ptr addrspace(4) %at
  store i8 %bytes, ptr addrspace(3) @tile
  ret void
}}"
        );
        for text in Case::new("gfx90a", &ir).ours("k.ll") {
            assert_contains(&text, &["hidden_dynamic_lds_size"]);
        }
    }
}

#[test]
#[ignore = "needs llc-22"]
fn a_callee_adds_nothing_to_the_registers_of_a_pal_shader() {
    let case = Case::new(
        "gfx1030",
        "target triple = \"amdgcn--amdpal\"
define amdgpu_gfx void @mark(i32 %v) noinline {
  store i32 %v, ptr addrspace(3) null
  ret void
}
define amdgpu_cs void @shade(i32 inreg %table, i32 %id) {
  call amdgpu_gfx void @mark(i32 %id)
  ret void
}
!amdgpu.pal.metadata = !{!0}
!0 = !{i32 11795, i32 2}",
    );
    let resources =
        |text: &str| text.split_once("0x2e13,").unwrap().1.split(',').next().unwrap().to_owned();
    let right = resources(&case.plain());
    assert_eq!(case.ours("k.ll").map(|text| resources(&text)), [right.clone(), right]);
}

#[test]
#[ignore = "needs llc-22"]
fn a_callee_saves_the_registers_that_its_caller_relies_on() {
    let case = Case::new("gfx942", &std::fs::read_to_string(data("call.ll")).unwrap());
    for text in case.ours("k.ll") {
        let callee = code(text.split_once("\ncallee:").unwrap().1).into_iter();
        let saves: String = callee.take_while(|line| !line.starts_with("v_mov_b32 v40")).collect();
        assert_contains(&saves, &["v40", "v41"]);
        assert_contains(&text, &[".uses_dynamic_stack: false"]);
        assert!(!text.contains("wavesched"));
    }
    assert_eq!(case.one_step().0, case.plain(), "the plain compile needs no saves");
}

#[test]
#[ignore = "needs LLVM 19 and 22"]
fn a_fence_keeps_its_scope_when_llvm_met_another_first() {
    let case = Case::new(
        "gfx942",
        "define internal void @unused() {
  fence syncscope(\"wavefront\") acquire
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  store i32 1, ptr addrspace(1) %p
  fence syncscope(\"agent\") release
  store i32 2, ptr addrspace(1) %p
  fence syncscope(\"wavefront\") acquire
  ret void
}",
    );
    tool(&case.folder, "opt-19", &["-passes=globaldce", "k.ll", "-o", "k.bc"]);
    let (new, old) = (case.ours("k.bc"), Case { llc: "llc-19", ..case }.ours("k.bc"));
    for text in new.into_iter().chain(old) {
        let flushes: Vec<_> =
            code(&text).into_iter().filter(|line| line.starts_with("buffer_")).collect();
        assert_eq!(flushes, ["buffer_wbl2 sc1"]);
        assert_eq!(text.matches("_store_").count(), 2);
    }
}

#[test]
#[ignore = "needs llc-22"]
fn metadata_that_llc_prints_as_an_address_is_dropped() {
    let case = Case::new(
        "gfx90a",
        "define i32 @low(ptr addrspace(1) %p) {
  %wide = load i64, ptr addrspace(1) %p, !range !{i64 5, i64 77}, !noundef !{}
  %low = trunc i64 %wide to i32
  ret i32 %low
}",
    );
    let printed = tool(
        &case.folder,
        "llc-22",
        &["-mcpu=gfx90a", "-stop-before=machine-scheduler", "k.ll", "-o", "-"],
    );
    assert_contains(&printed, &["!range <0x"]);
    case.ours("k.ll").iter().for_each(|text| assert_contains(text, &["global_load_dword "]));
}

#[test]
#[ignore = "needs llc-22"]
fn functions_with_odd_names_or_none_are_scheduled() {
    for (name, symbol) in [
        ("0", "__unnamed_1"),
        ("\"x\\E2\\80\\A8\\C2\\A0y\"", "x\u{2028}\u{a0}y"),
        ("\"true\"", "true"),
    ] {
        let case = Case::new("gfx906", &GROUP_IDS.replace("@k(", &format!("@{name}(")));
        case.ours("k.ll").iter().for_each(|text| assert_contains(text, &[symbol]));
        assert_eq!(case.one_step().1[0]["name"], symbol);
    }
}

#[test]
#[ignore = "needs llc-22"]
fn named_barriers_take_the_plain_compile() {
    let case = Case::new(
        "gfx1250",
        "@gate = internal addrspace(3) global target(\"amdgcn.named.barrier\", 0) poison
define amdgpu_kernel void @k() {
  call void @llvm.amdgcn.s.barrier.signal.var(ptr addrspace(3) @gate, i32 4)
  ret void
}",
    );
    case.run("k.ll -o out.mir").fails_with(&["named barriers", "k.ll -o k.s"]);
    for options in ["", " --no-compare", " --strategy ilp"] {
        let run = case.run(&format!("k.ll -o k.s{options}")).succeeds();
        assert_contains(&run.err, &["kept LLVM's code", "named barriers"]);
        assert_eq!(figure(&case.folder.read("k.s"), ".amdhsa_named_barrier_count"), 1);
    }
}

#[test]
#[ignore = "needs llc-22"]
fn a_module_from_which_llc_cannot_resume_compiles_under_any_option() {
    let case = Case::new(
        "gfx1030",
        "define i32 @pick(i32 %value, i32 %lane) convergent {
  %token = call token @llvm.experimental.convergence.entry()
  %picked = call i32 @llvm.amdgcn.readlane.i32(i32 %value, i32 %lane) [ \"convergencectrl\"(token %token) ]
  ret i32 %picked
}",
    );
    for options in ["", " --no-compare", " --strategy min-reg", " --with-llc"] {
        let run = case.run(&format!("k.ll -o k.s{options}")).succeeds();
        assert_contains(&run.err, &["kept LLVM's code", "Bad machine code"]);
        assert_eq!((run.err.lines().count(), case.folder.read("k.s")), (1, case.plain()));
    }
}

/// Nothing is in flight on entry to the loop, so LLVM 22 deletes the wait of its first fence.
const RACE: &str = "@tile = internal addrspace(3) global [256 x i32] poison
define amdgpu_kernel void @k(i32 %count) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(3) @tile, i32 %id
  store i32 %count, ptr addrspace(3) %mine
  fence syncscope(\"workgroup\") release
  call void @llvm.amdgcn.s.barrier()
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  fence syncscope(\"workgroup\") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope(\"workgroup\") acquire
  %seen = load i32, ptr addrspace(3) @tile
  fence syncscope(\"workgroup\") release
  call void @llvm.amdgcn.s.barrier()
  store i32 %seen, ptr addrspace(3) %mine
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %count
  br i1 %more, label %loop, label %done
done:
  ret void
}
define amdgpu_kernel void @other() { ret void }";

#[test]
#[ignore = "needs llc-22, llvm-mc-22 and llvm-objdump-22"]
fn llvms_own_code_gets_back_the_wait_that_it_drops() {
    let waits_at_loop_head = |text: &str| {
        let head = text.split_once("\n.LBB").unwrap().1.split_once("s_barrier").unwrap().0;
        head.contains("lgkmcnt(0)")
    };
    let case = Case::new("gfx942", RACE);
    assert!(!waits_at_loop_head(&case.plain()), "LLVM no longer drops the wait");
    for options in ["", " --function other", " --strategy source"] {
        case.run(&format!("k.ll -o k.s{options}")).succeeds();
        assert!(waits_at_loop_head(&case.folder.read("k.s")), "{options}");
    }
    case.run("k.ll -o k.s --function other").succeeds();
    case.run("k.ll -o k.o --function other").succeeds();
    let waits = |text: &str| text.matches("s_waitcnt").count();
    let dump = tool(&case.folder, "llvm-objdump-22", &["-d", "k.o"]);
    assert_eq!([waits(&dump), waits(&case.folder.read("k.s"))], [waits(&case.plain()) + 1; 2]);

    let unfenced = Case::new("gfx942", &RACE.replace("  fence", "  ; fence"));
    unfenced.run("k.ll -o k.s --function other").succeeds();
    assert_eq!(code(&unfenced.folder.read("k.s")), code(&unfenced.plain()));
}

#[test]
#[ignore = "needs llc-22"]
fn llvms_own_code_is_not_kept_where_it_misreads_an_lds_offset() {
    let case = Case::new(
        "gfx90a",
        "define amdgpu_kernel void @k(ptr addrspace(1) %p, ptr addrspace(3) %tile) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %row = getelementptr inbounds [32 x i8], ptr addrspace(3) %tile, i32 %id
  %own = getelementptr i64, ptr addrspace(1) %p, i32 %id
  %pair = load i64, ptr addrspace(1) %own
  %across = getelementptr inbounds i8, ptr addrspace(3) %row, i32 32764
  store i64 %pair, ptr addrspace(3) %across, align 8
  %above = getelementptr inbounds i8, ptr addrspace(3) %row, i32 32768
  %half = load i64, ptr addrspace(3) %above, align 8
  store i64 %half, ptr addrspace(1) %own
  ret void
}",
    );
    let stores_first = |text: &str| text.find("ds_write").unwrap() < text.find("ds_read").unwrap();
    assert!(!stores_first(&case.plain()), "LLVM no longer has this fault");
    assert!(stores_first(&case.one_step().0));
}

#[test]
#[ignore = "needs llc-22"]
fn a_fence_for_lds_alone_flushes_no_cache() {
    let narrowed = RACE
        .replace("release\n", "release, !mmra !0\n")
        .replace("acquire\n", "acquire, !mmra !0\n");
    let case = Case::new(
        "gfx1030",
        &format!("{narrowed}\n!0 = !{{!\"amdgpu-synchronize-as\", !\"local\"}}"),
    );
    assert!(!case.one_step().0.contains("buffer_gl0_inv"));
    assert_contains(&Case::new("gfx1030", RACE).one_step().0, &["buffer_gl0_inv"]);
}

#[test]
#[ignore = "needs llc-22"]
fn a_read_of_lds_waits_only_for_its_own_transfer() {
    let case = Case::new(
        "gfx90a",
        "@even = internal addrspace(3) global [64 x i32] poison
@odd = internal addrspace(3) global [64 x i32] poison
define amdgpu_kernel void @k(ptr addrspace(1) %from, i32 %at) {
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %from, ptr addrspace(3) @even, i32 4, i32 0, i32 0)
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %from, ptr addrspace(3) @odd, i32 4, i32 256, i32 0)
  %p = getelementptr i32, ptr addrspace(3) @even, i32 %at
  %x = load i32, ptr addrspace(3) %p
  call void @llvm.amdgcn.sched.barrier(i32 0)
  %q = getelementptr i32, ptr addrspace(3) @odd, i32 %x
  %y = load i32, ptr addrspace(3) %q
  store i32 %y, ptr addrspace(1) %from
  ret void
}",
    );
    assert_contains(&case.one_step().0, &["vmcnt(1)"]);
}
