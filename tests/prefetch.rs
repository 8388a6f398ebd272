//! Loops load a trip ahead where that is safe, and only there.

use wavesched::mir::TargetOptions;
use wavesched::{Options, Scheduler, schedule_mir};

const LOAD: &str =
    "%3:vgpr_32 = GLOBAL_LOAD_DWORD %1, 0, 0, implicit $exec :: (load (s32), addrspace 1)";
const ADVANCE: &str = "%1:vreg_64_align2 = V_LSHL_ADD_U64_e64 %1, 0, %4, implicit $exec";
const REPEAT: &str = "%2:sreg_32 = S_ADD_I32 %2, 1, implicit-def dead $scc
    S_CMP_LT_U32 %2, 64, implicit-def $scc
    S_CBRANCH_SCC1 %bb.1, implicit killed $scc
    S_BRANCH %bb.9";
const FOLD: &str = "%0:vgpr_32 = V_XOR_B32_e32 %0, %3, implicit $exec";

fn work() -> String {
    "%0:vgpr_32 = V_MUL_U32_U24_e32 %0, %0, implicit $exec\n".repeat(100)
}

/// The blocks of a kernel as scheduled for one wave on a SIMD. `body` starts its loop's header.
fn blocks_with(mut options: Options, body: &[&str], after: &str) -> Vec<String> {
    let code = format!(
        "bb.0:
        liveins: $vgpr0_vgpr1, $vgpr2, $sgpr0_sgpr1
        %1:vreg_64_align2 = COPY $vgpr0_vgpr1
        %0:vgpr_32 = COPY $vgpr2
        %4:sreg_64 = COPY $sgpr0_sgpr1
        %2:sreg_32 = S_MOV_B32 0
        bb.1:\n{}\nbb.9:\n{after}
        S_ENDPGM 0, implicit %0",
        body.join("\n")
    );
    let code: String = code.lines().map(|line| format!("  {}\n", line.trim())).collect();
    let text = format!("name: k\ntracksRegLiveness: true\nbody: |\n{code}");
    let target = TargetOptions { mcpu: Some("gfx942".into()), ..TargetOptions::default() };
    options.waves = Some(1);
    let out = schedule_mir(&text, &target, &Scheduler::new(options)).unwrap();
    out.split("\n  bb.").skip(1).map(String::from).collect()
}

fn blocks(body: &[&str]) -> Vec<String> {
    blocks_with(Options::default(), body, "")
}

fn loads(blocks: &[String]) -> Vec<usize> {
    blocks.iter().map(|block| block.matches("GLOBAL_LOAD").count()).collect()
}

fn line<'a>(block: &'a str, word: &str) -> &'a str {
    block.lines().find(|line| line.contains(word)).unwrap_or_else(|| panic!("{word}:\n{block}"))
}

#[test]
fn the_next_load_starts_before_this_trips_work() {
    let blocks = blocks(&[LOAD, FOLD, &work(), ADVANCE, REPEAT]);
    assert_eq!(loads(&blocks), [1, 1, 0]);
    let (before, after) = blocks[1].split_once("GLOBAL_LOAD").unwrap();
    assert!(before.contains("V_XOR") && after.matches("V_MUL").count() > 80, "{}", blocks[1]);
    // Only the address needs the pointer, so it runs ahead in its own register.
    assert_eq!(before.matches("V_CNDMASK").count(), 2);
    assert_eq!(blocks[1].matches("V_LSHL_ADD_U64").count(), 1);
    assert!(after.starts_with("_DWORD %1,"));
}

#[test]
fn the_last_trip_keeps_its_own_address_on_either_side_of_the_branch() {
    let load = "%5:vgpr_32 = V_LSHLREV_B32_e64 8, %2, implicit $exec
        %3:vgpr_32 = GLOBAL_LOAD_DWORD_SADDR %4, %5, 0, 0, implicit $exec :: (load (s32), addrspace 1)";
    let leave = REPEAT.replace("_LT_", "_GE_").replace("bb.1", "bb.x").replace("bb.9", "bb.1");
    for (branch, present) in [(REPEAT, 1), (&leave.replace("bb.x", "bb.9"), 0)] {
        let blocks = blocks(&[load, FOLD, &work(), branch]);
        let (_, inputs) = line(&blocks[1], "S_CSELECT").split_once("_B32 ").unwrap();
        assert_eq!(inputs.split(", ").position(|input| input == "%2"), Some(present), "{inputs}");
    }
}

#[test]
fn the_next_load_starts_before_an_inner_loop() {
    let enter = "%6:sreg_32 = S_MOV_B32 0\nbb.2:";
    let leave = "%6:sreg_32 = S_ADD_I32 %6, 1, implicit-def dead $scc
        S_CMP_LT_U32 %6, 64, implicit-def $scc
        S_CBRANCH_SCC1 %bb.2, implicit killed $scc
        bb.3:";
    let blocks = blocks(&[LOAD, FOLD, enter, &work(), leave, ADVANCE, REPEAT]);
    assert_eq!(loads(&blocks), [1, 1, 0, 0, 0]);
}

#[test]
fn a_store_to_other_memory_is_no_obstacle() {
    let store = "DS_WRITE_B32_gfx9 %0, %0, 0, 0, implicit $exec :: (store (s32), addrspace 3)";
    assert_eq!(loads(&blocks(&[LOAD, FOLD, &work(), store, ADVANCE, REPEAT])), [1, 1, 0]);
}

#[test]
fn a_load_stays_in_its_trip_unless_that_is_safe_to_change() {
    let (work, volatile) = (work(), LOAD.replace("(load", "(volatile load"));
    let store = "GLOBAL_STORE_DWORD %1, %0, 256, 0, implicit $exec :: (store (s32), addrspace 1)";
    let chase = "%1.sub0:vreg_64_align2 = V_ADD_U32_e32 %1.sub0, %3, implicit $exec";
    let search = "%2:sreg_32 = V_READFIRSTLANE_B32 %0, implicit $exec";
    let bodies: [&[&str]; 7] = [
        &[LOAD, FOLD, &work, store, ADVANCE, REPEAT],
        &[LOAD, FOLD, &work, "ATOMIC_FENCE 4, 1", ADVANCE, REPEAT],
        &[LOAD, FOLD, &work, "SCHED_BARRIER 0", ADVANCE, REPEAT],
        &[&volatile, FOLD, &work, ADVANCE, REPEAT],
        &[LOAD, FOLD, &work, chase, REPEAT],
        &[LOAD, FOLD, &work, ADVANCE, search, REPEAT],
        &[LOAD, FOLD, &work, ADVANCE, "S_CBRANCH_EXECZ %bb.9, implicit $exec\nbb.2:", REPEAT],
    ];
    for (index, body) in bodies.into_iter().enumerate() {
        assert_eq!(loads(&blocks(body))[..2], [0, 1], "body {index}");
    }
    let body = [LOAD, FOLD, &work, ADVANCE, REPEAT];
    assert_eq!(loads(&blocks_with(Options::default(), &body, FOLD)), [0, 1, 0]);
    let reorder_only = Options { rematerialize: false, ..Options::default() };
    assert_eq!(loads(&blocks_with(reorder_only, &body, "")), [0, 1, 0]);
}
