//! Finds the barriers that a wave can reach while one of its LDS accesses is in flight.

use super::AssemblyFunction;
use super::code::{Code, Counter, Instruction};

/// The LDS instructions issued since the latest access that may be in flight, or `None` if none is.
/// They finish in order, so a wait that leaves no more than this many covers that access.
type InFlight = Option<u32>;

/// No wait can name a larger count.
const DEEPEST: u32 = 63;

impl AssemblyFunction<'_> {
    /// Where the line of each such barrier starts in the module's text, in order.
    pub(crate) fn racing_barriers(&self) -> Vec<usize> {
        if !self.text().contains("s_barrier") {
            return Vec::new();
        }
        self.races(&Code::new(self.text()))
    }

    /// Those of them that an access reaches only by way of a loop's back edge. This is the mark of
    /// a wait that LLVM has dropped.
    pub(crate) fn barriers_racing_over_back_edges(&self) -> Vec<usize> {
        let mut racing = self.racing_barriers();
        if !racing.is_empty() {
            let on_entry = self.races(&Code::new(self.text()).without_back_edges());
            racing.retain(|at| on_entry.binary_search(at).is_err());
        }
        racing
    }

    fn races(&self, code: &Code<'_>) -> Vec<usize> {
        let mut on_entry: Vec<InFlight> = vec![None; code.blocks.len()];
        let mut pending: Vec<usize> = (0..code.blocks.len()).rev().collect();
        let mut racing = Vec::new();
        while let Some(index) = pending.pop() {
            let (block, mut state) = (&code.blocks[index], on_entry[index]);
            for instruction in &code.instructions[block.instructions.clone()] {
                if instruction.signals_barrier() && state.is_some() {
                    racing.push(self.entry.code.start + instruction.start);
                }
                state = after(instruction, state);
            }
            let Some(since) = state else { continue };
            for &next in &block.successors {
                if on_entry[next].is_none_or(|known| since < known) {
                    on_entry[next] = state;
                    pending.push(next);
                }
            }
        }
        racing.sort_unstable();
        racing.dedup();
        racing
    }
}

fn after(instruction: &Instruction<'_>, state: InFlight) -> InFlight {
    match instruction.mnemonic.strip_prefix("ds_") {
        // These use the LDS hardware, and none of its memory.
        Some(name) if name.contains("permute") || name.contains("swizzle") || name == "nop" => {
            state.map(|since| DEEPEST.min(since + 1))
        }
        Some(_) => Some(0),
        None => {
            let left = instruction.leaves_in_flight(Counter::Local);
            state.filter(|&since| left.is_none_or(|left| left > since))
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::assembly::Assembly;

    fn races(code: &str) -> usize {
        let text =
            format!("; -- Begin function k\n{}\n; -- End function\n", code.replace(" | ", "\n"));
        Assembly::new(text, "").function("k").unwrap().racing_barriers().len()
    }

    #[test]
    fn an_access_reaches_a_barrier_over_a_back_edge() {
        let body = ".LBB0_1: | s_barrier | ds_write_b32 v0, v1 | s_cbranch_scc1 .LBB0_1";
        assert_eq!(races(body), 1);
        assert_eq!(races(&body.replace("s_barrier", "s_waitcnt lgkmcnt(0) | s_barrier")), 0);
        assert_eq!(races(&body.replace("s_cbranch_scc1 .LBB0_1", "s_endpgm")), 0);
    }

    #[test]
    fn a_wait_covers_only_the_accesses_that_it_does_not_leave() {
        let start = "ds_load_b32 v0, v1 | ds_bpermute_b32 v2, v3, v4";
        assert_eq!(races(&format!("{start} | s_wait_dscnt 0x1 | s_barrier_signal -1")), 0);
        assert_eq!(races(&format!("{start} | s_wait_loadcnt_dscnt 0x2 | s_barrier_signal -1")), 1);
    }
}
