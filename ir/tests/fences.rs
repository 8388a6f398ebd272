//! The graph's memory edges, held against the rule for each pair.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use wavesched_ir::{
    Access, Allocations, Dag, DagBuilder, Domains, Fence, Function, FunctionBuilder, InstDesc,
    InstFlags, Liveness, Machine, RegisterFile, Timing, Writers,
};

fn access(stores: bool, domain: u8, writers: Writers) -> InstDesc {
    let access = Some(Access { stores, domain, writers, ..Access::default() });
    InstDesc { access, ..InstDesc::default() }
}

fn fence(domains: u64) -> InstDesc {
    InstDesc { fence: Some(Fence { domains }), ..InstDesc::default() }
}

fn any_instruction() -> impl Strategy<Value = InstDesc> {
    let writers = prop::sample::select(&[Writers::Any, Writers::ThisThread, Writers::Nobody]);
    let accesses =
        (any::<bool>(), 0..3u8, writers, 1..8u32).prop_map(|(stores, domain, writers, bits)| {
            let access = Access {
                stores,
                domain,
                writers,
                allocations: Allocations(bits),
                ..Access::default()
            };
            InstDesc { access: Some(access), ..InstDesc::default() }
        });
    let flagged = |flags| Just(InstDesc { flags, ..InstDesc::default() });
    prop_oneof![
        24 => accesses,
        6 => (0..8u64).prop_map(fence),
        1 => flagged(InstFlags::BARRIER),
        1 => flagged(InstFlags::MAY_TRAP),
    ]
}

fn graph(code: &[InstDesc], cross: bool) -> (Function, Dag) {
    let file = || RegisterFile::shared(64, 64, 4);
    let mut machine = Machine::new("test", file(), file(), Timing::FREE);
    machine.domains = Domains { overlaps: vec![0b101, 0b110, 0b111] };
    let mut builder = FunctionBuilder::new(machine);
    code.iter().for_each(|desc| _ = builder.push(desc, &[], &[]));
    let function = builder.finish().unwrap();
    let mut graphs = DagBuilder::default();
    graphs.let_loads_cross_fences(cross);
    let dag = graphs.build(&function, &Liveness::new(&function), &function.regions()[0]);
    (function, dag)
}

/// For each node, a bit for each that it follows.
fn ancestors(dag: &Dag) -> Vec<u128> {
    let mut sets = vec![0; dag.len()];
    for (from, to) in dag.edges() {
        sets[to.node.index()] |= sets[from.index()] | 1 << from.index();
    }
    sets
}

fn must_follow(domains: &Domains, earlier: &InstDesc, later: &InstDesc, cross: bool) -> bool {
    let is_barrier = |desc: &InstDesc| desc.fence.is_some() || desc.flags == InstFlags::BARRIER;
    match (earlier.access, earlier.fence, later.access, later.fence) {
        (Some(a), _, Some(b), _) => {
            domains.conflict(&a, &b) && !(cross && (a.is_immutable() || b.is_immutable()))
        }
        (Some(access), _, _, Some(fence)) => !(cross && fence.lets_sink(&access)),
        (_, Some(fence), Some(access), _) => !(cross && fence.lets_rise(&access)),
        _ => is_barrier(earlier) || is_barrier(later),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn every_pair_that_must_keep_its_order_has_a_path(
        code in prop::collection::vec(any_instruction(), 1..128),
        cross: bool,
    ) {
        let (function, dag) = graph(&code, cross);
        for (later, follows) in ancestors(&dag).into_iter().enumerate() {
            for earlier in (0..later).filter(|earlier| follows >> earlier & 1 == 0) {
                let domains = &function.machine().domains;
                prop_assert!(!must_follow(domains, &code[earlier], &code[later], cross), "{earlier} and {later}");
            }
        }
    }
}

#[test]
fn loads_pass_the_fences_that_allow_it() {
    // Whether a load of domain 0 follows the fence before it, and precedes the one after it.
    let held = |writers, domains| {
        let code = [
            access(true, 1, Writers::Any),
            fence(domains),
            access(false, 0, writers),
            fence(domains),
        ];
        let follows = ancestors(&graph(&code, true).1);
        (follows[2] != 0, follows[3] & 1 << 2 != 0)
    };
    assert_eq!(held(Writers::Any, 0b111), (true, true));
    assert_eq!(held(Writers::Any, 0b110), (false, false));
    assert_eq!(held(Writers::ThisThread, 0b111), (false, true));
    assert_eq!(held(Writers::Nobody, 0b111), (false, false));
}
