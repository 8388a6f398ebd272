use crate::{Scheduled, kernel, load, store, times, uniform_loop};

/// A loop that makes `%next` from `%now`, does `between`, and copies it back dword by dword.
fn carried(between: &str) -> Scheduled {
    let undef = |i| if i == 0 { "undef " } else { "" };
    let step = |i| {
        format!("{}%next.sub{i}:vreg_128 = V_ADD_U32_e32 1, %now.sub{i}, implicit $exec", undef(i))
    };
    let copy = |i| format!("{}%now.sub{i}:vreg_128 = COPY %next.sub{i}", undef(i));
    let within = times(4, step) + between + "\n" + &times(4, copy);
    let body = load("%now:vreg_128", 4) + "\n" + &uniform_loop(&within) + &store("%now", 4);
    Scheduled::new(&kernel("gfx906", "", &body))
}

#[test]
fn a_tuple_goes_round_its_loop_in_place() {
    let result = carried("");
    assert!(result.applied("coalesce"));
    assert_eq!(result.count(1, "COPY"), 0);
}

#[test]
fn copies_stay_where_both_values_are_needed() {
    let result = carried(&(store("%next", 4) + "\n" + &store("%now", 4)));
    assert_eq!(result.count(1, "COPY"), 4);
}
