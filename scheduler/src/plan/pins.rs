//! What later passes have to be told, so that the final code waits where the estimate did.

use cranelift_entity::SecondaryMap;
use wavesched_ir::{
    Block, ControlFlow, Function, Guard, Guards, Inst, InstFlags, Pin, Queues, Reg,
};

/// The pins for `function`, by rising id. `hides` says whether an instruction was placed to hide latency.
pub(super) fn pins(
    function: &Function,
    flow: &ControlFlow,
    has_guards: bool,
    hides: impl Fn(Inst) -> bool,
) -> Vec<(Inst, Pin)> {
    let mut pins = Vec::new();
    for block in function.blocks() {
        below_accesses(
            function,
            block,
            |inst| flow.loop_depth(block) > 0 || hides(inst),
            &mut pins,
        );
    }
    if has_guards {
        above_guards(function, flow, &mut pins);
    }
    pins.sort_unstable_by_key(|&(inst, _)| inst);
    pins
}

/// Holds each run of accesses in its place, unless the block's author has a say in the order.
fn below_accesses(
    function: &Function,
    block: Block,
    matters: impl Fn(Inst) -> bool,
    pins: &mut Vec<(Inst, Pin)>,
) {
    let is_hint = |&inst: &Inst| {
        function.hint(inst).is_some()
            || function.flags(inst).contains(InstFlags::BOUNDARY | InstFlags::META)
    };
    if function.insts(block).iter().any(is_hint) {
        return;
    }
    let mut follows_access = false;
    for &inst in function
        .insts(block)
        .iter()
        .filter(|&&inst| !function.is(inst, InstFlags::META | InstFlags::DEBUG))
    {
        let timing = function.timing(inst);
        let is_access = timing.unit.is_queued() || !timing.joins.is_empty();
        if follows_access && !is_access && !function.is(inst, InstFlags::IMMOVABLE) {
            pins.push((inst, Pin::Order));
        }
        follows_access = is_access && matters(inst);
    }
}

/// A wait within a guard may be jumped over. So the next guard that needs an earlier load waits again,
/// and then for the first guard's loads too. One wait above the first guard lets them overlap.
fn above_guards(function: &Function, flow: &ControlFlow, pins: &mut Vec<(Inst, Pin)>) {
    let guards = Guards::new(function, flow);
    let is_load = |inst: Inst| {
        function.timing(inst).joins.contains(Queues::MEMORY)
            && function.operands(inst).iter().any(|def| def.is_def())
    };
    // Loads count from one. Each register has its last, and each block the last that has surely arrived.
    let (mut numbers, mut issued) = (SecondaryMap::<Reg, u32>::new(), 0);
    let mut arrived_by = SecondaryMap::<Block, u32>::new();
    for &block in flow.reverse_postorder() {
        let mut arrived = flow.dominator(block).map_or(0, |above| arrived_by[above]);
        let needs = |numbers: &SecondaryMap<Reg, u32>, inst: Inst| {
            let reads = function.operands(inst).iter().filter(|operand| operand.is_read());
            reads.map(|read| numbers[read.reg]).max().unwrap_or(0)
        };
        let mut has_own_wait = false;
        for &inst in function.insts(block) {
            let drains = function.timing(inst).drains.contains(Queues::MEMORY);
            has_own_wait |= drains && function.fence(inst).is_none();
            arrived = if drains { issued } else { arrived.max(needs(&numbers, inst)) };
            if is_load(inst) {
                issued += 1;
                function
                    .operands(inst)
                    .iter()
                    .filter(|def| def.is_def())
                    .for_each(|def| numbers[def.reg] = issued);
            }
        }
        let waits =
            |guard: &Guard| guard.members(function).any(|member| needs(&numbers, member) > arrived);
        if let Some(guard) = guards.after(block).filter(|guard| guard.opening > 0 && !has_own_wait)
            && guard.members(function).any(is_load)
            && waits(guard)
            && guards.after(guard.join).is_some_and(waits)
        {
            pins.extend(guard.members(function).next().map(|first| (first, Pin::Loads)));
            arrived = issued;
        }
        arrived_by[block] = arrived;
    }
}
