//! Foresees memory clauses, which LLVM forms between scheduling and allocation.
//!
//! Where loads may be replayed, the inputs of a run of them stay live to its end, unless that would
//! cost a wave or half the registers.

use wavesched_ir::{Function, Inst, InstFlags, Layout, Operand};
use wavesched_pressure::LiveRanges;

/// `live` has the live vector dwords at each gap.
pub(super) fn hold_inputs(
    function: &Function,
    layout: &Layout,
    live: &[u32],
    ranges: &mut LiveRanges,
) {
    let machine = function.machine();
    if machine.max_clause < 2 {
        return;
    }
    let most =
        (machine.vector.allocatable / 2).min(machine.vector.step_at(machine.waves.min_allowed));
    let defs = |inst: Inst| function.operands(inst).iter().filter(|operand| operand.is_def());
    let reads = |inst: Inst| function.operands(inst).iter().filter(|operand| operand.is_read());
    for span in function.blocks().map(|block| layout.span(block)) {
        let mut first = span.start;
        while first < span.end {
            let run = &layout.insts[first..span.end];
            let mut taken = live[first];
            let mut joins = |(at, &inst): (usize, &Inst)| {
                let is_result = |read: &Operand| {
                    run[..=at]
                        .iter()
                        .flat_map(|&member| defs(member))
                        .any(|def| def.reg == read.reg)
                };
                function.is(inst, InstFlags::VECTOR_CLAUSE) && !reads(inst).any(is_result) && {
                    taken += defs(inst).map(|def| def.lanes.covered()).sum::<u32>();
                    taken <= most
                }
            };
            let count = run
                .iter()
                .enumerate()
                .take(machine.max_clause as usize)
                .take_while(|&member| joins(member))
                .count();
            if count > 1 {
                let (start, end) = (first as u32, (first + count) as u32);
                run[..count]
                    .iter()
                    .flat_map(|&member| reads(member))
                    .for_each(|read| ranges.prolong(read.reg, start + 1..end + 1));
            }
            first += count.max(1);
        }
    }
}
