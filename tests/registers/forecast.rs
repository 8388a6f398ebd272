use crate::{Scheduled, kernel, load, store, times, uniform_loop};

const FEW_VECTORS: &str = r#""amdgpu-num-vgpr"="24""#;

fn fetch(name: &str, count: u32) -> String {
    times(count, |i| load(&format!("%{name}{i}:vgpr_32"), 1))
}

fn put(name: &str, count: u32) -> String {
    times(count, |i| store(&format!("%{name}{i}"), 1))
}

#[test]
fn spills_in_loops_are_told_from_those_around_them() {
    let forecast = |idle, busy| {
        let body = fetch("idle", idle)
            + &uniform_loop(&(fetch("busy", busy) + &put("busy", busy)))
            + &put("idle", idle);
        Scheduled::new(&kernel("gfx906", FEW_VECTORS, &body)).outcome.before
    };
    let (around, within) = (forecast(16, 16), forecast(0, 32));
    assert!(around.spilled_vgprs >= 9 && around.spilled_vgprs_in_loops == 0, "{around:?}");
    assert!(
        within.spilled_vgprs >= 9 && within.spilled_vgprs_in_loops == within.spilled_vgprs,
        "{within:?}"
    );
}

#[test]
fn a_scalar_tuple_costs_its_whole_width_for_each_reload() {
    let cycles = |tuple_of: fn(u32) -> u32, dword_of: fn(u32) -> u32| {
        let tuple = |i| {
            format!(
                "%t{i}:sgpr_512 = S_LOAD_DWORDX16_IMM %2, {}, 0 :: (load (s512), addrspace 1)",
                64 * i
            )
        };
        let read = |i| {
            format!(
                "%v:vgpr_32 = V_XOR_B32_e32 %t{}.sub{}, %v, implicit $exec",
                tuple_of(i),
                dword_of(i)
            )
        };
        let body = fetch("x", 1)
            + "%v:vgpr_32 = COPY %x0\n"
            + &times(4, tuple)
            + &uniform_loop(&times(64, read))
            + &store("%v", 1);
        let before =
            Scheduled::new(&kernel("gfx906", r#""amdgpu-num-sgpr"="48""#, &body)).outcome.before;
        assert!(before.spilled_sgprs_in_loops >= 32, "{before:?}");
        before.cycles
    };
    let (in_turn, interleaved) = (cycles(|i| i / 16, |i| i % 16), cycles(|i| i % 4, |i| i / 4));
    assert!(interleaved > 2.0 * in_turn, "{interleaved} against {in_turn}");
}
