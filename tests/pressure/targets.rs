//! Pressure targets on real GPUs.

use wavesched::amdgpu::{Gpu, Kernel};
use wavesched::ir::{Bank, Lanes, Machine, RegClass};
use wavesched::pressure::{Pressure, PressureTarget};

fn machine(gpu: &str, attributes: &[(&str, &str)]) -> Machine {
    let mut kernel = Kernel::default();
    attributes.iter().for_each(|(key, value)| kernel.set_attribute(key, value).unwrap());
    Gpu::named(gpu).unwrap().machine(&kernel)
}

fn pressure(sgprs: u32, vgprs: u32, agprs: u32) -> Pressure {
    Pressure::of_dwords(Bank::Scalar, sgprs)
        + Pressure::of_dwords(Bank::Vector, vgprs)
        + Pressure::of_dwords(Bank::Accumulator, agprs)
}

/// Whether saving an SGPR, a VGPR and an AGPR helps.
fn beneficial(target: PressureTarget) -> [bool; 3] {
    [Bank::Scalar, Bank::Vector, Bank::Accumulator].map(|bank| target.is_beneficial(bank))
}

#[test]
fn the_512_registers_of_a_unified_file_are_not_the_limit_of_each_bank() {
    let machine = machine("gfx942", &[]);
    let target = |vgprs, agprs| PressureTarget::for_waves(&machine, pressure(0, vgprs, agprs), 1);
    assert!(target(256, 256).is_satisfied());
    assert!(!target(257, 0).is_satisfied() && !target(0, 257).is_satisfied());
    assert_eq!(beneficial(target(300, 100)), [false, true, false]);
    assert_eq!(beneficial(target(100, 300)), [false, false, true]);
}

#[test]
fn both_banks_share_a_unified_total_in_which_accumulators_start_aligned() {
    let target = |gpu, vgprs, agprs| {
        PressureTarget::from_limits(&machine(gpu, &[]), pressure(0, vgprs, agprs), 100, 128)
    };
    assert!(target("gfx90a", 64, 64).is_satisfied());
    assert!(!target("gfx90a", 65, 61).is_satisfied());
    assert_eq!(beneficial(target("gfx90a", 65, 61)), [false, true, true]);
    assert!(target("gfx908", 128, 128).is_satisfied());
}

#[test]
fn no_spills_means_the_budgets_of_the_function() {
    let fits = |attributes: &[_], vgprs| {
        PressureTarget::no_spills(&machine("gfx900", attributes), pressure(0, vgprs, 0))
            .is_satisfied()
    };
    assert!(fits(&[], 64) && !fits(&[], 65));
    let small_groups = [("amdgpu-flat-work-group-size", "1,256")];
    assert!(fits(&small_groups, 256) && !fits(&small_groups, 257));
}

#[test]
fn saving_takes_only_the_live_lanes_until_the_target_is_met() {
    let mut target = PressureTarget::for_waves(&machine("gfx900", &[]), pressure(200, 26, 0), 10);
    assert_eq!(beneficial(target), [true, true, false]);
    target.save(RegClass::new(Bank::Vector, 4), Lanes::dwords(0, 1));
    assert_eq!((target.pressure().vgprs(), target.is_beneficial(Bank::Either)), (25, true));
    target.save(RegClass::new(Bank::Vector, 1), Lanes(1));
    assert_eq!((beneficial(target), target.is_satisfied()), ([true, false, false], false));
    assert!(target.with_pressure(pressure(64, 24, 0)).is_satisfied());
}

#[test]
fn combined_savings_let_one_bank_spill_into_the_other() {
    let plain = |gpu, vgprs, agprs| {
        PressureTarget::from_limits(&machine(gpu, &[]), pressure(0, vgprs, agprs), 100, 64)
    };
    assert!(!plain("gfx908", 100, 28).is_satisfied());
    assert!(plain("gfx908", 100, 28).with_combined_savings().is_satisfied());
    let over = plain("gfx908", 100, 29);
    assert_eq!(beneficial(over), [false, true, false]);
    assert_eq!(beneficial(over.with_combined_savings()), [false, true, true]);
    assert!(!over.with_combined_savings().is_satisfied());
    assert!(!plain("gfx90a", 100, 28).with_combined_savings().is_satisfied());
}

#[test]
fn dynamic_blocks_count_in_occupancy_comparisons_and_targets() {
    let fixed = machine("gfx1200", &[]);
    let dynamic = machine("gfx1200", &[("amdgpu-dynamic-vgpr-block-size", "16")]);
    let (lower, higher) = (pressure(0, 112, 0), pressure(0, 113, 0));
    assert_eq!([lower, higher].map(|at| at.occupancy(&fixed)), [12, 12]);
    assert_eq!([lower, higher].map(|at| at.occupancy(&dynamic)), [13, 12]);
    let one_wave = |machine| PressureTarget::for_waves(machine, pressure(0, 129, 0), 1);
    assert!(one_wave(&fixed).is_satisfied() && !one_wave(&dynamic).is_satisfied());
    // Without a wave to gain, a tuple weighs more than a register.
    let tuple =
        Pressure::of(RegClass::new(Bank::Vector, 2), Lanes::dwords(0, 2)) + pressure(0, 110, 0);
    assert!(tuple.less(&higher, &dynamic, u32::MAX) && higher.less(&tuple, &fixed, u32::MAX));
}
