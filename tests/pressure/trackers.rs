//! The ways in which trackers of this kind have been wrong.

use wavesched::ir::{Block, Dag, Function, Inst, Lanes, Liveness, Node, Reg};
use wavesched::pressure::{
    Direction, DownwardTracker, Mismatch, UpwardTracker, region_pressures, report,
};

use crate::{mir, parse};

const ENTRY: Block = Block::new(0);

fn analysed(body: &str) -> (Function, Liveness) {
    let function = parse(&mir(body), "gfx1100").functions()[0].function().clone();
    let liveness = Liveness::new(&function);
    (function, liveness)
}

/// The VGPRs before and at each instruction.
fn vgprs(body: &str, direction: Direction) -> Vec<(u32, u32)> {
    let (function, liveness) = analysed(body);
    let blocks = report(&function, &liveness, direction);
    let rows =
        blocks.inspect(|block| assert_eq!(block.mismatches, [])).flat_map(|block| block.insts);
    rows.map(|row| (row.before.vgprs(), row.at.vgprs())).collect()
}

/// The VGPRs at instruction `index`, upward and downward.
fn at(body: &str, index: usize) -> [u32; 2] {
    [Direction::Upward, Direction::Downward].map(|direction| vgprs(body, direction)[index].1)
}

/// The first region's graph, and a tracker above it.
fn above<'a>(function: &'a Function, liveness: &'a Liveness) -> (Dag, DownwardTracker<'a>) {
    let regions = function.regions();
    let dag = Dag::new(function, liveness, &regions[0]);
    let mut tracker = DownwardTracker::new(function, liveness);
    tracker.reset_above(&dag, region_pressures(function, liveness, &regions)[0].above);
    (dag, tracker)
}

#[test]
fn a_result_shares_with_a_dying_input_upward_only() {
    let body = "%0:vgpr_32 = IMPLICIT_DEF
        %1:vgpr_32 = IMPLICIT_DEF
        %2:vgpr_32 = V_AND_B32_e32 %0, %1, implicit $exec
        S_ENDPGM 0, implicit %2";
    assert_eq!(at(body, 2), [2, 3]);
}

#[test]
fn a_tied_definition_counts_once() {
    let body = "%0:vgpr_32 = IMPLICIT_DEF
        %1:vgpr_32 = IMPLICIT_DEF
        %0:vgpr_32 = V_FMAC_F32_e32 %1, %1, %0, implicit $mode, implicit $exec
        S_ENDPGM 0, implicit %0, implicit %1";
    assert_eq!(at(body, 2), [2, 2]);
    assert_eq!(vgprs(body, Direction::Downward)[3], (2, 2));
}

#[test]
fn a_dead_definition_counts_at_its_instruction_alone() {
    let body = "%0:vgpr_32 = IMPLICIT_DEF
        %1:vreg_128 = IMPLICIT_DEF
        S_ENDPGM 0, implicit %0";
    for direction in [Direction::Upward, Direction::Downward] {
        assert_eq!(vgprs(body, direction), [(0, 1), (1, 5), (1, 1)]);
    }
}

#[test]
fn an_early_clobber_does_not_share_with_a_dying_input() {
    let body = "%0:vgpr_32 = IMPLICIT_DEF
        early-clobber %1:vgpr_32 = V_MOV_B32_e32 %0, implicit $exec
        S_ENDPGM 0, implicit %1";
    assert_eq!(at(body, 1), [2, 2]);
    assert_eq!(at(&body.replace("early-clobber ", ""), 1), [1, 2]);
}

#[test]
fn a_wide_definition_shrinks_to_the_lane_that_is_read() {
    let body = "%0:vreg_128 = IMPLICIT_DEF
        S_ENDPGM 0, implicit %0.sub2";
    for direction in [Direction::Upward, Direction::Downward] {
        assert_eq!(vgprs(body, direction), [(0, 4), (1, 1)]);
    }
}

#[test]
fn two_halves_take_one_register() {
    let body = "%0:vgpr_32 = IMPLICIT_DEF
        S_NOP 0, implicit %0.lo16
        S_NOP 0, implicit %0.hi16
        S_ENDPGM 0";
    for direction in [Direction::Upward, Direction::Downward] {
        assert_eq!(vgprs(body, direction), [(0, 1), (1, 1), (1, 1), (0, 0)]);
    }
}

#[test]
fn a_whole_read_keeps_only_the_written_lanes_live() {
    let body = "S_NOP 0
        undef %0.sub1:vreg_128 = IMPLICIT_DEF
        S_ENDPGM 0, implicit %0";
    for direction in [Direction::Upward, Direction::Downward] {
        assert_eq!(vgprs(body, direction), [(0, 0), (0, 1), (1, 1)]);
    }
}

#[test]
fn a_stale_undef_flag_drops_no_lane_of_a_tentative_order() {
    let (function, liveness) = analysed(
        "undef %0.sub0:vreg_64 = V_MOV_B32_e32 0, implicit $exec
        %0.sub1:vreg_64 = V_MOV_B32_e32 1, implicit $exec
        S_ENDPGM 0, implicit %0",
    );
    let mut upward = UpwardTracker::new(&function, &liveness);
    upward.recede(Inst::new(2));
    upward.recede(Inst::new(0));
    assert_eq!(upward.live().to_vec(), [(Reg::new(0), Lanes::dwords(1, 1))]);

    let (dag, mut downward) = above(&function, &liveness);
    downward.place(&dag, Node::new(1));
    downward.place(&dag, Node::new(0));
    assert_eq!(downward.validate(ENTRY, 2), Ok(()));
    assert_eq!(downward.pressure().vgprs(), 2);
}

#[test]
fn a_what_if_knows_which_readers_are_placed() {
    let (function, liveness) = analysed(
        "%0:vreg_128 = IMPLICIT_DEF
        %1:vgpr_32 = V_MOV_B32_e32 1, implicit $exec, implicit %0
        %2:vgpr_32 = V_MOV_B32_e32 2, implicit $exec, implicit %0
        S_ENDPGM 0, implicit %1, implicit %2",
    );
    let (dag, mut tracker) = above(&function, &liveness);
    let below =
        |tracker: &DownwardTracker<'_>, node| tracker.what_if(&dag, Node::new(node)).1.vgprs();
    tracker.place(&dag, Node::new(0));
    assert_eq!(below(&tracker, 2), 5, "the reader that used to be first is still to come");
    tracker.place(&dag, Node::new(2));
    assert_eq!(below(&tracker, 1), 2, "the reader that used to be last is placed");
    assert_eq!(tracker.pressure().vgprs(), 5, "asking changes nothing");
}

#[test]
fn a_what_if_takes_no_redefinition_for_a_release() {
    let (function, liveness) = analysed(
        "%0:vgpr_32 = IMPLICIT_DEF
        %0:vgpr_32 = V_NOT_B32_e32 %0, implicit $exec
        S_ENDPGM 0, implicit %0",
    );
    let (dag, mut downward) = above(&function, &liveness);
    downward.place(&dag, Node::new(0));
    assert_eq!(downward.what_if(&dag, Node::new(1)).1.vgprs(), 1);

    let mut upward = UpwardTracker::new(&function, &liveness);
    upward.recede(Inst::new(2));
    assert_eq!(upward.what_if(Inst::new(1)).1.vgprs(), 1);
}

#[test]
fn debug_instructions_at_the_ends_of_a_region_change_nothing() {
    let (function, liveness) = analysed(
        "%0:vreg_64 = IMPLICIT_DEF
        SCHED_BARRIER 0
        DBG_VALUE %0, $noreg
        %1:vgpr_32 = V_MOV_B32_e32 %0.sub0, implicit $exec
        %2:vgpr_32 = V_MOV_B32_e32 %0.sub1, implicit $exec
        DBG_VALUE %0, $noreg
        S_ENDPGM 0, implicit %2",
    );
    let regions = function.regions();
    let pressure = region_pressures(&function, &liveness, &regions)[1];
    assert_eq!([pressure.above, pressure.max, pressure.below].map(|at| at.vgprs()), [2, 2, 1]);

    let mut tracker = UpwardTracker::new(&function, &liveness);
    tracker.reset_below(&regions[1], pressure.below);
    for position in regions[1].range.clone().rev() {
        tracker.recede(function.insts(ENTRY)[position]);
        assert_eq!(tracker.validate(ENTRY, position), Ok(()));
    }
}

#[test]
fn debug_instructions_alone_make_no_region_and_let_lanes_through() {
    let (function, liveness) = analysed(
        "%0:vreg_64 = IMPLICIT_DEF
        bb.1:
        DBG_VALUE %0, $noreg
        bb.2:
        S_NOP 0, implicit %0",
    );
    let regions = function.regions();
    assert_eq!(regions.iter().map(|region| region.block.index()).collect::<Vec<_>>(), [0, 2]);
    assert_eq!(region_pressures(&function, &liveness, &regions)[1].above.vgprs(), 2);
    let block = report(&function, &liveness, Direction::Upward).nth(1).unwrap();
    assert_eq!((block.end.vgprs(), block.through.vgprs()), (2, 2));
}

#[test]
fn validation_names_each_register_and_its_lanes() {
    let (function, liveness) = analysed(
        "%0:vreg_64 = IMPLICIT_DEF
        %1:vgpr_32 = IMPLICIT_DEF
        %2:vgpr_32 = IMPLICIT_DEF
        S_ENDPGM 0, implicit %0, implicit %1",
    );
    let mut tracker = UpwardTracker::new(&function, &liveness);
    tracker.recede(Inst::new(3));
    assert_eq!(tracker.validate(ENTRY, 3), Ok(()));

    let wrong = [(0, 0xC, 0xF), (1, 0, 3), (2, 3, 0)].map(|(reg, tracked, live)| Mismatch {
        reg: Reg::new(reg),
        tracked: Lanes(tracked),
        live: Lanes(live),
    });
    wrong.iter().for_each(|wrong| tracker.set(wrong.reg, wrong.tracked));
    let invalid = tracker.validate(ENTRY, 3).unwrap_err();
    assert_eq!(invalid.mismatches, wrong);
    assert!(invalid.to_string().contains("reg1:L0000000000000003 isn't found in tracked set"));
}

#[test]
fn validation_finds_a_wrong_pressure_behind_right_lanes() {
    let (function, liveness) = analysed("%0:vreg_64 = IMPLICIT_DEF\nS_ENDPGM 0, implicit %0");
    let mut tracker = UpwardTracker::new(&function, &liveness);
    tracker.reset_below(&function.regions()[0], Default::default());
    let invalid = tracker.validate(ENTRY, 1).unwrap_err();
    assert_eq!(
        (invalid.mismatches.len(), invalid.tracked.vgprs(), invalid.live.vgprs()),
        (0, 0, 2)
    );
}
