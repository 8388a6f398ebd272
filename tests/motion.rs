//! What moves across guards and fences, and what does not.

use wavesched::mir::{Module, TargetOptions};
use wavesched::{Options, Scheduler};

const HEAD: &str = "name: k\ntracksRegLiveness: true\nbody: |\n  bb.0:
    %address:vreg_64_align2 = IMPLICIT_DEF
    %slot:vgpr_32 = IMPLICIT_DEF
    %inside:sreg_64 = IMPLICIT_DEF\n";

/// The lines of the scheduled body.
fn schedule(body: &str, options: Options) -> Vec<String> {
    let target = TargetOptions { mcpu: Some("gfx942".into()), ..TargetOptions::default() };
    let text = format!("{HEAD}{body}    S_ENDPGM 0\n");
    let scheduled = wavesched::schedule_mir(&text, &target, &Scheduler::new(options)).unwrap();
    let [before, after] = [&text, &scheduled].map(|text| Module::parse(text, &target).unwrap());
    wavesched::check_mir(&before, &after).unwrap();
    scheduled.lines().map(str::to_owned).collect()
}

/// A letter for each line that has one of `marks`.
fn outline(lines: &[String], marks: &[(&str, char)]) -> String {
    let mark = |line: &String| marks.iter().find(|mark| line.contains(mark.0)).map(|mark| mark.1);
    lines.iter().filter_map(mark).collect()
}

fn load(result: &str, offset: usize, facts: &str) -> String {
    format!(
        "    {result}:vgpr_32 = GLOBAL_LOAD_DWORD %address, {offset}, 0, implicit $exec \
         :: ({facts}load (s32), addrspace 1)\n"
    )
}

fn store(value: &str, offset: usize, facts: &str) -> String {
    format!(
        "    DS_WRITE_B32_gfx9 %slot, {value}, {offset}, 0, implicit $exec \
         :: ({facts}store (s32), addrspace 3)\n"
    )
}

/// Three loads, each in an `if` of its own that `restore` ends, and each followed by `reader`.
fn guarded(restore: &str, reader: impl Fn(&str, usize) -> String) -> String {
    let guard = |at: usize| {
        let (value, inner, join) = (format!("%value{at}"), 2 * at + 1, 2 * at + 2);
        format!(
            "    {value}:vgpr_32 = V_MOV_B32_e32 0, implicit $exec
    %saved{at}:sreg_64 = COPY $exec, implicit-def $exec
    %mask{at}:sreg_64 = S_AND_B64 %saved{at}, %inside, implicit-def dead $scc
    $exec = S_MOV_B64_term %mask{at}
    S_CBRANCH_EXECZ %bb.{join}, implicit $exec
  bb.{inner}:\n{}  bb.{join}:
    $exec = S_OR_B64 $exec, {}, implicit-def $scc\n{}",
            load(&value, 4 * at, ""),
            restore.replace('#', &at.to_string()),
            reader(&value, 4 * at),
        )
    };
    (0..3).map(guard).collect()
}

const ACCESSES: [(&str, char); 3] = [("GLOBAL_LOAD", 'L'), ("DS_WRITE", 'w'), ("S_BARRIER", '|')];

#[test]
fn guarded_loads_go_out_together_and_their_readers_follow() {
    let body = guarded("%saved#", |value, at| store(value, at, ""));
    assert_eq!(outline(&schedule(&body, Options::default()), &ACCESSES), "LLLwww");
    let plain = Options { rematerialize: false, ..Options::default() };
    assert_eq!(outline(&schedule(&body, plain), &ACCESSES), "LwLwLw");
}

#[test]
fn nothing_crosses_a_guard_that_ends_under_another_mask() {
    let body = guarded("%inside", |value, at| store(value, at, ""));
    assert_eq!(outline(&schedule(&body, Options::default()), &ACCESSES), "LwLwLw");
}

#[test]
fn volatile_accesses_stay_in_their_blocks() {
    let body = guarded("%saved#", |value, at| store(value, at, "volatile "));
    assert_eq!(outline(&schedule(&body, Options::default()), &ACCESSES), "LwLwLw");
}

#[test]
fn a_flag_is_never_made_to_live_across_a_guard() {
    let body = guarded("%saved#", |value, at| {
        format!(
            "    V_CMP_EQ_U32_e32 0, %slot, implicit-def $vcc, implicit $exec
    %chosen{at}:vgpr_32 = V_CNDMASK_B32_e32 1, {value}, implicit $vcc, implicit $exec\n{}",
            store(&format!("%chosen{at}"), at, "")
        )
    });
    let marks = [("V_CMP", '('), ("V_CNDMASK", ')'), ("GLOBAL_LOAD", 'L')];
    assert_eq!(outline(&schedule(&body, Options::default()), &marks), "L()L()L()");
}

#[test]
fn only_loads_that_nothing_can_write_pass_barriers() {
    let stages = |facts: &str| {
        let stage = |at: usize| {
            let value = format!("%value{at}");
            let barrier = "    ATOMIC_FENCE 5, 2\n    S_BARRIER\n    ATOMIC_FENCE 4, 2\n";
            [barrier, &load(&value, 4 * at, facts), &store(&value, 4 * at, "")].concat()
        };
        let lines = schedule(&(0..3).map(stage).collect::<String>(), Options::default());
        outline(&lines, &ACCESSES)
    };
    assert_eq!(stages("invariant "), "LLL|w|w|w");
    assert_eq!(stages(""), "|Lw|Lw|Lw");
}

#[test]
fn loads_that_hide_latency_are_pinned_unless_the_author_has_a_say() {
    let sum = |hint: &str, options: Options| {
        let term = |at: usize| {
            let (value, sum) = (format!("%value{at}"), format!("%sum{at}"));
            let add = format!("    {sum}:vgpr_32 = V_ADD_U32_e32 1, {value}, implicit $exec\n");
            [load(&value, 4 * at, ""), add, store(&sum, 4 * at, "")].concat()
        };
        let lines = schedule(&(hint.to_owned() + &(0..3).map(term).collect::<String>()), options);
        outline(&lines, &[("GLOBAL_LOAD", 'L'), ("SCHED_BARRIER", '|')])
    };
    assert!(sum("", Options::default()).starts_with("LLL|"));
    assert_eq!(sum("    SCHED_BARRIER 0\n", Options::default()), "|LLL");
    assert_eq!(sum("", Options { rematerialize: false, ..Options::default() }), "LLL");
}

#[test]
fn guards_that_need_an_earlier_load_share_one_wait() {
    let offset = "%offset:vreg_64_align2 = GLOBAL_LOAD_DWORDX2 %address, 64, 0, implicit $exec";
    let guards =
        guarded("%saved#", |value, at| store(value, at, "")).replace("%address", "%offset");
    let lines = schedule(
        &format!("    {offset} :: (load (s64), addrspace 1)\n{guards}"),
        Options::default(),
    );
    assert_eq!(outline(&lines, &[("GLOBAL_LOAD", 'L'), ("S_WAITCNT 3952", '.')]), "L.LLL");
}

#[test]
fn after_a_call_work_that_depends_on_the_mode_stays_in_its_block() {
    let rounded = |value: &str, at: usize| {
        let sum = format!("%sum{at}");
        format!(
            "    {sum}:vgpr_32 = nofpexcept V_ADD_F32_e32 {value}, {value}, implicit $mode, implicit $exec\n{}",
            store(&sum, at, "")
        )
    };
    let call = "    %callee:sreg_64 = IMPLICIT_DEF
    dead $sgpr30_sgpr31 = SI_CALL %callee, 0, csr_amdgpu
    INLINEASM &\"s_round_mode 0\", 1\n";
    let lines = schedule(&(call.to_owned() + &guarded("%saved#", rounded)), Options::default());
    assert_eq!(outline(&lines, &[("V_ADD_F32", '+'), ("S_CBRANCH_EXECZ", '?')]), "?+?+?+");
}
