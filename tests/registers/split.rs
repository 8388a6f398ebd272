use crate::{Scheduled, kernel, load, store, times, uniform_loop};

const FEW_VECTORS: &str = r#""amdgpu-num-vgpr"="40""#;

#[test]
fn three_tuples_that_overlap_in_pairs_share_two_places() {
    let fetch = |name: &str| times(4, |i| load(&format!("%{name}{i}:vreg_128"), 4));
    let put = |name: &str| times(4, |i| store(&format!("%{name}{i}"), 4));
    let within = [fetch("b"), put("a"), fetch("c"), put("b"), fetch("a"), put("c")].concat();
    let body = fetch("a") + &uniform_loop(&within) + &put("a");
    let result = Scheduled::new(&kernel("gfx906", FEW_VECTORS, &body));
    result.assert_ends_spills("split");
    assert!((1..=4).contains(&result.count(1, "COPY")));
}

#[test]
fn a_dword_that_outlives_its_tuple_gets_a_register_of_its_own() {
    let fetch = |i| load(&format!("%t{i}:vreg_128"), 4) + "\n" + &store(&format!("%t{i}"), 4);
    let busy = |round| {
        times(6, |i| load(&format!("%x{round}_{i}:vreg_128"), 4))
            + &times(6, |i| store(&format!("%x{round}_{i}"), 4))
    };
    let body = times(12, fetch)
        + &uniform_loop(&times(3, busy))
        + &times(12, |i| store(&format!("%t{i}.sub1"), 1));
    let result = Scheduled::new(&kernel("gfx906", FEW_VECTORS, &body));
    result.assert_ends_spills("split");
    assert_eq!(result.count(1, "COPY"), 0);
}
