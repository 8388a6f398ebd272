//! Each move beyond a region passes the check, and each way of getting it wrong does not.

use wavesched::Changes;

use crate::check::{check, refused};

/// `template` with `{1}`, `{2}` and so on filled in by `lines`. The other slots stay empty.
fn filled(template: &str, lines: &[(u8, &str)]) -> String {
    let line = |slot| lines.iter().filter(|it| it.0 == slot).map(|it| it.1).collect::<Vec<_>>();
    (1..=9).fold(template.to_owned(), |text, slot| {
        text.replace(&format!("{{{slot}}}"), &line(slot).join("\n"))
    })
}

fn between(template: &str, before: &[(u8, &str)], after: &[(u8, &str)]) -> Result<Changes, String> {
    check(&filled(template, before), &filled(template, after))
}

const GUARD: &str = "successors: %bb.1, %bb.2
%p:vreg_64 = COPY $vgpr0_vgpr1
%v:vgpr_32 = COPY $vgpr2
%s:sreg_32 = COPY $sgpr0
%c:sreg_64 = V_CMP_EQ_U32_e64 0, %v, implicit $exec
{1}
%saved:sreg_64 = COPY $exec, implicit-def $exec
%on:sreg_64 = S_AND_B64 %saved, %c, implicit-def dead $scc
$exec = S_MOV_B64_term %on
S_CBRANCH_EXECZ %bb.2, implicit $exec
{2}
S_BRANCH %bb.1
bb.1:
successors: %bb.2
{3}
bb.2:
{4}
$exec = S_OR_B64 $exec, %saved, implicit-def $scc
{5}
S_ENDPGM 0";
const LOAD: &str =
    "%a:vgpr_32 = GLOBAL_LOAD_DWORD %p, 0, 0, implicit $exec :: (load (s32), addrspace 1)";
const STORE: &str = "GLOBAL_STORE_DWORD %p, %v, 0, 0, implicit $exec :: (store (s32), addrspace 1)";
const NOT: &str = "%x:vgpr_32 = V_NOT_B32_e32 %v, implicit $exec";
const READ: &str = "S_NOP 0, implicit %x";

#[test]
fn a_store_may_cross_a_guard_but_not_enter_it() {
    let to = |slot| between(GUARD, &[(1, STORE)], &[(slot, STORE)]);
    assert_eq!(to(5).unwrap().between_blocks, 1);
    for slot in 2..=4 {
        refused(to(slot), "[1] left its region");
    }
    let past_load = between(GUARD, &[(1, STORE), (3, LOAD)], &[(3, LOAD), (5, STORE)]);
    refused(past_load, "memory dependence broken");
    refused(between(GUARD, &[(1, "S_NOP 1")], &[(5, "S_NOP 1")]), "left its region");
    let elsewhere = GUARD.replace("$exec, %saved, impl", "$exec, %c, impl");
    refused(between(&elsewhere, &[(1, STORE)], &[(5, STORE)]), "left its region");
}

#[test]
fn a_physical_value_crosses_a_guard_only_with_its_reader() {
    let (set, read) = ("$m0 = S_MOV_B32 %s", "%m:sreg_32 = COPY $m0");
    let to =
        |first, second| between(GUARD, &[(1, set), (1, read)], &[(first, set), (second, read)]);
    assert!(to(5, 5).is_ok());
    refused(to(1, 5), "left its region");
    let argument = "%w:vgpr_32 = COPY $vgpr3";
    refused(between(GUARD, &[(1, argument)], &[(5, argument)]), "left its region");
}

#[test]
fn pure_work_may_sink_into_a_guard_or_rise_out_of_it() {
    let to = |from, slot, reader| {
        between(GUARD, &[(from, NOT), (reader, READ)], &[(slot, NOT), (reader, READ)])
    };
    assert!(to(1, 3, 3).is_ok() && to(3, 1, 3).is_ok());
    refused(to(1, 2, 3), "left its region");
    refused(to(1, 3, 5), "[1] needs %x from [2]");
    refused(to(1, 4, 5), "the execution mask changes");
}

#[test]
fn a_narrower_mask_does_for_a_thread_s_own_bit_only() {
    let compare = "%x:sreg_64_xexec = V_CMP_EQ_U32_e64 1, %v, implicit $exec";
    let sunk = |reader| between(GUARD, &[(1, compare), (3, reader)], &[(3, compare), (3, reader)]);
    assert!(sunk("%y:vgpr_32 = V_CNDMASK_B32_e64 0, 0, 0, 1, %x, implicit $exec").is_ok());
    refused(sunk(READ), "a bit for each thread");
}

#[test]
fn a_load_that_may_fault_is_repeated_only_where_it_has_run() {
    let load = LOAD.replace("(load", "(invariant load").replace("%a", "%x");
    let to = |from, slot| between(GUARD, &[(from, &load), (3, READ)], &[(slot, &load), (3, READ)]);
    assert!(to(1, 3).is_ok());
    refused(to(3, 1), "left its region");
}

#[test]
fn a_copy_has_to_serve_all_threads_that_read_it() {
    let (away, back) = ("%y:vgpr_32 = COPY %x", "%x:vgpr_32 = COPY %y");
    let parked = |first, second| {
        between(
            GUARD,
            &[(1, NOT), (5, READ)],
            &[(1, NOT), (first, away), (second, back), (5, READ)],
        )
    };
    assert_eq!(parked(1, 5).unwrap().copies, 2);
    assert!(parked(3, 3).is_ok());
    refused(parked(4, 5), "leave out threads");
    assert!(parked(3, 5).is_err());
    let lane = |reg| format!("%l:sreg_32 = V_READLANE_B32 {reg}, 0");
    let read_across = |slot| {
        between(GUARD, &[(1, NOT), (3, &lane("%x"))], &[(1, NOT), (slot, away), (3, &lane("%y"))])
    };
    assert!(read_across(1).is_ok());
    refused(read_across(3), "leave out threads");
}

#[test]
fn only_some_operands_may_change_their_bank() {
    let before = [(1, NOT), (1, "%z:vgpr_32 = V_NOT_B32_e32 %x, implicit $exec")];
    let after = [
        (1, NOT),
        (1, "%y:agpr_32 = COPY %x"),
        (1, "%z:vgpr_32 = V_NOT_B32_e32 %y, implicit $exec"),
    ];
    refused(between(GUARD, &before, &after), "the operands of [1] changed");
}

#[test]
fn a_wide_load_may_become_the_piece_that_is_read() {
    let load = |class: &str, width: &str, offset: u32, bits: u32| {
        format!(
            "%k:sgpr_64 = COPY $sgpr4_sgpr5
            %x:{class} = S_LOAD_DWORD{width}_IMM %k, {offset}, 0 :: (dereferenceable invariant load (s{bits}), addrspace 4)"
        )
    };
    let before = format!("{}\n{READ}.sub5", load("sgpr_256", "X8", 16, 256));
    let piece = |offset, lane: &str| {
        check(&before, &format!("{}\n{READ}.{lane}", load("sgpr_64", "X2", offset, 64)))
    };
    assert_eq!(piece(32, "sub1").unwrap().narrowed, 1);
    assert!(piece(36, "sub0").is_ok());
    assert!(piece(32, "sub0").is_err());
    refused(piece(48, "sub1"), "is new or changed");
}

#[test]
fn a_wait_for_lds_may_be_added_but_not_taken_away() {
    let waiting = "S_WAITCNT 49279\nS_BARRIER";
    assert_eq!(check("S_BARRIER", waiting), Ok(Changes::default()));
    refused(check(waiting, "S_BARRIER"), "is missing");
}

#[test]
fn scheduling_barriers_may_be_added_to_a_block_that_had_none() {
    let pin = "SCHED_BARRIER 0";
    let pinned = between(GUARD, &[(1, STORE), (1, NOT)], &[(1, NOT), (1, pin), (1, STORE)]);
    assert_eq!(pinned.unwrap().moved, 1);
    refused(between(GUARD, &[(1, STORE), (1, pin)], &[(1, pin), (1, STORE)]), "left its region");
}

const LOOP: &str = "successors: %bb.1
%p:sgpr_64 = COPY $sgpr0_sgpr1
%q:vreg_64 = COPY $vgpr0_vgpr1
%i:sreg_32 = S_MOV_B32 0
{1}
bb.1:
successors: %bb.1, %bb.2
{2}
DS_WRITE_B32_gfx9 %q.sub0, %a, 0, 0, implicit $exec :: (store (s32), addrspace 3)
{3}
%i:sreg_32 = S_ADD_I32 %i, 4, implicit-def dead $scc
S_CMP_LT_U32 %i, 64, implicit-def $scc
S_CBRANCH_SCC1 %bb.1, implicit $scc
S_BRANCH %bb.2
bb.2:
S_ENDPGM 0";
const CHOICE: &str = "%next:sreg_32 = S_ADD_I32 %i, 4, implicit-def dead $scc
S_CMP_LT_U32 %next, 64, implicit-def $scc
%t:sreg_32 = S_CSELECT_B32 %next, %i, implicit $scc";

fn load_at(index: &str, offset: &str) -> String {
    format!(
        "{offset}:vgpr_32 = V_MOV_B32_e32 {index}, implicit $exec
        %a:vgpr_32 = GLOBAL_LOAD_DWORD_SADDR %p, {offset}, 0, 0, implicit $exec :: (load (s32), addrspace 1)"
    )
}

/// Checks a prefetch in `template`, with `spoil` applied to its text.
fn prefetched(template: &str, spoil: impl Fn(String) -> String) -> Result<Changes, String> {
    let (first, later) = (load_at("%i", "%first"), load_at("%t", "%later"));
    let after = filled(template, &[(1, &first), (2, CHOICE), (3, &later)]);
    check(&filled(template, &[(2, &load_at("%i", "%offset"))]), &spoil(after))
}

#[test]
fn a_prefetch_reads_only_what_the_loop_would_have_read() {
    assert_eq!(prefetched(LOOP, |text| text).unwrap().prefetched, 1);
    let faults = [
        // Past the end after the last trip; the same again; the wrong sides; another test; another start.
        ("e32 %t", "e32 %next"),
        ("e32 %t", "e32 %i"),
        ("%next, %i, impl", "%i, %next, impl"),
        ("U32 %next, 64", "U32 %i, 64"),
        ("e32 %i", "e32 %p.sub0"),
    ];
    for (right, wrong) in faults {
        let verdict = prefetched(LOOP, |text| text.replace(right, wrong));
        assert!(verdict.is_err(), "{wrong}");
    }
}

#[test]
fn a_prefetch_needs_a_loop_that_surely_reads_and_does_not_write() {
    let store = STORE.replace("%p, %v", "%q, %q.sub0");
    for slot in ["{1}", "{3}"] {
        let with =
            |line: &str| prefetched(&LOOP.replace(slot, &format!("{slot}\n{line}")), |it| it);
        refused(with(&store), "memory dependence broken");
        refused(with("ATOMIC_FENCE 4, 2"), "barrier dependence broken");
    }
    let skipped = LOOP
        .replacen("%bb.1", "%bb.1, %bb.2", 1)
        .replace("{1}", "{1}\nS_CBRANCH_EXECZ %bb.2, implicit $exec");
    refused(prefetched(&skipped, |it| it), "does not belong here");
    let left_early = LOOP.replace("%bb.1, %bb.2", "%bb.3, %bb.2").replace(
        "{3}",
        "{3}\nS_CBRANCH_EXECZ %bb.2, implicit $exec\nbb.3:\nsuccessors: %bb.1, %bb.2",
    );
    refused(prefetched(&left_early, |it| it), "does not belong here");
}
