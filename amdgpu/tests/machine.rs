//! Budgets and occupancy. Where only whole work-groups fit, the expected figures are llc 22's.

use wavesched_amdgpu::{Convention, Gpu, Kernel, PhysReg, TargetError};
use wavesched_ir::{Limiter, Machine};

fn machine(gpu: &str, attributes: &[(&str, &str)]) -> Machine {
    let mut kernel = Kernel::default();
    for (key, value) in attributes {
        kernel.set_attribute(&format!("amdgpu-{key}"), value).unwrap();
    }
    Gpu::named(gpu).unwrap().machine(&kernel)
}

#[test]
fn registers_and_lds_limit_waves() {
    for (name, expected) in [
        ("tahiti", [3, 1, 5, 1]),
        ("gfx900", [3, 1, 8, 3]),
        ("gfx90a", [7, 3, 8, 3]),
        ("gfx950", [7, 3, 8, 8]),
        ("gfx1010", [14, 6, 20, 12]),
        ("gfx1030", [12, 6, 16, 12]),
        ("gfx1100", [16, 10, 16, 12]),
        ("gfx1250", [12, 6, 16, 16]),
    ] {
        let waves = |scalars, vectors, lds_size| {
            let kernel = Kernel { work_group_size: Some((1, 256)), lds_size, ..Kernel::default() };
            Gpu::named(name).unwrap().machine(&kernel).occupancy(scalars, vectors).0
        };
        let found = [waves(0, 65, 0), waves(0, 129, 0), waves(85, 0, 0), waves(0, 0, 20000)];
        assert_eq!(found, expected, "{name}");
    }
}

#[test]
fn a_full_work_group_must_fit_by_default() {
    for (name, floor, budget) in [("gfx900", 4, 64), ("gfx90a", 4, 128), ("gfx1010", 8, 128)] {
        let machine = machine(name, &[]);
        assert_eq!((machine.waves.floor, machine.vector.budget), (floor, budget), "{name}");
    }
}

#[test]
fn attributes_set_the_budget() {
    let small = ("flat-work-group-size", "1,256");
    assert_eq!(machine("gfx942", &[small]).vector.budget, 512);
    assert_eq!(machine("gfx942", &[small, ("waves-per-eu", "3")]).vector.budget, 168);
    assert_eq!(machine("gfx942", &[small, ("waves-per-eu", "9")]).vector.budget, 512);
    assert_eq!(machine("gfx942", &[small, ("num-vgpr", "100")]).vector.budget, 200);
    assert_eq!(machine("gfx900", &[small, ("num-sgpr", "40")]).scalar.budget, 34);
    assert_eq!(machine("gfx1200", &[("dynamic-vgpr-block-size", "16")]).vector.budget, 128);

    let banks = |machine: Machine| (machine.vector.allocatable, machine.accumulators);
    assert_eq!(banks(machine("gfx942", &[])), (64, 64));
    assert_eq!(banks(machine("gfx942", &[("agpr-alloc", "0")])), (128, 0));
    assert_eq!(banks(machine("gfx942", &[("no-agpr", "")])), (128, 0));
    assert_eq!(banks(machine("gfx942", &[small, ("agpr-alloc", "0")])), (256, 256));
    assert_eq!(banks(machine("gfx908", &[])), (64, 64));
}

#[test]
fn the_ceiling_names_its_cause() {
    let limit = |kernel: Kernel| {
        let waves = Gpu::named("gfx900").unwrap().machine(&kernel).waves;
        (waves.ceiling, waves.limiter)
    };
    let base = Kernel { work_group_size: Some((256, 256)), ..Kernel::default() };
    assert_eq!(limit(base.clone()), (10, Limiter::Hardware));
    assert_eq!(limit(Kernel { lds_size: 32768, ..base.clone() }), (2, Limiter::LocalMemory));
    let capped = Kernel { waves_per_eu: Some((1, Some(3))), ..base.clone() };
    assert_eq!(limit(capped), (3, Limiter::Attribute));
    let large = Kernel { work_group_size: Some((1024, 1024)), ..base };
    assert_eq!(limit(large), (8, Limiter::WorkGroupSize));
}

fn launched(gpu: &str, threads: u32, lds_size: u32, launch_lds: Option<u32>) -> Machine {
    let work_group_size = Some((1, threads));
    let kernel =
        Kernel { work_group_size, lds_size, dynamic_lds: true, launch_lds, ..Kernel::default() };
    Gpu::named(gpu).unwrap().machine(&kernel)
}

#[test]
fn lds_counts_in_blocks_and_with_what_the_launch_adds() {
    for (gpu, fixed, launch, ceiling, reported) in [
        ("gfx942", 13_000, 0, 4, 5),
        ("gfx942", 12_800, 0, 5, 5),
        ("gfx942", 1_000, 32_000, 1, 8),
        ("gfx950", 0, 32_768, 4, 8),
        ("gfx1100", 0, 65_536, 4, 16),
    ] {
        let waves = launched(gpu, 256, fixed, Some(launch)).waves;
        let found = (waves.ceiling, waves.assured, waves.reported, waves.limiter);
        assert_eq!(found, (ceiling, ceiling, reported, Limiter::LocalMemory), "{gpu} {fixed}");
    }
}

#[test]
fn only_whole_work_groups_run() {
    let waves = |threads| {
        [72, 96, 128, 168].map(|n| launched("gfx942", threads, 0, Some(0)).occupancy(0, n).0)
    };
    assert_eq!(waves(256), [7, 5, 4, 3]);
    assert_eq!(waves(512), [6, 4, 4, 2]);
    assert_eq!(waves(768), [6, 3, 3, 3]);
    // The default bound says nothing of the launch.
    assert_eq!(waves(1024), [7, 5, 4, 3]);
}

#[test]
fn waves_that_depend_on_the_launch_are_not_assured() {
    let range = |machine: Machine| (machine.waves.assured, machine.waves.ceiling);
    assert_eq!(range(launched("gfx942", 512, 0, None)), (2, 8));
    assert_eq!(range(launched("gfx942", 1024, 32_768, Some(0))), (2, 8));
    assert_eq!(range(launched("gfx942", 1024, 0, Some(0))), (8, 8));
}

#[test]
fn reserved_registers_are_not_allocatable() {
    let reserved = ["sgpr0_sgpr1_sgpr2_sgpr3", "sgpr32", "sp_reg"];
    let reserved = reserved.map(|name| PhysReg::named(name).unwrap()).to_vec();
    let kernel = Kernel { convention: Convention::Callable, reserved, ..Kernel::default() };
    let scalar = Gpu::named("gfx900").unwrap().machine(&kernel).scalar;
    assert_eq!(scalar.allocatable, scalar.budget - 5);
}

#[test]
fn targets_are_read_as_llvm_and_triton_write_them() {
    assert_eq!(Gpu::new("amdgpu9.42-amd-amdhsa", "", ""), Gpu::named("gfx942"));
    assert_eq!(Gpu::new("", "gfx1100", "+wavefrontsize64").unwrap().wave_size(), 64);
    assert_eq!(
        Gpu::new("", "gfx1100", "+wavefrontsize64,-wavefrontsize64").unwrap().wave_size(),
        32
    );
    let clause = |name| machine(name, &[]).max_clause;
    assert_eq!(["gfx90a", "gfx90a:xnack-", "gfx1030"].map(clause), [15, 0, 0]);
    assert_eq!(Gpu::named("gfx999"), Err(TargetError::UnknownGpu("gfx999".into())));
    assert_eq!(Gpu::new("r600--", "", ""), Err(TargetError::NotAmdgpu("r600--".into())));
    assert!(Kernel::default().set_attribute("amdgpu-waves-per-eu", "many").is_err());
}

#[test]
fn extreme_settings_give_a_usable_machine() {
    for name in Gpu::names() {
        for value in [0, 1, 7, 1024, u32::MAX] {
            let kernel = Kernel {
                work_group_size: Some((value.min(64), value)),
                waves_per_eu: Some((value, Some(value))),
                num_vgpr: Some(value),
                num_sgpr: Some(value),
                agpr_alloc: Some((value, Some(value))),
                dynamic_vgpr_block: Some(value),
                declared_lds: value,
                lds_size: value,
                launch_lds: Some(value),
                preloaded_sgprs: value,
                ..Kernel::default()
            };
            let machine = Gpu::named(name).unwrap().machine(&kernel);
            assert!(machine.waves.ceiling >= 1 && machine.scalar.budget >= 1, "{name} {value}");
            assert!((1..=machine.vector.addressable).contains(&machine.vector.budget));
        }
    }
}
