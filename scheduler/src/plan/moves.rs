//! Names the moves of an order that go beyond what one region's own dependences allow.

use rustc_hash::FxHashMap;
use wavesched_ir::{Inst, InstFlags};

use super::schedule::Order;
use super::version::{Analysed, Version};
use crate::traces::TraceId;

/// Each kind of move, with the number of instructions that `order` of `trace` moves in that way.
pub(super) fn count(
    version: &Version<'_>,
    trace: TraceId,
    order: &Order,
) -> [(&'static str, usize); 3] {
    let Analysed { function, liveness, layout } = &version.code;
    let guards = version.traces.guard_nodes(trace, function, liveness);
    let is_load = |inst: Inst| function.access(inst).is_some_and(|access| !access.stores);
    // For each instruction that may count, what lies above it.
    let places = |insts: &[Inst]| {
        let (mut above, mut guards) = (Above::default(), guards.iter().peekable());
        let mut places = Vec::new();
        for &inst in insts {
            if let Some(guard) = guards.next_if(|guard| guard.inst() == inst) {
                let loads = guard.members().iter().filter(|&&member| is_load(member));
                places.extend(loads.map(|&load| (load, above)));
                above.guards += 1;
                above.loading_guards += usize::from(!guard.timing().joins.is_empty());
            } else if order.crosses_guards() || is_load(inst) {
                places.push((inst, above));
            }
            above.fences += usize::from(function.fence(inst).is_some());
        }
        places
    };
    let (mut overlapped, mut past_fences, mut pure) = (0, 0, 0);
    if order.crosses_guards() || order.insts.iter().any(|&inst| function.fence(inst).is_some()) {
        let before: FxHashMap<Inst, Above> =
            places(&version.traces.insts(trace, layout)).into_iter().collect();
        for (inst, now) in places(&order.insts) {
            let was = before[&inst];
            let crosses = was.guards != now.guards;
            overlapped +=
                usize::from(was.loading_guards != now.loading_guards || (crosses && is_load(inst)));
            past_fences += usize::from(is_load(inst) && was.fences != now.fences);
            pure += usize::from(crosses && function.is(inst, InstFlags::PURE));
        }
    }
    [("overlap-guards", overlapped), ("cross-fences", past_fences), ("move-pure-work", pure)]
}

#[derive(Clone, Copy, Default)]
struct Above {
    guards: usize,
    /// Those of them whose loads are in flight when they end.
    loading_guards: usize,
    fences: usize,
}
