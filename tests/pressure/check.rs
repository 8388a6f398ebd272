//! One file against another.

use wavesched::mir::{Module, TargetOptions};
use wavesched::{Changes, check_mir, schedule_mir};

use crate::{mir, parse};

const LINES: [&str; 7] = [
    "%p:vreg_64 = COPY $vgpr0_vgpr1",
    "%a:vgpr_32 = GLOBAL_LOAD_DWORD %p, 0, 0, implicit $exec :: (load (s32), addrspace 1)",
    "%q:vreg_64 = COPY $vgpr2_vgpr3",
    "%one:vgpr_32 = V_MOV_B32_e32 1, implicit $exec",
    "GLOBAL_STORE_DWORD %q, %one, 0, 0, implicit $exec :: (store (s32), addrspace 1)",
    "%b:vgpr_32 = V_NOT_B32_e32 %a, implicit $exec",
    "S_ENDPGM 0, implicit %b",
];

fn in_order(order: &[usize]) -> String {
    order.iter().map(|&line| format!("{}\n", LINES[line])).collect()
}

pub fn check(before: &str, after: &str) -> Result<Changes, String> {
    let (before, after) = (mir(before), mir(after));
    let changes = check_mir(&parse(&before, "gfx900"), &parse(&after, "gfx900"));
    changes.map(|changes| changes[0]).map_err(|illegal| illegal.to_string())
}

fn against(after: &str) -> Result<Changes, String> {
    check(&LINES.join("\n"), after)
}

#[track_caller]
pub fn refused(verdict: Result<Changes, String>, cause: &str) {
    assert!(verdict.as_ref().is_err_and(|found| found.contains(cause)), "{verdict:?}");
}

fn renamed(body: &str, names: [&str; 5]) -> String {
    let pairs = ["%p", "%a", "%q", "%one", "%b"].into_iter().zip(names);
    pairs.fold(body.to_owned(), |body, (old, new)| body.replace(old, new))
}

#[test]
fn a_legal_order_passes_under_any_names() {
    assert_eq!(against(&LINES.join("\n")), Ok(Changes::default()));
    let after = in_order(&[3, 0, 1, 5, 2, 4, 6]);
    let verdict = against(&after);
    assert_eq!(verdict, Ok(Changes { moved: 2, ..Changes::default() }));
    for names in [["%0", "%1", "%2", "%3", "%4"], ["%2", "%9", "%0", "%1", "%x"]] {
        assert_eq!(against(&renamed(&after, names)), verdict);
    }
}

#[test]
fn layout_comments_and_kill_flags_do_not_matter() {
    let after =
        LINES.join(" ; a remark\n").replace(", ", " ,  ").replace("%a ,", "killed %a:vgpr_32,");
    assert_eq!(against(&after), Ok(Changes::default()));
}

#[test]
fn a_broken_memory_dependence_is_named_with_lines_and_text() {
    let expected = format!(
        "in `f`, bb.0: memory dependence broken: [1] must precede [2]
  [1] line 7 before, line 10 after: {}
  [2] line 10 before, line 9 after: {}",
        LINES[1], LINES[4]
    );
    let after = in_order(&[0, 2, 3, 4, 1, 5, 6]);
    assert_eq!(against(&after), Err(expected.clone()));
    assert_eq!(against(&renamed(&after, ["%2", "%9", "%0", "%1", "%x"])), Err(expected));
}

#[test]
fn a_read_above_its_write_is_named() {
    refused(
        against(&in_order(&[0, 5, 1, 2, 3, 4, 6])),
        "[1] needs %a from [2], but gets it from earlier code",
    );
}

#[test]
fn lost_doubled_and_changed_instructions_are_named() {
    refused(against(&in_order(&[0, 1, 2, 3, 5, 6])), "[1] is missing");
    let undefined = in_order(&[0, 1, 2, 4, 5, 6]).replace("%one", "%one:vgpr_32");
    refused(against(&undefined), "it was dropped, but is still read");
    refused(against(&in_order(&[0, 1, 2, 3, 4, 4, 5, 6])), "[1] line 11 after: GLOBAL_STORE");
    refused(
        against(&LINES.join("\n").replace("e32 %a", "e32 %one")),
        "[1] needs %a from [2], but gets it from [3]",
    );
    let edits =
        [("e32 1,", "e32 2,"), ("(store", "(volatile store"), ("$vgpr2_vgpr3", "$vgpr4_vgpr5")];
    for (old, new) in edits {
        refused(against(&LINES.join("\n").replace(old, new)), "is new or changed");
    }
}

#[test]
fn an_undef_flag_has_to_move_with_the_order() {
    let parts = |first: &str, second: &str| {
        let write = ":vreg_64 = V_MOV_B32_e32 7, implicit $exec";
        format!("{first}{write}\n{second}{write}\nS_ENDPGM 0, implicit %0")
    };
    let before = parts("undef %0.sub0", "%0.sub1");
    assert!(check(&before, &parts("undef %0.sub1", "%0.sub0")).is_ok());
    refused(check(&before, &parts("%0.sub1", "undef %0.sub0")), "an `undef` flag cuts");
}

#[test]
fn values_may_be_sunk_or_recomputed_but_not_for_more_threads() {
    let def = |name: &str, value: u32| {
        format!("{name}:vgpr_32 = V_MOV_B32_e32 {value}, implicit $exec\n")
    };
    let read = |name: &str| format!("S_NOP 0, implicit {name}\n");
    let before =
        [def("%x", 1), def("%y", 2), read("%x"), "bb.1:\n".into(), read("%x"), read("%y")].concat();
    let after = |value| {
        [
            def("%x", 1),
            read("%x"),
            "bb.1:\n".into(),
            def("%z", value),
            read("%z"),
            def("%y", 2),
            read("%y"),
        ]
        .concat()
    };
    let changes = check(&before, &after(1)).unwrap();
    assert_eq!((changes.recomputed, changes.between_blocks), (1, 1));
    assert!(check(&before, &after(2)).is_err());
    let widened = |body: &str| body.replace("bb.1:\n", "bb.1:\n$exec = S_MOV_B64 -1\n");
    refused(check(&widened(&before), &widened(&after(1))), "threads that were switched off");
}

#[test]
fn other_functions_and_blocks_are_refused() {
    refused(check("S_NOP 0", "S_NOP 0\nbb.1:"), "the blocks or their successors differ");
    let (before, after) = (mir("S_NOP 0"), mir("S_NOP 0").replace("name: f", "name: g"));
    let illegal = check_mir(&parse(&before, "gfx900"), &parse(&after, "gfx900")).unwrap_err();
    assert_eq!(illegal.cause, "there is `g` where there was `f`");
}

#[test]
fn the_schedule_of_each_example_kernel_passes() {
    let target = TargetOptions::default();
    let files = std::fs::read_dir("kernels").unwrap().map(|entry| entry.unwrap().path());
    let mut moved = 0;
    for path in files.filter(|path| path.extension().is_some_and(|end| end == "mir")) {
        let before = std::fs::read_to_string(&path).unwrap();
        let after = schedule_mir(&before, &target, &Default::default()).unwrap();
        let [before, after] = [&before, &after].map(|text| Module::parse(text, &target).unwrap());
        moved += check_mir(&before, &after).unwrap_or_else(|illegal| panic!("{path:?}: {illegal}"))
            [0]
        .moved;
    }
    assert!(moved > 0);
}
