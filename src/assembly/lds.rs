//! Finds the marks of LLVM's own faults with LDS.

use super::code::{Code, Counter, Instruction};
use super::usage::number_after;
use super::{Assembly, AssemblyFunction};

/// The LDS instructions issued since the latest access that may be in flight, or `None` if none is.
/// They finish in order, so a wait that leaves no more than this many covers that access.
type InFlight = Option<u32>;

/// No wait can name a larger count.
const DEEPEST: u32 = 63;

/// From here on, LLVM 22's scheduler takes the offset of an LDS access for a negative one.
const SIGN_BOUNDARY: u32 = 0x8000;

impl Assembly {
    /// Whether an LDS access lies across the offset at which LLVM's scheduler gets the sign wrong.
    /// It may then have let another access to the same bytes pass.
    pub(crate) fn misleads_llvms_scheduler(&self) -> bool {
        self.text.match_indices(" offset:327").any(|(at, _)| {
            let line = self.text[..at].rsplit('\n').next().unwrap_or_default();
            let mnemonic = line.split_ascii_whitespace().next().unwrap_or_default();
            let offset = number_after(&self.text[at..], "offset:").unwrap_or(0);
            mnemonic.starts_with("ds_")
                && offset < SIGN_BOUNDARY
                && offset + bytes(mnemonic) > SIGN_BOUNDARY
        })
    }
}

/// The bytes that an LDS instruction reads or writes, by the type in its name.
fn bytes(mnemonic: &str) -> u32 {
    let bits = |part: &str| part.strip_prefix(['b', 'u', 'i', 'f'])?.parse::<u32>().ok();
    mnemonic.split('_').find_map(bits).map_or(4, |bits| bits / 8)
        * if mnemonic.contains("_pk_") { 2 } else { 1 }
}

impl AssemblyFunction<'_> {
    /// The barriers that an LDS access reaches in flight, but only by way of a loop's back edge.
    /// That is the mark of a wait that LLVM has dropped. Each is where its line starts in the
    /// module's text.
    pub(crate) fn barriers_racing_over_back_edges(&self) -> Vec<usize> {
        if !self.text().contains("s_barrier") {
            return Vec::new();
        }
        let code = Code::new(self.text());
        let mut racing = self.races(&code);
        if !racing.is_empty() {
            let on_entry = self.races(&code.without_back_edges());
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
        None if instruction.mnemonic.starts_with("flat_") => Some(0),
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
        Assembly::new(text, "").function("k").unwrap().barriers_racing_over_back_edges().len()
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
        let looped = |wait: &str| {
            let accesses = "ds_load_b32 v0, v1 | ds_bpermute_b32 v2, v3, v4";
            races(&format!(
                ".LBB0_1: | {wait} | s_barrier_signal -1 | {accesses} | s_cbranch_scc1 .LBB0_1"
            ))
        };
        assert_eq!(looped("s_wait_dscnt 0x1"), 0);
        assert_eq!(looped("s_wait_loadcnt_dscnt 0x2"), 1);
    }

    #[test]
    fn an_access_that_is_in_flight_from_the_start_is_the_authors_choice() {
        assert_eq!(races(".LBB0_1: | ds_read_b32 v0, v1 | s_barrier | s_cbranch_scc1 .LBB0_1"), 0);
    }

    #[test]
    fn only_an_access_across_the_sign_boundary_misleads() {
        let misleads =
            |line: &str| Assembly::new(format!("\t{line}\n"), "").misleads_llvms_scheduler();
        assert!(misleads("ds_write_b64 v0, v[2:3] offset:32764"));
        assert!(!misleads("ds_write_b64 v0, v[2:3] offset:32760"));
        assert!(!misleads("ds_read_u16 v0, v2 offset:32766"));
        assert!(!misleads("ds_read_b128 v[0:3], v2 offset:32768"));
        assert!(!misleads("global_load_b64 v[0:1], v2, s[0:1] offset:32764"));
    }
}
