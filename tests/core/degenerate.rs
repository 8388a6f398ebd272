//! Functions and machines at the edge of what the builder accepts.

use proptest::prelude::*;
use wavesched::ir::{
    Bank, Block, Dag, Function, FunctionBuilder, InstFlags, Liveness, Machine, Node, OperandFlags,
    RegClass, RegisterFile, Timing, Unit,
};
use wavesched::scheduler::{Options, Scheduler};

use crate::generator::{chains, functions, machine};
use crate::naive;

/// The number of instructions in each result.
fn sizes(function: &Function) -> Vec<usize> {
    let with_waves = |options: Options| {
        [None, Some(0), Some(u32::MAX)].map(|waves| Options { waves, ..options.clone() })
    };
    let size = |options| {
        let outcome = Scheduler::new(options).run(function).unwrap();
        assert!(
            outcome.after.waves >= 1 && outcome.after.cycles.is_finite(),
            "{:?}",
            outcome.after
        );
        naive::placed(&outcome.function).len()
    };
    crate::all_options().flat_map(with_waves).map(size).collect()
}

fn assert_keeps_its_size(build: impl Fn(&mut FunctionBuilder)) {
    let mut builder = FunctionBuilder::new(machine(0));
    build(&mut builder);
    let function = builder.finish_as_is().unwrap();
    assert!(sizes(&function).iter().all(|&size| size == function.inst_count()));
}

#[test]
fn no_code() {
    assert_keeps_its_size(|_| {});
    assert_keeps_its_size(|builder| {
        let blocks = [(); 3].map(|()| builder.block());
        builder.edge(blocks[0], blocks[0]);
        builder.edge(blocks[2], blocks[1]);
    });
    for flags in [InstFlags::DEBUG, InstFlags::BOUNDARY, InstFlags::DEBUG | InstFlags::BOUNDARY] {
        assert_keeps_its_size(|builder| {
            for flags in [flags, InstFlags::empty(), flags, flags, InstFlags::empty(), flags] {
                builder.inst(Timing::FREE).flags(flags).push();
            }
        });
    }
}

#[test]
fn extreme_timings_in_an_irreducible_loop() {
    let (most, units) = (u16::MAX, [Unit::Scalar, Unit::Matrix]);
    let timings = units.map(|unit| {
        [(0, 0, 0), (0, most, most), (most, 0, 0), (most, most, most)]
            .map(|(issue, latency, busy)| Timing { busy, ..Timing::alu(unit, issue, latency) })
    });
    for timing in timings.concat() {
        assert_keeps_its_size(|builder| {
            for (from, to) in [(0, 1), (0, 2), (1, 2), (2, 1)] {
                builder.block();
                builder.edge(Block::new(from), Block::new(to));
                let regs =
                    [1, 32, 32, 3].map(|dwords| builder.reg(RegClass::new(Bank::Vector, dwords)));
                for reg in regs {
                    builder.inst(timing).def(reg).push();
                }
                for reg in regs {
                    builder.inst(timing).read(reg).push();
                }
            }
        });
    }
}

fn extreme_machines() -> impl Strategy<Value = Machine> {
    let count = || prop::sample::select(vec![0, 1, 7, 1024]);
    let file = move || {
        let waves = prop::sample::select(vec![1, 3, 64]);
        (prop_oneof![count(), Just(u32::MAX)], count(), waves, count(), count()).prop_map(
            |(total, addressable, waves, allocatable, overhead)| RegisterFile {
                allocatable,
                overhead,
                first_unit: Some(0),
                ..RegisterFile::shared(total, addressable, waves)
            },
        )
    };
    let wave_size = prop::sample::select(vec![1, u32::MAX]);
    (file(), file(), count(), count(), any::<bool>(), wave_size).prop_map(
        |(scalar, vector, bank_limit, accumulators, unified, wave_size)| {
            let domains = machine(0).domains;
            Machine {
                bank_limit,
                accumulators,
                unified,
                wave_size,
                domains,
                ..Machine::new("extreme", scalar, vector, Timing::FREE)
            }
        },
    )
}

proptest! {
    #![proptest_config(crate::seeded(40))]

    #[test]
    fn any_machine_gets_a_schedule(recipe in prop_oneof![functions(), chains()], machine in extreme_machines()) {
        prop_assert!(sizes(&recipe.build_for(machine)).iter().all(|&size| size > 0));
    }
}

#[test]
fn a_physical_write_that_is_read_keeps_its_place_though_flagged_dead() {
    let mut builder = FunctionBuilder::new(machine(0));
    for flags in
        [OperandFlags::DEF | OperandFlags::DEAD; 2].into_iter().chain([OperandFlags::empty()])
    {
        builder.inst(Timing::FREE).phys(0, flags).push();
    }
    let function = builder.finish_as_is().unwrap();
    let dag = Dag::new(&function, &Liveness::new(&function), &function.regions()[0]);
    assert!(!dag.allows(&[1, 0, 2].map(Node::new)));
}
