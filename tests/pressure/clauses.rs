//! Memory clauses.

use wavesched::form_clauses;

use crate::{mir, run};

fn load(result: &str, address: &str) -> String {
    format!("{result} = GLOBAL_LOAD_DWORD {address}, 0, 0, implicit $exec\n")
}

/// Two loads from `address`, into `%{name}0` and `%{name}1`.
fn two_loads(name: &str, address: &str) -> String {
    [0, 1].map(|index| load(&format!("%{name}{index}:vgpr_32"), address)).concat()
}

fn kills(body: &str, gpu: &str) -> Vec<String> {
    let after = run(form_clauses, &mir(body), gpu);
    after.lines().filter_map(|line| line.strip_prefix("    KILL ")).map(String::from).collect()
}

#[test]
fn a_dying_address_is_killed_behind_the_clause_and_before_debug_instructions() {
    let (start, end) = (
        "%p:vreg_64 = IMPLICIT_DEF\n",
        "DBG_VALUE %a1, $noreg\nS_ENDPGM 0, implicit %a0, implicit %a1",
    );
    let loads = two_loads("a", "%p");
    let before = mir(&format!(
        "{start}{}{end}",
        load("%a0:vgpr_32", "%p") + &load("%a1:vgpr_32", "killed %p")
    ));
    let after = mir(&format!("{start}{loads}KILL %p\n{end}"));
    assert_eq!(run(form_clauses, &before, "gfx900"), after);
    assert_eq!(
        run(form_clauses, &before.replace('\n', "\r\n"), "gfx900"),
        after.replace('\n', "\r\n")
    );
    assert_eq!(kills(&format!("{start}{loads}{end}"), "gfx1100"), [""; 0], "it has no XNACK");
    assert_eq!(kills(&format!("{start}{loads}{end}, implicit %p"), "gfx900"), [""; 0]);
}

#[test]
fn kills_come_in_the_order_of_llvms_table() {
    let defs = (0..4).map(|reg| format!("%{reg}:vreg_64 = IMPLICIT_DEF\n"));
    let loads = (0..4).map(|reg| load(&format!("%v{reg}:vgpr_32"), &format!("%{reg}")));
    let body: String = defs.chain(loads).collect();
    assert_eq!(kills(&body, "gfx900"), ["%3", "%1", "%2", "%0"]);
}

#[test]
fn dying_lanes_are_named_by_the_widest_sub_registers() {
    let addresses = ["sub0_sub1", "sub4_sub5", "sub5_sub6"];
    let loads =
        addresses.map(|sub| load(&format!("%{sub}:vgpr_32"), &format!("%0.{sub}"))).concat();
    let body = format!("%0:vreg_256 = IMPLICIT_DEF\n{loads}S_ENDPGM 0, implicit %0.sub7");
    assert_eq!(kills(&body, "gfx900"), ["%0.sub4_sub5_sub6, %0.sub0_sub1"]);
}

#[test]
fn a_write_above_a_kill_of_its_register_is_not_dead() {
    let loads = load("%a:vgpr_32", "%0.sub0_sub1") + &load("%0.sub2", "%1");
    let start = "%0:vreg_96 = IMPLICIT_DEF\n%1:vreg_64 = IMPLICIT_DEF\n";
    let after = run(form_clauses, &mir(&format!("{start}{loads}")), "gfx900");
    assert!(after.contains("KILL %0.sub0_sub1") && !after.contains("dead %0"), "{after}");
}

#[test]
fn a_load_that_reads_a_result_of_the_clause_starts_the_next() {
    let pointer =
        "%p:vreg_64 = IMPLICIT_DEF\n%q:vreg_64 = GLOBAL_LOAD_DWORDX2 %p, 0, 0, implicit $exec\n";
    assert_eq!(kills(&format!("{pointer}{}", two_loads("a", "%q")), "gfx900"), ["%q"]);
}

/// With `others` VGPRs live throughout, two clauses. At most 24 VGPRs keep gfx900 at ten waves.
fn two_clauses(others: usize, between: &str, end: &str) -> Vec<String> {
    let defs: String = (0..others).map(|reg| format!("%o{reg}:vgpr_32 = IMPLICIT_DEF\n")).collect();
    let reads: String = (0..others).map(|reg| format!(", implicit %o{reg}")).collect();
    let body = format!(
        "{defs}%p:vreg_64 = IMPLICIT_DEF\n{}{between}\n%q:vreg_64 = IMPLICIT_DEF\n{}S_ENDPGM 0{reads}{end}",
        two_loads("a", "%p"),
        two_loads("b", "%q"),
    );
    kills(&body, "gfx900")
}

#[test]
fn the_live_set_after_a_clause_holds_its_results_and_not_its_inputs() {
    let results = ", implicit %a0, implicit %a1";
    assert_eq!(two_clauses(18, "S_NOP 0", results), ["%p", "%q"]);
    assert_eq!(two_clauses(19, "S_NOP 0", results), ["%p"]);
    assert_eq!(two_clauses(20, "S_NOP 0", ""), ["%p", "%q"]);
    assert_eq!(two_clauses(21, "S_NOP 0", ""), [""; 0]);
}

#[test]
fn a_peak_since_the_last_attempt_refuses_a_first_member() {
    assert_eq!(two_clauses(0, "S_NOP 0, implicit-def %wide:vreg_1024", ""), ["%p"]);
}

#[test]
fn liveness_marks_flags_and_splits_a_register_with_a_dead_write() {
    let before = mir("%0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
        %0:vgpr_32 = V_MOV_B32_e32 2, implicit $exec
        %1.sub0:vreg_64 = V_MOV_B32_e32 killed %0, implicit $exec
        S_ENDPGM 0, implicit %1");
    let after = mir("dead %2:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
        %0:vgpr_32 = V_MOV_B32_e32 2, implicit $exec
        undef %1.sub0:vreg_64 = V_MOV_B32_e32 %0, implicit $exec
        S_ENDPGM 0, implicit %1");
    assert_eq!(run(form_clauses, &before, "gfx1100"), after);
}
