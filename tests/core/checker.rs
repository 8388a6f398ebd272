//! The checker refuses broken schedules.

use std::cell::RefCell;

use proptest::prelude::*;
use proptest::test_runner::{TestRunner, contextualize_config};
use wavesched::ir::{
    Access, Bank, Block, Dag, Fence, Function, FunctionBuilder, Hint, Inst, InstBuilder, InstDesc,
    InstFlags, Kinds, Lanes, Liveness, Operand, OperandFlags, Reg, RegClass, Timing, Writers,
};
use wavesched::scheduler::{FaultKind, Options, Scheduler, check};

use crate::generator::{MODE, Recipe, copy_flags, functions, guarded, machine};
use crate::interpreter::{self, hash};
use crate::liveness::shuffled;
use crate::naive;

/// An edit that may or may not change what a function computes.
#[derive(Clone, Copy, Debug)]
enum Edit {
    MoveNear,
    MoveAnywhere,
    Drop,
    Repeat,
    ToggleUndef,
    ReadOther,
    RecomputeAtReader,
    RecomputeAnywhere,
    /// Moves an instruction that cannot be recomputed to the other side of a branch.
    MoveEffectAway,
    /// Makes a reader read a copy.
    Split,
    /// Copies a register away, and elsewhere back.
    Park,
}

/// Puts a copy of each of `writers` at `place`, and makes `reader` read what they write.
fn recompute(
    function: &mut Function,
    reg: Reg,
    writers: &[Inst],
    (block, position): (Block, usize),
    reader: Inst,
) {
    let copies: Vec<Inst> = writers.iter().map(|&writer| function.copy_inst(writer)).collect();
    let new = function.copy_reg(reg);
    for &inst in copies.iter().chain([&reader]) {
        let operands = function.operands_mut(inst).iter_mut();
        operands
            .filter(|operand| operand.reg == reg && (inst != reader || !operand.is_def()))
            .for_each(|operand| operand.reg = new);
    }
    function.insts_mut(block).splice(position..position, copies);
}

fn insert_copy(
    function: &mut Function,
    result: Reg,
    source: Reg,
    (block, position): (Block, usize),
) {
    let class = function.class(source);
    let operand = |reg, flags| Operand { lanes: class.lanes, reg, flags, tag: 0 };
    let operands = [operand(result, OperandFlags::DEF), operand(source, OperandFlags::empty())];
    let copy = function.add_inst(
        &InstDesc { flags: copy_flags(class), ..InstDesc::default() },
        &operands,
        &[],
    );
    function.insts_mut(block).insert(position, copy);
}

fn apply(function: &mut Function, edit: Edit, dice: u64) -> Option<()> {
    let placed = naive::placed(function);
    let roll = |turn: u8, sides: usize| (hash((dice, turn)) as usize).checked_rem(sides);
    let ((block, position, inst), other) =
        (placed[roll(0, placed.len())?], placed[roll(1, placed.len())?]);
    match edit {
        Edit::MoveNear | Edit::MoveAnywhere => {
            let near = (block, (position + roll(2, 9)?).saturating_sub(4));
            let (target, at) =
                if matches!(edit, Edit::MoveNear) { near } else { (other.0, other.1) };
            function.insts_mut(block).remove(position);
            let insts = function.insts_mut(target);
            insts.insert(at.min(insts.len()), inst);
        }
        Edit::MoveEffectAway => {
            let branches = |&head: &Block| function.successors(head).len() > 1;
            let heads: Vec<Block> = function.blocks().filter(branches).collect();
            let head = heads[roll(2, heads.len())?];
            let near_end = function.insts(head).len().saturating_sub(1 + roll(3, 4)?);
            let mut ends = [(head, near_end), (function.successors(head)[1], roll(4, 3)?)];
            ends.rotate_left(roll(5, 2)?);
            let [(from, position), (to, at)] = ends;
            let inst = *function.insts(from).get(position)?;
            if function.is(inst, InstFlags::REPEATABLE | InstFlags::COPY | InstFlags::DEBUG) {
                return None;
            }
            function.insts_mut(from).remove(position);
            let insts = function.insts_mut(to);
            insts.insert(at.min(insts.len()), inst);
        }
        Edit::Split | Edit::Park => {
            let reg = function.operands(inst).iter().find(|operand| operand.is_read())?.reg;
            let copy = function.copy_reg(reg);
            if matches!(edit, Edit::Park) {
                insert_copy(function, reg, copy, (block, position));
            } else {
                function
                    .operands_mut(inst)
                    .iter_mut()
                    .filter(|it| it.reg == reg && !it.is_def())
                    .for_each(|read| read.reg = copy);
            }
            insert_copy(function, copy, reg, (other.0, other.1));
        }
        Edit::Drop => drop(function.insts_mut(block).remove(position)),
        Edit::Repeat => function.insts_mut(other.0).insert(other.1, inst),
        Edit::ToggleUndef | Edit::ReadOther => {
            let (at, regs) = (roll(2, function.operands(inst).len())?, function.reg_count());
            let operand = function.operands(inst)[at];
            let reg = Reg::new(roll(3, regs)?);
            if matches!(edit, Edit::ToggleUndef) {
                function.operands_mut(inst)[at].flags ^= OperandFlags::UNDEF;
            } else if function.class(reg) == function.class(operand.reg) {
                function.operands_mut(inst)[at].reg = reg;
            }
        }
        Edit::RecomputeAtReader | Edit::RecomputeAnywhere => {
            let reg = function.operands(inst).iter().find(|operand| operand.is_read())?.reg;
            let writes = |inst: &Inst| {
                function.operands(*inst).iter().any(|def| def.is_def() && def.reg == reg)
            };
            let writers: Vec<Inst> = placed.iter().map(|placed| placed.2).filter(writes).collect();
            let place = if matches!(edit, Edit::RecomputeAtReader) {
                (block, position)
            } else {
                (other.0, other.1)
            };
            recompute(function, reg, writers.get(usize::from(roll(2, 8)? == 0)..)?, place, inst);
        }
    }
    Some(())
}

/// Makes random edits. Returns the number of each kind that the checker let pass.
fn hold_against_the_interpreter(
    recipes: impl Strategy<Value = Recipe>,
    edits: &[Edit],
) -> Vec<usize> {
    let passed = RefCell::new(vec![0; edits.len()]);
    let verdict = TestRunner::new(contextualize_config(crate::seeded(150))).run(
        &(recipes, any::<u64>()),
        |(recipe, dice)| {
            let before = recipe.build_unflagged();
            let (trace, mut accepted) = (interpreter::run(&before), before.clone());
            // Edits that pass pile up, so that later ones meet copies and moved instructions.
            for (turn, (kind, &edit)) in edits.iter().enumerate().cycle().take(80).enumerate() {
                let mut after = accepted.clone();
                if apply(&mut after, edit, hash((dice, turn))).is_some()
                    && check(&before, &after).is_ok()
                {
                    prop_assert!(
                        interpreter::run(&after) == trace,
                        "{:?} of\n{}gave\n{}",
                        edit,
                        naive::listing(&accepted),
                        naive::listing(&after)
                    );
                    passed.borrow_mut()[kind] += 1;
                    accepted = after;
                }
            }
            Ok(())
        },
    );
    verdict.unwrap_or_else(|failure| panic!("{failure}"));
    passed.into_inner()
}

#[test]
fn objects_whenever_the_interpreter_sees_a_difference() {
    use Edit::*;
    let edits = [
        MoveNear,
        MoveNear,
        MoveAnywhere,
        Drop,
        Repeat,
        ToggleUndef,
        ReadOther,
        RecomputeAtReader,
        RecomputeAtReader,
        RecomputeAnywhere,
    ];
    hold_against_the_interpreter(functions(), &edits);
}

#[test]
fn passes_moves_between_blocks_but_none_that_the_interpreter_sees() {
    use Edit::*;
    let edits = [
        MoveNear,
        MoveEffectAway,
        MoveEffectAway,
        MoveAnywhere,
        Drop,
        RecomputeAtReader,
        RecomputeAnywhere,
        Split,
        Park,
    ];
    let passed = hold_against_the_interpreter(guarded(), &edits);
    assert!(passed.iter().all(|&count| count >= 20), "{passed:?}");
}

proptest! {
    #![proptest_config(crate::seeded(150))]

    #[test]
    fn schedules_across_guards_compute_the_same(recipe in guarded()) {
        let before = recipe.build();
        let after = Scheduler::new(Options::default()).run(&before).unwrap().function;
        prop_assert!(interpreter::run(&after) == interpreter::run(&before));
    }

    #[test]
    fn accepts_whatever_the_graph_allows(recipe in functions(), dice: u64) {
        let mut before = recipe.without(crate::generator::Step::Debug).build_unflagged();
        // These flags would go stale, which is for the commit to mend.
        for (_, _, inst) in naive::placed(&before) {
            before.operands_mut(inst).iter_mut().filter(|def| def.is_def()).for_each(|def| def.flags -= OperandFlags::UNDEF);
        }
        let (liveness, mut after) = (Liveness::new(&before), before.clone());
        for region in before.regions() {
            let dag = Dag::new(&before, &liveness, &region);
            after.insts_mut(region.block).splice(region.range, shuffled(&dag, dice).into_iter().map(|node| dag.inst(node)));
        }
        prop_assert_eq!(check(&before, &after), Ok(()));
        prop_assert!(interpreter::run(&after) == interpreter::run(&before));
    }
}

type Line = for<'a> fn(InstBuilder<'a>) -> InstBuilder<'a>;

const X: Reg = Reg::new(0);
const Y: Reg = Reg::new(1);
const ENTRY: Block = Block::new(0);
const FIRST: Inst = Inst::new(0);
const SECOND: Inst = Inst::new(1);
const THIRD: Inst = Inst::new(2);
const PURE: InstFlags = InstFlags::PURE.union(InstFlags::MASKED);

/// A function of these blocks and edges, over two registers of two dwords.
fn function(blocks: &[&[Line]], edges: &[(usize, usize)]) -> Function {
    let mut builder = FunctionBuilder::new(machine(0));
    for _ in [X, Y] {
        builder.reg(RegClass::new(Bank::Vector, 2));
    }
    for lines in blocks {
        builder.block();
        for line in *lines {
            line(builder.inst(Timing::FREE)).push();
        }
    }
    edges.iter().for_each(|&(from, to)| builder.edge(Block::new(from), Block::new(to)));
    builder.finish_as_is().unwrap()
}

fn fault(lines: &[Line], edit: impl FnOnce(&mut Function)) -> Option<FaultKind> {
    let before = function(&[lines], &[]);
    let mut after = before.clone();
    edit(&mut after);
    check(&before, &after).err().map(|fault| fault.kind)
}

fn swapping_the_first_two(lines: &[Line]) -> Option<FaultKind> {
    fault(lines, |after| after.insts_mut(ENTRY).swap(0, 1))
}

/// Why `X` may not be recomputed just before the last instruction, which reads it.
fn objection_to_recomputing(blocks: &[&[Line]], edges: &[(usize, usize)]) -> Option<FaultKind> {
    let before = function(blocks, edges);
    let (placed, mut after) = (naive::placed(&before), before.clone());
    let writes =
        |inst: &Inst| before.operands(*inst).iter().any(|def| def.is_def() && def.reg == X);
    let writers: Vec<Inst> = placed.iter().map(|placed| placed.2).filter(writes).collect();
    let (block, position, reader) = placed[placed.len() - 1];
    recompute(&mut after, X, &writers, (block, position), reader);
    check(&before, &after).err().map(|fault| fault.kind)
}

fn says(fault: Option<FaultKind>, words: &str) -> bool {
    matches!(fault, Some(FaultKind::Recomputed { why, .. }) if why.contains(words))
}

#[test]
fn other_blocks() {
    let fault = check(&function(&[&[]], &[]), &function(&[&[], &[]], &[]));
    assert_eq!(fault.unwrap_err().kind, FaultKind::Shape);
}

#[test]
fn lost_repeated_and_changed_instructions() {
    let lines: &[Line] = &[|i| i.def(X), |i| i.read(X)];
    assert_eq!(
        fault(lines, |after| after.insts_mut(ENTRY).truncate(1)),
        Some(FaultKind::Lost(SECOND))
    );
    assert_eq!(
        fault(lines, |after| after.insts_mut(ENTRY).push(SECOND)),
        Some(FaultKind::Extra(SECOND))
    );
    assert_eq!(
        fault(lines, |after| after.operands_mut(SECOND)[0].reg = Y),
        Some(FaultKind::OtherValue {
            reader: Some(SECOND),
            reg: X,
            expected: Some(FIRST),
            found: None
        })
    );
    assert_eq!(
        fault(lines, |after| after.operands_mut(SECOND)[0].lanes = Lanes::dwords(0, 1)),
        Some(FaultKind::Changed(SECOND))
    );
}

#[test]
fn dropping_a_liveness_flag_is_no_change() {
    for stray in [OperandFlags::DEF | OperandFlags::KILLED, OperandFlags::DEAD] {
        let after = function(&[&[|i| i.read(X)]], &[]);
        let [before, after] = [stray, stray & OperandFlags::DEF].map(|flags| {
            let mut function = after.clone();
            function.operands_mut(FIRST)[0].flags = flags;
            function
        });
        assert_eq!(check(&before, &after), Ok(()));
    }
}

#[test]
fn crossing_a_boundary() {
    let found = swapping_the_first_two(&[|i| i.flags(InstFlags::BOUNDARY), |i| i.def(X)]);
    assert_eq!(found, Some(FaultKind::LeftRegion(SECOND)));
}

#[test]
fn swapped_writes() {
    let (reader, expected, found) = (Some(THIRD), Some(SECOND), Some(FIRST));
    let virtual_fault = swapping_the_first_two(&[|i| i.def(X), |i| i.def(X), |i| i.read(X)]);
    assert_eq!(virtual_fault, Some(FaultKind::OtherValue { reader, reg: X, expected, found }));
    let dead: Line = |i| i.phys(0, OperandFlags::DEF | OperandFlags::DEAD);
    let physical_fault = swapping_the_first_two(&[
        dead,
        |i| i.phys(0, OperandFlags::DEF),
        |i| i.phys(0, OperandFlags::empty()),
    ]);
    assert_eq!(physical_fault, Some(FaultKind::OtherPhysical { reader, expected, found }));
    assert_eq!(swapping_the_first_two(&[dead, dead]), None);
}

#[test]
fn a_call_reads_no_dead_write() {
    let dead: Line = |i| i.phys(0, OperandFlags::DEF | OperandFlags::DEAD);
    let both: Line =
        |i| i.phys(0, OperandFlags::DEF | OperandFlags::DEAD).phys(1, OperandFlags::DEF);
    let call: Line = |i| i.flags(InstFlags::CALL).phys(1, OperandFlags::DEF);
    assert_eq!(swapping_the_first_two(&[dead, both, call]), None);
    let found = swapping_the_first_two(&[|i| i.phys(1, OperandFlags::DEF), both, call]);
    assert!(matches!(found, Some(FaultKind::OtherPhysical { reader: Some(THIRD), .. })));
}

#[test]
fn a_physical_value_may_outlast_a_call() {
    let found = swapping_the_first_two(&[
        |i| i.flags(PURE).def(X).phys(0, OperandFlags::DEF | OperandFlags::DEAD),
        |i| i.phys(0, OperandFlags::DEF),
        |i| i.flags(InstFlags::CALL),
        |i| i.phys(0, OperandFlags::empty()),
    ]);
    let (reader, expected) = (Some(Inst::new(3)), Some(SECOND));
    assert_eq!(found, Some(FaultKind::OtherPhysical { reader, expected, found: Some(FIRST) }));
}

#[test]
fn a_stale_undef_flag() {
    let found = swapping_the_first_two(&[
        |i| i.operand(X, Lanes(0b01), OperandFlags::DEF | OperandFlags::UNDEF),
        |i| i.operand(X, Lanes(0b10), OperandFlags::DEF),
        |i| i.read(X),
    ]);
    assert!(matches!(found, Some(FaultKind::OtherValue { reader: Some(THIRD), reg: X, .. })));
}

#[test]
fn memory_barriers_and_hints() {
    let (first, second) = (FIRST, SECOND);
    assert_eq!(swapping_the_first_two(&[|i| i.loads(), |i| i.loads()]), None);
    assert_eq!(
        swapping_the_first_two(&[|i| i.loads(), |i| i.stores()]),
        Some(FaultKind::Memory { first, second })
    );
    let found = swapping_the_first_two(&[
        |i| i.flags(InstFlags::BARRIER),
        |i| i.flags(InstFlags::MAY_TRAP),
    ]);
    assert_eq!(found, Some(FaultKind::Barrier { first, second }));
    let found = swapping_the_first_two(&[
        |i| i.kinds(Kinds::MATRIX),
        |i| i.hint(Hint::Hold(Kinds::MATRIX)),
    ]);
    assert_eq!(found, Some(FaultKind::Hint { first, second }));
    let member: Line = |i| i.flags(InstFlags::SEQUENCED);
    assert_eq!(swapping_the_first_two(&[member, member]), found);
}

#[test]
fn dropping_what_is_still_needed() {
    let without_first =
        |lines: &[Line]| fault(lines, |after| after.insts_mut(ENTRY).retain(|&inst| inst != FIRST));
    assert_eq!(without_first(&[|i| i.flags(PURE).def(X), |i| i.def(Y)]), None);
    assert!(says(without_first(&[|i| i.flags(PURE).def(X), |i| i.read(X)]), "still read"));
    let sets_flag: &[Line] = &[
        |i| i.flags(PURE).def(X).phys(0, OperandFlags::DEF),
        |i| i.phys(0, OperandFlags::empty()),
    ];
    assert_eq!(without_first(sets_flag), Some(FaultKind::Lost(FIRST)));
    assert_eq!(without_first(&[|i| i.flags(PURE).def(X).stores()]), Some(FaultKind::Lost(FIRST)));
}

#[test]
fn recomputing_under_another_mask() {
    let (define, read): (Line, Line) = (|i| i.flags(PURE).def(X), |i| i.read(X));
    let (narrow, widen): (Line, Line) =
        (|i| i.flags(InstFlags::NARROWS_MASK), |i| i.flags(InstFlags::WIDENS_MASK));
    assert_eq!(objection_to_recomputing(&[&[define, narrow, read]], &[]), None);
    assert_eq!(objection_to_recomputing(&[&[define, narrow, widen, read]], &[]), None);
    assert!(says(objection_to_recomputing(&[&[narrow, define, widen, read]], &[]), "switched off"));
    let across: Line = |i| i.flags(InstFlags::CROSS_LANE).read(X);
    assert!(says(objection_to_recomputing(&[&[define, narrow, across]], &[]), "other threads"));
    let too_early = fault(&[define, narrow, widen, read], |after| {
        recompute(after, X, &[FIRST], (ENTRY, 2), Inst::new(3))
    });
    assert!(says(too_early, "mask changes"));
}

#[test]
fn recomputing_for_an_indexed_read() {
    let lines: &[Line] =
        &[|i| i.flags(PURE).def(X), |i| i.operand(X, Lanes(0b11), OperandFlags::UNDEF).read(X)];
    assert_eq!(objection_to_recomputing(&[lines], &[]), None);
    let base_left_behind = fault(lines, |after| {
        recompute(after, X, &[FIRST], (ENTRY, 1), SECOND);
        after.operands_mut(SECOND)[0].reg = X;
    });
    assert!(says(base_left_behind, "names it as `undef`"));
}

#[test]
fn recomputing_from_changed_inputs() {
    let (rounds, read): (Line, Line) =
        (|i| i.flags(PURE).def(X).phys(MODE, OperandFlags::empty()), |i| i.read(X));
    assert_eq!(objection_to_recomputing(&[&[rounds, read]], &[]), None);
    for change in [|i| i.phys(MODE, OperandFlags::DEF), |i| i.flags(InstFlags::CALL)] as [Line; 2] {
        assert_eq!(
            objection_to_recomputing(&[&[rounds, change, read]], &[]),
            Some(FaultKind::OtherPhysical {
                reader: Some(FIRST),
                expected: None,
                found: Some(SECOND)
            })
        );
    }
    let (input, derive): (Line, Line) = (|i| i.def(Y), |i| i.flags(PURE).def(X).read(Y));
    assert_eq!(
        objection_to_recomputing(&[&[input, derive, input, read]], &[]),
        Some(FaultKind::OtherValue {
            reader: Some(SECOND),
            reg: Y,
            expected: Some(FIRST),
            found: Some(THIRD)
        })
    );
    let after_loop =
        |body: &[Line]| objection_to_recomputing(&[&[], body, &[read]], &[(0, 1), (1, 1), (1, 2)]);
    assert_eq!(after_loop(&[input, derive]), None);
    assert!(says(
        after_loop(&[input, derive, |i| i.flags(InstFlags::NARROWS_MASK)]),
        "leave a loop"
    ));
    let other: Line = |i| i.flags(PURE).def(X);
    assert!(
        objection_to_recomputing(&[&[input, other], &[derive], &[read]], &[(0, 1), (0, 2), (1, 2)])
            .is_some()
    );
    assert_eq!(
        objection_to_recomputing(&[&[|i| i.flags(PURE).def(X).loads(), |i| i.stores(), read]], &[]),
        Some(FaultKind::Extra(FIRST))
    );
}

#[test]
fn irreducible_and_unreachable_code_may_be_reordered() {
    let body: &[Line] = &[|i| i.def(X).read(X), |i| i.def(Y), |i| i.read(X)];
    let entry: &[Line] = &[|i| i.flags(PURE).def(X)];
    let before = function(&[entry, body, body, body], &[(0, 1), (0, 2), (1, 2), (2, 1)]);
    for block in (1..4).map(Block::new) {
        let swapping = |other| {
            let mut after = before.clone();
            after.insts_mut(block).swap(0, other);
            check(&before, &after).map_err(|fault| fault.block)
        };
        assert_eq!(swapping(1), Ok(()));
        assert_eq!(swapping(2), Err(block));
    }
}

#[test]
fn a_loop_may_begin_at_the_entry() {
    let before = function(&[&[|i| i.read(X), |i| i.def(Y), |i| i.def(X)]], &[(0, 0)]);
    let mut after = before.clone();
    after.insts_mut(ENTRY).swap(0, 1);
    assert_eq!(check(&before, &after), Ok(()));
    after.insts_mut(ENTRY).swap(1, 2);
    assert!(check(&before, &after).is_err());
}

#[test]
fn loads_pass_the_fences_that_let_them() {
    fn load(builder: InstBuilder<'_>, domain: u8, writers: Writers) -> InstBuilder<'_> {
        builder.access(Access { domain, writers, ..Access::default() })
    }
    let fence: Line = |i| i.flags(InstFlags::BARRIER).fence(Fence { domains: 0b101 });
    let cases: [(Line, bool, bool); 5] = [
        (|i| load(i, 0, Writers::Any), false, false),
        (|i| load(i, 1, Writers::Any), true, true),
        (|i| load(i, 0, Writers::ThisThread), true, false),
        (|i| load(i, 0, Writers::Nobody), true, true),
        (|i| i.access(Access { domain: 1, stores: true, ..Access::default() }), false, false),
    ];
    for (access, rises, sinks) in cases {
        assert_eq!(swapping_the_first_two(&[fence, access]).is_none(), rises);
        assert_eq!(swapping_the_first_two(&[access, fence]).is_none(), sinks);
        assert!(swapping_the_first_two(&[|i| i.flags(InstFlags::BARRIER), access]).is_some());
    }
    assert_eq!(swapping_the_first_two(&[|i| i.stores(), cases[3].0]), None);
    assert!(swapping_the_first_two(&[|i| i.stores(), cases[2].0]).is_some());
}
